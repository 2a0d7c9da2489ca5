package kube

import (
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig gives a self-contained kubeconfig whose one context is called name.
func Kubeconfig(name string, config *rest.Config) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			name: {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken},
		},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// WriteKubeconfig saves Kubeconfig's result where only its owner can read it.
func WriteKubeconfig(path, name string, config *rest.Config) error {
	content, err := Kubeconfig(name, config)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
