package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
)

// Row is the answer for one Machine.
type Row struct {
	admission.Verdict
	// Turn is zero if no time can be foretold.
	Turn admission.Turn
}

// Judge returns a row for each Machine, sorted by name. Where no reboot has been timed, each is assumed to take so long.
func (c *Cluster) Judge(now time.Time, assumed time.Duration) []Row {
	objects, deferred := c.beginPasses(now)
	rows := c.decide(objects, now, assumed)
	if c.Live {
		rows = c.heedManager(rows, objects, now, assumed)
	}
	for _, d := range deferred {
		c.addDeferred(rows, objects, d, now, assumed)
	}
	return rows
}

// heedManager takes the manager's word where it has found an obstacle that cannot be seen from here.
func (c *Cluster) heedManager(rows []Row, objects admission.Objects, now time.Time, assumed time.Duration) []Row {
	unseen := c.unseen(rows)
	if len(unseen) == 0 {
		return rows
	}
	again := c.decide(setAside(objects, unseen), now, assumed)
	for i, row := range rows {
		if obstacle, found := unseen[row.Machine.Name]; found {
			again[i].Outcome, again[i].Obstacle, again[i].NotChecked = admission.Wait, obstacle, row.NotChecked
			// The manager has just said that it does not go now.
			if !again[i].Turn.Start.After(now) {
				again[i].Turn = admission.Turn{}
			}
		}
	}
	return again
}

// unseen returns, by Machine, the obstacles that only the manager has found.
func (c *Cluster) unseen(rows []Row) map[string]admission.Obstacle {
	found := map[string]admission.Obstacle{}
	for _, row := range rows {
		if said := managerSays(row.Machine); c.hides(row.Verdict, said.Reason) {
			found[row.Machine.Name] = admission.Obstacle{Reason: said.Reason, Message: said.Message, Detail: "so says the manager"}
		}
	}
	return found
}

// setAside puts a hold on a copy of each Machine whose wait has no known end, so that it takes no other's slot or turn.
func setAside(objects admission.Objects, unseen map[string]admission.Obstacle) admission.Objects {
	objects.Machines = slices.Clone(objects.Machines)
	for i := range objects.Machines {
		machine := &objects.Machines[i]
		if o := unseen[machine.Name]; o.Blocks() && o.Reason != rebootv1.BudgetExhaustedReason && o.Reason != rebootv1.DrainBlockedReason {
			*machine = *machine.DeepCopy()
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, rebootv1.HoldAnnotation, o.Message)
		}
	}
	return objects
}

// hides reports whether the verdict got past a check that only the manager can make in full, and which failed there.
func (c *Cluster) hides(v admission.Verdict, reason string) bool {
	order := rebootv1.WaitReasons()
	past := v.Outcome == admission.Start || (v.Outcome == admission.Wait && slices.Index(order, reason) < slices.Index(order, v.Reason))
	fleet := reason == rebootv1.BudgetExhaustedReason || reason == rebootv1.TooManyFailuresReason
	return past && (fleet || c.blindTo(v, reason) != "")
}

// blindTo says what keeps the checks of one reason from being made in full here. It is empty if nothing does.
func (c *Cluster) blindTo(v admission.Verdict, reason string) string {
	gates := func(has func(*rebootv1.Gates) int) bool {
		for _, p := range v.Rules.Policies {
			if p.Spec.Gates != nil && has(p.Spec.Gates) > 0 {
				return true
			}
		}
		return false
	}
	noNode, noPlane := "", ""
	if c.NoNodes != "" {
		noNode = "the Nodes were not read"
	}
	if health.InControlPlane(v.Machine) && c.ControlPlane == nil && c.controlPlaneRef().Name != "" {
		noPlane = "the control plane's annotations were not read"
	}
	switch reason {
	case rebootv1.ClusterUnreachableReason:
		return "what counts is the manager's own connection"
	case rebootv1.DrainBlockedReason:
		if action, _ := v.Profile.Asks(); !v.Rules.Settings.SkipDrain && (!v.InPlace || action != rebootv1.HostRestart) {
			return "only the manager reads PodDisruptionBudgets"
		}
	case rebootv1.GateClosedReason:
		if gates(func(g *rebootv1.Gates) int { return len(g.Pods) + len(g.Prometheus) + len(g.Resources) }) {
			return "only the manager asks the pods, prometheus and resources gates"
		}
		if gates(func(g *rebootv1.Gates) int { return len(g.UnhealthyNodeConditions) }) {
			return noNode
		}
	case rebootv1.HeldReason:
		return cmp.Or(noNode, noPlane)
	case rebootv1.InvalidPolicyReason, rebootv1.OutsideWindowReason:
		return noPlane
	case rebootv1.MachineNotReadyReason, rebootv1.BudgetExhaustedReason:
		return noNode
	case rebootv1.ControlPlaneUnsafeReason:
		if health.InControlPlane(v.Machine) {
			return noNode
		}
	}
	return ""
}

// managerSays returns the Machine's RebootAllowed if that is False, and else the zero value.
func managerSays(machine *clusterv1.Machine) metav1.Condition {
	if allowed := Condition(machine.Status.Conditions, rebootv1.RebootAllowedCondition); allowed.Status == metav1.ConditionFalse {
		return allowed
	}
	return metav1.Condition{}
}

// Condition returns the zero value if there is none of the type.
func Condition(conditions []metav1.Condition, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(conditions, conditionType), metav1.Condition{})
}

// Ready returns the condition in which a request says what it does or waits on.
func Ready(conditions []metav1.Condition) metav1.Condition {
	return Condition(conditions, rebootv1.ReadyCondition)
}
