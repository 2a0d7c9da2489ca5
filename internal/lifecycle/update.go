package lifecycle

import (
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const takeOver = ". The Machine keeps its slot; delete this MachineReboot once you have seen to the node"

// forProfile reports whether the request exists only to apply a HostProfile.
func (r reboot) forProfile() bool {
	return stored.OriginOf(r.Record).Kind == rebootv1.TriggerHostProfile
}

// onlyRestarts is true of an attempt that needs the slot and the shield, and no more.
func (r reboot) onlyRestarts() bool {
	action, _ := r.Clearance.Profile.Asks()
	return r.forProfile() && action == rebootv1.HostRestart
}

// updatedInPlace reports whether the attempt's work is done with no boot ended.
func (r reboot) updatedInPlace() bool {
	return !r.progress.Attempt.UpdatedAt.IsZero() && r.progress.NewBootID == "" && !r.rebooted()
}

// updateID gives each attempt one update.
func (r reboot) updateID() string {
	return stored.Digest(r.Record.Name, r.progress.Attempt.StartedAt.UTC().Format(time.RFC3339Nano))
}

// ownUpdate returns the update that this request has asked for, until that has ended.
func (r reboot) ownUpdate() *stored.Update {
	if state := r.Clearance.Profile.State; state.Update != nil && state.Wanted != nil && state.Update.Reboot == r.Record.Name {
		return state.Update
	}
	return nil
}

// updateResult returns how the attempt's update ended, if it has.
func (r reboot) updateResult() (stored.Result, bool) {
	last := r.Clearance.Profile.State.Last
	return last, last.ID == r.updateID()
}

// hostInFlux reports whether the host may be changing right now, so that nothing may be undone or ordered.
func (r reboot) hostInFlux() bool {
	update := r.ownUpdate()
	if update == nil || update.Step == stored.UpdateStaged || update.Step == stored.UpdateDiscarding {
		return false
	}
	return r.phase != rebootv1.PhasePending && r.progress.Attempt.Undo != stored.UndoKeepCordon &&
		r.Machine.DeletionTimestamp.IsZero() && !r.rebooted() && r.progress.NewBootID == ""
}

// updateHost says on the Machine that the node is ready for its HostProfiles. It lets the reboot go on once they
// are staged for it, or if it was asked for by something else and they have had their try.
func (r reboot) updateHost() (Step, bool) {
	profile, own := r.Clearance.Profile, r.ownUpdate()
	result, tried := r.updateResult()
	switch {
	case r.Clearance.Remedy || (own != nil && own.Step == stored.UpdateStaged):
		return Step{}, false
	case profile.Stuck() && !r.forProfile():
		return Step{}, false
	case profile.State.Update != nil:
		return r.waitAs(rebootv1.UpdatingReason, "Waiting for an earlier update of the host to end").until(r.Clearance.OpenUntil), true
	case !r.forProfile() && (tried || !r.Clearance.TakesProfile || !health.NodeReady(r.Node)):
		return Step{}, false
	case tried:
		return r.undo(stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: converge.Describe(result)}, fault), true
	case r.closesTooSoon():
		return r.wait("The window closes too soon for the change to reach the node").until(r.Clearance.OpenUntil), true
	}
	step := Step{Action: WriteMachine, Machine: profile.Ask(r.updateID(), r.Record.Name, r.deadline())}
	return step.tell(rebootv1.UpdatingReason, "Node "+r.Node.Name+" is ready for its update"), true
}

// awaitUpdate waits for the host's word, whatever hold or cancel comes meanwhile.
func (r reboot) awaitUpdate(failure stored.FailureKind) Step {
	if step, needed := r.tend(); needed {
		return step
	}
	switch update := r.ownUpdate(); {
	case update.Step == stored.UpdateAsked && !r.Now.Before(update.Deadline):
		return Step{Action: WriteMachine, Machine: r.Clearance.Profile.Lapse()}
	case update.Step == stored.UpdateAsked:
		return r.waitAs(rebootv1.UpdatingReason, "Waiting for the host to be updated").until(update.Deadline)
	case r.Clearance.Profile.Book.Off:
		return r.fail(failure, stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: "With --host-profiles=false, nothing asks how the host's update has ended" + takeOver})
	case r.abandoned() || update.Blamed:
		return r.fail(failure, stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: prose.Because("The host's update has not ended in time", update.Trouble) + takeOver})
	default:
		return r.waitAs(rebootv1.UpdatingReason, prose.Because("Waiting for the host to be updated", update.Trouble))
	}
}

// afterUpdate returns a step if the way in which the update ended leaves no reboot to do.
func (r reboot) afterUpdate() (Step, bool) {
	attempt := &r.progress.Attempt
	switch result, ended := r.updateResult(); {
	case r.phase.Issued() && attempt.Failure != stored.FailureUpdate:
		return Step{}, false
	case ended && result.Outcome == hostspec.Broken:
		return r.broken(stored.FailureUpdate, result), true
	case ended && result.Outcome.Failed() && (!health.NodeReady(r.Node) || !r.nodeHealthy()):
		return r.awaitRecovery(result), true
	case ended && result.Outcome == hostspec.Applied && r.forProfile():
		attempt.UpdatedAt, attempt.BootFrom = r.Now.UTC(), r.Now.UTC()
		return r.resume().tell(string(rebootv1.PhaseVerifying), "The host has its HostProfiles, and has passed its own check"), true
	case attempt.Failure == stored.FailureUpdate:
		return r.undo(r.progress.Cause, fault), true
	}
	return Step{}, false
}

// awaitRecovery keeps the shield until the Machine itself shows a healthy Node again: its kubelet may have been down
// for the whole of the check.
func (r reboot) awaitRecovery(result stored.Result) Step {
	switch timeout := result.At.Add(r.Clearance.Settings.BootTimeout); {
	case r.Unreachable != "" && !r.abandoned():
		return r.waitForCluster()
	case r.unlinked():
		return r.waitForLink()
	case r.phase != rebootv1.PhaseFailed && r.Now.Before(timeout):
		return r.waitAs(rebootv1.UpdateFailedReason, converge.Describe(result)+". Waiting until "+prose.Time(timeout)+" for the Node to be healthy").until(timeout)
	}
	return r.fail(stored.FailureUpdate, stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: converge.Describe(result) + ". The Node is not healthy again" + takeOver})
}

// confirmUpdate waits, after the boot, for the host's word on what was staged.
func (r reboot) confirmUpdate() (Step, bool) {
	if r.ownUpdate() != nil {
		return r.awaitUpdate(stored.FailureCheck), true
	}
	if result, ended := r.updateResult(); ended && result.Outcome == hostspec.Broken {
		return r.broken(stored.FailureCheck, result), true
	}
	return Step{}, false
}

func (r reboot) broken(kind stored.FailureKind, result stored.Result) Step {
	return r.fail(kind, stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: converge.Describe(result) + takeOver})
}

// succeedAsUpdated words the end of an attempt whose update has had a say in it.
func (r reboot) succeedAsUpdated(message string) Step {
	switch result, ended := r.updateResult(); {
	case r.updatedInPlace():
		return r.finish(rebootv1.PhaseSucceeded, stored.Cause{Reason: rebootv1.UpdatedReason,
			Message: "Node " + r.progress.Attempt.NodeName + " was updated with no reboot, and is back in service"})
	case ended && result.Outcome.Failed() && r.forProfile():
		return r.cancel(stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: message + ". " + converge.Describe(result)})
	case ended && result.Outcome != hostspec.Applied:
		return r.succeed(message + ", but without its new HostProfiles. " + converge.Describe(result))
	}
	return r.succeed(message)
}

// pendingForProfile ends a request whose change another has made, or whose boot has ended without that.
func (r reboot) pendingForProfile() (Step, bool) {
	state := r.Clearance.Profile.State
	if !r.forProfile() || r.Record.CancelRequested() || (!r.rebooted() && !r.Clearance.Withdrawn) {
		return Step{}, false
	}
	if step, changed := r.editMachine(r.releaseUnbooted); changed {
		return step, true
	}
	switch {
	case state.Update != nil && !r.Clearance.Withdrawn:
		return r.waitAs(rebootv1.UpdatingReason, "Another request is making the change"), true
	case state.Last.Outcome == hostspec.Applied && state.Last.Since.Equal(stored.OriginOf(r.Record).At):
		return r.finish(rebootv1.PhaseSucceeded, stored.Cause{Reason: rebootv1.UpdatedReason, Message: "The change was made along with MachineReboot " + prose.Text(state.Last.Reboot)}), true
	case r.Clearance.Withdrawn:
		return r.cancel(r.whyGivenUp()), true
	}
	return r.cancel(stored.Cause{Reason: rebootv1.WithdrawnReason, Message: "The boot has ended without the change, which is asked for anew"}), true
}

// whyProfileWithdrew tells a change that failed from one that is no longer wanted.
func (r reboot) whyProfileWithdrew() stored.Cause {
	profile := r.Clearance.Profile
	if last := profile.State.Last; (last.Outcome.Failed() || profile.Bar.Reason == rebootv1.UpdateFailedReason) && last.Since.Equal(stored.OriginOf(r.Record).At) {
		return stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: converge.Describe(last)}
	}
	return stored.Cause{Reason: rebootv1.WithdrawnReason, Message: prose.Because("The HostProfiles no longer ask for this change", profile.Bar.Message)}
}
