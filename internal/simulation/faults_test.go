package simulation

import (
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// mostSkew bounds how far one clock is from the true time.
const mostSkew = 90 * time.Second

const (
	slowBoot      = "a boot outlasts its timeout"
	blockedDrain  = "a drain is blocked"
	latePods      = "pods start late"
	refusedSignal = "the signal is refused"
	ignoredSignal = "the signal is ignored"
)

// latent faults only lie in wait on a host, which counts them if it comes to feel them.
var latent = []string{slowBoot, blockedDrain, latePods, refusedSignal, ignoredSignal}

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

	{"all clocks step", 2, func(o occasion) bool { return o.stepClocks(time.Duration(pick(o.dice, -1, 1, 30)) * o.lasts) }},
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
	{"a finished record is deleted", 3, occasion.deleteFinished},
	{"someone cordons", 4, occasion.cordon},
	{"someone uncordons", 2, occasion.uncordon},
	{"someone shields", 1, occasion.shield},

	{"a rollout begins", 1, func(o occasion) bool { o.at.group.template++; o.at.group.change(); return true }},
	{"a group is scaled", 1, occasion.scale},
	{"a Machine is deleted", 1, func(o occasion) bool { o.at.deleteMachine(); return true }},

	{"a node dies", 3, func(o occasion) bool { return o.powerCycle(gracePeriod + 3*o.lasts) }},
	{"a node reboots by itself", 2, func(o occasion) bool { return o.powerCycle(o.lasts / 10) }},
	{slowBoot, 2, func(o occasion) bool { o.at.nextBoot = 2*time.Minute + 5*o.lasts; return true }},
	{"an etcd member fails", 4, toOtherMember(occasion.failComponent)},
	{"another member of the control plane is cordoned", 4, toOtherMember(occasion.cordon)},
	{blockedDrain, 1, func(o occasion) bool { o.at.drainBlockedUntil = o.elapsed + 3*o.lasts; return true }},
	{latePods, 2, func(o occasion) bool { o.at.podsStuckUntil = o.elapsed + o.lasts; return true }},
	{refusedSignal, 2, func(o occasion) bool { o.at.refusesUntil = o.elapsed + 10*o.lasts; return true }},
	{ignoredSignal, 1, func(o occasion) bool { o.at.deafUntil = o.elapsed + 4*o.lasts; return true }},
	{"a pod runs again", 2, func(o occasion) bool { return slices.ContainsFunc(o.at.ownPods(), o.at.runAgain) }},
	{"a pod is deleted", 1, occasion.deletePod},
}

func awaitWrite(f fate, weight int) cause {
	return cause{string(f), weight, func(o occasion) bool {
		o.mishaps = append(o.mishaps, mishap{fate: f, lasts: o.lasts, forOrder: o.dice.oneIn(4)})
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

// toOtherMember waits until a control-plane Machine is under way, and strikes another.
func toOtherMember(effect func(occasion) bool) func(occasion) bool {
	return func(o occasion) bool {
		others := slices.DeleteFunc(o.targets(besideSlot), func(h *host) bool { return h.group.name != controlPlane })
		if len(others) == 0 || o.oracle.count(others[0].group, func(l *ledger) bool { return l.working.holds }) == 0 {
			return false
		}
		o.at = pick(o.dice, others...)
		o.log("fault", "it strikes "+o.at.name)
		return effect(o)
	}
}

func toggle(flag func(*rules) *bool) func(occasion) bool {
	return func(o occasion) bool {
		return o.editFor(func(r *rules) { *flag(r) = true }, func(r *rules) { *flag(r) = false })
	}
}
