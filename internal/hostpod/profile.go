package hostpod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/apireply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// ErrRefused is in each error of CreateProfile or CreateOrder which proves that the helper cannot run.
var ErrRefused = errors.New("the workload cluster refuses it")

// ProfileRequest describes one job on one node.
type ProfileRequest struct {
	Name, NodeName string
	Job            stored.ProfileJob
	// Order is only for the job apply.
	Order *hostspec.Order
	// Options are the user's settings, with Image always set.
	Options rebootv1.HostPod
}

// CreateProfile creates the pod, and then the Secret with its order. A pod of that name that is already there counts
// as success, and gets the Secret only if it is this job's. The client must not read from a cache.
func CreateProfile(ctx context.Context, c client.Client, r ProfileRequest) error {
	if (r.Job.Job == hostspec.Apply) != (r.Order != nil) {
		return fmt.Errorf("the job %s must come with an order if it is %s, and only then", r.Job.Job, hostspec.Apply)
	}
	pod := ProfilePod(r)
	if err := createPrepared(ctx, c, pod); err != nil {
		// Admission may refuse a pod before the API server finds that it exists.
		existing, getErr := Get(ctx, c, r.Name)
		switch {
		case existing != nil:
			pod = existing
		case apierrors.IsAlreadyExists(err):
			return getErr
		case getErr == nil && apireply.Refused(err):
			return fmt.Errorf("creating the profile pod%s: %w: %w", cure(err), ErrRefused, err)
		default:
			return fmt.Errorf("creating the profile pod%s: %w", cure(err), err)
		}
	}
	job := stored.ProfileJobOf(pod)
	if r.Order == nil || job.Job != r.Job.Job || job.ID != r.Job.ID || job.Machine != r.Job.Machine || pod.DeletionTimestamp != nil {
		return nil
	}
	return CreateOrder(ctx, c, pod, r.Order)
}

// LacksOrder reports whether the Secret that a pod needs in order to apply a profile is missing.
func LacksOrder(ctx context.Context, c client.Reader, pod *corev1.Pod) (bool, error) {
	secret := orderSecret(stored.ProfileJobOf(pod))
	err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// CreateOrder creates that Secret, unless it is there.
func CreateOrder(ctx context.Context, c client.Client, pod *corev1.Pod, content *hostspec.Order) error {
	order, err := json.Marshal(content)
	if err != nil {
		return errors.New("the kubelet's configuration in the order is not JSON")
	}
	secret := orderSecret(stored.ProfileJobOf(pod))
	secret.Labels = map[string]string{rebootv1.HostPodLabel: rebootv1.HostPodProfile}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	secret.Immutable, secret.Data = new(true), map[string][]byte{orderKey: order}
	if err = client.IgnoreAlreadyExists(c.Create(ctx, secret)); err == nil {
		return nil
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return fmt.Errorf("creating the Secret %s: %w", secret.Name, err)
	}
	// An admission webhook may quote what it refuses, so its text is left out.
	answer := fmt.Sprintf("status %d %s for an order of %d bytes", status.ErrStatus.Code, status.ErrStatus.Reason, len(order))
	switch getErr := c.Get(ctx, client.ObjectKeyFromObject(secret), &corev1.Secret{}); {
	case getErr == nil:
		return nil
	case apierrors.IsNotFound(getErr) && apireply.Refused(err):
		return fmt.Errorf("creating the Secret %s/%s: %w: %s", secret.Namespace, secret.Name, ErrRefused, answer)
	default:
		return fmt.Errorf("creating the Secret %s/%s: %s", secret.Namespace, secret.Name, answer)
	}
}

// DeleteProfile removes the pod's Secret, which so never outlives it, and then the pod.
func DeleteProfile(ctx context.Context, c client.Client, pod *corev1.Pod) error {
	if job := stored.ProfileJobOf(pod); job.Job == hostspec.Apply {
		secret := orderSecret(job)
		if err := client.IgnoreNotFound(c.Delete(ctx, secret)); err != nil {
			return fmt.Errorf("deleting the Secret %s: %w", secret.Name, err)
		}
	}
	return Delete(ctx, c, pod)
}

// ProfileReport gives the helper's report, if the pod carries one.
func ProfileReport(pod *corev1.Pod) (hostspec.Report, bool) {
	return hostspec.Decode(lastWords(pod))
}

// ProfileTrouble says why a pod has no report yet or never will, or "" if it shows no fault. The text stays the same
// while the cause does. With neverRan, the kubelet shows that the helper has not started, and what keeps it from that.
func ProfileTrouble(pod *corev1.Pod) (text string, neverRan bool) {
	const noun = "profile pod"
	if _, reported := ProfileReport(pod); reported || pod == nil {
		return "", false
	}
	if _, old := Word(pod); old {
		return oldHelper(pod), true
	}
	state := helperState(pod)
	// A kubelet that has lost a container, as in a reboot, shows it as waiting.
	unstarted := state.Running == nil && state.Terminated == nil && !hasRun(pod)
	if text := initTrouble(pod); text != "" && unstarted {
		return text, true
	}
	switch ended := state.Terminated; {
	case ended != nil:
		return describe(noReport("helper", ended), ended.Reason), ended.Reason == "StartError"
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		// Only a pod that was rejected has a reason and no container's status.
		return describe("the kubelet rejected or ended the "+noun, pod.Status.Reason), pod.Status.Reason != "" && len(pod.Status.ContainerStatuses) == 0
	case state.Waiting != nil:
		text = waitingTrouble(helperImage(pod), noun, state.Waiting)
		return text, text != "" && unstarted
	default:
		return "", false
	}
}

func oldHelper(pod *corev1.Pod) string {
	return bound(fmt.Sprintf("the helper in the image %s knows no profiles; use the manager's version", helperImage(pod)))
}

func hasRun(pod *corev1.Pod) bool {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.RestartCount > 0 || status.LastTerminationState.Terminated != nil
		}
	}
	return false
}

// initTrouble is about the containers that copy files out of images.
func initTrouble(pod *corev1.Pod) string {
	images := map[string]string{}
	for _, c := range pod.Spec.InitContainers {
		images[c.Name] = c.Image
	}
	for _, status := range pod.Status.InitContainerStatuses {
		if waiting := status.State.Waiting; waiting != nil {
			if text := waitingTrouble(images[status.Name], "profile pod", waiting); text != "" {
				return text
			}
		}
		ended := status.State.Terminated
		if ended == nil || ended.ExitCode == 0 {
			continue
		}
		if report, ok := hostspec.Decode(ended.Message); ok {
			return describe(report.Message + ", in the image " + images[status.Name])
		}
		if _, old := helper.Decode(ended.Message); old {
			return oldHelper(pod)
		}
		return describe(fmt.Sprintf("copying from the image %s ended with exit code %d", images[status.Name], ended.ExitCode), ended.Reason)
	}
	return ""
}
