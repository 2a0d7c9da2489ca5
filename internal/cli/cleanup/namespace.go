package cleanup

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// removeNamespace deletes the host pods' namespace, which lets anyone who may create pods in it reach the hosts,
// unless someone else has made it their own.
func (c *cluster) removeNamespace(ctx context.Context) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rebootv1.HostNamespace}}
	if err := c.workload.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil {
		c.outcome(namespace, "read it", err)
		return
	}
	if !namespace.DeletionTimestamp.IsZero() {
		return
	}
	theirs, err := c.othersObjects(ctx)
	for key := range namespace.Labels {
		if key != corev1.LabelMetadataName && !strings.HasPrefix(key, hostpod.PodSecurityPrefix) {
			theirs = append(theirs, "label "+key)
		}
	}
	for key := range namespace.Annotations {
		theirs = append(theirs, "annotation "+key)
	}
	const advice = ". It allows privileged pods, so delete it if you can"
	switch {
	case err != nil:
		c.note(namespace, Kept, "not all that it holds can be listed: "+prose.Failure(err)+advice)
	case len(theirs) > 0:
		c.note(namespace, Kept, "it has what someone else put there: "+prose.Names(theirs)+advice)
	default:
		c.do(namespace, "delete it", func() error { return c.workload.Delete(ctx, namespace, client.Preconditions{UID: &namespace.UID}) })
	}
}

// othersObjects names what would be lost with the namespace.
func (c *cluster) othersObjects(ctx context.Context) ([]string, error) {
	server, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return nil, err
	}
	groups, err := server.ServerPreferredNamespacedResources()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" {
				continue
			}
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			if err := c.workload.List(ctx, &list, client.InNamespace(rebootv1.HostNamespace)); err != nil {
				return nil, err
			}
			for _, object := range list.Items {
				if name := resource.Kind + " " + object.Name; !expendable(name, object.ObjectMeta) {
					names = append(names, name)
				}
			}
		}
	}
	return names, nil
}

// expendable is ours, made for each namespace, or made from another object.
func expendable(name string, object metav1.ObjectMeta) bool {
	return metav1.HasLabel(object, rebootv1.HostPodLabel) || metav1.HasLabel(object, rebootv1.HookOfLabel) || len(object.OwnerReferences) > 0 ||
		slices.Contains([]string{"ServiceAccount default", "ConfigMap kube-root-ca.crt"}, name)
}
