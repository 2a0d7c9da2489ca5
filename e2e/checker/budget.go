package checker

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// start is a record leaving Pending.
type start struct {
	stamp
	record *rebootv1.MachineReboot
}

// slot is a Machine that is under way.
type slot struct {
	machine *clusterv1.Machine
	failed  bool
	remedy  bool
}

// group is a set of Machines with one budget.
type group struct {
	members     []*clusterv1.Machine
	desired     int
	annotations map[string]string
	// rollout is the MachineDeployment's own maxUnavailable.
	rollout string
}

func groupName(machine *clusterv1.Machine) string {
	switch {
	case isControlPlane(machine):
		return "the control plane"
	case has(machine.Labels, clusterv1.MachineDeploymentNameLabel):
		return "MachineDeployment " + machine.Labels[clusterv1.MachineDeploymentNameLabel]
	case has(machine.Labels, clusterv1.MachinePoolNameLabel):
		return "MachinePool " + machine.Labels[clusterv1.MachinePoolNameLabel]
	default:
		return "the remaining Machines"
	}
}

func (m moment) groupOf(machine *clusterv1.Machine) group {
	g := group{members: slices.DeleteFunc(m.clusterMachines(), func(other *clusterv1.Machine) bool {
		return groupName(other) != groupName(machine)
	})}
	var desired *int32
	if cluster := m.clusters.at(m, m.cluster); cluster != nil && isControlPlane(machine) {
		if cluster.Status.ControlPlane != nil {
			desired = cluster.Status.ControlPlane.DesiredReplicas
		}
		if controlPlane := m.controlPlanes.at(m, cluster.Spec.ControlPlaneRef.Name); controlPlane != nil {
			g.annotations = controlPlane.Annotations
		}
	} else if md := m.deployments.at(m, machine.Labels[clusterv1.MachineDeploymentNameLabel]); md != nil {
		desired, g.annotations = md.Spec.Replicas, md.Annotations
		if rollout := md.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable; rollout != nil {
			g.rollout = rollout.String()
		}
	} else if pool := m.pools.at(m, machine.Labels[clusterv1.MachinePoolNameLabel]); pool != nil {
		desired, g.annotations = pool.Spec.Replicas, pool.Annotations
	}
	g.annotations = m.withTopology(machine, g.annotations)
	g.desired = int(ptr.Deref(desired, int32(len(g.members))))
	return g
}

// limit is the smallest that the group's annotation, or a policy on any of its Machines, gives.
func (m moment) limit(g group, machine *clusterv1.Machine) int {
	var limits []int
	if text, ok := g.annotations[rebootv1.MaxUnavailableAnnotation]; ok && !isControlPlane(machine) {
		limits = append(limits, count(text, g.desired))
	}
	for _, member := range g.members {
		for _, policy := range m.policiesOf(member) {
			if policy.Spec.MaxUnavailable != nil {
				limits = append(limits, count(policy.Spec.MaxUnavailable.String(), g.desired))
			}
		}
	}
	if len(limits) == 0 {
		return max(1, count(g.rollout, g.desired))
	}
	return slices.Min(limits)
}

// count resolves a number or a percentage. What cannot be read allows nothing.
func count(text string, desired int) int {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	switch {
	case err != nil || n <= 0:
		return 0
	case percent:
		return max(1, n*desired/100)
	default:
		return n
	}
}

// othersUnderWay is exact for a Machine that holds a grant. One without may be about to record that it has
// finished, and counts only if its record was started and is still at work when the tolerance has passed.
func (j *judge) othersUnderWay(s stamp, except string) map[string]slot {
	before, later := j.justBefore(s), j.at(s.seen.Add(j.tolerance))
	if s.server != management {
		before = j.at(s.seen)
	}
	others := map[string]slot{}
	for _, machine := range before.clusterMachines() {
		if machine.Name != except && j.withKured(s, machine) {
			others[machine.Name] = slot{machine: machine}
		}
		for _, record := range before.working(machine.Name) {
			granted := s.server == management && has(machine.Labels, rebootv1.InProgressLabel)
			stillAtWork := j.wasStarted(record) && later.machine(machine.Name) != nil && len(later.working(machine.Name)) > 0
			if machine.Name != except && (granted || stillAtWork) {
				others[machine.Name] = slot{machine: machine, failed: record.Phase() == rebootv1.PhaseFailed, remedy: j.isRemedy(record)}
			}
		}
	}
	return others
}

// wasStarted is false for a record that was created with a phase, as by a restore.
func (j *judge) wasStarted(record *rebootv1.MachineReboot) bool {
	return slices.ContainsFunc(j.starts, func(s start) bool { return s.record.UID == record.UID })
}

func (j *judge) overBudget(s stamp, machine *clusterv1.Machine, others map[string]slot) string {
	return j.overLimit(s, machine, others, groupName(machine), func(m moment) (group, int, bool) {
		g := m.groupOf(machine)
		return g, m.limit(g, machine), true
	})
}

// budgetAt gives the Machines of one budget at a moment, and its limit if it has one.
type budgetAt func(moment) (g group, limit int, limited bool)

// grantTolerances is how many tolerances old a start's look at other Machines may be. After a longer wait, as for a
// new leader, the product must have looked again.
const grantTolerances = 4

// overLimit holds a start to the limit and the members of its own time, and to their health since its grant. The
// product's cache is sure to hold only what came before the grant, which on a slow API server is more than the
// tolerance ago.
func (j *judge) overLimit(s stamp, machine *clusterv1.Machine, others map[string]slot, name string, budget budgetAt) string {
	alreadyDown, waited := j.alreadyDown(s, machine.Name), j.sinceGrant(s, machine.Name)
	looks := j.since(s.seen.Add(-min(max(waited, j.tolerance), grantTolerances*j.tolerance)), s)
	objection := throughout(j.around(s), func(m moment) string {
		g, limit, limited := budget(m)
		if !limited {
			return ""
		}
		return throughout(looks, func(look moment) string { return look.pastLimit(g, name, limit, machine, others, alreadyDown) })
	})
	if objection == "" {
		return ""
	}
	return fmt.Sprintf("%s; granted %s before", objection, waited.Round(time.Millisecond))
}

// sinceGrant is how long the Machine had held its slot at a start, or 0 if it held none.
func (j *judge) sinceGrant(s stamp, machine string) (waited time.Duration) {
	before := j.justBefore(s)
	for _, v := range slices.Backward(j.machines[machine]) {
		if !before.shows(v.stamp) {
			continue
		}
		if !has(v.object.Labels, rebootv1.InProgressLabel) {
			break
		}
		waited = max(waited, s.seen.Sub(v.seen))
	}
	return waited
}

// pastLimit judges a start against one budget, with the members' health at this moment.
// A Machine that remediation reboots counts only as unavailable.
func (m moment) pastLimit(g group, name string, limit int, machine *clusterv1.Machine, others map[string]slot, alreadyDown bool) string {
	underWay, down, healthy := []string{machine.Name}, []string{machine.Name}, 0
	for _, member := range g.members {
		then := m.machine(member.Name)
		switch other, working := others[member.Name]; {
		case member.Name == machine.Name:
		case working && !other.remedy:
			underWay, down = append(underWay, member.Name), append(down, member.Name)
		case !working && then != nil && m.healthy(then):
			healthy++
		default:
			down = append(down, member.Name)
		}
	}
	if len(underWay) > limit {
		return fmt.Sprintf("so that %v were under way in %s, whose limit is %d", underWay, name, limit)
	}
	if !alreadyDown && g.desired-healthy > limit {
		return fmt.Sprintf("so that %d of %d were healthy in %s, whose limit is %d; unavailable: %v", healthy, g.desired, name, limit, down)
	}
	return ""
}

// alreadyDown reports whether the start took nothing from the healthy. It looks only backwards, and not at our
// own cordon, or the start's own effects would excuse it.
func (j *judge) alreadyDown(s stamp, name string) bool {
	return sometime(j.around(s), func(m moment) bool {
		machine := m.machine(name)
		return machine != nil && !m.time.After(s.seen) && !cordonedByUs(m.nodeOf(machine)) &&
			(!m.healthy(machine) || !ready(m.nodeOf(machine)))
	})
}

// withoutSlot objects to work on a Machine that was never admitted, which no budget would count.
func (j *judge) withoutSlot(s stamp, machine string) string {
	if sometime(j.around(s), func(m moment) bool { return len(m.working(machine)) > 0 }) {
		return ""
	}
	return "although no MachineReboot held a slot for it"
}

func (j *judge) quorumAtRisk(s stamp, machine *clusterv1.Machine, others map[string]slot) string {
	if !isControlPlane(machine) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if isControlPlane(others[name].machine) {
			return "while control-plane Machine " + name + " was under way"
		}
	}
	return throughout(j.around(s), func(m moment) string {
		g := m.groupOf(machine)
		if len(g.members) < g.desired || len(g.members) < 3 && !m.allowsOutage(machine) {
			return fmt.Sprintf("in a control plane of %d Machines, %d desired", len(g.members), g.desired)
		}
		for _, member := range g.members {
			if member.Name != machine.Name && !m.healthy(member) {
				return "while control-plane Machine " + member.Name + " was not healthy"
			}
		}
		return ""
	})
}
