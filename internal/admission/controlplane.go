package admission

import (
	"fmt"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// smallestSafeControlPlane is the fewest members that keep a majority without one of them.
const smallestSafeControlPlane = 3

func controlPlaneUnsafe(_ *cluster, r *Request) string {
	g := r.member.group
	if g.kind != controlPlane {
		return ""
	}
	if len(g.members) < smallestSafeControlPlane {
		return fmt.Sprintf("A control plane of %d has no quorum without this Machine", len(g.members))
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
	return ""
}

// workersUnderWay leaves out Failed workers, which may never finish.
func (c *cluster) workersUnderWay() int {
	n := 0
	for _, g := range c.groups {
		if g.kind != controlPlane {
			n += g.underWay - g.failed
		}
	}
	return n
}

// waitsOnlyForWorkers leaves out a request to start at once, which will not wait.
func (c *cluster) waitsOnlyForWorkers(r *Request) bool {
	m := r.member
	if m.group.kind != controlPlane || m.underWay || r.overrides(rebootv1.OverrideBudget) ||
		(r.Record != nil && r.Record.Spec.Start == rebootv1.StartImmediately) {
		return false
	}
	return c.workersUnderWay() > 0 && !c.judgeAllButBudget(r).Blocks() && m.group.fits(m)
}
