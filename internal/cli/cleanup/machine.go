package cleanup

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
)

// leastBootTimeout is how long a node may take to act on its order, since the policy that says so may be gone.
const leastBootTimeout = 30 * time.Minute

// member is a Machine, with what belongs to it.
type member struct {
	machine *clusterv1.Machine
	// nodes has its Node, if that was found. It has several if a renamed host has left them, and nothing says which
	// is the Machine's.
	nodes   []*corev1.Node
	records []*rebootv1.MachineReboot
	// pod is that of its update, or nil.
	pod *corev1.Pod
	// stays means that its marks are left for a later run.
	stays bool
}

func (c *cluster) gather(m *member) {
	m.pod = c.updatePod(m)
	for _, record := range c.records {
		if record.Spec.MachineName == m.machine.Name {
			m.records = append(m.records, record)
		}
	}
	// A Machine loses its status in a move, and a Node's name can pass to another host.
	for _, node := range c.nodes {
		if id := node.Spec.ProviderID; (id != "" && id == m.machine.Spec.ProviderID) || (id == "" && node.Name == m.machine.Status.NodeRef.Name) {
			m.nodes = append(m.nodes, node)
		}
	}
	// The marks are on the one that is linked.
	if i := slices.IndexFunc(m.nodes, func(node *corev1.Node) bool { return node.Name == m.machine.Status.NodeRef.Name }); i >= 0 {
		m.nodes = m.nodes[i : i+1]
	}
}

// node is nil unless it is certain.
func (m *member) node() *corev1.Node {
	if len(m.nodes) != 1 {
		return nil
	}
	return m.nodes[0]
}

func (m *member) stranded(record *rebootv1.MachineReboot) lifecycle.Stranded {
	return lifecycle.Stranded{Now: time.Now(), Record: record, Machine: m.machine, Node: m.node(), Pod: wordOf(m.pod)}
}

// unfinished includes what only the Machine itself still shows.
func (m *member) unfinished() []lifecycle.Stranded {
	var all []lifecycle.Stranded
	lost := true
	for _, record := range m.records {
		lost = lost && record.Name != marks.Grantee(m.machine)
		if !record.Phase().Finished() {
			all = append(all, m.stranded(record))
		}
	}
	if presumed := lifecycle.Presumed(m.machine, lost); presumed != nil {
		all = append(all, m.stranded(presumed))
	}
	return all
}

// doubt says why the Machine must keep its marks for now.
func (c *cluster) doubt(m *member) string {
	timeout := leastBootTimeout
	for _, policy := range pointers(c.found.Policies) {
		if seconds := ptr.Deref(policy.Spec.Timeouts, rebootv1.Timeouts{}).BootSeconds; seconds != nil && policy.Namespace == c.key.Namespace {
			timeout = max(timeout, time.Duration(*seconds)*time.Second)
		}
	}
	unseen := c.unseen(m)
	for _, s := range m.unfinished() {
		if unseen != "" && s.Record.Phase().UnderWay() {
			return unseen
		}
		if doubt := s.Doubt(timeout); doubt != "" {
			return doubt
		}
	}
	if marks.Grantee(m.machine) != "" {
		return unseen
	}
	return ""
}

// unseen is the doubt about a Machine that is under way, if its Node cannot be looked at.
func (c *cluster) unseen(m *member) string {
	const underWay = "its reboot or update is under way, and "
	switch {
	case c.workload == nil:
		return underWay + "its Node cannot be read. Run again once the workload cluster answers"
	case len(m.nodes) > 1:
		return underWay + "both " + m.nodes[0].Name + " and " + m.nodes[1].Name + " have its provider ID. Run again once you have deleted the Node that is stale"
	}
	return ""
}

// release takes the marks off a Machine and its Node, in the manager's own order, and then ends its requests.
func (c *cluster) release(ctx context.Context, m *member) {
	switch doubt := c.doubt(m); {
	case m.stays || doubt == "":
	case c.Force:
		c.changed(m.machine, "release it by --force, although "+firstSentence(doubt))
	default:
		m.stays = true
		c.note(m.machine, Left, "it keeps its marks, since "+doubt)
	}
	unfinished := m.unfinished()
	for _, node := range m.nodes {
		m.stays = m.stays || !c.releaseNode(ctx, m, node, unfinished)
	}
	m.stays = m.stays || !c.releaseMachine(ctx, m, unfinished)
	for _, record := range m.records {
		switch {
		case !m.stays || record.Phase().Finished():
			c.finish(ctx, m, record)
		case record.Phase().UnderWay():
			c.giveUp(ctx, m, record)
		case c.answerAlone(ctx, m, record):
			c.finish(ctx, m, record)
		}
	}
}

func (c *cluster) releaseNode(ctx context.Context, m *member, node *corev1.Node, unfinished []lifecycle.Stranded) bool {
	// Its deletion may have begun since the list was read.
	fresh := m.machine.DeepCopy()
	if marks.CordonedBy(node) != "" {
		if err := c.management.Get(ctx, client.ObjectKeyFromObject(fresh), fresh); err != nil {
			return c.outcome(m.machine, "read it", err) && c.clearNode(ctx, node, "its Machine is gone")
		}
	}
	switch {
	case !fresh.DeletionTimestamp.IsZero():
		return c.clearNode(ctx, node, "its Machine is being deleted")
	case slices.ContainsFunc(unfinished, lifecycle.Stranded.TakenOver):
		return c.clearNode(ctx, node, "a person has taken it over")
	}
	return c.clearNode(ctx, node, "")
}

// clearNode keeps our cordon, as someone else's, if it is given a reason to.
func (c *cluster) clearNode(ctx context.Context, node *corev1.Node, keepCordon string) bool {
	return c.edit(ctx, c.workload, node, func() []string {
		ours := marks.CordonedBy(node) != ""
		words := slices.Concat(saying(ours && keepCordon == "", "uncordon it"), saying(ours && keepCordon != "", "keep it cordoned, since "+keepCordon), untaint(node))
		if marks.GiveBack(node, time.Time{}); ours && keepCordon == "" {
			marks.Uncordon(node)
		}
		marks.Disown(node)
		if c.Forget {
			delete(node.Annotations, rebootv1.ProfileMarksAnnotation)
		}
		return words
	})
}

func untaint(node *corev1.Node) []string {
	words := saying(marks.Tainted(node), "remove taint "+rebootv1.PendingTaint)
	marks.Taint(node, false)
	return words
}

// releaseMachine removes the gate before the conditions: a gate without its condition makes a Machine's readiness Unknown.
func (c *cluster) releaseMachine(ctx context.Context, m *member, unfinished []lifecycle.Stranded) bool {
	machine := m.machine
	return c.edit(ctx, c.management, machine, func() []string {
		gates := len(machine.Spec.ReadinessGates)
		for _, s := range unfinished {
			s.Answer(machine)
		}
		marks.Release(machine)
		marks.Keep(machine)
		// On a Machine that is being deleted, they keep that from waiting for a dead node.
		if machine.DeletionTimestamp.IsZero() {
			marks.SkipDrain(machine, false)
		}
		delete(machine.Annotations, rebootv1.DetectionAnnotation)
		delete(machine.Annotations, rebootv1.RemediationsAnnotation)
		if c.Forget {
			delete(machine.Annotations, rebootv1.LastBootAnnotation)
			delete(machine.Annotations, rebootv1.HostProfileAnnotation)
		}
		return saying(len(machine.Spec.ReadinessGates) < gates, "remove readiness gate "+rebootv1.InServiceCondition)
	}) && c.editStatus(ctx, c.management, machine, func() []string {
		if c.object != nil {
			replace.Recall(c.object, machine)
		}
		return dropConditions(&machine.Status.Conditions)
	})
}

// answerAlone is for a waiting request of a Machine that keeps its marks.
func (c *cluster) answerAlone(ctx context.Context, m *member, record *rebootv1.MachineReboot) bool {
	return c.edit(ctx, c.management, m.machine, func() []string {
		m.stranded(record).Answer(m.machine)
		return nil
	})
}
