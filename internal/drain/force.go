package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Leaving returns the pods that the drain must get off the node.
func (d Drainer) Leaving(ctx context.Context) ([]*corev1.Pod, error) {
	pods, err := d.sortPods(ctx)
	if err != nil {
		return nil, err
	}
	return pods.judged.Pods(), nil
}

// Force deletes the pods that are still to leave, whatever their disruption budgets and order. They keep their grace
// period. It returns what Evict does.
func (d Drainer) Force(ctx context.Context) (string, error) {
	pods, err := d.sortPods(ctx)
	if err != nil {
		return "", err
	}
	for _, pod := range pods.judged.Pods() {
		if !pod.DeletionTimestamp.IsZero() {
			continue
		}
		options := []client.DeleteOption{client.Preconditions{UID: &pod.UID}}
		if grace := d.grace(); grace > 0 {
			options = append(options, client.GracePeriodSeconds(grace))
		}
		// A conflict means that the name has passed to another pod.
		if err := d.Workload.Delete(ctx, pod, options...); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return "", fmt.Errorf("deleting pod %s: %w", client.ObjectKeyFromObject(pod), err)
		}
	}
	return d.stillThere(ctx, pods)
}
