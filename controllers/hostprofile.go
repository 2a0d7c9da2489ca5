package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profilestatus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=hostprofiles,verbs=get;list;watch;patch;delete
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=hostprofiles/status,verbs=patch

// hostProfileController keeps the finalizer and the status of HostProfiles. It ignores the watch filter, so that all
// managers agree on what they write. The profiler learns of a changed source from the status.
type hostProfileController struct {
	*env
}

// setupHostProfileController does so with profiles off too, so that they say so, and one that no Machine has can go.
func setupHostProfileController(mgr ctrl.Manager, e *env) error {
	c := &hostProfileController{env: e}
	wake := handler.EnqueueRequestsFromMapFunc(e.allBeside(&rebootv1.HostProfileList{}, nil))
	b := ctrl.NewControllerManagedBy(mgr).
		For(&rebootv1.HostProfile{}).
		Watches(&rebootv1.HostProfile{}, wake, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&clusterv1.Cluster{}, wake, builder.WithPredicates(rulesChanged())).
		Watches(&clusterv1.Machine{}, wake, builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, profileStandingChanged())))
	if e.Sources == nil {
		return b.Complete(c)
	}
	for _, kind := range sources.Kinds() {
		b.Watches(sources.Metadata(kind), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, source client.Object) []ctrl.Request {
			return e.profilesReading(ctx, kind, source)
		}))
	}
	if err := b.Complete(c); err != nil {
		return err
	}
	return setupSourceController(mgr, e)
}

// Reconcile makes one write to a profile, whose news brings the next.
func (c *hostProfileController) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	old, err := snapshot.Get[rebootv1.HostProfile](ctx, c.client, req.Namespace, req.Name)
	if err != nil || old == nil {
		return ctrl.Result{}, err
	}
	facts, err := c.gather(ctx, old)
	if err != nil {
		return ctrl.Result{}, err
	}
	if old.DeletionTimestamp.IsZero() && stored.Deleted(old) && controllerutil.ContainsFinalizer(old, rebootv1.RestoreFinalizer) {
		return c.deleteAgain(ctx, old, facts)
	}
	next := old.DeepCopy()
	if err := c.settleFinalizer(ctx, next, facts); err != nil {
		return ctrl.Result{}, err
	}
	if rollout, err := stored.RolloutOf(next); err == nil && !next.DeletionTimestamp.IsZero() && !profilestatus.Moved(next) {
		rollout.Deleted = true
		rollout.WriteTo(next)
	}
	if err := c.freeTurn(ctx, next, facts.LostTurn()); err != nil {
		return ctrl.Result{}, err
	}
	status, changesAt := facts.Status()
	switch {
	case !equality.Semantic.DeepEqual(next.ObjectMeta, old.ObjectMeta):
		err = c.client.Patch(ctx, next, locked.On(old))
	case !equality.Semantic.DeepEqual(status, old.Status):
		next.Status = status
		err = c.client.Status().Patch(ctx, next, locked.On(old))
	}
	if err != nil && !lostRace(err) {
		return ctrl.Result{}, err
	}
	return wakeAt(changesAt), nil
}

// deleteAgain is for a profile that a move or a restore has brought back to life. It arrives before its Machines, and
// must not be let go for the lack of them.
func (c *hostProfileController) deleteAgain(ctx context.Context, p *rebootv1.HostProfile, facts profilestatus.Facts) (ctrl.Result, error) {
	const machinesArrive = 10 * time.Minute
	if due := p.CreationTimestamp.Add(machinesArrive); profilestatus.Released(p, facts.Machines) && facts.Now.Before(due) {
		return wakeAt(due), nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(c.client.Delete(ctx, p, client.Preconditions{UID: &p.UID}))
}

func (c *hostProfileController) gather(ctx context.Context, source *rebootv1.HostProfile) (profilestatus.Facts, error) {
	var profiles rebootv1.HostProfileList
	var clusters clusterv1.ClusterList
	var machines clusterv1.MachineList
	for _, list := range []client.ObjectList{&profiles, &clusters, &machines} {
		if err := c.client.List(ctx, list, client.InNamespace(source.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return profilestatus.Facts{}, err
		}
	}
	facts := profilestatus.Facts{Profiles: profiles.Items, Clusters: clusters.Items, Machines: machines.Items, Off: c.Sources == nil, Now: time.Now()}
	var err error
	if facts.Off || !source.DeletionTimestamp.IsZero() {
		// Its content will reach no Machine, and need not be readable.
		compiled, _ := profile.Compile(source)
		facts.Profile = &profile.Resolved{Profile: compiled}
	} else {
		facts.Profile, err = c.Sources.Resolve(ctx, source)
	}
	return facts, err
}

func (c *hostProfileController) settleFinalizer(ctx context.Context, p *rebootv1.HostProfile, facts profilestatus.Facts) error {
	switch {
	case p.DeletionTimestamp.IsZero():
		if !facts.Off {
			controllerutil.AddFinalizer(p, rebootv1.RestoreFinalizer)
		}
	case profilestatus.Moved(p):
		controllerutil.RemoveFinalizer(p, rebootv1.RestoreFinalizer)
	case controllerutil.ContainsFinalizer(p, rebootv1.RestoreFinalizer) && profilestatus.Released(p, facts.Machines):
		// The cache may lack an update that has just been sent.
		var live clusterv1.MachineList
		if err := c.live.List(ctx, &live, client.InNamespace(p.Namespace)); err != nil || !profilestatus.Released(p, live.Items) {
			return err
		}
		controllerutil.RemoveFinalizer(p, rebootv1.RestoreFinalizer)
	}
	return nil
}

func (c *hostProfileController) freeTurn(ctx context.Context, p *rebootv1.HostProfile, holder string) error {
	if holder == "" {
		return nil
	}
	if machine, err := snapshot.Get[clusterv1.Machine](ctx, c.live, p.Namespace, holder); err != nil || machine != nil {
		return err
	}
	rollout, err := stored.RolloutOf(p)
	if err == nil {
		rollout.Turn = ""
		rollout.WriteTo(p)
	}
	return err
}

// profileStandingChanged passes over all that happens to a Machine but its profiles and its deletion.
func profileStandingChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetAnnotations()[rebootv1.HostProfileAnnotation] != e.ObjectNew.GetAnnotations()[rebootv1.HostProfileAnnotation] ||
			!e.ObjectOld.GetDeletionTimestamp().Equal(e.ObjectNew.GetDeletionTimestamp())
	}}
}
