package controllers

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

const (
	// retryUrgent follows a race that may have been lost to one of our reports, which do not wake such a job at once.
	retryUrgent = 100 * time.Millisecond
	// probeFailureNoticed is how soon after its last good probe a failing cluster wakes us.
	probeFailureNoticed = 5 * time.Second
)

// clusterPass acts on one decision. It returns when it has more to do, if no change need say so.
type clusterPass func(context.Context, admission.Objects, admission.Decision) (again time.Time, err error)

// clusterJob is what one controller does with each Cluster.
type clusterJob struct {
	pass clusterPass
	// watchesPods also wakes it for our pods in the workload cluster.
	watchesPods bool
	// watchesSources wakes it for the status of HostProfiles, which tells of a changed Secret or ConfigMap.
	watchesSources bool
	// urgent means that the next Machine waits for it, so it never rests between passes.
	urgent bool
}

// clusterController runs a pass whenever anything that admission reads has changed.
type clusterController struct {
	*env
	clusterJob
	name    string
	watches *lateWatches
	rests   pace.Rests[ctrl.Request]
}

func setupClusterController(mgr ctrl.Manager, e *env, name string, job clusterJob) error {
	c := &clusterController{env: e, clusterJob: job, name: name}
	wake := handler.EnqueueRequestsFromMapFunc(c.clustersOf)
	unhurried := wake
	if job.urgent {
		unhurried = laterForReports(wake)
	}
	var profileFilter []builder.WatchesOption
	if !job.watchesSources {
		profileFilter = append(profileFilter, builder.WithPredicates(rulesChanged()))
	}
	built, err := e.withProfiles(ctrl.NewControllerManagedBy(mgr), wake, profileFilter...).
		Named(name).
		WithOptions(controllerOptions(e.ClusterConcurrency)).
		For(&clusterv1.Cluster{}).
		Watches(&clusterv1.Machine{}, unhurried).
		Watches(&clusterv1.MachineDeployment{}, wake).
		Watches(&clusterv1.MachinePool{}, wake).
		Watches(&rebootv1.MachineReboot{}, unhurried).
		Watches(&rebootv1.RollingReboot{}, wake).
		Watches(&rebootv1.RebootPolicy{}, wake, builder.WithPredicates(rulesChanged())).
		WatchesRawSource(e.Workloads.GetClusterSource(name, c.clustersOf, clustercache.WatchForProbeFailure(probeFailureNoticed))).
		WatchesRawSource(e.queues.source()).
		Build(c)
	c.watches = &lateWatches{controller: built, cache: mgr.GetCache(), workloads: e.Workloads}
	return err
}

// withProfiles watches HostProfiles, unless they are off.
func (e *env) withProfiles(b *builder.Builder, wake handler.EventHandler, options ...builder.WatchesOption) *builder.Builder {
	if !e.Workloads.HostProfiles() {
		return b
	}
	return b.Watches(&rebootv1.HostProfile{}, wake, options...)
}

// controllerOptions warms up, because the connections run on a standby too and block until their events are taken.
func controllerOptions(concurrency int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: concurrency,
		EnableWarmup:            new(true),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, 15*time.Second),
	}
}

// Reconcile makes one pass over a Cluster.
func (c *clusterController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	began := time.Now()
	if until := c.rests.Until(req, began); !until.IsZero() {
		return wakeAt(until), nil
	}
	cluster, err := snapshot.Get[clusterv1.Cluster](ctx, c.client, req.Namespace, req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if cluster == nil || !c.Workloads.Ours(cluster) {
		c.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if c.Workloads.Connecting(ctx, cluster) {
		return ctrl.Result{RequeueAfter: retrySoon}, nil
	}
	if err := c.watchWorkload(ctx, req); err != nil {
		return ctrl.Result{}, err
	}
	objects, err := c.snapshots(c.client).Cluster(ctx, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := c.watches.onControlPlane(objects.ControlPlane, c.clustersOf); err != nil {
		return ctrl.Result{}, err
	}

	objects.Observed = c.Observer.Latest(req.NamespacedName)
	if objects.Fleet, err = c.Ledger.For(ctx, objects, nil); err != nil {
		return ctrl.Result{}, err
	}

	now := time.Now()
	decision := admission.Decide(objects, now)
	c.Observer.Keep(ctx, req.NamespacedName, decision.Needs)
	if decision.Needs.Any() || (objects.Fleet != nil && len(decision.Requests) > 0) {
		decision.WakeAt = rules.Earliest(decision.WakeAt, now.Add(observe.Period))
	}
	decided := time.Now()
	again, err := c.pass(ctx, objects, decision)
	// A rest would reset the back-off after an error.
	if err == nil && !c.urgent {
		c.rests.Earn(req, decided.Sub(began), decided)
	}
	switch decision.WakeAt = rules.Earliest(decision.WakeAt, again); {
	case err != nil && lostRace(err) && c.urgent:
		return wakeAt(rules.Earliest(decision.WakeAt, time.Now().Add(retryUrgent))), nil
	case err != nil && lostRace(err):
		return wakeAt(rules.Earliest(decision.WakeAt, now.Add(retrySoon))), nil
	case err != nil:
		return ctrl.Result{}, err
	case objects.Unreachable || objects.ControlPlaneError != "":
		return wakeAt(rules.Earliest(decision.WakeAt, now.Add(lifecycle.RetryUnreachable))), nil
	}
	return wakeAt(decision.WakeAt), nil
}

// watchWorkload has one watch of each kind serve all jobs, since each costs a buffer and two goroutines.
func (c *clusterController) watchWorkload(ctx context.Context, req ctrl.Request) error {
	allJobs := func(context.Context, client.Object) []ctrl.Request {
		c.queues.add(req.NamespacedName)
		return nil
	}
	err := errors.Join(
		c.watches.inWorkload(ctx, req.NamespacedName, &corev1.Node{}, "nodes", allJobs, nodeChanged()),
		c.watches.inWorkload(ctx, req.NamespacedName, &appsv1.DaemonSet{}, "daemonsets", allJobs, daemonSetChanged()),
	)
	if err != nil || !c.watchesPods {
		return err
	}
	self := func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{req} }
	return c.watches.inWorkload(ctx, req.NamespacedName, &corev1.Pod{}, c.name+"-pods", self)
}

// forget drops what is kept in memory of a Cluster that is gone, or is now another manager's.
func (e *env) forget(cluster client.ObjectKey) {
	e.Metrics.Forget(cluster)
	e.probeLimiters.Delete(cluster)
}

// clustersOf returns an object's Cluster or, if it names none, all in its namespace.
func (c *clusterController) clustersOf(ctx context.Context, object client.Object) []ctrl.Request {
	if name := clusterNameOf(object); name != "" {
		return []ctrl.Request{requestFor(object.GetNamespace(), name)}
	}
	return c.allBeside(&clusterv1.ClusterList{}, nil)(ctx, object)
}
