package stored

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Progress is what a MachineReboot needs, beside its phase, to carry on.
type Progress struct {
	// QueuedAt is its place in the queue.
	QueuedAt time.Time `json:"queuedAt,omitzero"`
	// Policies are all that have covered it.
	Policies []string `json:"policies,omitempty"`
	// Faults counts the attempts that went wrong; Misfires, those among them that were issued; and Declines,
	// those that found the host busy.
	Declines int `json:"declines,omitempty"`
	Faults   int `json:"faults,omitempty"`
	Misfires int `json:"misfires,omitempty"`
	// Cause is why it was last undone, or why it is Failed or finished.
	Cause Cause `json:"cause,omitzero"`
	// NotBefore ends the back-off after an undo.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// GaveUp means that it is not tried again.
	GaveUp bool `json:"gaveUp,omitempty"`
	// Attempt is empty while it is Pending.
	Attempt    Attempt   `json:"attempt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	NewBootID  string    `json:"newBootID,omitempty"`
	// TookSeconds is set only for a reboot that went well.
	TookSeconds int32 `json:"tookSeconds,omitempty"`
	// FellBack means that the method has had no effect, so that the fallback is used from now on.
	FellBack     bool   `json:"fellBack,omitempty"`
	KernelBefore string `json:"kernelBefore,omitempty"`
	KernelAfter  string `json:"kernelAfter,omitempty"`
}

// Cause is a condition's reason and message.
type Cause struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// Attempt is one go at a reboot, from admission until it is done or undone.
type Attempt struct {
	NodeName  string    `json:"nodeName,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	DrainFrom time.Time `json:"drainFrom,omitzero"`
	// ForcedAt is written before the first pod is deleted past its budget.
	ForcedAt time.Time `json:"forcedAt,omitzero"`
	// IssuedAt, Deadline and Method are written at the point of no return. No method means Signal.
	Method   rebootv1.MethodType `json:"method,omitempty"`
	IssuedAt time.Time           `json:"issuedAt,omitzero"`
	Deadline time.Time           `json:"deadline,omitzero"`
	// BootFrom starts the boot timeout.
	BootFrom time.Time `json:"bootFrom,omitzero"`
	// Heartbeat is the Node's last, by its own clock, at the point of no return; LateHeartbeat, at the
	// boot timeout. They are only ever compared for equality, so a wrong clock on the node does no harm.
	Heartbeat     time.Time  `json:"heartbeat,omitzero"`
	LateHeartbeat *time.Time `json:"lateHeartbeat,omitempty"`
	// Withdrawn says why the order may not be delivered any more.
	Withdrawn string `json:"withdrawn,omitempty"`
	// CalledOff means that this was no fault of the method's, and FallingBack that the fallback follows.
	CalledOff   bool `json:"calledOff,omitempty"`
	FallingBack bool `json:"fallingBack,omitempty"`
	// Undo is written before anything is undone, so that it shuts out the point of no return.
	Undo   UndoKind  `json:"undo,omitempty"`
	UndoAt time.Time `json:"undoAt,omitzero"`

	// Template is a digest of the MachineDeployment's template at admission, by which a rollout is noticed.
	Template string `json:"template,omitempty"`
	// Budgets are the PodDisruptionBudgets, as namespace/name, that the drain was expected to draw on.
	Budgets []string `json:"budgets,omitempty"`
	// UsualSeconds is how long the group's reboots took at admission.
	UsualSeconds int32 `json:"usualSeconds,omitempty"`
	// Blind means that the workload cluster was last seen to be unreachable. GraceUntil puts the boot timeout off
	// after such a time, or one in which no manager ran.
	Blind      bool      `json:"blind,omitempty"`
	GraceUntil time.Time `json:"graceUntil,omitzero"`
	// Bare is written before the Node is cordoned without a shield on the Machine.
	Bare bool `json:"bare,omitempty"`
	// Hooked is written before the first hook's Job is created.
	Hooked bool `json:"hooked,omitempty"`
	// Before is what the cluster must get back.
	Before Baseline `json:"before,omitzero"`
	// Action is Restart or Drain if it is to apply a HostProfile and end no boot. UpdatedAt is when it had done so.
	Action    rebootv1.HostAction `json:"action,omitempty"`
	UpdatedAt time.Time           `json:"updatedAt,omitzero"`
	// BootedAt is when the new boot was first seen.
	BootedAt time.Time `json:"bootedAt,omitzero"`
	// HealthyAt starts the timeout of the node checks, VerifiedAt allows the uncordon, and UncordonedAt starts
	// the cluster checks.
	HealthyAt    time.Time `json:"healthyAt,omitzero"`
	VerifiedAt   time.Time `json:"verifiedAt,omitzero"`
	UncordonedAt time.Time `json:"uncordonedAt,omitzero"`
	// Failure stays set after a late recovery.
	Failure  FailureKind `json:"failure,omitempty"`
	FailedAt time.Time   `json:"failedAt,omitzero"`
}

// Baseline is how things stood just before the drain.
type Baseline struct {
	// Allocatable holds the Node's extended resources and huge pages.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Workloads is emptied once they are all ready again.
	Workloads []Workload `json:"workloads,omitempty"`
	// LoadBalancers means that the cluster has a Service of that type.
	LoadBalancers bool `json:"loadBalancers,omitempty"`
}

// Workload is a Deployment, ReplicaSet or StatefulSet that has a pod to be evicted.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Ready is how many of its pods were.
	Ready int32 `json:"ready"`
}

// FailureKind says what made a reboot Failed.
type FailureKind string

const (
	// FailureBoot is a node that did not come back. It is the only kind that onFailure applies to.
	FailureBoot FailureKind = "Boot"
	// FailureCheck is a check or hook that failed on a node that did.
	FailureCheck FailureKind = "Check"
	// FailureDrain is a drain that timed out. The node was never told to reboot.
	FailureDrain FailureKind = "Drain"
	// FailureUpdate is a host that is not well after an update, or is silent about it. Nor was that told to reboot.
	FailureUpdate FailureKind = "Update"
)

// UndoKind says what is left behind by an undo.
type UndoKind string

const (
	// UndoAll leaves nothing.
	UndoAll UndoKind = "All"
	// UndoKeepCordon leaves the cordon, as one that is no longer ours.
	UndoKeepCordon UndoKind = "KeepCordon"
)

// ProgressOf reads a record's progress.
func ProgressOf(r *rebootv1.MachineReboot) (p Progress, err error) {
	if text, found := r.Annotations[rebootv1.ProgressAnnotation]; !found || p.scan(text) {
		return p, nil
	}
	return read[Progress](r.Annotations, rebootv1.ProgressAnnotation)
}

// WriteTo stores the progress in a record.
func (p Progress) WriteTo(r *rebootv1.MachineReboot) {
	write(&r.ObjectMeta, rebootv1.ProgressAnnotation, p)
}

// Issued reports whether a record in a phase is past the point of no return. One that is Failed because of its drain
// is not, although the phase alone says so.
func (p Progress) Issued(phase rebootv1.Phase) bool {
	return phase.Issued() && p.Attempt.Failure != FailureDrain
}

// Remember adds policies to those that have covered the request.
func (p *Progress) Remember(policies []string) {
	p.Policies = union(p.Policies, policies)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
