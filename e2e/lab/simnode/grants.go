package simnode

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// imageUser is who runs in the add-on's image unless the pod says otherwise.
const imageUser = 65532

func securityOf(pod *corev1.Pod) corev1.SecurityContext {
	return ptr.Deref(pod.Spec.Containers[0].SecurityContext, corev1.SecurityContext{})
}

func isRoot(pod *corev1.Pod) bool {
	ofPod := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	return ptr.Deref(cmp.Or(securityOf(pod).RunAsUser, ofPod.RunAsUser), imageUser) == 0
}

func isPrivileged(pod *corev1.Pod) bool { return ptr.Deref(securityOf(pod).Privileged, false) }

// maySignalInit asks for the host's PID namespace, root and CAP_KILL.
func maySignalInit(pod *corev1.Pod) bool {
	// KILL is among a runtime's default capabilities.
	capabilities := ptr.Deref(securityOf(pod).Capabilities, corev1.Capabilities{})
	namesKill := func(c corev1.Capability) bool { return c == "KILL" || c == "ALL" }
	kill := isPrivileged(pod) || slices.ContainsFunc(capabilities.Add, namesKill) || !slices.ContainsFunc(capabilities.Drop, namesKill)
	return pod.Spec.HostPID && isRoot(pod) && kill
}

func mayEnterHost(pod *corev1.Pod) bool { return pod.Spec.HostPID && isRoot(pod) && isPrivileged(pod) }

// mountOf gives the mount that shows a file of the host at its place under the helper's root, or nil.
func mountOf(pod *corev1.Pod, name string) *corev1.VolumeMount {
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name != mount.Name || volume.HostPath == nil {
				continue
			}
			dir := strings.TrimSuffix(volume.HostPath.Path, "/")
			if mount.MountPath == path.Join(helper.HostRoot, dir) && strings.HasPrefix("/"+name+"/", dir+"/") {
				return &mount
			}
		}
	}
	return nil
}
