package lifecycle

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// preparing covers all between admission and the point of no return. Any step may be the last.
func (r reboot) preparing() Step {
	switch {
	case r.givenUp():
		return r.undo(r.whyGivenUp(), noFault)
	case r.Unreachable != "" && !r.mayHaveTouchedNode():
		return r.undo(stored.Cause{Reason: rebootv1.ClusterUnreachableReason, Message: "The workload cluster could not be read: " + r.Unreachable}, noFault)
	case r.Unreachable != "":
		return r.waitForCluster()
	case r.stoppedAsUnlinked():
		return r.waitForLink()
	}
	if cause, kind, stopped := r.stopper(); stopped {
		return r.undo(cause, kind)
	}
	if r.phase == rebootv1.PhasePreparing {
		return r.prepare()
	}
	return r.draining()
}

// mayHaveTouchedNode is true from before the first write to the workload cluster until after the last.
func (r reboot) mayHaveTouchedNode() bool {
	return r.progress.Attempt.Bare || (r.ownsMachine() && !marks.Unshielded(r.Machine))
}

// lingering reports whether the Node is cordoned only to let protected pods finish, which outlasts a window.
func (r reboot) lingering() bool {
	return r.phase == rebootv1.PhasePreparing && r.progress.Attempt.Bare && marks.Unshielded(r.Machine) &&
		r.Node != nil && r.Node.Spec.Unschedulable
}

func (r reboot) windowClosed() bool {
	reason := r.Clearance.Obstacle.Reason
	return reason == rebootv1.OutsideWindowReason || reason == rebootv1.FrozenReason
}

// stopper returns what forbids going on to the signal, apart from pods on the Node.
func (r reboot) stopper() (stored.Cause, faultKind, bool) {
	because := func(reason, message string, kind faultKind) (stored.Cause, faultKind, bool) {
		return stored.Cause{Reason: reason, Message: message}, kind, true
	}
	prepared, planned := r.phase != rebootv1.PhasePreparing, !r.Clearance.Remedy
	switch obstacle := r.Clearance.Obstacle; {
	case !r.holdsSlot():
		return because(rebootv1.BudgetExhaustedReason, "The Machine holds no slot for this request", noFault)
	case obstacle.Blocks() && (!r.windowClosed() || !r.lingering()):
		return because(obstacle.Reason, obstacle.Message, noFault)
	case r.Node == nil || r.bootID() != r.Record.Spec.BootID:
		return because(rebootv1.MachineNotReadyReason, "The Node does not show the boot that is to end", noFault)
	case planned && health.MarkedSince(r.Machine, r.progress.Attempt.StartedAt):
		return because(rebootv1.MachineNotReadyReason, "A MachineHealthCheck has found the Machine unhealthy", fault)
	case planned && prepared && !marks.Shielded(r.Machine):
		return because(rebootv1.MachineNotReadyReason, "Someone removed the Machine's shield from health checks", fault)
	case !r.Node.Spec.Unschedulable && (prepared || r.ownsCordon()):
		return because(rebootv1.DrainBlockedReason, "Someone uncordoned the Node", fault)
	}
	return stored.Cause{}, noFault, false
}

// prepare takes the Machine out of service, up to the start of the drain.
func (r reboot) prepare() Step {
	// A gate whose condition is absent would make the Machine's readiness Unknown.
	if !meta.IsStatusConditionFalse(r.Machine.Status.Conditions, rebootv1.InServiceCondition) {
		return r.wait("Taking the Machine out of service").until(r.Clearance.OpenUntil)
	}
	stages := []func() (Step, bool){r.letPodsFinish, r.shield, r.preDrainHooks, r.cordonAndExclude}
	if r.onlyRestarts() {
		stages = []func() (Step, bool){r.letPodsFinish, r.shield, r.checkControlPlane, r.updateHost}
	}
	for _, stage := range stages {
		if step, busy := stage(); busy {
			return step
		}
	}
	return r.startDrain()
}

// protectedPods returns a step if the pods gates cannot be judged yet, or if one is closed.
func (r reboot) protectedPods() (rules.Protected, Step, bool) {
	switch {
	case len(r.Clearance.PodGates) == 0:
		return rules.Protected{}, Step{}, false
	case r.Pods == nil:
		return rules.Protected{}, Step{Action: ListPods}, true
	case r.Pods.Problem != "":
		return rules.Protected{}, r.waitAs(rebootv1.GateClosedReason, "The Node's pods cannot be read: "+r.Pods.Problem).until(r.Now.Add(RetryUnreachable)), true
	}
	protected := rules.Protect(r.Clearance.PodGates, r.Pods.Items, r.progress.Attempt.StartedAt, r.Now)
	if protected.Blocking != "" {
		return protected, r.undo(stored.Cause{Reason: rebootv1.GateClosedReason, Message: protected.Blocking}, noFault), true
	}
	return protected, Step{}, false
}

// letPodsFinish keeps the Node cordoned, with the Machine unshielded, while protected pods run and until the
// next window after that.
func (r reboot) letPodsFinish() (Step, bool) {
	if !marks.Unshielded(r.Machine) {
		return Step{}, false
	}
	protected, step, busy := r.protectedPods()
	switch {
	case busy:
		return step, true
	case len(protected.Finishing) == 0 && r.windowClosed():
		obstacle := r.Clearance.Obstacle
		return r.waitAs(obstacle.Reason, "The Node stays cordoned. "+obstacle.Message).until(obstacle.Until), true
	case len(protected.Finishing) == 0 && r.lingering() && r.stopped() && !r.Clearance.Remedy:
		// It was admitted before the failures, and must not be the next to try what caused them.
		message := "The Node stays cordoned. Reboots have stopped after too many failures; to resume, set the annotation " + rebootv1.FailuresAcknowledgedAtAnnotation
		return r.waitAs(rebootv1.TooManyFailuresReason, message).until(r.Now.Add(longestPause)), true
	case len(protected.Finishing) == 0:
		return Step{}, false
	}
	if step, busy := r.goBare(); busy {
		return step, true
	}
	if step, changed := r.cordon(false); changed {
		return step, true
	}
	message := "The Node is cordoned, and these pods are let finish: " + prose.Names(protected.Finishing)
	if !protected.Until.IsZero() {
		message += "; they have until " + prose.Time(protected.Until)
	}
	return r.waitAs(rebootv1.WaitingForPodsReason, message).until(r.lookAgain(r.progress.Attempt.StartedAt, protected.Until)), true
}

// checkMethod returns a step until it is known that an order could be delivered.
func (r reboot) checkMethod() (Step, bool) {
	switch {
	case r.MethodCheck == nil:
		return Step{Action: CheckMethod, Order: r.order(r.deadline())}, true
	case r.MethodCheck.Problem == "":
		return Step{}, false
	}
	what := "The reboot pod would not be accepted: "
	if !rules.RunsInPod(r.method()) {
		what = "The method " + string(r.method()) + " cannot be used: "
	}
	return r.undo(stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: what + r.MethodCheck.Problem}, fault), true
}

// goBare writes down that the Node is about to be touched without a shield on the Machine.
func (r reboot) goBare() (Step, bool) {
	if r.progress.Attempt.Bare {
		return Step{}, false
	}
	if step, busy := r.checkMethod(); busy {
		return step, true
	}
	r.progress.Attempt.Bare = true
	return r.save(r.phase), true
}

// shield leaves a Machine under remediation in sight of its health check, which alone can call it healthy again.
func (r reboot) shield() (Step, bool) {
	switch {
	case r.Clearance.Remedy:
		return r.goBare()
	case marks.Shielded(r.Machine):
		return Step{}, false
	}
	if step, busy := r.checkMethod(); busy {
		return step, true
	}
	return r.editMachine(marks.Shield)
}

func (r reboot) cordonAndExclude() (Step, bool) {
	return r.cordon(true)
}

func (r reboot) cordon(exclude bool) (Step, bool) {
	step, changed := r.editNode(func(node *corev1.Node) {
		if !node.Spec.Unschedulable {
			marks.Cordon(node, r.Record.Name)
		}
		marks.Borrow(node, r.Record.Name, exclude)
	})
	step.NotAfter = r.Clearance.OpenUntil
	return step, changed
}

// startDrain writes down what the cluster must get back, before the drain takes any of it.
func (r reboot) startDrain() Step {
	switch {
	case r.Baseline == nil:
		return Step{Action: TakeSurvey}
	case r.Baseline.Problem != "":
		return r.undo(stored.Cause{Reason: rebootv1.DrainBlockedReason, Message: "The Node's workloads could not be read: " + r.Baseline.Problem}, fault)
	}
	before := r.Baseline.Baseline
	before.Allocatable = devices(r.Node)
	if err := before.CheckSize(); err != nil {
		return r.undo(stored.Cause{Reason: rebootv1.DrainBlockedReason, Message: "The drain cannot begin: " + err.Error()}, fault)
	}
	r.progress.Attempt.DrainFrom, r.progress.Attempt.Before = r.Now.UTC(), before
	return r.save(rebootv1.PhaseDraining).tell(string(rebootv1.PhaseDraining), "Node "+r.Node.Name+" is cordoned, and is being drained")
}
