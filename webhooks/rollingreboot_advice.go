package webhooks

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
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
	rivals, limit, err := snapshot.Rivals(ctx, w.Live, w.Client, w.Workloads, pass.Namespace, w.MaxPasses)
	if err != nil {
		return warnings, err
	}
	if turn := rolling.TurnOf(candidate, rivals, limit, now); turn.Ahead != "" {
		warnings = append(warnings, fmt.Sprintf("The pass will wait (%s): %s", rebootv1.QueuedReason, turn.Ahead))
	}
	return warnings, nil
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
