package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// timeline notes when watches show the steps of a cluster's reboots.
type timeline struct {
	mu sync.Mutex
	sightings
	// boots has the boot in which each Machine was last Available.
	boots map[string]string
}

// sightings are each in order of time. Those of pods name the Node.
type sightings struct {
	cordoned, evicted, gone, available, succeeded []figures.Sighting
	// failed is set by a reboot that has failed or been cancelled.
	failed error
}

// follow watches until the context ends.
func (s *site) follow(ctx context.Context) (*timeline, error) {
	t := &timeline{boots: map[string]string{}}
	management := s.rig.lab.Management
	return t, errors.Join(
		watch(ctx, t, management, s.Namespace, &clusterv1.Machine{}, t.machineChanged),
		watch(ctx, t, management, s.Namespace, &rebootv1.MachineReboot{}, t.recordChanged),
		watch(ctx, t, s.Workload, cache.AllNamespaces, &corev1.Node{}, t.nodeChanged),
		watch(ctx, t, s.Workload, corev1.NamespaceDefault, &corev1.Pod{}, t.podChanged))
}

// watch calls changed under the timeline's lock, for each update and, with nil after it, each deletion.
func watch[T client.Object](ctx context.Context, t *timeline, api lab.API, namespace string, kind T, changed func(before, after T)) error {
	objects, err := cache.New(api.Config, cache.Options{
		Scheme: lab.Scheme, Mapper: api.Client.RESTMapper(), DefaultNamespaces: map[string]cache.Config{namespace: {}},
	})
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	tell := func(before, after any) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if old, known := before.(T); known {
			next, _ := after.(T)
			changed(old, next)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: tell, DeleteFunc: func(before any) { tell(before, nil) }})
	if err != nil {
		return err
	}
	go func() { _ = objects.Start(ctx) }() // It fails only if started twice.
	objects.WaitForCacheSync(ctx)
	return ctx.Err()
}

func note(list *[]figures.Sighting, name string) {
	*list = append(*list, figures.Sighting{Name: name, At: time.Now()})
}

// machineChanged goes by the boot, since Cluster API may never show a quick reboot as unavailable.
func (t *timeline) machineChanged(before, after *clusterv1.Machine) {
	if _, known := t.boots[before.Name]; !known {
		t.boots[before.Name] = before.Status.NodeInfo.BootID
	}
	if after != nil && available(after) && after.Status.NodeInfo.BootID != t.boots[after.Name] {
		t.boots[after.Name] = after.Status.NodeInfo.BootID
		note(&t.available, after.Name)
	}
}

func (t *timeline) recordChanged(before, after *rebootv1.MachineReboot) {
	switch {
	case after == nil || before.Phase() == after.Phase():
	case after.Phase() == rebootv1.PhaseSucceeded:
		note(&t.succeeded, after.Spec.MachineName)
	case after.Phase() == rebootv1.PhaseFailed || after.Phase() == rebootv1.PhaseCancelled:
		t.failed = fmt.Errorf("MachineReboot %s is %s", after.Name, after.Phase())
	}
}

func (t *timeline) nodeChanged(before, after *corev1.Node) {
	if after != nil && after.Spec.Unschedulable && !before.Spec.Unschedulable {
		note(&t.cordoned, after.Name)
	}
}

func (t *timeline) podChanged(before, after *corev1.Pod) {
	switch {
	case after == nil:
		note(&t.gone, before.Spec.NodeName)
	case after.DeletionTimestamp != nil && before.DeletionTimestamp == nil:
		note(&t.evicted, after.Spec.NodeName)
	}
}

// seen returns what has been seen so far. The lists are only ever added to, so they need no copy.
func (t *timeline) seen() sightings {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sightings
}

// missing is for await: it wants so many reboots to have ended.
func (t *timeline) missing(reboots int) (string, error) {
	seen := t.seen()
	if done := min(len(seen.succeeded), len(seen.available)); done < reboots {
		return fmt.Sprintf("%d reboots, of which %d have succeeded", reboots, done), seen.failed
	}
	return "", seen.failed
}

func named(list []figures.Sighting, name string) []figures.Sighting {
	return slices.DeleteFunc(slices.Clone(list), func(s figures.Sighting) bool { return s.Name != name })
}
