package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StartMode says what a request does if it cannot start at once.
// +kubebuilder:validation:Enum=WhenAllowed;Immediately
type StartMode string

const (
	// StartWhenAllowed waits.
	StartWhenAllowed StartMode = "WhenAllowed"
	// StartImmediately is refused, or Cancelled.
	StartImmediately StartMode = "Immediately"
)

// Override names a restriction that a request sets aside.
// +kubebuilder:validation:Enum=Window;Freeze;Budget;Gates
type Override string

// The restrictions that can be set aside.
const (
	OverrideWindow Override = "Window"
	OverrideFreeze Override = "Freeze"
	OverrideBudget Override = "Budget"
	OverrideGates  Override = "Gates"
)

// Phase is the step that a reboot has reached.
// +kubebuilder:validation:Enum=Pending;Preparing;Draining;Rebooting;Verifying;Succeeded;Failed;Cancelled
type Phase string

const (
	// PhasePending waits for admission.
	PhasePending Phase = "Pending"
	// PhasePreparing holds a slot, and shields the Machine and cordons its Node.
	PhasePreparing Phase = "Preparing"
	// PhaseDraining evicts pods and waits for their volumes to detach.
	PhaseDraining Phase = "Draining"
	// PhaseRebooting is past the point of no return: the node may have been told to reboot.
	PhaseRebooting Phase = "Rebooting"
	// PhaseVerifying has seen a new boot, and hands the Machine back once that is healthy.
	PhaseVerifying Phase = "Verifying"
	// PhaseSucceeded means that the boot has ended and the Machine is back in service.
	PhaseSucceeded Phase = "Succeeded"
	// PhaseFailed means that the node was not back in time, or that a check, hook or drain failed. It is not finished, and keeps its slot.
	PhaseFailed Phase = "Failed"
	// PhaseCancelled means that the request was given up, and what it did is undone.
	PhaseCancelled Phase = "Cancelled"
)

// Finished reports whether nothing more will happen.
func (p Phase) Finished() bool {
	return p == PhaseSucceeded || p == PhaseCancelled
}

// UnderWay reports whether the phase holds a slot.
func (p Phase) UnderWay() bool {
	return p == PhasePreparing || p == PhaseDraining || p.Issued()
}

// Issued reports whether the phase holds a slot and may be past the point of no return. A drain that Failed is not past it.
func (p Phase) Issued() bool {
	return p == PhaseRebooting || p == PhaseVerifying || p == PhaseFailed
}

// MachineRebootSpec asks for one boot of one Machine to end.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.bootID) || (has(self.bootID) && self.bootID == oldSelf.bootID)",message="cannot be changed or removed; create another MachineReboot",fieldPath=".bootID"
// +kubebuilder:validation:XValidation:rule="!(has(oldSelf.cancel) && oldSelf.cancel) || (has(self.cancel) && self.cancel)",message="cannot be taken back; create another MachineReboot",fieldPath=".cancel"
// +kubebuilder:validation:XValidation:rule="has(self.method) == has(oldSelf.method) && (!has(self.method) || self.method == oldSelf.method)",message="cannot be changed; create another MachineReboot",fieldPath=".method"
type MachineRebootSpec struct {
	// machineName names the Machine, in the same namespace. It cannot be changed.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create another MachineReboot"
	MachineName string `json:"machineName"`

	// bootID is the boot to end. If the Node reports another, there is nothing left to do. Absent, it is
	// filled in with the current one at creation. It cannot be changed.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	BootID string `json:"bootID,omitempty"`

	// start says what happens if the reboot cannot start at once. WhenAllowed, the default, waits.
	// Immediately is refused, or Cancelled if it then loses a race or is undone. It cannot be changed.
	// +optional
	// +kubebuilder:default=WhenAllowed
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create another MachineReboot"
	Start StartMode `json:"start,omitempty"`

	// method takes the place of the policies' method, as for a firmware update through Metal3. It cannot be changed.
	// +optional
	Method *MethodChoice `json:"method,omitempty"`

	// reason is free text, shown in the Machine's conditions.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Reason string `json:"reason,omitempty"`

	// cancel gives the request up and undoes what it did. Past the point of no return the reboot is seen
	// through, and is not tried again if it did not happen. It cannot be taken back.
	// +optional
	Cancel bool `json:"cancel,omitempty"`

	// override sets restrictions aside. It needs the RBAC verb "override" on machinereboots. Nothing sets
	// aside a pause, a hold or the safety of the control plane.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	Override []Override `json:"override,omitempty"`

	// overriddenBy is the user who last added to override. It is filled in; a value given here is replaced.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	OverriddenBy string `json:"overriddenBy,omitempty"`

	// requestedBy is the user who created the request, or its RollingReboot. It is filled in; a value given
	// here is replaced.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	RequestedBy string `json:"requestedBy,omitempty"`
}

// MachineReboot is one reboot of one Machine: request, state and record.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=machinereboots,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.machineName`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.spec.machineName`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Until",type=string,JSONPath=`.status.waitingUntil`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Trigger",type=string,JSONPath=`.status.trigger`,priority=1
// +kubebuilder:printcolumn:name="Method",type=string,JSONPath=`.status.method`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type MachineReboot struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the request.
	// +required
	Spec MachineRebootSpec `json:"spec"`

	// status says how far the reboot has come.
	// +optional
	Status MachineRebootStatus `json:"status,omitempty,omitzero"`
}

// Phase returns the step that the reboot has reached. The label is written first and survives a move,
// so it goes before status.
func (r *MachineReboot) Phase() Phase {
	for _, p := range []Phase{Phase(r.Labels[PhaseLabel]), r.Status.Phase} {
		if p == PhasePending || p.UnderWay() || p.Finished() {
			return p
		}
	}
	return PhasePending
}

// Overrides reports whether the request sets a restriction aside.
func (r *MachineReboot) Overrides(o Override) bool {
	return slices.Contains(r.Spec.Override, o)
}

// CancelRequested reports whether a person has given the request up, by spec.cancel or by deleting it.
func (r *MachineReboot) CancelRequested() bool {
	return r.Spec.Cancel || !r.DeletionTimestamp.IsZero()
}

// MachineRebootList is a list of MachineReboots.
//
// +kubebuilder:object:root=true
type MachineRebootList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineReboot `json:"items"`
}
