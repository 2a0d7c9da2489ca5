package checker

import (
	"maps"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// withTopology lays what the Cluster's topology says of a Machine's group over the group's own annotations. It binds
// whether or not Cluster API has copied it.
func (m moment) withTopology(machine *clusterv1.Machine, own map[string]string) map[string]string {
	cluster := m.clusters.at(m, m.cluster)
	if cluster == nil || !cluster.Spec.Topology.IsDefined() {
		return own
	}
	merged, topology := map[string]string{}, cluster.Spec.Topology
	maps.Copy(merged, own)
	if isControlPlane(machine) {
		maps.Copy(merged, topology.ControlPlane.Metadata.Annotations)
	}
	for _, entry := range topology.Workers.MachineDeployments {
		if entry.Name == machine.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel] {
			maps.Copy(merged, entry.Metadata.Annotations)
		}
	}
	for _, entry := range topology.Workers.MachinePools {
		if entry.Name == machine.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel] {
			maps.Copy(merged, entry.Metadata.Annotations)
		}
	}
	return merged
}
