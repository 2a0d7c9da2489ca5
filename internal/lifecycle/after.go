package lifecycle

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// After returns the facts as a step's write has left them, once that has succeeded and its object is as stored. It
// reports false if the next step needs a fresh look.
//
// Two stretches need none, and the next Machine waits for both: from admission to the drain, and the hand-back. A lock
// proves that the written object was still as it had been read, so the next step is as safe as after a slower look.
// Evictions, orders and undos always follow a fresh one.
func (f Facts) After(step Step, now time.Time) (Facts, bool) {
	var before, after metav1.Object
	switch step.Action {
	case WriteRecord:
		before, after, f.Record = f.Record, step.Record, step.Record
	case WriteMachine:
		before, after, f.Machine = f.Machine, step.Machine, step.Machine
	case WriteNode:
		before, after, f.Node = f.Node, step.Node, step.Node
	default:
		return f, false
	}
	f.Now, f.Answers = now, Answers{}
	progress, _ := stored.ProgressOf(f.Record)
	switch phase := f.Record.Phase(); {
	case before.GetResourceVersion() == after.GetResourceVersion():
		// Someone's webhook has taken the change out again.
		return f, false
	case progress.Attempt.Undo != "" || !f.Record.DeletionTimestamp.IsZero():
		return f, false
	case phase == rebootv1.PhasePreparing:
		return f, !reboot{Facts: f}.forProfile()
	default:
		return f, phase == rebootv1.PhaseSucceeded || (phase == rebootv1.PhaseVerifying && !progress.Attempt.VerifiedAt.IsZero())
	}
}
