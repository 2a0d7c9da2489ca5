package simulation

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// The promises, and that work comes to an end.
const (
	budget    = "Budget"
	window    = "Window"
	once      = "Once"
	drained   = "Drained"
	quorum    = "Quorum"
	noTrace   = "No trace"
	noHarm    = "No harm"
	aReason   = "A reason"
	finishing = "Finishing"
)

const etcdCondition = "EtcdMemberHealthy"

type breach struct{ promise, detail string }

// oracle judges the managers by what is really so. Its files import nothing of the product but the API.
type oracle struct {
	w       *world
	ledgers map[string]*ledger
	// editions are all the rules that there have been.
	editions []edition
	// covered has the records that were made under the policy.
	covered map[string]bool
	// latestClock is the latest time that any manager's clock has shown to a decision.
	latestClock time.Time
	// clocksOff means that some clock has been wrong or has stepped.
	clocksOff bool
}

// basis is what one write rests on. No check and write are one act across objects, so a write is in order if what it
// needs has been so at some moment since the look that led to it began.
type basis struct {
	// since is the version at which the look began, and the others those of two caches, if it used them.
	since, nodesSince, recordsSince int
	// decided and sent are by the manager's own clock.
	decided, sent time.Time
}

// fact is something that is so or not, and the version at which that last changed.
type fact struct {
	holds   bool
	changed int
}

func (f *fact) set(holds bool, version int) {
	if f.holds != holds {
		f.holds, f.changed = holds, version
	}
}

func (f fact) atTimes(since int) bool    { return f.holds || f.changed > since }
func (f fact) throughout(since int) bool { return f.holds && f.changed <= since }

// ledger is what the oracle knows of one host.
type ledger struct {
	*host
	// machineFit and nodeFit together are what the budget calls healthy.
	machineFit, nodeFit, componentsUp                    fact
	cordoned, empty, shielded, deleting, marked, granted fact
	// working is from the confirmation of a grant until its label goes, and failed while that reboot is Failed.
	working, failed fact
	// grantedAt is the version at which the Machine last got its label.
	grantedAt int

	// commit is the basis of the last point of no return, and sent all the orders that have left a manager.
	commit basis
	sent   []order
	// outage is the boot that our signal has ended, until the Machine shows a later one as healthy.
	outage string
	// served has the records that have ended a boot, and asks counts those that people could have caused.
	served map[string]bool
	asks   int
	// owed is a boot that must have ended by the end.
	owed string
	// latestTime is the latest that a request by time has named, or a manager's clock has shown to a write of a record.
	latestTime time.Time
	// setbacks counts, for each record, the orders that have not ended in a success within the boot's timeout.
	setbacks map[types.UID]int

	theirCordon, theirShield bool
	// tornUp lasts from the removal of a record by force until its stand-in has found the order. takenOver means that
	// the order went before that, or that a person has deleted the record of a failure.
	tornUp, takenOver bool
}

func newOracle(w *world) *oracle {
	return &oracle{w: w, ledgers: map[string]*ledger{}, covered: map[string]bool{}}
}

func (o *oracle) breach(promise, format string, args ...any) {
	if o.w.broken == nil {
		o.w.broken = &breach{promise: promise, detail: fmt.Sprintf(format, args...)}
		o.w.log("BROKEN", promise+": "+o.w.broken.detail)
	}
}

func (o *oracle) require(kept bool, promise, act string, l *ledger, otherwise string) {
	if !kept {
		o.breach(promise, "%s %s %s", l.name, act, otherwise)
	}
}

func (o *oracle) of(name string) *ledger {
	if o.ledgers[name] == nil {
		o.ledgers[name] = &ledger{host: o.w.host(name), served: map[string]bool{}, setbacks: map[types.UID]int{}}
	}
	return o.ledgers[name]
}

// refresh follows every change to a host, its Machine or its Node.
func (o *oracle) refresh(h *host) {
	o.w.version++
	l, now := o.of(h.name), o.w.version
	machine, node := o.w.api.machines.get(h.name), o.w.api.nodes.get(h.name)
	if machine == nil {
		machine = &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}
	}
	if hasSlot(machine) && !l.granted.holds {
		l.grantedAt = now
	}
	l.granted.set(hasSlot(machine), now)
	l.working.set(l.working.holds && hasSlot(machine), now)
	l.deleting.set(machine.DeletionTimestamp != nil, now)
	l.marked.set(isCondemned(machine), now)
	l.shielded.set(isShielded(machine), now)
	l.machineFit.set(isAvailable(machine) && !l.deleting.holds && !l.marked.holds && !l.working.holds &&
		!meta.IsStatusConditionFalse(machine.Status.Conditions, etcdCondition), now)
	l.cordoned.set(node != nil && node.Spec.Unschedulable, now)
	l.nodeFit.set(node != nil && isReady(node) && !node.Spec.Unschedulable, now)
	l.empty.set(h.workload == nil, now)
	l.componentsUp.set(!h.componentsDown, now)
	if info := machine.Status.NodeInfo; info != nil && info.BootID > l.outage &&
		meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition) {
		l.outage = ""
	}
}

// notice takes in a change to anything but a Machine or a Node.
func (o *oracle) notice(changed metav1.Object) {
	switch object := changed.(type) {
	case *rebootv1.MachineReboot:
		if _, known := o.covered[object.Name]; o.w.api.records.get(object.Name) == nil {
			delete(o.covered, object.Name)
		} else if !known {
			o.covered[object.Name] = !o.everRemoved()
		}
	case *corev1.Pod:
		o.lookForOrder(o.of(object.Spec.NodeName))
	case *rebootv1.RollingReboot:
		if object.Phase() == rebootv1.RollingFailed {
			for _, h := range o.w.hosts {
				if h.group.name == object.Spec.Target.Name {
					o.of(h.name).owed = ""
				}
			}
		}
	}
}

// asked notes a request. One that is not binding may end with no reboot.
func (o *oracle) asked(h *host, binding bool) {
	l := o.of(h.name)
	l.asks++
	// A boot that has yet to be reported counts as the answer, and so does one that joined within the same second.
	node := o.w.api.nodes.get(h.name)
	if binding && node != nil && node.Status.NodeInfo.BootID == h.bootID() && node.CreationTimestamp.Time.Before(o.w.stamp().Time) {
		l.owed = h.bootID()
	}
}

// askedByTime notes a request that names the present second, and so is answered by a boot that began in it. If a
// clock was ahead, an earlier request or reboot may bear that second or a later one, and then passes for the answer.
func (o *oracle) askedByTime(h *host) {
	l, named := o.of(h.name), o.w.stamp().Time
	overtaken := o.clocksOff && !l.latestTime.Before(named)
	o.asked(h, !overtaken && h.bootedAt.Before(named))
	l.noteTime(named)
}

func (l *ledger) noteTime(t time.Time) {
	if t.After(l.latestTime) {
		l.latestTime = t
	}
}

func (o *oracle) gaveUp(record *rebootv1.MachineReboot) {
	o.of(record.Spec.MachineName).owed = ""
}

// tornUp is for a record that is removed by force, with all that it knew of its order.
func (o *oracle) tornUp(record *rebootv1.MachineReboot) {
	o.gaveUp(record)
	if record.Phase().UnderWay() {
		o.of(record.Spec.MachineName).tornUp = true
		o.lookForOrder(o.of(record.Spec.MachineName))
	}
}

func (o *oracle) lookForOrder(l *ledger) {
	if l.tornUp && len(l.ownPods()) == 0 {
		l.takeOver()
	}
}

func (l *ledger) takeOver() {
	l.takenOver, l.outage = true, ""
	for i := range l.sent {
		l.sent[i].disowned = true
	}
}

func hasSlot(machine *clusterv1.Machine) bool {
	return metav1.HasLabel(machine.ObjectMeta, rebootv1.InProgressLabel)
}

func isShielded(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation)
}

func isAvailable(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineAvailableCondition)
}

func isCondemned(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

func isReady(node *corev1.Node) bool {
	return node.Status.Conditions[0].Status == corev1.ConditionTrue
}
