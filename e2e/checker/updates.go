package checker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// update judges the creation of a pod that applies profiles. The other jobs only finish or take back what it began,
// and may run at any hour.
func (j *judge) update(s stamp, pod *corev1.Pod) []Violation {
	o := order{stamp: s, node: pod.Spec.NodeName}
	f := findings{machine: j.machineOn(o.node), act: "was updated"}
	f.add(Once, j.appliedBefore(s, pod))
	note, found := j.intentBehind(s, f.machine, jobOf(pod).ID)
	if !found {
		f.add(Once, "although its Machine named no such update")
		return f.list
	}
	f.add(NoHarm, throughout(j.around(s), func(m moment) string { return m.stopped(note.Wanted.Changed) }))

	action := note.action()
	if action == rebootv1.HostNone {
		f.add(Window, j.heldBack(s, f.machine, note.Wanted.Changed))
		return f.list
	}
	f.act += ", with the action " + string(action) + ","
	f.add(Budget, j.withoutSlot(s, f.machine))
	f.add(Window, j.outsideWindow(s, f.machine, j.around(s)))
	f.add(NoHarm, j.unshielded(o, f.machine))
	if action != rebootv1.HostRestart {
		f.add(Drained, j.undrained(o, f.machine))
		f.add(Drained, j.budgetBypassed(o, f.machine))
	}
	return f.list
}

// tainted judges a profile's new NoExecute taint, which needs no pod and heeds no PodDisruptionBudget.
func (j *judge) tainted(s stamp, node *corev1.Node, taint string) []Violation {
	if j.wroteByHand(node) {
		return nil
	}
	f := findings{machine: j.machineOn(node.Name), act: "was tainted " + taint}
	f.add(Budget, j.withoutSlot(s, f.machine))
	f.add(Drained, j.undrained(order{stamp: s, node: node.Name}, f.machine))
	return f.list
}

// intentBehind finds what the Machine said of an update, which is written down before its pod exists.
func (j *judge) intentBehind(s stamp, name, id string) (note hostNote, found bool) {
	for _, m := range j.around(s) {
		if machine := m.machine(name); machine != nil {
			if n := hostNoteOn(machine); n.Wanted != nil && n.Update != nil && n.Update.ID == id {
				note, found = n, true
			}
		}
	}
	return note, found
}

func (j *judge) appliedBefore(s stamp, pod *corev1.Pod) string {
	for _, versions := range j.pods {
		if slices.ContainsFunc(versions, func(v version[*corev1.Pod]) bool {
			return v.revision < s.revision && v.object.UID != pod.UID && v.object.Spec.NodeName == pod.Spec.NodeName &&
				applies(v.object) && jobOf(v.object).ID == jobOf(pod).ID
		}) {
			return fmt.Sprintf("by a second pod for the update %q", jobOf(pod).ID)
		}
	}
	return ""
}

// stopped names one of the revisions that has failed, and that nobody has since asked to try again.
func (m moment) stopped(revisions map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(revisions)) {
		profile := m.profiles.at(m, name)
		if profile == nil {
			continue
		}
		for _, failure := range rolloutOf(profile).Failed {
			if failure.Revision == revisions[name] && !m.retried(profile, failure.At) {
				return fmt.Sprintf("with revision %s of HostProfile %s, which had failed", failure.Revision, name)
			}
		}
	}
	return ""
}

func (m moment) retried(profile *rebootv1.HostProfile, failedAt time.Time) bool {
	text, asked := profile.Annotations[rebootv1.RetryAtAnnotation]
	// A spelling that only the product reads raises no alarm.
	t, err := time.Parse(time.RFC3339, text)
	return asked && (err != nil || !t.After(m.time.Add(m.tolerance)) && !t.Before(failedAt.Truncate(time.Second)))
}

// heldBack objects to what stops even a change that needs no window.
func (j *judge) heldBack(s stamp, name string, changed map[string]string) string {
	return throughout(j.around(s), func(m moment) string {
		machine := m.machine(name)
		if machine == nil {
			return ""
		}
		if objection := m.pausedOrHeld(machine, changed); objection != "" {
			return objection
		}
		if m.frozen(machine, s.seen.Add(-j.tolerance)) == "" {
			return ""
		}
		return m.frozen(machine, s.seen)
	})
}

func (m moment) pausedOrHeld(machine *clusterv1.Machine, changed map[string]string) string {
	node := m.nodeOf(machine)
	switch {
	case m.paused(machine):
		return "while Cluster API was paused for it"
	case slices.ContainsFunc(m.policiesOf(machine), func(p *rebootv1.RebootPolicy) bool { return p.Spec.Paused }):
		return "while its RebootPolicy was paused"
	case slices.ContainsFunc(m.profiles.all(m), func(p *rebootv1.HostProfile) bool { return p.Spec.Paused && has(changed, p.Name) }):
		return "while its HostProfile was paused"
	case len(m.inherited(machine, rebootv1.HoldAnnotation)) > 0, node != nil && has(node.Annotations, rebootv1.HoldAnnotation):
		return "while it was held"
	default:
		return ""
	}
}
