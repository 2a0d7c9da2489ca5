package admission

import (
	"fmt"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// limits go from the widest to the narrowest.
var limits = []func(*cluster, *Request) Obstacle{
	(*cluster).judgeFleet, (*cluster).judgeClusterLimit, (*cluster).judgeDomains, (*cluster).judgeGroup, (*cluster).judgeTurn,
}

// judgeBudget looks for a free slot from the widest limit to the narrowest. While clusters or groups take turns, the
// wide one is what stays full, so a waiting Machine's message does not change with each turn.
func (c *cluster) judgeBudget(r *Request) Obstacle {
	switch {
	// A node that died with the lock keeps it for ever, so remediation must not wait for that.
	case r.member.withKured && !r.remedy:
		return exhausted("kured holds its lock for this Machine, and may reboot it at any moment", "")
	case r.overridden.budget:
		return Obstacle{}
	case r.member.group.limit == 0:
		return c.judgeGroup(r)
	case c.kuredTakesAll.Blocks():
		return c.kuredTakesAll
	}
	for _, judge := range limits {
		if obstacle := judge(c, r); obstacle.Blocks() {
			obstacle.Message += c.kuredHolds
			return obstacle
		}
	}
	return Obstacle{}
}

func (c *cluster) judgeGroup(r *Request) Obstacle {
	g := r.member.group
	if g.fits(r.member) && !c.anotherGoesAlone(g) {
		return Obstacle{}
	}
	if !g.noSlot.Blocks() {
		g.noSlot = c.wordNoSlot(g)
	}
	if !c.alternates(g) {
		return g.noSlot
	}
	return c.waitForOthers(g.noSlot.Message)
}

// alternates reports whether a group of workers has one slot, and shares its turns with another. The turn may then
// pass with every reboot, so its Machines are told the same whoever has it.
func (c *cluster) alternates(g *group) bool {
	return g.kind != controlPlane && g.limit == 1 && c.limit == nil && c.contenders > 1
}

// anotherGoesAlone reports whether such a group waits for the other.
func (c *cluster) anotherGoesAlone(g *group) bool {
	return c.alternates(g) && c.all.busy > g.busy+c.controlPlaneBusy()
}

func (c *cluster) controlPlaneBusy() int {
	if c.controlPlane == nil {
		return 0
	}
	return c.controlPlane.busy
}

// judgeTurn keeps apart the groups that must not reboot together.
func (c *cluster) judgeTurn(r *Request) Obstacle {
	switch m, g := r.member, r.member.group; {
	case g.kind == controlPlane && c.workersUnderWay > 0:
		return c.waitForOthers("The control plane does not reboot while workers do")
	case g.kind == controlPlane:
	case c.controlPlaneBusy() > 0:
		return c.waitForOthers("Workers do not reboot while the control plane does")
	case c.all.excludes(g.headcount, m):
		return c.waitForOthers("One group of a cluster reboots at a time, and it is another's turn")
	case c.controlPlaneIsNext:
		return exhausted("A control-plane Machine goes next, once the workers under way are done", "")
	}
	return Obstacle{}
}

func (c *cluster) judgeClusterLimit(r *Request) Obstacle {
	if c.limit == nil || withinLimit(r.member, c.all.busy, c.unavailable, c.limit.limit) {
		return Obstacle{}
	}
	if !c.worded.cluster.Blocks() {
		message := fmt.Sprintf("No slot is free in the cluster: maxUnavailablePerCluster is %d, set by RebootPolicy %s", c.limit.limit, c.limit.policy)
		c.worded.cluster = c.waitForOthers(message + c.otherCauses(c.all.sick, anyMember) + c.vacant.words())
	}
	return c.worded.cluster
}

func (g *group) fits(m *member) bool {
	return withinLimit(m, g.busy, g.desired-g.healthy, g.limit)
}

// withinLimit reports whether a limit still holds if the Machine starts. One that is already unavailable takes
// nothing more away, so only the number under way matters for it.
func withinLimit(m *member, underWay, unavailable, limit int) bool {
	return underWay < limit && (!m.healthy() || unavailable < limit)
}

// wordNoSlot names the sick in the message, but those under way only in the detail: they change with
// every reboot, and the message is on every Machine that waits.
func (c *cluster) wordNoSlot(g *group) Obstacle {
	if g.limit == 0 {
		return exhausted(fmt.Sprintf("Reboots in %s are stopped: maxUnavailable is 0, set by %s", g.owner.Name, g.limitSource), "")
	}
	message := fmt.Sprintf("No slot is free in %s: maxUnavailable is %d, set by %s", g.owner.Name, g.limit, g.limitSource)
	if c.alternates(g) {
		message = "One group of a cluster reboots at a time. " + message
	}
	own := func(m *member) bool { return m.group == g }
	return exhausted(message+c.otherCauses(g.sick, own), c.holders(g.busy, own))
}

func (c *cluster) otherCauses(total int, among func(*member) bool) string {
	if total == 0 {
		return ""
	}
	return "; unavailable for other causes: " + c.nameSick(total, among)
}

func (c *cluster) nameSick(total int, among func(*member) bool) string {
	return someOf(c.sick, total, func(m *member) bool { return !m.busy() && among(m) }, (*member).label)
}

func (c *cluster) waitForOthers(message string) Obstacle {
	if c.worded.holders == "" {
		c.worded.holders = c.holders(c.all.busy, anyMember)
	}
	return exhausted(message, c.worded.holders)
}

func (c *cluster) holders(total int, among func(*member) bool) string {
	if total == 0 {
		return ""
	}
	return "slots are held by " + someOf(c.busy, total, among, func(m *member) string { return m.name })
}

func anyMember(*member) bool { return true }

func exhausted(message, detail string) Obstacle {
	return Obstacle{Reason: rebootv1.BudgetExhaustedReason, Message: message, Detail: detail}
}

// label names a Machine that is not healthy, and says why.
func (m *member) label() string {
	switch {
	case m.underWay:
		return m.name + " (rebooting)"
	case m.withKured:
		return m.name + " (holds kured's lock)"
	}
	return m.name + " (" + m.sickness + ")"
}
