// Package hostpod builds, creates and reads the pod that runs the host helper on a node.
package hostpod

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

const (
	// DefaultPriorityClass makes the kubelet admit the pod on a node that is
	// full or under pressure, which is when a reboot is most wanted.
	DefaultPriorityClass = "system-node-critical"

	containerName  = "host-helper"
	serviceAccount = "default"
)

// Request describes one attempt to reboot one node.
type Request struct {
	// Name is the pod's name. Each attempt needs its own, or the last pod deleted.
	Name     string
	NodeName string
	// BootID is the boot to end.
	BootID string
	// Deadline is the time from which the helper does nothing.
	Deadline    time.Time
	Annotations map[string]string
	// Options are the user's settings, with Image always set.
	Options rebootv1.HostPod
}

// Pod gives the pod for a request. It has no activeDeadlineSeconds: a late
// helper should run and say that it did nothing, since that word allows an undo.
func Pod(r Request) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:      r.Name,
			Namespace: rebootv1.HostNamespace,
			Labels: map[string]string{
				rebootv1.HostPodLabel:   "reboot",
				clusterv1.PodDrainLabel: "skip",
			},
			Annotations: maps.Clone(r.Annotations),
		},
		Spec: corev1.PodSpec{
			// Bound from the start, because the node is cordoned.
			NodeName:                      r.NodeName,
			OS:                            &corev1.PodOS{Name: corev1.Linux},
			HostPID:                       true,
			RestartPolicy:                 corev1.RestartPolicyNever,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			PriorityClassName:             cmp.Or(r.Options.PriorityClassName, DefaultPriorityClass),
			ImagePullSecrets:              slices.Clone(r.Options.ImagePullSecrets),
			ServiceAccountName:            serviceAccount,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			DNSPolicy:                     corev1.DNSDefault,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers:                    []corev1.Container{container(r)},
		},
	}
}

func container(r Request) corev1.Container {
	return corev1.Container{
		Name:                     containerName,
		Image:                    r.Options.Image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		Command:                  []string{helper.Path},
		Args:                     helper.RebootArgs(r.BootID, r.Deadline),
		Resources:                resources(r.Options.Resources),
		SecurityContext:          securityContext(),
		TerminationMessagePath:   helper.TerminationLog,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// securityContext is the least that lets a container signal the host's PID 1.
func securityContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		// The image's user is not root, and would lose the capability at exec.
		RunAsUser:    new(int64(0)),
		RunAsGroup:   new(int64(0)),
		RunAsNonRoot: new(false),
		// Runtimes add the CAP_ prefix themselves and ignore names that have it.
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"KILL"}},
		Privileged:               new(false),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		// The runtime's profile may signal only its own kind. Unconfined is also
		// the one value that a kubelet without AppArmor accepts.
		AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined},
		// container_t may not signal init. A node without SELinux ignores this.
		SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
	}
}

func resources(chosen *corev1.ResourceRequirements) corev1.ResourceRequirements {
	if chosen != nil {
		return *chosen.DeepCopy()
	}
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("10m"),
			corev1.ResourceMemory: resource.MustParse("16Mi"),
		},
		Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
	}
}
