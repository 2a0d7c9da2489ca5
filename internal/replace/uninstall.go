package replace

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Recall takes from a Machine's status the request that its control plane replace it, if its Cluster notes one.
func Recall(cluster *clusterv1.Cluster, machine *clusterv1.Machine) {
	if stored.ReplacingOf(cluster)[machine.Name].HandedOver && machine.DeletionTimestamp.IsZero() {
		unmark(machine)
	}
}
