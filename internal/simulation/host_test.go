package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// gracePeriod is how long a silent Node still shows Ready.
	gracePeriod = 40 * time.Second
	// heartbeatPeriod applies while the Machine holds a slot. Nothing looks at other heartbeats.
	heartbeatPeriod = time.Minute
)

// host is one computer, with its kubelet and the real host helper. Its Machine and its Node have its name.
type host struct {
	*world
	name  string
	group *group
	dice  dice
	skew  time.Duration

	boots    int
	bootedAt time.Time
	// outages tells a timer that it is out of date.
	outages     int
	up, beating bool
	workload    *tenant
	// ran are the pods that have run, and ended those whose end the kubelet has reported. It never runs those again.
	ran, ended []types.UID
	// componentsDown is for the static pods of a control-plane Machine.
	componentsDown bool
	// These are faults that last until a time.
	drainBlockedUntil, podsStuckUntil, refusesUntil, deafUntil time.Duration
	// nextBoot is how long the next boot takes, if not as usual.
	nextBoot time.Duration
	// unfelt names the latent faults that have been set here, and have yet to make a difference.
	unfelt []string

	machineController
}

// tenant is the pods that a drain must evict.
type tenant struct{ evicted bool }

// bootID sorts in the order of the boots.
func (h *host) bootID() string {
	return fmt.Sprintf("%s-boot-%02d", h.name, h.boots)
}

func (h *host) clock() time.Time {
	return h.wallClock().Add(h.skew)
}

// feel counts a latent fault, once.
func (h *host) feel(fault string) {
	if slices.Contains(h.unfelt, fault) {
		h.unfelt = slices.DeleteFunc(h.unfelt, func(name string) bool { return name == fault })
		h.counts["faults: "+fault]++
	}
}

func (h *host) register(born metav1.Time) {
	h.up = true
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.name, CreationTimestamp: born}, Spec: corev1.NodeSpec{ProviderID: "sim://" + h.name}}
	h.writeStatus(node, corev1.ConditionTrue)
	nodes.put(h.world, node)
	h.setWorkload(&tenant{})
}

func (h *host) report(ready corev1.ConditionStatus) {
	nodes.edit(h.world, h.name, func(node *corev1.Node) { h.writeStatus(node, ready) })
}

func (h *host) writeStatus(node *corev1.Node, ready corev1.ConditionStatus) {
	node.Status.NodeInfo.BootID = h.bootID()
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: metav1.NewTime(h.clock().Truncate(time.Second))}}
}

func (h *host) keepBeating() {
	if h.beating {
		return
	}
	h.beating = true
	h.after(heartbeatPeriod, func() {
		h.beating = false
		if machine := h.api.machines.get(h.name); machine != nil && hasSlot(machine) {
			if h.keepBeating(); h.up {
				h.report(corev1.ConditionTrue)
			}
		}
	})
}

// goDown is a reboot, whoever causes it. One that is quick never shows as NotReady.
func (h *host) goDown(lasts time.Duration) {
	h.up = false
	h.outages++
	h.oracle.refresh(h)
	outage := h.outages
	unlessOver := func(do func()) func() {
		return func() {
			if h.outages == outage {
				do()
			}
		}
	}
	if lasts > gracePeriod {
		h.after(gracePeriod, unlessOver(func() {
			nodes.edit(h.world, h.name, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
		}))
	}
	h.after(lasts, unlessOver(func() {
		h.boots++
		h.bootedAt = h.wallClock()
		h.log(h.name, "has booted")
		if h.dice.oneIn(3) {
			h.report(corev1.ConditionFalse)
		}
		h.after(h.dice.between(0, 3*time.Second), unlessOver(h.comeUp))
	}))
}

func (h *host) comeUp() {
	h.up = true
	h.report(corev1.ConditionTrue)
	if h.workload != nil && h.workload.evicted {
		h.setWorkload(nil)
	}
	h.runPods()
}

func (h *host) setWorkload(t *tenant) {
	h.workload = t
	h.oracle.refresh(h)
}

func (h *host) remaining() string {
	switch {
	case h.workload == nil:
		return ""
	case h.drainBlockedUntil > h.elapsed:
		return "a PodDisruptionBudget allows no disruption now"
	}
	return "waiting for a pod to leave"
}

func (h *host) evict(listed *tenant) {
	if h.workload != listed || listed.evicted {
		return
	}
	if h.drainBlockedUntil > h.elapsed {
		h.feel(blockedDrain)
		return
	}
	listed.evicted = true
	h.log(h.actor, "evicts the pods of "+h.name)
	h.after(h.dice.between(0, 800*time.Millisecond), func() {
		if h.up && h.workload == listed {
			h.setWorkload(nil)
		}
	})
}

// attractPods plays the scheduler.
func (h *host) attractPods() {
	h.after(h.dice.mostly(time.Second), func() {
		if node := h.api.nodes.get(h.name); node != nil && !node.Spec.Unschedulable && h.workload == nil {
			h.setWorkload(&tenant{})
		}
	})
}

func (w *world) sickComponents(names []string) string {
	if slices.ContainsFunc(w.hosts, func(h *host) bool { return h.componentsDown && slices.Contains(names, h.name) }) {
		return "A pod of another control-plane Machine is not Ready"
	}
	return ""
}
