package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Observations are the answers that no watch delivers. The zero value means that nothing was looked at.
type Observations struct {
	// Policies has, by name, the policies whose pods, prometheus and resources gates were checked.
	Policies map[string]PolicyObservation
	// Pods has at least those that these policies' pods gates match, and those that Budgets select.
	Pods []corev1.Pod
	// AllPods means that Pods has every pod of the cluster, as in a plan from files.
	AllPods bool
	Budgets []policyv1.PodDisruptionBudget
	// BudgetsError says why Budgets, or their pods, could not be read.
	BudgetsError string
}

// PolicyObservation is the state of one policy's gates.
type PolicyObservation struct {
	// Version is the PolicyVersion that was checked.
	Version string
	// Closed says which prometheus or resources gate is closed, or that pods could not be read, and why. It is
	// empty if none is.
	Closed string
}

// PolicyVersion changes whenever a policy's gates may have.
func PolicyVersion(policy *rebootv1.RebootPolicy) string {
	return fmt.Sprintf("%s/%d", policy.UID, policy.Generation)
}

// Needs says what is worth observing.
type Needs struct {
	// Policies have pods, prometheus or resources gates.
	Policies []*rules.Policy
	// Budgets asks for the PodDisruptionBudgets and their pods.
	Budgets bool
}

// Any reports whether there is anything to observe.
func (n Needs) Any() bool {
	return n.Budgets || len(n.Policies) > 0
}

func (c *cluster) placePods() {
	if len(c.Observed.Pods) == 0 {
		return
	}
	byNode := make(map[string]*member, len(c.members))
	for _, m := range c.members {
		if name := m.nodeName(); name != "" {
			byNode[name] = m
		}
	}
	for i := range c.Observed.Pods {
		if m := byNode[c.Observed.Pods[i].Spec.NodeName]; m != nil {
			m.pods = append(m.pods, &c.Observed.Pods[i])
		}
	}
}

func (m *member) nodeName() string {
	if m.node != nil {
		return m.node.Name
	}
	return m.machine.Status.NodeRef.Name
}

// needsBudgets is false for a request that has no slot: disruption budgets come with all their pods, and would change
// nothing for it.
func (c *cluster) needsBudgets(r *Request) bool {
	return !r.skipsDrain() && (r.Granted || !c.judgeBudget(r).Blocks())
}

// noteNeeds notes all that a request could now come to wait on, so that one round of observing settles it.
func (c *cluster) noteNeeds(r *Request) {
	c.needs.Budgets = c.needs.Budgets || c.needsBudgets(r)
	if r.overridden.gates {
		return
	}
	for _, p := range r.member.rules.Policies {
		gates := p.Spec.Gates
		if gates != nil && len(gates.Pods)+len(gates.Prometheus)+len(gates.Resources) > 0 && !slices.Contains(c.needs.Policies, p) {
			c.needs.Policies = append(c.needs.Policies, p)
		}
	}
}

// judgeObservedGates fails closed in a live cluster. From files it lists what it could not check.
func (c *cluster) judgeObservedGates(m *member, p *rules.Policy) Obstacle {
	if !slices.Contains(c.needs.Policies, p) {
		return Obstacle{}
	}
	switch seen, found := c.Observed.Policies[p.Name]; {
	case found && seen.Version == PolicyVersion(p.RebootPolicy):
		return Obstacle{Message: seen.Closed}
	case c.AllNodes:
		return Obstacle{Message: "The gates of RebootPolicy " + p.Name + " have not been checked yet", Provisional: true}
	}
	if len(p.PodGates) > 0 && !c.Observed.AllPods {
		m.skip("pods gates of RebootPolicy " + p.Name + " (Pods are missing)")
	}
	for _, gate := range p.Spec.Gates.Prometheus {
		m.skip("prometheus gate " + prose.Text(gate.Name) + " of RebootPolicy " + p.Name)
	}
	for _, gate := range p.Spec.Gates.Resources {
		m.skip("resources gate " + prose.Text(gate.Name) + " of RebootPolicy " + p.Name)
	}
	return Obstacle{}
}

// protected judges the pods on the request's Node, as if it were admitted now.
func (c *cluster) protected(r *Request) rules.Protected {
	if len(r.member.pods) == 0 {
		return rules.Protected{}
	}
	return rules.Protect(r.podGates(), r.member.pods, c.now, c.now)
}

func (r *Request) podGates() []rules.PodGate {
	if r.overridden.gates {
		return nil
	}
	return r.member.rules.PodGates
}
