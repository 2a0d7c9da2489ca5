package workload

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeconfigs reads the clusters' Secrets for the cluster cache, and holds back those that checkKubeconfig refuses.
type kubeconfigs struct {
	client.Reader
	ownToken string
}

func (k kubeconfigs) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := k.Reader.Get(ctx, key, object, options...); err != nil {
		return err
	}
	if found, ok := object.(*corev1.Secret); ok {
		return checkKubeconfig(found.Data[secret.KubeconfigDataName], k.ownToken)
	}
	return nil
}

// checkKubeconfig refuses one that names the file of the manager's own token, by whatever path. Whoever wrote the
// kubeconfig has chosen the server that the token would be sent to, and it opens every namespace.
func checkKubeconfig(kubeconfig []byte, ownToken string) error {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	for name, user := range config.AuthInfos {
		if sameFile(user.TokenFile, ownToken) {
			return fmt.Errorf("the kubeconfig's user %.100q has the manager's own token as its tokenFile: give it credentials of the workload cluster", name)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
