package survey

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// HasLoadBalancers reports whether the cluster has a Service of that type, or is too old to be asked.
func HasLoadBalancers(ctx context.Context, c client.Reader) (bool, error) {
	var services corev1.ServiceList
	err := c.List(ctx, &services, client.MatchingFields{"spec.type": string(corev1.ServiceTypeLoadBalancer)}, client.Limit(1))
	if apierrors.IsBadRequest(err) {
		return true, nil
	}
	return len(services.Items) > 0, err
}

// PodsOn lists the pods of a Node.
func PodsOn(ctx context.Context, c client.Reader, node string) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := c.List(ctx, &list, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}

// ControlPlane words the control plane's own pods on some Nodes that are not Ready. It is empty if there are none,
// as with a provider that runs no such pods.
func ControlPlane(ctx context.Context, c client.Reader, nodes []string) (string, error) {
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"tier": "control-plane"}); err != nil {
		return "", err
	}
	var sick []string
	for i := range pods.Items {
		pod := &pods.Items[i]
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static && slices.Contains(nodes, pod.Spec.NodeName) && !health.PodReady(pod) {
			sick = append(sick, pod.Name)
		}
	}
	if len(sick) == 0 {
		return "", nil
	}
	return "These pods of the other control-plane Machines are not Ready: " + prose.Names(sick), nil
}
