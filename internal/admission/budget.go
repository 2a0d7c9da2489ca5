package admission

import (
	"fmt"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// judgeBudget looks for a free slot from the widest limit to the narrowest. While clusters or groups take turns, the
// wide one is what stays full, so a waiting Machine's message does not change with each turn.
func (c *cluster) judgeBudget(r *Request) Obstacle {
	switch {
	// A node that died with the lock keeps it for ever, so remediation must not wait for that.
	case r.member.withKured && !r.remedy:
		return exhausted("kured holds its lock for this Machine, and may reboot it at any moment", "")
	case r.overrides(rebootv1.OverrideBudget):
		return Obstacle{}
	case r.member.group.limit == 0:
		return c.judgeGroup(r)
	case c.kuredTakesAll.Blocks():
		return c.kuredTakesAll
	}
	for _, judge := range []func(*Request) Obstacle{c.judgeFleet, c.judgeClusterLimit, c.judgeDomains, c.judgeGroup, c.judgeTurn} {
		if obstacle := judge(r); obstacle.Blocks() {
			obstacle.Message += c.kuredHolds
			return obstacle
		}
	}
	return Obstacle{}
}

func (c *cluster) judgeGroup(r *Request) Obstacle {
	if g := r.member.group; !g.fits(r.member) {
		return c.noSlot(g)
	}
	return Obstacle{}
}

// judgeTurn keeps apart the groups that must not reboot together.
func (c *cluster) judgeTurn(r *Request) Obstacle {
	m := r.member
	some := func(test func(*member) bool) bool { return slices.ContainsFunc(c.underWay, test) }
	switch {
	case m.group.kind == controlPlane && c.workersUnderWay() > 0:
		return c.waitForOthers("The control plane does not reboot while workers do")
	case m.group.kind == controlPlane:
	case some(func(o *member) bool { return o.group.kind == controlPlane }):
		return c.waitForOthers("Workers do not reboot while the control plane does")
	case some(func(o *member) bool { return o.group != m.group && (!o.sharesCluster() || !m.sharesCluster()) }):
		return c.waitForOthers("One group of a cluster reboots at a time, and it is another's turn")
	case c.controlPlaneIsNext:
		return exhausted("A control-plane Machine goes next, once the workers under way are done", "")
	}
	return Obstacle{}
}

func (c *cluster) judgeClusterLimit(r *Request) Obstacle {
	if c.limit == nil || withinLimit(r.member, len(c.underWay), c.unavailable(), c.limit.limit) {
		return Obstacle{}
	}
	message := fmt.Sprintf("No slot is free in the cluster: maxUnavailablePerCluster is %d, set by RebootPolicy %s", c.limit.limit, c.limit.policy)
	if c.sick == nil {
		c.sick = new(otherCauses(c.members))
	}
	return c.waitForOthers(message + *c.sick)
}

// unavailable lets no group's surplus make up for another's lack.
func (c *cluster) unavailable() int {
	n := 0
	for _, g := range c.groups {
		n += max(g.desired-g.healthy, g.underWay)
	}
	return n
}

func (g *group) fits(m *member) bool {
	return withinLimit(m, g.underWay, g.desired-g.healthy, g.limit)
}

// withinLimit reports whether a limit still holds if the Machine starts. One that is already unavailable takes
// nothing more away, so only the number under way matters for it.
func withinLimit(m *member, underWay, unavailable, limit int) bool {
	return underWay < limit && (!m.healthy() || unavailable < limit)
}

func (c *cluster) noSlot(g *group) Obstacle {
	if g.exhausted == nil {
		g.exhausted = new(c.wordNoSlot(g))
	}
	return *g.exhausted
}

// wordNoSlot names the sick in the message, but those under way only in the detail: they change with
// every reboot, and the message is on every Machine that waits.
func (c *cluster) wordNoSlot(g *group) Obstacle {
	if g.limit == 0 {
		return exhausted(fmt.Sprintf("Reboots in %s are stopped: maxUnavailable is 0, set by %s", g.owner.Name, g.limitSource), "")
	}
	message := fmt.Sprintf("No slot is free in %s: maxUnavailable is %d, set by %s", g.owner.Name, g.limit, g.limitSource)
	var own []*member
	for _, m := range c.underWay {
		if m.group == g {
			own = append(own, m)
		}
	}
	return exhausted(message+otherCauses(g.members), holders(own))
}

func otherCauses(members []*member) string {
	var sick []string
	for _, m := range members {
		if m.sickness != "" && !m.busy() {
			sick = append(sick, m.label())
		}
	}
	if len(sick) == 0 {
		return ""
	}
	return "; unavailable for other causes: " + prose.Names(sick)
}

func (c *cluster) waitForOthers(message string) Obstacle {
	if c.holders == nil {
		c.holders = new(holders(c.underWay))
	}
	return exhausted(message, *c.holders)
}

func holders(members []*member) string {
	if len(members) == 0 {
		return ""
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.machine.Name
	}
	return "slots are held by " + prose.Names(names)
}

func exhausted(message, detail string) Obstacle {
	return Obstacle{Reason: rebootv1.BudgetExhaustedReason, Message: message, Detail: detail}
}

// label names a Machine that is not healthy, and says why.
func (m *member) label() string {
	switch {
	case m.underWay:
		return m.machine.Name + " (rebooting)"
	case m.withKured:
		return m.machine.Name + " (holds kured's lock)"
	}
	return m.machine.Name + " (" + m.sickness + ")"
}
