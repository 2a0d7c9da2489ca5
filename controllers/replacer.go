package controllers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinesets,verbs=get

// replacer has the Machines of a Cluster that are marked for it replaced, and clears their Nodes away.
type replacer struct {
	*env
}

func setupReplacer(mgr ctrl.Manager, e *env) error {
	// This sees both sides of an update, and so a mark that goes.
	marked := func(_ context.Context, object client.Object) []ctrl.Request {
		if machine, _ := object.(*clusterv1.Machine); replace.Wanted(machine) {
			return []ctrl.Request{requestFor(machine.Namespace, machine.Spec.ClusterName)}
		}
		return nil
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("replacer").
		WithOptions(controllerOptions(e.ClusterConcurrency)).
		For(&clusterv1.Cluster{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(marked)).
		Complete(&replacer{env: e})
}

// Reconcile finds its work in the cache, and does all of it on live reads.
func (c *replacer) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster, err := snapshot.Get[clusterv1.Cluster](ctx, c.client, req.Namespace, req.Name)
	if err != nil || cluster == nil || !c.Workloads.Ours(cluster) {
		return ctrl.Result{}, err
	}
	names, err := c.concerned(ctx, cluster)
	if err != nil || len(names) == 0 {
		return ctrl.Result{}, err
	}
	if c.Workloads.Connecting(ctx, cluster) {
		return ctrl.Result{RequeueAfter: retrySoon}, nil
	}
	var next time.Time
	var errs []error
	for _, name := range names {
		at, err := takeSteps(ctx, func(ctx context.Context) (time.Time, bool, error) { return c.step(ctx, req.NamespacedName, name) })
		next, errs = rules.Earliest(next, at), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	return wakeAt(next), nil
}

func (c *replacer) concerned(ctx context.Context, cluster *clusterv1.Cluster) ([]string, error) {
	var machines clusterv1.MachineList
	err := c.client.List(ctx, &machines, client.InNamespace(cluster.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.UnsafeDisableDeepCopy)
	names := slices.Collect(maps.Keys(stored.ReplacingOf(cluster)))
	for i := range machines.Items {
		if replace.Wanted(&machines.Items[i]) {
			names = append(names, machines.Items[i].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (c *replacer) step(ctx context.Context, cluster client.ObjectKey, name string) (time.Time, bool, error) {
	facts, err := c.gather(ctx, cluster, name)
	if err != nil || facts.Cluster == nil {
		return time.Time{}, true, err
	}
	step := replace.Next(facts)
	if step.Action == replace.Inspect {
		facts.Remains = c.inspect(ctx, facts.Cluster, stored.ReplacingOf(facts.Cluster)[name])
		step = replace.Next(facts)
	}
	var subject client.Object = facts.Cluster
	if facts.Machine != nil {
		subject = facts.Machine
	}
	if err = c.act(ctx, facts, step); err == nil {
		c.announce(ctx, subject, step.Event)
	} else if !lostRace(err) {
		c.announce(ctx, subject, &lifecycle.Event{Warning: true, Reason: "ReplacementWaiting", Message: "Trying again after an error: " + prose.Failure(err)})
	}
	return step.WakeAt, step.Action == replace.Wait, err
}

func (c *replacer) gather(ctx context.Context, cluster client.ObjectKey, name string) (replace.Facts, error) {
	f := replace.Facts{Name: name, Now: time.Now()}
	var err error
	if f.Cluster, err = snapshot.Get[clusterv1.Cluster](ctx, c.live, cluster.Namespace, cluster.Name); err != nil || f.Cluster == nil {
		return f, err
	}
	if f.Machine, err = snapshot.Get[clusterv1.Machine](ctx, c.live, cluster.Namespace, name); err != nil || f.Machine == nil {
		return f, err
	}
	if f.Node, err = c.nodeOf(ctx, f.Machine); err != nil {
		f.Unreachable = prose.Failure(err)
	}
	if f.Owner, err = c.ownerOf(ctx, f.Machine); err != nil {
		return f, err
	}
	obstacle, err := c.keepOff(ctx, f.Cluster, f.Machine, f.Node)
	f.KeepOff = obstacle.Message
	return f, err
}

func (c *replacer) act(ctx context.Context, f replace.Facts, step replace.Step) error {
	switch step.Action {
	case replace.WriteCluster:
		return c.client.Patch(ctx, step.Cluster, locked.On(f.Cluster))
	case replace.WriteMachine:
		return c.client.Patch(ctx, step.Machine, locked.On(f.Machine))
	case replace.WriteConditions:
		return c.client.Status().Patch(ctx, step.Machine, locked.On(f.Machine))
	case replace.DeleteMachine:
		return c.client.Delete(ctx, f.Machine, client.Preconditions{UID: &f.Machine.UID, ResourceVersion: &f.Machine.ResourceVersion})
	case replace.DeleteLeftovers:
		return c.deleteLeftovers(ctx, f.Cluster, step.Leftovers)
	case replace.ReleaseAttachments:
		return c.releaseAttachments(ctx, f.Cluster, step.Leftovers)
	default:
		return nil
	}
}
