package admission

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// findRollout says how the group's Machines are being replaced, added or removed. It is empty if they are not.
func (g *group) findRollout() string {
	switch {
	case g.kind == otherMachines:
		return ""
	case g.replacing():
		return "Machines of " + g.owner.Name + " are being replaced or updated"
	case len(g.members) != g.desired || g.reports(clusterv1.ScalingUpCondition) || g.reports(clusterv1.ScalingDownCondition):
		return fmt.Sprintf("Machines of %s are being added or removed, to reach %d", g.owner.Name, g.desired)
	case g.unobserved():
		return "Cluster API has yet to act on a change to " + g.owner.Name
	}
	return ""
}

// replacing does not go by RollingOut alone. That stays True for good under OnDelete, in a paused rollout,
// and when a kubelet spells its version differently from the Machine.
func (g *group) replacing() bool {
	if slices.ContainsFunc(g.members, updatingInPlace) {
		return true
	}
	if g.deployment != nil && (g.paused() || g.deployment.Spec.Rollout.Strategy.Type == clusterv1.OnDeleteMachineDeploymentStrategyType) {
		return false
	}
	if slices.ContainsFunc(g.members, outdated) {
		return true
	}
	return g.reports(clusterv1.RollingOutCondition) && !slices.ContainsFunc(g.members, kubeletDiffers)
}

func (g *group) reports(condition string) bool {
	return g.deployment != nil && meta.IsStatusConditionTrue(g.deployment.Status.Conditions, condition)
}

func (g *group) paused() bool {
	return ptr.Deref(g.deployment.Spec.Paused, false) || metav1.HasAnnotation(g.deployment.ObjectMeta, clusterv1.PausedAnnotation)
}

// unobserved covers the moment between an edit and the conditions that show its rollout.
func (g *group) unobserved() bool {
	if g.deployment == nil || g.paused() {
		return false
	}
	seen := g.deployment.Status.ObservedGeneration
	return seen != 0 && seen < g.deployment.Generation
}

func updatingInPlace(m *member) bool {
	return meta.IsStatusConditionTrue(m.machine.Status.Conditions, clusterv1.MachineUpdatingCondition)
}

// outdated leaves out the reason Updating, which Cluster API also gives for a kubelet's version.
func outdated(m *member) bool {
	c := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason != clusterv1.MachineUpToDateUpdatingReason
}

func kubeletDiffers(m *member) bool {
	info := m.machine.Status.NodeInfo
	return info != nil && info.KubeletVersion != "" && info.KubeletVersion != m.machine.Spec.Version &&
		meta.IsStatusConditionFalse(m.machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
}
