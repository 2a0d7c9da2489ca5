package admission

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/topology"
)

type groupKind int

const (
	otherMachines groupKind = iota
	controlPlane
	machineDeployment
	machinePool
)

type groupKey struct {
	kind groupKind
	name string
}

// String is the group's name in stored state.
func (k groupKey) String() string {
	return [...]string{otherMachines: "Other", controlPlane: "ControlPlane", machineDeployment: "MachineDeployment/", machinePool: "MachinePool/"}[k.kind] + k.name
}

// group is the Machines that share a budget.
type group struct {
	groupKey
	// owner has the group's name in messages, and the annotations of the object behind it.
	owner      rules.Source
	deployment *clusterv1.MachineDeployment
	replicas   *int32
	members    []*member

	desired, limit int
	// limitSource says where the limit comes from.
	limitSource string
	// invalid and rollout are messages, empty where they do not apply.
	invalid, rollout string
	// policies are those that select any of its Machines.
	policies []*rules.Policy
	// failures are those in a row that nobody has acknowledged.
	failures    []stored.Failure
	maxFailures int
	// usualTime is how long its reboots take. It is nil until asked for.
	usualTime *time.Duration

	healthy, underWay, failed int
	// exhausted is worded once for each count, not once for each Machine that waits.
	exhausted *Obstacle
}

// DeploymentOf names the MachineDeployment that a Machine belongs to, if any.
func DeploymentOf(machine *clusterv1.Machine) string {
	if key := keyOf(machine); key.kind == machineDeployment {
		return key.name
	}
	return ""
}

// PoolOf names the MachinePool that a Machine belongs to, if any.
func PoolOf(machine *clusterv1.Machine) string {
	if key := keyOf(machine); key.kind == machinePool {
		return key.name
	}
	return ""
}

// InControlPlane reports whether a Machine belongs to the control plane.
func InControlPlane(machine *clusterv1.Machine) bool {
	return metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}

func keyOf(machine *clusterv1.Machine) groupKey {
	if InControlPlane(machine) {
		return groupKey{kind: controlPlane}
	}
	if name := machine.Labels[clusterv1.MachineDeploymentNameLabel]; name != "" {
		return groupKey{kind: machineDeployment, name: name}
	}
	// The label holds a hash where the pool's name is too long for it.
	if owner := metav1.GetControllerOfNoCopy(machine); owner != nil && owner.Kind == "MachinePool" {
		return groupKey{kind: machinePool, name: owner.Name}
	}
	if name := machine.Labels[clusterv1.MachinePoolNameLabel]; name != "" {
		return groupKey{kind: machinePool, name: name}
	}
	return groupKey{kind: otherMachines}
}

func (c *cluster) groupOf(machine *clusterv1.Machine) *group {
	key := keyOf(machine)
	if c.groups[key] == nil {
		c.groups[key] = c.newGroup(key)
	}
	return c.groups[key]
}

func (c *cluster) newGroup(key groupKey) *group {
	g := &group{groupKey: key}
	switch key.kind {
	case controlPlane:
		c.describeControlPlane(g)
	case machineDeployment:
		g.owner.Name = "MachineDeployment " + key.name
		if i := slices.IndexFunc(c.MachineDeployments, func(md clusterv1.MachineDeployment) bool { return md.Name == key.name }); i >= 0 {
			g.deployment = &c.MachineDeployments[i]
			g.owner.Annotations, g.replicas = topology.Deployment(c.Cluster, g.deployment).Over(g.deployment.Annotations), g.deployment.Spec.Replicas
		}
	case machinePool:
		g.owner.Name = "MachinePool " + key.name
		if i := slices.IndexFunc(c.MachinePools, func(mp clusterv1.MachinePool) bool { return mp.Name == key.name }); i >= 0 {
			pool := &c.MachinePools[i]
			g.owner.Annotations, g.replicas = topology.Pool(c.Cluster, pool).Over(pool.Annotations), pool.Spec.Replicas
		}
	case otherMachines:
		g.owner.Name = "the Machines in no group"
	}
	return g
}

func (c *cluster) describeControlPlane(g *group) {
	g.owner.Name = "the control plane"
	if c.ControlPlane != nil {
		g.owner.Annotations = c.ControlPlane.Annotations
	}
	g.owner.Annotations = topology.ControlPlane(c.Cluster).Over(g.owner.Annotations)
	if status := c.Cluster.Status.ControlPlane; status != nil {
		g.replicas = status.DesiredReplicas
	}
	if c.ControlPlaneError != "" {
		g.invalid = "The control plane's annotations cannot be read: " + prose.Text(c.ControlPlaneError)
	}
}

// sumUp works out all that depends on the group's members.
func (g *group) sumUp(c *cluster) {
	g.desired = len(g.members)
	if g.replicas != nil {
		g.desired = int(*g.replicas)
	}
	for _, m := range g.members {
		g.count(m, +1)
		if m.failed() {
			g.failed++
		}
	}
	g.findPolicies()
	g.findLimit()
	g.findFailures(c.Cluster)
	g.rollout = g.findRollout()
}

func (g *group) count(m *member, sign int) {
	g.exhausted = nil
	if m.healthy() {
		g.healthy += sign
	}
	if m.busy() {
		g.underWay += sign
	}
}

func (g *group) findPolicies() {
	var last *rules.Rules
	for _, m := range g.members {
		if m.rules == last {
			continue
		}
		last = m.rules
		for _, p := range m.rules.Policies {
			if !slices.Contains(g.policies, p) {
				g.policies = append(g.policies, p)
			}
		}
	}
}
