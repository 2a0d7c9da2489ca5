package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
)

// clusterKinds has owners before what they own, so that nothing is made again.
var clusterKinds = []schema.GroupVersionKind{
	clusterv1.GroupVersion.WithKind("MachineHealthCheck"),
	clusterv1.GroupVersion.WithKind("MachineDeployment"),
	clusterv1.GroupVersion.WithKind("MachineSet"),
	clusterv1.GroupVersion.WithKind("MachinePool"),
	provider.ControlPlaneKind,
	clusterv1.GroupVersion.WithKind("Machine"),
	rebootv1.GroupVersion.WithKind("HostProfile"),
	rebootv1.GroupVersion.WithKind("RollingReboot"),
	rebootv1.GroupVersion.WithKind("MachineReboot"),
	clusterv1.GroupVersion.WithKind("Cluster"),
	provider.ClusterKind,
	provider.MachinePoolKind,
	provider.MachineKind,
	provider.MachineTemplateKind,
	corev1.SchemeGroupVersion.WithKind("Secret"),
}

// Remove kills the workload cluster and deletes its objects without waiting for finalizers, so it works
// whatever state a test has left. A namespace that it created goes too, unless another cluster uses it.
// To test an orderly deletion, delete the Cluster object first. It also reports any of the cluster's programs that had died.
func (c *Cluster) Remove(ctx context.Context) error {
	present, shared := c.lab.forget(c)
	if !present {
		return nil
	}
	died := c.Err()
	if died != nil || !c.passOn(ctx) {
		c.halt()
	}
	return errors.Join(died, c.removeObjects(ctx, c.management, c.ownsNamespace && !shared))
}

func (c *Cluster) removeObjects(ctx context.Context, management client.Client, wholeNamespace bool) error {
	if wholeNamespace {
		// Nothing can be created in a namespace that is being deleted.
		if err := management.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var found int
		found, last = c.purge(ctx, management, wholeNamespace)
		if c.spec.SelfManaged {
			last = errors.Join(last, c.clearNodes(ctx))
		}
		return found == 0 && last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("removing the cluster %s: %w", c.Key(), errors.Join(err, last))
	}
	return nil
}

// forget drops c from the lab, and reports whether another cluster is in its namespace.
func (l *Lab) forget(c *Cluster) (present, shared bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clusters[c.Key()] != c {
		return false, false
	}
	delete(l.clusters, c.Key())
	for key := range l.clusters {
		shared = shared || key.Namespace == c.Namespace
	}
	return true, shared
}

func (c *Cluster) halt() {
	c.fleet.Stop()
	c.Tap.Close()
	c.plane.Close()
}

func (c *Cluster) purge(ctx context.Context, management client.Client, wholeNamespace bool) (found int, err error) {
	kinds := clusterKinds
	if c.hasMetal3() {
		kinds = slices.Concat(kinds, []schema.GroupVersionKind{provider.Metal3MachineKind, provider.Metal3MachineTemplateKind, provider.HostKind})
	}
	if c.spec.FromClass {
		kinds = slices.Concat(kinds, classKinds)
	}
	for _, kind := range kinds {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		err = errors.Join(err, management.List(ctx, list, client.InNamespace(c.Namespace)))
		for _, object := range list.Items {
			object.SetGroupVersionKind(kind)
			if wholeNamespace || c.owns(&object) {
				found++
				err = errors.Join(err, client.IgnoreNotFound(forceDelete(ctx, management, &object)))
			}
		}
	}
	return found, err
}

func (c *Cluster) owns(object *metav1.PartialObjectMetadata) bool {
	isCluster := func(owner metav1.OwnerReference) bool {
		return owner.Kind == clusterv1.ClusterKind && owner.Name == c.Name
	}
	return object.Labels[clusterv1.ClusterNameLabel] == c.Name ||
		slices.ContainsFunc(object.OwnerReferences, isCluster) ||
		isCluster(metav1.OwnerReference{Kind: object.Kind, Name: object.Name})
}

// forceDelete deletes first, as no finalizer can be added after that.
func forceDelete(ctx context.Context, management client.Client, object *metav1.PartialObjectMetadata) error {
	if err := management.Delete(ctx, object); err != nil {
		return err
	}
	return management.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
}
