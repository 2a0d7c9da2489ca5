package webhooks

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/topology"
)

// judgeTopology only warns. What a class makes of an edit is not known here, and to refuse the topology controller's
// write later would leave the cluster half changed.
func (w Rollouts) judgeTopology(ctx context.Context, old, next *clusterv1.Cluster) (admission.Response, error) {
	response := admission.Allowed("")
	policies, err := w.policiesIfEnforced(ctx, next.Namespace)
	if err != nil || policies == nil {
		return response, err
	}
	var list clusterv1.MachineDeploymentList
	if err := w.Reader.List(ctx, &list, client.InNamespace(next.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: next.Name}); err != nil {
		return response, err
	}
	for i := range list.Items {
		change, inBoth := topologyChangeOf(old, next, &list.Items[i])
		if !inBoth || !change.concernsRollouts() {
			continue
		}
		bounds, err := w.boundsOf(ctx, next, policies, change.deployment)
		if err != nil {
			return response, err
		}
		response = response.WithWarnings(change.advice(bounds, time.Now())...)
	}
	return response, nil
}

// topologyChange is what an edit of a Cluster's topology means for one of its MachineDeployments.
type topologyChange struct {
	deployment *clusterv1.MachineDeployment
	path       *field.Path
	old, next  clusterv1.MachineDeploymentTopology
	// clusterWide means that something changed which every template is made from.
	clusterWide bool
	// resumed means that an upgrade which the MachineDeployment has yet to get is no longer put off.
	resumed bool
}

func topologyChangeOf(old, next *clusterv1.Cluster, md *clusterv1.MachineDeployment) (topologyChange, bool) {
	was, is := old.Spec.Topology, next.Spec.Topology
	own := func(t clusterv1.MachineDeploymentTopology) bool {
		return t.Name == md.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]
	}
	before, after := slices.IndexFunc(was.Workers.MachineDeployments, own), slices.IndexFunc(is.Workers.MachineDeployments, own)
	if before < 0 || after < 0 {
		return topologyChange{}, false
	}
	deferred := topology.Deployment(next, md).Deferred
	change := topologyChange{
		deployment: md, path: field.NewPath("spec", "topology", "workers", "machineDeployments").Index(after),
		old: was.Workers.MachineDeployments[before], next: is.Workers.MachineDeployments[after],
		resumed: md.Spec.Template.Spec.Version != is.Version && topology.Deployment(old, md).Deferred && !deferred,
	}
	change.clusterWide = (was.Version != is.Version && !deferred) ||
		was.ClassRef != is.ClassRef || !equality.Semantic.DeepEqual(was.Variables, is.Variables)
	return change, true
}

func (c topologyChange) concernsRollouts() bool {
	return c.mayOutdate() || !equality.Semantic.DeepEqual(c.old.Rollout, c.next.Rollout)
}

func (c topologyChange) mayOutdate() bool {
	return c.clusterWide || c.old.Class != c.next.Class || c.old.FailureDomain != c.next.FailureDomain ||
		!equality.Semantic.DeepEqual(c.old.Variables, c.next.Variables) || c.resumed
}

func (c topologyChange) advice(bounds rolloutBounds, now time.Time) []string {
	var warnings []string
	for _, at := range c.starts(now) {
		if closed := bounds.closedAt(at); closed != "" {
			warnings = append(warnings, "spec.topology: this may start a rollout of MachineDeployment "+c.deployment.Name+" at "+prose.Time(at)+
				", and the topology controller is not held back. "+closed)
		}
	}
	wanted := c.next.Rollout.Strategy.RollingUpdate.MaxUnavailable
	if wanted != nil && !ptr.Equal(wanted, c.old.Rollout.Strategy.RollingUpdate.MaxUnavailable) {
		if excess := bounds.exceededBy(*wanted, ptr.Deref(c.next.Replicas, ptr.Deref(c.deployment.Spec.Replicas, 1))); excess != "" {
			warnings = append(warnings, c.path.Child("rollout", "strategy", "rollingUpdate", "maxUnavailable").String()+": "+excess)
		}
	}
	return warnings
}

// starts returns the times at which the edit may start a rollout.
func (c topologyChange) starts(now time.Time) []time.Time {
	coming := c.deployment.DeepCopy()
	if strategy := c.next.Rollout.Strategy.Type; strategy != c.old.Rollout.Strategy.Type {
		coming.Spec.Rollout.Strategy.Type = strategy
	}
	if holdsRollouts(coming) != nil {
		return nil
	}
	var times []time.Time
	after := c.next.Rollout.After
	rescheduled := !after.IsZero() && !after.Equal(&c.old.Rollout.After)
	if c.mayOutdate() || holdsRollouts(c.deployment) != nil || (rescheduled && !after.After(now)) {
		times = append(times, now)
	}
	if rescheduled && after.After(now) {
		times = append(times, after.Time)
	}
	return times
}
