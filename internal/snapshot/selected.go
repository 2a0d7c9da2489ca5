package snapshot

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Member is a Machine and its Cluster. Both may be shared with a cache, and must not be changed.
type Member struct {
	Cluster *clusterv1.Cluster
	Machine *clusterv1.Machine
}

// SelectedBy lists the Machines that a policy selects. One whose Cluster does not exist is left out.
func SelectedBy(ctx context.Context, reader client.Reader, policy *rules.Policy) ([]Member, error) {
	var clusters clusterv1.ClusterList
	var machines clusterv1.MachineList
	for _, list := range []client.ObjectList{&clusters, &machines} {
		if err := reader.List(ctx, list, client.InNamespace(policy.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	byName := make(map[string]*clusterv1.Cluster, len(clusters.Items))
	for i := range clusters.Items {
		byName[clusters.Items[i].Name] = &clusters.Items[i]
	}
	var selected []Member
	for i := range machines.Items {
		machine := &machines.Items[i]
		if cluster := byName[machine.Spec.ClusterName]; cluster != nil && policy.Selects(cluster, machine) {
			selected = append(selected, Member{Cluster: cluster, Machine: machine})
		}
	}
	return selected, nil
}
