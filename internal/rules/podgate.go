package rules

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// PodGate is a policy's gate on pods, with its selector parsed.
type PodGate struct {
	rebootv1.PodGate
	Policy string
	Labels labels.Selector
}

func (p *Policy) compilePodGates(path *field.Path) {
	if p.Spec.Gates == nil {
		return
	}
	for i, gate := range p.Spec.Gates.Pods {
		p.PodGates = append(p.PodGates, PodGate{PodGate: gate, Policy: p.Name, Labels: p.selector(path.Index(i).Child("selector"), &gate.Selector)})
		// A name that no namespace can have would match nothing, and so protect nothing.
		for j, namespace := range gate.Namespaces {
			for _, problem := range validation.IsDNS1123Label(namespace) {
				p.Errors = append(p.Errors, field.Invalid(path.Index(i).Child("namespaces").Index(j), namespace, problem))
			}
		}
	}
}

// Matches reports whether the gate protects a pod. The pods that a reboot itself runs are never protected.
func (g PodGate) Matches(pod *corev1.Pod) bool {
	return !health.PodFinished(pod) && pod.Labels[rebootv1.HostPodLabel] == "" &&
		(g.Namespaces == nil || slices.Contains(g.Namespaces, pod.Namespace)) && g.Labels.Matches(labels.Set(pod.Labels))
}

// Protected sorts the protected pods of one node by what they do to its reboot.
type Protected struct {
	// Blocking is a message, empty unless a pod keeps the node from being admitted.
	Blocking string
	// Finishing names the pods that are waited for on a cordoned node.
	Finishing []string
	// Until is when the first wait for any of them ends. It is zero if none does.
	Until time.Time
}

// Protect judges a node's pods, for a reboot that was admitted at a time.
func Protect(gates []PodGate, pods []*corev1.Pod, admitted, now time.Time) Protected {
	var protected Protected
	for _, gate := range gates {
		var names []string
		for _, pod := range pods {
			if gate.Matches(pod) {
				names = append(names, pod.Namespace+"/"+pod.Name)
			}
		}
		switch {
		case len(names) == 0:
		case gate.CordonFirst == nil:
			return Protected{Blocking: "A pods gate of RebootPolicy " + gate.Policy + " is closed by " + prose.Names(names)}
		case gate.CordonFirst.DeadlineSeconds == nil:
			protected.Finishing = append(protected.Finishing, names...)
		default:
			if deadline := admitted.Add(seconds(gate.CordonFirst.DeadlineSeconds, 0)); now.Before(deadline) {
				protected.Finishing, protected.Until = append(protected.Finishing, names...), Earliest(protected.Until, deadline)
			}
		}
	}
	return protected
}
