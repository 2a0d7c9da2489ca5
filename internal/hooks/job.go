// Package hooks runs a policy's hooks as Jobs in the workload cluster.
package hooks

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const defaultTimeoutSeconds = 600

// Subject is the attempt at a reboot that hooks run for.
type Subject struct {
	Namespace, Cluster, Machine, Node, Reboot string
	StartedAt                                 time.Time
}

// label stands for the record, whose name may be too long for a label.
func (s Subject) label() string {
	return digest(s.Namespace, s.Reboot, s.Machine)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:6])
}

// Job returns a hook's Job. Its name differs between attempts, so one that is slow to go never blocks the next.
func Job(hook rules.Hook, s Subject) *batchv1.Job {
	template := hook.Template.DeepCopy()
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace:   hook.Namespace,
		Name:        fmt.Sprintf("%s-%s-%s", strings.ToLower(string(hook.Stage)), hook.Name, digest(s.label(), hook.ID(), s.StartedAt.UTC().String())),
		Labels:      template.Labels,
		Annotations: template.Annotations,
	}}
	metav1.SetMetaDataLabel(&job.ObjectMeta, rebootv1.HookOfLabel, s.label())
	stored.HookJob{
		Reboot: s.Reboot, Hook: hook.ID(), Stage: string(hook.Stage), Order: hook.Order, IgnoreFailure: hook.FailurePolicy == rebootv1.HookIgnore,
	}.WriteTo(&job.ObjectMeta)

	job.Spec.Suspend = new(hook.Stage == rules.Cleanup)
	job.Spec.ActiveDeadlineSeconds = new(int64(ptr.Deref(hook.TimeoutSeconds, defaultTimeoutSeconds)))
	// The finished Job is the only record that the hook has run.
	job.Spec.TTLSecondsAfterFinished = nil
	preparePod(&job.Spec.Template, hook, s)
	return job
}

func preparePod(pod *corev1.PodTemplateSpec, hook rules.Hook, s Subject) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, rebootv1.HostPodLabel, "hook")
	metav1.SetMetaDataLabel(&pod.ObjectMeta, clusterv1.PodDrainLabel, "skip")
	if pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	// Ours go first, so that the template's own variables can refer to them.
	env := []corev1.EnvVar{
		{Name: "NODE_NAME", Value: s.Node},
		{Name: "MACHINE_NAME", Value: s.Machine},
		{Name: "MACHINE_NAMESPACE", Value: s.Namespace},
		{Name: "CLUSTER_NAME", Value: s.Cluster},
		{Name: "REBOOT_NAME", Value: s.Reboot},
		{Name: "REBOOT_HOOK", Value: string(hook.Stage)},
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Env = slices.Concat(env, containers[i].Env)
		}
	}
}
