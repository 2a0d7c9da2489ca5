package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RollingAction says what a pass does to each Machine.
// +kubebuilder:validation:Enum=Reboot;Replace
type RollingAction string

// The actions.
const (
	ActionReboot  RollingAction = "Reboot"
	ActionReplace RollingAction = "Replace"
)

// RollingOrder says which Machines of a pass go first.
// +kubebuilder:validation:Enum=FailureDomain;Oldest;Newest
type RollingOrder string

// The orders.
const (
	OrderFailureDomain RollingOrder = "FailureDomain"
	OrderOldest        RollingOrder = "Oldest"
	OrderNewest        RollingOrder = "Newest"
)

// RollingRebootSpec asks for one pass over some Machines of a Cluster. Policies apply as to any request.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.bootedBefore) || (has(self.bootedBefore) && self.bootedBefore == oldSelf.bootedBefore)",message="cannot be changed; create another RollingReboot",fieldPath=".bootedBefore"
// +kubebuilder:validation:XValidation:rule="has(self.selector) == has(oldSelf.selector) && (!has(self.selector) || self.selector == oldSelf.selector)",message="cannot be changed; create another RollingReboot",fieldPath=".selector"
// +kubebuilder:validation:XValidation:rule="has(self.untilKernel) == has(oldSelf.untilKernel) && (!has(self.untilKernel) || self.untilKernel == oldSelf.untilKernel)",message="cannot be changed; create another RollingReboot",fieldPath=".untilKernel"
// +kubebuilder:validation:XValidation:rule="has(self.method) == has(oldSelf.method) && (!has(self.method) || self.method == oldSelf.method)",message="cannot be changed; create another RollingReboot",fieldPath=".method"
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.cancel) && oldSelf.cancel) || (has(self.cancel) && self.cancel)",message="cannot be taken back; create another RollingReboot",fieldPath=".cancel"
type RollingRebootSpec struct {
	// target holds the Machines. It cannot be changed.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create another RollingReboot"
	Target RollingTarget `json:"target"`

	// selector narrows the target's Machines by their labels. It cannot be changed.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// bootedBefore leaves out each Machine whose Node has joined or been rebooted since. The pass does not
	// begin before this time. Absent, it is filled in at creation. It cannot be changed.
	// +optional
	BootedBefore *metav1.Time `json:"bootedBefore,omitempty"`

	// untilKernel is a kernel release, or its start, such as 6.1.0-28. The pass then takes exactly the Machines
	// that run an older one, whenever they joined. One that still does after its turn is a failure. It cannot
	// be changed.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	UntilKernel string `json:"untilKernel,omitempty"`

	// action is Reboot, the default, or Replace. Replace takes only Machines of MachineDeployments, deletes each
	// once it is drained, and waits for its replacement. It needs the right to delete Machines. It cannot be changed.
	// +optional
	// +kubebuilder:default=Reboot
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create another RollingReboot"
	Action RollingAction `json:"action,omitempty"`

	// method takes the place of the policies' method. It cannot be changed.
	// +optional
	Method *MethodChoice `json:"method,omitempty"`

	// order says which Machines go first: by the name of their FailureDomain, or the Oldest or Newest Node.
	// One that cannot go is passed over. Absent, those that drain most freely go first.
	// +optional
	Order RollingOrder `json:"order,omitempty"`

	// canary tries a few Machines before the rest.
	// +optional
	Canary *Canary `json:"canary,omitempty"`

	// maxFailures is how many Machines may fail before the pass stops as Failed. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MaxFailures *int32 `json:"maxFailures,omitempty"`

	// earlyTaint puts a PreferNoSchedule taint on the Nodes still to go, so that evicted pods move to those
	// that are done. The default is true.
	// +optional
	EarlyTaint *bool `json:"earlyTaint,omitempty"`

	// paused stops starts, undoes reboots that are not past the point of no return, and lifts the taints.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// cancel does the same for good, as deleting the RollingReboot does. It cannot be taken back.
	// +optional
	Cancel bool `json:"cancel,omitempty"`

	// reason is free text, shown in the Machines' conditions.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`

	// override sets restrictions aside for each Machine of the pass. It needs the RBAC verb "override" on
	// machinereboots. Nothing sets aside a pause, a hold or the safety of the control plane.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	Override []Override `json:"override,omitempty"`

	// overriddenBy is the user who last added to override. It is filled in; a value given here is replaced.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	OverriddenBy string `json:"overriddenBy,omitempty"`

	// requestedBy is the user who created the pass. It is filled in; a value given here is replaced.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	RequestedBy string `json:"requestedBy,omitempty"`
}

// RollingTarget names an object in the same namespace.
type RollingTarget struct {
	// kind is MachineDeployment, MachinePool, Cluster, or ControlPlane or a provider's kind of it, such as
	// KubeadmControlPlane.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// name is the object's name. A control plane can also be given by that of its Cluster.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Canary says how many Machines go before the rest, and how long they are watched.
type Canary struct {
	// count is how many go first. They are workers, if the pass has any.
	// +required
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// soakSeconds is how long they must then stay healthy before the rest may go. The default is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	SoakSeconds int32 `json:"soakSeconds,omitempty"`
}

// RollingReboot is one pass over a MachineDeployment, a MachinePool, a control plane or a whole Cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rollingreboots,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.target.name`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Done",type=integer,JSONPath=`.status.machines.done`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.machines.failed`
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.machines.total`
// +kubebuilder:printcolumn:name="Percent",type=integer,JSONPath=`.status.percent`
// +kubebuilder:printcolumn:name="Finish",type=string,JSONPath=`.status.estimatedFinish`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type RollingReboot struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the request.
	// +required
	Spec RollingRebootSpec `json:"spec"`

	// status says how far the pass has come. Its default keeps GitOps tools from taking a new one for finished.
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status RollingRebootStatus `json:"status,omitempty,omitzero"`
}

// Phase returns how far the pass has come. The label is written first and survives a move, so it goes before status.
// But no edit of the label revives a pass whose status says that it has finished.
func (r *RollingReboot) Phase() RollingPhase {
	if r.Status.Phase.Finished() {
		return r.Status.Phase
	}
	for _, p := range []RollingPhase{RollingPhase(r.Labels[PhaseLabel]), r.Status.Phase} {
		if p == RollingPending || p == RollingRunning || p.Finished() {
			return p
		}
	}
	return RollingPending
}

// Overrides reports whether the pass sets a restriction aside.
func (r *RollingReboot) Overrides(o Override) bool {
	return slices.Contains(r.Spec.Override, o)
}

// CancelRequested reports whether a person has given the pass up, by spec.cancel or by deleting it.
func (r *RollingReboot) CancelRequested() bool {
	return r.Spec.Cancel || !r.DeletionTimestamp.IsZero()
}

// RollingRebootList is a list of RollingReboots.
//
// +kubebuilder:object:root=true
type RollingRebootList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RollingReboot `json:"items"`
}
