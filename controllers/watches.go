package controllers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// lateWatches adds the watches that cannot be known at start: those in workload clusters, and those on the
// kinds of control planes.
type lateWatches struct {
	controller controller.Controller
	cache      cache.Cache
	workloads  *workload.Clusters

	mutex sync.Mutex
	kinds map[schema.GroupVersionKind]bool
}

// inWorkload is called in every reconcile, because watches end with their connection. Repeats of a name cost
// nothing.
func (w *lateWatches) inWorkload(ctx context.Context, cluster client.ObjectKey, kind client.Object, name string, wake handler.MapFunc, when ...predicate.Predicate) error {
	err := w.workloads.Watch(ctx, cluster, clustercache.NewWatcher(clustercache.WatcherOptions{
		Name:         name,
		Watcher:      w.controller,
		Kind:         kind,
		EventHandler: handler.EnqueueRequestsFromMapFunc(wake),
		Predicates:   when,
	}))
	if errors.Is(err, clustercache.ErrClusterNotConnected) {
		return nil
	}
	return err
}

// onControlPlane watches the annotations of all control planes of this one's kind. It may be nil.
func (w *lateWatches) onControlPlane(controlPlane *metav1.PartialObjectMetadata, wake handler.MapFunc) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if controlPlane == nil || w.kinds[controlPlane.GroupVersionKind()] {
		return nil
	}
	kind := &metav1.PartialObjectMetadata{TypeMeta: controlPlane.TypeMeta}
	err := w.controller.Watch(source.Kind[client.Object](w.cache, kind, handler.EnqueueRequestsFromMapFunc(wake), predicate.AnnotationChangedPredicate{}))
	if w.kinds == nil {
		w.kinds = map[schema.GroupVersionKind]bool{}
	}
	w.kinds[controlPlane.GroupVersionKind()] = err == nil
	return err
}

// rulesChanged passes over changes of status alone.
func rulesChanged() predicate.Predicate {
	return predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
}

// nodeChanged passes over heartbeats.
func nodeChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, isNode := e.ObjectOld.(*corev1.Node)
		node, isNodeToo := e.ObjectNew.(*corev1.Node)
		return !isNode || !isNodeToo ||
			old.Spec.Unschedulable != node.Spec.Unschedulable || old.Spec.ProviderID != node.Spec.ProviderID ||
			!equality.Semantic.DeepEqual(old.Status.NodeInfo, node.Status.NodeInfo) || !equality.Semantic.DeepEqual(old.Spec.Taints, node.Spec.Taints) ||
			!maps.Equal(old.Annotations, node.Annotations) || !maps.Equal(old.Labels, node.Labels) ||
			!slices.EqualFunc(old.Status.Conditions, node.Status.Conditions, func(a, b corev1.NodeCondition) bool {
				return a.Type == b.Type && a.Status == b.Status && a.LastTransitionTime.Equal(&b.LastTransitionTime)
			})
	}}
}

// daemonSetChanged passes over all that the cache strips away, such as pods that come and go.
func daemonSetChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, isDaemonSet := e.ObjectOld.(*appsv1.DaemonSet)
		ds, isDaemonSetToo := e.ObjectNew.(*appsv1.DaemonSet)
		return !isDaemonSet || !isDaemonSetToo || !maps.Equal(old.Annotations, ds.Annotations) ||
			!equality.Semantic.DeepEqual(old.Spec, ds.Spec) || !equality.Semantic.DeepEqual(old.Status, ds.Status)
	}}
}

// clusterNameOf is empty for an object that does not say, such as a policy.
func clusterNameOf(object client.Object) string {
	switch object.(type) {
	case *clusterv1.Cluster:
		return object.GetName()
	case *rebootv1.RebootPolicy, *rebootv1.HostProfile:
		return ""
	}
	return object.GetLabels()[clusterv1.ClusterNameLabel]
}

func requestFor(namespace, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// listFromCache is for map functions and the notifier, which can only log a failure.
func (e *env) listFromCache(ctx context.Context, list client.ObjectList, namespace string, options ...client.ListOption) {
	if err := e.client.List(ctx, list, append(options, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)...); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not find what to reconcile after a change")
	}
}

// allBeside wakes the objects of a kind in the namespace of one that has changed: all, if wanted is nil.
func (e *env) allBeside(kind client.ObjectList, wanted func(client.Object) bool) handler.MapFunc {
	return func(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
		list, _ := kind.DeepCopyObject().(client.ObjectList)
		e.listFromCache(ctx, list, changed.GetNamespace())
		// It fails only on what is no list.
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok && (wanted == nil || wanted(object)) {
				requests = append(requests, requestFor(object.GetNamespace(), object.GetName()))
			}
			return nil
		})
		return requests
	}
}

// queues lets news from outside any watch wake controllers.
type queues struct {
	mutex sync.Mutex
	all   []workqueue.TypedRateLimitingInterface[ctrl.Request]
}

func (q *queues) source() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		q.mutex.Lock()
		defer q.mutex.Unlock()
		q.all = append(q.all, queue)
		return nil
	})
}

func (q *queues) add(key client.ObjectKey) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, queue := range q.all {
		queue.Add(ctrl.Request{NamespacedName: key})
	}
}
