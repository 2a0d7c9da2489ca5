package simnode

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
)

type power int

const (
	up power = iota
	shuttingDown
	booting
	off
)

// Spec describes a node to add.
type Spec struct {
	Name           string
	KubeletVersion string
	// ControlPlane gives it the label and taint that kubeadm would.
	ControlPlane bool
	Behavior     Behavior
}

// Node is one simulated machine. Its methods are safe to call from any goroutine, and from a hook.
type Node struct {
	// Name is that of its Node object, and of its Machine.
	Name string
	// ProviderID links the two.
	ProviderID string

	log *Log
	dir string

	making sync.Mutex
	system atomic.Pointer[system]

	mu    sync.Mutex
	state state
	disk  disk
}

type state struct {
	Behavior
	power  power
	since  time.Time
	bootID string
	kernel string
	// madeAt is when the first boot began.
	madeAt time.Time
	// bootedAt is zero in the first boot, to which ReadyDelay and GPUDelay do not apply.
	bootedAt time.Time
}

func (s state) running() bool { return s.power == up || s.power == shuttingDown }

func (s state) ready() bool { return !s.NotReady && time.Since(s.bootedAt) >= s.ReadyDelay }

func (s state) gpus() int64 {
	if time.Since(s.bootedAt) < s.GPUDelay {
		return 0
	}
	return s.GPUs
}

func (s state) now() time.Time { return time.Now().Add(s.ClockOffset) }

func (s state) uptime() time.Duration {
	if s.bootedAt.IsZero() {
		return time.Since(s.madeAt)
	}
	return time.Since(s.bootedAt)
}

func newBootID() string { return string(uuid.NewUUID()) }

func (n *Node) snapshot() state {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state
}

// Configure changes how the node acts from now on.
func (n *Node) Configure(change func(*Behavior)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.state.Behavior)
}

// BootID is the kernel's, which the Node object shows a little later. While down it is the last one.
func (n *Node) BootID() string { return n.snapshot().bootID }

// Kernel is the release that it runs, which the Node object shows a little later.
func (n *Node) Kernel() string { return n.snapshot().kernel }

// Up reports whether the machine runs.
func (n *Node) Up() bool { return n.snapshot().running() }

// Events returns this node's part of the log.
func (n *Node) Events(kinds ...EventKind) []Event {
	return slices.DeleteFunc(n.log.Events(kinds...), func(e Event) bool { return e.Node != n.Name })
}

// Reboot starts an orderly reboot, as someone logged in to the machine could.
func (n *Node) Reboot() { n.move(shuttingDown, up) }

// PowerOff cuts the power until PowerOn.
func (n *Node) PowerOff() { n.move(off, up, shuttingDown, booting) }

// PowerOn starts a new boot of a node that is off, which takes its boot time.
func (n *Node) PowerOn() { n.move(booting, off) }

// move changes the power state if it is one of from.
func (n *Node) move(to power, from ...power) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := &n.state
	if !slices.Contains(from, s.power) {
		return
	}
	wasRunning := s.running()
	s.power, s.since = to, time.Now()
	switch {
	case wasRunning && !s.running():
		n.log.add(Event{Kind: WentDown, Node: n.Name, BootID: s.bootID})
	case !wasRunning && s.running():
		s.bootID, s.bootedAt = newBootID(), s.since
		s.kernel = cmp.Or(s.BootKernel, n.disk.newestKernel)
		n.disk.emptyRun()
		n.log.add(Event{Kind: Booted, Node: n.Name, BootID: s.bootID})
	}
}

// advance ends a shutdown or a boot whose time is up.
func (n *Node) advance(canBoot bool) state {
	switch s := n.snapshot(); {
	case s.power == shuttingDown && time.Since(s.since) >= s.ShutdownDelay:
		n.move(booting, shuttingDown)
	case s.power == booting && canBoot && time.Since(s.since) >= cmp.Or(s.BootTime, DefaultBootTime):
		n.move(up, booting)
	}
	return n.snapshot()
}
