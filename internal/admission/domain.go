package admission

import (
	"cmp"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// domainKey is a candidate's domain under one policy. Only a candidate that the policy selects waits for the sick.
type domainKey struct {
	policy   *rules.Policy
	domain   string
	selected bool
}

// judgeDomains applies the candidate's own policies, and those of the Machines under way: a policy that keeps its
// Machines' reboots to one domain means nothing if others may start elsewhere meanwhile.
func (c *cluster) judgeDomains(r *Request) Obstacle {
	if obstacle := c.judgeDomainsOf(r.member, r.member); obstacle.Blocks() {
		return obstacle
	}
	for _, other := range c.underWay {
		if other.rules == r.member.rules {
			continue
		}
		if obstacle := c.judgeDomainsOf(r.member, other); obstacle.Blocks() {
			return obstacle
		}
	}
	return Obstacle{}
}

func (c *cluster) judgeDomainsOf(m, ruled *member) Obstacle {
	for _, p := range ruled.rules.Policies {
		if p.Spec.OneDomainAtATime == nil {
			continue
		}
		if p.Spec.OneDomainAtATime.NodeLabel != "" && m.node == nil {
			m.skip("oneDomainAtATime of RebootPolicy " + p.Name + " (Nodes are missing)")
			continue
		}
		key := domainKey{policy: p, domain: m.domain(p), selected: m == ruled}
		if _, known := c.domains[key]; !known {
			if c.domains == nil {
				c.domains = map[domainKey]Obstacle{}
			}
			c.domains[key] = c.judgeDomain(key)
		}
		if obstacle := c.domains[key]; obstacle.Blocks() {
			return obstacle
		}
	}
	return Obstacle{}
}

// judgeDomain counts a Machine with no domain as being in another, since it may be.
func (c *cluster) judgeDomain(key domainKey) Obstacle {
	rule := "RebootPolicy " + key.policy.Name + " allows one domain at a time"
	if label := key.policy.Spec.OneDomainAtATime.NodeLabel; key.domain == "" && label != "" {
		return exhausted(rule+", and the Node has no label "+label, "")
	} else if key.domain == "" {
		return exhausted(rule+", and the Machine has no failure domain", "")
	}

	var sick []string
	var underWay []*member
	for _, m := range c.members {
		switch {
		case m.healthy() || m.domain(key.policy) == key.domain:
		case m.busy():
			underWay = append(underWay, m)
		case key.selected:
			sick = append(sick, m.label())
		}
	}
	switch {
	case len(sick) > 0:
		return exhausted(rule+", and these are unavailable in another: "+prose.Names(sick), "")
	case len(underWay) > 0:
		return exhausted(rule+", and it is another's turn", holders(underWay))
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
