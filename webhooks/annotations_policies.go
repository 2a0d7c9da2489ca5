package webhooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/labels/format"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	admit "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const (
	// lookUpTimeout leaves time to answer: a refusal that comes too late counts as a pass.
	lookUpTimeout = 1500 * time.Millisecond
	maxCauses     = 3
)

// policyWaits says why policies will hold up the reboots that an object asks for. It is advice, so what cannot be
// read in time is left unsaid.
func (w Annotations) policyWaits(ctx context.Context, kind string, object *annotated, at place, start time.Time) []string {
	// A request in a topology is for one group, which may not exist yet.
	if strings.HasPrefix(at.id, "spec.topology") || reachOf(kind) == reachNone {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	all, err := w.rulesBelow(ctx, kind, object, start)
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("Could not look up the policies for a warning", "err", err)
		return nil
	}
	var causes []string
	for _, r := range all {
		if cause := waitUnder(r); cause != "" && len(causes) < maxCauses && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return causes
}

func waitUnder(r *rules.Rules) string {
	switch opening := r.Opening(rules.Exemption{}, 0); {
	case len(r.Policies) == 0:
		return ""
	case r.Paused != "":
		return fmt.Sprintf("(%s): %s", rebootv1.PausedReason, r.Paused)
	case r.Invalid != "":
		return fmt.Sprintf("(%s): %s", rebootv1.InvalidPolicyReason, r.Invalid)
	case opening.Reason != "":
		return fmt.Sprintf("(%s): %s", opening.Reason, opening.Message)
	}
	return ""
}

// rulesBelow returns the rules of each Machine that an object's annotations reach.
func (w Annotations) rulesBelow(ctx context.Context, kind string, object *annotated, at time.Time) ([]*rules.Rules, error) {
	namespace := client.InNamespace(object.Metadata.Namespace)
	var policies rebootv1.RebootPolicyList
	if err := w.Reader.List(ctx, &policies, namespace); err != nil || len(policies.Items) == 0 {
		return nil, err
	}
	cluster, err := w.clusterOf(ctx, kind, object)
	if err != nil {
		return nil, err
	}
	var deployments clusterv1.MachineDeploymentList
	machines, err := w.machinesBelow(ctx, kind, object, cluster.Name)
	if err := errors.Join(err, w.Reader.List(ctx, &deployments, namespace, client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})); err != nil {
		return nil, err
	}

	book := rules.NewBook(cluster, policies.Items, at)
	all := make([]*rules.Rules, len(machines))
	for i := range machines {
		owner := rules.Source{Name: kind + " " + object.Metadata.Name, Annotations: object.Metadata.Annotations}
		if kind == "Machine" || kind == clusterv1.ClusterKind {
			owner = admit.Owner(admit.Objects{Cluster: cluster, MachineDeployments: deployments.Items}, &machines[i])
		}
		all[i] = book.For(&machines[i], owner)
	}
	return all, nil
}

func (w Annotations) clusterOf(ctx context.Context, kind string, object *annotated) (*clusterv1.Cluster, error) {
	if kind == clusterv1.ClusterKind {
		return &clusterv1.Cluster{ObjectMeta: object.Metadata}, nil
	}
	cluster, name := &clusterv1.Cluster{}, cmp.Or(object.Spec.ClusterName, object.Metadata.Labels[clusterv1.ClusterNameLabel])
	return cluster, w.Reader.Get(ctx, client.ObjectKey{Namespace: object.Metadata.Namespace, Name: name}, cluster)
}

func (w Annotations) machinesBelow(ctx context.Context, kind string, object *annotated, cluster string) ([]clusterv1.Machine, error) {
	members := client.MatchingLabels{clusterv1.ClusterNameLabel: cluster}
	switch name := object.Metadata.Name; kind {
	case "Machine":
		return []clusterv1.Machine{{ObjectMeta: object.Metadata}}, nil
	case "MachineDeployment":
		members = deploymentMembers(cluster, name)
	case "MachinePool":
		members[clusterv1.MachinePoolNameLabel] = format.MustFormatValue(name)
	case clusterv1.ClusterKind:
	default:
		members[clusterv1.MachineControlPlaneNameLabel] = format.MustFormatValue(name)
	}
	machines, err := listMachines(ctx, w.Reader, object.Metadata.Namespace, members)
	if len(machines) == 0 && kind == "MachineDeployment" {
		machines = append(machines, futureMachine(clusterv1.ObjectMeta{Labels: object.Spec.Template.Metadata.Labels}, members))
	}
	return machines, err
}
