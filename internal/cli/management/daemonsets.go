package management

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Kured looks for it among a workload cluster's DaemonSets.
func (c *Cluster) Kured(ctx context.Context, cluster client.ObjectKey, timeout time.Duration) (kured.Found, error) {
	config, err := c.Workload(ctx, cluster, timeout)
	if err != nil {
		return kured.Found{}, err
	}
	workload, err := appsv1client.NewForConfig(config)
	if err != nil {
		return kured.Found{}, err
	}
	all, err := workload.DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return kured.Found{}, fmt.Errorf("the DaemonSets cannot be listed from here: %s", prose.Failure(err))
	}
	return kured.Find(all.Items), nil
}
