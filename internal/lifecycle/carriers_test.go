package lifecycle_test

import (
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const busy = "Busy: apt-get is at work"

// host is the computer behind the Node.
type host struct {
	boots int
	// signalled lasts from the start of a shutdown until the next boot, and cycling likewise if Metal3 began it.
	signalled, cycling bool
	ranPod             bool
	// obeyed is the boot named by the last order that had its effect. simulated are those ended by Simulate.
	obeyed    string
	simulated []string
}

func (h host) bootID() string { return "boot-" + strconv.Itoa(h.boots) }
func (h host) kernel() string { return "6.1." + strconv.Itoa(h.boots) }

// powerOrder is our order on the BareMetalHost. The operator consumes it once it sees the host off.
type powerOrder struct {
	stored.Order
	consumed bool
}

func (w *world) useMethod(method rebootv1.MethodType) {
	if w.policy().Method = (&rebootv1.Method{Type: method}); method == rebootv1.MethodCommand {
		w.policy().Method.Command = []string{"systemctl", "reboot"}
	}
	w.onMetal3()
}

func (w *world) allowFallback() {
	if w.policy().Method == nil {
		w.useMethod(rebootv1.MethodSignal)
	}
	w.policy().Method.Fallback = rebootv1.FallbackMetal3
}

func (w *world) onMetal3() {
	if w.machine != nil {
		w.machine.Spec.InfrastructureRef.Kind = rules.Metal3MachineKind
	}
}

// delivery is what the manager can see of the order. The BareMetalHost is in the management cluster.
func (w *world) delivery() *lifecycle.Delivery {
	switch reachable := w.unreachable == ""; {
	case reachable && w.pod != nil:
		return w.pod
	case reachable && marks.AnnouncedBy(w.node) == w.record.Name:
		return &lifecycle.Delivery{Order: stored.OrderOf(w.node), Trouble: "no reboot has been seen"}
	case w.power == nil:
		return nil
	case w.power.consumed:
		return &lifecycle.Delivery{Order: w.power.Order}
	}
	return &lifecycle.Delivery{Order: w.power.Order, Trouble: "Metal3 has yet to power off the host"}
}

func (w *world) deliver(order stored.Order) bool {
	if w.checkOrder(order); w.orderRefusal != "" {
		return false
	}
	switch order.Method {
	case rebootv1.MethodExternal:
		marks.Announce(w.node, order, w.now)
	case rebootv1.MethodMetal3:
		w.power = &powerOrder{Order: order}
	case rules.MethodReplace:
		w.deleteMachine()
	default:
		w.pod = &lifecycle.Delivery{Order: order}
	}
	w.host.ranPod, w.orders, w.writes = false, append(w.orders, order), append(w.writes, ordered)
	return true
}

func (w *world) retract() {
	switch w.delivery().Order.Method {
	case rebootv1.MethodExternal:
		marks.Unannounce(w.node)
	case rebootv1.MethodMetal3:
		w.power = nil
	default:
		w.pod = nil
	}
	w.writes = append(w.writes, retracted)
}

func (w *world) announced() bool {
	return w.node != nil && (metav1.HasAnnotation(w.node.ObjectMeta, rebootv1.OrderAnnotation) ||
		slices.ContainsFunc(w.node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == rebootv1.RebootReadyCondition }))
}

// methods names those of all orders so far.
func (w *world) methods() []string {
	names := make([]string, len(w.orders))
	for i, order := range w.orders {
		if names[i] = string(order.Method); order.Method == "" {
			names[i] = "Signal"
		}
	}
	return names
}

// couldFire holds for a pod or an agent that has read the order, even once that is taken back. Metal3 knows no deadline.
func (w *world) couldFire(order stored.Order) bool {
	current := stored.KernelBootID(order.BootID) == w.host.bootID()
	switch order.Method {
	case rebootv1.MethodSimulate, rules.MethodReplace:
		return false
	case rebootv1.MethodMetal3:
		return current && w.power != nil && !w.power.consumed
	default:
		return current && w.now.Before(order.Deadline)
	}
}

// orderIsObeyed has the latest order carried out, by whoever it is meant for.
func (w *world) orderIsObeyed() {
	w.helperRuns()
	if w.operatorBegins(); w.host.cycling && w.power != nil {
		w.power.consumed = true
	}
}

// helperRuns runs the latest order, even if its pod has been deleted: a kubelet may not have heard. It plays the
// agent of External too.
func (w *world) helperRuns() {
	if len(w.orders) == 0 || w.host.ranPod {
		return
	}
	switch order := w.orders[len(w.orders)-1]; {
	case order.Method == rebootv1.MethodMetal3:
	case order.Method == rebootv1.MethodSimulate && w.pod != nil && w.now.Before(order.Deadline) && stored.KernelBootID(order.BootID) == w.host.bootID():
		w.host.ranPod, w.host.simulated, w.pod.Simulated = true, append(w.host.simulated, order.BootID), true
	case w.couldFire(order):
		w.host.ranPod, w.host.signalled, w.host.obeyed = true, true, order.BootID
	default:
		w.helperDeclines("Expired")
	}
}

func (w *world) helperDeclines(word string) {
	if w.pod != nil && !w.host.ranPod {
		w.host.ranPod, w.pod.Declined, w.pod.Hopeless, w.pod.Busy = true, word, word == "NotSystemd", word == busy
	}
}

// helperIsUnsure has started something, which may or may not take the host down.
func (w *world) helperIsUnsure() {
	if w.pod != nil && w.pod.Declined == "" && !w.pod.Simulated {
		w.host.ranPod, w.pod.Trouble = true, "Unconfirmed: logind did not answer"
	}
}

// operatorBegins starts a soft power-off, which taking the order back does not stop.
func (w *world) operatorBegins() {
	if w.power != nil && w.couldFire(w.power.Order) {
		w.host.signalled, w.host.cycling, w.host.obeyed = true, true, w.power.BootID
	}
}

func (w *world) hostBoots() {
	if w.host.cycling && w.power != nil {
		w.power.consumed = true
	}
	w.host.boots++
	w.host.signalled, w.host.cycling = false, false
}

// reboots is the whole of a quick reboot, which never shows as NotReady.
func (w *world) reboots() {
	if w.orderIsObeyed(); w.pod != nil && w.pod.Simulated {
		return
	}
	w.Expect(w.host.signalled).To(BeTrue(), "no order could fire")
	w.now = w.now.Add(15 * time.Second)
	w.hostBoots()
	w.kubeletReports()
}

// bootEnded says what is really so of the record's boot.
func (w *world) bootEnded() bool {
	return stored.KernelBootID(w.record.Spec.BootID) != w.host.bootID() || slices.Contains(w.host.simulated, w.record.Spec.BootID)
}

// orderIsIgnored gives the proof that needs no helper: a heartbeat of the old boot, later than the boot timeout.
func (w *world) orderIsIgnored() {
	w.pass(bootTimeout + time.Second)
	w.kubeletReports()
}

// helperFails gives the other proof: its word, and the deadline.
func (w *world) helperFails() {
	w.helperDeclines("operation not permitted")
	w.settle()
	w.Expect(w.pod).NotTo(BeNil(), "the order stands until its deadline")
	w.now = w.pod.Order.Deadline
}
