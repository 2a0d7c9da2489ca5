package simnode

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// What systemd does on each signal. The numbers are not taken from the helper, which they test.
const (
	signalHalt     = 37
	signalPowerOff = 38
	signalReboot   = 39

	// imageUser is who runs in the add-on's image unless the pod says otherwise.
	imageUser = 65532
)

// host is a node as one helper pod sees it. It implements helper.Host.
type host struct {
	node  *Node
	state state
	pod   *corev1.Pod

	goingDown bool
}

func (h *host) BootID() (string, error) { return h.state.bootID + "\n", nil }

func (h *host) Now() time.Time { return time.Now().Add(h.state.ClockOffset) }

func (h *host) InitName() (string, error) {
	if !h.pod.Spec.HostPID {
		// In a PID namespace of its own, the helper is PID 1.
		return "host-helper\n", nil
	}
	return cmp.Or(h.state.InitName, "systemd") + "\n", nil
}

func (h *host) SignalInit(signal int) error {
	if !maySignalInit(h.pod) {
		return syscall.EPERM
	}
	h.node.log.add(Event{Kind: Signalled, Node: h.node.Name, BootID: h.state.bootID, Signal: signal, Pod: h.pod.Name})

	// A hook may have changed the behavior. A container's boot ID is its host's, so it never changes.
	if s := h.node.snapshot(); s.IgnoreSignal || s.Container != "" {
		return nil
	}
	switch signal {
	case signalReboot:
		h.node.Reboot()
		h.goingDown = true
	case signalHalt, signalPowerOff:
		h.node.PowerOff()
		h.goingDown = true
	}
	return nil
}

// maySignalInit asks for the host's PID namespace, root and CAP_KILL.
func maySignalInit(pod *corev1.Pod) bool {
	ofPod := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	own := ptr.Deref(pod.Spec.Containers[0].SecurityContext, corev1.SecurityContext{})
	root := ptr.Deref(cmp.Or(own.RunAsUser, ofPod.RunAsUser), imageUser) == 0

	// KILL is among a runtime's default capabilities.
	capabilities := ptr.Deref(own.Capabilities, corev1.Capabilities{})
	namesKill := func(c corev1.Capability) bool { return c == "KILL" || c == "ALL" }
	kill := ptr.Deref(own.Privileged, false) ||
		slices.ContainsFunc(capabilities.Add, namesKill) || !slices.ContainsFunc(capabilities.Drop, namesKill)

	return pod.Spec.HostPID && root && kill
}
