package admission

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func (g *group) readLimit() {
	text, given := g.owner.Annotations[rebootv1.MaxUnavailableAnnotation]
	if !given || g.kind == controlPlane {
		return
	}
	if limit, err := budget.Parse(text); err != nil {
		g.invalid = rules.Unreadable(g.owner, rebootv1.MaxUnavailableAnnotation, err)
	} else {
		g.ownLimit = &limit
	}
}

// findLimit takes the smallest limit that is given for any Machine of the group.
func (g *group) findLimit() {
	for _, p := range g.policies {
		if p.Limit != nil {
			g.lowerLimit(p.Limit.Of(g.desired), "RebootPolicy "+p.Name)
		}
	}
	if g.ownLimit != nil {
		g.lowerLimit(g.ownLimit.Of(g.desired), "its max-unavailable annotation")
	}

	switch rolloutLimit := g.rolloutLimit(); {
	case g.limitSource == "" && rolloutLimit > 0:
		g.lowerLimit(rolloutLimit, "its rollout strategy")
	case g.limitSource == "" || g.kind == controlPlane:
		g.lowerLimit(1, "default")
	}
}

func (g *group) lowerLimit(limit int, source string) {
	if g.limitSource == "" || cmp.Or(cmp.Compare(limit, g.limit), cmp.Compare(source, g.limitSource)) < 0 {
		g.limit, g.limitSource = limit, source
	}
}

// rolloutLimit is the MachineDeployment's own maxUnavailable, or 0 if it has none.
func (g *group) rolloutLimit() int {
	var given *intstr.IntOrString
	if g.deployment != nil {
		given = g.deployment.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable
	}
	if given == nil {
		return 0
	}
	limit, err := budget.FromIntOrString(*given)
	if err != nil {
		return 0
	}
	return limit.Of(g.desired)
}

// clusterLimit is the smallest maxUnavailablePerCluster of the policies on any Machine of the cluster.
type clusterLimit struct {
	limit  int
	policy string
}

// vacancies are the MachineDeployments that are to have Machines and have none, as while the only one is being
// replaced. They make no group, but the cluster lacks their Machines all the same.
type vacancies struct {
	names    []string
	machines int
}

// findVacancies leaves out MachinePools, since some providers never give them Machines.
func (c *cluster) findVacancies() {
	for i := range c.MachineDeployments {
		md := &c.MachineDeployments[i]
		if desired := int(ptr.Deref(md.Spec.Replicas, 0)); desired > 0 && md.DeletionTimestamp.IsZero() && c.groups[groupKey{machineDeployment, md.Name}] == nil {
			c.vacant = vacancies{names: append(c.vacant.names, md.Name), machines: c.vacant.machines + desired}
		}
	}
}

func (v vacancies) words() string {
	if v.machines == 0 {
		return ""
	}
	return "; these MachineDeployments have no Machine: " + prose.Names(v.names)
}

func (c *cluster) findLimit() {
	desired := c.vacant.machines
	for _, g := range c.groups {
		desired += g.desired
	}
	for _, g := range c.groups {
		for _, p := range g.policies {
			if p.ClusterLimit == nil {
				continue
			}
			found := clusterLimit{limit: p.ClusterLimit.Of(desired), policy: p.Name}
			if c.limit == nil || cmp.Or(cmp.Compare(found.limit, c.limit.limit), cmp.Compare(found.policy, c.limit.policy)) < 0 {
				c.limit = &found
			}
		}
	}
}

// sharesCluster reports whether a policy lets the Machine reboot beside those of other groups.
func (m *member) sharesCluster() bool {
	return slices.ContainsFunc(m.rules.Policies, func(p *rules.Policy) bool { return p.ClusterLimit != nil })
}
