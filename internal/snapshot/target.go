package snapshot

import (
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// ClusterOf reads the Cluster that a pass's target is in. It is nil if either does not exist.
func ClusterOf(ctx context.Context, reader client.Reader, pass *rules.Pass) (*clusterv1.Cluster, error) {
	if len(pass.Errors) > 0 {
		return nil, nil
	}
	name := pass.TargetName
	switch pass.TargetKind {
	case rules.TargetDeployment:
		deployment, err := Get[clusterv1.MachineDeployment](ctx, reader, pass.Namespace, name)
		if deployment == nil {
			return nil, err
		}
		name = deployment.Spec.ClusterName
	case rules.TargetPool:
		pool, err := Get[clusterv1.MachinePool](ctx, reader, pass.Namespace, name)
		if pool == nil {
			return nil, err
		}
		name = pool.Spec.ClusterName
	case rules.TargetControlPlane:
		var clusters clusterv1.ClusterList
		if err := reader.List(ctx, &clusters, client.InNamespace(pass.Namespace)); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(clusters.Items, func(c clusterv1.Cluster) bool { return c.Spec.ControlPlaneRef.Name == name }); i >= 0 {
			return &clusters.Items[i], nil
		}
		// A control plane may also go by its Cluster's name.
	case rules.TargetCluster:
	}
	return Get[clusterv1.Cluster](ctx, reader, pass.Namespace, name)
}
