package webhooks

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	admit "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

// advise judges a new pass as if it were stored. A missing target is no error, since GitOps tools apply in any order.
func (w RollingReboot) advise(ctx context.Context, pass *rules.Pass, now time.Time) (admission.Warnings, error) {
	var warnings admission.Warnings
	scheduled := pass.Origin().At.After(now)
	if scheduled {
		warnings = append(warnings, fmt.Sprintf(
			"spec.bootedBefore: the pass does not begin until %s; leave bootedBefore out to begin now", prose.Time(pass.Origin().At)))
	}
	cluster, err := snapshot.ClusterOf(ctx, w.Live, pass)
	if err != nil {
		return warnings, err
	}
	if cluster == nil {
		return append(warnings, fmt.Sprintf(
			"spec.target: %s or its Cluster does not exist in namespace %s, so the pass waits for it; check the kind and the name", pass.Target(), pass.Namespace)), nil
	}
	objects, err := snapshots(w.Client, w.Live, w.Workloads, pass.Namespace).Cluster(ctx, cluster)
	if err != nil {
		return warnings, err
	}
	candidate := pass.DeepCopy()
	candidate.CreationTimestamp.Time = now
	candidate = rolling.Adopt(candidate, cluster, now)
	objects.Passes = []rebootv1.RollingReboot{*candidate}
	if admit.Decide(objects, now).Passes[0].Counts.Total == 0 {
		warnings = append(warnings, emptyPass(pass))
	}
	if names := notReplaced(pass, objects.Machines); len(names) > 0 {
		warnings = append(warnings, "spec.action: Replace takes only Machines of MachineDeployments, and leaves these as they are: "+prose.Names(names))
	}
	if scheduled || pass.Spec.Paused {
		return warnings, nil
	}
	turn, err := w.turnOf(ctx, candidate, now)
	if turn.Ahead != "" {
		warnings = append(warnings, fmt.Sprintf("The pass will wait (%s): %s", rebootv1.QueuedReason, turn.Ahead))
	}
	return warnings, err
}

func emptyPass(pass *rules.Pass) string {
	if pass.Selector.Empty() {
		return "spec.target: " + pass.Target() + " has no Machine that the pass would take, so it succeeds with nothing done"
	}
	return "spec.selector: it matches no Machine of " + pass.Target() +
		" that the pass would take, so it succeeds with nothing done; it goes by the labels of Machines, not of Nodes"
}

func notReplaced(pass *rules.Pass, machines []clusterv1.Machine) []string {
	if !pass.Replaces() || pass.TargetKind != rules.TargetCluster {
		return nil
	}
	var names []string
	for i := range machines {
		if machine := &machines[i]; admit.DeploymentOf(machine) == "" && pass.Selector.Matches(labels.Set(machine.Labels)) {
			names = append(names, machine.Name)
		}
	}
	return names
}

// turnOf puts a new pass at the end of the queue.
func (w RollingReboot) turnOf(ctx context.Context, own *rebootv1.RollingReboot, now time.Time) (rolling.Turn, error) {
	namespace, limit := own.Namespace, 0
	if w.MaxPasses > 0 && w.Workloads.InNamespace(own.Namespace) {
		namespace, limit = w.Workloads.Namespace(), w.MaxPasses
	}
	var passes rebootv1.RollingRebootList
	if err := w.Live.List(ctx, &passes, client.InNamespace(namespace)); err != nil {
		return rolling.Turn{}, err
	}
	var clusters clusterv1.ClusterList
	if err := w.Client.List(ctx, &clusters, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return rolling.Turn{}, err
	}
	return rolling.TurnOf(own, rolling.Rivals(passes.Items, clusters.Items, w.Workloads.Ours), limit, now), nil
}
