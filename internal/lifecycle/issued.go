package lifecycle

import (
	"cmp"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// catchUp is time for the kubelet and Cluster API to find an API server again.
const catchUp = 90 * time.Second

// heartbeatPatience outlasts the five minutes that a kubelet leaves between reports when nothing changes.
const heartbeatPatience = 6 * time.Minute

// issued covers the time past the point of no return while no new boot shows. The pod may have fired,
// whatever it shows, so the Node stays cordoned until there is proof that it did not.
func (r reboot) issued() Step {
	attempt := r.progress.Attempt
	switch {
	case r.abandoned():
		return r.abandon()
	case r.Unreachable != "":
		return r.waitForCluster()
	case !r.ownsMachine() && !r.ownsCordon() && r.Pod == nil:
		return r.undo(stored.Cause{Reason: rebootv1.BudgetExhaustedReason, Message: "The Machine holds no slot for this request"}, noFault)
	case r.Pod != nil && (attempt.Withdrawn != "" || !r.Pod.Order.Deadline.Equal(attempt.Deadline)):
		return r.deletePod()
	case r.Pod != nil && r.Pod.Declined != "" && !r.Pod.Order.Repeat:
		return r.declined()
	case !r.Now.Before(r.bootTimeout()) && !r.Now.Before(attempt.Deadline):
		return r.overdue()
	case attempt.Withdrawn != "":
	case r.reasonToWithdraw() != "":
		return r.withdraw(r.reasonToWithdraw())
	case r.Pod == nil && r.Node != nil && r.Now.Before(attempt.Deadline):
		return r.reissue()
	}
	return r.waitForBoot()
}

// reasonToWithdraw says why the pod must not fire if it has not yet. To withdraw it costs the helper's word, and
// so a long wait, which is why a hold or a cancel does it only to a pod that is seen to be stuck. So does the
// deadline, which a node whose clock is behind would not keep.
func (r reboot) reasonToWithdraw() string {
	obstacle, late := r.Clearance.Obstacle, !r.Now.Before(r.progress.Attempt.Deadline)
	stuck := r.Pod != nil && r.Pod.Trouble != ""
	switch {
	case r.Node != nil && !r.Node.Spec.Unschedulable:
		return "someone uncordoned the Node"
	case r.Pod != nil && !late && obstacle.Reason == rebootv1.ControlPlaneUnsafeReason:
		return obstacle.Message
	case stuck && (late || r.givenUp() || obstacle.Reason == rebootv1.HeldReason || obstacle.Reason == rebootv1.PausedReason):
		return r.Pod.Trouble
	}
	return ""
}

func (r reboot) bootTimeout() time.Time {
	attempt := r.progress.Attempt
	if timeout := attempt.BootFrom.Add(r.Clearance.Settings.BootTimeout); timeout.After(attempt.GraceUntil) {
		return timeout
	}
	return attempt.GraceUntil
}

// noteSight writes down an outage of the workload cluster and its end. What it shows in the moments after is not
// yet the truth, and must not fail a reboot whose timeout ran out meanwhile.
func (r reboot) noteSight() (Step, bool) {
	attempt, blind := &r.progress.Attempt, r.Unreachable != ""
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
	if deadline := r.progress.Attempt.Deadline; r.Pod != nil && r.Pod.Trouble != "" && r.Now.Before(deadline) {
		step.WakeAt = deadline
	}
	return step
}

// trouble is all that is known of why the boot might not come.
func (r reboot) trouble() string {
	if r.Pod != nil {
		return cmp.Or(r.Pod.Declined, r.Pod.Trouble)
	}
	return r.progress.Attempt.Withdrawn
}

// reissue creates a pod that is missing, after a crash or someone's delete, if all is still as it must be.
func (r reboot) reissue() Step {
	if r.givenUp() {
		return r.withdraw("the request was given up")
	}
	if cause, _, stopped := r.stopper(); stopped {
		return r.withdraw(cause.Message)
	}
	if r.Pods == nil && len(r.Clearance.PodGates) > 0 {
		return Step{Action: ListPods}
	}
	if protected, _, closed := r.protectedPods(); closed || len(protected.Finishing) > 0 {
		return r.withdraw("a pods gate is closed")
	}
	if _, regardless := r.drainEnds(); regardless.IsZero() || r.Now.Before(regardless) {
		if r.Remaining == nil {
			return Step{Action: InspectDrain}
		}
		if r.Remaining.Problem != "" {
			return r.withdraw(r.Remaining.Problem)
		}
	}
	if admission.InControlPlane(r.Machine) && r.ControlPlane == nil {
		return Step{Action: InspectControlPlane}
	}
	if r.ControlPlane != nil && r.ControlPlane.Problem != "" {
		return r.withdraw(r.ControlPlane.Problem)
	}
	order := r.order(r.progress.Attempt.Deadline)
	order.Repeat = true
	return Step{Action: CreatePod, Order: order, NotAfter: order.Deadline}
}

func (r reboot) withdraw(why string) Step {
	r.progress.Attempt.Withdrawn = "the order was withdrawn (" + why + ")"
	return r.save(r.phase)
}

// declined has the helper's word. It still waits for the deadline, after which no second run can signal.
func (r reboot) declined() Step {
	message := "The host helper did not signal: " + r.Pod.Declined
	if deadline := r.progress.Attempt.Deadline; r.Now.Before(deadline) {
		return r.wait(message + "; the Node goes back in service at " + prose.Time(deadline)).until(deadline)
	}
	kind := misfire
	if r.Pod.Hopeless {
		kind = hopeless
	}
	return r.undo(stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: message}, kind)
}

// overdue tells a node that ignored the order from one that went down and stayed down. Only a heartbeat
// from the old boot, later than the timeout, shows the first.
func (r reboot) overdue() Step {
	attempt := &r.progress.Attempt
	alive := health.NodeReady(r.Node) && r.bootID() == r.Record.Spec.BootID
	patience := r.bootTimeout().Add(heartbeatPatience)
	switch {
	case attempt.LateHeartbeat == nil:
		attempt.LateHeartbeat = new(health.Heartbeat(r.Node))
		attempt.Withdrawn = cmp.Or(r.trouble(), "the reboot pod reported no fault")
		return r.save(r.phase)
	case alive && !health.Heartbeat(r.Node).Equal(*attempt.LateHeartbeat):
		return r.undo(stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: "The node did not reboot: " + r.trouble()}, misfire)
	case alive && r.phase != rebootv1.PhaseFailed && r.Now.Before(patience):
		return r.wait("No new boot came in time, and the Node goes back in service at its next heartbeat: " + r.trouble()).until(patience)
	}
	return r.notBack("the Node has not reported a new boot")
}
