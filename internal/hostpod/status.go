package hostpod

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	maxTroubleBytes = 300
	// maxReportBytes is where a kubelet cuts a termination message. The API server takes any length.
	maxReportBytes = 4096

	// What a container exits with when a shutdown ends it.
	exitKilled     = 137
	exitTerminated = 143
)

// Word gives the helper's own report, if the pod carries one. Having none
// proves nothing: a helper that signals often dies before its kubelet reports.
func Word(pod *corev1.Pod) (helper.Result, bool) {
	return helper.Decode(lastWords(pod))
}

// lastWords is the helper's termination message. It is empty if there is none that a kubelet could have written.
func lastWords(pod *corev1.Pod) string {
	if ended := helperState(pod).Terminated; ended != nil && len(ended.Message) <= maxReportBytes {
		return ended.Message
	}
	return ""
}

// Trouble says what keeps the helper from running, or "" if the pod shows no
// fault. The text stays the same while the cause does. It is for people to
// read, and no proof that the helper did not signal.
func Trouble(pod *corev1.Pod) string {
	if _, spoke := Word(pod); spoke || pod == nil {
		return ""
	}
	return trouble(pod, "reboot pod")
}

func trouble(pod *corev1.Pod, noun string) string {
	switch state := helperState(pod); {
	// The kubelet gives the reason Terminated to pods that it ends for a shutdown.
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && pod.Status.Reason != "Terminated":
		return describe("the kubelet rejected the "+noun, pod.Status.Reason, pod.Status.Message)
	case state.Waiting != nil:
		return waitingTrouble(helperImage(pod), noun, state.Waiting)
	case state.Terminated != nil:
		return exitTrouble(state.Terminated)
	default:
		return ""
	}
}

// helperState goes by name, since a webhook may have added containers.
func helperState(pod *corev1.Pod) corev1.ContainerState {
	if pod != nil {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == containerName {
				return status.State
			}
		}
	}
	return corev1.ContainerState{}
}

func helperImage(pod *corev1.Pod) string {
	for _, c := range pod.Spec.Containers {
		if c.Name == containerName {
			return c.Image
		}
	}
	return ""
}

func waitingTrouble(image, noun string, waiting *corev1.ContainerStateWaiting) string {
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing":
		return ""
	case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable":
		// The kubelet goes back and forth between these, with changing messages.
		return bound(fmt.Sprintf("the node cannot pull the image %s; check the image and imagePullSecrets", image))
	case "CreateContainerError", "RunContainerError":
		// Their messages name the container of each new try.
		return describe("the "+noun+" cannot start", waiting.Reason, "see the pod's events")
	default:
		return describe("the "+noun+" cannot start", waiting.Reason, waiting.Message)
	}
}

func exitTrouble(ended *corev1.ContainerStateTerminated) string {
	// This is how a reboot that worked leaves its own pod.
	lost := ended.Reason == "Unknown" || ended.Reason == "ContainerStatusUnknown"
	shutDown := ended.Reason != "OOMKilled" && (ended.ExitCode == exitKilled || ended.ExitCode == exitTerminated)
	if ended.ExitCode == 0 || lost || shutDown {
		return ""
	}
	return describe(noReport("helper", ended), ended.Reason, ended.Message)
}

func noReport(who string, ended *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("the %s ended with exit code %d and no report", who, ended.ExitCode)
}

func describe(what string, details ...string) string {
	for _, detail := range details {
		if detail != "" {
			what += ": " + detail
		}
	}
	return bound(what)
}

// bound makes one short line of text that came from the node.
func bound(text string) string {
	return prose.Cut(prose.Text(text), maxTroubleBytes)
}
