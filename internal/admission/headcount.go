package admission

import (
	"cmp"
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// headcount says how the Machines of a group, a domain or the cluster stand. It is kept up to date as reboots start,
// so that judging a request looks at no other Machine.
type headcount struct {
	healthy int
	// sick are those that are unavailable and not busy.
	sick int
	// busy are those that take a slot, and apart those among them that reboot beside no other group.
	busy, apart int
}

func (h *headcount) add(m *member, sign int) {
	switch {
	case m.healthy():
		h.healthy += sign
	case !m.busy():
		h.sick += sign
	default:
		h.addBusy(m, sign)
	}
}

func (h *headcount) addBusy(m *member, sign int) {
	if h.busy += sign; !m.sharesCluster() {
		h.apart += sign
	}
}

// excludes reports whether, by the cluster's count and that of a Machine's own group, another group has the turn.
func (h *headcount) excludes(own headcount, m *member) bool {
	return h.apart > own.apart || (h.busy > own.busy && !m.sharesCluster())
}

// count puts a Machine into every running count or, with the sign -1, takes it out.
func (c *cluster) count(m *member, sign int) {
	g := m.group
	c.unavailable -= g.unavailable()
	g.add(m, sign)
	c.unavailable += g.unavailable()
	c.all.add(m, sign)
	for _, d := range c.domains {
		d.count(m, sign)
	}
	if m.busy() && !m.failed() {
		c.drawOnBudgets(m, sign)
		if g.kind != controlPlane {
			c.workersUnderWay += sign
		}
	}
}

// countAll begins the running counts.
func (c *cluster) countAll() {
	c.unavailable += c.vacant.machines
	for _, g := range c.groups {
		c.unavailable += g.unavailable()
	}
	for _, m := range c.members {
		if c.count(m, +1); m.busy() {
			c.busy = append(c.busy, m)
		}
		if m.sickness != "" {
			c.sick = append(c.sick, m)
		}
	}
}

func (c *cluster) setUnderWay(m *member, underWay bool) {
	c.count(m, -1)
	m.underWay = underWay
	c.count(m, +1)
	switch i, listed := slices.BinarySearchFunc(c.busy, m, inOrder); {
	case m.busy() && !listed:
		c.busy = slices.Insert(c.busy, i, m)
	case !m.busy() && listed:
		c.busy = slices.Delete(c.busy, i, i+1)
	}
	m.group.noSlot, c.worded = Obstacle{}, wording{}
}

// charge counts a request as under way.
func (c *cluster) charge(r *Request) {
	c.setUnderWay(r.member, false)
	r.member.claims = r.Budgets
	c.setUnderWay(r.member, true)
}

func inOrder(a, b *member) int {
	return cmp.Compare(a.index, b.index)
}

// someOf words those members that pass a test. They are in order and their number is known, so it looks no further
// than the few that a message shows.
func someOf(members []*member, total int, test func(*member) bool, word func(*member) string) string {
	var first []string
	for _, m := range members {
		if len(first) == min(total, prose.MaxNames) {
			break
		}
		if test(m) {
			first = append(first, word(m))
		}
	}
	return prose.FirstOf(first, total)
}
