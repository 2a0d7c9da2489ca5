package simulation

import (
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

func (o *oracle) recordWritten(b basis, old, record *rebootv1.MachineReboot) {
	l, was, is := o.of(record.Spec.MachineName), old.Phase(), record.Phase()
	l.noteTime(b.decided)
	if was == is {
		return
	}
	o.noteSetback(l, old, is)
	o.require(!was.Finished(), once, "has a finished record", l, "that runs again")
	if was == rebootv1.PhaseFailed || is == rebootv1.PhaseFailed {
		l.failed.set(is == rebootv1.PhaseFailed, o.w.version+1)
	}
	l.tornUp = l.tornUp && !is.Issued()
	switch is {
	case rebootv1.PhasePreparing:
		o.started(b, l, record)
	case rebootv1.PhaseRebooting:
		l.commit = b
	case rebootv1.PhaseSucceeded:
		o.require(record.Spec.BootID != l.bootID(), once, "has a record that succeeded", l, "although its boot still runs")
		o.w.counts["requests that succeeded"]++
	case rebootv1.PhasePending:
		o.w.counts["undos from "+string(was)]++
	case rebootv1.PhaseFailed, rebootv1.PhaseCancelled:
		o.w.counts["records that became "+string(is)]++
	default:
	}
}

func (o *oracle) started(b basis, l *ledger, record *rebootv1.MachineReboot) {
	const act = "was started"
	o.require(l.granted.atTimes(b.since), budget, act, l, "with no slot")
	// A Machine that has lost its slot meanwhile is not under way, and checkDisruption lets nothing be done to it.
	if !l.granted.holds {
		return
	}
	o.checkRules(b.since, b.decided, act, l, record)
	// The caches have seen the grant, and so all that came before it on the same API server.
	machinesSince := min(l.grantedAt, b.since)
	o.checkGroup(b, machinesSince, l)
	o.checkCluster(b, machinesSince, l)
	o.checkQuorum(machinesSince, min(machinesSince, b.nodesSince), act, l)
	l.working.set(true, o.w.version+1)
	l.failed.set(false, o.w.version+1)
	l.tornUp, l.takenOver = false, false
	if o.count(nil, func(other *ledger) bool { return other.working.holds }) > 1 {
		o.w.counts["starts beside another reboot"]++
	}
	o.refresh(l.host)
}

func (o *oracle) checkRules(since int, at time.Time, act string, l *ledger, record *rebootv1.MachineReboot) {
	o.require(o.atTimes(since, func(e edition) bool { return e.allow(at, at) && (!e.Removed || !o.covered[record.Name]) }),
		window, act, l, "outside its window, in a freeze or with its policy removed, at "+at.Format(time.TimeOnly))
	o.require(o.atTimes(since, func(e edition) bool { return !e.Paused || e.Removed }), window, act, l, "under a paused policy")
}

// count is over one group, or over all if that is nil.
func (o *oracle) count(g *group, so func(*ledger) bool) (n int) {
	for _, h := range o.w.hosts {
		if (g == nil || h.group == g) && so(o.of(h.name)) {
			n++
		}
	}
	return n
}

// unavailable is the least that a group can have lacked, with one of its Machines or another's taken out. It is 0 if
// that Machine may have been unavailable already: the start then takes nothing away.
func (o *oracle) unavailable(b basis, machinesSince int, g *group, starting *ledger) int {
	nodesSince := min(machinesSince, b.nodesSince)
	if !starting.machineFit.throughout(machinesSince) || !starting.nodeFit.throughout(nodesSince) {
		return 0
	}
	desired := g.desired
	for _, e := range o.inForce(b.since) {
		desired = min(desired, e.desired[g])
	}
	return max(0, desired-o.count(g, func(l *ledger) bool {
		return l != starting && l.machineFit.atTimes(machinesSince) && l.nodeFit.atTimes(nodesSince)
	}))
}

func (o *oracle) checkGroup(b basis, machinesSince int, l *ledger) {
	g, limit := l.group, 0
	for _, policy := range o.inForce(b.since) {
		for _, sizes := range o.inForce(b.since) {
			limit = max(limit, policy.limit(g, sizes.desired[g]))
		}
	}
	underWay := o.count(g, func(other *ledger) bool { return other == l || other.working.holds })
	if down := o.unavailable(b, machinesSince, g, l); underWay > limit || down > limit {
		o.breach(budget, "%s was started, so that its group has %d under way and %d unavailable, with a limit of %d", l.name, underWay, down, limit)
	}
}

func (o *oracle) checkCluster(b basis, machinesSince int, l *ledger) {
	underWay, down := o.count(nil, func(other *ledger) bool { return other == l || other.working.holds }), 0
	for _, g := range o.w.groups {
		down += o.unavailable(b, machinesSince, g, l)
	}
	var beside []*ledger
	for _, h := range o.w.hosts {
		other := o.of(h.name)
		if other.working.holds && other.group != l.group && (l.group.name != controlPlane || !other.failed.atTimes(b.recordsSince)) {
			beside = append(beside, other)
		}
	}
	withControlPlane := func(other *ledger) bool { return other.group.name == controlPlane || l.group.name == controlPlane }
	o.require(!slices.ContainsFunc(beside, withControlPlane), budget, "was started", l, "although the control plane and workers never reboot together")
	o.require(o.atTimes(b.since, func(e edition) bool {
		if e.sharesCluster() {
			return max(underWay, down) <= e.ClusterLimit
		}
		return len(beside) == 0
	}), budget, "was started", l, "past the cluster's limit, or in another group's turn")
}

func (o *oracle) checkQuorum(machinesSince, nodesSince int, act string, l *ledger) {
	if l.group.name != controlPlane {
		return
	}
	o.require(o.count(l.group, func(other *ledger) bool { return other != l && other.working.holds }) == 0,
		quorum, act, l, "while another control-plane Machine was under way")
	healthy := o.count(l.group, func(other *ledger) bool {
		return other != l && other.machineFit.atTimes(machinesSince) && other.nodeFit.atTimes(nodesSince)
	})
	o.require(healthy >= l.group.desired-1, quorum, act, l, "while another control-plane Machine was not healthy")
}
