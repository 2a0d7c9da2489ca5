package rolling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Turn is whether a Pending pass may begin.
type Turn struct {
	// Ahead says which passes go first. It is empty if none does.
	Ahead string
	// Limited means that they may be of other clusters.
	Limited bool
}

// TurnOf plays the queue up to one pass. The passes are all that could go before it, and limit is how many may run
// at once, or 0. One that is paused, or cannot begin, holds up no other.
func TurnOf(own *rebootv1.RollingReboot, passes []rebootv1.RollingReboot, limit int, now time.Time) Turn {
	var running, pending []*rules.Pass
	for i := range passes {
		_, damage := stored.PassOf(&passes[i])
		switch p, errs := rules.CompilePass(&passes[i]); {
		case p.Namespace == own.Namespace && p.Name == own.Name:
		case p.Phase() == rebootv1.RollingRunning:
			running = append(running, p)
		case p.Phase() == rebootv1.RollingPending && len(errs) == 0 && damage == nil && clusterOf(p) != "" && !p.Spec.Paused && !p.CancelRequested() &&
			!p.Origin().At.After(now) && inQueue(p.RollingReboot, own) < 0:
			pending = append(pending, p)
		}
	}
	slices.SortFunc(pending, func(a, b *rules.Pass) int { return inQueue(a.RollingReboot, b.RollingReboot) })
	ahead, slots := running, len(running)
	for _, p := range pending {
		if len(overlapping(p, ahead)) == 0 {
			slots++
		}
		ahead = append(ahead, p)
	}
	compiled, _ := rules.CompilePass(own)
	if names := overlapping(compiled, ahead); len(names) > 0 {
		return Turn{Ahead: "One pass runs over a group at a time, and these go first: " + prose.Names(names)}
	}
	if limit > 0 && slots >= limit {
		return Turn{Limited: true, Ahead: fmt.Sprintf("Other passes go first: the manager's --max-rolling-reboots is %d", limit)}
	}
	return Turn{}
}

func overlapping(p *rules.Pass, others []*rules.Pass) []string {
	var names []string
	for _, other := range others {
		if other.Namespace == p.Namespace && clusterOf(other) == clusterOf(p) && p.Overlaps(other) {
			names = append(names, other.Name)
		}
	}
	return names
}

func clusterOf(p *rules.Pass) string {
	return p.Labels[clusterv1.ClusterNameLabel]
}

func inQueue(a, b *rebootv1.RollingReboot) int {
	return cmp.Or(queuedAt(a).Compare(queuedAt(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// queuedAt prefers the stored time, since a move resets the object's own.
func queuedAt(p *rebootv1.RollingReboot) time.Time {
	state, _ := stored.PassOf(p)
	return cmp.Or(state.QueuedAt, p.CreationTimestamp.UTC())
}

// Adopt returns a pass with its Cluster, its phase and its place in the queue. The Cluster is nil if the target
// was not found; a pass that is cancelled then has nothing to undo, and ends.
func Adopt(old *rebootv1.RollingReboot, cluster *clusterv1.Cluster, now time.Time) *rebootv1.RollingReboot {
	state, damage := stored.PassOf(old)
	phase := old.Phase()
	state.QueuedAt = queuedAt(old)
	if cluster == nil && old.Spec.Cancel && !phase.Finished() {
		phase, state.FinishedAt = rebootv1.RollingCancelled, now.UTC()
		state.Cause = stored.Cause{Reason: string(phase), Message: "The pass was cancelled"}
	}
	next := advance(old, phase, state)
	if damage != nil && !phase.Finished() {
		// Writing over it would forget the failures and the canaries.
		next.Annotations = old.Annotations
	}
	if cluster != nil {
		lifecycle.Attach(&next.ObjectMeta, cluster)
	} else if phase == rebootv1.RollingPending {
		delete(next.Labels, clusterv1.ClusterNameLabel)
	}
	return next
}
