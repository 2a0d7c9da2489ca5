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
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=machinereboots,verbs=create;delete

// request creates the records that are missing: for triggers, and for marks whose record is gone. It also ends the
// one mark that outlasts its record.
func (e *env) request(ctx context.Context, objects admission.Objects, decision admission.Decision) (bool, error) {
	cluster := objects.Cluster
	if objects.Unreachable || !cluster.DeletionTimestamp.IsZero() {
		return false, nil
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
			b.do(func() error { return e.endProtection(ctx, cluster, v.Node) })
		}
	}
	for _, r := range decision.Requests {
		if r.Record != nil || r.Trigger.At.IsZero() || orphaned[r.Machine.Name] || admission.Paused(cluster, r.Machine) != "" {
			continue
		}
		namesake := records[lifecycle.TriggerRecordName(r.Machine.Name, r.Trigger.At)]
		b.do(func() error { return e.createForTrigger(ctx, cluster, r, namesake) })
	}
	return b.more, b.err
}

func markedBy(machine *clusterv1.Machine, node *corev1.Node) string {
	return cmp.Or(marks.Grantee(machine), marks.CordonedBy(node), marks.BorrowedBy(node))
}

// endProtection lets the cluster autoscaler have a Node again.
func (e *env) endProtection(ctx context.Context, cluster *clusterv1.Cluster, old *corev1.Node) error {
	live, err := e.Workloads.GetUncachedClient(ctx, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return err
	}
	node := old.DeepCopy()
	marks.GiveBack(node, time.Time{})
	return live.Patch(ctx, node, lockedOn(old))
}

// createForTrigger asks again whether the trigger is due, this time of the API servers. A record finishes only
// after its Machine has noted the answer, so no stale cache can ask for a second reboot.
func (e *env) createForTrigger(ctx context.Context, cluster *clusterv1.Cluster, r *admission.Request, namesake *rebootv1.MachineReboot) error {
	machine, node, err := e.liveMachineAndNode(ctx, r.Machine)
	if err != nil || node == nil || node.Status.NodeInfo.BootID == "" || !admission.Due(machine, node, r.Trigger.At) {
		return err
	}
	if namesake != nil {
		if !namesake.Phase().Finished() {
			return nil
		}
		if answer, answered := lifecycle.AnswerOf(namesake); answered {
			return e.editMachine(ctx, machine, func(m *clusterv1.Machine) { stored.AdvanceLastBoot(m, answer) })
		}
		// The annotation was removed, which cancelled this record, and has been put back.
		if err := e.client.Delete(ctx, namesake, client.Preconditions{UID: &namesake.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return e.create(ctx, machine, lifecycle.NewTriggerRecord(cluster, machine.Name, node.Status.NodeInfo.BootID, r.Trigger, r.Policies))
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
	bootID, err := e.bootOfOrphan(ctx, cluster, lifecycle.PodName(name, machine.Name), node)
	if err != nil {
		return err
	}
	var trigger time.Time
	if name == lifecycle.TriggerRecordName(machine.Name, v.Trigger.At) {
		trigger = v.Trigger.At
	}
	return e.create(ctx, machine, lifecycle.NewStandIn(cluster, name, machine.Name, bootID, trigger, time.Now()))
}

// bootOfOrphan is empty if neither a pod nor a Node can tell. The webhook then fills in the Machine's.
func (e *env) bootOfOrphan(ctx context.Context, cluster *clusterv1.Cluster, podName string, node *corev1.Node) (string, error) {
	live, err := e.Workloads.GetUncachedClient(ctx, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return "", err
	}
	switch pod, err := hostpod.Get(ctx, live, podName); {
	case err != nil:
		return "", err
	case pod != nil:
		return stored.OrderOf(pod).BootID, nil
	case node != nil:
		return node.Status.NodeInfo.BootID, nil
	}
	return "", nil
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
