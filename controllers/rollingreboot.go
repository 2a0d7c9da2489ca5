package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// passController finds each RollingReboot its Cluster, whose roller then takes over. It keeps the status of those
// that have none, and of those that are finished.
type passController struct {
	*env
}

// The manager deletes none, but an API server that enforces owner references takes one only from those who may.
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rollingreboots,verbs=delete

func setupPassController(mgr ctrl.Manager, e *env) error {
	c := &passController{env: e}
	wake, changed := handler.EnqueueRequestsFromMapFunc(e.allBeside(&rebootv1.RollingRebootList{}, unfinishedPass)), builder.WithPredicates(rulesChanged())
	return ctrl.NewControllerManagedBy(mgr).
		For(&rebootv1.RollingReboot{}).
		Watches(&clusterv1.Cluster{}, wake, changed).
		Watches(&clusterv1.MachineDeployment{}, wake, changed).
		Watches(&clusterv1.MachinePool{}, wake, changed).
		Complete(c)
}

// Reconcile makes one write, which wakes it for the next.
func (c *passController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	old, err := snapshot.Get[rebootv1.RollingReboot](ctx, c.client, req.Namespace, req.Name)
	if err == nil && (old == nil || old.Phase().Finished()) {
		c.wakeQueued(ctx)
	}
	if err != nil || old == nil || !old.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, err
	}
	pass, _ := rules.CompilePass(old)
	cluster, err := c.clusterOf(ctx, pass)
	if err != nil || (cluster != nil && !c.Workloads.Ours(cluster)) {
		return ctrl.Result{}, err
	}
	if err := c.keep(ctx, pass, cluster); !lostRace(err) {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: retrySoon}, nil
}

// wakeQueued tells the other clusters that a pass has left the fleet's limit.
func (c *passController) wakeQueued(ctx context.Context) {
	if c.MaxPasses == 0 {
		return
	}
	var passes rebootv1.RollingRebootList
	c.listFromCache(ctx, &passes, c.Workloads.Namespace(), client.MatchingLabels{rebootv1.PhaseLabel: string(rebootv1.RollingPending)})
	for i := range passes.Items {
		if cluster := clusterNameOf(&passes.Items[i]); cluster != "" {
			c.queues.add(client.ObjectKey{Namespace: passes.Items[i].Namespace, Name: cluster})
		}
	}
}

// clusterOf goes by the label once a pass has begun, since its target may then go.
func (c *passController) clusterOf(ctx context.Context, pass *rules.Pass) (*clusterv1.Cluster, error) {
	cluster, err := snapshot.ClusterOf(ctx, c.client, pass)
	if err != nil || cluster != nil || pass.Phase() == rebootv1.RollingPending {
		return cluster, err
	}
	return snapshot.Get[clusterv1.Cluster](ctx, c.client, pass.Namespace, pass.Labels[clusterv1.ClusterNameLabel])
}

func (c *passController) keep(ctx context.Context, pass *rules.Pass, cluster *clusterv1.Cluster) error {
	old := pass.RollingReboot
	paused := cluster != nil && admission.Paused(cluster, nil) != "" && metav1.HasLabel(old.ObjectMeta, rebootv1.PhaseLabel) &&
		metav1.HasLabel(old.ObjectMeta, clusterv1.ClusterNameLabel)
	if adopted := rolling.Adopt(old, cluster, time.Now()); !paused && !equality.Semantic.DeepEqual(adopted, old) {
		return c.client.Patch(ctx, adopted, locked.On(old))
	}
	state, _ := stored.PassOf(old)
	switch {
	case old.Phase().Finished():
	case cluster != nil:
		return nil
	case len(pass.Errors) > 0:
		state.Cause = stored.Cause{Reason: rebootv1.InvalidPolicyReason, Message: prose.Text(pass.Errors.ToAggregate().Error())}
	default:
		state.Cause = stored.Cause{Reason: rebootv1.TargetNotFoundReason, Message: "Waiting for " + pass.Target() + " and its Cluster to exist in this namespace"}
	}
	if status := report.Pass(old, state.Cause, state.Counts, time.Time{}); !equality.Semantic.DeepEqual(status, old.Status) {
		return c.writePassStatus(ctx, old, status)
	}
	return nil
}

func unfinishedPass(object client.Object) bool {
	pass, ok := object.(*rebootv1.RollingReboot)
	return ok && !pass.Phase().Finished()
}
