package management

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Workload returns the way to a workload cluster, by the kubeconfig that Cluster API keeps for it. The timeout is
// that of each request.
func (c *Cluster) Workload(ctx context.Context, cluster client.ObjectKey, timeout time.Duration) (*rest.Config, error) {
	if timeout <= 0 {
		return nil, errors.New("--workload-timeout is 0")
	}
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig"}
	switch err := c.Get(ctx, key, secret); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the Secret %s", key.Name)
	case err != nil:
		return nil, Cure(err)
	}
	config, err := selfContained(secret.Data["value"])
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in the Secret %s is not used: %w", key.Name, err)
	}
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.QPS, config.UserAgent, config.Timeout = -1, userAgent, timeout
	return config, nil
}

// Nodes reads a workload cluster's.
func (c *Cluster) Nodes(ctx context.Context, cluster client.ObjectKey, timeout time.Duration) ([]corev1.Node, error) {
	config, err := c.Workload(ctx, cluster, timeout)
	if err != nil {
		return nil, err
	}
	workload, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	nodes, err := workload.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("the workload cluster cannot be read from here: %s", prose.Failure(err))
	}
	return nodes.Items, nil
}

// selfContained reads a kubeconfig. Whoever may write the Secret must not thereby run a program on this computer,
// or have its files sent to a server.
func selfContained(kubeconfig []byte) (*rest.Config, error) {
	raw, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("it cannot be parsed")
	}
	for _, user := range raw.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return nil, errors.New("it would run a program or read a file on this computer")
		}
	}
	for _, cluster := range raw.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("it would read a file on this computer")
		}
	}
	return clientcmd.NewNonInteractiveClientConfig(*raw, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}
