package simnode

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
)

// container is what the node itself knows of a pod, which the API may not show.
type container struct {
	seenAt, stoppingAt time.Time
	// ranIn is the boot in which a helper ran, and exit how it ended. One that the shutdown cut off has no exit.
	ranIn string
	exit  *corev1.ContainerStateTerminated
	// run takes the place of exit for a profile's pod.
	run *profileRun
}

func (k *kubelet) syncPods(ctx context.Context) error {
	pods := k.view.podsOn(k.node.Name)
	var errs []error
	for _, pod := range pods {
		s := k.node.snapshot()
		if !s.running() {
			break
		}
		// A pod that has changed or gone is looked at again on the next tick.
		if err := k.syncPod(ctx, pod, s); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	k.forgetAllBut(pods)
	return errors.Join(errs...)
}

// forgetAllBut keeps helpers that ran: a fresh watch is empty at first, and they must not run again for that.
func (k *kubelet) forgetAllBut(pods []*corev1.Pod) {
	maps.DeleteFunc(k.containers, func(uid types.UID, c *container) bool {
		return c.ranIn == "" && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid })
	})
}

func (k *kubelet) syncPod(ctx context.Context, pod *corev1.Pod, s state) error {
	c, known := k.containers[pod.UID]
	if !known {
		c = &container{seenAt: time.Now()}
		k.containers[pod.UID] = c
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return k.finishDeletion(ctx, pod, c, s)
	case finished(pod):
		return nil
	}
	status, err := k.statusOf(ctx, pod, c, s)
	if status == nil || equality.Semantic.DeepEqual(*status, pod.Status) {
		return err
	}
	pod = pod.DeepCopy()
	pod.Status = *status
	_, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// statusOf runs the pod, and returns nil if there is nothing to report.
func (k *kubelet) statusOf(ctx context.Context, pod *corev1.Pod, c *container, s state) (*corev1.PodStatus, error) {
	switch {
	case pod.Spec.OS != nil && string(pod.Spec.OS.Name) != s.operatingSystem():
		status := pod.Status.DeepCopy()
		status.Phase, status.Reason = corev1.PodFailed, "PodOSNotSupported"
		status.Message = "the pod is for another operating system than the node's"
		return status, nil
	case c.run != nil:
		return c.run.status(pod), nil
	case isHelperPod(pod) && c.ranIn == "" && s.HelperPods == Run && hostapply.IsCommand(argumentsOf(pod, pod.Spec.Containers[0])):
		return k.startProfilePod(ctx, pod, c, s)
	case isHelperPod(pod):
		return k.helperStatus(pod, c, s), nil
	case !s.ready() || time.Since(c.seenAt) < s.PodStartTime:
		return nil, nil
	}
	if code, ends := exitCode(pod); ends && c.exit == nil {
		c.exit = exitedItself(code)
		k.node.log.add(Event{Kind: PodExited, Node: k.node.Name, BootID: s.bootID, Pod: pod.Name, Outcome: c.exit.Reason})
	}
	if c.exit != nil {
		return endedStatus(pod, c.exit), nil
	}
	running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(c.seenAt).Rfc3339Copy()}
	return podStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: running}), nil
}

func (k *kubelet) finishDeletion(ctx context.Context, pod *corev1.Pod, c *container, s state) error {
	if c.stoppingAt.IsZero() {
		c.stoppingAt = time.Now()
	}
	if c.run != nil {
		c.run.kill()
		<-c.run.done
	}
	// The deletion timestamp is the end of the grace period.
	stopping := time.Since(c.stoppingAt) < s.PodStopTime && time.Now().Before(pod.DeletionTimestamp.Time)
	onlyFinalizersLeft := pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
	if stopping || onlyFinalizersLeft {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// podStatus gives the pod's status with all its containers in one state.
func podStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	status.Phase = phase
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	ready := state.Running != nil && !isNever(pod.Annotations, ReadyAnnotation)
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: state, Ready: ready, Started: new(state.Running != nil),
		})
	}
	setPodCondition(status, corev1.PodInitialized, true)
	setPodCondition(status, corev1.ContainersReady, ready)
	setPodCondition(status, corev1.PodReady, ready)
	return status
}

func setPodCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	}
}
