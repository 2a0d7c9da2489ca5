package simulation

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// maxFailures is the default for a group, which these worlds keep. A pass stops at its first failure.
const maxFailures = 2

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
	o.w.counts["reasons checked: "+ready.Reason]++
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
	case rebootv1.ClusterUnreachableReason:
		so = so || o.w.unreachable()
	case rebootv1.MachineNotReadyReason:
		node := o.w.api.nodes.get(l.name)
		so = so || l.deleting.holds || l.marked.holds || node == nil || !isReady(node)
	case rebootv1.RolloutInProgressReason:
		so = so || o.changing(l.group)
	case rebootv1.TooManyFailuresReason:
		setbacks := o.setbacksIn(l.group)
		so = setbacks >= maxFailures || (setbacks > 0 && l.group.passes > 0)
	case rebootv1.DrainBlockedReason, rebootv1.MethodUnavailableReason:
		// In these worlds only an undo gives them.
	default:
		so = false
	}
	if !so {
		o.breach(aReason, "%s waits until %v for what is not so: %s: %s", record.Name, until, ready.Reason, ready.Message)
	}
	o.require(meta.IsStatusConditionFalse(o.w.api.machines.get(l.name).Status.Conditions, rebootv1.RebootAllowedCondition),
		aReason, "waits", l, "and its Machine does not say so")
}

// changing reports whether Cluster API has a Machine of the group to add, remove or replace.
func (o *oracle) changing(g *group) bool {
	members := g.members()
	return len(members) != g.desired || slices.ContainsFunc(members, func(h *host) bool { return h.template != g.template || o.of(h.name).deleting.holds })
}

// noteSetback does not wait for the phase Failed: the manager counts a failure first, and may never get to write that.
func (o *oracle) noteSetback(l *ledger, old *rebootv1.MachineReboot, is rebootv1.Phase) {
	switch {
	case is == rebootv1.PhaseRebooting:
		l.setbacks[old.UID]++
	case is == rebootv1.PhaseFailed:
		l.setbacks[old.UID] = max(l.setbacks[old.UID], 1)
	case is == rebootv1.PhaseSucceeded && old.Phase().Issued() && o.latestClock.Sub(l.commit.decided) < bootSeconds*time.Second:
		l.setbacks[old.UID] = max(l.setbacks[old.UID]-1, 0)
	}
}

func (o *oracle) setbacksIn(g *group) (n int) {
	for _, h := range o.w.hosts {
		if h.group == g {
			for _, setbacks := range o.of(h.name).setbacks {
				n += setbacks
			}
		}
	}
	return n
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
