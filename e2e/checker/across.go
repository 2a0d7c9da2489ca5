package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// wholeCluster takes all Machines as one group. Its limit is the smallest that a policy on any of them gives.
func (m moment) wholeCluster() (all group, limit int, limited bool) {
	all.members = m.clusterMachines()
	counted := map[string]bool{}
	for _, machine := range all.members {
		if !counted[groupName(machine)] {
			counted[groupName(machine)] = true
			all.desired += m.groupOf(machine).desired
		}
	}
	for _, machine := range all.members {
		for _, policy := range m.policiesOf(machine) {
			if given := policy.Spec.MaxUnavailablePerCluster; given != nil && (!limited || count(given.String(), all.desired) < limit) {
				limit, limited = count(given.String(), all.desired), true
			}
		}
	}
	return all, limit, limited
}

func (j *judge) overClusterBudget(s stamp, machine *clusterv1.Machine, others map[string]slot) string {
	return j.overLimit(s, machine, others, "the cluster", moment.wholeCluster)
}

// besideAnotherGroup keeps the control plane apart from the workers, and a cluster that has no limit of its own
// to one group at a time.
func (j *judge) besideAnotherGroup(s stamp, machine *clusterv1.Machine, others map[string]slot) string {
	together := sometime(j.around(s), func(m moment) bool {
		_, _, limited := m.wholeCluster()
		return limited
	})
	for _, name := range slices.Sorted(maps.Keys(others)) {
		other := others[name]
		if other.failed || other.remedy || groupName(other.machine) == groupName(machine) {
			continue
		}
		if !together || isControlPlane(machine) || isControlPlane(other.machine) {
			return fmt.Sprintf("in %s while %s was under way in %s", groupName(machine), name, groupName(other.machine))
		}
	}
	return ""
}

func (j *judge) besideAnotherDomain(s stamp, machine *clusterv1.Machine, others map[string]slot) string {
	return throughout(j.around(s), func(m moment) string {
		for _, policy := range m.policiesOf(machine) {
			if by := policy.Spec.OneDomainAtATime; by != nil {
				if objection := m.domainsMixed(*by, machine, others); objection != "" {
					return objection
				}
			}
		}
		return ""
	})
}

func (m moment) domainsMixed(by rebootv1.Domain, machine *clusterv1.Machine, others map[string]slot) string {
	own := m.domainOf(by, machine)
	if own == "" {
		return "although it is in no domain"
	}
	for _, other := range m.clusterMachines() {
		_, working := others[other.Name]
		if theirs := m.domainOf(by, other); other.Name != machine.Name && theirs != own && (working || !m.healthy(other)) {
			return fmt.Sprintf("in domain %q while %s was under way or unavailable in domain %q", own, other.Name, theirs)
		}
	}
	return ""
}

func (m moment) domainOf(by rebootv1.Domain, machine *clusterv1.Machine) string {
	if by.NodeLabel == "" {
		return cmp.Or(machine.Spec.FailureDomain, machine.Status.FailureDomain)
	}
	if node := m.nodeOf(machine); node != nil {
		return node.Labels[by.NodeLabel]
	}
	return ""
}

// OverFleetLimit returns the starts that took all the checkers' Clusters together past a limit, counting Machines
// that are unavailable for any cause. The Clusters must have one management cluster.
func OverFleetLimit(limit int, fleet ...*Checker) []Violation {
	var found []Violation
	for _, own := range fleet {
		for _, s := range own.budgetedStarts() {
			if objection := overFleetLimit(limit, s, own, fleet); objection != "" {
				found = append(found, Violation{Promise: Budget, Machine: s.record.Spec.MachineName, At: s.seen, Detail: "started " + objection})
			}
		}
	}
	return found
}

func overFleetLimit(limit int, s start, own *Checker, fleet []*Checker) string {
	all := own.share(s.stamp, s.record.Spec.MachineName)
	for _, c := range fleet {
		if c != own {
			theirs := c.share(s.stamp, "")
			all.underWay, all.down = append(all.underWay, theirs.underWay...), all.down+theirs.down
		}
	}
	switch {
	case len(all.underWay) >= limit:
		return fmt.Sprintf("while %v were under way in the fleet, whose limit is %d", all.underWay, limit)
	case all.down >= limit && !all.alreadyDown:
		return fmt.Sprintf("while %d Machines were unavailable in the fleet, whose limit is %d", all.down, limit)
	default:
		return ""
	}
}

func (c *Checker) budgetedStarts() []start {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(c.starts), func(s start) bool {
		return c.justBefore(s.stamp).machine(s.record.Spec.MachineName) == nil || c.isRemedy(s.record) ||
			overrides(c.around(s.stamp), s.record, rebootv1.OverrideBudget)
	})
}

// share is what a Cluster took of the fleet's limit at a start, apart from the Machine that started.
type share struct {
	underWay []string
	// down is the fewest that were under way or unavailable at any moment around the start.
	down        int
	alreadyDown bool
}

func (c *Checker) share(s stamp, starting string) share {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	others := c.othersUnderWay(s, starting)
	var counts []int
	for _, m := range c.around(s) {
		counts = append(counts, len(slices.DeleteFunc(m.clusterMachines(), func(machine *clusterv1.Machine) bool {
			_, working := others[machine.Name]
			return machine.Name == starting || !working && m.healthy(machine)
		})))
	}
	maps.DeleteFunc(others, func(_ string, other slot) bool { return other.remedy })
	return share{underWay: slices.Sorted(maps.Keys(others)), down: slices.Min(counts), alreadyDown: c.alreadyDown(s, starting)}
}
