// Package lifecycle decides what one reboot does next. It keeps nothing between steps: each is one write,
// worked out from what is stored, so a manager may stop after any of them.
package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Facts is what is known of one reboot. Nothing in it is changed.
//
// The record must be the same before and after the other facts are read. A write to the Machine or the Node is
// locked on its read, so it can land only if the record still called for it.
type Facts struct {
	Now    time.Time
	Record *rebootv1.MachineReboot
	// Cluster and Machine are nil if they do not exist.
	Cluster   *clusterv1.Cluster
	Machine   *clusterv1.Machine
	Clearance admission.Clearance
	// FleetStopped means that the manager's limit on failures is reached.
	FleetStopped bool

	// Unreachable says why the workload cluster could not be read. Node, and a Delivery in that cluster, are
	// then nil, as they are if they do not exist.
	Unreachable string
	Node        *corev1.Node
	Delivery    *Delivery

	Answers
}

// Answers are to questions that cost too much to ask every time. Each is nil until a step has asked for it.
type Answers struct {
	MethodCheck, Remaining, ControlPlane, Recovery *Finding
	Pods                                           *PodList
	Baseline                                       *Survey
	Jobs                                           *JobList
}

// PodList is the pods on the Node.
type PodList struct {
	Finding
	Items []*corev1.Pod
}

// Survey is the part of the baseline that the Node does not show.
type Survey struct {
	Finding
	stored.Baseline
}

// Delivery is what an order shows where it was delivered: in a pod, on the Node or on the BareMetalHost.
type Delivery struct {
	Order stored.Order
	// Declined is the helper's own word that it did not signal. Hopeless means that it never could, and Busy that
	// the host was at work.
	Declined       string
	Hopeless, Busy bool
	// Simulated is its word that it has done all but the reboot.
	Simulated bool
	// Trouble says that the order seems not to have been acted on. It proves nothing: it may have been all the same.
	Trouble string
	// Deleting means that the pod has been deleted with no grace period, and is still there.
	Deleting bool
}

// Finding is what an answer found wrong, or why there is no answer.
type Finding struct {
	// Problem is empty if all is well.
	Problem string
}

// reboot is Facts with the record's state read.
type reboot struct {
	Facts
	phase    rebootv1.Phase
	progress stored.Progress
}

// Next returns the next step of a reboot.
func Next(f Facts) Step {
	step := next(f)
	if f.Machine != nil && step.Action == Wait && marks.SteeredUntil(f.Machine).After(f.Now) {
		step.WakeAt = rules.Earliest(step.WakeAt, marks.SteeredUntil(f.Machine))
	}
	return step
}

func next(f Facts) Step {
	// Damaged progress reads as none: a Pending record then waits, and one under way assumes the worst.
	progress, _ := stored.ProgressOf(f.Record)
	r := reboot{Facts: f, phase: f.Record.Phase(), progress: progress}

	switch {
	case metav1.HasAnnotation(f.Record.ObjectMeta, marks.DeleteForMove):
		return r.moved()
	case f.Cluster != nil && admission.Paused(f.Cluster, f.Machine) != "":
		return r.paused()
	case r.phase.Finished():
		return r.finished()
	case f.Machine == nil || f.Cluster == nil:
		return r.machineGone()
	}
	for _, upkeep := range []func() (Step, bool){r.adopt, r.noteSight} {
		if step, needed := upkeep(); needed {
			return step
		}
	}
	switch {
	case r.hostInFlux():
		return r.awaitUpdate(stored.FailureUpdate)
	case r.progress.Attempt.Undo != "":
		return r.undoing()
	case r.unrecordedOrder():
		return r.adoptOrder()
	case r.phase == rebootv1.PhasePending:
		return r.pending()
	case !f.Machine.DeletionTimestamp.IsZero():
		return r.machineDeleting()
	case r.rebooted() || r.progress.NewBootID != "" || r.updatedInPlace():
		return r.verifying()
	}
	for _, stage := range []func() (Step, bool){r.tend, r.afterUpdate} {
		if step, needed := stage(); needed {
			return step
		}
	}
	switch {
	case r.progress.Attempt.Failure == stored.FailureDrain:
		return r.drainFailed()
	case r.phase.Issued():
		return r.issued()
	}
	return r.preparing()
}

// tend keeps a shielded Machine's marks as they must be. A rollout is to take it first: it is out of service
// already, and Cluster API would otherwise delete a healthy one beside it. And past the point of no return a shield
// that goes, as when its owner lifts one that was there before ours, is put back; before it, that undoes the reboot.
func (r reboot) tend() (Step, bool) {
	if !r.ownsMachine() || marks.Unshielded(r.Machine) {
		return Step{}, false
	}
	return r.editMachine(func(m *clusterv1.Machine) {
		marks.Steer(m, r.Clearance.RolloutTakes || r.Now.Before(marks.SteeredUntil(m)))
		if r.phase.Issued() && r.progress.Attempt.Failure == "" {
			marks.Shield(m)
		}
		if r.bootFault() == "" {
			marks.Keep(m)
		}
	})
}

// rebooted reports whether the Node itself shows that the boot has ended.
func (r reboot) rebooted() bool {
	return r.bootID() != "" && r.Record.Spec.BootID != "" && r.bootID() != r.Record.Spec.BootID
}

func (r reboot) bootID() string {
	return stored.BootOf(r.Machine, r.Node)
}
