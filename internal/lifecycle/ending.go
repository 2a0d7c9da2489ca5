package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// restoreGrace is how long a restored record waits for its Machine, which may be restored after it.
const restoreGrace = 5 * time.Minute

func (r reboot) succeed(message string) Step {
	r.progress.NewBootID = cmp.Or(r.progress.NewBootID, r.bootID())
	if r.Node != nil {
		r.progress.KernelAfter = prose.Text(r.Node.Status.NodeInfo.KernelVersion)
	}
	if r.simulated() {
		return r.finish(rebootv1.PhaseSucceeded, stored.Cause{Reason: rebootv1.SimulatedReason, Message: "The reboot was only simulated: the node still runs the same boot"})
	}
	return r.finish(rebootv1.PhaseSucceeded, stored.Cause{Reason: string(rebootv1.PhaseSucceeded), Message: message})
}

func (r reboot) cancel(cause stored.Cause) Step {
	return r.finish(rebootv1.PhaseCancelled, cause)
}

func (r reboot) finish(phase rebootv1.Phase, cause stored.Cause) Step {
	r.progress.Cause, r.progress.FinishedAt = cause, r.Now.UTC()
	r.progress.NotBefore, r.progress.Attempt.Undo, r.progress.Attempt.Before = time.Time{}, "", stored.Baseline{}
	return r.save(phase).tell(string(phase), cause.Message)
}

// finished never runs again. It only removes marks that a leader which had been replaced wrote late.
func (r reboot) finished() Step {
	if step, found := r.clearWorkload(stored.UndoAll); found {
		return step
	}
	if r.ownsMachine() {
		step, _ := r.editMachine(marks.Release)
		return step
	}
	if slices.Contains(r.Record.Finalizers, rebootv1.Finalizer) {
		return r.save(r.phase)
	}
	return r.outcome()
}

func (r reboot) outcome() Step {
	if r.progress.Cause.Reason == "" {
		return r.wait("The request is finished")
	}
	return Step{Action: Wait, Status: r.progress.Cause}
}

// moved lets go of a record that the manager on the other side carries on.
func (r reboot) moved() Step {
	if r.Record.DeletionTimestamp.IsZero() || !slices.Contains(r.Record.Finalizers, rebootv1.Finalizer) {
		return Step{Action: Wait}
	}
	record := r.Record.DeepCopy()
	setFinalizer(record, false)
	return Step{Action: WriteRecord, Record: record}
}

func (r reboot) paused() Step {
	switch {
	case r.phase.Finished():
		return r.outcome()
	case r.phase == rebootv1.PhasePending && !r.Record.CancelRequested():
		return Step{Action: Wait}
	}
	return r.waitAs(rebootv1.PausedReason, admission.Paused(r.Cluster, r.Machine)+", so nothing is done or undone")
}

// machineDeleting leaves the Node to Cluster API's own drain, and holds the slot until the Machine is gone.
func (r reboot) machineDeleting() Step {
	if r.Delivery != nil {
		return r.retract()
	}
	if r.abandoned() {
		return r.abandon()
	}
	if !r.phase.Issued() && r.Record.CancelRequested() {
		return r.undo(r.whyGivenUp(), noFault)
	}
	// The deletion may take long, and what preDrain set must not stay meanwhile.
	if r.Unreachable == "" {
		if run := r.cleanUp(); run.busy {
			return run.step
		}
	}
	return r.wait("The Machine is being deleted; its slot is free once it is gone")
}

// neverSeenWithMachine goes by the status, which a move or a restore drops.
func (r reboot) neverSeenWithMachine() bool {
	ready := meta.FindStatusCondition(r.Record.Status.Conditions, rebootv1.ReadyCondition)
	return r.Record.Status.Phase == "" || (ready != nil && ready.Reason == rebootv1.MachineGoneReason)
}

func (r reboot) machineGone() Step {
	if graceEnd := r.Record.CreationTimestamp.Add(restoreGrace); r.neverSeenWithMachine() && !r.Record.CancelRequested() && r.Now.Before(graceEnd) {
		message := "Waiting until " + prose.Time(graceEnd) + " for Machine " + r.Record.Spec.MachineName + ", which a move or a restore may yet bring"
		return r.waitAs(rebootv1.MachineGoneReason, message).until(graceEnd)
	}
	if step, found := r.clearWorkload(stored.UndoKeepCordon); found {
		return step
	}
	cause := stored.Cause{Reason: rebootv1.MachineGoneReason, Message: "Machine " + r.Record.Spec.MachineName + " is gone"}
	phase := rebootv1.PhaseCancelled
	if r.replacing() && r.progress.Attempt.Undo == "" {
		phase, cause = rebootv1.PhaseSucceeded, stored.Cause{Reason: rebootv1.ReplacedReason, Message: cause.Message + ", for its MachineDeployment to replace"}
	}
	if !r.progress.Attempt.Hooked || r.Cluster == nil || !r.Cluster.DeletionTimestamp.IsZero() {
		return r.finish(phase, cause)
	}
	if r.Unreachable != "" {
		return r.waitForCluster()
	}
	switch run := r.cleanUp(); {
	case run.busy:
		return run.step
	case run.failure != "" && r.Record.DeletionTimestamp.IsZero():
		return r.waitAs(rebootv1.HookFailedReason, run.failure).until(r.lookAgain(r.progress.Attempt.StartedAt))
	}
	if step, found := r.clearJobs(); found {
		return step
	}
	return r.finish(phase, cause)
}
