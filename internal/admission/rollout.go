package admission

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// rollout lets a worker's remediation past, but not a control-plane Machine's: that could cost the quorum.
func rollout(c *cluster, r *Request) string {
	if r.remedy && r.member.group.kind != controlPlane {
		return ""
	}
	if r.remedy {
		return r.member.group.rollout
	}
	return cmp.Or(r.member.group.rollout, c.aboutToBeReplaced(r.member))
}

// aboutToBeReplaced finds the replacements that are decided but have not begun.
func (c *cluster) aboutToBeReplaced(m *member) string {
	topology := c.Cluster.Spec.Topology.Version
	switch {
	case m.markedForDeletion:
		return "The Machine is marked to be deleted, by the annotation " + clusterv1.DeleteMachineAnnotation
	case topology != "" && m.machine.Spec.Version != "" && topology != m.machine.Spec.Version && m.upgradedByTopology():
		return "The Cluster is being upgraded to " + topology + ", which will replace the Machine"
	case m.group.deployment == nil || m.group.deployment.Spec.Rollout.After.IsZero() || !m.group.rolls():
		return ""
	}
	return c.scheduledRollout(m, m.group.deployment.Spec.Rollout.After.Time)
}

// scheduledRollout holds a Machine from shortly before spec.rollout.after until it is replaced. Cluster API sets no
// timer for that moment, so its conditions may not show the rollout until its next resync.
func (c *cluster) scheduledRollout(m *member, after time.Time) string {
	if !after.After(c.now) {
		if m.renewedSince(after) {
			return ""
		}
		return "A rollout of " + m.group.owner.Name + " has been due since " + prose.Time(after) + ", and will replace the Machine"
	}
	// A reboot that starts from here on could still be under way when the rollout does.
	from := after.Add(-m.rules.Settings.DrainTimeout - m.rules.Settings.BootTimeout)
	if c.wake(from); c.now.Before(from) {
		return ""
	}
	c.wake(after)
	return "A rollout of " + m.group.owner.Name + " will replace the Machine at " + prose.Time(after)
}

// renewedSince stands in for the age of the Machine's MachineSet, which is what Cluster API goes by and we do not read.
// A Machine is older than its set only if it was updated in place, which changes Updating, or adopted, which gives it
// UpToDate.
func (m *member) renewedSince(at time.Time) bool {
	return !m.machine.CreationTimestamp.Time.Before(at) || slices.ContainsFunc(m.machine.Status.Conditions, func(c metav1.Condition) bool {
		return (c.Type == clusterv1.MachineUpdatingCondition || c.Type == clusterv1.MachineUpToDateCondition) && c.LastTransitionTime.After(at)
	})
}

// upgradedByTopology leaves out groups whose upgrade a person has put off, or that replace nothing by themselves.
func (m *member) upgradedByTopology() bool {
	_, deferred := m.group.owner.Annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]
	_, held := m.group.owner.Annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]
	return metav1.HasLabel(m.machine.ObjectMeta, clusterv1.ClusterTopologyOwnedLabel) && !deferred && !held &&
		(m.group.deployment == nil || m.group.rolls())
}

// rolls reports whether the group is a MachineDeployment that replaces its Machines when its template changes.
func (g *group) rolls() bool {
	return g.deployment != nil && !g.paused() && g.deployment.Spec.Rollout.Strategy.Type != clusterv1.OnDeleteMachineDeploymentStrategyType
}

// template digests the fields whose change starts a rollout.
func (g *group) template() string {
	if g.deployment == nil {
		return ""
	}
	spec := g.deployment.Spec.Template.Spec
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", spec.Version, spec.FailureDomain, spec.InfrastructureRef,
		spec.Bootstrap.ConfigRef, ptr.Deref(spec.Bootstrap.DataSecretName, "")))
	return hex.EncodeToString(digest[:6])
}

// rolloutTakes reports whether a rollout has begun that will replace the Machine. A changed template shows that
// before Cluster API picks a Machine to delete; the Machine's own condition may come too late.
func (m *member) rolloutTakes(templateAtStart string) bool {
	if m.group.deployment == nil {
		return m.group.kind == controlPlane && outdated(m)
	}
	return m.group.rolls() && (outdated(m) || (templateAtStart != "" && templateAtStart != m.group.template()))
}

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
	if g.updating {
		return true
	}
	if g.deployment != nil && !g.rolls() {
		return false
	}
	if g.outdated {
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

// unobserved covers the time between an edit and Cluster API's first look at it. The conditions that show a rollout come
// from other controllers, a moment later.
func (g *group) unobserved() bool {
	if g.deployment == nil || g.paused() {
		return false
	}
	seen := g.deployment.Status.ObservedGeneration
	return seen != 0 && seen < g.deployment.Generation
}

func updatedByClusterAPI(m *member) bool {
	return health.Shows(m.machine, clusterv1.MachineUpdatingCondition, metav1.ConditionTrue)
}

// outdated leaves out the reason Updating, which Cluster API also gives for a kubelet's version.
func outdated(m *member) bool {
	c := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason != clusterv1.MachineUpToDateUpdatingReason
}

func kubeletDiffers(m *member) bool {
	info := m.machine.Status.NodeInfo
	return info != nil && info.KubeletVersion != "" && info.KubeletVersion != m.machine.Spec.Version &&
		health.Shows(m.machine, clusterv1.MachineUpToDateCondition, metav1.ConditionFalse)
}
