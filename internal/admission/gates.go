package admission

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// gateKey has no group if the policy's gates look at the whole cluster.
type gateKey struct {
	policy *rules.Policy
	group  *group
}

type gateResult struct {
	// closed is a message, empty if the gates are open.
	closed string
	// byReboots means that only Machines under way match.
	byReboots  bool
	notChecked []string
}

func gateClosed(c *cluster, r *Request) Obstacle {
	c.noteNeeds(r)
	if r.overridden.gates {
		return Obstacle{}
	}
	m := r.member
	for _, p := range m.rules.Policies {
		if p.Spec.Gates == nil {
			continue
		}
		// The conditions of a sick Machine must not keep it from its cure.
		if !r.remedy {
			result := c.gatesOf(p, m.group)
			// Where the budget is full anyway, a rebooting Machine's own conditions would only flip every reason to and fro.
			if result.closed != "" && (!result.byReboots || !c.judgeBudget(r).Blocks()) {
				return Obstacle{Message: result.closed}
			}
			for _, what := range result.notChecked {
				m.skip(what)
			}
		}
		if obstacle := c.judgeObservedGates(m, p); obstacle.Message != "" {
			return obstacle
		}
	}
	return Obstacle{Message: c.protected(r).Blocking}
}

func (c *cluster) gatesOf(p *rules.Policy, g *group) *gateResult {
	key, scope := gateKey{policy: p, group: g}, g.members
	if p.Spec.Gates.Scope == rebootv1.GateScopeCluster {
		key.group, scope = nil, c.members
	}
	result, ok := c.gates[key]
	if !ok {
		result = c.judgeConditionGates(p, scope)
		c.gates[key] = result
	}
	return result
}

func (c *cluster) judgeConditionGates(p *rules.Policy, scope []*member) *gateResult {
	result := &gateResult{}
	var matches, rebooting []string
	nodeUnknown := false
	for _, m := range scope {
		if own := slices.Concat(c.machineMatches(p.Spec.Gates, m), c.nodeMatches(p.Spec.Gates, m)); m.underWay {
			rebooting = append(rebooting, own...)
		} else {
			matches = append(matches, own...)
		}
		nodeUnknown = nodeUnknown || (m.node == nil && m.hasNode())
	}
	if result.byReboots = len(matches) == 0; result.byReboots {
		matches = rebooting
	}
	if len(matches) > 0 {
		result.closed = "A gate of RebootPolicy " + p.Name + " is closed by " + prose.Names(matches)
	}
	if nodeUnknown && len(p.Spec.Gates.UnhealthyNodeConditions) > 0 {
		result.notChecked = []string{"unhealthyNodeConditions of RebootPolicy " + p.Name + " (Nodes are missing)"}
	}
	return result
}

func (c *cluster) machineMatches(gates *rebootv1.Gates, m *member) []string {
	var matches []string
	for _, gate := range gates.UnhealthyMachineConditions {
		for i := range m.machine.Status.Conditions {
			if have := &m.machine.Status.Conditions[i]; health.SameName(have.Type, gate.Type) && health.SameName(have.Status, gate.Status) && c.lasted(have.LastTransitionTime, gate.TimeoutSeconds) {
				matches = append(matches, fmt.Sprintf("%s=%s on Machine %s", have.Type, have.Status, m.machine.Name))
			}
		}
	}
	return matches
}

func (c *cluster) nodeMatches(gates *rebootv1.Gates, m *member) []string {
	if m.node == nil {
		return nil
	}
	var matches []string
	for _, gate := range gates.UnhealthyNodeConditions {
		for i := range m.node.Status.Conditions {
			if have := &m.node.Status.Conditions[i]; health.SameName(string(have.Type), gate.Type) && health.SameName(have.Status, gate.Status) && !m.awaitsCure(*have) &&
				c.lasted(have.LastTransitionTime, gate.TimeoutSeconds) {
				matches = append(matches, fmt.Sprintf("%s=%s on Node %s", prose.Text(string(have.Type)), gate.Status, m.node.Name))
			}
		}
	}
	return matches
}

// lasted reports whether a condition has outlasted a gate's timeout, and otherwise wakes when it will have.
// With no timeout the time is not read at all, so a node whose clock is ahead cannot hold the gate open.
func (c *cluster) lasted(since metav1.Time, timeoutSeconds *int32) bool {
	timeout := time.Duration(ptr.Deref(timeoutSeconds, 0)) * time.Second
	if timeout == 0 {
		return true
	}
	matchesAt := since.Add(timeout)
	c.wake(matchesAt)
	return !matchesAt.After(c.now)
}
