package admission

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// surveyDeployments counts a replaced Machine as under way until its successor is healthy.
func (c *cluster) surveyDeployments(p *Pass) {
	var awaited int32
	var provisioning time.Duration
	for i := range c.MachineDeployments {
		key := groupKey{machineDeployment, c.MachineDeployments[i].Name}
		if !c.targets(p, key) || !c.MachineDeployments[i].DeletionTimestamp.IsZero() {
			continue
		}
		var members []*member
		if g := c.groups[key]; g != nil {
			members = g.members
		}
		lacking := max(ptr.Deref(c.MachineDeployments[i].Spec.Replicas, 0)-int32(len(members)), 0)
		for _, m := range members {
			if !p.Replaces() || !p.newcomer(m) || p.standings[m.index] != outside || !m.machine.DeletionTimestamp.IsZero() {
				continue
			}
			took, ready := c.surveyReplacement(p, m)
			if provisioning = max(provisioning, took); !ready {
				lacking++
			}
		}
		if awaited += lacking; lacking > 0 {
			p.Short = append(p.Short, "MachineDeployment "+key.name)
		}
	}
	if p.Replaces() {
		awaited = min(awaited, max(int32(p.Tried)-p.Counts.Failed, 0))
		p.Counts.Done, p.Counts.UnderWay = p.Counts.Done-awaited, p.Counts.UnderWay+awaited
		p.replacing += provisioning
	}
}

// surveyReplacement returns how long a new Machine took to be Available, and whether the wait for it is over.
func (c *cluster) surveyReplacement(p *Pass, m *member) (time.Duration, bool) {
	p.watch(m)
	since, timeout := m.machine.CreationTimestamp.Time, m.rules.Settings.BootTimeout
	available := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineAvailableCondition)
	if available != nil {
		since = available.LastTransitionTime.Time
	}
	var why string
	switch up := available != nil && available.Status == metav1.ConditionTrue; {
	case p.Spec.UntilKernel != "" && m.nodeInfo().KernelVersion != "" && p.behind(m):
		why = "It is a replacement, and " + p.stillBehind(m) + "; change the MachineDeployment's image"
	case up:
		return since.Sub(m.machine.CreationTimestamp.Time), true
	case c.now.Before(since.Add(timeout)):
		c.wake(since.Add(timeout))
		return 0, false
	default:
		why = fmt.Sprintf("It is a replacement, and was not Available within %s", timeout)
	}
	p.fail(m, why)
	p.Counts.Done, p.Counts.Failed = max(p.Counts.Done-1, 0), p.Counts.Failed+1
	return 0, true
}

// surveyOtherGroups finds a pool or control plane that lacks Machines. Some providers make none at all, which holds
// up only a pass that has no other target.
func (c *cluster) surveyOtherGroups(p *Pass) {
	keys := []groupKey{{kind: controlPlane}}
	for i := range c.MachinePools {
		if c.MachinePools[i].DeletionTimestamp.IsZero() {
			keys = append(keys, groupKey{machinePool, c.MachinePools[i].Name})
		}
	}
	for _, key := range keys {
		g := c.groups[key]
		if g == nil && p.TargetKind != rules.TargetCluster {
			g = c.newGroup(key)
		}
		if g != nil && c.targets(p, key) && len(g.members) < int(ptr.Deref(g.replicas, 1)) {
			p.Short = append(p.Short, g.owner.Name)
		}
	}
}
