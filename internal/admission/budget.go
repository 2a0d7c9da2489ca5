package admission

import (
	"fmt"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// judgeBudget looks for a free slot, in the Machine's group and then in its cluster.
func (c *cluster) judgeBudget(r *Request) Obstacle {
	g := r.member.group
	switch {
	case r.overrides(rebootv1.OverrideBudget):
		return Obstacle{}
	case !g.fits(r.member):
		return g.noSlot()
	case g.kind == controlPlane && c.workersUnderWay() > 0:
		return c.waitForOthers(g, "The control plane does not reboot while workers do")
	case g.kind == controlPlane:
		return Obstacle{}
	case c.otherGroupUnderWay(g):
		return c.waitForOthers(g, "One group of a cluster reboots at a time, and it is another's turn")
	case c.controlPlaneIsNext:
		return exhausted("A control-plane Machine goes next, once the workers under way are done", "")
	}
	return Obstacle{}
}

// fits reports whether the group stays within its limit if the Machine starts. One that is already
// unavailable takes nothing more away, so only the number under way matters for it.
func (g *group) fits(m *member) bool {
	return g.underWay+1 <= g.limit && (!m.healthy() || g.desired-(g.healthy-1) <= g.limit)
}

func (g *group) noSlot() Obstacle {
	if g.exhausted == nil {
		g.exhausted = new(g.wordNoSlot())
	}
	return *g.exhausted
}

// wordNoSlot names the sick in the message, but those under way only in the detail: they change with
// every reboot, and the message is on every Machine that waits.
func (g *group) wordNoSlot() Obstacle {
	if g.limit == 0 {
		return exhausted(fmt.Sprintf("Reboots in %s are stopped: maxUnavailable is 0, set by %s", g.owner.Name, g.limitSource), "")
	}
	message := fmt.Sprintf("No slot is free in %s: maxUnavailable is %d, set by %s", g.owner.Name, g.limit, g.limitSource)
	var sick []string
	for _, m := range g.members {
		if m.sickness != "" && !m.underWay {
			sick = append(sick, m.label())
		}
	}
	if len(sick) > 0 {
		message += "; unavailable for other causes: " + prose.Names(sick)
	}
	return exhausted(message, holders(g.namesUnderWay()))
}

func (c *cluster) otherGroupUnderWay(own *group) bool {
	for _, g := range c.groups {
		if g != own && g.underWay > 0 {
			return true
		}
	}
	return false
}

func (c *cluster) waitForOthers(own *group, message string) Obstacle {
	var names []string
	for _, g := range c.groups {
		if g != own {
			names = append(names, g.namesUnderWay()...)
		}
	}
	return exhausted(message, holders(names))
}

func (g *group) namesUnderWay() []string {
	if g.holders == nil {
		g.holders = make([]string, 0, g.underWay)
		for _, m := range g.members {
			if m.underWay {
				g.holders = append(g.holders, m.machine.Name)
			}
		}
	}
	return g.holders
}

func holders(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "slots are held by " + prose.Names(names)
}

func exhausted(message, detail string) Obstacle {
	return Obstacle{Reason: rebootv1.BudgetExhaustedReason, Message: message, Detail: detail}
}

// label names a Machine that is not healthy, and says why.
func (m *member) label() string {
	if m.underWay {
		return m.machine.Name + " (rebooting)"
	}
	return m.machine.Name + " (" + m.sickness + ")"
}
