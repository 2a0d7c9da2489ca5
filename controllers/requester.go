package controllers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/history"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots,verbs=create;delete

// request creates the records that are missing: for triggers, and for marks whose record is gone. It also ends the
// one mark that outlasts its record, and prunes old records.
func (e *env) request(ctx context.Context, objects admission.Objects, decision admission.Decision) (time.Time, error) {
	cluster := objects.Cluster
	if objects.Unreachable || !cluster.DeletionTimestamp.IsZero() {
		return time.Time{}, nil
	}
	var b batch
	orphans, triggers := lifecycle.Missing(objects, decision)
	for _, orphan := range orphans {
		b.do(func() error { return e.createStandIn(ctx, cluster, orphan) })
	}
	for _, v := range decision.Verdicts {
		if until := stored.BorrowedOf(v.Node).Until; !until.IsZero() && !until.After(time.Now()) && admission.Paused(cluster, v.Machine) == "" {
			b.do(func() error {
				return e.editNode(ctx, cluster, v.Node, func(n *corev1.Node) { marks.GiveBack(n, time.Time{}) })
			})
		}
	}
	for _, trigger := range triggers {
		b.do(func() error { return e.createForTrigger(ctx, cluster, trigger) })
	}
	e.prune(ctx, &b, objects)
	return b.again, b.err
}

// prune goes last, as the least urgent.
func (e *env) prune(ctx context.Context, b *batch, objects admission.Objects) {
	if admission.Paused(objects.Cluster, nil) != "" {
		return
	}
	records, next := history.Prune(objects, e.History, time.Now())
	for _, record := range records {
		b.do(func() error { return e.deleteFinished(ctx, record) })
	}
	b.comeBack(next)
}

func (e *env) deleteFinished(ctx context.Context, record *rebootv1.MachineReboot) error {
	return client.IgnoreNotFound(e.client.Delete(ctx, record, client.Preconditions{UID: &record.UID}))
}

func (e *env) createForTrigger(ctx context.Context, cluster *clusterv1.Cluster, trigger lifecycle.Unrecorded) error {
	machine, node, err := e.liveMachineAndNode(ctx, trigger.Machine)
	if err != nil {
		return err
	}
	writes := trigger.Recheck(cluster, machine, node, time.Now())
	if writes.Machine != nil {
		return e.client.Patch(ctx, writes.Machine, locked.On(machine))
	}
	if writes.Delete != nil {
		if err := e.deleteFinished(ctx, writes.Delete); err != nil {
			return err
		}
	}
	if writes.Create == nil {
		return nil
	}
	return e.create(ctx, machine, writes.Create)
}

func (e *env) createStandIn(ctx context.Context, cluster *clusterv1.Cluster, orphan lifecycle.Orphan) error {
	machine, node, err := e.leftBy(ctx, orphan.Record, orphan.Machine)
	if err != nil || machine == nil {
		return err
	}
	live, err := e.Workloads.Live(ctx, cluster)
	if err != nil {
		return err
	}
	pod, err := hostpod.Get(ctx, live, lifecycle.PodName(orphan.Record, orphan.Machine.Name))
	if err != nil {
		return err
	}
	if standIn := orphan.StandIn(cluster, machine, node, pod, time.Now()); standIn != nil {
		return e.create(ctx, machine, standIn)
	}
	return nil
}

// deleteStrays is for a controller that watches our pods.
func (e *env) deleteStrays(ctx context.Context, b *batch, objects admission.Objects) error {
	pods, err := e.hostPods(ctx, objects.Cluster, rebootv1.HostPodReboot)
	for _, pod := range pods {
		if stray, found := lifecycle.StrayOf(objects, pod); found {
			b.do(func() error {
				machine, node, err := e.leftBy(ctx, stray.Record, stray.Machine)
				if err != nil || !stray.Unwanted(machine, node) {
					return err
				}
				return e.deletePod(ctx, objects.Cluster, pod, hostpod.Delete)
			})
		}
	}
	return err
}

// leftBy reads a Machine and its Node live, once it has found that a record is gone. They are nil if it is not.
func (e *env) leftBy(ctx context.Context, record string, cached *clusterv1.Machine) (*clusterv1.Machine, *corev1.Node, error) {
	if found, err := snapshot.Get[rebootv1.MachineReboot](ctx, e.live, cached.Namespace, record); err != nil || found != nil {
		return nil, nil, err
	}
	return e.liveMachineAndNode(ctx, cached)
}

func (e *env) liveMachineAndNode(ctx context.Context, cached *clusterv1.Machine) (*clusterv1.Machine, *corev1.Node, error) {
	machine, err := snapshot.Get[clusterv1.Machine](ctx, e.live, cached.Namespace, cached.Name)
	if err != nil || machine == nil {
		return nil, nil, err
	}
	node, err := e.Workloads.LiveNode(ctx, machine)
	return machine, node, err
}

func (e *env) create(ctx context.Context, machine *clusterv1.Machine, record *rebootv1.MachineReboot) error {
	switch err := e.client.Create(ctx, record); {
	case apierrors.IsAlreadyExists(err):
		return nil
	case err != nil:
		e.emit(machine, nil, rebootAction, lifecycle.Event{Warning: true, Reason: "RebootNotRecorded", Message: "Could not create a MachineReboot: " + err.Error()})
		return fmt.Errorf("creating MachineReboot %s: %w", record.Name, err)
	}
	e.tell(ctx, record, machine, lifecycle.Event{Reason: "Requested", Message: record.Spec.Reason})
	return nil
}
