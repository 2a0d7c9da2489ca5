package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// mostSkew bounds how far one clock is from the true time.
const mostSkew = 90 * time.Second

// cause is a kind of happening. Its effect undoes in time all that would keep work from finishing. If it finds nothing
// to befall it reports false, and is tried again at each write.
type cause struct {
	name   string
	weight int
	effect func(occasion) bool
}

// occasion is where and for how long a happening strikes.
type occasion struct {
	*world
	at    *host
	lasts time.Duration
	dice  dice
}

var asks = []cause{
	{"a MachineReboot is created", 6, func(o occasion) bool { return o.askByRecord(o.at, rebootv1.StartWhenAllowed) }},
	{"a MachineReboot is to start immediately", 1, func(o occasion) bool { return o.askByRecord(o.at, rebootv1.StartImmediately) }},
	{"requested-at is set", 4, func(o occasion) bool { return o.askByAnnotation(o.at) }},
	{"a RollingReboot is created", 1, func(o occasion) bool { return o.askByPass(o.at.group) }},
}

var faults = []cause{
	awaitWrite(lost, 3), awaitWrite(unanswered, 3), awaitWrite(repeated, 3), awaitWrite(late, 5), awaitWrite(slow, 3), awaitWrite(lastOfCrash, 4),
	{"a cache stalls", 8, toManager(occasion.stallCache)},
	{"a second leader starts", 8, toManager(occasion.secondLeader)},
	{"the leader freezes, is replaced and resumes", 5, toManager(occasion.freezeLeader)},
	{"the workload cluster is unreachable", 1, occasion.loseCluster},
	{"status is wiped", 2, occasion.wipeStatus},

	{"all clocks step", 2, func(o occasion) bool { return o.stepClocks(pick[time.Duration](o.dice, -1, 1, 30) * o.lasts) }},
	{"all clocks step to the window's end", 3, occasion.stepToClose},
	{"the manager's clock is wrong", 1, toManager(func(o occasion, m *manager) { o.skew(&m.skew) })},
	{"a node's clock is wrong", 1, func(o occasion) bool { o.skew(&o.at.skew); return true }},

	{"the budget is edited", 4, occasion.editBudget},
	{"the window is moved", 2, func(o occasion) bool {
		return o.editFor(func(r *rules) { r.Opens, r.Closes = 14, 16 }, func(r *rules) { r.Opens, r.Closes = o.Rules.Opens, o.Rules.Closes })
	}},
	{"a freeze is declared", 2, occasion.freeze},
	{"the Cluster is held", 1, toggle(func(r *rules) *bool { return &r.Held })},
	{"the policy is paused", 1, toggle(func(r *rules) *bool { return &r.Paused })},
	{"the policy is removed", 2, toggle(func(r *rules) *bool { return &r.Removed })},

	{"a request is cancelled", 2, toRecord((*world).cancel)},
	{"a record is deleted", 2, toRecord(func(w *world, r *rebootv1.MachineReboot) { w.oracle.gaveUp(r); records.delete(w, r.Name) })},
	{"a record is removed by force", 1, toRecord(func(w *world, r *rebootv1.MachineReboot) { w.oracle.tornUp(r); records.remove(w, r.Name) })},
	{"someone cordons", 4, occasion.cordon},
	{"someone uncordons", 2, occasion.uncordon},
	{"someone shields", 1, occasion.shield},

	{"a rollout begins", 1, func(o occasion) bool { o.at.group.template++; o.at.group.change(); return true }},
	{"a group is scaled", 1, occasion.scale},
	{"a Machine is deleted", 1, func(o occasion) bool { o.at.deleteMachine(); return true }},

	{"a node dies", 3, func(o occasion) bool { return o.powerCycle(gracePeriod + 3*o.lasts) }},
	{"a node reboots by itself", 2, func(o occasion) bool { return o.powerCycle(o.lasts / 10) }},
	{"a boot outlasts its timeout", 2, func(o occasion) bool { o.at.nextBoot = 2*time.Minute + 5*o.lasts; return true }},
	{"an etcd member fails", 3, occasion.failComponent},
	{"a drain is blocked", 1, func(o occasion) bool { o.at.drainBlockedUntil = o.elapsed + o.lasts; return true }},
	{"pods start late", 2, func(o occasion) bool { o.at.podsStuckUntil = o.elapsed + o.lasts; return true }},
	{"the signal is refused", 1, func(o occasion) bool { o.at.refusesUntil = o.elapsed + 2*o.lasts; return true }},
	{"the signal is ignored", 1, func(o occasion) bool { o.at.deafUntil = o.elapsed + 2*o.lasts; return true }},
	{"a pod runs again", 2, toPod(func(o occasion, _ *corev1.Pod) { o.at.runPods() })},
	{"a pod is deleted", 2, toPod(func(o occasion, pod *corev1.Pod) { pods.remove(o.world, pod.Name) })},
}

func awaitWrite(f fate, weight int) cause {
	return cause{string(f), weight, func(o occasion) bool {
		o.mishaps = append(o.mishaps, mishap{fate: f, lasts: o.lasts})
		return true
	}}
}

func toManager(effect func(occasion, *manager)) func(occasion) bool {
	return func(o occasion) bool {
		if len(o.managers) == 0 {
			return false
		}
		effect(o, pick(o.dice, o.managers...))
		return true
	}
}

func toRecord(effect func(*world, *rebootv1.MachineReboot)) func(occasion) bool {
	return func(o occasion) bool {
		record := o.openRecord(o.at)
		if record != nil {
			effect(o.world, record)
		}
		return record != nil
	}
}

func toPod(effect func(occasion, *corev1.Pod)) func(occasion) bool {
	return func(o occasion) bool {
		i := slices.IndexFunc(o.api.pods.items, func(p corev1.Pod) bool { return p.Spec.NodeName == o.at.name })
		if i >= 0 {
			effect(o, &o.api.pods.items[i])
		}
		return i >= 0
	}
}

func toggle(flag func(*rules) *bool) func(occasion) bool {
	return func(o occasion) bool {
		return o.editFor(func(r *rules) { *flag(r) = true }, func(r *rules) { *flag(r) = false })
	}
}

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
	o.after(min(o.lasts, 5*time.Second), func() { old.crash(0) })
}

func (o occasion) freezeLeader(old *manager) {
	old.frozenUntil = o.elapsed + o.lasts
	o.startManager()
	o.after(o.lasts+time.Second, func() { old.crash(0) })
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
	from := o.stamp().Add(pick[time.Duration](o.dice, 0, 0, 2, 10) * time.Second)
	o.editRules(func(r *rules) {
		r.FrozenFrom, r.FrozenUntil = from, from.Add(o.lasts).Truncate(time.Second).Add(time.Second)
	})
	return true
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

// failComponent shows in the static pod at once, and on the Machine only later.
func (o occasion) failComponent() bool {
	if o.Sizes[0] == 0 {
		return false
	}
	h := o.hosts[o.dice.IntN(o.Sizes[0])]
	set := func(down bool) {
		h.componentsDown = down
		o.oracle.refresh(h)
		o.after(o.dice.mostly(3*time.Second), h.syncMachine)
	}
	set(true)
	o.log(h.name, "has lost its etcd member")
	o.after(o.lasts, func() { set(false) })
	return true
}
