package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RollingPhase says how far a pass has come.
// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Failed;Cancelled
type RollingPhase string

const (
	// RollingPending waits for its target, its time or its turn.
	RollingPending RollingPhase = "Pending"
	// RollingRunning has asked for its Machines' reboots.
	RollingRunning RollingPhase = "Running"
	// RollingSucceeded has no Machine left to go.
	RollingSucceeded RollingPhase = "Succeeded"
	// RollingFailed has stopped for failures, and undone what it could.
	RollingFailed RollingPhase = "Failed"
	// RollingCancelled was given up, and has undone what it could.
	RollingCancelled RollingPhase = "Cancelled"
)

// Finished reports whether nothing more will happen.
func (p RollingPhase) Finished() bool {
	return p == RollingSucceeded || p == RollingFailed || p == RollingCancelled
}

// Conditions of a RollingReboot, beside Ready, as Flux and other users of kstatus read them.
const (
	// ReconcilingCondition is True until the pass has finished.
	ReconcilingCondition = "Reconciling"
	// StalledCondition is True once it is Failed or Cancelled.
	StalledCondition = "Stalled"
)

// Reasons of a RollingReboot's conditions. Otherwise the reason is the phase or, while no Machine can go, one
// of WaitReasons.
const (
	// TargetNotFoundReason means that the target does not exist.
	TargetNotFoundReason = "TargetNotFound"
	// ScheduledReason means that bootedBefore has yet to come.
	ScheduledReason = "Scheduled"
	// QueuedReason means that other passes go first.
	QueuedReason = "Queued"
	// SoakingReason means that the canaries are being watched.
	SoakingReason = "Soaking"
	// WaitingForReplacementReason means that a deleted Machine's replacement is not Available yet.
	WaitingForReplacementReason = "WaitingForReplacement"
	// StoppingReason means that the pass has failed or is cancelled, and is undoing what it can.
	StoppingReason = "Stopping"
)

// RollingRebootStatus says how far a pass has come. The manager can rebuild it from the metadata.
type RollingRebootStatus struct {
	// conditions holds Ready, which says what the pass is doing or waits on and is True once it has
	// succeeded, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase is how far the pass has come.
	// +optional
	Phase RollingPhase `json:"phase,omitempty"`

	// machines counts the Machines of the pass. It is absent until the target is found.
	// +optional
	Machines *RollingCounts `json:"machines,omitempty"`

	// percent is the share of them that are done or skipped, rounded down.
	// +optional
	Percent *int32 `json:"percent,omitempty"`

	// estimatedFinish goes by the windows, the budgets and how long recent reboots took. It is absent until
	// one has been timed, and while a Machine waits for something that has no known end.
	// +optional
	EstimatedFinish *metav1.Time `json:"estimatedFinish,omitempty"`

	// startedAt is when the pass began to run.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// finishedAt is when it ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}

// RollingCounts counts each Machine of a pass once. Those that someone else deletes drop out.
type RollingCounts struct {
	// total is the sum of the others.
	// +required
	Total int32 `json:"total"`

	// waiting have yet to go.
	// +required
	Waiting int32 `json:"waiting"`

	// underWay hold a slot.
	// +required
	UnderWay int32 `json:"underWay"`

	// done have been rebooted or replaced, or run the kernel that is asked for.
	// +required
	Done int32 `json:"done"`

	// failed have a reboot that is Failed or not tried again, or came back on too old a kernel.
	// +required
	Failed int32 `json:"failed"`

	// skipped had their own request cancelled by a person.
	// +required
	Skipped int32 `json:"skipped"`
}
