package checker

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// gatesOn returns the pods gates that match a pod which has not finished.
func (m moment) gatesOn(pod *corev1.Pod, name string) []rebootv1.PodGate {
	machine := m.machine(name)
	if machine == nil || podEnded(pod) || has(pod.Labels, rebootv1.HostPodLabel) {
		return nil
	}
	var matching []rebootv1.PodGate
	for _, policy := range m.policiesOf(machine) {
		for _, gate := range ptr.Deref(policy.Spec.Gates, rebootv1.Gates{}).Pods {
			if selects(&gate.Selector, pod.Labels) && (gate.Namespaces == nil || slices.Contains(gate.Namespaces, pod.Namespace)) {
				matching = append(matching, gate)
			}
		}
	}
	return matching
}

// inForce returns a test of whether a gate still protects its pods at the time of an act.
func (j *judge) inForce(s stamp, machine string) func(rebootv1.PodGate) bool {
	overridden := j.overridden(j.around(s), machine, rebootv1.OverrideGates)
	begun, started := j.lastStart(s, machine)
	return func(gate rebootv1.PodGate) bool {
		deadline := ptr.Deref(gate.CordonFirst, rebootv1.CordonFirst{}).DeadlineSeconds
		return !overridden && (deadline == nil || started && !j.passed(begun.stamp, s, int(*deadline)))
	}
}

// protectedPods objects to the pods on a Node that one of the chosen gates matches.
func (j *judge) protectedPods(s stamp, node, machine string, chosen func(rebootv1.PodGate) bool) string {
	return throughout(j.around(s), func(m moment) string {
		for _, pod := range m.pods.all(m) {
			if pod.Spec.NodeName == node && slices.ContainsFunc(m.gatesOn(pod, machine), chosen) {
				return fmt.Sprintf("while a pods gate protected %s/%s on its Node", pod.Namespace, pod.Name)
			}
		}
		return ""
	})
}

// protectedPod objects to taking away a pod that a gate protects.
func (j *judge) protectedPod(s stamp, pod *corev1.Pod, machine string) string {
	inForce := j.inForce(s, machine)
	return throughout(j.around(s), func(m moment) string {
		if slices.ContainsFunc(m.gatesOn(pod, machine), inForce) {
			return "while a pods gate protected it"
		}
		return ""
	})
}

func passesOver(gate rebootv1.PodGate) bool { return gate.CordonFirst == nil }
