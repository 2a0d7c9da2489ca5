// Package hostpod builds, creates and reads the pods that run the host helper on a node.
package hostpod

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

const (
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
	Deadline time.Time
	// Method is Signal if empty. The helper refuses those that take no pod.
	Method rebootv1.MethodType
	// Command is what the method Command runs.
	Command []string
	// Sentinels are the files that the method Simulate clears, each with its .pkgs.
	Sentinels []string
	// IgnorePackageManager reboots even while one is at work.
	IgnorePackageManager bool
	Annotations          map[string]string
	// Options are the user's settings, with Image always set.
	Options rebootv1.HostPod
}

// Pod gives the pod for a request. It has no activeDeadlineSeconds: a late
// helper should run and say that it did nothing, since that word allows an undo.
func Pod(r Request) *corev1.Pod {
	order := helper.Order{
		BootID: r.BootID, Deadline: r.Deadline, Method: helper.Method(cmp.Or(r.Method, rebootv1.MethodSignal)),
		Command: r.Command, Sentinels: r.Sentinels,
	}
	pod := helperPod(rebootv1.HostPodReboot, r.NodeName, r.Options, order.Args())
	pod.Name, pod.Annotations = r.Name, maps.Clone(r.Annotations)
	pod.Spec.PriorityClassName = cmp.Or(r.Options.PriorityClassName, rules.DefaultPriorityClass)
	pod.Spec.Containers[0].Resources = resources("10m", "16Mi")
	if r.IgnorePackageManager {
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: helper.IgnorePackageManagerVariable, Value: "true"}}
	}
	switch order.Method {
	case helper.Signal, helper.Kexec:
		allowSignal(&pod.Spec)
	case helper.Logind:
		allowSystemBus(&pod.Spec)
	case helper.Command:
		allowCommand(&pod.Spec)
	case helper.Simulate:
		if len(r.Sentinels) > 0 {
			allowRemoving(&pod.Spec)
		}
	}
	if r.Options.Resources != nil {
		pod.Spec.Containers[0].Resources = *r.Options.Resources.DeepCopy()
	}
	return pod
}

// helperPod runs the helper once, with no access to the host.
func helperPod(job, nodeName string, options rebootv1.HostPod, args []string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: rebootv1.HostNamespace,
			Labels:    map[string]string{rebootv1.HostPodLabel: job, clusterv1.PodDrainLabel: "skip"},
		},
		Spec: corev1.PodSpec{
			// Bound from the start, because the node may be cordoned.
			NodeName:                      nodeName,
			OS:                            &corev1.PodOS{Name: corev1.Linux},
			RestartPolicy:                 corev1.RestartPolicyNever,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ImagePullSecrets:              slices.Clone(options.ImagePullSecrets),
			ServiceAccountName:            serviceAccount,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			DNSPolicy:                     corev1.DNSDefault,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name:                     containerName,
				Image:                    options.Image,
				ImagePullPolicy:          corev1.PullIfNotPresent,
				Command:                  []string{helper.Path},
				Args:                     literal(args),
				SecurityContext:          confined(),
				TerminationMessagePath:   helper.TerminationLog,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			}},
		},
	}
}

// literal gets arguments past the kubelet, which expands $(NAME) and turns $$ into $.
func literal(args []string) []string {
	escaped := make([]string, len(args))
	for i, arg := range args {
		escaped[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return escaped
}

func resources(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")},
	}
}
