package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

	// onTimeout says what follows timeouts.drainSeconds. Retry, the default, undoes the reboot and tries
	// again later. Fail keeps the node cordoned, and its slot taken, until a person acts. Force deletes the
	// pods, whatever their PodDisruptionBudgets say, and reboots once they are gone or the timeout has
	// passed again.
	// +optional
	OnTimeout DrainTimeoutAction `json:"onTimeout,omitempty"`

	// loadBalancerSeconds is the least time between excluding the node from external load balancers, at the
	// cordon, and the reboot. The default is 30 in a cluster with a Service of type LoadBalancer, else 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	LoadBalancerSeconds *int32 `json:"loadBalancerSeconds,omitempty"`

	// autoscalerGraceSeconds is how long after the uncordon the cluster autoscaler still leaves the empty
	// node alone. The default is 600 in a group with the autoscaler's size annotations, else 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	AutoscalerGraceSeconds *int32 `json:"autoscalerGraceSeconds,omitempty"`
}

// DrainTimeoutAction names what follows a drain that takes too long.
// +kubebuilder:validation:Enum=Retry;Fail;Force
type DrainTimeoutAction string

// The actions, from the most cautious.
const (
	DrainRetry DrainTimeoutAction = "Retry"
	DrainFail  DrainTimeoutAction = "Fail"
	DrainForce DrainTimeoutAction = "Force"
)

// Verify says what must hold after the boot. The Node is checked before it is uncordoned, and the cluster
// after that, before the slot is given on.
type Verify struct {
	// nodeConditions must each be on the Node with that status. Those of all policies must.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	NodeConditions []NodeConditionRequirement `json:"nodeConditions,omitempty"`

	// allocatable waits until the Node has as much of each extended resource, such as a GPU, and of huge
	// pages as before the reboot. The default is true.
	// +optional
	Allocatable *bool `json:"allocatable,omitempty"`

	// workloads waits until each Deployment, ReplicaSet and StatefulSet that lost a pod to the drain has as
	// many ready as before it, or as it now wants. The default is true.
	// +optional
	Workloads *bool `json:"workloads,omitempty"`

	// settleSeconds is the least time between the uncordon and the next start in this slot. The default is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	SettleSeconds *int32 `json:"settleSeconds,omitempty"`
}

// NodeConditionRequirement is a condition that a Node must have.
type NodeConditionRequirement struct {
	// type is the type of the condition, in any letter case.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// status is the status that it must have.
	// +required
	// +kubebuilder:validation:Enum="True";"False"
	Status corev1.ConditionStatus `json:"status"`
}

// FailureAction names what is done with a Machine whose node did not come back.
// +kubebuilder:validation:Enum=Hold;HandBack;Replace
type FailureAction string

// The actions, from the most cautious.
const (
	FailureHold     FailureAction = "Hold"
	FailureHandBack FailureAction = "HandBack"
	FailureReplace  FailureAction = "Replace"
)

// HostPod sets up the pods that run on the node.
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

	// priorityClassName is the reboot pod's priority class. The default is system-node-critical. A probe has
	// none, so that it never pushes a workload off the node.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// resources replaces the requests and limits of the reboot pod's container.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// Timeouts bound the steps of a reboot.
type Timeouts struct {
	// drainSeconds is how long pods may take to leave and their volumes to detach. What follows is
	// up to drain.onTimeout. The default is 1800.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DrainSeconds *int32 `json:"drainSeconds,omitempty"`

	// signalSeconds is how long the pod on the node may take to start, image pull included. A pod that
	// starts later, or after the window has closed, does nothing. An order to another agent or to Metal3 is
	// taken back then. The default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	SignalSeconds *int32 `json:"signalSeconds,omitempty"`

	// bootSeconds is how long a node may take from the order to reboot until it is healthy on a new
	// boot. After it the reboot is Failed. The default is 1800.
	// +optional
	// +kubebuilder:validation:Minimum=1
	BootSeconds *int32 `json:"bootSeconds,omitempty"`

	// nodeChecksSeconds is how long a healthy new boot may take to pass verify's nodeConditions and
	// allocatable. After it the reboot is Failed. The default is 900.
	// +optional
	// +kubebuilder:validation:Minimum=1
	NodeChecksSeconds *int32 `json:"nodeChecksSeconds,omitempty"`

	// clusterChecksSeconds is how long after the uncordon the evicted workloads may take to be ready. After
	// it the reboot is Failed. The default is 1800.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ClusterChecksSeconds *int32 `json:"clusterChecksSeconds,omitempty"`
}
