package snapshot

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// Rivals reads the passes that could go before one of a namespace, and says how many may run at once, or 0. The
// manager's limit binds only where the manager watches, and there makes rivals of all that it sees.
func Rivals(ctx context.Context, passesFrom, clustersFrom client.Reader, workloads *workload.Clusters, namespace string, maxPasses int) ([]rebootv1.RollingReboot, int, error) {
	limit := 0
	if maxPasses > 0 && workloads.InNamespace(namespace) {
		namespace, limit = workloads.Namespace(), maxPasses
	}
	var passes rebootv1.RollingRebootList
	if err := passesFrom.List(ctx, &passes, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, 0, fmt.Errorf("listing RollingReboots: %w", err)
	}
	var clusters clusterv1.ClusterList
	if err := clustersFrom.List(ctx, &clusters, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, 0, fmt.Errorf("listing Clusters: %w", err)
	}
	return rolling.Rivals(passes.Items, clusters.Items, workloads.Ours), limit, nil
}
