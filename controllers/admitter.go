package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

// stepBackJitter spreads the retries of two leaders that keep meeting over one to five seconds.
const stepBackJitter = 4

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=patch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots,verbs=patch

// admit grants slots in two passes. The first labels the Machine. The second sees that label in the cache,
// and so every change to a Machine before it; it checks the budget against an uncached list of all grants,
// and only then moves the record out of Pending. Of two grants that race, the later always sees the earlier.
func (e *env) admit(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	if !slices.ContainsFunc(decision.Requests, needsAdmitter) {
		return time.Time{}, nil
	}
	cluster := client.ObjectKeyFromObject(objects.Cluster)
	if slices.ContainsFunc(decision.Requests, func(r *admission.Request) bool { return r.Granted }) {
		// A start is for good, so the limits too must be no older than the grant.
		reader := e.snapshots(e.client)
		reader.Rules = e.live
		fresh, err := reader.Cluster(ctx, objects.Cluster)
		if err != nil {
			return time.Time{}, err
		}
		fresh.Observed, fresh.Fleet = objects.Observed, objects.Fleet
		objects = fresh
	}
	if decision.Needs.Any() && slices.ContainsFunc(decision.Requests, needsFreshGates) {
		objects.Observed = e.Observer.Look(ctx, cluster, decision.Needs)
	}
	granted, err := e.liveGrants(ctx, objects)
	if err != nil {
		return time.Time{}, err
	}
	own := slices.DeleteFunc(slices.Clone(granted), func(m clusterv1.Machine) bool {
		return m.Namespace != cluster.Namespace || m.Spec.ClusterName != cluster.Name
	})
	cachedGrants, liveGrants := grantsOf(objects.Machines), grantsOf(own)
	objects.Machines = snapshot.Overlay(objects.Machines, own...)
	if objects.Fleet, err = e.Ledger.For(ctx, objects, granted); err != nil {
		return time.Time{}, err
	}

	var b batch
	for _, request := range admission.Decide(objects, time.Now()).Requests {
		name := request.Machine.Name
		if needsAdmitter(request) && cachedGrants[name] == liveGrants[name] && admission.Paused(objects.Cluster, request.Machine) == "" {
			b.do(func() error { return e.answer(ctx, request) })
		}
	}
	return b.again, b.err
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

// needsFreshGates is true for a new grant, and for a grant that a new leader finds before it has looked.
func needsFreshGates(r *admission.Request) bool {
	return needsAdmitter(r) && (!r.Granted || r.Provisional)
}

func needsAdmitter(r *admission.Request) bool {
	return r.Record != nil && (r.Granted || r.Outcome == admission.Start || mustBeTurnedDown(r))
}

func mustBeTurnedDown(r *admission.Request) bool {
	return r.Outcome == admission.Wait && r.Record.Spec.Start == rebootv1.StartImmediately
}

func grantsOf(machines []clusterv1.Machine) map[string]string {
	grants := map[string]string{}
	for i := range machines {
		if marks.Granted(&machines[i]) {
			grants[machines[i].Name] = marks.Grantee(&machines[i])
		}
	}
	return grants
}

func (e *env) answer(ctx context.Context, r *admission.Request) error {
	now := time.Now()
	switch {
	case mustBeTurnedDown(r):
		// The MachineReboot controller takes back the grant of a finished record, if it has one.
		return e.decide(ctx, r, lifecycle.TurnDown(r, now), lifecycle.Event{
			Warning: true, Reason: string(rebootv1.PhaseCancelled), Message: "Could not start immediately: " + r.Explain(),
		})
	case !r.Granted:
		return e.editMachine(ctx, r.Machine, func(m *clusterv1.Machine) { marks.Grant(m, r.Record.Name) })
	case r.Outcome == admission.Start:
		return e.decide(ctx, r, lifecycle.Start(r, now), lifecycle.Event{Reason: "Started", Message: "Admitted: the Machine holds a slot"})
	}
	// The record goes first: that write fails if another leader has confirmed the grant meanwhile.
	if err := e.client.Patch(ctx, lifecycle.StepBack(r, now.Add(wait.Jitter(retrySoon, stepBackJitter))), lockedOn(r.Record)); err != nil {
		return err
	}
	return e.editMachine(ctx, r.Machine, marks.Release)
}

func (e *env) decide(ctx context.Context, r *admission.Request, record *rebootv1.MachineReboot, event lifecycle.Event) error {
	if err := e.client.Patch(ctx, record, lockedOn(r.Record)); err != nil {
		return err
	}
	e.Metrics.Wrote(client.ObjectKey{Namespace: r.Machine.Namespace, Name: r.Machine.Spec.ClusterName}, r.Record, record, time.Now())
	e.tell(ctx, record, r.Machine, event)
	return nil
}

func (e *env) editMachine(ctx context.Context, old *clusterv1.Machine, edit func(*clusterv1.Machine)) error {
	machine := old.DeepCopy()
	edit(machine)
	return e.client.Patch(ctx, machine, lockedOn(old))
}
