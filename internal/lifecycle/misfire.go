package lifecycle

import (
	"cmp"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// heartbeatPatience outlasts the five minutes that a kubelet leaves between reports when nothing changes.
const heartbeatPatience = 6 * time.Minute

// declined has the helper's word. It still waits for the deadline, after which no second run can signal.
func (r reboot) declined() Step {
	message := "The host helper did not signal: " + r.Delivery.Declined
	if deadline := r.progress.Attempt.Deadline; r.Now.Before(deadline) {
		return r.wait(message + "; the Node goes back in service at " + prose.Time(deadline)).until(deadline)
	}
	switch {
	case r.Delivery.Busy:
		return r.undo(stored.Cause{Reason: rebootv1.GateClosedReason, Message: message}, hostBusy)
	case r.Delivery.Hopeless:
		return r.misfired(message, hopeless)
	}
	return r.misfired(message, misfire)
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
		attempt.Withdrawn = cmp.Or(r.trouble(), "the order was delivered, and no fault was reported")
		attempt.CalledOff = attempt.CalledOff || (r.Delivery != nil && r.Delivery.Busy)
		return r.save(r.phase)
	case alive && !health.Heartbeat(r.Node).Equal(*attempt.LateHeartbeat):
		return r.misfired("The node did not reboot: "+r.trouble(), misfire)
	case alive && r.phase != rebootv1.PhaseFailed && r.Now.Before(patience):
		return r.wait("No new boot came in time, and the Node goes back in service at its next heartbeat: " + r.trouble()).until(patience)
	}
	return r.notBack("the Node has not reported a new boot")
}

// misfired has proof that the order did not end the boot. The fallback is for a method that failed, and not for
// an order that was called off, or whose method a person has changed since.
func (r reboot) misfired(message string, kind faultKind) Step {
	attempt, cause := &r.progress.Attempt, stored.Cause{Reason: rebootv1.MethodUnavailableReason, Message: message}
	if !r.Clearance.Fallback || r.methodChanged() || attempt.CalledOff || r.givenUp() || r.hurried() {
		return r.undo(cause, kind)
	}
	if r.progress.FellBack = true; r.phase == rebootv1.PhaseFailed {
		return r.undo(cause, fault)
	}
	attempt.FallingBack, attempt.Withdrawn = true, message
	return r.save(r.phase).warn("FallingBack", message+". The fallback follows")
}

// hurried reports whether the end of the window left the method less time than it is due.
func (r reboot) hurried() bool {
	attempt, settings := r.progress.Attempt, r.Clearance.Settings
	return attempt.Deadline.Sub(attempt.IssuedAt) < min(settings.SignalTimeout, settings.BootTimeout)
}

// fallBack goes back to before the point of no return, once the old order is gone, so that every check is made again.
func (r reboot) fallBack() Step {
	old := r.progress.Attempt
	r.progress.Attempt = stored.Attempt{
		NodeName: old.NodeName, StartedAt: old.StartedAt, DrainFrom: r.Now.UTC(), Template: old.Template,
		Budgets: old.Budgets, UsualSeconds: old.UsualSeconds, Bare: old.Bare, Hooked: old.Hooked, Before: old.Before,
	}
	return r.save(rebootv1.PhaseDraining)
}
