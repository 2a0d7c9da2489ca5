package lifecycle

import (
	"fmt"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// faultKind says how much an undo counts against trying again.
type faultKind int

const (
	// noFault is a rule that changed, such as a window that closed.
	noFault faultKind = iota
	// fault is an attempt that went wrong before it was issued.
	fault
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
	p.GaveUp = kind == hopeless || p.Misfires >= maxMisfires
	p.Cause, p.NotBefore, p.Attempt.Undo = cause, r.Now.Add(backOff).UTC(), stored.UndoAll
	return r.save(r.phase)
}

// undoing removes the marks in the reverse of the order in which they were set.
func (r reboot) undoing() Step {
	kind := r.progress.Attempt.Undo
	if step, found := r.clearWorkload(kind); found {
		return step
	}
	// There is no cordon of ours without a shield. One that is to stay need not hold up the Machine's release.
	mayBeCordoned := r.Unreachable != "" && r.ownsMachine() && !marks.Unshielded(r.Machine)
	if mayBeCordoned && kind == stored.UndoAll {
		return r.waitForCluster()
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
	r.progress.Attempt, r.progress.QueuedAt = stored.Attempt{}, r.Now.UTC()
	return r.save(rebootv1.PhasePending).warn("Undone", "The reboot was undone and waits again: "+r.progress.Cause.Message)
}

// clearWorkload removes the pod and then the cordon. A Machine that is being deleted is never uncordoned.
func (r reboot) clearWorkload(kind stored.UndoKind) (Step, bool) {
	switch {
	case r.Pod != nil:
		return Step{Action: DeletePod}, true
	case !r.ownsCordon():
		return Step{}, false
	case kind == stored.UndoKeepCordon || r.Machine == nil || !r.Machine.DeletionTimestamp.IsZero():
		return r.editNode(marks.Disown), true
	}
	return r.editNode(marks.Uncordon), true
}
