// Package survey reads what a workload cluster has before a reboot, and whether it has it again after.
package survey

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// counts are what every kind of workload has.
type counts struct {
	owner         *metav1.OwnerReference
	wanted, ready int32
}

// Workloads returns the Deployments, ReplicaSets and StatefulSets behind some pods, with how many each has ready.
func Workloads(ctx context.Context, c client.Reader, pods []*corev1.Pod) ([]stored.Workload, error) {
	var owners []stored.Workload
	for _, pod := range pods {
		if owner := controlledBy(pod.Namespace, metav1.GetControllerOf(pod)); !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	found, err := readEach(ctx, c, owners, topmost)
	if err != nil {
		return nil, err
	}
	var workloads []stored.Workload
	for _, workload := range found {
		if workload.Ready > 0 && !slices.ContainsFunc(workloads, func(w stored.Workload) bool { return name(w) == name(workload) }) {
			workloads = append(workloads, workload)
		}
	}
	return workloads, nil
}

// readEach reads several at once. One after another, those of a full node could outlast a step on a slow cluster.
func readEach[T any](ctx context.Context, c client.Reader, workloads []stored.Workload,
	one func(context.Context, client.Reader, stored.Workload) (T, error),
) ([]T, error) {
	const atOnce = 8
	found := make([]T, len(workloads))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(atOnce)
	for i, w := range workloads {
		reads.Go(func() (err error) {
			found[i], err = one(ctx, c, w)
			return err
		})
	}
	return found, reads.Wait()
}

// controlledBy is empty unless the owner is of the group apps. Others have kinds of the same names.
func controlledBy(namespace string, owner *metav1.OwnerReference) stored.Workload {
	if owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return stored.Workload{}
	}
	return stored.Workload{Kind: owner.Kind, Namespace: namespace, Name: owner.Name}
}

// topmost prefers a ReplicaSet's Deployment, which may roll out while the node is away.
func topmost(ctx context.Context, c client.Reader, w stored.Workload) (stored.Workload, error) {
	found, err := read(ctx, c, w)
	if above := controlledBy(w.Namespace, found.owner); err == nil && w.Kind == "ReplicaSet" && above.Kind == "Deployment" {
		return topmost(ctx, c, above)
	}
	w.Ready = found.ready
	return w, err
}

// NotReady names the workloads that have fewer pods ready than before, and want more. It is empty if none do.
func NotReady(ctx context.Context, c client.Reader, workloads []stored.Workload) (string, error) {
	found, err := readEach(ctx, c, workloads, read)
	if err != nil {
		return "", err
	}
	var short []string
	for i, w := range workloads {
		if needed := min(w.Ready, found[i].wanted); found[i].ready < needed {
			short = append(short, fmt.Sprintf("%s has %d of %d pods ready", name(w), found[i].ready, needed))
		}
	}
	return prose.Names(short), nil
}

// read gives zeros for a workload that is gone, or of another kind.
func read(ctx context.Context, c client.Reader, w stored.Workload) (counts, error) {
	var object client.Object
	var count func() (*int32, int32)
	switch w.Kind {
	case "Deployment":
		o := &appsv1.Deployment{}
		object, count = o, func() (*int32, int32) { return o.Spec.Replicas, o.Status.ReadyReplicas }
	case "ReplicaSet":
		o := &appsv1.ReplicaSet{}
		object, count = o, func() (*int32, int32) { return o.Spec.Replicas, o.Status.ReadyReplicas }
	case "StatefulSet":
		o := &appsv1.StatefulSet{}
		object, count = o, func() (*int32, int32) { return o.Spec.Replicas, o.Status.ReadyReplicas }
	default:
		return counts{}, nil
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Name}, object); err != nil {
		return counts{}, client.IgnoreNotFound(err)
	}
	wanted, ready := count()
	return counts{owner: metav1.GetControllerOf(object), wanted: ptr.Deref(wanted, 1), ready: ready}, nil
}

func name(w stored.Workload) string {
	return w.Kind + " " + w.Namespace + "/" + w.Name
}
