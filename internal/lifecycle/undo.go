package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// faultKind says how much an undo counts against trying again.
type faultKind int

const (
	// noFault is a rule that changed, such as a window that closed.
	noFault faultKind = iota
	// fault is an attempt that went wrong before it was issued.
	fault
	// hostBusy is an order that the host declined for now.
	hostBusy
	// misfire is an order that was issued and did not end the boot.
	misfire
	// hopeless is a misfire that would happen every time.
	hopeless
)

const (
	shortBackOff = 5 * time.Second
	firstBackOff = time.Minute
	maxDoublings = 6
	maxMisfires  = 3
	// maxDeclines outlasts, with its back-offs, two hours of upgrades. Each costs a drain.
	maxDeclines = 8
)

// undo writes down the intent. Being a locked write, it and the point of no return exclude each other.
func (r reboot) undo(cause stored.Cause, kind faultKind) Step {
	p := &r.progress
	backOff := shortBackOff
	if kind >= fault {
		backOff = firstBackOff << min(max(p.Faults, 0), maxDoublings)
		p.Faults++
	}
	if kind >= misfire {
		p.Misfires++
	}
	if kind == misfire && p.Misfires >= maxMisfires {
		cause = stored.Cause{Reason: rebootv1.TooManyFailuresReason, Message: fmt.Sprintf("%d attempts did not reboot the node. The last: %s", p.Misfires, cause.Message)}
	}
	if kind == hostBusy {
		p.Declines++
	}
	if kind == hostBusy && p.Declines >= maxDeclines {
		cause = stored.Cause{Reason: rebootv1.TooManyFailuresReason, Message: fmt.Sprintf("The host was busy at %d attempts. The last: %s", p.Declines, cause.Message)}
	}
	if p.GaveUp = kind == hopeless || p.Misfires >= maxMisfires || p.Declines >= maxDeclines; p.GaveUp {
		if step, needed := r.countFailure(); needed {
			return step
		}
	}
	p.Cause, p.NotBefore = cause, r.Now.Add(backOff).UTC()
	p.Attempt.Undo, p.Attempt.UndoAt = stored.UndoAll, r.Now.UTC()
	return r.save(r.phase)
}

// undoing removes the marks in the reverse of the order in which they were set.
func (r reboot) undoing() Step {
	kind := r.progress.Attempt.Undo
	if step, found := r.clearWorkload(kind); found {
		return step
	}
	// A cordon that is to stay need not hold up the Machine's release.
	if r.Unreachable != "" && r.mayHaveTouchedNode() && kind == stored.UndoAll {
		return r.waitForCluster()
	}
	if r.Unreachable == "" {
		if step, busy := r.undoHooks(); busy {
			return step
		}
	}
	if step, busy := r.letClusterAPICatchUp(); busy {
		return step
	}
	if step, changed := r.editMachine(r.releaseUnbooted); changed {
		return step
	}

	switch cause := r.progress.Cause; {
	case kind == stored.UndoKeepCordon && r.Unreachable != "":
		return r.waitForCluster()
	case kind == stored.UndoKeepCordon:
		return r.cancel(cause)
	case r.givenUp():
		return r.cancel(r.whyGivenUp())
	case r.Record.Spec.Start == rebootv1.StartImmediately:
		return r.cancel(cause)
	}
	r.progress.Attempt, r.progress.QueuedAt, r.progress.NewBootID = stored.Attempt{}, r.Now.UTC(), ""
	return r.save(rebootv1.PhasePending).warn("Undone", "The reboot was undone and waits again: "+r.progress.Cause.Message)
}

// letClusterAPICatchUp lifts the gate a moment before the slot goes. Otherwise the Machine would count as sick in
// between, and be written into the message of every Machine that waits.
func (r reboot) letClusterAPICatchUp() (Step, bool) {
	const patience = 5 * time.Second
	giveUp := r.progress.Attempt.UndoAt.Add(patience)
	if !r.ownsMachine() || !r.Machine.DeletionTimestamp.IsZero() || !r.Now.Before(giveUp) {
		return Step{}, false
	}
	if step, changed := r.editMachine(marks.Unshield); changed {
		return step, true
	}
	return r.wait("Putting the Machine back in service").until(giveUp), !judged(r.Machine)
}

// retract waits for a pod that someone else's finalizer keeps.
func (r reboot) retract() Step {
	if r.Delivery.Deleting {
		return r.wait("The reboot pod in " + rebootv1.HostNamespace + " is deleted, but a finalizer keeps it; remove that to go on")
	}
	return Step{Action: Retract}
}

// undoHooks holds the slot if a cleanup fails, unless a person has deleted the record.
func (r reboot) undoHooks() (Step, bool) {
	switch run := r.cleanUp(); {
	case run.busy:
		return run.step, true
	case run.failure == "" || !r.Record.DeletionTimestamp.IsZero():
		return r.clearJobs()
	case r.phase != rebootv1.PhaseFailed:
		return r.save(rebootv1.PhaseFailed).warn(string(rebootv1.PhaseFailed), run.failure), true
	default:
		return r.waitAs(rebootv1.HookFailedReason, run.failure).until(r.lookAgain(r.progress.Attempt.StartedAt)), true
	}
}

// clearWorkload removes the order, and then the Node's marks. A Machine that is being deleted is never uncordoned.
func (r reboot) clearWorkload(kind stored.UndoKind) (Step, bool) {
	if r.Delivery != nil {
		return r.retract(), true
	}
	if !r.ownsCordon() && marks.BorrowedBy(r.Node) != r.Record.Name {
		return Step{}, false
	}
	stays := kind == stored.UndoKeepCordon || r.Machine == nil || !r.Machine.DeletionTimestamp.IsZero()
	return r.editNode(func(node *corev1.Node) {
		if marks.BorrowedBy(node) == r.Record.Name {
			marks.GiveBack(node, r.protectUntil(stays))
		}
		switch {
		case !r.ownsCordon():
		case stays:
			marks.Disown(node)
		default:
			marks.Uncordon(node)
		}
	})
}

// protectUntil keeps the autoscaler from removing, as empty, the node that has just been patched.
func (r reboot) protectUntil(staysCordoned bool) time.Time {
	var grace time.Duration
	if given := r.Clearance.Settings.AutoscalerGraceSeconds; given != nil {
		grace = time.Duration(*given) * time.Second
	} else if r.Clearance.Autoscaled {
		grace = rules.DefaultAutoscalerGrace
	}
	if staysCordoned || grace == 0 {
		return time.Time{}
	}
	return r.Now.Add(grace)
}
