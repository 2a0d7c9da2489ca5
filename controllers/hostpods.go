package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// probesAtOnce bounds the probe pods of one cluster, and the burst in which they are created.
const probesAtOnce = 10

// mayRunPods is for probes and updates, which no record sees through.
func mayRunPods(objects admission.Objects) bool {
	return !objects.Unreachable && admission.Paused(objects.Cluster, nil) == "" && objects.Cluster.DeletionTimestamp.IsZero()
}

// mayProbe takes one of the Cluster's probes of this minute, or else asks to come back when there is one.
func (e *env) mayProbe(b *batch, cluster *clusterv1.Cluster) bool {
	pause := time.Minute / time.Duration(e.ProbesPerMinute)
	found, _ := e.probeLimiters.LoadOrStore(client.ObjectKeyFromObject(cluster), rate.NewLimiter(rate.Every(pause), min(probesAtOnce, e.ProbesPerMinute)))
	if limiter, _ := found.(*rate.Limiter); limiter.Allow() {
		return true
	}
	b.comeBack(time.Now().Add(pause))
	return false
}

// hostPods returns a cluster's pods of some jobs by name, from the cache.
func (e *env) hostPods(ctx context.Context, cluster *clusterv1.Cluster, jobs ...string) (map[string]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	reader, err := e.Workloads.Cached(ctx, client.ObjectKeyFromObject(cluster))
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = reader.List(ctx, &list, client.InNamespace(rebootv1.HostNamespace), client.HasLabels{rebootv1.HostPodLabel})
	pods := make(map[string]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		if pod := &list.Items[i]; slices.Contains(jobs, pod.Labels[rebootv1.HostPodLabel]) {
			pods[pod.Name] = pod
		}
	}
	return pods, err
}

func (e *env) podOptions(settings rules.Settings) rebootv1.HostPod {
	options := settings.HostPod
	options.Image = cmp.Or(options.Image, e.HostHelperImage)
	return options
}

// deletePod passes over a pod that is being deleted already.
func (e *env) deletePod(ctx context.Context, cluster *clusterv1.Cluster, pod *corev1.Pod, remove func(context.Context, client.Client, *corev1.Pod) error) error {
	live, err := e.Workloads.Live(ctx, cluster)
	if err != nil || !pod.DeletionTimestamp.IsZero() {
		return err
	}
	return remove(ctx, live, pod)
}
