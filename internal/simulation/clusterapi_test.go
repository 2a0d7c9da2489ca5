package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const controlPlane = "cp"

// machineController is what Cluster API keeps of one Machine. It sees the Node late, through a cache of its own.
type machineController struct {
	seenNode *corev1.Node
	lastSync time.Duration
	template int
	syncDue  bool
}

func (h *host) nodeChanged(node *corev1.Node) {
	h.inTurn(&h.lastSync, h.dice.mostly(300*time.Millisecond), func() {
		h.seenNode = node
		h.syncMachine()
	})
}

func (h *host) machineChanged() {
	if !h.syncDue {
		h.syncDue = true
		h.after(h.dice.mostly(100*time.Millisecond), func() {
			h.syncDue = false
			h.syncMachine()
		})
	}
}

// syncMachine plays the Machine controller and a health check that has no patience at all.
func (h *host) syncMachine() {
	old := h.api.machines.get(h.name)
	if old == nil || h.seenNode == nil {
		return
	}
	machine := *old
	machine.Status.Conditions = slices.Clone(old.Status.Conditions)
	machine.Status.NodeRef.Name, machine.Status.NodeInfo = h.name, &h.seenNode.Status.NodeInfo
	changed := old.Status.NodeInfo == nil || old.Status.NodeInfo.BootID != machine.Status.NodeInfo.BootID
	set := func(kind string, good bool) {
		c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: machine.Generation, LastTransitionTime: h.stamp()}
		if good {
			c.Status = metav1.ConditionTrue
		}
		changed = meta.SetStatusCondition(&machine.Status.Conditions, c) || changed
	}
	ready := isReady(h.seenNode)
	gatesOpen := !slices.ContainsFunc(machine.Spec.ReadinessGates, func(gate clusterv1.MachineReadinessGate) bool {
		return !meta.IsStatusConditionTrue(machine.Status.Conditions, gate.ConditionType)
	})
	set(clusterv1.MachineAvailableCondition, ready && gatesOpen && machine.DeletionTimestamp == nil)
	set(clusterv1.MachineNodeHealthyCondition, ready)
	set(clusterv1.MachineUpToDateCondition, h.template == h.group.template)
	if h.group.name == controlPlane {
		set(etcdCondition, !h.componentsDown)
	}
	if h.HealthCheck && !ready && !isShielded(old) && !isCondemned(old) && old.DeletionTimestamp == nil {
		h.oracle.condemned(h)
		set(clusterv1.MachineHealthCheckSucceededCondition, false)
		set(clusterv1.MachineOwnerRemediatedCondition, false)
		h.group.reconcileSoon()
	}
	if changed {
		machines.put(h.world, &machine)
	}
}

// deleteMachine lets Cluster API drain the node, and then take the Machine and the Node away.
func (h *host) deleteMachine() {
	if machine := h.api.machines.get(h.name); machine == nil || machine.DeletionTimestamp != nil {
		return
	}
	h.log("Cluster API", "deletes "+h.name)
	machines.delete(h.world, h.name)
	h.after(h.dice.mostly(time.Second), func() {
		nodes.edit(h.world, h.name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		h.after(h.dice.between(time.Second, 10*time.Second), func() {
			h.up = false
			h.outages++
			nodes.remove(h.world, h.name)
			machines.remove(h.world, h.name)
			h.group.reconcileSoon()
			h.after(time.Minute, h.collectPods)
		})
	})
}

// collectPods is what Kubernetes does within a minute to the pods of a Node that is gone.
func (h *host) collectPods() {
	for _, pod := range h.ownPods() {
		pods.remove(h.world, pod.Name)
	}
}

// group is a MachineDeployment or the control plane, and its controller.
type group struct {
	*world
	name                    string
	dice                    dice
	desired, template, made int
	// joining counts the Machines that have no Node yet.
	joining int
	// passes counts the RollingReboots over it, which may take a Machine that joins later.
	passes int
}

func (g *group) addMachine(born metav1.Time) *host {
	name := fmt.Sprint(g.name, "-", g.made)
	g.made++
	h := &host{world: g.world, name: name, group: g, dice: newDice(g.Dice, name)}
	h.template, g.hosts = g.template, append(g.hosts, h)
	g.oracle.of(name).asks = g.passes
	labels := map[string]string{clusterv1.MachineDeploymentNameLabel: g.name}
	if g.name == controlPlane {
		labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	}
	machines.put(g.world, &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, CreationTimestamp: born, Finalizers: []string{clusterv1.MachineFinalizer}},
		Spec:       clusterv1.MachineSpec{ClusterName: clusterName, ProviderID: "sim://" + name},
	})
	return h
}

// change follows an edit of desired or template.
func (g *group) change() {
	deployments.edit(g.world, g.name, func(md *clusterv1.MachineDeployment) {
		md.Spec.Replicas, md.Spec.Template.Spec.Version = new(int32(g.desired)), fmt.Sprint("v1.", g.template)
		md.Generation++
	})
	g.oracle.noteRules()
	g.after(g.dice.mostly(300*time.Millisecond), func() {
		for _, h := range g.hosts {
			h.syncMachine()
		}
		deployments.edit(g.world, g.name, func(md *clusterv1.MachineDeployment) { md.Status.ObservedGeneration = md.Generation })
		g.reconcileSoon()
	})
}

func (g *group) reconcileSoon() {
	g.after(g.dice.between(100*time.Millisecond, 5*time.Second), g.reconcile)
}

func (g *group) members() []*host {
	return slices.DeleteFunc(slices.Clone(g.hosts), func(h *host) bool { return h.group != g || g.api.machines.get(h.name) == nil })
}

// reconcile adds or removes one Machine at a time, with a surge of one.
func (g *group) reconcile() {
	members := g.members()
	some := func(test func(*host, *clusterv1.Machine) bool) *host {
		if i := slices.IndexFunc(members, func(h *host) bool { return test(h, g.api.machines.get(h.name)) }); i >= 0 {
			return members[i]
		}
		return nil
	}
	condemned := some(func(_ *host, m *clusterv1.Machine) bool { return isCondemned(m) })
	outdated := some(func(h *host, _ *clusterv1.Machine) bool { return h.template != g.template })
	chosen := some(func(_ *host, m *clusterv1.Machine) bool {
		return metav1.HasAnnotation(m.ObjectMeta, clusterv1.DeleteMachineAnnotation)
	})
	switch {
	case g.joining > 0 || some(func(_ *host, m *clusterv1.Machine) bool { return m.DeletionTimestamp != nil }) != nil:
	case condemned != nil:
		condemned.deleteMachine()
	case len(members) > g.desired:
		cmp.Or(chosen, outdated, pick(g.dice, members...)).deleteMachine()
	case len(members) < g.desired || outdated != nil:
		h := g.addMachine(g.stamp())
		g.log("Cluster API", "creates "+h.name)
		g.joining++
		g.after(g.dice.between(time.Second, 20*time.Second), func() {
			if g.joining--; g.api.machines.get(h.name) != nil {
				h.register(g.stamp())
			}
			g.reconcileSoon()
		})
	}
}
