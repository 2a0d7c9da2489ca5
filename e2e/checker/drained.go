package checker

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// removal is a pod being deleted without the eviction API.
type removal struct {
	stamp
	pod *corev1.Pod
}

func (j *judge) undrained(o order, name string) string {
	// Force waits for the pods that it has deleted, until the timeout has passed again.
	pastWaiting := j.forced(o.stamp, name, 2)
	return throughout(j.around(o.stamp), func(m moment) string {
		if node := m.nodes.at(m, o.node); node == nil || !node.Spec.Unschedulable {
			return "while its Node was not cordoned"
		}
		machine := m.machine(name)
		if machine == nil {
			return ""
		}
		var left []string
		for _, pod := range m.pods.all(m) {
			if pod.Spec.NodeName == o.node && m.mustLeave(pod, machine) && (!pastWaiting || pod.DeletionTimestamp == nil) {
				left = append(left, pod.Namespace+"/"+pod.Name)
			}
		}
		if len(left) > 0 {
			return fmt.Sprintf("with the pods %v on its Node", left)
		}
		return ""
	})
}

func (m moment) mustLeave(pod *corev1.Pod, machine *clusterv1.Machine) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case podEnded(pod),
		pod.DeletionTimestamp != nil && !ready(m.nodeOf(machine)), // no kubelet is there to finish it
		isProbe(pod), rebootsItsNode(pod), servesProfile(pod),
		has(pod.Annotations, corev1.MirrorPodAnnotationKey),
		owner != nil && owner.Kind == "DaemonSet",
		pod.Labels[clusterv1.PodDrainLabel] == "skip",
		m.sparedByPolicy(pod, machine):
		return false
	default:
		return !m.skippedByRule(pod, machine)
	}
}

// sparedByPolicy needs a policy that spares the pod, and none of a higher priority that says otherwise.
func (m moment) sparedByPolicy(pod *corev1.Pod, machine *clusterv1.Machine) bool {
	policies, cautious := m.policiesOf(machine), inOrder(false, true)
	skipped := merged(policies, func(s rebootv1.RebootPolicySpec) (bool, bool) {
		skip := ptr.Deref(s.Drain, rebootv1.Drain{}).Skip
		return ptr.Deref(skip, false), skip != nil
	}, cautious)
	return skipped || merged(policies, func(s rebootv1.RebootPolicySpec) (bool, bool) {
		selector := ptr.Deref(s.Drain, rebootv1.Drain{}).PodSelector
		return !selects(selector, pod.Labels), selector != nil
	}, cautious)
}

// skippedByRule goes by the first MachineDrainRule, by name, that matches.
func (m moment) skippedByRule(pod *corev1.Pod, machine *clusterv1.Machine) bool {
	var namespaceLabels map[string]string
	if namespace := m.namespaces.at(m, pod.Namespace); namespace != nil {
		namespaceLabels = namespace.Labels
	}
	for _, rule := range m.drainRules.all(m) {
		machineMatches := len(rule.Spec.Machines) == 0 || slices.ContainsFunc(rule.Spec.Machines, func(s clusterv1.MachineDrainRuleMachineSelector) bool {
			return selects(s.Selector, machine.Labels) && selects(s.ClusterSelector, m.clusterLabels())
		})
		podMatches := len(rule.Spec.Pods) == 0 || slices.ContainsFunc(rule.Spec.Pods, func(s clusterv1.MachineDrainRulePodSelector) bool {
			return selects(s.Selector, pod.Labels) && selects(s.NamespaceSelector, namespaceLabels)
		})
		if machineMatches && podMatches {
			return rule.Spec.Drain.Behavior == clusterv1.MachineDrainRuleDrainBehaviorSkip
		}
	}
	return false
}

// budgetBypassed objects to a node emptied by deleting a pod whose eviction would have been refused.
func (j *judge) budgetBypassed(o order, machine string) string {
	for _, r := range j.removals {
		if r.pod.Spec.NodeName != o.node || r.seen.After(o.seen) || r.pod.Status.Phase != corev1.PodRunning || j.removedByHand(r.pod) {
			continue
		}
		if !j.sameAttempt(r.stamp, o, machine) {
			continue
		}
		if objection := j.protectedPod(r.stamp, r.pod, machine); objection != "" && j.forced(o.stamp, machine, 0) {
			return fmt.Sprintf("after pod %s/%s was deleted %s", r.pod.Namespace, r.pod.Name, objection)
		}
		if j.forced(r.stamp, machine, 1) {
			continue
		}
		if budget := throughout(j.around(r.stamp), func(m moment) string { return m.spentBudget(r.pod) }); budget != "" {
			return fmt.Sprintf("after pod %s/%s was deleted, not evicted, while PodDisruptionBudget %s allowed no disruption",
				r.pod.Namespace, r.pod.Name, budget)
		}
	}
	return ""
}

// sameAttempt reports whether a change came after the last start before the order.
func (j *judge) sameAttempt(s stamp, o order, machine string) bool {
	for _, begun := range slices.Backward(j.starts) {
		if begun.record.Spec.MachineName == machine && begun.seen.Before(o.seen) {
			return s.seen.After(begun.seen)
		}
	}
	return false
}

func (m moment) spentBudget(pod *corev1.Pod) string {
	for _, budget := range m.budgets.all(m) {
		if budget.Namespace == pod.Namespace && budget.Spec.Selector != nil && selects(budget.Spec.Selector, pod.Labels) &&
			budget.Status.DisruptionsAllowed == 0 {
			return budget.Name
		}
	}
	return ""
}

// handedBack objects to a late pod that reboots a node after we lifted our cordon. A person's uncordon would
// have left our annotation.
func (j *judge) handedBack(pod, signal order) string {
	if m := j.justBefore(pod.stamp); !cordonedByUs(m.nodes.at(m, pod.node)) {
		return ""
	}
	return throughout(j.around(signal.stamp), func(m moment) string {
		node := m.nodes.at(m, signal.node)
		if node == nil || node.Spec.Unschedulable || has(node.Annotations, rebootv1.CordonedByAnnotation) {
			return ""
		}
		return "after its Node had been put back in service"
	})
}
