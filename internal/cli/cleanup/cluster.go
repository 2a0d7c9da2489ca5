package cleanup

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// cluster is the cleanup of one Cluster.
type cluster struct {
	journal
	management *management.Cluster
	found      *objects
	// guarded means that the webhooks stay, and so refuse any change to a request's spec.
	guarded bool

	// object is nil if the Cluster is gone.
	object      *clusterv1.Cluster
	members     []*member
	deployments []*clusterv1.MachineDeployment
	records     []*rebootv1.MachineReboot
	passes      []*rebootv1.RollingReboot

	// workload is nil if the cluster could not be read.
	workload client.Client
	config   *rest.Config
	nodes    []*corev1.Node
	pods     []*corev1.Pod
}

// clean spares a paused Cluster, which a manager in another management cluster may be about to take over.
func (c *cluster) clean(ctx context.Context) {
	if c.object == nil || admission.Paused(c.object, nil) == "" || c.Force {
		c.sweep(ctx)
		return
	}
	c.Apply = false
	c.sweep(ctx)
	if slices.ContainsFunc(c.changes, func(change Change) bool { return change.Result != Kept }) {
		c.changes = nil
		c.note(c.object, Left, "it is paused, as in a move, after which another manager owns the marks on its Nodes. Run again once it is not paused")
	}
}

func (c *cluster) sweep(ctx context.Context) {
	c.readWorkload(ctx)
	for _, m := range c.members {
		c.gather(m)
	}
	c.noteHosts()
	for _, m := range c.members {
		m.stays = !c.withdraw(ctx, m)
	}
	c.cancelPasses(ctx)
	for _, m := range c.members {
		c.release(ctx, m)
	}
	for _, record := range c.records {
		if c.member(record.Spec.MachineName) == nil {
			c.finish(ctx, &member{}, record)
		}
	}
	if c.workload != nil {
		c.cleanWorkload(ctx)
	}
	for _, deployment := range c.deployments {
		c.editStatus(ctx, c.management, deployment, func() []string { return dropConditions(&deployment.Status.Conditions) })
	}
	if c.object != nil {
		c.cleanObject(ctx)
	}
	c.noteDependants()
}

func (c *cluster) member(name string) *member {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.machine.Name == name }); i >= 0 {
		return c.members[i]
	}
	return nil
}

func dropConditions(conditions *[]metav1.Condition) []string {
	*conditions, _ = report.Merge(*conditions, nil, 0)
	meta.RemoveStatusCondition(conditions, rebootv1.KuredAbsentCondition)
	return []string{"remove the add-on's conditions"}
}

func (c *cluster) cleanObject(ctx context.Context) {
	for name, entry := range stored.ReplacingOf(c.object) {
		if i := slices.IndexFunc(c.nodes, func(n *corev1.Node) bool { return n.UID == entry.NodeUID }); i >= 0 && c.member(name) == nil {
			c.note(c.nodes[i], Kept, "its Machine "+name+" was deleted to be replaced. Once its server is gone, delete the Node, its pods and its VolumeAttachments")
		}
	}
	c.editStatus(ctx, c.management, c.object, func() []string { return dropConditions(&c.object.Status.Conditions) })
	c.edit(ctx, c.management, c.object, func() []string {
		for name := range stored.ReplacingOf(c.object) {
			if m := c.member(name); c.workload != nil && (m == nil || !m.stays) {
				stored.DropReplacement(c.object, name)
			}
		}
		if c.Forget {
			delete(c.object.Annotations, rebootv1.FailuresAnnotation)
		}
		return nil
	})
}

// noteDependants names people's own objects that wait for a manager.
func (c *cluster) noteDependants() {
	for _, check := range pointers(c.found.checks) {
		template := check.Spec.Remediation.TemplateRef
		if check.Namespace == c.key.Namespace && check.Spec.ClusterName == c.key.Name && template.GroupVersionKind().Group == rebootv1.Group {
			c.note(check, Kept, "it remediates by reboot, and so no longer at all. Remove its spec.remediation.templateRef to have unhealthy Machines replaced")
		}
	}
	for _, deployment := range c.deployments {
		for _, gate := range deployment.Spec.Template.Spec.ReadinessGates {
			if slices.Contains(report.MachineConditions(), gate.ConditionType) {
				c.note(deployment, Kept, "its Machines are not Ready until you remove the readiness gate "+gate.ConditionType+" from its template")
			}
		}
	}
}
