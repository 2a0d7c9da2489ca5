package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostAction is the disruption that a change needs. Each includes those before it.
// +kubebuilder:validation:Enum=None;Restart;Drain;Reboot
type HostAction string

const (
	// HostNone needs no slot and no window.
	HostNone HostAction = "None"
	// HostRestart takes a slot, and restarts units while the node's pods go on running.
	HostRestart HostAction = "Restart"
	// HostDrain cordons and drains the node first.
	HostDrain HostAction = "Drain"
	// HostReboot drains the node, and reboots it in place of any restart.
	HostReboot HostAction = "Reboot"
)

// AtLeast returns the more disruptive of two actions. An empty one counts as None.
func (a HostAction) AtLeast(other HostAction) HostAction {
	order := []HostAction{HostNone, HostRestart, HostDrain, HostReboot}
	return order[max(slices.Index(order, a), slices.Index(order, other), 0)]
}

// HostProfileSpec holds what a set of Machines is to have. Where several profiles select a Machine, it gets the
// sum of them, so no two may claim the same thing.
type HostProfileSpec struct {
	// clusterSelector selects Clusters in the profile's namespace by their labels. Absent, it selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// machineSelector selects Machines of those Clusters by their labels. Absent, it selects all.
	// +optional
	MachineSelector *metav1.LabelSelector `json:"machineSelector,omitempty"`

	// paused keeps the profile's changes, and its removal, from reaching any further Machine.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// kubelet changes the kubelet's settings, and the Node's labels and taints.
	// +optional
	Kubelet *HostKubelet `json:"kubelet,omitempty"`

	// files are written to the host.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Files []HostFile `json:"files,omitempty"`

	// units are systemd's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Units []HostUnit `json:"units,omitempty"`

	// minimumAction raises the action of every change that the profile makes, or takes back.
	// +optional
	MinimumAction HostAction `json:"minimumAction,omitempty"`

	// serial gives a change whose action is None to one Machine at a time. Otherwise it goes to one Machine first,
	// and then to the others in parallel.
	// +optional
	Serial bool `json:"serial,omitempty"`

	// jitterSeconds is the time over which those others are spread. The default is 30.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	JitterSeconds *int32 `json:"jitterSeconds,omitempty"`

	// checkSeconds is how long the restarted units and the kubelet get to be healthy before the host rolls back.
	// The default is 120. Of several profiles, the longest holds.
	// +optional
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=1800
	CheckSeconds *int32 `json:"checkSeconds,omitempty"`

	// driftCheckSeconds is how often a probe compares each host with what was applied. The default is 3600. Of
	// several profiles, the shortest holds.
	// +optional
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=604800
	DriftCheckSeconds *int32 `json:"driftCheckSeconds,omitempty"`
}

// HostProfileStatus says how far a profile has come.
type HostProfileStatus struct {
	// conditions holds Ready, which is True once every Machine that the profile selects has its revision, and no
	// other still has the profile.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// revision is a checksum of what the profile holds and refers to. It is absent while that cannot be read.
	// +optional
	Revision string `json:"revision,omitempty"`

	// machines is how many Machines the profile selects.
	// +optional
	Machines int32 `json:"machines"`

	// upToDateMachines is how many of them have this revision, with no drift.
	// +optional
	UpToDateMachines int32 `json:"upToDateMachines"`
}

// HostProfile holds kubelet settings, files and systemd units that are applied in place. Whoever may write one
// is root on every node of its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=hostprofiles,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move-hierarchy="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Machines",type=integer,JSONPath=`.status.machines`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.upToDateMachines`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type HostProfile struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds what the Machines are to have.
	// +optional
	Spec HostProfileSpec `json:"spec,omitempty"`

	// status says how far that has come.
	// +optional
	Status HostProfileStatus `json:"status,omitempty,omitzero"`
}

// HostProfileList is a list of HostProfiles.
//
// +kubebuilder:object:root=true
type HostProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HostProfile `json:"items"`
}
