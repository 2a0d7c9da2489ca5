package admission

import (
	"fmt"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// smallestSafeControlPlane is the fewest members that keep a majority without one of them.
const smallestSafeControlPlane = 3

// breaksQuorum reports whether the control plane is too small to do without the member, and no policy accepts that.
func (m *member) breaksQuorum() bool {
	return m.group.kind == controlPlane && len(m.group.members) < smallestSafeControlPlane && !m.rules.Settings.AllowControlPlaneOutage
}

func controlPlaneUnsafe(c *cluster, r *Request) string {
	g, settings := r.member.group, &r.member.rules.Settings
	switch {
	case g.kind != controlPlane:
		return ""
	case r.member.breaksQuorum():
		return fmt.Sprintf("A control plane of %d has no quorum without this Machine; allowControlPlaneOutage in a policy accepts the outage", len(g.members))
	case len(c.members) == 1 && !r.started() && !settings.SkipDrain:
		return "This is the cluster's only node, so evicted pods could go nowhere; a policy must set drain.skip as well"
	}
	var others []string
	for _, m := range g.members {
		if m != r.member && !m.healthy() {
			others = append(others, m.label())
		}
	}
	if len(others) > 0 {
		return "All other control-plane Machines must be healthy, and these are not: " + prose.Names(others)
	}
	if len(g.members) < g.desired {
		return fmt.Sprintf("The control plane has only %d of its %d Machines", len(g.members), g.desired)
	}
	// A rollout may remove another member at any moment. Before the start it has a reason of its own.
	if r.started() {
		return g.rollout
	}
	return ""
}

// waitsOnlyForWorkers leaves out a request to start at once, which will not wait.
func (c *cluster) waitsOnlyForWorkers(r *Request) bool {
	m := r.member
	if m.group.kind != controlPlane || m.busy() || r.overridden.budget ||
		(r.Record != nil && r.Record.Spec.Start == rebootv1.StartImmediately) {
		return false
	}
	return c.workersUnderWay > 0 && !c.judgeAllButBudget(r).Blocks() && m.group.fits(m) && c.couldGoAlone(m)
}

// couldGoAlone reports whether the limits across groups would admit a Machine once the workers under way are done.
// If not, holding the workers back for it would stop everything.
func (c *cluster) couldGoAlone(m *member) bool {
	finishing := c.workersUnderWay
	underWay, unavailable := c.all.busy-finishing, c.unavailable-finishing
	if c.limit != nil && !withinLimit(m, underWay, unavailable, c.limit.limit) {
		return false
	}
	for _, p := range m.rules.Policies {
		if p.Spec.OneDomainAtATime == nil {
			continue
		}
		staysDownElsewhere := func(o *member) bool { return o.domain(p) != m.domain(p) && !o.healthy() && (!o.busy() || o.failed()) }
		if m.domain(p) == "" || slices.ContainsFunc(c.members, staysDownElsewhere) {
			return false
		}
	}
	return true
}
