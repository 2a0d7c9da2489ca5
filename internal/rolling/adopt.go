package rolling

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Adopt returns a pass with its Cluster, its phase and its place in the queue. The Cluster is nil if the target
// was not found; a pass that is cancelled then has nothing to undo, and ends.
func Adopt(old *rebootv1.RollingReboot, cluster *clusterv1.Cluster, now time.Time) *rebootv1.RollingReboot {
	state, damage := stored.PassOf(old)
	phase := old.Phase()
	state.QueuedAt = queuedAt(old)
	if phase == rebootv1.RollingRunning && state.StartedAt.IsZero() {
		state.StartedAt = now.UTC()
	}
	if cluster == nil && old.Spec.Cancel && !phase.Finished() {
		phase, state.FinishedAt = rebootv1.RollingCancelled, now.UTC()
		state.Cause = cancelledByPerson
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
