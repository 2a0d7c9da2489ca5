package lifecycle

import (
	"fmt"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// cordonSettles lets a pod land that the scheduler had placed before it saw the cordon.
	cordonSettles = 500 * time.Millisecond
	// shortestOrder is the least time in which a pod can be created and started.
	shortestOrder = 3 * time.Second
	// remedyDrain is all that a sick node's pods get. They may never leave, and the reboot is their cure too.
	remedyDrain = time.Minute
)

// draining makes every check again on each pass, so that the last pass is the check before the signal.
func (r reboot) draining() Step {
	for _, stage := range []func() (Step, bool){r.sparePods, r.drain, r.postDrainHooks, r.letTrafficEnd, r.checkControlPlane, r.checkCarrier, r.updateHost} {
		if step, busy := stage(); busy {
			return step
		}
	}
	return r.issue()
}

// sparePods gives way to a protected pod that landed between admission and the cordon.
func (r reboot) sparePods() (Step, bool) {
	if settled := r.progress.Attempt.DrainFrom.Add(cordonSettles); len(r.Clearance.PodGates) > 0 && r.Now.Before(settled) {
		return r.wait("The Node is cordoned").until(settled), true
	}
	protected, step, busy := r.protectedPods()
	if len(protected.Finishing) > 0 {
		return r.undo(stored.Cause{Reason: rebootv1.GateClosedReason, Message: "Protected pods landed before the cordon: " + prose.Names(protected.Finishing)}, noFault), true
	}
	return step, busy
}

// drainEnds returns when the drain times out, and when the reboot goes ahead whatever remains. That may be never.
func (r reboot) drainEnds() (timeout, regardless time.Time) {
	settings, from := r.Clearance.Settings, r.progress.Attempt.DrainFrom
	timeout = from.Add(settings.DrainTimeout)
	switch {
	case settings.SkipDrain:
		return from, from
	case r.Clearance.Remedy:
		timeout = rules.Earliest(timeout, from.Add(remedyDrain))
		return timeout, timeout
	case settings.OnDrainTimeout == rebootv1.DrainForce && !r.progress.Attempt.ForcedAt.IsZero():
		return timeout, r.progress.Attempt.ForcedAt.Add(settings.DrainTimeout)
	}
	return timeout, time.Time{}
}

func (r reboot) drain() (Step, bool) {
	from := r.progress.Attempt.DrainFrom
	timeout, regardless := r.drainEnds()
	late := !r.Now.Before(timeout)
	forced := late && !regardless.IsZero()
	switch {
	case r.Clearance.Settings.SkipDrain:
		return Step{}, false
	case r.Remaining == nil && forced && !r.Clearance.Remedy:
		return Step{Action: ForceOut, NotAfter: r.Clearance.OpenUntil}, true
	case r.Remaining == nil:
		return Step{Action: Evict, NotAfter: r.Clearance.OpenUntil}, true
	case r.Remaining.Problem == "" && r.Now.Before(from.Add(cordonSettles)):
		return r.wait("The Node is empty").until(from.Add(cordonSettles)), true
	case r.Remaining.Problem == "" || (forced && !r.Now.Before(regardless)):
		return Step{}, false
	case forced:
		return r.wait("The drain is being forced: " + r.Remaining.Problem).until(r.lookAgain(timeout, regardless, r.Clearance.OpenUntil)), true
	case late:
		return r.drainTimedOut(), true
	}
	return r.wait(r.Remaining.Problem).until(r.lookAgain(from, timeout, r.Clearance.OpenUntil)), true
}

func (r reboot) drainTimedOut() Step {
	settings := r.Clearance.Settings
	cause := stored.Cause{Reason: rebootv1.DrainBlockedReason, Message: fmt.Sprintf("The drain did not finish in %s: %s", settings.DrainTimeout, r.Remaining.Problem)}
	if settings.OnDrainTimeout == rebootv1.DrainForce {
		r.progress.Attempt.ForcedAt = r.Now.UTC()
		return r.save(r.phase).warn("Forcing", cause.Message+". Its pods are deleted")
	}
	if settings.OnDrainTimeout == rebootv1.DrainFail {
		cause.Message += ". The Node stays cordoned and keeps its slot; set spec.cancel to put it back in service"
		return r.fail(stored.FailureDrain, cause)
	}
	return r.undo(cause, fault)
}

// drainFailed is Failed with no order issued, so a cancel can still undo it all.
func (r reboot) drainFailed() Step {
	if r.givenUp() && !r.abandoned() {
		return r.undo(r.whyGivenUp(), noFault)
	}
	return r.fail(stored.FailureDrain, r.progress.Cause)
}

func (r reboot) letTrafficEnd() (Step, bool) {
	attempt := r.progress.Attempt
	var wait time.Duration
	if given := r.Clearance.Settings.LoadBalancerSeconds; given != nil {
		wait = time.Duration(*given) * time.Second
	} else if attempt.Before.LoadBalancers {
		wait = rules.DefaultLoadBalancerWait
	}
	end := attempt.DrainFrom.Add(wait)
	return r.wait("Giving load balancers until " + prose.Time(end) + " to stop sending to the Node").until(rules.Earliest(end, r.Clearance.OpenUntil)), r.Now.Before(end)
}

// checkControlPlane looks at the other members themselves, since their Machines' conditions can be a minute old.
func (r reboot) checkControlPlane() (Step, bool) {
	switch {
	case !health.InControlPlane(r.Machine):
	case r.ControlPlane == nil:
		return Step{Action: InspectControlPlane}, true
	case r.ControlPlane.Problem != "":
		return r.undo(stored.Cause{Reason: rebootv1.ControlPlaneUnsafeReason, Message: r.ControlPlane.Problem}, fault), true
	}
	return Step{}, false
}

// checkCarrier looks again at what is not a pod, since nothing there would refuse an order that has become wrong.
func (r reboot) checkCarrier() (Step, bool) {
	if rules.RunsInPod(r.Clearance.Method) {
		return Step{}, false
	}
	return r.checkMethod()
}

// issue writes the point of no return. Every check has just been made on the same facts.
func (r reboot) issue() Step {
	if r.closesTooSoon() {
		return r.wait("The window closes too soon for the order to reach the node").until(r.Clearance.OpenUntil)
	}
	now, attempt := r.Now.UTC(), &r.progress.Attempt
	attempt.IssuedAt, attempt.BootFrom, attempt.Deadline = now, now, r.deadline()
	attempt.Heartbeat, attempt.Method = health.Heartbeat(r.Node), r.method()
	news := "Telling Node " + r.Node.Name + " to end boot " + r.Record.Spec.BootID
	if r.replacing() {
		news = "Deleting the Machine, for its MachineDeployment to replace"
	} else if attempt.Method != "" {
		news += ", by the method " + string(attempt.Method)
	}
	step := r.save(rebootv1.PhaseRebooting).tell(string(rebootv1.PhaseRebooting), news)
	step.Action, step.Order, step.NotAfter = Issue, r.order(attempt.Deadline), attempt.Deadline
	r.phase = rebootv1.PhaseRebooting
	step.Status = r.waitForBoot().Status
	return step
}

func (r reboot) closesTooSoon() bool {
	return !r.Clearance.OpenUntil.IsZero() && r.Clearance.OpenUntil.Sub(r.Now) < shortestOrder
}

// deadline is in whole seconds, as the pod carries it.
func (r reboot) deadline() time.Time {
	settings := r.Clearance.Settings
	latest := r.Now.Add(min(settings.SignalTimeout, settings.BootTimeout) + time.Second)
	return rules.Earliest(latest, r.Clearance.OpenUntil).Truncate(time.Second).UTC()
}

func (r reboot) order(deadline time.Time) stored.Order {
	return stored.Order{Reboot: r.Record.Name, BootID: r.Record.Spec.BootID, Deadline: deadline, Method: r.method()}
}

// method is as it is stored, and so empty for Signal. Once an order is issued, no change of policy alters it.
func (r reboot) method() rebootv1.MethodType {
	switch {
	case r.phase.Issued():
		return r.progress.Attempt.Method
	case r.Clearance.Method == rebootv1.MethodSignal:
		return ""
	}
	return r.Clearance.Method
}

// replacing reports whether the attempt has ordered the Machine's deletion.
func (r reboot) replacing() bool {
	return r.progress.Attempt.Method == rules.MethodReplace
}
