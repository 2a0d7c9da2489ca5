package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// HookJob is what a hook's Job was made for.
type HookJob struct {
	Reboot        string `json:"reboot"`
	Hook          string `json:"hook"`
	Stage         string `json:"stage"`
	Order         int    `json:"order,omitempty"`
	IgnoreFailure bool   `json:"ignoreFailure,omitempty"`
}

// HookJobOf reads it from a Job. A damaged one is empty, and so matches no hook.
func HookJobOf(job *metav1.ObjectMeta) HookJob {
	hook, _ := read[HookJob](job.Annotations, rebootv1.HookAnnotation)
	return hook
}

// WriteTo stores it on a Job.
func (h HookJob) WriteTo(job *metav1.ObjectMeta) {
	write(job, rebootv1.HookAnnotation, h)
}
