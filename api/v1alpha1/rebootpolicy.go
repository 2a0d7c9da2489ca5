package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RebootPolicySpec holds the rules for a set of Machines. Where several policies select a Machine,
// every restriction holds. Other settings merge field by field: the highest priority that sets one
// wins, then the more cautious value, then the first name.
type RebootPolicySpec struct {
	// clusterSelector selects Clusters in the policy's namespace by their labels. Absent, it selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	// machineSelector selects Machines of those Clusters by their labels. Absent, it selects all.
	// +optional
	MachineSelector *metav1.LabelSelector `json:"machineSelector,omitempty"`

	// priority decides whose setting wins where several policies set one. It lifts no restriction.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// paused stops starts, and undoes reboots that are not past the point of no return.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// maxUnavailable is how many Machines of a group may be unavailable, for any cause, once a reboot
	// has started: a count, or a percentage of the group's desired replicas (rounded down, at least 1).
	// 0 stops all starts. If no policy or annotation gives one, it is the MachineDeployment's rollout
	// maxUnavailable, and 1 where that is 0 or absent. A control plane's is never above 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^ *[0-9]{1,9} *%? *$')",message="must be a count such as 2 or a percentage such as 25%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// maxUnavailablePerCluster lets several groups of a cluster reboot at once, and limits all its
	// Machines together as maxUnavailable does a group's. Absent, one group reboots at a time.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^ *[0-9]{1,9} *%? *$')",message="must be a count such as 2 or a percentage such as 25%"
	MaxUnavailablePerCluster *intstr.IntOrString `json:"maxUnavailablePerCluster,omitempty"`

	// oneDomainAtATime lets a Machine start only while all others of the cluster that are under way or
	// unavailable are in its own domain. A Machine with no domain waits.
	// +optional
	OneDomainAtATime *Domain `json:"oneDomainAtATime,omitempty"`

	// allowControlPlaneOutage lets a control plane of one or two Machines reboot, although its API server
	// is then down until the node is back. The only node of a cluster needs drain.skip as well.
	// +optional
	AllowControlPlaneOutage *bool `json:"allowControlPlaneOutage,omitempty"`

	// rollouts says whether the windows and maxUnavailable also bind a MachineDeployment's own rollouts.
	// With Ignore, the default, they do not. With EnforceWindows, a change that would start a rollout outside
	// the window that all policies and annotations leave its Machines is refused, and so is a rollout
	// maxUnavailable above this policy's.
	// +optional
	Rollouts RolloutMode `json:"rollouts,omitempty"`

	// windows are the only times at which a node may be cordoned, drained or told to reboot. Each is
	// "[DAYS] [HH:MM-HH:MM] [ZONE]", such as "Mon-Fri 22:00-04:00 Europe/Berlin". Absent means any time.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to allow any time, or set paused to allow none"
	Windows []string `json:"windows,omitzero"`

	// freezes are periods in which no node is cordoned, drained or told to reboot.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Freezes []Freeze `json:"freezes,omitempty"`

	// detection finds the Machines that need a reboot, and asks for it. Absent, nothing reboots unasked.
	// +optional
	Detection *Detection `json:"detection,omitempty"`

	// gates keep a reboot from starting while something is wrong. They never keep a node from being handed back.
	// +optional
	Gates *Gates `json:"gates,omitempty"`

	// drain says how pods are taken off a node.
	// +optional
	Drain *Drain `json:"drain,omitempty"`

	// method says how a node is rebooted.
	// +optional
	Method *Method `json:"method,omitempty"`

	// hostPod sets up the pod that runs on the node.
	// +optional
	HostPod *HostPod `json:"hostPod,omitempty"`

	// hooks run Jobs in the workload cluster at points of a reboot. Those of all policies run.
	// +optional
	Hooks *Hooks `json:"hooks,omitempty"`

	// verify says what must hold after the boot, beyond a new boot ID and Ready.
	// +optional
	Verify *Verify `json:"verify,omitempty"`

	// timeouts bound the steps of a reboot.
	// +optional
	Timeouts *Timeouts `json:"timeouts,omitempty"`

	// onFailure says what becomes of a Machine whose node did not come back. Hold, the default, keeps it
	// shielded from health checks until it returns or a person acts. HandBack lifts the shield. Replace
	// deletes a worker, and hands a control-plane Machine to its provider's remediation. Every other
	// failure is held. The slot is kept in each case.
	// +optional
	OnFailure FailureAction `json:"onFailure,omitempty"`

	// maxFailures is how many reboots of a group may fail in a row before no more start, even if those
	// Machines have since been replaced. The default is 2. Of several, the smallest holds.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MaxFailures *int32 `json:"maxFailures,omitempty"`

	// notifications tell Slack, Teams or a webhook about these Machines' reboots. Those of all policies are sent.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Notifications []Notification `json:"notifications,omitempty"`
}

// Domain says what puts Machines in one domain.
type Domain struct {
	// nodeLabel is the Node label whose value is the domain. Absent, it is the Machine's failure domain.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	NodeLabel string `json:"nodeLabel,omitempty"`
}

// RolloutMode says whether a policy binds rollouts.
// +kubebuilder:validation:Enum=Ignore;EnforceWindows
type RolloutMode string

// The rollout modes.
const (
	RolloutsIgnore         RolloutMode = "Ignore"
	RolloutsEnforceWindows RolloutMode = "EnforceWindows"
)

// Freeze is a period without reboots.
// +kubebuilder:validation:XValidation:rule="self.from < self.until",message="until must be later than from"
type Freeze struct {
	// from is the first instant of the freeze.
	// +required
	From metav1.Time `json:"from"`

	// until is the first instant after the freeze.
	// +required
	Until metav1.Time `json:"until"`

	// reason is shown to whoever waits.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// RebootPolicyStatus says what a policy amounts to.
type RebootPolicyStatus struct {
	// conditions holds Ready, which is False if the policy cannot be read. Its Machines then wait.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// machines is how many Machines the policy selects.
	// +optional
	Machines *int32 `json:"machines,omitempty"`

	// window is the period that this policy's own windows and freezes leave open now, or else next.
	// It is absent if they never close, or never open.
	// +optional
	Window *Period `json:"window,omitempty"`
}

// Period is a stretch of time.
type Period struct {
	// start is its first instant. It is absent if the period has always been open.
	// +optional
	Start *metav1.Time `json:"start,omitempty"`

	// end is the first instant after it. It is absent if the period stays open.
	// +optional
	End *metav1.Time `json:"end,omitempty"`
}

// RebootPolicy holds the rules for rebooting a set of Machines in its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rebootpolicies,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move-hierarchy="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Machines",type=integer,JSONPath=`.status.machines`
// +kubebuilder:printcolumn:name="Max Unavailable",type=string,JSONPath=`.spec.maxUnavailable`
// +kubebuilder:printcolumn:name="Paused",type=boolean,JSONPath=`.spec.paused`
// +kubebuilder:printcolumn:name="Opens",type=string,JSONPath=`.status.window.start`
// +kubebuilder:printcolumn:name="Closes",type=string,JSONPath=`.status.window.end`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RebootPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the rules. Every field is optional.
	// +optional
	Spec RebootPolicySpec `json:"spec,omitempty"`

	// status says what the rules amount to.
	// +optional
	Status RebootPolicyStatus `json:"status,omitempty,omitzero"`
}

// RebootPolicyList is a list of RebootPolicies.
//
// +kubebuilder:object:root=true
type RebootPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RebootPolicy `json:"items"`
}
