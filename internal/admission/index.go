package admission

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// record is a MachineReboot with its labels read.
type record struct {
	*rebootv1.MachineReboot
	phase  rebootv1.Phase
	origin stored.Origin
	// member is nil if its Machine is gone.
	member *member
}

func readRecord(source *rebootv1.MachineReboot) record {
	return record{MachineReboot: source, phase: source.Phase(), origin: stored.OriginOf(source)}
}

// sortMembers makes a member of each Machine. They lie in memory by name, the order in which most steps visit them.
func sortMembers(machines []clusterv1.Machine) []*member {
	type entry struct {
		name    string
		machine *clusterv1.Machine
	}
	entries := make([]entry, len(machines))
	for i := range machines {
		entries[i] = entry{machines[i].Name, &machines[i]}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	store, members := make([]member, len(entries)), make([]*member, len(entries))
	for i, e := range entries {
		m := &store[i]
		m.index, m.name, m.machine, members[i] = i, e.name, e.machine, m
	}
	return members
}

// placeRecords gives each member its records.
func (c *cluster) placeRecords() {
	if len(c.Reboots) == 0 {
		return
	}
	byName := make(map[string]*member, len(c.members))
	for _, m := range c.members {
		byName[m.name] = m
	}
	c.records = make([]record, len(c.Reboots))
	for i := range c.records {
		r := &c.records[i]
		*r = readRecord(&c.Reboots[i])
		if r.member = byName[r.Spec.MachineName]; r.member != nil {
			r.member.records = append(r.member.records, r)
		}
		if started := r.Status.StartedAt; started != nil && started.After(c.lastStart) {
			c.lastStart = started.Time
		}
	}
}

// nodeIndex has the Nodes by provider ID. A renamed host leaves two with one ID, and all but the first are twins.
type nodeIndex struct {
	first map[string]*corev1.Node
	twins map[string][]*corev1.Node
}

func indexNodes(nodes []corev1.Node) nodeIndex {
	index := nodeIndex{first: make(map[string]*corev1.Node, len(nodes)), twins: map[string][]*corev1.Node{}}
	for i := range nodes {
		switch id := nodes[i].Spec.ProviderID; {
		case id == "":
		case index.first[id] == nil:
			index.first[id] = &nodes[i]
		default:
			index.twins[id] = append(index.twins[id], &nodes[i])
		}
	}
	return index
}

// of finds a Machine's Node, and reports whether any has its provider ID. In a live cluster it must be the one which
// Cluster API has linked to it: until the link is made the Machine's conditions mean little.
func (index nodeIndex) of(machine *clusterv1.Machine, live bool) (node *corev1.Node, exists bool) {
	id, linked := machine.Spec.ProviderID, machine.Status.NodeRef.Name
	first, twins := index.first[id], index.twins[id]
	if first == nil || first.Name == linked || (len(twins) == 0 && !live) {
		return first, first != nil
	}
	if i := slices.IndexFunc(twins, func(n *corev1.Node) bool { return n.Name == linked }); i >= 0 {
		return twins[i], true
	}
	return nil, true
}

// Named finds an object in a list without copying any, as slices.IndexFunc would.
func Named[T any, P interface {
	*T
	GetName() string
}](objects []T, name string) P {
	for i := range objects {
		if object := P(&objects[i]); object.GetName() == name {
			return object
		}
	}
	return nil
}
