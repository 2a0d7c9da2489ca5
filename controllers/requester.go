package controllers

import (
	"cmp"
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
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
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
	records := make(map[string]*rebootv1.MachineReboot, len(objects.Reboots))
	for i := range objects.Reboots {
		records[objects.Reboots[i].Name] = &objects.Reboots[i]
	}

	var b batch
	orphaned := map[string]bool{}
	for _, v := range decision.Verdicts {
		name := markedBy(v.Machine, v.Node)
		if name != "" && records[name] == nil && admission.Paused(cluster, v.Machine) == "" {
			orphaned[v.Machine.Name] = true
			b.do(func() error { return e.createStandIn(ctx, cluster, v, name) })
		}
	}
	for _, v := range decision.Verdicts {
		if until := stored.BorrowedOf(v.Node).Until; !until.IsZero() && !until.After(time.Now()) && admission.Paused(cluster, v.Machine) == "" {
			b.do(func() error {
				return e.editNode(ctx, cluster, v.Node, func(n *corev1.Node) { marks.GiveBack(n, time.Time{}) })
			})
		}
	}
	for _, r := range decision.Requests {
		if !r.Recordable() || orphaned[r.Machine.Name] || admission.Paused(cluster, r.Machine) != "" {
			continue
		}
		namesake := records[lifecycle.TriggerRecordName(r.Machine.Name, r.Origin)]
		b.do(func() error { return e.createForTrigger(ctx, cluster, r, namesake) })
	}
	e.prune(ctx, &b, objects)
	return b.again, b.err
}

func markedBy(machine *clusterv1.Machine, node *corev1.Node) string {
	return cmp.Or(marks.Grantee(machine), marks.MarkedBy(node))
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

// createForTrigger asks again whether the trigger is due, this time of the API servers. A record finishes only
// after its Machine has noted the answer, so no stale cache can ask for a second reboot.
func (e *env) createForTrigger(ctx context.Context, cluster *clusterv1.Cluster, r *admission.Request, namesake *rebootv1.MachineReboot) error {
	machine, node, err := e.liveMachineAndNode(ctx, r.Machine)
	if err != nil || node == nil || !r.StillAsks(machine, node, time.Now()) {
		return err
	}
	if namesake != nil {
		if !namesake.Phase().Finished() {
			return nil
		}
		if answer, answered := lifecycle.AnswerOf(namesake); answered {
			noted := machine.DeepCopy()
			if stored.AdvanceLastBoot(noted, answer); !r.StillAsks(noted, node, time.Now()) {
				return e.client.Patch(ctx, noted, lockedOn(machine))
			}
		}
		// The trigger went, which cancelled this record, and is back. Or it wants a replacement, and got a reboot.
		if err := e.deleteFinished(ctx, namesake); err != nil {
			return err
		}
	}
	return e.create(ctx, machine, lifecycle.NewTriggerRecord(cluster, r, stored.BootOf(machine, node)))
}

// createStandIn reads the record before the marks, since a record that ends well removes its marks first.
func (e *env) createStandIn(ctx context.Context, cluster *clusterv1.Cluster, v admission.Verdict, name string) error {
	record, err := snapshot.Get[rebootv1.MachineReboot](ctx, e.live, cluster.Namespace, name)
	if err != nil || record != nil {
		return err
	}
	machine, node, err := e.liveMachineAndNode(ctx, v.Machine)
	if err != nil || machine == nil || markedBy(machine, node) != name {
		return err
	}
	bootID, err := e.bootOfOrphan(ctx, cluster, name, machine, node)
	if err != nil {
		return err
	}
	return e.create(ctx, machine, lifecycle.NewStandIn(cluster, name, machine.Name, bootID, v.Origins, time.Now()))
}

// bootOfOrphan is empty if neither an order nor a Node can tell. The webhook then fills in the Machine's.
func (e *env) bootOfOrphan(ctx context.Context, cluster *clusterv1.Cluster, record string, machine *clusterv1.Machine, node *corev1.Node) (string, error) {
	live, err := e.Workloads.GetUncachedClient(ctx, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return "", err
	}
	switch pod, err := hostpod.Get(ctx, live, lifecycle.PodName(record, machine.Name)); {
	case err != nil:
		return "", err
	case pod != nil:
		return stored.OrderOf(pod).BootID, nil
	case marks.AnnouncedBy(node) == record:
		return stored.OrderOf(node).BootID, nil
	}
	return stored.BootOf(machine, node), nil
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
		e.events.Eventf(machine, nil, corev1.EventTypeWarning, "RebootNotRecorded", "Reboot", "%s", prose.Note("Could not create a MachineReboot: "+err.Error()))
		return fmt.Errorf("creating MachineReboot %s: %w", record.Name, err)
	}
	e.tell(ctx, record, machine, lifecycle.Event{Reason: "Requested", Message: record.Spec.Reason})
	return nil
}
