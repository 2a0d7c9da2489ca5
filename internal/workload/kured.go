package workload

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

// refusalLasts is how long a cluster that would not list its DaemonSets is not asked again. Its cache goes on trying.
const refusalLasts = 10 * time.Minute

// Kured looks for kured in a cluster. One that refuses to list its DaemonSets is no error, since reboots need no
// such right otherwise: the answer is then Unseen.
func (c *Clusters) Kured(ctx context.Context, cluster client.ObjectKey) (kured.Found, error) {
	cached, err := c.Cached(ctx, cluster)
	if err != nil {
		return kured.Found{}, err
	}
	// A cache that is refused never fills, so it is not waited for.
	atOnce, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	var all appsv1.DaemonSetList
	if cached.List(atOnce, &all, client.UnsafeDisableDeepCopy) == nil {
		return kured.Find(all.Items), nil
	}

	unseen := kured.Found{Unseen: "the workload cluster does not let the manager list DaemonSets"}
	if _, refused := c.refusals.Get(cluster); refused {
		return unseen, nil
	}
	live, err := c.GetUncachedClient(ctx, cluster)
	if err != nil {
		return kured.Found{}, err
	}
	ctx, cancel = context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err = live.List(ctx, &all); apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		ctrl.LoggerFrom(ctx).Info("kured's lock is not counted, because DaemonSets cannot be listed", "Cluster", cluster, "err", err)
		c.refusals.Set(cluster, true, refusalLasts)
		return unseen, nil
	}
	return kured.Find(all.Items), err
}

// stripDaemonSet makes cached DaemonSets useless for anything else. The drain reads its own from the API server.
func stripDaemonSet(object any) (any, error) {
	if ds, isDaemonSet := object.(*appsv1.DaemonSet); isDaemonSet {
		return kured.Strip(ds), nil
	}
	return object, nil
}
