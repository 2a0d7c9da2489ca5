package report

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Record returns the status of a record that is doing, or waiting on, what cause says.
func Record(record *rebootv1.MachineReboot, cause stored.Cause) rebootv1.MachineRebootStatus {
	status := recordStatus(record, cause)
	meta.RemoveStatusCondition(&status.Conditions, rebootv1.RebootAllowedCondition)
	return status
}

// Changed is Record's status, or nil if the record shows the cause already, or there is none.
func Changed(record *rebootv1.MachineReboot, cause stored.Cause) *rebootv1.MachineRebootStatus {
	if cause.Reason == "" {
		return nil
	}
	if status := Record(record, cause); !SameStatus(&status, &record.Status) {
		return &status
	}
	return nil
}

// Passing reports whether the status is of a wait that a reboot which is going well may leave behind at once. A
// record's first status never is: it notes that this manager has seen the record with its Machine.
func Passing(record *rebootv1.MachineReboot, status *rebootv1.MachineRebootStatus) bool {
	return status != nil && status.Phase.UnderWay() && status.Phase != rebootv1.PhaseFailed && record.Status.Phase != ""
}

// Request returns the status of a record in the queue.
func Request(request *admission.Request) rebootv1.MachineRebootStatus {
	status := recordStatus(request.Record, stored.Cause{
		Reason:  cmp.Or(request.Reason, string(rebootv1.PhasePending)),
		Message: cmp.Or(request.Message, "About to start"),
	})
	set(&status.Conditions, allowed(request.Outcome, request.Obstacle), request.Record.Generation)
	status.WaitingUntil = optionalTime(request.Until)
	return status
}

// SameStatus compares the statuses of a record as equality.Semantic does, without its cost for each that waits.
func SameStatus(a, b *rebootv1.MachineRebootStatus) bool {
	texts := func(s *rebootv1.MachineRebootStatus) [8]string {
		return [...]string{string(s.Phase), s.Trigger, string(s.Action), s.Method, s.NodeName, s.NewBootID, s.KernelBefore, s.KernelAfter}
	}
	times := func(s *rebootv1.MachineRebootStatus) []*metav1.Time {
		return []*metav1.Time{s.WaitingUntil, s.StartedAt, s.DrainingAt, s.IssuedAt, s.Deadline, s.BootedAt, s.VerifiedAt, s.FinishedAt}
	}
	sameCondition := func(x, y metav1.Condition) bool {
		return x.Type == y.Type && saysTheSame(&x, &y) && x.ObservedGeneration == y.ObservedGeneration && x.LastTransitionTime.Equal(&y.LastTransitionTime)
	}
	return texts(a) == texts(b) && slices.EqualFunc(times(a), times(b), (*metav1.Time).Equal) && slices.EqualFunc(a.Conditions, b.Conditions, sameCondition) &&
		a.ObservedGeneration == b.ObservedGeneration && a.Simulated == b.Simulated && ptr.Equal(a.DurationSeconds, b.DurationSeconds)
}

func recordStatus(record *rebootv1.MachineReboot, cause stored.Cause) rebootv1.MachineRebootStatus {
	// Damaged progress is reported through the cause.
	progress, _ := stored.ProgressOf(record)
	status := rebootv1.MachineRebootStatus{
		Conditions:         slices.Clone(record.Status.Conditions),
		ObservedGeneration: record.Generation,
		Phase:              record.Phase(),
		Trigger:            cmp.Or(stored.OriginOf(record).Kind, rebootv1.TriggerRequest),
		Method:             string(progress.Attempt.Method),
		Action:             progress.Attempt.Action,
		NodeName:           progress.Attempt.NodeName,
		StartedAt:          optionalTime(progress.Attempt.StartedAt),
		DrainingAt:         optionalTime(progress.Attempt.DrainFrom),
		IssuedAt:           optionalTime(progress.Attempt.IssuedAt),
		Deadline:           optionalTime(progress.Attempt.Deadline),
		BootedAt:           optionalTime(progress.Attempt.BootedAt),
		VerifiedAt:         optionalTime(progress.Attempt.VerifiedAt),
		FinishedAt:         optionalTime(progress.FinishedAt),
		NewBootID:          progress.NewBootID,
		KernelBefore:       progress.KernelBefore,
		KernelAfter:        progress.KernelAfter,
		Simulated:          progress.Attempt.Method == rebootv1.MethodSimulate || progress.Cause.Reason == rebootv1.SimulatedReason,
	}
	if status.Method == "" && status.IssuedAt != nil {
		status.Method = string(rebootv1.MethodSignal)
	}
	if progress.TookSeconds > 0 {
		status.DurationSeconds = new(progress.TookSeconds)
	}
	ready := metav1.ConditionFalse
	if status.Phase == rebootv1.PhaseSucceeded {
		ready = metav1.ConditionTrue
	}
	set(&status.Conditions, condition(rebootv1.ReadyCondition, ready, cause.Reason, cause.Message), record.Generation)
	return status
}

func set(conditions *[]metav1.Condition, c metav1.Condition, generation int64) {
	c.ObservedGeneration = generation
	meta.SetStatusCondition(conditions, c)
}

// optionalTime cuts to the second, as the API server does, so that an unchanged status compares equal.
func optionalTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}
