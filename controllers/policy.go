package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rebootpolicies/status,verbs=patch

// policyController keeps the status of RebootPolicies. It ignores the watch filter, so that all managers
// agree on what they write. Nothing else depends on it.
type policyController struct {
	*env
	rests pace.Rests[ctrl.Request]
}

func setupPolicyController(mgr ctrl.Manager, e *env) error {
	c := &policyController{env: e}
	wake, relabelled := handler.EnqueueRequestsFromMapFunc(e.allBeside(&rebootv1.RebootPolicyList{}, nil)), builder.WithPredicates(predicate.LabelChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		For(&rebootv1.RebootPolicy{}).
		Watches(&clusterv1.Cluster{}, wake, relabelled).
		Watches(&clusterv1.Machine{}, wake, relabelled).
		Complete(c)
}

// Reconcile writes one policy's status.
func (c *policyController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	began := time.Now()
	if until := c.rests.Until(req, began); !until.IsZero() {
		return wakeAt(until), nil
	}
	old, err := snapshot.Get[rebootv1.RebootPolicy](ctx, c.client, req.Namespace, req.Name)
	if err != nil || old == nil {
		return ctrl.Result{}, err
	}
	compiled, _ := rules.Compile(old)
	selected, err := snapshot.SelectedBy(ctx, c.client, compiled)
	if err != nil {
		return ctrl.Result{}, err
	}
	cost := time.Since(began)
	status, changesAt := report.Policy(compiled, int32(len(selected)), time.Now())
	if !equality.Semantic.DeepEqual(status, old.Status) {
		if err := editStatus(ctx, c.env, old, func(p *rebootv1.RebootPolicy) { p.Status = status }); err != nil && !lostRace(err) {
			return ctrl.Result{}, err
		}
	}
	c.rests.Earn(req, cost, time.Now())
	return wakeAt(changesAt), nil
}
