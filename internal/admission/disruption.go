package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// ease is how freely a node will drain. Easier nodes go first.
type ease int8

const (
	drainsFreely ease = iota
	// drainsInSteps has more pods of a budget than may go at once.
	drainsInSteps
	// needsExhaustedBudget may still drain: an operator can move its primary once it sees the cordon.
	needsExhaustedBudget
	// runsProtectedPods must wait for them, cordoned.
	runsProtectedPods
)

type disruptionBudget struct {
	*policyv1.PodDisruptionBudget
	name     string
	selector labels.Selector
}

// disruptionBudgets are the PodDisruptionBudgets, with what the reboots under way take from each, by its name.
type disruptionBudgets struct {
	byNamespace map[string][]*disruptionBudget
	// evictions are those still to come, and claims the reboots that were expected to draw on it.
	evictions map[string]int32
	claims    map[string]int
}

// budgetsIn returns the PodDisruptionBudgets of a namespace.
func (c *cluster) budgetsIn(namespace string) []*disruptionBudget {
	if c.budgets.byNamespace == nil {
		c.budgets.byNamespace = map[string][]*disruptionBudget{}
		for i := range c.Observed.Budgets {
			pdb := &c.Observed.Budgets[i]
			if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
				c.budgets.byNamespace[pdb.Namespace] = append(c.budgets.byNamespace[pdb.Namespace], &disruptionBudget{pdb, pdb.Namespace + "/" + pdb.Name, selector})
			}
		}
	}
	return c.budgets.byNamespace[namespace]
}

// disruptions counts what draining the Machine's Node would take from each budget.
func (c *cluster) disruptions(m *member) map[*disruptionBudget]int32 {
	if m.disruptions != nil || len(m.pods) == 0 || m.rules.Settings.SkipDrain {
		return m.disruptions
	}
	m.disruptions = map[*disruptionBudget]int32{}
	for _, pod := range m.pods {
		if !m.evictsHealthy(pod) {
			continue
		}
		for _, pdb := range c.budgetsIn(pod.Namespace) {
			if pdb.selector.Matches(labels.Set(pod.Labels)) {
				m.disruptions[pdb]++
			}
		}
	}
	return m.disruptions
}

// evictsHealthy leaves out MachineDrainRules. This is a forecast, and the eviction API has the last word.
func (m *member) evictsHealthy(pod *corev1.Pod) bool {
	owner, selector := metav1.GetControllerOfNoCopy(pod), m.rules.Settings.DrainedPods
	return health.PodReady(pod) && pod.DeletionTimestamp.IsZero() &&
		(owner == nil || (owner.Kind != "DaemonSet" && owner.Kind != "Node")) &&
		pod.Labels[clusterv1.PodDrainLabel] == "" && (selector == nil || selector.Matches(labels.Set(pod.Labels)))
}

// lookAhead works out how a request's drain would go.
func (c *cluster) lookAhead(r *Request) {
	if len(r.member.pods) == 0 {
		return
	}
	for pdb, needed := range c.disruptions(r.member) {
		if r.skipsDrain() {
			break
		}
		r.Budgets = append(r.Budgets, pdb.name)
		switch allowed := pdb.Status.DisruptionsAllowed; {
		case allowed <= 0:
			r.ease = max(r.ease, needsExhaustedBudget)
		case allowed < needed:
			r.ease = max(r.ease, drainsInSteps)
		}
	}
	slices.Sort(r.Budgets)
	if len(c.protected(r).Finishing) > 0 {
		r.ease = runsProtectedPods
	}
}

// drainBlocked keeps a node from starting beside another that needs the same last disruption. Where there is
// no slot for it anyway, that is the plainer reason, and it does not change with every pod that moves.
func drainBlocked(c *cluster, r *Request) string {
	m := r.member
	if !c.needsBudgets(r) {
		return ""
	}
	if c.Observed.BudgetsError != "" {
		return "The PodDisruptionBudgets cannot be read: " + c.Observed.BudgetsError
	}
	if len(m.pods) == 0 || !m.group.fits(m) || c.judgeBudget(r).Blocks() {
		return ""
	}
	var contested []string
	for pdb := range c.disruptions(m) {
		evictions := c.budgets.evictions[pdb.name]
		if (evictions > 0 || c.budgets.claims[pdb.name] > 0) && evictions >= pdb.Status.DisruptionsAllowed {
			contested = append(contested, pdb.name)
		}
	}
	if len(contested) == 0 {
		return ""
	}
	return "A reboot under way needs the last disruption that PodDisruptionBudget " + prose.Names(contested) + " allows"
}

// drawOnBudgets counts a reboot under way against the budgets of its pods or, with the sign -1, takes that back.
func (c *cluster) drawOnBudgets(m *member, sign int) {
	if c.budgets.claims == nil {
		c.budgets.evictions, c.budgets.claims = map[string]int32{}, map[string]int{}
	}
	for pdb, evictions := range c.disruptions(m) {
		c.budgets.evictions[pdb.name] += int32(sign) * evictions
	}
	for _, name := range m.claims {
		c.budgets.claims[name] += sign
	}
}
