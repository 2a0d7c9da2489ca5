package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// takePasses goes by the target, since one that the manager has not adopted has no label.
func (c *Cluster) takePasses(all []rebootv1.RollingReboot) {
	// Without the Cluster, only the Machines know the control plane's name.
	if c.standIn {
		c.Cluster.Spec.ControlPlaneRef = c.controlPlaneRef()
	}
	for _, source := range inNamespace(all, c.Cluster.Namespace) {
		p, _ := rules.CompilePass(&source)
		holds := func(m clusterv1.Machine) bool {
			return (p.TargetKind == rules.TargetDeployment && admission.DeploymentOf(&m) == p.TargetName) ||
				(p.TargetKind == rules.TargetPool && admission.PoolOf(&m) == p.TargetName)
		}
		if p.Names(c.Cluster) || slices.ContainsFunc(c.Machines, holds) {
			c.Passes = append(c.Passes, source)
		}
	}
}

// deferral is a pass that has yet to begin, and why.
type deferral struct {
	index int
	admission.Obstacle
}

// Deferred reports whether only a pass that has yet to begin asks for the reboot.
func Deferred(v admission.Verdict) bool {
	return v.Reason == rebootv1.ScheduledReason || v.Reason == rebootv1.QueuedReason
}

// beginPasses returns the objects with each pass Running that the manager would now begin. So is each that it has
// not adopted, even if others would go first: that is the one about which a person asks.
func (c *Cluster) beginPasses(now time.Time) (admission.Objects, []deferral) {
	objects := c.Objects
	objects.Passes = make([]rebootv1.RollingReboot, len(c.Passes))
	for i := range c.Passes {
		p := c.Passes[i].DeepCopy()
		if p.CreationTimestamp.IsZero() {
			p.CreationTimestamp = metav1.NewTime(now)
		}
		objects.Passes[i] = *rolling.Adopt(p, c.Cluster, now)
	}
	var deferred []deferral
	queue := slices.Clone(objects.Passes)
	for i := range queue {
		p, _ := rules.CompilePass(&queue[i])
		adopted := metav1.HasLabel(c.Passes[i].ObjectMeta, rebootv1.PhaseLabel)
		switch from, ahead := p.Origin().At, rolling.TurnOf(p.RollingReboot, queue, 0, now).Ahead; {
		case p.Phase() != rebootv1.RollingPending || p.CancelRequested():
		case from.After(now):
			deferred = append(deferred, deferral{i, admission.Obstacle{
				Reason: rebootv1.ScheduledReason, Message: "RollingReboot " + p.Name + " begins at " + prose.Time(from), Until: from}})
		case adopted && cmp.Or(ahead, c.queuedByManager(p)) != "":
			deferred = append(deferred, deferral{i, admission.Obstacle{
				Reason: rebootv1.QueuedReason, Message: prose.Because("RollingReboot "+p.Name+" is queued", cmp.Or(ahead, c.queuedByManager(p)))}})
		default:
			objects.Passes[i] = begun(p.RollingReboot, now)
		}
	}
	slices.SortStableFunc(deferred, func(a, b deferral) int { return a.Until.Compare(b.Until) })
	return objects, deferred
}

// queuedByManager covers the limit on passes, which is a flag of the manager.
func (c *Cluster) queuedByManager(p *rules.Pass) string {
	if ready := Ready(p.Status.Conditions); c.Live && ready.Reason == rebootv1.QueuedReason {
		return ready.Message
	}
	return ""
}

func begun(pending *rebootv1.RollingReboot, at time.Time) rebootv1.RollingReboot {
	p := pending.DeepCopy()
	metav1.SetMetaDataLabel(&p.ObjectMeta, rebootv1.PhaseLabel, string(rebootv1.RollingRunning))
	if state, damage := stored.PassOf(p); damage == nil {
		state.StartedAt = at
		state.WriteTo(p)
	}
	return *p
}

// addDeferred lets the Machines wait that only a pass which has yet to begin asks for.
func (c *Cluster) addDeferred(rows []Row, objects admission.Objects, d deferral, now time.Time, assumed time.Duration) {
	from := cmp.Or(d.Until, now)
	objects.Passes = slices.Clone(objects.Passes)
	pass := &objects.Passes[d.index]
	*pass = begun(pass, from)
	for i, then := range c.decide(objects, from, assumed) {
		asked := slices.ContainsFunc(then.Origins, func(o stored.Origin) bool { return o.Pass == pass.Name })
		if row := &rows[i]; asked && row.Outcome == admission.None {
			row.Outcome, row.Obstacle, row.Wanted, row.NotChecked = admission.Wait, d.Obstacle, then.Wanted, then.NotChecked
			if !d.Until.IsZero() {
				row.Turn = then.Turn
			}
		}
	}
}
