package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	byMachine = "spec.machineName"
	byNode    = "nodeName"

	// stepsPerReconcile is more than any reboot takes between two waits.
	stepsPerReconcile = 30
	// stepTimeout bounds the age of the facts that a write rests on.
	stepTimeout = 30 * time.Second
)

// rebootController carries out MachineReboots, one step of the lifecycle after another.
type rebootController struct {
	*env
	watches *lateWatches
}

func setupRebootController(ctx context.Context, mgr ctrl.Manager, e *env) error {
	for field, value := range map[string]func(*rebootv1.MachineReboot) string{byMachine: machineOf, byNode: nodeUnderWay} {
		err := mgr.GetFieldIndexer().IndexField(ctx, &rebootv1.MachineReboot{}, field, func(o client.Object) []string {
			if record, ok := o.(*rebootv1.MachineReboot); ok && value(record) != "" {
				return []string{value(record)}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}

	const name = "machinereboot"
	c := &rebootController{env: e}
	below, changed := handler.EnqueueRequestsFromMapFunc(c.recordsBelow), builder.WithPredicates(rulesChanged())
	built, err := e.withProfiles(ctrl.NewControllerManagedBy(mgr), below, changed).
		Named(name).
		WithOptions(controllerOptions(e.RebootConcurrency)).
		For(&rebootv1.MachineReboot{}, changed).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(c.recordsOfMachine)).
		Watches(&clusterv1.Cluster{}, below, changed).
		Watches(&clusterv1.MachineDeployment{}, below, changed).
		Watches(&clusterv1.MachinePool{}, below, changed).
		Watches(&rebootv1.RebootPolicy{}, below, changed).
		Watches(&rebootv1.RollingReboot{}, below, changed).
		WatchesRawSource(e.Workloads.GetClusterSource(name, c.recordsBelow, clustercache.WatchForProbeFailure(probeFailureNoticed))).
		Build(c)
	c.watches = &lateWatches{name: name, controller: built, cache: mgr.GetCache(), workloads: e.Workloads}
	return err
}

func machineOf(record *rebootv1.MachineReboot) string {
	return record.Spec.MachineName
}

func nodeUnderWay(record *rebootv1.MachineReboot) string {
	if !record.Phase().UnderWay() {
		return ""
	}
	progress, _ := stored.ProgressOf(record)
	return progress.Attempt.NodeName
}

// Reconcile takes steps until one says to wait.
func (c *rebootController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	record, err := snapshot.Get[rebootv1.MachineReboot](ctx, c.client, req.Namespace, req.Name)
	if err != nil || record == nil {
		return ctrl.Result{}, err
	}
	// The caches may say that a record which is not under way has nothing to do. All else rests on live reads.
	live := record.Phase().UnderWay()
	for range stepsPerReconcile {
		result, done, err := c.step(ctx, record, live)
		if lostRace(err) && live {
			continue
		}
		if done || (err != nil && !lostRace(err)) {
			return result, err
		}
		live = true
	}
	return ctrl.Result{RequeueAfter: retrySoon}, nil
}

// step reports whether there is nothing more to do for now. It brings the hint up to date.
func (c *rebootController) step(ctx context.Context, hint *rebootv1.MachineReboot, live bool) (ctrl.Result, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	s, err := c.gather(ctx, hint, live)
	switch {
	case err != nil:
		return ctrl.Result{}, false, err
	case s.connecting:
		return ctrl.Result{RequeueAfter: retrySoon}, true, nil
	case s.Record == nil:
		return ctrl.Result{}, true, nil
	case live && s.Record.ResourceVersion != hint.ResourceVersion:
		// The record may be newer than the other facts: started, say, beside a Machine read before its grant.
		*hint = *s.Record
		return ctrl.Result{}, false, nil
	}
	defer func() { *hint = *s.Record }()

	step := lifecycle.Next(s.Facts)
	for live && s.answer(ctx, step) {
		step = lifecycle.Next(s.Facts)
	}
	if step.Action == lifecycle.Wait {
		err := c.show(ctx, s.Record, step.Status)
		return wakeAt(step.WakeAt), err == nil, err
	}
	if !live {
		return ctrl.Result{}, false, nil
	}
	return ctrl.Result{}, false, c.take(ctx, s, step)
}

// take does a step, and shows on the record what it has to say, or why it could not.
func (c *rebootController) take(ctx context.Context, s *scope, step lifecycle.Step) error {
	err := s.act(ctx, step)
	if err == nil {
		// The next look may hang on an API server that this very step has taken down.
		return c.show(ctx, s.Record, step.Status)
	}
	if phase := s.Record.Phase(); !lostRace(err) && phase.UnderWay() {
		if err := c.show(ctx, s.Record, stored.Cause{Reason: string(phase), Message: "Trying again after an error: " + prose.Text(err.Error())}); err != nil {
			ctrl.LoggerFrom(ctx).V(2).Info("Could not show the error on the record", "err", err)
		}
	}
	return err
}

func (c *rebootController) show(ctx context.Context, record *rebootv1.MachineReboot, cause stored.Cause) error {
	if cause.Reason == "" {
		return nil
	}
	status := report.Record(record, cause)
	if equality.Semantic.DeepEqual(status, record.Status) {
		return nil
	}
	return c.writeStatus(ctx, record, status)
}

func (c *rebootController) watchWorkload(ctx context.Context, cluster client.ObjectKey) error {
	ofNode := func(ctx context.Context, object client.Object) []ctrl.Request {
		requests := c.records(ctx, cluster.Namespace, client.MatchingFields{byNode: object.GetName()})
		node, _ := object.(*corev1.Node)
		if owner := marks.MarkedBy(node); owner != "" {
			requests = append(requests, requestFor(cluster.Namespace, owner))
		}
		return requests
	}
	ofPod := func(_ context.Context, object client.Object) []ctrl.Request {
		if pod, ok := object.(*corev1.Pod); ok && stored.OrderOf(pod).Reboot != "" {
			return []ctrl.Request{requestFor(cluster.Namespace, stored.OrderOf(pod).Reboot)}
		}
		return nil
	}
	if err := c.watches.inWorkload(ctx, cluster, &corev1.Node{}, "nodes", ofNode); err != nil {
		return err
	}
	return c.watches.inWorkload(ctx, cluster, &corev1.Pod{}, "pods", ofPod)
}

// recordsOfMachine includes the finished record that a Machine's marks name.
func (c *rebootController) recordsOfMachine(ctx context.Context, object client.Object) []ctrl.Request {
	requests := c.records(ctx, object.GetNamespace(), client.MatchingFields{byMachine: object.GetName()})
	if machine, ok := object.(*clusterv1.Machine); ok && marks.Grantee(machine) != "" {
		requests = append(requests, requestFor(machine.Namespace, marks.Grantee(machine)))
	}
	return requests
}

// recordsBelow returns the unfinished records of an object's Cluster or, if it names none, of its namespace.
func (c *rebootController) recordsBelow(ctx context.Context, object client.Object) []ctrl.Request {
	if name := clusterNameOf(object); name != "" {
		return c.records(ctx, object.GetNamespace(), client.MatchingLabels{clusterv1.ClusterNameLabel: name})
	}
	return c.records(ctx, object.GetNamespace())
}

func (c *rebootController) records(ctx context.Context, namespace string, options ...client.ListOption) []ctrl.Request {
	var records rebootv1.MachineRebootList
	c.listFromCache(ctx, &records, namespace, options...)
	var requests []ctrl.Request
	for i := range records.Items {
		if record := &records.Items[i]; !record.Phase().Finished() {
			requests = append(requests, requestFor(namespace, record.Name))
		}
	}
	return requests
}
