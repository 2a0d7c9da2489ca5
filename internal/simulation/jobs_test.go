package simulation

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/grant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
)

// judgement is a decision on cached objects.
type judgement struct {
	objects  admission.Objects
	decision admission.Decision
	news     int
	at       time.Time
}

// judge uses one decision for all jobs, for as long as the caches stay the same and it says that it stands.
func (k *worker) judge() judgement {
	k.look()
	now, last := k.now(), &k.latest
	if last.news != k.news || now.Before(last.at) || (!last.decision.WakeAt.IsZero() && !now.Before(last.decision.WakeAt)) {
		objects := k.cachedObjects()
		*last = judgement{objects: objects, decision: admission.Decide(objects, now), news: k.news, at: now}
	}
	k.basis.nodesSince, k.basis.recordsSince = k.cache.nodes.version, k.cache.records.version
	return *last
}

func (m *manager) cachedObjects() admission.Objects {
	c := &m.cache
	o := admission.Objects{
		Cluster: c.clusters.get(clusterName), MachineDeployments: c.deployments.items, Machines: c.machines.items,
		Policies: c.policies.items, Passes: c.passes.items, Reboots: c.records.items, ProfilesOff: true, Unreachable: m.unreachable(),
	}
	if !o.Unreachable {
		o.Nodes, o.AllNodes = c.nodes.items, true
	}
	return o
}

// request does the reads and writes of controllers/requester.go.
func (k *worker) request() (time.Time, error) {
	j := k.judge()
	if j.objects.Unreachable {
		return j.decision.WakeAt, nil
	}
	var err error
	orphans, triggers := lifecycle.Missing(j.objects, j.decision)
	for _, orphan := range orphans {
		err = cmp.Or(err, k.createStandIn(j.objects.Cluster, orphan))
	}
	for _, trigger := range triggers {
		err = cmp.Or(err, k.createForTrigger(j.objects.Cluster, trigger))
	}
	return j.decision.WakeAt, err
}

func (k *worker) liveMachineAndNode(name string) (*clusterv1.Machine, *corev1.Node, error) {
	err := k.read(management)
	machine := k.api.machines.get(name)
	if err != nil || machine == nil {
		return nil, nil, err
	}
	err = k.read(workload)
	return machine, k.api.nodes.get(machine.Status.NodeRef.Name), err
}

func (k *worker) createForTrigger(cluster *clusterv1.Cluster, trigger lifecycle.Unrecorded) error {
	machine, node, err := k.liveMachineAndNode(trigger.Machine.Name)
	if err != nil {
		return err
	}
	writes := trigger.Recheck(cluster, machine, node, k.now())
	if writes.Machine != nil {
		_, err = k.patchMachine(machine, writes.Machine)
		return err
	}
	if writes.Delete != nil {
		err = remove(k, management, records, writes.Delete)
	}
	if err != nil || writes.Create == nil {
		return err
	}
	return create(k, management, records, writes.Create)
}

func (k *worker) leftBy(record, machine string) (*clusterv1.Machine, *corev1.Node, error) {
	if err := k.read(management); err != nil || k.api.records.get(record) != nil {
		return nil, nil, err
	}
	return k.liveMachineAndNode(machine)
}

func (k *worker) deleteStrays() (_ time.Time, all error) {
	objects, cached := k.cachedObjects(), k.cache.pods.items
	for i := range cached {
		stray, found := lifecycle.StrayOf(objects, &cached[i])
		if !found {
			continue
		}
		machine, node, err := k.leftBy(stray.Record, stray.Machine.Name)
		if err == nil && stray.Unwanted(machine, node) {
			k.counts["stray pods"]++
			err = remove(k, workload, pods, stray.Pod)
		}
		all = cmp.Or(all, err)
	}
	return time.Time{}, all
}

func (k *worker) createStandIn(cluster *clusterv1.Cluster, orphan lifecycle.Orphan) error {
	machine, node, err := k.leftBy(orphan.Record, orphan.Machine.Name)
	if err = cmp.Or(err, k.read(workload)); err != nil {
		return err
	}
	standIn := orphan.StandIn(cluster, machine, node, k.api.pods.get(lifecycle.PodName(orphan.Record, orphan.Machine.Name)), k.now())
	if standIn == nil {
		return nil
	}
	if standIn.Spec.BootID == "" {
		if standIn.Spec.BootID = k.bootByWebhook(machine); standIn.Spec.BootID == "" {
			return errRefused
		}
	}
	k.counts["stand-ins for lost records"]++
	return create(k, management, records, standIn)
}

// admit does the reads and writes of controllers/admitter.go, but does not spare itself those that a cache behind its
// own last write makes useless.
func (k *worker) admit() (time.Time, error) {
	j := k.judge()
	err := k.takeOut(j.decision)
	objects, work := j.objects, grant.WorkFor(j.decision)
	if !work.Any {
		return j.decision.WakeAt, err
	}
	var granted []clusterv1.Machine
	var reads []func()
	if work.LiveGrants {
		reads = append(reads, func() {
			granted = slices.DeleteFunc(slices.Clone(k.api.machines.items), func(m clusterv1.Machine) bool { return !marks.Granted(&m) })
		})
	}
	if work.LiveRules {
		reads = append(append(reads, readsOfRules(&k.api, &objects)...), func() { objects.Machines = k.cache.machines.items },
			func() { objects.Reboots = k.cache.records.items })
	}
	if err := k.together(reads...); err != nil {
		return time.Time{}, err
	}
	for _, answer := range grant.See(objects, granted).Answers(k.now(), func() time.Duration { return k.dice.between(retrySoon, 5*retrySoon) }) {
		err = cmp.Or(err, k.answer(answer))
	}
	return j.decision.WakeAt, err
}

func readsOfRules(from *store, o *admission.Objects) []func() {
	return []func(){
		func() { o.Policies = from.policies.items }, func() { o.Passes = from.passes.items }, func() { o.MachineDeployments = from.deployments.items },
	}
}

func (k *worker) answer(a grant.Answer) error {
	if a.Record != nil {
		if _, err := k.patchRecord(a.Request.Record, a.Record); err != nil {
			return err
		}
	}
	if a.Machine == nil {
		return nil
	}
	if a.Record != nil {
		k.counts["grants taken back"]++
	}
	_, err := k.patchMachine(a.Request.Machine, a.Machine)
	return err
}

// report writes the conditions of Machines and of waiting records, as controllers/reporter.go does.
func (k *worker) report() (time.Time, error) {
	var err error
	decision := k.judge().decision
	for i := range decision.Verdicts {
		v := &decision.Verdicts[i]
		err = cmp.Or(err, k.reportMachine(v, outOfService(v) || v.Outcome == admission.Start || v.Outcome == admission.Rebooting))
	}
	for _, r := range decision.Requests {
		if r.Record == nil {
			continue
		}
		if status := report.Request(r); !report.SameStatus(&status, &r.Record.Status) && (r.Outcome != admission.Start || !k.held(r.Record)) {
			err = cmp.Or(err, k.patchRecordStatus(r.Record, status))
		}
	}
	return decision.WakeAt, err
}

func (k *worker) takeOut(decision admission.Decision) (err error) {
	for i := range decision.Verdicts {
		if v := &decision.Verdicts[i]; v.Phase == rebootv1.PhasePreparing && !outOfService(v) {
			err = cmp.Or(err, k.reportMachine(v, false))
		}
	}
	return err
}

func (k *worker) reportMachine(v *admission.Verdict, inFlux bool) error {
	conditions, changed := report.Merge(v.Machine.Status.Conditions, report.Machine(*v), v.Machine.Generation)
	if !changed || (inFlux && k.held(v.Machine)) {
		return nil
	}
	return k.patchMachineConditions(v.Machine, conditions)
}

func outOfService(v *admission.Verdict) bool {
	return meta.IsStatusConditionFalse(v.Machine.Status.Conditions, rebootv1.InServiceCondition)
}

// roll moves passes from phase to phase, as controllers/roller.go does.
func (k *worker) roll() (time.Time, error) {
	j := k.judge()
	for _, pass := range j.decision.Passes {
		facts := rolling.Facts{Now: k.now(), Cluster: j.objects.Cluster, Pass: pass, Requests: j.decision.Requests, Unreachable: j.objects.Unreachable}
		step := rolling.Next(facts)
		if step.Action == rolling.AskTurn {
			if err := k.read(management); err != nil {
				return time.Time{}, err
			}
			facts.Turn = new(rolling.TurnOf(pass.RollingReboot, k.api.passes.items, 0, k.now()))
			step = rolling.Next(facts)
		}
		if step.Action == rolling.Write {
			_, err := patch(k, management, passes, pass.RollingReboot, func(basis, *rebootv1.RollingReboot) *rebootv1.RollingReboot { return step.Pass })
			return j.decision.WakeAt, err
		}
		if !step.WakeAt.IsZero() {
			k.wakeLater(step.WakeAt.Sub(facts.Now))
		}
	}
	return j.decision.WakeAt, nil
}
