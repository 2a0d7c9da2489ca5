package webhooks_test

import (
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// The smallest objects that their schemas accept.

const version = "v1.34.0"

var (
	infrastructure = clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.example.org", Kind: "Server", Name: "server"}
	classTemplate  = clusterv1.ClusterClassTemplateReference{APIVersion: "infrastructure.example.org/v1", Kind: "ServerTemplate", Name: "server"}
	machineSpec    = clusterv1.MachineSpec{
		ClusterName: "demo", Bootstrap: clusterv1.Bootstrap{DataSecretName: new("data")}, InfrastructureRef: infrastructure,
	}
	selected = map[string]string{"group": "md-0"}
)

func policy(name string, windows ...string) *rebootv1.RebootPolicy {
	return &rebootv1.RebootPolicy{ObjectMeta: named(name), Spec: rebootv1.RebootPolicySpec{Windows: windows}}
}

func machine(name string) *clusterv1.Machine {
	return &clusterv1.Machine{ObjectMeta: named(name), Spec: machineSpec}
}

func machineSet() *clusterv1.MachineSet {
	set := &clusterv1.MachineSet{ObjectMeta: named("md-0-x")}
	set.Spec.ClusterName, set.Spec.Selector.MatchLabels, set.Spec.Template.Spec = "demo", selected, machineSpec
	return set
}

func deployment() *clusterv1.MachineDeployment {
	md := &clusterv1.MachineDeployment{ObjectMeta: named("md-0")}
	md.Spec.ClusterName, md.Spec.Selector.MatchLabels, md.Spec.Template.Spec = "demo", selected, machineSpec
	return md
}

func pool() *clusterv1.MachinePool {
	pool := &clusterv1.MachinePool{ObjectMeta: named("pool-0")}
	pool.Spec.ClusterName, pool.Spec.Template.Spec = "demo", machineSpec
	return pool
}

func controlPlane() *controlplanev1.KubeadmControlPlane {
	plane := &controlplanev1.KubeadmControlPlane{ObjectMeta: named("demo")}
	plane.Spec.Version, plane.Spec.MachineTemplate.Spec.InfrastructureRef = version, infrastructure
	return plane
}

func controlPlaneTemplate() *controlplanev1.KubeadmControlPlaneTemplate {
	template := &controlplanev1.KubeadmControlPlaneTemplate{ObjectMeta: named("demo")}
	template.Spec.Template.Spec.MachineTemplate.ObjectMeta.Labels = selected
	return template
}

func cluster() *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: named("demo"), Spec: clusterv1.ClusterSpec{Topology: clusterv1.Topology{
		ClassRef: clusterv1.ClusterClassRef{Name: "standard"},
		Version:  version,
		Workers: clusterv1.WorkersTopology{
			MachineDeployments: []clusterv1.MachineDeploymentTopology{{Class: "worker", Name: "md-0"}, {Class: "worker", Name: "md-1"}},
			MachinePools:       []clusterv1.MachinePoolTopology{{Class: "worker", Name: "md-0"}},
		},
	}}}
}

func clusterClass() *clusterv1.ClusterClass {
	class := &clusterv1.ClusterClass{ObjectMeta: named("standard")}
	class.Spec.Infrastructure.TemplateRef, class.Spec.ControlPlane.TemplateRef = classTemplate, classTemplate
	md, pool := clusterv1.MachineDeploymentClass{Class: "worker"}, clusterv1.MachinePoolClass{Class: "worker"}
	md.Bootstrap.TemplateRef, md.Infrastructure.TemplateRef = classTemplate, classTemplate
	pool.Bootstrap.TemplateRef, pool.Infrastructure.TemplateRef = classTemplate, classTemplate
	class.Spec.Workers = clusterv1.WorkersClass{MachineDeployments: []clusterv1.MachineDeploymentClass{md}, MachinePools: []clusterv1.MachinePoolClass{pool}}
	return class
}
