package checker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// catchUpTimeout is longer than a broken watch waits before it connects again.
const catchUpTimeout = time.Minute

// source is where objects are read.
type source struct {
	client    client.WithWatch
	server    server
	namespace string
	// epoch is added to its revisions. See FollowMove.
	epoch uint64
}

// feed fills the timelines of one kind.
type feed struct {
	source
	list   client.ObjectList
	run    func(context.Context)
	synced func() bool
	// opened is when its present watch began, or nil.
	opened *atomic.Pointer[time.Time]
	// optional means that the kind need not be installed.
	optional bool
	// revision is that of the last version seen of an object. It needs the checker's mutex.
	revision func(key string) uint64
	// followOn adds a feed of the same kind and timelines, from another source.
	followOn func(source)
}

func (c *Checker) addFeeds(ctx context.Context, o Options) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), rebootv1.AddToScheme(scheme)); err != nil {
		return err
	}
	managementClient, err := client.NewWithWatch(o.Management, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	workloadClient, err := client.NewWithWatch(o.Workload, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}

	m := source{client: managementClient, server: management, namespace: o.Namespace}
	follow(c, m, &c.clusters, &clusterv1.Cluster{}, &clusterv1.ClusterList{}, nil)
	follow(c, m, &c.deployments, &clusterv1.MachineDeployment{}, &clusterv1.MachineDeploymentList{}, nil)
	follow(c, m, &c.pools, &clusterv1.MachinePool{}, &clusterv1.MachinePoolList{}, nil)
	follow(c, m, &c.machines, &clusterv1.Machine{}, &clusterv1.MachineList{}, c.machineChanged)
	follow(c, m, &c.drainRules, &clusterv1.MachineDrainRule{}, &clusterv1.MachineDrainRuleList{}, nil)
	follow(c, m, &c.policies, &rebootv1.RebootPolicy{}, &rebootv1.RebootPolicyList{}, nil)
	follow(c, m, &c.records, &rebootv1.MachineReboot{}, &rebootv1.MachineRebootList{}, c.recordChanged)
	follow(c, m, &c.passes, &rebootv1.RollingReboot{}, &rebootv1.RollingRebootList{}, c.passChanged)
	follow(c, m, &c.profiles, &rebootv1.HostProfile{}, &rebootv1.HostProfileList{}, nil)
	c.followHosts(m)

	w := source{client: workloadClient, server: workload}
	follow(c, w, &c.namespaces, &corev1.Namespace{}, &corev1.NamespaceList{}, nil)
	follow(c, w, &c.nodes, &corev1.Node{}, &corev1.NodeList{}, c.nodeChanged)
	follow(c, w, &c.pods, &corev1.Pod{}, &corev1.PodList{}, c.podChanged)
	follow(c, w, &c.daemonSets, &appsv1.DaemonSet{}, &appsv1.DaemonSetList{}, nil)
	follow(c, w, &c.jobs, &batchv1.Job{}, &batchv1.JobList{}, nil)
	follow(c, w, &c.budgets, &policyv1.PodDisruptionBudget{}, &policyv1.PodDisruptionBudgetList{}, nil)
	w.namespace = rebootv1.HostNamespace
	follow(c, w, &c.secrets, &corev1.Secret{}, &corev1.SecretList{}, nil)

	return c.followControlPlane(ctx, m)
}

// followControlPlane watches only metadata, since the kind is the provider's.
func (c *Checker) followControlPlane(ctx context.Context, m source) error {
	cluster := &clusterv1.Cluster{}
	if err := m.client.Get(ctx, client.ObjectKey{Namespace: m.namespace, Name: c.cluster}, cluster); err != nil {
		return err
	}
	ref := cluster.Spec.ControlPlaneRef
	if !ref.IsDefined() {
		return nil
	}
	mapping, err := m.client.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.APIGroup, Kind: ref.Kind})
	if err != nil {
		return err
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(ref.Kind + "List"))
	follow(c, m, &c.controlPlanes, &metav1.PartialObjectMetadata{}, list, nil)
	return nil
}

// follow records each version of a kind. It calls changed for all but those that were there at the start,
// with nil for an object that did not exist before or does not after.
func follow[T client.Object](c *Checker, s source, into *timelines[T], kind T, list client.ObjectList, changed func(s stamp, before, after T)) {
	if *into == nil {
		*into = timelines[T]{}
	}
	record := func(object any, gone, initial bool) {
		stale, missed := object.(cache.DeletedFinalStateUnknown)
		if missed {
			object = stale.Obj
		}
		typed, ok := object.(T)
		if !ok {
			panic(fmt.Sprintf("the watch of the %T delivered a %T", list, object))
		}
		v := version[T]{object: typed, gone: gone}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		v.stamp = stamp{seen: time.Now(), server: s.server, revision: s.epoch + revisionOf(v.object)}
		if initial {
			v.seen = time.Time{}
		}
		key := s.key(v.object)
		if c.leftBehind(s, typed, gone, into.revision(key)) {
			return
		}
		before := into.at(c.at(time.Now()), key)
		(*into)[key] = append((*into)[key], v)
		c.index(typed)
		if initial {
			return
		}
		c.changes = append(c.changes, v.seen)
		if changed != nil {
			changed(v.stamp, before, into.at(c.at(v.seen), key))
		}
	}
	opened := &atomic.Pointer[time.Time]{}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: s.listWatch(list, opened),
		ObjectType:    kind,
		Handler: cache.ResourceEventHandlerDetailedFuncs{
			AddFunc:    func(object any, initial bool) { record(object, false, initial) },
			UpdateFunc: func(_, object any) { record(object, false, false) },
			DeleteFunc: func(object any) { record(object, true, false) },
		},
	})
	c.feeds = append(c.feeds, feed{
		source: s, list: list, run: informer.RunWithContext, synced: informer.HasSynced, opened: opened, revision: into.revision,
		followOn: func(other source) { follow(c, other, into, kind, list, changed) },
	})
}

// key is the name alone where only one namespace is watched.
func (s source) key(o client.Object) string {
	if s.namespace != "" || o.GetNamespace() == "" {
		return o.GetName()
	}
	return o.GetNamespace() + "/" + o.GetName()
}

func (s source) listWatch(empty client.ObjectList, opened *atomic.Pointer[time.Time]) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list := clone(empty)
			return list, untilAnswered(ctx, func() error {
				return s.client.List(ctx, list, &client.ListOptions{Namespace: s.namespace, Limit: o.Limit, Continue: o.Continue, Raw: &o})
			})
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (w watch.Interface, err error) {
			err = untilAnswered(ctx, func() error {
				w, err = s.client.Watch(ctx, clone(empty), &client.ListOptions{Namespace: s.namespace, Raw: &o})
				return err
			})
			if err != nil {
				return nil, err
			}
			opened.Store(new(time.Now()))
			return openWatch{Interface: w, opened: opened}, nil
		},
	}
}

func clone(list client.ObjectList) client.ObjectList {
	return list.DeepCopyObject().(client.ObjectList) //nolint:forcetypeassert // A copy has the type of its original.
}

// untilAnswered rides out an outage of the API server. An informer would back off for longer than the tolerance,
// and then deliver the acts that it missed at the wrong time.
func untilAnswered(ctx context.Context, call func() error) error {
	for {
		err := call()
		var answer apierrors.APIStatus
		down := err != nil && (!errors.As(err, &answer) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err))
		if !down || pause.For(ctx, 200*time.Millisecond) != nil {
			return err
		}
	}
}

// catchUp waits until the watches have delivered all that is stored now, so that a dead watch is no clean bill.
func (c *Checker) catchUp(ctx context.Context) error {
	for _, f := range c.feeds {
		list := clone(f.list)
		if err := f.client.List(ctx, list, client.InNamespace(f.namespace)); f.optional && (meta.IsNoMatchError(err) || apierrors.IsNotFound(err)) {
			continue
		} else if err != nil {
			return fmt.Errorf("reading the %T: %w", list, err)
		}
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, catchUpTimeout, true, func(context.Context) (bool, error) {
			return f.synced() && c.hasSeen(f, list), nil
		})
		if err != nil {
			return fmt.Errorf("the watch of the %T is behind: %w", list, err)
		}
	}
	return nil
}

func (c *Checker) hasSeen(f feed, list client.ObjectList) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(client.Object); !ok || f.revision(f.key(object)) < f.epoch+revisionOf(object) {
			return errors.New("not seen yet")
		}
		return nil
	}) == nil
}
