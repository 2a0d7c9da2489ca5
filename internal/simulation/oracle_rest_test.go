package simulation

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// checkReasons is for a moment at which the manager has caught up, and waits.
func (o *oracle) checkReasons(now time.Time) {
	for i := range o.w.api.records.items {
		record := &o.w.api.records.items[i]
		l := o.of(record.Spec.MachineName)
		if record.Phase().Finished() {
			continue
		}
		ready := meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition)
		if ready == nil || ready.Reason == "" || ready.Message == "" {
			o.breach(aReason, "%s waits, and does not say on what", record.Name)
		} else if record.Phase() == rebootv1.PhasePending && o.w.api.machines.get(l.name) != nil && !l.granted.holds && !o.w.openRecord(l.host).Phase().UnderWay() {
			o.checkWait(now, l, record, ready)
		}
	}
}

func (o *oracle) checkWait(now time.Time, l *ledger, record *rebootv1.MachineReboot, ready *metav1.Condition) {
	o.w.counts["reasons checked"]++
	r, until := o.w.rules, record.Status.WaitingUntil
	// A back-off shows the reason for the undo, which may be over by now.
	so := until != nil && until.Add(time.Second).After(now)
	switch ready.Reason {
	case rebootv1.OutsideWindowReason, rebootv1.FrozenReason:
		if so && !strings.Contains(ready.Message, "next try") {
			so = r.allow(until.Time, until.Time) && (ready.Reason == rebootv1.FrozenReason) == r.frozen(now, now)
		}
		so = so || (until == nil && o.tooSlow() != "")
	case rebootv1.HeldReason:
		so = so || r.Held
	case rebootv1.PausedReason:
		so = so || r.Paused
	case rebootv1.PolicyRemovedReason:
		so = so || r.Removed
	case rebootv1.BudgetExhaustedReason, rebootv1.ControlPlaneUnsafeReason:
		so = so || r.Limit == 0 || o.count(nil, func(other *ledger) bool {
			return other.granted.holds || !other.machineFit.holds || !other.nodeFit.holds
		}) > 0 || o.count(nil, func(other *ledger) bool { return !other.deleting.holds }) < o.desired()
	default:
		so = ready.Reason != string(rebootv1.PhasePending)
	}
	if !so {
		o.breach(aReason, "%s waits until %v for what is not so: %s: %s", record.Name, until, ready.Reason, ready.Message)
	}
	o.require(meta.IsStatusConditionFalse(o.w.api.machines.get(l.name).Status.Conditions, rebootv1.RebootAllowedCondition),
		aReason, "waits", l, "and its Machine does not say so")
}

// tooSlow names a record of a reboot that took longer than any window lasts, if there is one.
func (o *oracle) tooSlow() string {
	open := time.Duration(o.w.rules.Closes-o.w.rules.Opens) * time.Hour
	for i := range o.w.api.records.items {
		record := &o.w.api.records.items[i]
		if took := record.Status.DurationSeconds; took != nil && time.Duration(*took)*time.Second >= open {
			return record.Name
		}
	}
	return ""
}

func (o *oracle) desired() (n int) {
	for _, g := range o.w.groups {
		n += g.desired
	}
	return n
}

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
			for key, value := range marks {
				o.require(!isMark(key, value) || key == rebootv1.LastBootAnnotation, noTrace, "keeps", l, key)
			}
		}
		o.require(len(machine.Spec.ReadinessGates) == 0, noTrace, "keeps", l, "a readiness gate")
		o.require(len(node.Labels)+len(node.Annotations)+len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable, noTrace, "keeps", l, "a mark on its Node")
		o.require(isShielded(machine) == l.theirShield, noTrace, "has lost", l, "someone else's shield")
		o.require(!meta.IsStatusConditionFalse(machine.Status.Conditions, rebootv1.InServiceCondition) &&
			!meta.IsStatusConditionFalse(machine.Status.Conditions, rebootv1.RebootAllowedCondition), aReason, "is done", l, "and its conditions say otherwise")
	}
}
