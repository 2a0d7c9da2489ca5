package rolling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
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

// Rivals returns the passes that could go before one: those of the manager's own Clusters, but for any that a pause
// keeps from beginning. It changes the list.
func Rivals(passes []rebootv1.RollingReboot, clusters []clusterv1.Cluster, ours func(*clusterv1.Cluster) bool) []rebootv1.RollingReboot {
	byName := map[types.NamespacedName]*clusterv1.Cluster{}
	for i := range clusters {
		if cluster := &clusters[i]; ours(cluster) {
			byName[types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Name}] = cluster
		}
	}
	return slices.DeleteFunc(passes, func(p rebootv1.RollingReboot) bool {
		cluster := byName[types.NamespacedName{Namespace: p.Namespace, Name: p.Labels[clusterv1.ClusterNameLabel]}]
		return cluster == nil || (p.Phase() == rebootv1.RollingPending && admission.Paused(cluster, nil) != "")
	})
}

// TurnOf plays the queue up to one pass. The passes are all that could go before it, and limit is how many may run
// at once, or 0. One that is paused, or cannot begin, holds up no other.
func TurnOf(own *rebootv1.RollingReboot, passes []rebootv1.RollingReboot, limit int, now time.Time) Turn {
	var ahead []*rules.Pass
	for i := range passes {
		if p := &passes[i]; p.Phase() == rebootv1.RollingRunning && (p.Namespace != own.Namespace || p.Name != own.Name) {
			// One that has been stopped, and cannot reach its cluster to finish, would keep the fleet waiting with it.
			if state, _ := stored.PassOf(p); state.Ending == "" || !heldUp(p) {
				compiled, _ := rules.CompilePass(p)
				ahead = append(ahead, compiled)
			}
		}
	}
	slots, running := len(ahead), inNamespace(own.Namespace, ahead)
	// Other clusters' queues matter only while there is a slot to lose to them.
	for _, p := range waitingBefore(own, passes, limit > slots, now) {
		if len(overlapping(p, ahead)) == 0 {
			slots++
		}
		ahead = append(ahead, p)
	}
	compiled, _ := rules.CompilePass(own)
	if names := overlapping(compiled, ahead); len(names) > 0 {
		return Turn{Ahead: "One pass runs over a group at a time, and these go first: " + prose.Names(names)}
	}
	if limit == 0 || slots < limit {
		return Turn{}
	}
	message := fmt.Sprintf("Other passes go first: the manager's --max-rolling-reboots is %d", limit)
	if len(running) > 0 {
		message += "; running in this namespace: " + prose.Names(running)
	}
	return Turn{Limited: true, Ahead: message}
}

// waitingBefore returns the Pending passes that could begin and are ahead of one, in the order of the queue.
func waitingBefore(own *rebootv1.RollingReboot, passes []rebootv1.RollingReboot, anyCluster bool, now time.Time) []*rules.Pass {
	var pending []place
	last := place{RollingReboot: own, at: queuedAt(own)}
	for i := range passes {
		p := &passes[i]
		cluster := p.Labels[clusterv1.ClusterNameLabel]
		near := p.Namespace == own.Namespace && cluster == own.Labels[clusterv1.ClusterNameLabel]
		if p.Phase() != rebootv1.RollingPending || cluster == "" || p.Spec.Paused || p.CancelRequested() || (!near && !anyCluster) {
			continue
		}
		_, damage := stored.PassOf(p)
		if at := (place{RollingReboot: p, at: queuedAt(p)}); damage == nil && inQueue(at, last) < 0 && !heldUp(p) {
			pending = append(pending, at)
		}
	}
	slices.SortFunc(pending, inQueue)
	var ready []*rules.Pass
	for _, p := range pending {
		if compiled, errs := rules.CompilePass(p.RollingReboot); len(errs) == 0 && !compiled.Origin().At.After(now) {
			ready = append(ready, compiled)
		}
	}
	return ready
}

// heldUp goes by what a pass says of itself, since only its own cluster's objects show why it cannot begin.
func heldUp(p *rebootv1.RollingReboot) bool {
	ready := meta.FindStatusCondition(p.Status.Conditions, rebootv1.ReadyCondition)
	return ready != nil && (ready.Reason == rebootv1.PolicyRemovedReason || ready.Reason == rebootv1.ClusterUnreachableReason)
}

func inNamespace(namespace string, passes []*rules.Pass) []string {
	var names []string
	for _, p := range passes {
		if p.Namespace == namespace {
			names = append(names, p.Name)
		}
	}
	return names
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

// place is a pass with the time from which it queues.
type place struct {
	*rebootv1.RollingReboot
	at time.Time
}

func inQueue(a, b place) int {
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// queuedAt prefers the stored time, since a move resets the object's own.
func queuedAt(p *rebootv1.RollingReboot) time.Time {
	state, _ := stored.PassOf(p)
	return cmp.Or(state.QueuedAt, p.CreationTimestamp.UTC())
}
