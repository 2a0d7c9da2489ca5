package v1alpha1

import corev1 "k8s.io/api/core/v1"

// DetectionMode says what follows a need that is found.
// +kubebuilder:validation:Enum=Reboot;DetectOnly
type DetectionMode string

// The modes.
const (
	DetectAndReboot DetectionMode = "Reboot"
	DetectOnly      DetectionMode = "DetectOnly"
)

// Detection finds the Machines that need a reboot. One needs it if any check says so. Naming no check stands
// for the sentinel files of Debian, Ubuntu, Flatcar and SUSE.
type Detection struct {
	// mode says what follows a need. Reboot, the default, asks for one. DetectOnly shows it in the condition
	// BootUpToDate and in the metrics, and asks for nothing.
	// +optional
	Mode DetectionMode `json:"mode,omitempty"`

	// sentinelFiles are absolute paths on the host. A probe pod looks for them, and one that exists means a need.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=512
	SentinelFiles []string `json:"sentinelFiles,omitempty"`

	// newerKernel has the probe pod look for an installed kernel that is newer than the running one.
	// +optional
	NewerKernel *bool `json:"newerKernel,omitempty"`

	// command has the probe pod run a program on the host. It alone makes that pod privileged.
	// +optional
	Command *DetectionCommand `json:"command,omitempty"`

	// nodeConditions mean a need while the Node has one of them. They take no pod. Such a condition closes no
	// gate for as long as a reboot may cure it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	NodeConditions []NodeConditionMatch `json:"nodeConditions,omitempty"`

	// nodeLabels mean a need while the Node has one of them. Whoever sets one must remove it after the reboot.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	NodeLabels []KeyMatch `json:"nodeLabels,omitempty"`

	// nodeAnnotations are as nodeLabels.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	NodeAnnotations []KeyMatch `json:"nodeAnnotations,omitempty"`

	// maxUptime means a need once a boot has lasted this long, such as 30d, 2w or 36h. It takes no pod.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	MaxUptime string `json:"maxUptime,omitempty"`

	// intervalSeconds is the longest time between two probes of a node. It is also probed shortly before a
	// window opens, and after each boot. The default is 3600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	IntervalSeconds *int32 `json:"intervalSeconds,omitempty"`

	// timeoutSeconds is how long a probe may take, image pull included. The default is 120.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`

	// settleSeconds is how long a sentinel file or a new kernel must have been left unchanged before the
	// node reboots. One that never rests is waited for six times as long. The default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=0
	SettleSeconds *int32 `json:"settleSeconds,omitempty"`

	// retrySeconds is the least time from a reboot for a need to the next, if the need stays or comes back. It is
	// doubled after the second, and the third is the last. The count ends when no need is found four times this
	// long, or longer, after the last. The default is 3600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	RetrySeconds *int32 `json:"retrySeconds,omitempty"`
}

// DetectionCommand is a program on the host whose exit code says whether a reboot is needed. With any other
// code, the answer is unknown.
type DetectionCommand struct {
	// args is the program and its arguments, such as [needs-restarting, -r]. It runs as root, with no shell.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=1024
	Args []string `json:"args"`

	// neededExitCodes mean that a reboot is needed.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=255
	NeededExitCodes []int32 `json:"neededExitCodes"`

	// notNeededExitCodes mean that none is. The default is 0 alone.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=255
	NotNeededExitCodes []int32 `json:"notNeededExitCodes,omitempty"`
}

// NodeConditionMatch matches a condition of a Node.
type NodeConditionMatch struct {
	// type is the type of the condition, in any letter case. A Node without it needs no reboot.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// status is the status that means a need. The default is "True". While it is Unknown, so is the need.
	// +optional
	// +kubebuilder:validation:Enum="True";"False"
	Status corev1.ConditionStatus `json:"status,omitempty"`
}

// KeyMatch matches a label or an annotation.
type KeyMatch struct {
	// key is its key.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// value is the value that it must have, in any letter case. Absent, any does but "false".
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value,omitempty"`
}
