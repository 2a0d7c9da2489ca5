package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// order is a pod that has left a manager.
type order struct {
	record   *rebootv1.MachineReboot
	pod      string
	deadline time.Time
	// disowned means that it was out, or was sent, while a person had taken the node over.
	disowned bool
}

func (o *oracle) noteClock(b basis) {
	if b.decided.After(o.latestClock) {
		o.latestClock = b.decided
	}
}

// checkDisruption is for a cordon, an eviction or an order. The window counts when the request leaves the manager:
// one that is on its way cannot be called back.
func (o *oracle) checkDisruption(b basis, act string, record *rebootv1.MachineReboot) *ledger {
	l := o.of(record.Spec.MachineName)
	o.checkRules(b.since, b.sent, act, l, record)
	o.require(o.atTimes(b.since, func(e edition) bool { return !e.Held }), window, act, l, "under a hold")
	o.require(!record.CancelRequested(), once, act, l, "for a request that was cancelled")
	o.require(l.working.atTimes(b.since), budget, act, l, "with no slot")
	o.require(l.shielded.atTimes(b.since), noHarm, act, l, "with no shield from health checks")
	return l
}

func (o *oracle) evicts(b basis, record *rebootv1.MachineReboot) {
	l := o.checkDisruption(b, "had pods evicted", record)
	o.require(l.cordoned.atTimes(b.since), drained, "had pods evicted", l, "while it was not cordoned")
}

func (o *oracle) orders(b basis, record *rebootv1.MachineReboot, pod *corev1.Pod) {
	const act = "was told to reboot"
	l, deadline := o.checkDisruption(b, act, record), deadlineOf(pod)
	o.require(record.Phase() == rebootv1.PhaseRebooting, once, act, l, "before the point of no return was stored")
	o.require(o.atTimes(l.commit.since, func(e edition) bool { return e.allow(l.commit.decided, deadline.Add(-time.Nanosecond)) }),
		window, act, l, "with a deadline past its window")
	o.require(l.cordoned.atTimes(b.since) && l.empty.atTimes(b.since), drained, act, l, "while it was not cordoned and empty")
	o.require(!l.marked.throughout(b.since), noHarm, act, l, "although a health check had marked it")
	o.checkQuorum(b.since, b.since, act, l)
	if l.group.name == controlPlane {
		o.w.counts["orders to the control plane"]++
		o.require(o.count(l.group, func(other *ledger) bool {
			return other != l && !other.deleting.holds && !other.componentsUp.atTimes(b.since)
		}) == 0, quorum, act, l, "while another member's etcd was down")
	}
	l.sent = append(l.sent, order{record: record, pod: pod.Name, deadline: deadline, disowned: l.takenOver})
}

func deadlineOf(pod *corev1.Pod) (deadline time.Time) {
	for _, arg := range pod.Spec.Containers[0].Args {
		if text, found := strings.CutPrefix(arg, "--deadline="); found {
			deadline, _ = time.Parse(time.RFC3339, text) // One that cannot be read has long passed.
		}
	}
	return deadline
}

// signalled is the moment at which a host really goes down for us.
func (o *oracle) signalled(h *host, pod *corev1.Pod) {
	const act = "was signalled"
	l, deadline := o.of(h.name), deadlineOf(pod)
	obeyed := l.sent[slices.IndexFunc(l.sent, func(sent order) bool { return sent.pod == pod.Name && sent.deadline.Equal(deadline) })]
	record := obeyed.record
	o.require(h.clock().Before(deadline), window, act, l, "after the order's deadline")
	o.require(record.Spec.BootID == h.bootID() && !l.served[record.Name], once, act, l, "in a boot that "+record.Name+" was not to end")
	l.served[record.Name] = true
	o.require(len(l.served) <= l.asks, once, act, l, "more often than anybody asked")
	o.w.counts["reboots"]++
	// With clocks that disagree, a manager may rightly have taken this order for expired.
	if !o.latestClock.Before(deadline) {
		o.w.counts["limits: an order outlived its deadline on a slow clock"]++
		return
	}
	if !obeyed.disowned {
		l.outage = h.bootID()
		o.require(l.deleting.holds || (l.working.holds && l.shielded.holds), noHarm, act, l, "with no slot or no shield")
	}
}

// atRisk reports whether the node is down by our signal, or an order may yet take it down.
func (o *oracle) atRisk(l *ledger, stillDown bool) bool {
	return !l.deleting.holds && (stillDown || slices.ContainsFunc(l.sent, func(sent order) bool {
		return !sent.disowned && sent.record.Spec.BootID == l.bootID() && o.latestClock.Before(sent.deadline)
	}))
}

func (o *oracle) nodeWritten(b basis, record *rebootv1.MachineReboot, old, node *corev1.Node) {
	l := o.of(node.Name)
	owner := old.Annotations[rebootv1.CordonedByAnnotation]
	switch was, is := old.Spec.Unschedulable, node.Spec.Unschedulable; {
	case is && !was:
		o.checkDisruption(b, "was cordoned", record)
	case was && !is:
		o.require(!l.theirCordon, noTrace, "was uncordoned", l, "although someone else had cordoned it")
		o.require(!l.deleting.throughout(b.since), noTrace, "was uncordoned", l, "while its Machine was being deleted")
		o.require(!o.atRisk(l, l.outage == old.Status.NodeInfo.BootID), drained, "was uncordoned", l, "while our order could still take it down")
	case is && owner != "" && node.Annotations[rebootv1.CordonedByAnnotation] == "" && !l.deleting.holds:
		o.require(l.takenOver || o.abandoned(owner), noTrace, "was left cordoned", l, "although nobody had taken it over")
		o.w.counts["cordons left to a person"]++
		l.theirCordon = true
		o.w.after(time.Minute, func() { occasion{world: o.w, at: l.host}.uncordon() })
	}
}

// abandoned reports whether a person has deleted the record of a failure.
func (o *oracle) abandoned(name string) bool {
	record := o.w.api.records.get(name)
	return record == nil || (record.DeletionTimestamp != nil && record.Phase() == rebootv1.PhaseFailed)
}

func (o *oracle) machineWritten(old, machine *clusterv1.Machine) {
	l := o.of(machine.Name)
	grantee := old.Annotations[rebootv1.GrantedToAnnotation]
	if hasSlot(old) && o.w.api.records.get(grantee) != nil && o.abandoned(grantee) && l.working.holds {
		l.takeOver()
	}
	if (hasSlot(old) && !hasSlot(machine)) || (isShielded(old) && !isShielded(machine)) {
		o.require(!o.atRisk(l, l.outage != ""), noHarm, "lost its slot or shield", l, "while it was down, or could go down, by our order")
	}
	o.require(slices.Equal(old.Finalizers, machine.Finalizers), noHarm, "got a finalizer", l, "that Cluster API would wait for")
	o.require(maps.Equal(theirs(old.Labels), theirs(machine.Labels)) && maps.Equal(theirs(old.Annotations), theirs(machine.Annotations)),
		noTrace, "had a label or annotation changed", l, "that is not ours")
}

func (o *oracle) condemned(h *host) {
	l := o.of(h.name)
	o.w.counts["Machines marked by the health check"]++
	o.require(l.outage == "", noHarm, "was marked by the health check", l, "during its planned reboot")
}

// isMark tells what the manager sets and must remove, by its key or by its value.
func isMark(key, value string) bool {
	return value == rebootv1.ShieldValue || (strings.HasPrefix(key, rebootv1.KeyPrefix) && !slices.Contains(rebootv1.UserAnnotations(), key))
}

func theirs(all map[string]string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, isMark)
	return kept
}
