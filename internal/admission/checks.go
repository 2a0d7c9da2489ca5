package admission

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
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
var checks = slices.Concat(ownChecks, sharedChecks)

// ownChecks look at nothing that another Machine can change, and so are made once, as the request is found.
var ownChecks = []check{
	{"pause", rebootv1.PausedReason, says(paused), true},
	{"hold", rebootv1.HeldReason, says(held), true},
	{"policies are readable", rebootv1.InvalidPolicyReason, says(invalid), true},
	{"policies still apply", rebootv1.PolicyRemovedReason, says(policyRemoved), true},
	{"cluster is reachable", rebootv1.ClusterUnreachableReason, says(unreachable), false},
	{"machine is ready", rebootv1.MachineNotReadyReason, says(machineNotReady), true},
	{"method", rebootv1.MethodUnavailableReason, says(methodUnavailable), true},
}

// sharedChecks depend on the group or the cluster as a whole, or come after one that does.
var sharedChecks = []check{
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
	if r.backOff != nil {
		c.wake(r.backOff.Until)
	}
	if r.own != nil {
		return *r.own
	}
	if obstacle := c.firstObstacle(sharedChecks, r); obstacle.Blocks() || r.backOff == nil {
		return obstacle
	}
	return *r.backOff
}

// firstObstacle puts a back-off behind the last check with its reason.
func (c *cluster) firstObstacle(checks []check, r *Request) Obstacle {
	for i := range checks {
		if obstacle := checks[i].run(c, r); obstacle.Blocks() {
			return obstacle
		}
		if r.backsOffAfter(checks, i) {
			return *r.backOff
		}
	}
	return Obstacle{}
}

func (r *Request) backsOffAfter(checks []check, i int) bool {
	return r.backOff != nil && checks[i].reason == r.backOff.Reason && lastOf(checks, i)
}

// lastOf reports whether a check is the last with its reason.
func lastOf(checks []check, i int) bool {
	return i+1 == len(checks) || checks[i+1].reason != checks[i].reason
}

func (k *check) run(c *cluster, r *Request) Obstacle {
	obstacle := k.find(c, r)
	if obstacle.Message != "" {
		obstacle.Reason = k.reason
	}
	return obstacle
}

// backOff is the obstacle that a request's last undo left, if any. It is shown under the reason for that undo.
func backOff(p *stored.Progress, now time.Time) *Obstacle {
	reason := cmp.Or(p.Cause.Reason, rebootv1.BudgetExhaustedReason)
	switch {
	case p.GaveUp:
		return &Obstacle{Reason: reason, Message: p.Cause.Message + "; it is not tried again, so mend the cause and ask anew"}
	case p.NotBefore.After(now):
		return &Obstacle{Reason: reason, Message: p.Cause.Message + "; the next try is not before " + prose.Time(p.NotBefore), Until: p.NotBefore}
	}
	return nil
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
	own := c.pauseOf(r.member)
	if own == "" && r.pass != nil && r.pass.Spec.Paused {
		return "RollingReboot " + r.pass.Name + " is paused"
	}
	return own
}

func (c *cluster) pauseOf(m *member) string {
	if c.paused == "" && m.paused {
		return machinePaused
	}
	return cmp.Or(c.paused, m.rules.Paused)
}

func held(_ *cluster, r *Request) string {
	return r.member.held()
}

func invalid(_ *cluster, r *Request) string {
	return cmp.Or(r.member.rules.Invalid, r.member.group.invalid, r.damage)
}

func policyRemoved(_ *cluster, r *Request) string {
	if r.lost == "" {
		return ""
	}
	return "RebootPolicy " + r.lost + " covered this request and no longer does; restore the policy, or ask for the reboot again"
}

func unreachable(c *cluster, _ *Request) string {
	if !c.Unreachable {
		return ""
	}
	return Unreachable(c.Cluster)
}

// Unreachable words that a workload cluster is.
func Unreachable(cluster *clusterv1.Cluster) string {
	return "The API server of Cluster " + cluster.Name + " does not answer"
}

func machineNotReady(c *cluster, r *Request) string {
	switch m := r.member; {
	case !c.Cluster.DeletionTimestamp.IsZero():
		return "The Cluster is being deleted"
	case !m.machine.DeletionTimestamp.IsZero():
		return "The Machine is being deleted"
	case m.remediated && (!r.remedy || health.BeingReplaced(m.machine)):
		return "The Machine is marked for remediation"
	case !m.hasNode():
		return "The Machine has no Node"
	case m.node != nil && m.bootID == "":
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
	m, exempt := r.member, r.overridden.Exemption
	switch opening := m.rules.Opening(exempt, 0); {
	case opening.Until.IsZero() || exempt.Window:
		return opening
	case r.ease == runsProtectedPods:
		// Any later window will do, but there must be one.
		if fit := m.rules.Opening(exempt, m.group.usual); fit.Reason != "" && fit.Until.IsZero() {
			return fit
		}
		return opening
	case !r.started():
		return m.rules.Opening(exempt, m.group.usual)
	case r.attempt.Bare && marks.Unshielded(m.machine) && m.node != nil && m.node.Spec.Unschedulable:
		return m.rules.Opening(exempt, time.Duration(r.attempt.UsualSeconds)*time.Second)
	default:
		return opening
	}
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
