package checker

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// machine returns nil for a Machine that does not exist or is another Cluster's.
func (m moment) machine(name string) *clusterv1.Machine {
	if machine := m.machines.at(m, name); machine != nil && machine.Spec.ClusterName == m.cluster {
		return machine
	}
	return nil
}

// everOurs returns the last that was seen of one of the Cluster's Machines, even if it is gone, or nil.
func (h *history) everOurs(name string) *clusterv1.Machine {
	if machine := h.machines.last(name); machine != nil && machine.Spec.ClusterName == h.cluster {
		return machine
	}
	return nil
}

// paused reports whether Cluster API is paused for the Machine, which may be nil. We then write nothing.
func (m moment) paused(machine *clusterv1.Machine) bool {
	cluster := m.clusters.at(m, m.cluster)
	return machine != nil && has(machine.Annotations, clusterv1.PausedAnnotation) ||
		cluster != nil && (ptr.Deref(cluster.Spec.Paused, false) || has(cluster.Annotations, clusterv1.PausedAnnotation))
}

func (m moment) clusterMachines() []*clusterv1.Machine {
	return slices.DeleteFunc(m.machines.all(m), func(machine *clusterv1.Machine) bool {
		return machine.Spec.ClusterName != m.cluster
	})
}

func (m moment) nodeOf(machine *clusterv1.Machine) *corev1.Node {
	return m.nodes.at(m, machine.Status.NodeRef.Name)
}

func (m moment) recordsOf(machine string) []*rebootv1.MachineReboot {
	return slices.DeleteFunc(m.records.among(m, m.recordNames[machine]), func(r *rebootv1.MachineReboot) bool { return r.Spec.MachineName != machine })
}

// working returns the Machine's records that hold a slot.
func (m moment) working(machine string) []*rebootv1.MachineReboot {
	return slices.DeleteFunc(m.recordsOf(machine), func(r *rebootv1.MachineReboot) bool { return !r.Phase().UnderWay() })
}

// policiesOf returns the policies that select the Machine.
func (m moment) policiesOf(machine *clusterv1.Machine) []*rebootv1.RebootPolicy {
	return slices.DeleteFunc(m.policies.all(m), func(p *rebootv1.RebootPolicy) bool {
		return !selects(p.Spec.ClusterSelector, m.clusterLabels()) || !selects(p.Spec.MachineSelector, machine.Labels)
	})
}

func (m moment) clusterLabels() map[string]string {
	if cluster := m.clusters.at(m, m.cluster); cluster != nil {
		return cluster.Labels
	}
	return nil
}

// inherited returns the values of an annotation on the Machine, its group and its Cluster.
func (m moment) inherited(machine *clusterv1.Machine, key string) []string {
	holders := []map[string]string{machine.Annotations}
	if cluster := m.clusters.at(m, m.cluster); cluster != nil {
		holders = append(holders, cluster.Annotations)
	}
	holders = append(holders, m.groupOf(machine).annotations)

	var values []string
	for _, annotations := range holders {
		if value, ok := annotations[key]; ok {
			values = append(values, value)
		}
	}
	return values
}

// healthy leaves out the product's own work, which the callers know more exactly.
func (m moment) healthy(machine *clusterv1.Machine) bool {
	node := m.nodeOf(machine)
	return meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.AvailableCondition) &&
		!meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineUpdatingCondition) &&
		machine.DeletionTimestamp == nil && !markedForRemediation(machine) &&
		node != nil && !node.Spec.Unschedulable
}

// machineOn names the last Machine that had the Node, or else the Node itself.
func (h *history) machineOn(node string) string {
	var latest version[*clusterv1.Machine]
	for _, versions := range h.machines {
		for _, v := range versions {
			if v.object.Spec.ClusterName == h.cluster && v.object.Status.NodeRef.Name == node && v.revision >= latest.revision {
				latest = v
			}
		}
	}
	if latest.object == nil {
		return "Node " + node
	}
	return latest.object.Name
}

// selects takes an absent selector to select all, and a broken one too: such a policy stops its Machines.
func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set(set))
}

func has(set map[string]string, key string) bool {
	_, ok := set[key]
	return ok
}

func isControlPlane(machine *clusterv1.Machine) bool {
	return has(machine.Labels, clusterv1.MachineControlPlaneLabel)
}

func markedForRemediation(machine *clusterv1.Machine) bool {
	conditions := machine.Status.Conditions
	return failsHealthCheck(machine) &&
		(meta.IsStatusConditionFalse(conditions, clusterv1.MachineOwnerRemediatedCondition) ||
			meta.IsStatusConditionFalse(conditions, clusterv1.MachineExternallyRemediatedCondition))
}

func shieldedByOthers(machine *clusterv1.Machine) bool {
	value, shielded := machine.Annotations[clusterv1.MachineSkipRemediationAnnotation]
	return shielded && value != rebootv1.ShieldValue
}

func pickedByOthers(machine *clusterv1.Machine) bool {
	value, picked := machine.Annotations[clusterv1.DeleteMachineAnnotation]
	return picked && !strings.HasPrefix(value, rebootv1.Group)
}

func cordonedByUs(node *corev1.Node) bool {
	return node != nil && node.Spec.Unschedulable && has(node.Annotations, rebootv1.CordonedByAnnotation)
}

func cordonedByOthers(node *corev1.Node) bool {
	return node.Spec.Unschedulable && !cordonedByUs(node)
}

func ready(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func podEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// evicted goes by the condition that the eviction API, and nothing else, sets before it deletes a pod.
func evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

func rebootsItsNode(pod *corev1.Pod) bool {
	return pod.Namespace == rebootv1.HostNamespace && pod.Labels[rebootv1.HostPodLabel] == rebootv1.HostPodReboot
}

// deleted reports whether a change is an object's deletion being asked for.
func deleted[T any, P interface {
	*T
	metav1.Object
}](before, after P) bool {
	return before != nil && before.GetDeletionTimestamp() == nil && (after == nil || after.GetDeletionTimestamp() != nil)
}

func bootToEnd(pod *corev1.Pod) string {
	for _, container := range pod.Spec.Containers {
		for _, arg := range slices.Concat(container.Command, container.Args) {
			if id, ok := strings.CutPrefix(arg, "--boot-id="); ok {
				return id
			}
		}
	}
	return ""
}
