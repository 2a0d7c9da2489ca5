package lifecycle

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Start returns the record of an admitted request as it is once its grant is confirmed.
func Start(request *admission.Request, now time.Time) *rebootv1.MachineReboot {
	progress := request.Progress()
	progress.Remember(request.Policies)
	progress.Cause, progress.NotBefore, progress.KernelBefore = stored.Cause{}, time.Time{}, request.Kernel()
	progress.Attempt = stored.Attempt{
		NodeName: request.Machine.Status.NodeRef.Name, StartedAt: now.UTC(),
		Template: request.Template(), Budgets: request.Budgets, UsualSeconds: int32(request.UsualDuration() / time.Second),
		Action: request.Action(),
	}
	return advance(request.Record, rebootv1.PhasePreparing, progress)
}

// StepBack returns the record of a request whose grant cannot be confirmed. It keeps its place in the queue.
func StepBack(request *admission.Request, retryAt time.Time) *rebootv1.MachineReboot {
	progress := request.Progress()
	if retryAt.After(progress.NotBefore) && !progress.GaveUp {
		progress.Cause = stored.Cause{Reason: rebootv1.BudgetExhaustedReason, Message: "Its slot was taken back before it started"}
		progress.NotBefore = retryAt.UTC()
	}
	return advance(request.Record, rebootv1.PhasePending, progress)
}

// TurnDown returns the record of a request that had to start at once and cannot.
func TurnDown(request *admission.Request, now time.Time) *rebootv1.MachineReboot {
	progress := request.Progress()
	progress.Cause = stored.Cause{Reason: request.Reason, Message: WhyTurnedDown(request)}
	progress.FinishedAt = now.UTC()
	return advance(request.Record, rebootv1.PhaseCancelled, progress)
}

// WhyTurnedDown is the message of TurnDown's record.
func WhyTurnedDown(request *admission.Request) string {
	return "Could not start immediately: " + request.Explain()
}

// pending ends a request that is no longer needed. Starting one is the admitter's job.
func (r reboot) pending() Step {
	if step, found := r.clearWorkload(stored.UndoAll); found {
		return step
	}
	if step, found := r.pendingForProfile(); found {
		return step
	}
	switch {
	case r.rebooted():
		if step, changed := r.editMachine(r.releaseAfterBoot); changed {
			return step
		}
		return r.succeed("The boot ended without this request's help")
	case r.givenUp():
		if step, changed := r.editMachine(r.releaseUnbooted); changed {
			return step
		}
		return r.cancel(r.whyGivenUp())
	case r.ownsMachine() && !r.holdsSlot():
		step, _ := r.editMachine(marks.Release)
		return step
	}
	return Step{Action: Wait}
}

func (r reboot) givenUp() bool {
	return r.Record.CancelRequested() || r.Clearance.Withdrawn
}

func (r reboot) whyGivenUp() stored.Cause {
	if r.Record.CancelRequested() {
		return stored.Cause{Reason: string(rebootv1.PhaseCancelled), Message: "The request was cancelled"}
	}
	cause := stored.Cause{Reason: rebootv1.WithdrawnReason}
	switch origin := stored.OriginOf(r.Record); origin.Kind {
	case rebootv1.TriggerRemediation:
		cause.Message = "No health check holds the Machine to be unhealthy"
	case rebootv1.TriggerHostProfile:
		return r.whyProfileWithdrew()
	case rebootv1.TriggerDetection:
		cause.Message = "Detection no longer asks for this reboot"
	case rebootv1.TriggerRollingReboot:
		cause.Message = "RollingReboot " + prose.Text(origin.Pass) + " no longer asks for this reboot"
	default:
		cause.Message = "The annotation " + rebootv1.RequestedAtAnnotation + " no longer asks for this reboot"
	}
	return cause
}

// trigger is the time of the record's trigger, or zero. It is capped because anyone who may edit the record
// can change it, and a time far ahead would answer every trigger until then.
func (r reboot) trigger() time.Time {
	at := stored.OriginOf(r.Record).At
	if at.After(r.Now) {
		return r.Now
	}
	return at
}

// releaseUnbooted removes the Machine's marks, and notes a person's cancel so that the trigger asks no more.
func (r reboot) releaseUnbooted(machine *clusterv1.Machine) {
	if r.ownsMachine() {
		marks.Release(machine)
	}
	if r.ownsMachine() && !stored.ForRemediation(r.Record) {
		marks.Keep(machine)
	}
	if r.Record.CancelRequested() {
		r.noteCancel(machine)
	}
}

// noteCancel keeps the record's trigger, if it has one, from asking again.
func (r reboot) noteCancel(machine *clusterv1.Machine) {
	if origin := stored.OriginOf(r.Record); !origin.At.IsZero() {
		origin.At = r.trigger()
		stored.AdvanceLastBoot(machine, origin.Cancellation())
	}
}

// releaseAfterBoot removes the Machine's marks, and notes the new boot.
func (r reboot) releaseAfterBoot(machine *clusterv1.Machine) {
	if r.ownsMachine() {
		marks.Release(machine)
	}
	r.noteBoot(machine)
}

// noteBoot stores the latest time at which the old boot is known to have been running.
func (r reboot) noteBoot(machine *clusterv1.Machine) {
	after := r.trigger()
	if issued := r.progress.Attempt.IssuedAt; issued.After(after) && !issued.After(r.Now) {
		after = issued
	}
	if !after.IsZero() && !r.updatedInPlace() {
		stored.AdvanceLastBoot(machine, stored.LastBoot{BootID: r.bootID(), After: after})
	}
}
