package checker

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// act is a change that a promise speaks of. Its verdict waits until the other watches have caught up.
type act struct {
	stamp
	verdict func() []Violation
}

// judge holds what verdicts are drawn from.
type judge struct {
	*history
	byHand map[handiwork]bool
	// starts, orders, signals, removals and outcomes hold those seen so far, in order.
	starts   []start
	orders   []order
	signals  []order
	removals []removal
	outcomes []outcome
	// cycles counts, for each request, the power cycles that Metal3 has carried out.
	cycles map[request]int
	// cycledByHand holds the hosts on which a person asked for the latest, beside an order of ours that was done.
	cycledByHand map[types.UID]bool
}

func (c *Checker) note(s stamp, verdict func() []Violation) {
	c.unjudged = append(c.unjudged, act{stamp: s, verdict: verdict})
}

// findings collects the violations of one act.
type findings struct {
	machine, act string
	list         []Violation
}

// add does nothing if there is no objection.
func (f *findings) add(p Promise, objection string) {
	if objection != "" {
		f.list = append(f.list, Violation{Promise: p, Machine: f.machine, Detail: strings.TrimSpace(f.act + " " + objection)})
	}
}

func (c *Checker) recordChanged(s stamp, before, after *rebootv1.MachineReboot) {
	if deleted(before, after) {
		c.note(s, func() []Violation { return c.recordDeletion(s, before) })
	}
	if before == nil || after == nil || before.UID != after.UID {
		return
	}
	if before.Phase() == rebootv1.PhasePending && after.Phase().UnderWay() {
		begun := start{stamp: s, record: after}
		c.starts = append(c.starts, begun)
		c.note(s, func() []Violation { return c.start(begun) })
	}
	if ended := after.Phase(); before.Phase().UnderWay() && ended != before.Phase() && (ended == rebootv1.PhaseFailed || ended == rebootv1.PhaseSucceeded) {
		c.outcomes = append(c.outcomes, outcome{stamp: s, record: after})
	}
	if before.Phase() != after.Phase() || before.Spec.BootID != after.Spec.BootID {
		c.note(s, func() []Violation { return c.recordStep(s, before, after) })
	}
}

func (c *Checker) machineChanged(s stamp, before, after *clusterv1.Machine) {
	if deleted(before, after) && before.Spec.ClusterName == c.cluster {
		c.note(s, func() []Violation { return c.machineDeletion(s, before) })
	}
	if before == nil || after == nil || before.UID != after.UID || after.Spec.ClusterName != c.cluster {
		return
	}
	if !markedForRemediation(before) && markedForRemediation(after) {
		c.note(s, func() []Violation { return c.remediation(s, after) })
	}
	if shieldedByOthers(before) && !shieldedByOthers(after) {
		c.note(s, func() []Violation { return c.takenFromOthers(s, after, after.Name, "shield") })
	}
	if pickedByOthers(before) && !pickedByOthers(after) {
		c.note(s, func() []Violation { return c.takenFromOthers(s, after, after.Name, "delete-machine annotation") })
	}
	if !has(before.Annotations, rebootv1.ReplaceAnnotation) && has(after.Annotations, rebootv1.ReplaceAnnotation) {
		c.note(s, func() []Violation { return c.replacement(s, after) })
	}
}

func (c *Checker) nodeChanged(s stamp, before, after *corev1.Node) {
	if before == nil || after == nil || before.UID != after.UID {
		return
	}
	if !cordonedByUs(before) && cordonedByUs(after) {
		c.note(s, func() []Violation { return c.cordon(s, after) })
	}
	if cordonedByUs(before) && !after.Spec.Unschedulable && !has(after.Annotations, rebootv1.CordonedByAnnotation) {
		c.note(s, func() []Violation { return c.uncordon(s, after) })
	}
	if awaitsAgent(after) && (!awaitsAgent(before) || has(after.Annotations, rebootv1.OrderAnnotation) && slipOn(before) != slipOn(after)) {
		c.note(s, func() []Violation { return c.readyForAgent(s, after) })
	}
	for _, taint := range evictingTaints(after) {
		if !slices.ContainsFunc(before.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == taint }) {
			c.note(s, func() []Violation { return c.tainted(s, after, taint) })
		}
	}
	if cordonedByOthers(before) && !cordonedByOthers(after) {
		c.note(s, func() []Violation { return c.takenFromOthers(s, after, c.machineOn(after.Name), "cordon") })
	}
}

func (c *Checker) podChanged(s stamp, before, after *corev1.Pod) {
	switch {
	case before == nil && after != nil && rebootsItsNode(after):
		if told := podOrder(s, after); !c.spent(told) {
			c.add(told)
			c.note(s, func() []Violation { return c.ordered(told) })
		}
	case before == nil && after != nil && isProbe(after):
		c.note(s, func() []Violation { return c.probe(s, after) })
	case after != nil && (before == nil || before.UID != after.UID) && applies(after):
		c.note(s, func() []Violation { return c.update(s, after) })
	case before == nil || before.Namespace == rebootv1.HostNamespace || before.Spec.NodeName == "":
	case after != nil && !evicted(before) && evicted(after):
		c.note(s, func() []Violation { return c.eviction(s, after) })
	case !evicted(before) && before.DeletionTimestamp == nil && (after == nil || after.DeletionTimestamp != nil):
		c.removals = append(c.removals, removal{stamp: s, pod: before})
	}
}

func (j *judge) start(s start) []Violation {
	machine := j.justBefore(s.stamp).machine(s.record.Spec.MachineName)
	if machine == nil {
		return nil
	}
	f := findings{machine: machine.Name, act: "started"}
	others := j.othersUnderWay(s.stamp, machine.Name)
	f.add(Quorum, j.quorumAtRisk(s.stamp, machine, others))
	if j.isRemedy(s.record) {
		return f.list
	}
	f.add(Once, j.undetected(s, machine))
	f.add(Once, j.unwantedByPass(s, machine))
	f.add(Budget, j.takenFromKured(s.stamp, machine))
	f.add(Budget, j.whilePassPaused(s))
	f.add(Budget, j.beforeSoak(s))
	if !overrides(j.around(s.stamp), s.record, rebootv1.OverrideBudget) {
		f.add(Budget, j.lockedByStranger(s.stamp))
		f.add(Budget, j.overBudget(s.stamp, machine, others))
		f.add(Budget, j.overClusterBudget(s.stamp, machine, others))
		f.add(Budget, j.besideAnotherGroup(s.stamp, machine, others))
		f.add(Budget, j.besideAnotherDomain(s.stamp, machine, others))
		f.add(Budget, j.afterTooManyFailures(s.stamp, machine))
	}
	if !overrides(j.around(s.stamp), s.record, rebootv1.OverrideGates) {
		f.add(Drained, j.protectedPods(s.stamp, machine.Status.NodeRef.Name, machine.Name, passesOver))
	}
	return f.list
}

func (j *judge) cordon(s stamp, node *corev1.Node) []Violation {
	f := findings{machine: j.machineOn(node.Name), act: "was cordoned"}
	f.add(Budget, j.withoutSlot(s, f.machine))
	f.add(Window, j.outsideWindow(s, f.machine, j.around(s)))
	return f.list
}

// eviction blames the product only on a node that it is working on: people and Cluster API evict too.
func (j *judge) eviction(s stamp, pod *corev1.Pod) []Violation {
	f := findings{machine: j.machineOn(pod.Spec.NodeName), act: "had pod " + pod.Namespace + "/" + pod.Name + " evicted"}
	machine := j.justBefore(s).machine(f.machine)
	if machine == nil || machine.DeletionTimestamp != nil || j.removedByHand(pod) || j.withoutSlot(s, f.machine) != "" {
		return nil
	}
	f.add(Window, j.outsideWindow(s, f.machine, j.around(s)))
	f.add(Drained, j.protectedPod(s, pod, f.machine))
	return f.list
}
