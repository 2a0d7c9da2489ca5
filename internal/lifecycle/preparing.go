package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// cordonSettles lets a pod land that the scheduler had placed before it saw the cordon.
	cordonSettles = 500 * time.Millisecond
	// shortestOrder is the least time in which a pod can be created and started.
	shortestOrder = 3 * time.Second
	// Workload pods are not cached, so a drain is looked at again after a pause that grows with its age.
	longestDrainPause = 10 * time.Second
)

// preparing covers all between admission and the point of no return. Any step may be the last.
func (r reboot) preparing() Step {
	switch {
	case r.givenUp():
		return r.undo(r.whyGivenUp(), noFault)
	case r.Unreachable != "" && marks.Unshielded(r.Machine):
		return r.undo(stored.Cause{Reason: rebootv1.ClusterUnreachableReason, Message: "The workload cluster could not be read: " + r.Unreachable}, noFault)
	case r.Unreachable != "":
		return r.waitForCluster()
	}
	if cause, kind, stopped := r.stopper(); stopped {
		return r.undo(cause, kind)
	}
	if r.phase == rebootv1.PhasePreparing {
		return r.shieldAndCordon()
	}
	return r.draining()
}

// stopper returns what forbids going on to the signal, apart from pods on the Node.
func (r reboot) stopper() (stored.Cause, faultKind, bool) {
	because := func(reason, message string, kind faultKind) (stored.Cause, faultKind, bool) {
		return stored.Cause{Reason: reason, Message: message}, kind, true
	}
	prepared := r.phase != rebootv1.PhasePreparing
	switch obstacle := r.Clearance.Obstacle; {
	case !r.holdsSlot():
		return because(rebootv1.BudgetExhaustedReason, "The Machine holds no slot for this request", noFault)
	case obstacle.Blocks():
		return because(obstacle.Reason, obstacle.Message, noFault)
	case r.Node == nil || r.bootID() != r.Record.Spec.BootID:
		return because(rebootv1.MachineNotReadyReason, "The Node does not show the boot that is to end", noFault)
	case health.MarkedSince(r.Machine, r.progress.Attempt.StartedAt):
		return because(rebootv1.MachineNotReadyReason, "A MachineHealthCheck has found the Machine unhealthy", fault)
	case prepared && !marks.Shielded(r.Machine):
		return because(rebootv1.MachineNotReadyReason, "Someone removed the Machine's shield from health checks", fault)
	case !r.Node.Spec.Unschedulable && (prepared || r.ownsCordon()):
		return because(rebootv1.DrainBlockedReason, "Someone uncordoned the Node", fault)
	}
	return stored.Cause{}, noFault, false
}

func (r reboot) shieldAndCordon() Step {
	if !marks.Shielded(r.Machine) {
		return r.shield()
	}
	if !r.Node.Spec.Unschedulable {
		step := r.editNode(func(node *corev1.Node) { marks.Cordon(node, r.Record.Name) })
		step.NotAfter = r.Clearance.OpenUntil
		return step
	}
	r.progress.Attempt.DrainFrom = r.Now.UTC()
	return r.save(rebootv1.PhaseDraining).tell(string(rebootv1.PhaseDraining), "Node "+r.Node.Name+" is cordoned, and is being drained")
}

func (r reboot) shield() Step {
	switch {
	// A gate whose condition is absent would make the Machine's readiness Unknown.
	case !meta.IsStatusConditionFalse(r.Machine.Status.Conditions, rebootv1.InServiceCondition):
		return r.wait("Taking the Machine out of service").until(r.Clearance.OpenUntil)
	case r.PodCheck == nil:
		return Step{Action: CheckPod, Order: r.order(r.deadline())}
	case r.PodCheck.Problem != "":
		return r.undo(stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: "The reboot pod would not be accepted: " + r.PodCheck.Problem}, fault)
	}
	step, _ := r.editMachine(marks.Shield)
	return step
}

func (r reboot) draining() Step {
	settings, from := r.Clearance.Settings, r.progress.Attempt.DrainFrom
	timeout := from.Add(settings.DrainTimeout)
	switch {
	case settings.SkipDrain:
		return r.issue()
	case r.Remaining == nil:
		return Step{Action: Evict, NotAfter: r.Clearance.OpenUntil}
	case r.Remaining.Problem == "" && r.Now.Before(from.Add(cordonSettles)):
		return r.wait("The Node is empty").until(from.Add(cordonSettles))
	case r.Remaining.Problem == "":
		return r.issue()
	case !r.Now.Before(timeout):
		message := fmt.Sprintf("The drain did not finish in %s: %s", settings.DrainTimeout, r.Remaining.Problem)
		return r.undo(stored.Cause{Reason: rebootv1.DrainBlockedReason, Message: message}, fault)
	}
	pause := min(max(r.Now.Sub(from)/10, cordonSettles), longestDrainPause)
	return r.wait(r.Remaining.Problem).until(rules.Earliest(rules.Earliest(r.Now.Add(pause), timeout), r.Clearance.OpenUntil))
}

// issue writes the point of no return. Every check has just been made on the same facts.
func (r reboot) issue() Step {
	if closes := r.Clearance.OpenUntil; !closes.IsZero() && closes.Sub(r.Now) < shortestOrder {
		return r.wait("The window closes too soon for the reboot pod to start").until(closes)
	}
	now, attempt := r.Now.UTC(), &r.progress.Attempt
	attempt.IssuedAt, attempt.BootFrom, attempt.Deadline = now, now, r.deadline()
	attempt.Heartbeat = health.Heartbeat(r.Node)
	step := r.save(rebootv1.PhaseRebooting).tell(string(rebootv1.PhaseRebooting), "Telling Node "+r.Node.Name+" to end boot "+r.Record.Spec.BootID)
	step.Action, step.Order, step.NotAfter = Issue, r.order(attempt.Deadline), attempt.Deadline
	return step
}

// deadline is in whole seconds, as the pod carries it.
func (r reboot) deadline() time.Time {
	settings := r.Clearance.Settings
	latest := r.Now.Add(min(settings.SignalTimeout, settings.BootTimeout) + time.Second)
	return rules.Earliest(latest, r.Clearance.OpenUntil).Truncate(time.Second).UTC()
}

func (r reboot) order(deadline time.Time) stored.Order {
	return stored.Order{Reboot: r.Record.Name, BootID: r.Record.Spec.BootID, Deadline: deadline}
}
