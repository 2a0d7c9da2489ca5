package converge_test

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// A file with one of these as its content fails the host's check, also after the roll-back, or silences the node.
const poison, lasting, fatal = "poison", "lasting", "fatal"

// host is a Machine, its Node, and a model of what the helper does there.
type host struct {
	machine *clusterv1.Machine
	node    *corev1.Node

	pod       *converge.Pod
	order     *hostspec.Order
	rebootPod *lifecycle.Delivery
	// occupied means that the Node has pods to evict, unpullable that no pod starts, and down that nothing answers.
	occupied, unpullable, down bool
	// A busy host takes no order, and a forgetful one loses what was staged when it boots.
	busy, forgetful bool

	bundle  hostspec.Bundle
	staged  *hostspec.Order
	answers map[string]hostspec.Report
	drift   []string

	boots, drains int
	// orders are those that the host has been sent.
	orders []hostspec.Order
}

func newHost(name string, born time.Time) *host {
	meta := metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(born), Labels: map[string]string{"name": name}}
	h := &host{
		machine:  &clusterv1.Machine{ObjectMeta: *meta.DeepCopy(), Spec: clusterv1.MachineSpec{ProviderID: "test://" + name}},
		node:     &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{ProviderID: "test://" + name}},
		occupied: true, answers: map[string]hostspec.Report{},
	}
	h.report(born)
	return h
}

func (h *host) bootID() string { return fmt.Sprintf("%s-boot-%d", h.machine.Name, h.boots) }

func (h *host) state() stored.HostState {
	state, _ := stored.HostStateOf(h.machine)
	return state
}

func (h *host) content() string {
	if i := slices.IndexFunc(h.bundle.Files, func(f hostspec.File) bool { return f.Path == path }); i >= 0 {
		return string(h.bundle.Files[i].Content)
	}
	return ""
}

// report plays the kubelet, the scheduler and Cluster API.
func (h *host) report(now time.Time) {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}
	if !h.down {
		ready.Status, ready.LastHeartbeatTime = corev1.ConditionTrue, metav1.NewTime(now.Add(time.Duration(h.boots)))
		h.node.Status.NodeInfo.BootID = h.bootID()
	}
	h.node.Status.Conditions, h.occupied = []corev1.NodeCondition{ready}, h.occupied || !h.node.Spec.Unschedulable
	h.machine.Status.NodeRef.Name, h.machine.Status.NodeInfo = h.node.Name, h.node.Status.NodeInfo.DeepCopy()
	for kind, good := range map[string]bool{
		clusterv1.MachineNodeHealthyCondition: !h.down, clusterv1.MachineAvailableCondition: !h.down && marks.Unshielded(h.machine),
	} {
		status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[good]
		meta.SetStatusCondition(&h.machine.Status.Conditions, metav1.Condition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(now)})
	}
}

// run lets one pod do its work, and reports whether there was one.
func (h *host) run(now time.Time) bool {
	switch pod := h.pod; {
	case h.down, pod != nil && pod.Job == hostspec.Apply && h.order == nil:
		return false
	case pod != nil && !pod.Ended && h.unpullable:
		changed := !pod.NeverRan
		pod.Trouble, pod.NeverRan = "the node cannot pull the image", true
		return changed
	case pod != nil && !pod.Ended:
		report := h.helper(now)
		if pod.Running, pod.Trouble, pod.NeverRan = h.down, "", false; !h.down {
			pod.Report, pod.Ended = &report, true
		}
		return true
	case h.rebootPod != nil && h.rebootPod.Order.BootID == h.bootID() && now.Before(h.rebootPod.Order.Deadline):
		h.boot()
		return true
	}
	return false
}

// boot includes the timer's check of what was staged.
func (h *host) boot() {
	if h.boots++; h.forgetful {
		h.staged, h.answers = nil, map[string]hostspec.Report{}
	}
	if h.staged != nil {
		report := h.take(h.staged)
		report.RebootNeeded = report.Outcome != hostspec.Applied
		h.answers[h.staged.ID], h.staged = report, nil
	}
}

func (h *host) helper(now time.Time) hostspec.Report {
	pod, order := h.pod, h.order
	report, known := h.answers[pod.ID]
	switch {
	case pod.Job == hostspec.Probe:
		return hostspec.Report{Outcome: hostspec.Probed, Checksum: h.bundle.Checksum, Drift: h.drift}
	case pod.Job == hostspec.Discard && h.staged != nil:
		report, h.staged = hostspec.Report{Outcome: hostspec.NotApplied}, nil
	case known:
	case pod.Job != hostspec.Apply || h.busy || !now.Before(order.Deadline) || order.BootID != h.bootID():
		report = hostspec.Report{Outcome: hostspec.NotApplied}
	case h.bundle.Checksum == order.Bundle.Checksum && len(order.Repair) == 0:
		report = hostspec.Report{Outcome: hostspec.Applied, Drift: h.drift}
	case h.bundle.Checksum != order.From && h.bundle.Checksum != order.Bundle.Checksum && !order.AnyFrom:
		report = hostspec.Report{Outcome: hostspec.Mismatch}
	case order.Stage:
		report, h.staged = hostspec.Report{Outcome: hostspec.Staged}, order
	default:
		report = h.take(order)
	}
	h.answers[pod.ID] = report
	return report
}

func (h *host) take(order *hostspec.Order) hostspec.Report {
	for _, file := range order.Bundle.Files {
		switch string(file.Content) {
		case poison:
			return hostspec.Report{Outcome: hostspec.RolledBack, Message: "the kubelet does not start"}
		case lasting:
			return hostspec.Report{Outcome: hostspec.Broken, Message: "the kubelet does not start"}
		case fatal:
			h.down = true
			return hostspec.Report{Outcome: hostspec.RolledBack, Message: "the network was down"}
		}
	}
	h.bundle = order.Bundle
	h.drift = slices.DeleteFunc(slices.Clone(h.drift), func(key string) bool { return slices.Contains(order.Repair, key) })
	return hostspec.Report{Outcome: hostspec.Applied, Drift: h.drift}
}
