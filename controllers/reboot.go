package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// retryCrowded is when a record tries again whose cluster has its share of the workers.
const retryCrowded = 200 * time.Millisecond

// rebootController carries out MachineReboots, one step of the lifecycle after another.
type rebootController struct {
	*env
	watches *lateWatches
	// workers are shared out by Cluster, so that a slow one delays no other.
	workers pace.Shares[client.ObjectKey]
}

func setupRebootController(ctx context.Context, mgr ctrl.Manager, e *env) error {
	if err := indexRecords(ctx, mgr); err != nil {
		return err
	}
	const name = "machinereboot"
	c := &rebootController{env: e}
	c.workers.Workers = e.RebootConcurrency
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
	c.watches = &lateWatches{controller: built, cache: mgr.GetCache(), workloads: e.Workloads}
	return err
}

// Reconcile takes steps until one says to wait.
func (c *rebootController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	record, err := snapshot.Get[rebootv1.MachineReboot](ctx, c.client, req.Namespace, req.Name)
	if err != nil || record == nil {
		return ctrl.Result{}, err
	}
	if at, idle, err := c.glance(ctx, record); idle || err != nil {
		return wakeAt(at), err
	}
	cluster := client.ObjectKey{Namespace: record.Namespace, Name: clusterNameOf(record)}
	if !c.workers.Take(cluster) {
		return ctrl.Result{RequeueAfter: wait.Jitter(retryCrowded, 1)}, nil
	}
	defer c.workers.Give(cluster)
	at, err := takeSteps(ctx, func(ctx context.Context) (time.Time, bool, error) { return c.look(ctx, record) })
	return wakeAt(at), err
}

// glance reports whether the caches say that there is nothing to do, and until when. If they are behind, the change
// that they lack will wake us. All else rests on live reads.
func (c *rebootController) glance(ctx context.Context, record *rebootv1.MachineReboot) (time.Time, bool, error) {
	// Our own write of a status is the one change that wakes nobody.
	if c.versions.Replaced(record) {
		return time.Time{}, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	s, err := c.gather(ctx, record, false)
	if err != nil || s.Record == nil {
		return s.retryAt, err == nil, err
	}
	step, underWay := lifecycle.Next(s.Facts), s.Record.Phase().UnderWay()
	if step.Action != lifecycle.Wait || (underWay && (s.Unreachable != "" || s.onHost)) {
		return time.Time{}, false, nil
	}
	status, heldUntil := c.statusToShow(s.Record, step.Status)
	switch {
	case status != nil && underWay:
		return time.Time{}, false, nil
	case status != nil:
		if err := c.writeStatus(ctx, s.Record, *status); lostRace(err) {
			return time.Time{}, false, nil
		} else if err != nil {
			return time.Time{}, false, err
		}
	}
	return rules.Earliest(rules.Earliest(step.WakeAt, heldUntil), s.retryAt), true, nil
}

// look takes the steps that one live look allows, and reports whether there is nothing more to do for now. It
// brings the hint up to date.
func (c *rebootController) look(ctx context.Context, hint *rebootv1.MachineReboot) (time.Time, bool, error) {
	s, err := c.gather(ctx, hint, true)
	if err != nil || s.Record == nil {
		return s.retryAt, true, err
	}
	defer func() { *hint = *s.Record }()
	if s.Record.ResourceVersion != hint.ResourceVersion {
		// The record may be newer than the other facts: started, say, beside a Machine read before its grant.
		return time.Time{}, false, nil
	}
	for range stepsPerReconcile {
		step := lifecycle.Next(s.Facts)
		for s.answer(ctx, step) {
			step = lifecycle.Next(s.Facts)
		}
		if step.Action == lifecycle.Wait {
			status, heldUntil := c.statusToShow(s.Record, step.Status)
			if status != nil {
				err = c.writeStatus(ctx, s.Record, *status)
			}
			return rules.Earliest(step.WakeAt, heldUntil), true, err
		}
		before := s.Facts
		if err := c.take(ctx, s, step); err != nil {
			return time.Time{}, false, err
		}
		after, goOn := before.After(step, time.Now())
		if !goOn {
			break
		}
		s.Facts = after
	}
	return time.Time{}, false, nil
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
	if status := report.Changed(record, cause); status != nil {
		return c.writeStatus(ctx, record, *status)
	}
	return nil
}

// statusToShow is the status to write for a wait, if any. It holds back one that is likely to pass.
func (c *rebootController) statusToShow(record *rebootv1.MachineReboot, cause stored.Cause) (_ *rebootv1.MachineRebootStatus, heldUntil time.Time) {
	status := report.Changed(record, cause)
	if report.Passing(record, status) {
		if heldUntil = c.holds.Until(record.UID, time.Now()); !heldUntil.IsZero() {
			return nil, heldUntil
		}
	}
	return status, time.Time{}
}
