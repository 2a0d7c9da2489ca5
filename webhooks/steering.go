package webhooks

import (
	"context"
	"time"

	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	admit "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
)

// steerAheadFor outlasts the rest of the write's admission. If the write then fails, the mark ends by itself.
const steerAheadFor = 15 * time.Second

// Steering marks a MachineDeployment's rebooting Machines as the first to go, before the edit that starts its
// rollout is stored. With no surge, Cluster API picks a Machine sooner than a watch could tell us. It refuses nothing.
type Steering struct {
	Client client.Client
	Live   client.Reader
}

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=list;patch

// SetupWithManager serves the webhook.
func (w Steering) SetupWithManager(mgr ctrl.Manager) error {
	mgr.GetWebhookServer().Register("/steer-rollouts", onUpdate(mgr.GetScheme(), w.steer))
	return nil
}

func (w Steering) steer(ctx context.Context, old, next *clusterv1.MachineDeployment) (admission.Response, error) {
	allowed := admission.Allowed("")
	request, err := admission.RequestFromContext(ctx)
	if err != nil || ptr.Deref(request.DryRun, false) {
		return allowed, err
	}
	var sets clusterv1.MachineSetList
	if err := w.Live.List(ctx, &sets, client.InNamespace(next.Namespace), deploymentMembers(next.Spec.ClusterName, next.Name)); err != nil {
		return allowed, err
	}
	if change := (deploymentChange{old: old, next: next, sets: sets.Items, now: time.Now()}); change.startsNow() == nil {
		return allowed, nil
	}
	cluster, err := snapshot.Get[clusterv1.Cluster](ctx, w.Live, next.Namespace, next.Spec.ClusterName)
	if err != nil || cluster == nil {
		return allowed, err
	}
	return allowed, retry.RetryOnConflict(retry.DefaultRetry, func() error { return w.mark(ctx, cluster, next.Name) })
}

func (w Steering) mark(ctx context.Context, cluster *clusterv1.Cluster, deployment string) error {
	var machines clusterv1.MachineList
	granted := deploymentMembers(cluster.Name, deployment)
	granted[rebootv1.InProgressLabel] = "true"
	if err := w.Live.List(ctx, &machines, client.InNamespace(cluster.Namespace), granted); err != nil {
		return err
	}
	for i := range machines.Items {
		old := &machines.Items[i]
		if marks.Unshielded(old) || admit.Paused(cluster, old) != "" {
			continue
		}
		machine := old.DeepCopy()
		marks.SteerAhead(machine, time.Now().Add(steerAheadFor))
		if err := w.Client.Patch(ctx, machine, locked.On(old)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
