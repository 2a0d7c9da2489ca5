package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MachineRebootStatus says how far a reboot has come. The manager can rebuild it from the metadata.
type MachineRebootStatus struct {
	// conditions holds Ready, which says what the reboot is doing or waits on and is True once it has
	// succeeded, and RebootAllowed while it is Pending.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase is the step that the reboot has reached.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// trigger is what asked: request for a person's own record, or else requested-at, detection,
	// rolling-reboot, remediation or host-profile.
	// +optional
	Trigger string `json:"trigger,omitempty"`

	// action is Restart or Drain if the present attempt applies a HostProfile, and ends no boot.
	// +optional
	Action HostAction `json:"action,omitempty"`

	// method is how the present attempt told the node to reboot, or Replace if it deleted the Machine.
	// +optional
	Method string `json:"method,omitempty"`

	// simulated means that the method was Simulate, so that the node did not really reboot.
	// +optional
	Simulated bool `json:"simulated,omitempty"`

	// waitingUntil is when the present wait of a Pending request ends, if that is known.
	// +optional
	WaitingUntil *metav1.Time `json:"waitingUntil,omitempty"`

	// nodeName is the Node that the reboot has acted on.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// startedAt is when the present attempt was admitted.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// drainingAt is when its drain began.
	// +optional
	DrainingAt *metav1.Time `json:"drainingAt,omitempty"`

	// issuedAt is when the present attempt passed the point of no return.
	// +optional
	IssuedAt *metav1.Time `json:"issuedAt,omitempty"`

	// deadline is the time after which the present attempt can no longer signal the node.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`

	// bootedAt is when the new boot was first seen.
	// +optional
	BootedAt *metav1.Time `json:"bootedAt,omitempty"`

	// verifiedAt is when the Node passed its checks, and could be uncordoned.
	// +optional
	VerifiedAt *metav1.Time `json:"verifiedAt,omitempty"`

	// finishedAt is when the request succeeded or was cancelled.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`

	// durationSeconds is how long a reboot that went well took, from the start of its drain. Recent ones
	// decide whether the next fits in what is left of a window.
	// +optional
	DurationSeconds *int32 `json:"durationSeconds,omitempty"`

	// newBootID is the boot that followed.
	// +optional
	NewBootID string `json:"newBootID,omitempty"`

	// kernelBefore is the kernel release of the boot that was to end.
	// +optional
	KernelBefore string `json:"kernelBefore,omitempty"`

	// kernelAfter is that of the boot that followed.
	// +optional
	KernelAfter string `json:"kernelAfter,omitempty"`
}
