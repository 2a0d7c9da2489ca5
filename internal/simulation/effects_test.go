package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

func (o occasion) editFor(edit, undo func(*rules)) bool {
	o.editRules(edit)
	o.after(o.lasts, func() { o.editRules(undo) })
	return true
}

func (o occasion) stallCache(m *manager) {
	kind := pick(o.dice, machines.name, machines.name, records.name, records.name, nodes.name, policies.name, policies.name,
		clusters.name, deployments.name, passes.name, pods.name)
	o.log(m.name, "sees no change to any "+kind+" for "+o.lasts.String())
	m.watchOf(kind).stalledUntil = o.elapsed + o.lasts
}

// secondLeader ends the overlap soon, since two leaders that disagree overwrite each other's conditions without pause.
func (o occasion) secondLeader(old *manager) {
	o.startManager()
	o.after(min(o.lasts, 5*time.Second), old.makeWay)
}

func (o occasion) freezeLeader(old *manager) {
	old.frozenUntil = o.elapsed + o.lasts
	o.startManager()
	o.after(o.lasts+time.Second, old.makeWay)
}

// makeWay ends an overlap of leaders. If another fault has ended this one already, the next oldest goes.
func (m *manager) makeWay() {
	if m.dead && len(m.managers) > 1 {
		m = m.managers[0]
	}
	m.crash(0)
}

func (o occasion) loseCluster() bool {
	o.unreachableUntil = max(o.unreachableUntil, o.elapsed+o.lasts)
	o.wakeManagers()
	o.unsettle(o.lasts)
	return true
}

// wipeStatus is what a move or a restore does to it.
func (o occasion) wipeStatus() bool {
	for _, record := range o.api.records.items {
		records.edit(o.world, record.Name, func(r *rebootv1.MachineReboot) { r.Status = rebootv1.MachineRebootStatus{} })
	}
	for _, h := range o.hosts {
		machines.edit(o.world, h.name, func(m *clusterv1.Machine) { m.Status = clusterv1.MachineStatus{} })
	}
	// There, the objects are created anew, which wakes all controllers.
	o.unsettle(o.dice.mostly(time.Second))
	return true
}

// stepClocks leaves timers as they are, so the manager may sleep through what has become due.
func (o occasion) stepClocks(by time.Duration) bool {
	o.stepped += by
	o.oracle.clocksOff = true
	o.unsettle(longestSleep)
	return true
}

func (o occasion) stepToClose() bool {
	by := o.wallClock().Truncate(24*time.Hour).Add(time.Duration(o.rules.Closes)*time.Hour).Sub(o.wallClock()) - o.dice.between(0, 6*time.Second)
	return by > 0 && o.stepClocks(by)
}

func (o occasion) skew(clock *time.Duration) {
	*clock = o.dice.between(-mostSkew, mostSkew)
	o.stepClocks(0)
	o.after(2*o.lasts, func() { *clock = 0; o.stepClocks(0) })
}

func (o occasion) editBudget() bool {
	return o.editFor(func(r *rules) { r.Limit, r.Percent, r.ClusterLimit = o.dice.IntN(3), false, o.dice.IntN(3) },
		func(r *rules) {
			r.Limit, r.Percent, r.ClusterLimit = o.Rules.Limit, o.Rules.Percent, o.Rules.ClusterLimit
		})
}

func (o occasion) freeze() bool {
	from := o.stamp().Add(time.Duration(pick(o.dice, 0, 0, 2, 10)) * time.Second)
	o.editRules(func(r *rules) {
		r.FrozenFrom, r.FrozenUntil = from, from.Add(o.lasts).Truncate(time.Second).Add(time.Second)
	})
	return true
}

func (o occasion) deleteFinished() bool {
	i := slices.IndexFunc(o.api.records.items, func(r rebootv1.MachineReboot) bool { return r.Phase().Finished() })
	if i >= 0 {
		records.delete(o.world, o.api.records.items[i].Name)
	}
	return i >= 0
}

// cordon does nothing to a Node that bears the manager's claim: it could not tell the cordon from its own.
func (o occasion) cordon() bool {
	if node := o.api.nodes.get(o.at.name); node == nil || node.Spec.Unschedulable || metav1.HasAnnotation(node.ObjectMeta, rebootv1.CordonedByAnnotation) {
		return false
	}
	o.oracle.of(o.at.name).theirCordon = true
	nodes.edit(o.world, o.at.name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	o.after(o.lasts, func() {
		if o.oracle.of(o.at.name).theirCordon {
			o.uncordon()
		}
	})
	return true
}

func (o occasion) uncordon() bool {
	node := o.api.nodes.get(o.at.name)
	if node == nil || !node.Spec.Unschedulable {
		return false
	}
	o.oracle.of(o.at.name).theirCordon = false
	nodes.edit(o.world, o.at.name, func(n *corev1.Node) { n.Spec.Unschedulable = false })
	return true
}

func (o occasion) shield() bool {
	o.oracle.of(o.at.name).theirShield = true
	machines.edit(o.world, o.at.name, func(m *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation, "theirs")
	})
	return true
}

func (o occasion) scale() bool {
	g := o.at.group
	if g.name != controlPlane {
		g.desired = max(1, g.desired+pick(o.dice, -1, 1))
		g.change()
	}
	return g.name != controlPlane
}

func (o occasion) powerCycle(lasts time.Duration) bool {
	up := o.at.up
	if up {
		o.at.goDown(lasts)
	}
	return up
}

func (o occasion) deletePod() bool {
	own := o.at.ownPods()
	if len(own) > 0 {
		pods.remove(o.world, own[0].Name)
	}
	return len(own) > 0
}

// failComponent shows in the static pod at once, and on the Machine only later.
func (o occasion) failComponent() bool {
	h := o.at
	set := func(down bool) {
		h.componentsDown = down
		o.oracle.refresh(h)
		o.after(o.dice.mostly(3*time.Second), h.syncMachine)
	}
	set(true)
	o.after(o.lasts, func() { set(false) })
	return true
}
