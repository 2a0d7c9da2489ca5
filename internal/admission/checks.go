package admission

import (
	"cmp"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// check finds one kind of obstacle.
type check struct {
	name, reason string
	find         func(*cluster, *Request) Obstacle
	// lasting checks are made again until the point of no return. So are windows and freezes, but apart;
	// the others are for starts only, since the reboot itself may trip them.
	lasting bool
}

// checks are in the order of rebootv1.WaitReasons. The budget comes after them all.
var checks = []check{
	{"pause", rebootv1.PausedReason, says(paused), true},
	{"hold", rebootv1.HeldReason, says(held), true},
	{"policies are readable", rebootv1.InvalidPolicyReason, says(invalid), true},
	{"policies still apply", rebootv1.PolicyRemovedReason, says(policyRemoved), true},
	{"cluster is reachable", rebootv1.ClusterUnreachableReason, says(unreachable), false},
	{"machine is ready", rebootv1.MachineNotReadyReason, says(machineNotReady), true},
	{"method", rebootv1.MethodUnavailableReason, says(methodUnavailable), true},
	{"failures in a row", rebootv1.TooManyFailuresReason, says(planned(tooManyFailures)), false},
	{"failures of the pass", rebootv1.TooManyFailuresReason, says(passStopped), false},
	{"attempts on the need", rebootv1.TooManyFailuresReason, needSurvived, false},
	{"freeze", rebootv1.FrozenReason, closed(rebootv1.FrozenReason), false},
	{"window", rebootv1.OutsideWindowReason, closed(rebootv1.OutsideWindowReason), false},
	{"rollout", rebootv1.RolloutInProgressReason, says(rollout), false},
	{"replacements of the pass", rebootv1.RolloutInProgressReason, says(replacementsElsewhere), false},
	{"control plane", rebootv1.ControlPlaneUnsafeReason, says(controlPlaneUnsafe), true},
	{"canaries", rebootv1.GateClosedReason, canariesFirst, false},
	{"host is quiet", rebootv1.GateClosedReason, hostUnquiet, false},
	{"gates", rebootv1.GateClosedReason, gateClosed, false},
	{"drain", rebootv1.DrainBlockedReason, says(planned(drainBlocked)), false},
}

// judge returns the first obstacle to a start.
func (c *cluster) judge(r *Request) Obstacle {
	if obstacle := c.judgeAllButBudget(r); obstacle.Blocks() {
		return obstacle
	}
	return c.judgeBudget(r)
}

func (c *cluster) judgeAllButBudget(r *Request) Obstacle {
	backOff := c.backOff(r)
	for i, check := range checks {
		if obstacle := check.run(c, r); obstacle.Blocks() {
			return obstacle
		}
		if lastOf(i, backOff.Reason) {
			return backOff
		}
	}
	return backOff
}

// lastOf reports whether a check is the last with a reason.
func lastOf(i int, reason string) bool {
	return checks[i].reason == reason && (i+1 == len(checks) || checks[i+1].reason != reason)
}

func (k check) run(c *cluster, r *Request) Obstacle {
	obstacle := k.find(c, r)
	if obstacle.Message != "" {
		obstacle.Reason = k.reason
	}
	return obstacle
}

// backOff is the obstacle that a request's last undo left. It is shown under the reason for that undo.
func (c *cluster) backOff(r *Request) Obstacle {
	p := r.Progress
	reason := cmp.Or(p.Cause.Reason, rebootv1.BudgetExhaustedReason)
	switch {
	case p.GaveUp:
		return Obstacle{Reason: reason, Message: p.Cause.Message + "; it is not tried again, so mend the cause and ask anew"}
	case p.NotBefore.After(c.now):
		c.wake(p.NotBefore)
		return Obstacle{Reason: reason, Message: p.Cause.Message + "; the next try is not before " + prose.Time(p.NotBefore), Until: p.NotBefore}
	}
	return Obstacle{}
}

func says(find func(*cluster, *Request) string) func(*cluster, *Request) Obstacle {
	return func(c *cluster, r *Request) Obstacle { return Obstacle{Message: find(c, r)} }
}

// planned lets remediation past a check.
func planned(find func(*cluster, *Request) string) func(*cluster, *Request) string {
	return func(c *cluster, r *Request) string {
		if r.remedy {
			return ""
		}
		return find(c, r)
	}
}

func paused(c *cluster, r *Request) string {
	own := cmp.Or(Paused(c.Cluster, r.Machine), r.member.rules.Paused)
	if own == "" && r.pass != nil && r.pass.Spec.Paused {
		return "RollingReboot " + r.pass.Name + " is paused"
	}
	return own
}

func held(_ *cluster, r *Request) string {
	return r.member.held()
}

func invalid(_ *cluster, r *Request) string {
	return cmp.Or(r.member.rules.Invalid, r.member.group.invalid, r.damage)
}

func policyRemoved(_ *cluster, r *Request) string {
	lost := r.member.rules.Lost(r.Progress.Policies)
	if len(lost) == 0 {
		return ""
	}
	return "RebootPolicy " + prose.Names(lost) + " covered this request and no longer does; restore the policy, or ask for the reboot again"
}

func unreachable(c *cluster, _ *Request) string {
	if !c.Unreachable {
		return ""
	}
	return "The API server of Cluster " + c.Cluster.Name + " does not answer"
}

func machineNotReady(c *cluster, r *Request) string {
	switch m := r.member; {
	case !c.Cluster.DeletionTimestamp.IsZero():
		return "The Cluster is being deleted"
	case !m.machine.DeletionTimestamp.IsZero():
		return "The Machine is being deleted"
	case health.BeingReplaced(m.machine) || (health.BeingRemediated(m.machine) && !r.remedy):
		return "The Machine is marked for remediation"
	case !m.hasNode():
		return "The Machine has no Node"
	case m.node != nil && m.bootID() == "":
		return "The Node reports no boot ID"
	case r.awaitsUpdate():
		return "An update of its host has yet to end"
	case m.nodeNotReady() && r.Origin.Kind == rebootv1.TriggerHostProfile:
		return "The Node is not Ready, so its kubelet cannot run the pod that updates the host"
	case m.nodeNotReady() && rules.RunsInPod(r.method()) && (!r.remedy || m.kubeletSilent()):
		return "The Node is not Ready, so its kubelet cannot run the reboot pod"
	case !r.remedy && r.method() == rebootv1.MethodMetal3 && m.kubeletSilent() && (r.Origin.Kind != "" || r.method() != r.chosenMethod()):
		return "The Node is silent and may be booting, so only remediation or a MachineReboot of your own with the method Metal3 power-cycles it"
	}
	return ""
}

// opening asks for room for a whole reboot at the moment when the drain would begin: at the start or, for a node
// that first waits cordoned for its pods, after that.
func (c *cluster) opening(r *Request) rules.Opening {
	m, attempt := r.member, r.Progress.Attempt
	exempt := r.exemption()
	switch opening := m.rules.Opening(exempt, 0); {
	case opening.Until.IsZero() || exempt.Window:
		return opening
	case r.ease == runsProtectedPods:
		// Any later window will do, but there must be one.
		if fit := m.rules.Opening(exempt, m.group.usualDuration(c.now)); fit.Reason != "" && fit.Until.IsZero() {
			return fit
		}
		return opening
	case !r.started:
		return m.rules.Opening(exempt, m.group.usualDuration(c.now))
	case attempt.Bare && marks.Unshielded(m.machine) && m.node != nil && m.node.Spec.Unschedulable:
		return m.rules.Opening(exempt, time.Duration(attempt.UsualSeconds)*time.Second)
	default:
		return opening
	}
}

func (r *Request) exemption() rules.Exemption {
	return rules.Exemption{Window: r.overrides(rebootv1.OverrideWindow), Freeze: r.overrides(rebootv1.OverrideFreeze)}
}

func closed(reason string) func(*cluster, *Request) Obstacle {
	return func(c *cluster, r *Request) Obstacle {
		opening := c.opening(r)
		c.wake(opening.Changes)
		if opening.Reason != reason {
			return Obstacle{}
		}
		return Obstacle{Message: opening.Message, Until: opening.Until}
	}
}
