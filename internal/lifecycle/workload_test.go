package lifecycle_test

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const gpu = "example.org/gpu"

var webShop = []stored.Workload{{Kind: "Deployment", Namespace: "shop", Name: "web", Ready: 2}}

// workload is what the lifecycle can learn of the workload cluster only by asking.
type workload struct {
	// training is the pod that a pods gate may protect.
	training []*corev1.Pod
	baseline stored.Baseline
	// unkillable pods outlast even a delete.
	unkillable bool
	// These are faults, empty while there is none. listFault fails every list.
	listFault, workloadFault, peerFault string
}

// answer adds to the facts what a step asks for, and reports whether it asked.
func (w *world) answer(f *lifecycle.Facts, step lifecycle.Step) bool {
	listing := lifecycle.Finding{Problem: w.listFault}
	switch step.Action {
	case lifecycle.CheckMethod:
		if f.MethodCheck = (&lifecycle.Finding{Problem: w.methodRefusal}); w.methodRefusal == "" {
			w.checked = step.Order.Method
		}
	case lifecycle.Evict, lifecycle.ForceOut, lifecycle.InspectDrain:
		w.checkPromises(step)
		f.Remaining = w.drain(step.Action)
	case lifecycle.ListPods:
		if f.Pods = (&lifecycle.PodList{Finding: listing}); w.listFault == "" {
			f.Pods.Items = w.training
		}
	case lifecycle.TakeSurvey:
		f.Baseline = &lifecycle.Survey{Finding: listing, Baseline: w.baseline}
	case lifecycle.InspectControlPlane:
		f.ControlPlane = &lifecycle.Finding{Problem: w.peerFault}
	case lifecycle.InspectWorkloads:
		w.promise(slices.Equal(step.Workloads, w.baseline.Workloads), "the workloads are compared with how they were")
		f.Recovery = &lifecycle.Finding{Problem: cmp.Or(w.listFault, w.workloadFault)}
	case lifecycle.ListJobs:
		if f.Jobs = (&lifecycle.JobList{Finding: listing, Refused: map[string]string{}}); w.listFault == "" {
			f.Jobs.Items = slices.Clone(w.jobs)
		}
	case lifecycle.CreateJob:
		w.checkPromises(step)
		w.createJob(f.Jobs, step.Hook)
	default:
		return false
	}
	return true
}

func (w *world) drain(action lifecycle.Action) *lifecycle.Finding {
	switch {
	case !w.occupied || w.unkillable:
	case action == lifecycle.ForceOut:
		w.occupied, w.writes = false, append(w.writes, "force")
	case action == lifecycle.Evict && w.drainBlocker == "":
		w.occupied, w.writes = false, append(w.writes, evicted)
	}
	if !w.occupied {
		return &lifecycle.Finding{}
	}
	return &lifecycle.Finding{Problem: cmp.Or(w.drainBlocker, "waiting for pod shop/web to leave")}
}

// observed is what admission is told of the pods gates.
func (w *world) observed() admission.Observations {
	seen := admission.Observations{Policies: map[string]admission.PolicyObservation{}}
	for i := range w.policies {
		seen.Policies[w.policies[i].Name] = admission.PolicyObservation{Version: admission.PolicyVersion(&w.policies[i])}
	}
	for _, pod := range w.training {
		seen.Pods = append(seen.Pods, *pod)
	}
	return seen
}

func (w *world) protectJobs(cordonFirst *rebootv1.CordonFirst) {
	w.policy().Gates = &rebootv1.Gates{Pods: []rebootv1.PodGate{{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"app": "training"}}, CordonFirst: cordonFirst,
	}}}
}

func (w *world) jobLands() {
	w.training = []*corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "train", Labels: map[string]string{"app": "training"}},
		Spec:       corev1.PodSpec{NodeName: "node-1"},
	}}
}

// jobEnds leaves the pod there, as history.
func (w *world) jobEnds() {
	for _, pod := range w.training {
		pod.Status.Phase = corev1.PodSucceeded
	}
}

func (w *world) runsProtectedPod() bool {
	if len(w.policies) == 0 || w.policy().Gates == nil || len(w.policy().Gates.Pods) == 0 || w.record.Overrides(rebootv1.OverrideGates) {
		return false
	}
	first := w.policy().Gates.Pods[0].CordonFirst
	late := first != nil && first.DeadlineSeconds != nil && w.now.Sub(w.progress().Attempt.StartedAt) >= time.Duration(*first.DeadlineSeconds)*time.Second
	return !late && len(w.training) > 0 && w.training[0].Status.Phase != corev1.PodSucceeded
}

func (w *world) offerGPUs(amount string) {
	if w.node != nil {
		w.node.Status.Allocatable = corev1.ResourceList{gpu: resource.MustParse(amount)}
	}
}
