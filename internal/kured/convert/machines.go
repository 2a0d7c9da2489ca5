package convert

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	chooseMachines   = "choose the Machines with --selector, such as " + clusterv1.MachineDeploymentNameLabel + "=md-0"
)

// machines carries over on which Nodes kured runs, so that the policy reboots no others.
func (c *conversion) machines() {
	if c.MachinesChosen {
		c.differs("Nodes: --selector chooses the Machines, in the place of kured's nodeSelector, affinity and tolerations")
		return
	}
	selector := &metav1.LabelSelector{}
	for _, r := range c.nodeRequirements() {
		c.requireOfMachine(selector, r)
	}
	saysControlPlane := slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == clusterv1.MachineControlPlaneLabel })
	if !saysControlPlane && !c.tolerates(controlPlaneRole) {
		Require(selector, clusterv1.MachineControlPlaneLabel, metav1.LabelSelectorOpDoesNotExist)
		c.differs("tolerations: kured does not tolerate the control plane's taint, so the policy leaves the control plane out")
	}
	if !c.tolerates("") {
		c.differs("tolerations: kured keeps off Nodes with taints that it does not tolerate, and the policy does not; to spare those, " + chooseMachines)
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
		c.Spec.MachineSelector = selector
	}
}

// tolerates takes an empty key to mean all.
func (c *conversion) tolerates(key string) bool {
	return slices.ContainsFunc(c.pod.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) && (t.Key == key || t.Key == "")
	})
}

func (c *conversion) nodeRequirements() []corev1.NodeSelectorRequirement {
	var all []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(c.pod.NodeSelector)) {
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{c.pod.NodeSelector[key]}})
	}
	if c.pod.NodeName != "" {
		c.refuse("kured's nodeName has no equal: " + chooseMachines)
	}
	affinity := c.pod.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return all
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchFields) > 0 {
		c.refuse("kured's node affinity has alternatives or matchFields, which a policy cannot have: " + chooseMachines)
		return all
	}
	return append(all, terms[0].MatchExpressions...)
}

// requireOfMachine asks of a Machine what was asked of its Node. If Machines lack the label, a requirement to have
// it selects none, which is safe, but one not to have it would select all.
func (c *conversion) requireOfMachine(selector *metav1.LabelSelector, r corev1.NodeSelectorRequirement) {
	wanted := r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists
	role := r.Key == controlPlaneRole || r.Key == "node-role.kubernetes.io/master"
	switch {
	case strings.TrimPrefix(r.Key, "beta.") == corev1.LabelOSStable && r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{"linux"}):
		c.differs("nodeSelector: the policy also selects Machines that do not run Linux, which its method cannot reboot")
	case role && wanted:
		Require(selector, clusterv1.MachineControlPlaneLabel, metav1.LabelSelectorOpExists)
	case role && (r.Operator == corev1.NodeSelectorOpDoesNotExist || (r.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(r.Values, ""))):
		Require(selector, clusterv1.MachineControlPlaneLabel, metav1.LabelSelectorOpDoesNotExist)
	case wanted:
		Require(selector, r.Key, metav1.LabelSelectorOperator(r.Operator), r.Values...)
		c.toDo("nodeSelector or affinity: a policy selects by the labels of Machines, not of Nodes; give the Machines the label %s, or %s", r.Key, chooseMachines)
	default:
		c.refuse("kured's node affinity keeps off Nodes by the label %s, which their Machines may lack, so a policy could reboot them: %s", r.Key, chooseMachines)
	}
}
