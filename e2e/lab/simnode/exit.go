package simnode

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// exitCode reports whether a pod that only pretends to run has come to its end, and how. One that would be
// restarted in place shows as running throughout.
func exitCode(pod *corev1.Pod) (code int32, ends bool) {
	switch given, err := strconv.ParseUint(strings.TrimSpace(pod.Annotations[ExitAnnotation]), 10, 8); {
	case err == nil:
		code = int32(given)
	case program(pod.Spec.Containers[0]) == "false":
		code = 1
	case program(pod.Spec.Containers[0]) != "true":
		return 0, false
	}
	policy := pod.Spec.RestartPolicy
	return code, policy == corev1.RestartPolicyNever || (policy == corev1.RestartPolicyOnFailure && code == 0)
}

func exitedItself(code int32) *corev1.ContainerStateTerminated {
	if code == 0 {
		return exited(code, "Completed", "")
	}
	return exited(code, "Error", "")
}

func endedStatus(pod *corev1.Pod, exit *corev1.ContainerStateTerminated) *corev1.PodStatus {
	phase := corev1.PodFailed
	if exit.ExitCode == 0 {
		phase = corev1.PodSucceeded
	}
	return podStatus(pod, phase, corev1.ContainerState{Terminated: exit})
}
