package admission

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/budget"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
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
	cluster *cluster
	// owner has the group's name in messages, and the annotations of the object behind it.
	owner      rules.Source
	deployment *clusterv1.MachineDeployment
	replicas   *int32
	members    []*member

	// ownLimit is that of its annotation, if it has one.
	ownLimit       *budget.Limit
	desired, limit int
	// limitSource says where the limit comes from.
	limitSource string
	// invalid and rollout are messages, empty where they do not apply.
	invalid, rollout string
	// policies are those that select any of its Machines.
	policies []*rules.Policy
	// failures are those in a row that nobody has acknowledged.
	failures []stored.Failure
	// acknowledged is the latest time that any of its Machines' rules give. stopped is a message, empty unless it has
	// reached maxFailures.
	acknowledged time.Time
	stopped      string
	// recent are its last few reboots, newest first, and usual is how long they took, or zero.
	recent []*rebootv1.MachineRebootStatus
	usual  time.Duration
	// updating and outdated mean that Cluster API is updating one of its Machines in place, or has one to replace.
	updating, outdated bool
	// contends means that it has a request, or a reboot under way.
	contends bool

	headcount
	// noSlot is worded once for each count, not once for each Machine that waits.
	noSlot Obstacle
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

func keyOf(machine *clusterv1.Machine) groupKey {
	if health.InControlPlane(machine) {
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
	g := c.groups[key]
	if g == nil {
		g = c.newGroup(key)
		c.groups[key] = g
	}
	return g
}

func (c *cluster) newGroup(key groupKey) *group {
	g := &group{groupKey: key, cluster: c}
	switch key.kind {
	case controlPlane:
		c.describeControlPlane(g)
	case machineDeployment:
		g.owner.Name = "MachineDeployment " + key.name
		if g.deployment = Named(c.MachineDeployments, key.name); g.deployment != nil {
			g.owner.Annotations, g.replicas = topology.Deployment(c.Cluster, g.deployment).Over(g.deployment.Annotations), g.deployment.Spec.Replicas
		}
	case machinePool:
		g.owner.Name = "MachinePool " + key.name
		if pool := Named(c.MachinePools, key.name); pool != nil {
			g.owner.Annotations, g.replicas = topology.Pool(c.Cluster, pool).Over(pool.Annotations), pool.Spec.Replicas
		}
	case otherMachines:
		g.owner.Name = "the Machines in no group"
	}
	g.readLimit()
	g.invalid, g.failures = cmp.Or(g.invalid, c.failuresDamage), c.failures[key.String()]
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

// enrol adds a Machine, and notes what the group must know of it.
func (g *group) enrol(m *member, now time.Time) {
	if len(g.members) == 0 || g.members[len(g.members)-1].rules != m.rules {
		g.addRules(m.rules)
	}
	g.members, g.contends = append(g.members, m), g.contends || m.underWay || len(m.requests) > 0
	g.updating, g.outdated = g.updating || updatedByClusterAPI(m), g.outdated || outdated(m)
	for _, r := range m.records {
		g.noteDuration(&r.Status, now)
	}
}

func (g *group) addRules(r *rules.Rules) {
	for _, p := range r.Policies {
		if !slices.Contains(g.policies, p) {
			g.policies = append(g.policies, p)
		}
	}
	if r.Acknowledged.After(g.acknowledged) {
		g.acknowledged = r.Acknowledged
	}
}

// sumUp works out all that depends on the group's members.
func (g *group) sumUp() {
	g.desired = len(g.members)
	if g.replicas != nil {
		g.desired = int(*g.replicas)
	}
	g.findLimit()
	g.findFailures()
	g.usual, g.rollout = g.usualDuration(), g.findRollout()
}

// unavailable is never negative, so that no group's surplus makes up for another's lack.
func (g *group) unavailable() int {
	return max(g.desired-g.healthy, g.busy)
}
