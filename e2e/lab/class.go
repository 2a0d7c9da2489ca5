package lab

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// Topology is a flag for Cluster API, which turns on ClusterClasses.
const Topology = "--feature-gates=ClusterTopology=true"

var classKinds = []schema.GroupVersionKind{
	clusterv1.GroupVersion.WithKind("ClusterClass"),
	provider.ClusterTemplateKind,
	provider.ControlPlaneTemplateKind,
	provider.ConfigTemplateKind,
}

// classAndCluster returns the templates, the ClusterClass and the Cluster, in the order in which they can be created.
func (c *Cluster) classAndCluster() []client.Object {
	infra, plane, config := &provider.LabClusterTemplate{}, &provider.LabControlPlaneTemplate{}, &provider.LabConfigTemplate{}
	infra.ObjectMeta, plane.ObjectMeta, config.ObjectMeta = memberOf(c.Key(), c.Name), memberOf(c.Key(), c.Name), memberOf(c.Key(), c.Name)

	class := &clusterv1.ClusterClass{ObjectMeta: memberOf(c.Key(), c.Name)}
	class.Spec.Infrastructure.TemplateRef = provider.TemplateReference(provider.ClusterTemplateKind, c.Name)
	class.Spec.ControlPlane.TemplateRef = provider.TemplateReference(provider.ControlPlaneTemplateKind, c.Name)
	class.Spec.ControlPlane.Naming.Template = "{{ .cluster.name }}" + controlPlaneSuffix

	cluster := c.clusterObject()
	cluster.Spec.InfrastructureRef, cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{}, clusterv1.ContractVersionedObjectReference{}
	topology := &cluster.Spec.Topology
	topology.ClassRef.Name, topology.Version = class.Name, KubeletVersion
	if c.spec.ControlPlane > 0 {
		topology.ControlPlane.Replicas = new(c.spec.ControlPlane)
	}

	for _, w := range c.spec.Workers {
		workers := clusterv1.MachineDeploymentClass{Class: w.Name}
		workers.Bootstrap.TemplateRef = provider.TemplateReference(provider.ConfigTemplateKind, c.Name)
		workers.Infrastructure.TemplateRef = provider.TemplateReference(provider.MachineTemplateKind, c.Name)
		workers.Naming.Template = "{{ .cluster.name }}-{{ .machineDeployment.topologyName }}"
		class.Spec.Workers.MachineDeployments = append(class.Spec.Workers.MachineDeployments, workers)
		topology.Workers.MachineDeployments = append(topology.Workers.MachineDeployments, clusterv1.MachineDeploymentTopology{
			Class: w.Name, Name: w.Name, Replicas: &w.Replicas, Metadata: clusterv1.ObjectMeta{Labels: maps.Clone(w.MachineLabels)},
		})
	}
	return []client.Object{infra, plane, config, machineTemplate(c.Key(), Workers{Name: c.Name}), class, cluster}
}
