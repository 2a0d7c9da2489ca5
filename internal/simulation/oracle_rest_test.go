package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// unfinished words the work that is left, if any.
func (o *oracle) unfinished() string {
	var left []string
	for i := range o.w.api.records.items {
		if record := &o.w.api.records.items[i]; !record.Phase().Finished() || len(record.Finalizers) > 0 {
			ready := cmp.Or(meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition), &metav1.Condition{Reason: "no reason"})
			left = append(left, fmt.Sprintf("%s is %s (%s)", record.Name, record.Phase(), ready.Reason))
		}
	}
	for i := range o.w.api.passes.items {
		if pass := &o.w.api.passes.items[i]; !pass.Phase().Finished() {
			left = append(left, pass.Name+" is "+string(pass.Phase()))
		}
	}
	return strings.Join(left, "; ")
}

// checkEnd is for a world in which all faults are over, and nothing more will happen.
func (o *oracle) checkEnd() {
	if left := o.unfinished(); left != "" {
		o.breach(finishing, "nothing more happens, but %s", left)
	}
	for i := range o.w.api.pods.items {
		o.breach(noTrace, "a pod is left on %s", o.w.api.pods.items[i].Spec.NodeName)
	}
	for _, h := range o.w.hosts {
		l, machine, node := o.of(h.name), o.w.api.machines.get(h.name), o.w.api.nodes.get(h.name)
		if machine == nil {
			continue
		}
		o.require(l.owed != h.bootID(), finishing, "was to be rebooted", l, "and never was")
		for _, marks := range []map[string]string{machine.Labels, machine.Annotations} {
			for _, key := range slices.Sorted(maps.Keys(marks)) {
				o.require(!isMark(key, marks[key]) || key == rebootv1.LastBootAnnotation, noTrace, "keeps", l, key)
			}
		}
		o.require(len(machine.Spec.ReadinessGates) == 0, noTrace, "keeps", l, "a readiness gate")
		o.require(len(node.Labels)+len(node.Annotations)+len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable, noTrace, "keeps", l, "a mark on its Node")
		o.require(isShielded(machine) == l.theirShield, noTrace, "has lost", l, "someone else's shield")
		o.require(!meta.IsStatusConditionFalse(machine.Status.Conditions, rebootv1.InServiceCondition) &&
			!meta.IsStatusConditionFalse(machine.Status.Conditions, rebootv1.RebootAllowedCondition), aReason, "is done", l, "and its conditions say otherwise")
	}
}
