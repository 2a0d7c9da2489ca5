package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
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

	// gates keep a reboot from starting while something is wrong. They never stop one that has started.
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

	// timeouts bound the steps of a reboot.
	// +optional
	Timeouts *Timeouts `json:"timeouts,omitempty"`

	// onFailure says what becomes of a Machine whose reboot has failed. Hold, the default, keeps its
	// slot and its shield from health checks until the node returns or a person acts.
	// +optional
	OnFailure FailureAction `json:"onFailure,omitempty"`
}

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

// Drain says how pods are taken off a node. Cluster API's drain labels and MachineDrainRules apply too.
type Drain struct {
	// gracePeriodSeconds replaces each evicted pod's own termination grace period.
	// +optional
	// +kubebuilder:validation:Minimum=1
	GracePeriodSeconds *int32 `json:"gracePeriodSeconds,omitempty"`

	// podSelector limits the drain to pods with these labels. Other pods go down with the node.
	// +optional
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`

	// skip reboots the node cordoned but with its pods on it.
	// +optional
	Skip *bool `json:"skip,omitempty"`
}

// MethodType names a way to reboot a node.
// +kubebuilder:validation:Enum=Signal
type MethodType string

// MethodSignal asks the node's systemd for an orderly reboot, with a signal from a pod.
const MethodSignal MethodType = "Signal"

// Method says how a node is rebooted.
type Method struct {
	// type is the method. Signal, the default, asks the node's systemd for an orderly reboot.
	// +optional
	Type MethodType `json:"type,omitempty"`
}

// FailureAction names what is done with a Machine whose reboot has failed.
// +kubebuilder:validation:Enum=Hold
type FailureAction string

// FailureHold keeps the Machine as it is, with its slot and its shield.
const FailureHold FailureAction = "Hold"

// HostPod sets up the pod that runs on the node.
type HostPod struct {
	// image holds the host helper. The default is the manager's --host-helper-image. It runs as root in
	// the node's PID namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`

	// imagePullSecrets name Secrets in the workload cluster's namespace capi-reboot-host.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// priorityClassName is the pod's priority class. The default is system-node-critical.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// resources replaces the requests and limits of the pod's container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// Timeouts bound the steps of a reboot.
type Timeouts struct {
	// drainSeconds is how long pods may take to leave and their volumes to detach. After it the reboot
	// is undone and tried again later. The default is 1800.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DrainSeconds *int32 `json:"drainSeconds,omitempty"`

	// signalSeconds is how long the pod on the node may take to start, image pull included. A pod that
	// starts later, or after the window has closed, does nothing. The default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	SignalSeconds *int32 `json:"signalSeconds,omitempty"`

	// bootSeconds is how long a node may take from the order to reboot until it is healthy on a new
	// boot. After it the reboot is Failed. The default is 1800.
	// +optional
	// +kubebuilder:validation:Minimum=1
	BootSeconds *int32 `json:"bootSeconds,omitempty"`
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
