// Package provider is the lab's infrastructure, bootstrap and control-plane provider: just enough of each
// contract for the real Cluster API to create, scale, roll out, remediate and delete Machines.
package provider

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

const (
	version   = "v1alpha1"
	finalizer = "lab.reboot.cluster.x-k8s.io/provider"
)

// The provider's kinds.
var (
	MachineKind         = schema.GroupVersionKind{Group: "infrastructure.cluster.x-k8s.io", Version: version, Kind: "LabMachine"}
	MachineTemplateKind = MachineKind.GroupVersion().WithKind("LabMachineTemplate")
	MachinePoolKind     = MachineKind.GroupVersion().WithKind("LabMachinePool")
	ClusterKind         = MachineKind.GroupVersion().WithKind("LabCluster")
	ControlPlaneKind    = schema.GroupVersionKind{Group: "controlplane.cluster.x-k8s.io", Version: version, Kind: "LabControlPlane"}
)

// AddToScheme registers the provider's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(MachineKind.GroupVersion(),
		&LabCluster{}, &LabClusterTemplate{}, &LabMachine{}, &LabMachineList{}, &LabMachineTemplate{}, &LabMachinePool{})
	scheme.AddKnownTypes(ControlPlaneKind.GroupVersion(), &LabControlPlane{}, &LabControlPlaneList{}, &LabControlPlaneTemplate{})
	scheme.AddKnownTypes(ConfigKind.GroupVersion(), &LabConfigTemplate{})
	metav1.AddToGroupVersion(scheme, ConfigKind.GroupVersion())
	metav1.AddToGroupVersion(scheme, MachineKind.GroupVersion())
	metav1.AddToGroupVersion(scheme, ControlPlaneKind.GroupVersion())
	scheme.AddKnownTypes(Metal3MachineKind.GroupVersion(), &Metal3MachineTemplate{})
	metav1.AddToGroupVersion(scheme, Metal3MachineKind.GroupVersion())
	return metal3.AddToScheme(scheme)
}

// Reference points to an object of one of the provider's kinds.
func Reference(kind schema.GroupVersionKind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: name}
}

// LabCluster is the infrastructure of one Cluster. There is nothing to it, but a MachineHealthCheck
// judges no Machine of a Cluster that has none.
type LabCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status InfrastructureStatus `json:"status,omitzero"`
}

// LabMachine is the infrastructure of one Machine.
type LabMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LabMachineSpec   `json:"spec"`
	Status LabMachineStatus `json:"status,omitzero"`
}

// LabMachineStatus says that a machine is there, and where.
type LabMachineStatus struct {
	InfrastructureStatus `json:",inline"`
	FailureDomain        string `json:"failureDomain,omitempty"`
}

// LabMachineSpec describes a machine.
type LabMachineSpec struct {
	// ProviderID is filled in by the provider, unless the machine is external.
	ProviderID string `json:"providerID,omitempty"`
	// External means that something else runs the machine and registers its Node.
	External bool `json:"external,omitempty"`
	// Zone and KubeletVersion are set by a pool, whose Machines do not ask for a failure domain or a version.
	Zone           string `json:"zone,omitempty"`
	KubeletVersion string `json:"kubeletVersion,omitempty"`
}

// InfrastructureStatus is what the contract asks of a cluster and of a machine.
type InfrastructureStatus struct {
	Initialization struct {
		Provisioned bool `json:"provisioned"`
	} `json:"initialization"`
}

// LabMachineTemplate is what a MachineDeployment makes LabMachines from.
type LabMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Template struct {
			Spec LabMachineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// LabControlPlane owns a cluster's control-plane Machines. They are ordinary simulated nodes:
// the API server runs beside them, and stays up when they are down.
type LabControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LabControlPlaneSpec   `json:"spec"`
	Status LabControlPlaneStatus `json:"status,omitzero"`
}

// LabControlPlaneSpec describes a control plane.
type LabControlPlaneSpec struct {
	// Replicas is the number of Machines. Zero means an externally managed control plane.
	Replicas int32 `json:"replicas,omitempty"`
	// KubeletVersion is the version of new Machines. It is not called version, which would turn on
	// Cluster API's checks that tie workers to it.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// Version takes its place under a ClusterClass, which needs those checks.
	Version string `json:"version,omitempty"`
	// DataSecretName is the Machines' bootstrap data. Changing it replaces them, one at a time. Empty means BootstrapData.
	DataSecretName string `json:"dataSecretName,omitempty"`
}

func (s LabControlPlaneSpec) machineVersion() string { return cmp.Or(s.Version, s.KubeletVersion) }

func (s LabControlPlaneSpec) bootstrapData() string { return cmp.Or(s.DataSecretName, BootstrapData) }

// LabControlPlaneStatus is what the contract asks for. The counters are absent if there are no Machines to count.
type LabControlPlaneStatus struct {
	Initialization struct {
		ControlPlaneInitialized bool `json:"controlPlaneInitialized"`
	} `json:"initialization"`
	ExternalManagedControlPlane bool  `json:"externalManagedControlPlane,omitempty"`
	ObservedGeneration          int64 `json:"observedGeneration,omitempty"`
	// Version is the last spec.version that all Machines have had.
	Version string `json:"version,omitempty"`

	*Counters  `json:",inline"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Counters sum up a control plane's Machines.
type Counters struct {
	Replicas          int32 `json:"replicas"`
	ReadyReplicas     int32 `json:"readyReplicas"`
	AvailableReplicas int32 `json:"availableReplicas"`
	UpToDateReplicas  int32 `json:"upToDateReplicas"`
}

// LabMachineList is a list of LabMachines.
type LabMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LabMachine `json:"items"`
}

// LabControlPlaneList is a list of LabControlPlanes.
type LabControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LabControlPlane `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (c *LabCluster) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (m *LabMachine) DeepCopyObject() runtime.Object { return new(m.clone()) }

func (m *LabMachine) clone() LabMachine {
	out := *m
	m.DeepCopyInto(&out.ObjectMeta)
	return out
}

// DeepCopyObject implements runtime.Object.
func (t *LabMachineTemplate) DeepCopyObject() runtime.Object {
	out := *t
	t.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (c *LabControlPlane) DeepCopyObject() runtime.Object { return new(c.clone()) }

func (c *LabControlPlane) clone() LabControlPlane {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	if c.Status.Counters != nil {
		out.Status.Counters = new(*c.Status.Counters)
	}
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *LabMachineList) DeepCopyObject() runtime.Object {
	out := &LabMachineList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, l.Items[i].clone())
	}
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *LabControlPlaneList) DeepCopyObject() runtime.Object {
	out := &LabControlPlaneList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, l.Items[i].clone())
	}
	return out
}
