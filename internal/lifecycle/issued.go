package lifecycle

import (
	"cmp"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// catchUp is time for the kubelet and Cluster API to find an API server again.
const catchUp = 90 * time.Second

// issued covers the time past the point of no return while no new boot shows. The order may have been acted on,
// whatever it shows, so the Node stays cordoned until there is proof that it was not.
func (r reboot) issued() Step {
	attempt := r.progress.Attempt
	late := !r.Now.Before(attempt.Deadline)
	switch {
	case r.abandoned():
		return r.abandon()
	case r.Delivery != nil && r.Delivery.Simulated && attempt.Method == rebootv1.MethodSimulate && r.bootID() != "":
		return r.simulateBoot()
	case r.Delivery != nil && (attempt.Withdrawn != "" || !r.Delivery.Order.Deadline.Equal(attempt.Deadline)):
		return r.retract()
	case r.Unreachable != "" && r.stuck() && r.reasonToCallOff() != "":
		return r.withdraw(r.reasonToCallOff(), true)
	case r.Unreachable != "" && r.stuck() && late:
		return r.withdraw(r.Delivery.Trouble, false)
	case r.Unreachable != "":
		return r.waitForCluster()
	case !r.ownsMachine() && !r.ownsCordon() && r.Delivery == nil:
		return r.undo(stored.Cause{Reason: rebootv1.BudgetExhaustedReason, Message: "The Machine holds no slot for this request"}, noFault)
	case attempt.FallingBack:
		return r.fallBack()
	case r.replacing() && late:
		return r.misfired("The Machine was not deleted in time", misfire)
	case r.Delivery != nil && r.Delivery.Declined != "" && !r.Delivery.Order.Repeat:
		return r.declined()
	case !r.Now.Before(r.bootTimeout()) && late:
		return r.overdue()
	case attempt.Withdrawn != "":
	case r.reasonToCallOff() != "":
		return r.withdraw(r.reasonToCallOff(), true)
	case r.stuck() && late:
		// A node whose clock is behind would not keep the deadline, and what is not a pod knows of none.
		return r.withdraw(r.Delivery.Trouble, false)
	case r.Delivery == nil && r.Node != nil && !late:
		return r.reissue()
	}
	return r.waitForBoot()
}

func (r reboot) stuck() bool {
	return r.Delivery != nil && r.Delivery.Trouble != ""
}

// reasonToCallOff says why the order must not be acted on if it has not been yet. To withdraw a pod costs the
// helper's word, and so a long wait, which is why a hold or a cancel does it only to one that is seen to be stuck.
func (r reboot) reasonToCallOff() string {
	switch obstacle := r.Clearance.Obstacle; {
	case r.Node != nil && !r.Node.Spec.Unschedulable:
		return "someone uncordoned the Node"
	case r.Delivery != nil && r.Now.Before(r.progress.Attempt.Deadline) && obstacle.Reason == rebootv1.ControlPlaneUnsafeReason:
		return obstacle.Message
	case r.stuck() && (r.givenUp() || obstacle.Reason == rebootv1.HeldReason || obstacle.Reason == rebootv1.PausedReason):
		return r.Delivery.Trouble
	}
	return ""
}

// simulateBoot begins a boot that only the Machine knows of.
func (r reboot) simulateBoot() Step {
	machine := r.Machine.DeepCopy()
	stored.AdvanceLastBoot(machine, stored.LastBoot{BootID: stored.NextSimulatedBoot(r.Record.Spec.BootID)})
	return Step{Action: WriteMachine, Machine: machine}
}

func (r reboot) bootTimeout() time.Time {
	attempt := r.progress.Attempt
	if timeout := attempt.BootFrom.Add(r.Clearance.Settings.BootTimeout); timeout.After(attempt.GraceUntil) {
		return timeout
	}
	return attempt.GraceUntil
}

// noteSight writes down an outage of the workload cluster, or a move, and its end. What shows in the moments after is
// not yet the truth, and must not fail a reboot whose timeout ran out meanwhile.
func (r reboot) noteSight() (Step, bool) {
	attempt, blind := &r.progress.Attempt, r.Unreachable != "" || r.unlinked()
	if !r.phase.Issued() || attempt.Blind == blind {
		return Step{}, false
	}
	switch attempt.Blind = blind; {
	case blind:
	case r.phase == rebootv1.PhaseFailed:
		// It stays Failed, but onFailure waits anew.
		attempt.FailedAt = r.Now.UTC()
	default:
		attempt.GraceUntil = r.Now.Add(catchUp).UTC()
	}
	return r.save(r.phase), true
}

func (r reboot) waitForBoot() Step {
	wakeAt := r.bootTimeout()
	if deadline := r.progress.Attempt.Deadline; deadline.After(wakeAt) {
		wakeAt = deadline
	}
	step := r.wait(prose.Because("Waiting until "+prose.Time(wakeAt)+" for a new boot", r.trouble())).until(wakeAt)
	if deadline := r.progress.Attempt.Deadline; (r.stuck() || r.replacing()) && r.Now.Before(deadline) {
		step.WakeAt = deadline
	}
	return step
}

// trouble is all that is known of why the boot might not come.
func (r reboot) trouble() string {
	if r.Delivery != nil {
		return cmp.Or(r.Delivery.Declined, r.Delivery.Trouble)
	}
	return r.progress.Attempt.Withdrawn
}

// reissue delivers an order that is missing, after a crash or someone's delete, if all is still as it must be.
func (r reboot) reissue() Step {
	if r.givenUp() {
		return r.withdraw("the request was given up", true)
	}
	// Whoever may edit the record can change the stored method, and these two are not theirs to choose.
	if (r.replacing() || r.progress.Attempt.Method == rebootv1.MethodSimulate) && r.methodChanged() {
		return r.withdraw("the method has changed", true)
	}
	if r.stoppedAsUnlinked() {
		return r.waitForLink().until(r.progress.Attempt.Deadline)
	}
	if cause, _, stopped := r.stopper(); stopped {
		return r.withdraw(cause.Message, true)
	}
	if r.Pods == nil && len(r.Clearance.PodGates) > 0 {
		return Step{Action: ListPods}
	}
	if protected, _, closed := r.protectedPods(); closed || len(protected.Finishing) > 0 {
		return r.withdraw("a pods gate is closed", true)
	}
	if _, regardless := r.drainEnds(); regardless.IsZero() || r.Now.Before(regardless) {
		if r.Remaining == nil {
			return Step{Action: InspectDrain}
		}
		if r.Remaining.Problem != "" {
			return r.withdraw(r.Remaining.Problem, true)
		}
	}
	if health.InControlPlane(r.Machine) && r.ControlPlane == nil {
		return Step{Action: InspectControlPlane}
	}
	if r.ControlPlane != nil && r.ControlPlane.Problem != "" {
		return r.withdraw(r.ControlPlane.Problem, true)
	}
	order := r.order(r.progress.Attempt.Deadline)
	if !rules.RunsInPod(order.Method) && r.MethodCheck == nil {
		return Step{Action: CheckMethod, Order: order}
	}
	if r.MethodCheck != nil && r.MethodCheck.Problem != "" {
		return r.withdraw(r.MethodCheck.Problem, false)
	}
	order.Repeat = true
	return Step{Action: Deliver, Order: order, NotAfter: order.Deadline}
}

func (r reboot) methodChanged() bool {
	return cmp.Or(r.progress.Attempt.Method, rebootv1.MethodSignal) != cmp.Or(r.Clearance.Method, rebootv1.MethodSignal)
}

func (r reboot) withdraw(why string, calledOff bool) Step {
	r.progress.Attempt.Withdrawn, r.progress.Attempt.CalledOff = "the order was withdrawn ("+why+")", calledOff
	return r.save(r.phase)
}
