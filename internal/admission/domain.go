package admission

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// domains is the cluster's Machines by their domain under one policy with oneDomainAtATime.
type domains struct {
	policy *rules.Policy
	counts map[string]*headcount
	// ruled is how many of the Machines that the policy selects are busy.
	ruled int
}

// domainKey is a candidate's domain under one policy. Only a candidate that the policy selects waits for the sick.
type domainKey struct {
	*domains
	domain   string
	selected bool
	// single means that the one slot of its group is not to be had. That is then the reason, whichever domain has it.
	single bool
}

func (c *cluster) findDomains() {
	for _, p := range c.book.Policies() {
		if p.Spec.OneDomainAtATime != nil {
			c.domains = append(c.domains, &domains{policy: p, counts: map[string]*headcount{}})
		}
	}
}

// count leaves out the healthy, which keep nobody waiting.
func (d *domains) count(m *member, sign int) {
	if m.healthy() {
		return
	}
	domain := m.domain(d.policy)
	if d.counts[domain] == nil {
		d.counts[domain] = &headcount{}
	}
	if d.counts[domain].add(m, sign); m.busy() && slices.Contains(m.rules.Policies, d.policy) {
		d.ruled += sign
	}
}

// judgeDomains applies the candidate's own policies, and then those of the Machines under way: a policy that keeps
// its Machines' reboots to one domain means nothing if others may start elsewhere meanwhile.
func (c *cluster) judgeDomains(r *Request) Obstacle {
	for _, own := range [...]bool{true, false} {
		for _, d := range c.domains {
			if slices.Contains(r.member.rules.Policies, d.policy) != own || (!own && d.ruled == 0) {
				continue
			}
			if obstacle := c.judgeDomainOf(r.member, d, own); obstacle.Blocks() {
				return obstacle
			}
		}
	}
	return Obstacle{}
}

func (c *cluster) judgeDomainOf(m *member, d *domains, selected bool) Obstacle {
	if d.policy.Spec.OneDomainAtATime.NodeLabel != "" && m.node == nil {
		m.skip("oneDomainAtATime of RebootPolicy " + d.policy.Name + " (Nodes are missing)")
		return Obstacle{}
	}
	g := m.group
	key := domainKey{domains: d, domain: m.domain(d.policy), selected: selected, single: g.limit == 1 && (g.busy > 0 || c.anotherGoesAlone(g))}
	obstacle, known := c.worded.domains[key]
	if known {
		return obstacle
	}
	if obstacle = c.judgeDomain(key); obstacle.Blocks() {
		if c.worded.domains == nil {
			c.worded.domains = map[domainKey]Obstacle{}
		}
		c.worded.domains[key] = obstacle
	}
	return obstacle
}

// judgeDomain counts a Machine with no domain as being in another, since it may be.
func (c *cluster) judgeDomain(key domainKey) Obstacle {
	rule := func() string { return "RebootPolicy " + key.policy.Name + " allows one domain at a time" }
	elsewhere := func(m *member) bool { return m.domain(key.policy) != key.domain }
	here := ptr.Deref(key.counts[key.domain], headcount{})
	switch label, sick, busy := key.policy.Spec.OneDomainAtATime.NodeLabel, c.all.sick-here.sick, c.all.busy-here.busy; {
	case key.domain == "" && label != "":
		return exhausted(rule()+", and the Node has no label "+label, "")
	case key.domain == "":
		return exhausted(rule()+", and the Machine has no failure domain", "")
	case key.selected && sick > 0:
		return exhausted(rule()+", and these are unavailable in another: "+c.nameSick(sick, elsewhere), "")
	case busy > 0 && !key.single:
		return exhausted(rule()+", and it is another's turn", c.holders(busy, elsewhere))
	}
	return Obstacle{}
}

func (m *member) domain(p *rules.Policy) string {
	label := p.Spec.OneDomainAtATime.NodeLabel
	switch {
	case label == "":
		return m.failureDomain()
	case m.node == nil:
		return ""
	}
	return m.node.Labels[label]
}

func (m *member) failureDomain() string {
	return cmp.Or(m.machine.Status.FailureDomain, m.machine.Spec.FailureDomain)
}
