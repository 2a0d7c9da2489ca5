package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// cluster is Objects joined up, with the running count of one pass.
type cluster struct {
	Objects
	now     time.Time
	members []*member
	groups  map[groupKey]*group
	passes  []*Pass

	// controlPlaneIsNext stops new workers from starting.
	controlPlaneIsNext bool
	gates              map[gateKey]gateResult
	wakeAt             time.Time
	needs              Needs
	budgets            map[string][]*disruptionBudget
	// wantsSlot means that a request starts.
	wantsSlot bool

	// kuredTakesAll stands in the way of every start, if it blocks. kuredHolds ends each message about a full budget.
	kuredTakesAll Obstacle
	kuredHolds    string

	// underWay is the Machines that are busy, with those that start in this pass.
	underWay []*member
	// limit is nil if no policy gives one for the cluster as a whole.
	limit *clusterLimit
	// These are worked out once for each count, not once for each Machine that waits.
	domains       map[domainKey]Obstacle
	sick, holders *string
}

func newCluster(o Objects, now time.Time) *cluster {
	if o.Cluster == nil {
		o.Cluster = &clusterv1.Cluster{}
	}
	c := &cluster{Objects: o, now: now, groups: map[groupKey]*group{}, gates: map[gateKey]gateResult{}}
	book := rules.NewBook(o.Cluster, o.Policies, now)
	nodes := indexNodes(o.Nodes)
	records := indexRecords(o.Reboots)

	members := make([]member, len(o.Machines))
	c.members = make([]*member, len(members))
	for i := range members {
		members[i].machine, c.members[i] = &o.Machines[i], &members[i]
	}
	slices.SortFunc(c.members, func(a, b *member) int { return cmp.Compare(a.machine.Name, b.machine.Name) })
	for _, m := range c.members {
		m.node = nodes.of(m.machine, o.AllNodes)
		m.nodeMissing = m.node == nil && o.AllNodes
		m.unlinked = m.nodeMissing && len(nodes[m.machine.Spec.ProviderID]) > 0
		m.records = records[m.machine.Name]
		m.group = c.groupOf(m.machine)
		m.rules = book.For(m.machine, m.group.owner)
		m.need = detect.Assess(detect.Subject{Machine: m.machine, Node: m.node, Rules: m.rules, Now: now})
		m.sickness = m.diagnose()
		m.underWay = marks.Granted(m.machine) || m.working() != nil
		m.group.members = append(m.group.members, m)
	}
	c.placeKured()
	for _, m := range c.members {
		if m.busy() {
			c.underWay = append(c.underWay, m)
		}
	}
	for _, g := range c.groups {
		g.sumUp(c)
	}
	profiles := converge.NewBook(o.Profiles, now)
	profiles.Off = o.ProfilesOff
	for _, m := range c.members {
		m.profile = c.assessProfiles(m, profiles)
	}
	c.findLimit()
	c.findPasses()
	c.placePods()
	return c
}

// member returns nil if there is no Machine of that name.
func (c *cluster) member(name string) *member {
	if i, found := slices.BinarySearchFunc(c.members, name, func(m *member, name string) int { return cmp.Compare(m.machine.Name, name) }); found {
		return c.members[i]
	}
	return nil
}

func (c *cluster) setUnderWay(m *member, underWay bool) {
	m.group.count(m, -1)
	m.underWay = underWay
	m.group.count(m, +1)
	c.domains, c.sick, c.holders = nil, nil, nil
	c.underWay = slices.DeleteFunc(c.underWay, func(other *member) bool { return other == m })
	if m.busy() {
		c.underWay = append(c.underWay, m)
	}
}

// Paused words Cluster API's pause of a Cluster or one of its Machines, which may be nil. It is empty if
// neither is paused.
func Paused(cluster *clusterv1.Cluster, machine *clusterv1.Machine) string {
	switch {
	case (cluster.Spec.Paused != nil && *cluster.Spec.Paused) || metav1.HasAnnotation(cluster.ObjectMeta, clusterv1.PausedAnnotation):
		return "Cluster " + cluster.Name + " is paused"
	case machine != nil && metav1.HasAnnotation(machine.ObjectMeta, clusterv1.PausedAnnotation):
		return "The Machine is paused"
	}
	return ""
}

type nodeIndex map[string][]*corev1.Node

func indexNodes(nodes []corev1.Node) nodeIndex {
	index := make(nodeIndex, len(nodes))
	for i := range nodes {
		if id := nodes[i].Spec.ProviderID; id != "" {
			index[id] = append(index[id], &nodes[i])
		}
	}
	return index
}

// of finds a Machine's Node. In a live cluster that must be the one which Cluster API has linked to it: a
// renamed host leaves two with one provider ID, and until the link is made the Machine's conditions mean little.
func (index nodeIndex) of(machine *clusterv1.Machine, live bool) *corev1.Node {
	matches := index[machine.Spec.ProviderID]
	for _, node := range matches {
		if node.Name == machine.Status.NodeRef.Name {
			return node
		}
	}
	if len(matches) == 1 && !live {
		return matches[0]
	}
	return nil
}

func indexRecords(records []rebootv1.MachineReboot) map[string][]*rebootv1.MachineReboot {
	index := make(map[string][]*rebootv1.MachineReboot, len(records))
	for i := range records {
		name := records[i].Spec.MachineName
		index[name] = append(index[name], &records[i])
	}
	return index
}
