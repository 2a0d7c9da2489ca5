package converge

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// partial stands for the checksum and the revisions of a Machine whose host has one manifest and whose Node another.
const partial = "partial"

// mark sets the Node's labels and taints, which come last since the host cannot roll them back.
func (m machine) mark() Step {
	update := m.State.Update
	switch {
	case update.Fault != "":
		m.State.Applied = m.hostsPart()
		return m.end(hostspec.Report{Outcome: hostspec.Refused, Message: update.Fault})
	case m.silent():
		return m.blameSilence()
	case m.Node == nil:
		return Step{Action: Wait, At: m.future(update.Overdue)}
	}
	node := m.Node.DeepCopy()
	if marks.SetProfile(node, update.Target.Items, update.Repair); !equality.Semantic.DeepEqual(node, m.Node) {
		return Step{Action: WriteNode, Node: node}
	}
	if step, busy := m.prove(); busy {
		return step
	}
	if m.State.Applied = update.Target; len(update.Repair) > 0 {
		m.State.Drift.FoundAt = m.Now.UTC()
	}
	return m.end(hostspec.Report{Outcome: hostspec.Applied})
}

// hostsPart is the update's target with the labels and taints of before.
func (m machine) hostsPart() stored.Manifest {
	target := m.State.Update.Target
	had := stored.Manifest{Checksum: partial, Host: target.Host, Revisions: map[string]string{}, Items: map[string]stored.Item{}}
	maps.Copy(had.Revisions, target.Revisions)
	for name := range m.State.Wanted.Changed {
		had.Revisions[name] = partial
	}
	for onNode, items := range map[bool]map[string]stored.Item{true: m.State.Applied.Items, false: target.Items} {
		for key, item := range items {
			if hostspec.OnNode(key) == onNode {
				had.Items[key] = item
			}
		}
	}
	return had
}

// NodeRefused returns the Machine with the reason why its Node could not be written. If that is final, the update fails.
func NodeRefused(f Facts, why string, final bool) *clusterv1.Machine {
	update := *f.State.Update
	if update.Trouble = why; final {
		update.Fault = why
	}
	f.State.Update = &update
	return machine{f}.save().Machine
}
