package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/remediation"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rebootremediations,verbs=get;list;watch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rebootremediations/status,verbs=patch

// remedyRecheck stands in for watches on all that can pause or hold the few Machines under remediation.
const remedyRecheck = 10 * time.Second

// remediationController works on a name that a Machine and its RebootRemediation share. It outlasts the request,
// to forget the Machine's reboots.
type remediationController struct {
	*env
}

func setupRemediationController(mgr ctrl.Manager, e *env) error {
	ofRecord := func(_ context.Context, object client.Object) []ctrl.Request {
		if record, ok := object.(*rebootv1.MachineReboot); ok {
			return []ctrl.Request{requestFor(record.Namespace, record.Spec.MachineName)}
		}
		return nil
	}
	return ctrl.NewControllerManagedBy(mgr).
		Named("rebootremediation").
		WithOptions(controllerOptions(e.RebootConcurrency)).
		For(&rebootv1.RebootRemediation{}).
		Watches(&clusterv1.Machine{}, &handler.EnqueueRequestForObject{}).
		Watches(&rebootv1.MachineReboot{}, handler.EnqueueRequestsFromMapFunc(ofRecord)).
		Complete(&remediationController{env: e})
}

// Reconcile finds its work in the cache, and does all of it on live reads.
func (c *remediationController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	f, err := readPatient(ctx, c.client, req.NamespacedName)
	if err != nil || (f.Cluster != nil && !c.Workloads.Ours(f.Cluster)) {
		return ctrl.Result{}, err
	}
	if f.Request == nil && (f.Machine == nil || !metav1.HasAnnotation(f.Machine.ObjectMeta, rebootv1.RemediationsAnnotation)) {
		return ctrl.Result{}, nil
	}
	if f.Cluster != nil && c.Workloads.Connecting(ctx, f.Cluster) {
		return ctrl.Result{RequeueAfter: retrySoon}, nil
	}
	at, err := takeSteps(ctx, func(ctx context.Context) (time.Time, bool, error) { return c.step(ctx, req.NamespacedName) })
	if err != nil {
		return ctrl.Result{}, err
	}
	if f.Request != nil || at.IsZero() {
		at = rules.Earliest(at, time.Now().Add(remedyRecheck))
	}
	return wakeAt(at), nil
}

func (c *remediationController) step(ctx context.Context, key client.ObjectKey) (time.Time, bool, error) {
	f, err := readPatient(ctx, c.live, key)
	if err != nil {
		return time.Time{}, true, err
	}
	if f.Cluster == nil {
		return time.Time{}, true, c.show(ctx, f, stored.Cause{Reason: rebootv1.MachineGoneReason, Message: "There is no Machine of this name in any Cluster"})
	}
	if err := c.examine(ctx, &f); err != nil {
		return time.Time{}, true, err
	}
	step := remediation.Next(f)
	if err = c.act(ctx, f, step); err == nil {
		c.announce(ctx, f.Machine, step.Event)
	}
	return step.WakeAt, step.Action == remediation.Wait, err
}

func (c *remediationController) act(ctx context.Context, f remediation.Facts, step remediation.Step) error {
	switch step.Action {
	case remediation.WriteMachine:
		return c.client.Patch(ctx, step.Machine, locked.On(f.Machine))
	case remediation.CreateRecord:
		return c.create(ctx, f.Machine, step.Record)
	case remediation.CancelHolder:
		return c.client.Patch(ctx, step.Record, locked.On(f.Holder))
	case remediation.DeleteRecord:
		return c.client.Delete(ctx, step.Record, client.Preconditions{UID: &step.Record.UID})
	default:
		return c.show(ctx, f, step.Status)
	}
}

func (c *remediationController) show(ctx context.Context, f remediation.Facts, cause stored.Cause) error {
	if f.Request == nil {
		return nil
	}
	request := f.Request.DeepCopy()
	if request.Status = remediation.Status(f.Request, f.Machine, cause); equality.Semantic.DeepEqual(request, f.Request) {
		return nil
	}
	return c.client.Status().Patch(ctx, request, locked.On(f.Request))
}

// readPatient reads the request, the Machine and its Cluster. Each is nil if it does not exist.
func readPatient(ctx context.Context, reader client.Reader, key client.ObjectKey) (remediation.Facts, error) {
	var f remediation.Facts
	var err error
	if f.Request, err = snapshot.Get[rebootv1.RebootRemediation](ctx, reader, key.Namespace, key.Name); err != nil {
		return f, err
	}
	if f.Machine, err = snapshot.Get[clusterv1.Machine](ctx, reader, key.Namespace, key.Name); err != nil || f.Machine == nil {
		return f, err
	}
	f.Cluster, err = snapshot.Get[clusterv1.Cluster](ctx, reader, key.Namespace, f.Machine.Spec.ClusterName)
	return f, err
}
