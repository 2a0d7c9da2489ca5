package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/grant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// stepBackJitter spreads the retries of two leaders that keep meeting over one to five seconds.
const stepBackJitter = 4

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=patch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots,verbs=patch

// admit reads what the package grant asks for, and makes its writes.
func (e *env) admit(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	var b batch
	e.takeOut(ctx, &b, decision)
	work := grant.WorkFor(decision)
	if !work.Any {
		return b.again, b.err
	}
	if slices.ContainsFunc(decision.Requests, e.justWritten) {
		b.comeBack(time.Now().Add(retryUrgent))
		return b.again, b.err
	}
	if work.FreshGates {
		objects.Observed = e.Observer.Look(ctx, client.ObjectKeyFromObject(objects.Cluster), decision.Needs)
	}
	objects, granted, err := e.readForGrants(ctx, objects, work)
	if err != nil {
		return time.Time{}, err
	}
	view := grant.See(objects, granted)
	if view.Fleet, err = e.Ledger.For(ctx, view.Objects, granted); err != nil {
		return time.Time{}, err
	}
	for _, answer := range view.Answers(time.Now(), func() time.Duration { return wait.Jitter(retrySoon, stepBackJitter) }) {
		b.do(func() error { return e.answer(ctx, answer) })
	}
	return b.again, b.err
}

// justWritten reports a start that the cache shows as it was before our own last write. Any live read for it is wasted.
func (e *env) justWritten(r *admission.Request) bool {
	return r.Outcome == admission.Start && r.Record != nil && (e.versions.Replaced(r.Machine) || e.versions.Replaced(r.Record))
}

func (e *env) readForGrants(ctx context.Context, cached admission.Objects, work grant.Work) (admission.Objects, []clusterv1.Machine, error) {
	// Each cluster has its own admitter, so a fleet's limit would have them step back from one another all the time.
	if !work.LiveGrants && cached.Fleet == nil {
		return cached, nil, nil
	}
	objects := cached
	var reads errgroup.Group
	if work.LiveRules {
		reads.Go(func() (err error) {
			reader := e.snapshots(e.client)
			reader.Rules = e.live
			objects, err = reader.Cluster(ctx, cached.Cluster)
			objects.Observed, objects.Fleet = cached.Observed, cached.Fleet
			return err
		})
	}
	granted, err := e.liveGrants(ctx, cached)
	err = errors.Join(err, reads.Wait())
	return objects, granted, err
}

// liveGrants lists the Machines that hold slots: of the cluster or, if the fleet has a limit, of all.
func (e *env) liveGrants(ctx context.Context, objects admission.Objects) ([]clusterv1.Machine, error) {
	namespace, labels := e.Workloads.Namespace(), client.MatchingLabels{rebootv1.InProgressLabel: "true"}
	if objects.Fleet == nil {
		namespace, labels[clusterv1.ClusterNameLabel] = objects.Cluster.Namespace, objects.Cluster.Name
	}
	var granted clusterv1.MachineList
	if err := e.live.List(ctx, &granted, client.InNamespace(namespace), labels); err != nil {
		return nil, fmt.Errorf("listing the Machines that hold slots: %w", err)
	}
	return granted.Items, nil
}

func (e *env) answer(ctx context.Context, a grant.Answer) error {
	replace := func(old, next client.Object) error {
		return e.versions.Replace(old, next, func(patch client.Patch) error { return e.client.Patch(ctx, next, patch) })
	}
	r := a.Request
	if a.Record != nil {
		if err := replace(r.Record, a.Record); err != nil {
			return err
		}
	}
	if a.Event != nil {
		e.Metrics.Wrote(workload.ClusterKey(r.Machine), r.Record, a.Record, time.Now())
		e.tell(ctx, a.Record, r.Machine, *a.Event)
	}
	if a.Machine == nil {
		return nil
	}
	return replace(r.Machine, a.Machine)
}
