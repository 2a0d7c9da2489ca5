package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	capidrain "sigs.k8s.io/cluster-api/core/reconcilers/machine/drain"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
)

// nodePods are the pods of a node, without those that have finished or, on a dead node, are terminating.
type nodePods struct {
	// judged holds Cluster API's verdict on each selected pod.
	judged *capidrain.PodDeleteList
	// staying are those that go down with the node.
	staying []*corev1.Pod
}

func (d Drainer) sortPods(ctx context.Context) (nodePods, error) {
	var unselected []*corev1.Pod
	workload := hidingPods{Client: d.Workload, hide: func(pod corev1.Pod) bool {
		if finished(&pod) || d.NodeDead && !pod.DeletionTimestamp.IsZero() {
			return true
		}
		if d.PodSelector != nil && !d.PodSelector.Matches(labels.Set(pod.Labels)) {
			unselected = append(unselected, &pod)
			return true
		}
		return false
	}}
	judged, err := d.helper(workload).GetPodsForEviction(ctx, d.Cluster, d.Machine, d.Node.Name)
	if err != nil {
		return nodePods{}, fmt.Errorf("reading the pods of Node %s: %w", d.Node.Name, err)
	}
	return nodePods{judged: judged, staying: append(judged.SkippedPods(), unselected...)}, nil
}

// finished reports whether a pod is only history, which a reboot neither harms nor waits for.
//
// An evicted pod stops a moment before its kubelet deletes it, with a grace period of zero. Until then
// it is not history: a reboot would leave it terminating, and a StatefulSet could not replace it.
func finished(pod *corev1.Pod) bool {
	return health.PodFinished(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
}

// hidingPods leaves pods out of lists. Cluster API's drain takes no further filters, so this is how
// we add ours.
type hidingPods struct {
	client.Client
	hide func(corev1.Pod) bool
}

func (c hidingPods) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if err := c.Client.List(ctx, list, opts...); err != nil {
		return err
	}
	if pods, ok := list.(*corev1.PodList); ok {
		pods.Items = slices.DeleteFunc(pods.Items, c.hide)
	}
	return nil
}

func podNames(pods []*corev1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = client.ObjectKeyFromObject(pod).String()
	}
	slices.Sort(names)
	return names
}
