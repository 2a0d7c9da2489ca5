package controllers

import (
	"context"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
)

// sourceController marks, for a move, the Secrets and ConfigMaps that a namespace's profiles refer to. Its rights
// are in config/rbac/host_profiles.yaml.
type sourceController struct {
	*env
}

func setupSourceController(mgr ctrl.Manager, e *env) error {
	wholeNamespace := func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{requestFor(object.GetNamespace(), "")}
	}
	b := ctrl.NewControllerManagedBy(mgr).Named("profile-sources").
		Watches(&rebootv1.HostProfile{}, handler.EnqueueRequestsFromMapFunc(wholeNamespace), builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	for _, kind := range sources.Kinds() {
		b.Watches(sources.Metadata(kind), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, source client.Object) []ctrl.Request {
			if source.GetLabels()[sources.MoveLabel] != rebootv1.ShieldValue && len(e.profilesReading(ctx, kind, source)) == 0 {
				return nil
			}
			return wholeNamespace(ctx, source)
		}))
	}
	return b.Complete(&sourceController{env: e})
}

// Reconcile works on a whole namespace.
func (c *sourceController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var profiles rebootv1.HostProfileList
	if err := c.client.List(ctx, &profiles, client.InNamespace(req.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, err
	}
	used := sources.UsedBy(profiles.Items...)
	c.Sources.Retain(req.Namespace, used)
	return ctrl.Result{}, sources.Label(ctx, c.client, req.Namespace, used)
}

func (e *env) profilesReading(ctx context.Context, kind profile.Kind, source client.Object) []ctrl.Request {
	return e.allBeside(&rebootv1.HostProfileList{}, func(object client.Object) bool {
		p, ok := object.(*rebootv1.HostProfile)
		return ok && slices.Contains(profile.SourcesOf(p), profile.Source{Kind: kind, Name: source.GetName()})
	})(ctx, source)
}
