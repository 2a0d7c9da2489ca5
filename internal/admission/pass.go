package admission

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Pass is a RollingReboot that is not finished, and how its Machines stand.
type Pass struct {
	*rules.Pass
	State stored.Pass
	// Invalid says what cannot be read. The pass then waits.
	Invalid string
	Survey

	origin  stored.Origin
	members []*member
	// places is by a member's index. It is nil unless the pass asks for an order.
	places []int32
	// runs means that it asks for reboots, and wanted says so in words.
	runs   bool
	wanted string
	// skip is what a Machine notes when its turn is cancelled.
	skip string
}

func (c *cluster) findPasses() {
	for i := range c.Passes {
		source := &c.Passes[i]
		if source.Phase().Finished() {
			continue
		}
		compiled, errs := rules.CompilePass(source)
		p := &Pass{Pass: compiled, origin: compiled.Origin()}
		var damage error
		if p.State, damage = stored.PassOf(source); len(errs) > 0 || damage != nil {
			p.Invalid = "RollingReboot " + p.Name + " cannot go on, so cancel it and ask again: " + prose.Text(errors.Join(errs.ToAggregate(), damage).Error())
		}
		p.runs, p.skip, p.wanted = p.running(), p.origin.String(), prose.Because("Requested by RollingReboot "+p.Name, p.Spec.Reason)
		c.passes = append(c.passes, p)
	}
	slices.SortFunc(c.passes, func(a, b *Pass) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *cluster) joinPasses(m *member) {
	for _, p := range c.passes {
		if c.targets(p, m.group.groupKey) && p.Selector.Matches(labels.Set(m.machine.Labels)) {
			p.members, m.passes = append(p.members, m), append(m.passes, p)
		}
	}
}

// targets goes by the spec, and not by the cluster's label, which more people may change.
func (c *cluster) targets(p *Pass, g groupKey) bool {
	switch p.TargetKind {
	case rules.TargetCluster:
		return p.Names(c.Cluster) && (!p.Replaces() || g.kind == machineDeployment)
	case rules.TargetControlPlane:
		return p.Names(c.Cluster) && g.kind == controlPlane
	case rules.TargetDeployment:
		return g == groupKey{machineDeployment, p.TargetName}
	case rules.TargetPool:
		return g == groupKey{machinePool, p.TargetName}
	}
	return false
}

func (p *Pass) running() bool {
	// With no time of its start, it could not tell which Machines have had their turn.
	begun := !p.State.StartedAt.IsZero() || p.Invalid != ""
	return p.Phase() == rebootv1.RollingRunning && begun && p.State.Ending == "" && !p.CancelRequested()
}

func (p *Pass) owns(origin stored.Origin) bool {
	return origin.Kind == p.origin.Kind && origin.Pass == p.origin.Pass && origin.At.Equal(p.origin.At)
}

// wants reports whether one of the pass's Machines is still to go. It reads no record, so deleting one revives nothing.
func (p *Pass) wants(m *member) bool {
	return p.unanswered(m) && p.oldEnough(m)
}

// stillWants is wants for a Machine that has a record. Only its Node's age counts then: a move resets the Machine's.
func (p *Pass) stillWants(m *member) bool {
	return p.unanswered(m) && (m.node == nil || p.oldEnough(m))
}

func (p *Pass) unanswered(m *member) bool {
	return !p.skipped(m) && (p.Replaces() || !p.rebooted(m)) && (p.Spec.UntilKernel == "" || p.behind(m))
}

// oldEnough never takes a replacement, since the next would come from the same template.
func (p *Pass) oldEnough(m *member) bool {
	switch {
	case p.Spec.UntilKernel == "":
		return !m.joined().After(p.origin.At)
	case p.Replaces():
		return !p.newcomer(m)
	}
	return true
}

func (p *Pass) newcomer(m *member) bool {
	return !p.State.StartedAt.IsZero() && m.joined().After(p.State.StartedAt)
}

func (p *Pass) skipped(m *member) bool {
	return m.last.Skipped == p.skip
}

// rebooted gives each Machine that is behind a turn, since the kernel may have been installed after its last reboot.
func (p *Pass) rebooted(m *member) bool {
	if p.Spec.UntilKernel != "" {
		return !p.State.StartedAt.IsZero() && !p.State.StartedAt.After(m.last.After)
	}
	return !p.origin.At.After(m.last.After)
}

func (p *Pass) behind(m *member) bool {
	return kernel.Behind(m.nodeInfo().KernelVersion, p.Spec.UntilKernel)
}

func (m *member) joined() time.Time {
	return health.Joined(m.machine, m.node)
}

// taints lasts until the Node is told to reboot. It is cordoned by then, and has no taint when it is handed back.
func (p *Pass) taints(m *member) bool {
	return p.runs && !p.Spec.Paused && ptr.Deref(p.Spec.EarlyTaint, true) && p.Invalid == "" && !p.stopped() &&
		m.machine.DeletionTimestamp.IsZero() && (m.working == nil || !m.working.phase.Issued()) && p.wants(m)
}

func (p *Pass) stopped() bool {
	return len(p.Failures) >= p.MaxFailures()
}

// arrange gives each Machine its place in the order that the pass asks for.
func (p *Pass) arrange(members int) {
	compare := map[rebootv1.RollingOrder]func(a, b *member) int{
		rebootv1.OrderFailureDomain: func(a, b *member) int { return cmp.Compare(a.failureDomain(), b.failureDomain()) },
		rebootv1.OrderOldest:        func(a, b *member) int { return a.joined().Compare(b.joined()) },
		rebootv1.OrderNewest:        func(a, b *member) int { return b.joined().Compare(a.joined()) },
	}[p.Spec.Order]
	if compare == nil {
		return
	}
	p.places = make([]int32, members)
	for place, m := range slices.SortedStableFunc(slices.Values(p.members), compare) {
		p.places[m.index] = int32(place)
	}
}

// passStopped does not wait for the pass to write down that it has failed.
func passStopped(_ *cluster, r *Request) string {
	if r.pass == nil || !r.pass.stopped() {
		return ""
	}
	return "RollingReboot " + r.pass.Name + " is stopping, because these have failed: " + prose.Names(r.pass.Failures)
}

// canariesFirst keeps the control plane from being a canary while a worker can be.
func canariesFirst(c *cluster, r *Request) Obstacle {
	p := r.pass
	if p == nil || !p.InCanaryStage() {
		return Obstacle{}
	}
	going := p.Tried + p.vanishing
	for _, m := range c.busy {
		if s := p.standings[m.index]; m.underWay && (s == waiting || s == underWay) {
			going++
		}
	}
	switch {
	case !p.State.SoakFrom.IsZero():
		return Obstacle{Until: p.SoakEnds(), Message: "RollingReboot " + p.Name + " watches its canaries until " + prose.Time(p.SoakEnds())}
	case going >= int(p.Spec.Canary.Count) || (r.member.group.kind == controlPlane && p.workersLeft):
		return Obstacle{Message: "RollingReboot " + p.Name + " tries its canaries first"}
	}
	return Obstacle{}
}

// InCanaryStage reports whether the pass has canaries, and has yet to let the rest go.
func (p *Pass) InCanaryStage() bool {
	return p.Spec.Canary != nil && !p.State.Soaked
}

// SoakEnds returns when the canaries will have been healthy for long enough.
func (p *Pass) SoakEnds() time.Time {
	return p.State.SoakFrom.Add(time.Duration(p.Spec.Canary.SoakSeconds) * time.Second)
}

// replacementsElsewhere lets a deleted Machine keep its group's turn. Within the group, the budget counts it.
func replacementsElsewhere(_ *cluster, r *Request) string {
	if r.pass == nil || r.overridden.budget || r.member.sharesCluster() {
		return ""
	}
	for _, short := range r.pass.Short {
		if short != r.member.group.owner.Name && r.pass.Replaces() {
			return "RollingReboot " + r.pass.Name + " waits for replacements in " + short
		}
	}
	return ""
}
