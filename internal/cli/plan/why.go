package plan

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// The results of a check.
const (
	Pass       = "Pass"
	Fail       = "Fail"
	NotChecked = "NotChecked"
)

// Check is one check and its result.
type Check struct {
	Name    string `json:"name"`
	Result  string `json:"result"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// ByManager means that the result is the manager's, from the Machine's condition.
	ByManager bool `json:"byManager,omitempty"`
}

// Explanation is all that bears on one Machine's reboot.
type Explanation struct {
	Policies     []string      `json:"policies"`
	Checks       []Check       `json:"checks"`
	Restrictions []rules.Entry `json:"restrictions"`
	Settings     []rules.Entry `json:"settings"`
}

// Explain makes every check for one of the cluster's Machines.
func (c *Cluster) Explain(machine string, now time.Time) Explanation {
	objects, _ := c.beginPasses(now)
	others := c.unseen(c.decide(objects, now, time.Minute))
	delete(others, machine)
	objects = setAside(objects, others)
	verdicts := admission.Decide(objects, now).Verdicts
	v := verdicts[slices.IndexFunc(verdicts, func(v admission.Verdict) bool { return v.Machine.Name == machine })]
	return Explanation{
		Policies:     append([]string{}, v.Policies...),
		Checks:       c.checks(v, admission.Explain(objects, machine, now)),
		Restrictions: v.Rules.Restrictions(c.surroundings(v, verdicts)),
		Settings:     v.Rules.Settings.Explain(),
	}
}

func (c *Cluster) checks(v admission.Verdict, made []admission.Check) []Check {
	said := managerSays(v.Machine)
	unexplained := said.Reason != "" && !slices.ContainsFunc(made, func(k admission.Check) bool { return k.Reason == said.Reason })
	unjudged := func(name, why string, reasons ...string) Check {
		if unexplained && slices.Contains(reasons, said.Reason) {
			unexplained = false
			return Check{name, Fail, said.Reason, said.Message, true}
		}
		return Check{Name: name, Result: NotChecked, Message: why}
	}
	var checks []Check
	for _, k := range made {
		switch blind := c.blindTo(v, k.Concludes); {
		case k.Blocks():
			checks = append(checks, Check{Name: k.Name, Result: Fail, Reason: k.Reason, Message: k.Explain()})
		case blind != "":
			checks = append(checks, unjudged(k.Name, blind, k.Concludes))
		default:
			checks = append(checks, Check{Name: k.Name, Result: Pass})
		}
	}
	return append(checks, unjudged("limits of the fleet", "they are flags of the manager", rebootv1.BudgetExhaustedReason, rebootv1.TooManyFailuresReason))
}

func (c *Cluster) surroundings(v admission.Verdict, all []admission.Verdict) rules.Surroundings {
	around := c.sources(v)
	add := func(list []*rules.Policy, p *rules.Policy) []*rules.Policy {
		if slices.Contains(list, p) {
			return list
		}
		return append(list, p)
	}
	for _, other := range all {
		for _, p := range other.Rules.Policies {
			around.ClusterPolicies = add(around.ClusterPolicies, p)
			if GroupOf(other.Machine) == GroupOf(v.Machine) {
				around.GroupPolicies = add(around.GroupPolicies, p)
			}
		}
	}
	return around
}

// sources are the objects whose annotations apply to a Machine.
func (c *Cluster) sources(v admission.Verdict) rules.Surroundings {
	m := v.Machine
	around := rules.Surroundings{
		Cluster:        rules.Source{Name: "Cluster " + c.Cluster.Name, Annotations: c.Cluster.Annotations},
		Group:          admission.Owner(c.Objects, m),
		Machine:        rules.Source{Name: "Machine " + m.Name, Annotations: m.Annotations},
		InControlPlane: health.InControlPlane(m),
	}
	// Whoever is to edit an annotation there needs the name of the object.
	if around.InControlPlane && c.ControlPlane != nil {
		around.Group.Name = "ControlPlane " + c.ControlPlane.Name
	}
	if v.Node != nil {
		around.Node = rules.Source{Name: "Node " + v.Node.Name, Annotations: v.Node.Annotations}
	}
	return around
}

// Holds words each hold and pause that stops any of some Machines.
func (c *Cluster) Holds(covered func(*clusterv1.Machine) bool, now time.Time) []string {
	var holds []string
	for _, v := range admission.Decide(c.Objects, now).Verdicts {
		if !covered(v.Machine) {
			continue
		}
		around := c.sources(v)
		holds = append(holds, rules.Hold(around.Cluster), rules.Hold(around.Group), rules.Hold(around.Machine), rules.Hold(around.Node),
			v.Rules.Paused, admission.Paused(c.Cluster, nil))
	}
	slices.Sort(holds)
	return slices.DeleteFunc(slices.Compact(holds), func(text string) bool { return text == "" })
}

// GroupOf names a Machine's group as a target is typed. It is empty for a Machine in none.
func GroupOf(m *clusterv1.Machine) string {
	switch deployment, pool := admission.DeploymentOf(m), admission.PoolOf(m); {
	case health.InControlPlane(m):
		return "controlplane/" + m.Spec.ClusterName
	case deployment != "":
		return "md/" + deployment
	case pool != "":
		return "mp/" + pool
	}
	return ""
}
