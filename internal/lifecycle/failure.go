package lifecycle

import (
	"fmt"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// failureGrace keeps onFailure from acting on the first, stale read of a cluster that was unreachable.
const failureGrace = time.Minute

// notBack fails a reboot at the boot timeout. A node that is Ready, or has been, is no case for onFailure, whatever else it lacks.
func (r reboot) notBack(what string) Step {
	kind := stored.FailureBoot
	if health.NodeReady(r.Node) || !r.progress.Attempt.HealthyAt.IsZero() ||
		(r.progress.NewBootID != "" && r.progress.Attempt.Failure == stored.FailureCheck) {
		kind = stored.FailureCheck
	}
	message := fmt.Sprintf("The node was not back within %s: %s. It keeps its slot until it returns, the Machine is deleted, or this MachineReboot is deleted",
		r.Clearance.Settings.BootTimeout, what)
	return r.fail(kind, stored.Cause{Reason: rebootv1.BootTimeoutReason, Message: message})
}

// fail is taken on every pass for as long as the failure lasts. It keeps the slot and the cordon.
func (r reboot) fail(kind stored.FailureKind, cause stored.Cause) Step {
	attempt := &r.progress.Attempt
	if r.abandoned() {
		return r.abandon()
	}
	if r.phase != rebootv1.PhaseFailed || attempt.Failure != kind {
		if step, needed := r.countFailure(); needed {
			return step
		}
		r.progress.Cause, attempt.Failure, attempt.FailedAt = cause, kind, r.Now.UTC()
		return r.save(rebootv1.PhaseFailed).warn(string(rebootv1.PhaseFailed), cause.Message)
	}

	// A failure may last for days, and what preDrain set must not.
	if r.Unreachable == "" {
		if run := r.cleanUp(); run.busy && run.step.Action != Wait {
			return run.step
		} else if run.busy {
			return r.waitAs(cause.Reason, cause.Message).until(run.step.WakeAt)
		}
	}
	if kind == stored.FailureBoot {
		return r.onFailure(cause)
	}
	return r.waitAs(cause.Reason, cause.Message).until(r.lookAgain(attempt.FailedAt))
}

// countFailure goes before the write of Failed, and is the same write if repeated. A remedy that fails says
// nothing about the group's healthy Machines.
func (r reboot) countFailure() (Step, bool) {
	attempt := r.progress.Attempt
	if attempt.Failure != "" || stored.ForRemediation(r.Record) {
		return Step{}, false
	}
	return r.editCluster(func(cluster *clusterv1.Cluster) {
		stored.AddFailure(cluster, r.Clearance.Group, stored.Failure{Machine: r.Machine.Name, StartedAt: attempt.StartedAt, At: r.Now.UTC()})
	})
}

// countSuccess ends the group's row of failures, unless failures have already stopped reboots: only a person resumes.
func (r reboot) countSuccess() (Step, bool) {
	if inPlace := r.updatedInPlace() && r.progress.Attempt.Failure == ""; (!r.wentWell() && !inPlace) || r.stopped() {
		return Step{}, false
	}
	return r.editCluster(func(cluster *clusterv1.Cluster) { stored.ClearFailures(cluster, r.Clearance.Group) })
}

func (r reboot) stopped() bool {
	return r.Clearance.GroupStopped || r.FleetStopped
}

func (r reboot) wentWell() bool {
	attempt := r.progress.Attempt
	return !attempt.IssuedAt.IsZero() && attempt.Failure == "" && !stored.ForRemediation(r.Record)
}

// onFailure does nothing under a hold, a pause or a policy that is lost or unreadable: each says to keep off.
func (r reboot) onFailure(cause stored.Cause) Step {
	settings := r.Clearance.Settings
	waiting := r.waitAs(cause.Reason, cause.Message)
	switch r.Clearance.Obstacle.Reason {
	case rebootv1.PausedReason, rebootv1.HeldReason, rebootv1.InvalidPolicyReason, rebootv1.PolicyRemovedReason:
		return waiting
	}
	if settings.OnFailure == rebootv1.FailureHold || !r.holdsSlot() || stored.ForRemediation(r.Record) {
		return waiting
	}
	if from := r.progress.Attempt.FailedAt.Add(min(failureGrace, settings.BootTimeout)); r.Now.Before(from) {
		return waiting.until(from)
	}
	edit, news := marks.Expose, "Lifted the shield, so the Machine's health check decides what becomes of it"
	if settings.OnFailure == rebootv1.FailureReplace {
		edit = func(m *clusterv1.Machine) {
			marks.Replace(m, "Its node did not come back from MachineReboot "+r.Record.Name)
		}
		news = "Asked for the Machine to be replaced"
	}
	if step, changed := r.editMachine(edit); changed {
		return step.warn(string(settings.OnFailure), news)
	}
	return r.waitAs(cause.Reason, cause.Message+". "+news)
}

// abandoned reports whether a person has deleted the record of a failure, and so taken the node over.
func (r reboot) abandoned() bool {
	return r.phase == rebootv1.PhaseFailed && !r.Record.DeletionTimestamp.IsZero()
}

func (r reboot) abandon() Step {
	r.progress.Cause = stored.Cause{Reason: string(rebootv1.PhaseCancelled), Message: "The record of the failure was deleted; the Node is left as it is"}
	r.progress.Attempt.Undo = stored.UndoKeepCordon
	return r.save(r.phase)
}
