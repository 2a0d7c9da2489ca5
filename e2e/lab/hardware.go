package lab

import (
	"fmt"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// hardware gives the provider simulated nodes in the right cluster.
type hardware struct{ lab *Lab }

func (h hardware) Provision(machine *clusterv1.Machine) (string, error) {
	key := client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}
	cluster := h.cluster(key)
	if cluster == nil {
		return "", fmt.Errorf("the lab runs no workload cluster for %s", key)
	}
	workers := cluster.groups()[machine.Labels[clusterv1.MachineDeploymentNameLabel]]
	_, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]
	return cluster.fleet.Add(simnode.Spec{
		Name:           machine.Name,
		KubeletVersion: machine.Spec.Version,
		ControlPlane:   controlPlane,
		Behavior:       ptr.Deref(workers.Behavior, cluster.spec.Behavior),
	}).ProviderID, nil
}

func (h hardware) Destroy(key client.ObjectKey, machine string) {
	if cluster := h.cluster(key); cluster != nil {
		cluster.fleet.Remove(machine)
	}
}

func (h hardware) Node(key client.ObjectKey, machine string) *simnode.Node {
	if cluster := h.cluster(key); cluster != nil {
		return cluster.Node(machine)
	}
	return nil
}

func (h hardware) cluster(key client.ObjectKey) *Cluster {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	return h.lab.clusters[key]
}
