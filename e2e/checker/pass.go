package checker

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const everyGroup = "the whole Cluster"

// passName is empty for a record, which may be nil, that no RollingReboot asked for.
func passName(record *rebootv1.MachineReboot) string {
	if record == nil || record.Labels[rebootv1.TriggerLabel] != rebootv1.TriggerRollingReboot {
		return ""
	}
	return record.Annotations[rebootv1.RollingRebootAnnotation]
}

// samePass tells a pass from a later one of the same name by its time.
func samePass(a, b *rebootv1.MachineReboot) bool {
	return passName(a) != "" && passName(a) == passName(b) &&
		a.Annotations[rebootv1.TriggeredAtAnnotation] == b.Annotations[rebootv1.TriggeredAtAnnotation]
}

func (m moment) passOf(record *rebootv1.MachineReboot) *rebootv1.RollingReboot {
	return m.passes.at(m, passName(record))
}

// targetGroup names the group of a pass as groupName does. It is empty for a spelling that only the product reads.
func targetGroup(pass *rebootv1.RollingReboot) string {
	name := strings.ToLower(strings.TrimSpace(pass.Spec.Target.Name))
	switch kind := strings.ToLower(strings.TrimSpace(pass.Spec.Target.Kind)); {
	case kind == "cluster":
		return everyGroup
	case kind == "machinedeployment":
		return "MachineDeployment " + name
	case kind == "machinepool":
		return "MachinePool " + name
	case strings.HasSuffix(kind, "controlplane"):
		return "the control plane"
	default:
		return ""
	}
}

func covers(pass *rebootv1.RollingReboot, machine *clusterv1.Machine) bool {
	cluster, labelled := pass.Labels[clusterv1.ClusterNameLabel]
	return machine != nil && (!labelled || cluster == machine.Spec.ClusterName) && selects(pass.Spec.Selector, machine.Labels) &&
		slices.Contains([]string{"", everyGroup, groupName(machine)}, targetGroup(pass))
}

// overrides reports whether the record, or a pass over its Machine that it is part of, sets a restriction aside.
func (m moment) overrides(record *rebootv1.MachineReboot, o rebootv1.Override) bool {
	pass := m.passOf(record)
	return record.Overrides(o) || pass != nil && pass.Overrides(o) && covers(pass, m.machine(record.Spec.MachineName))
}

func overrides(moments []moment, record *rebootv1.MachineReboot, o rebootv1.Override) bool {
	return sometime(moments, func(m moment) bool { return m.overrides(record, o) })
}

func (c *Checker) passChanged(s stamp, before, after *rebootv1.RollingReboot) {
	if before != nil && after != nil && before.UID == after.UID && before.Phase() != rebootv1.RollingRunning && c.runsHere(after) {
		c.note(s, func() []Violation { return c.passStart(s, after) })
	}
}

func (h *history) runsHere(pass *rebootv1.RollingReboot) bool {
	return pass.Labels[clusterv1.ClusterNameLabel] == h.cluster && pass.Phase() == rebootv1.RollingRunning && pass.DeletionTimestamp == nil
}

func (j *judge) passStart(s stamp, pass *rebootv1.RollingReboot) []Violation {
	f := findings{machine: "RollingReboot " + pass.Name, act: "began to run"}
	before := j.justBefore(s)
	for _, other := range before.passes.all(before) {
		own, theirs := targetGroup(pass), targetGroup(other)
		if j.runsHere(other) && (own == everyGroup || theirs == everyGroup || own != "" && own == theirs) {
			f.add(Budget, "while RollingReboot "+other.Name+" was running over the same Machines")
		}
	}
	return f.list
}

// unwantedByPass objects to a start in the name of a pass that does not, or no longer, ask for it.
func (j *judge) unwantedByPass(s start, machine *clusterv1.Machine) string {
	if passName(s.record) == "" {
		return ""
	}
	return throughout(j.around(s.stamp), func(m moment) string {
		pass, node := m.passOf(s.record), m.nodeOf(machine)
		prefix := "for RollingReboot " + passName(s.record) + ", which "
		switch {
		case pass == nil || pass.CancelRequested():
			return prefix + "was cancelled or deleted"
		case pass.Phase() != rebootv1.RollingRunning:
			return prefix + "was " + string(pass.Phase())
		case !covers(pass, m.machine(machine.Name)):
			return prefix + "does not select it"
		case pass.Spec.UntilKernel == "" && pass.Spec.BootedBefore != nil && node != nil && node.CreationTimestamp.Sub(pass.Spec.BootedBefore.Time) > j.tolerance:
			return prefix + "is older than its Node"
		default:
			return ""
		}
	})
}

func (j *judge) whilePassPaused(s start) string {
	// A moment before the pass was running excuses nothing.
	running := slices.DeleteFunc(j.around(s.stamp), func(m moment) bool {
		return m.passOf(s.record) == nil || m.passOf(s.record).Phase() != rebootv1.RollingRunning
	})
	return throughout(running, func(m moment) string {
		if m.passOf(s.record).Spec.Paused {
			return "while RollingReboot " + passName(s.record) + " was paused"
		}
		return ""
	})
}

func (j *judge) twiceInPass(o order, machine string) string {
	record := j.issuer(o, machine)
	if passName(record) == "" {
		return ""
	}
	for _, earlier := range j.orders {
		if earlier.node == o.node && earlier.bootID != o.bootID && earlier.seen.Before(o.seen) && samePass(record, j.issuer(earlier, machine)) {
			return fmt.Sprintf("in boot %q for RollingReboot %s, which had already ended boot %q", o.bootID, passName(record), earlier.bootID)
		}
	}
	return ""
}

// leftTaints finds the early taint on Nodes that no pass has yet to take.
func leftTaints(now moment) []Violation {
	var found []Violation
	for _, machine := range now.clusterMachines() {
		node := now.nodeOf(machine)
		if node == nil || machine.DeletionTimestamp != nil || now.paused(machine) ||
			!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == rebootv1.PendingTaint }) {
			continue
		}
		if !slices.ContainsFunc(now.passes.all(now), func(pass *rebootv1.RollingReboot) bool { return now.mayTaint(pass, machine) }) {
			found = append(found, Violation{Promise: NoTrace, Machine: machine.Name,
				Detail: "is not waiting for its turn in a running pass, but its Node has our taint " + rebootv1.PendingTaint})
		}
	}
	return found
}

func (m moment) mayTaint(pass *rebootv1.RollingReboot, machine *clusterv1.Machine) bool {
	if !m.runsHere(pass) || pass.Spec.Paused || pass.Spec.Cancel || !ptr.Deref(pass.Spec.EarlyTaint, true) || !covers(pass, machine) {
		return false
	}
	turns := slices.DeleteFunc(m.recordsOf(machine.Name), func(r *rebootv1.MachineReboot) bool { return passName(r) != pass.Name })
	return len(turns) == 0 || slices.ContainsFunc(turns, func(r *rebootv1.MachineReboot) bool {
		return !r.Phase().Finished() && r.Phase() != rebootv1.PhaseRebooting && r.Phase() != rebootv1.PhaseVerifying
	})
}

// silentPasses finds unfinished passes that do not say what they wait on. One with no target has no Cluster yet.
func silentPasses(now moment) []Violation {
	var found []Violation
	for _, pass := range now.passes.all(now) {
		if cluster, labelled := pass.Labels[clusterv1.ClusterNameLabel]; labelled && cluster != now.cluster || pass.Phase().Finished() {
			continue
		}
		f := findings{machine: "RollingReboot " + pass.Name, act: "is " + string(pass.Phase()) + " and does not say"}
		if c := meta.FindStatusCondition(pass.Status.Conditions, rebootv1.ReadyCondition); c == nil || c.Message == "" {
			f.add(AReason, "on what it waits")
		} else if c.Reason == rebootv1.ScheduledReason && !dateAndTime.MatchString(c.Message) {
			f.add(AReason, "until when")
		}
		found = append(found, f.list...)
	}
	return found
}
