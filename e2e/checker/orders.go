package checker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// carrier is how an order reaches its node.
type carrier int

const (
	byPod carrier = iota
	byAgent
	byMetal3
	byDeletion
)

// order is a node being told to end a boot, or the signal itself.
type order struct {
	stamp
	carrier      carrier
	node, bootID string
	simulated    bool
	// deadline is set for an order that stands until someone else acts on it.
	deadline time.Time
}

// slip is what the annotation OrderAnnotation says. One that is absent or damaged is empty.
type slip struct {
	request
	Method   rebootv1.MethodType `json:"method"`
	Deadline time.Time           `json:"deadline"`
}

// request names a record and its boot.
type request struct {
	Reboot string `json:"reboot"`
	BootID string `json:"bootID"`
}

func slipOn(o metav1.Object) slip { return noted[slip](o, rebootv1.OrderAnnotation) }

// podOrder believes the pod's annotation only as far as its arguments agree: the helper goes by those.
func podOrder(s stamp, pod *corev1.Pod) order {
	written := slipOn(pod)
	o := order{stamp: s, node: pod.Spec.NodeName, bootID: bootToEnd(pod), simulated: written.Method == rebootv1.MethodSimulate}
	if kernelBoot(written.BootID) == o.bootID {
		o.bootID = written.BootID
	}
	return o
}

// spent reports a second pod for a boot that has ended since the first. A write that was in flight can land at any
// time, and this one orders nothing. Were it to signal all the same, that would be judged as an order of its own.
func (j *judge) spent(o order) bool {
	node := j.nodes.at(j.justBefore(o.stamp), o.node)
	return node != nil && node.Status.NodeInfo.BootID != kernelBoot(o.bootID) &&
		slices.ContainsFunc(j.orders, func(first order) bool { return first.node == o.node && first.bootID == o.bootID })
}

// add keeps the orders sorted, though some can be told from other changes only once the watches have caught up.
func (j *judge) add(o order) {
	j.orders = append(j.orders, o)
	slices.SortStableFunc(j.orders, func(a, b order) int { return a.seen.Compare(b.seen) })
}

// ordered judges an order, whatever carries it.
func (j *judge) ordered(o order) []Violation {
	f := findings{machine: j.machineOn(o.node), act: "was told to reboot"}
	if o.carrier == byDeletion {
		f.act = "was deleted"
	}
	f.add(Budget, j.withoutSlot(o.stamp, f.machine))
	f.add(Window, j.outsideWindow(o.stamp, f.machine, j.around(o.stamp)))
	f.add(Window, j.outlastsWindow(o, f.machine))
	f.add(Once, j.unasked(o, f.machine))
	f.add(Once, j.askedOnlyOnce(o, f.machine))
	f.add(Once, j.twiceInPass(o, f.machine))
	f.add(Once, j.looping(o, f.machine))
	f.add(Once, j.cycledTooLate(o))
	if !j.remedying(o.stamp, f.machine) {
		f.add(Drained, j.undrained(o, f.machine))
		f.add(Drained, j.budgetBypassed(o, f.machine))
		f.add(Drained, j.protectedPods(o.stamp, o.node, f.machine, j.inForce(o.stamp, f.machine)))
		f.add(NoHarm, j.unshielded(o, f.machine))
		f.add(Once, j.cycledWhileBooting(o))
	}
	if machine := j.justBefore(o.stamp).machine(f.machine); machine != nil {
		f.add(Quorum, j.quorumAtRisk(o.stamp, machine, j.othersUnderWay(o.stamp, f.machine)))
	}
	return f.list
}

// signal judges only what may not change between the pod's creation and its run. That is past the point of no
// return, so a pod that lands on the node meanwhile, or a new freeze, is not the product's fault.
func (j *judge) signal(o order) []Violation {
	pod, found := j.podBehind(o)
	if !found {
		return j.ordered(o)
	}
	o.bootID = pod.bootID
	f := findings{machine: j.machineOn(o.node), act: "was signalled"}
	f.add(Window, j.outsideWindow(o.stamp, f.machine, append(j.around(pod.stamp), j.around(o.stamp)...)))
	f.add(Once, j.unasked(o, f.machine))
	f.add(Drained, j.handedBack(pod, o))
	if pod.simulated {
		f.add(NoHarm, "although its reboot was only to be simulated")
	}
	return f.list
}

// podBehind finds the latest order that could have led to a signal.
func (j *judge) podBehind(signal order) (pod order, found bool) {
	for _, o := range j.orders {
		if o.node == signal.node && kernelBoot(o.bootID) == signal.bootID && !o.seen.After(signal.seen.Add(j.tolerance)) {
			pod, found = o, true
		}
	}
	return pod, found
}

// uncordon objects to our handing a Node back while another agent, or Metal3, may still reboot it.
func (j *judge) uncordon(s stamp, node *corev1.Node) []Violation {
	f := findings{machine: j.machineOn(node.Name), act: "was put back in service"}
	if j.wroteByHand(node) {
		return nil
	}
	if awaitsAgent(node) && has(node.Annotations, rebootv1.OrderAnnotation) {
		f.add(Drained, "while its Node still had "+rebootv1.RebootReadyCondition)
	}
	f.add(Drained, throughout(j.around(s), func(m moment) string { return j.cycleAhead(m, f.machine) }))
	return f.list
}

// readyForAgent judges the order of the method External.
func (j *judge) readyForAgent(s stamp, node *corev1.Node) []Violation {
	if j.wroteByHand(node) && !has(node.Annotations, rebootv1.OrderAnnotation) {
		return nil
	}
	o := order{stamp: s, carrier: byAgent, node: node.Name, bootID: slipOn(node).BootID, deadline: slipOn(node).Deadline}
	j.add(o)
	return j.ordered(o)
}

func agentCondition(node *corev1.Node) *corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == rebootv1.RebootReadyCondition {
			return &c
		}
	}
	return nil
}

func awaitsAgent(node *corev1.Node) bool {
	c := agentCondition(node)
	return c != nil && c.Status == corev1.ConditionTrue
}
