package simnode

import (
	"slices"
	"sync"
	"time"
)

// EventKind is a thing that can happen to a node.
type EventKind string

const (
	// Signalled means that a helper told the host to reboot, by any method but Simulate.
	Signalled EventKind = "Signalled"
	// HelperRan means that a reboot pod's helper ran to its end, whether or not it signalled.
	HelperRan EventKind = "HelperRan"
	// Probed means that a probe pod's helper ran to its end.
	Probed EventKind = "Probed"
	// ProfileRan means that the helper of a HostProfile's pod ended.
	ProfileRan EventKind = "ProfileRan"
	// Executed means that a helper started a program on the host.
	Executed EventKind = "Executed"
	// PodExited means that another pod, such as a Job's, ran to its end.
	PodExited EventKind = "PodExited"
	// WentDown means that a boot ended, for whatever cause.
	WentDown EventKind = "WentDown"
	// Booted means that the node came back. Its very first boot is not logged.
	Booted EventKind = "Booted"
)

// Event is one entry in the log of what the machines themselves saw.
type Event struct {
	Kind EventKind
	Node string
	Time time.Time
	// BootID is the boot in which it happened; for Booted, the new one.
	BootID string
	// Method is set for Signalled: Signal, Kexec, Logind or Command, as the host saw it.
	Method string
	// Signal is set for Signalled, if it was by a signal.
	Signal int
	// Args is set for Executed: the program and its arguments, as the host got them.
	Args []string
	// Pod is set for all but WentDown and Booted.
	Pod string
	// Job is set for ProfileRan: apply, settle, confirm, discard or probe.
	Job string
	// Outcome is the helper's, for HelperRan, and that or Killed for ProfileRan; Yes, No or Unknown for Probed; and
	// Completed or Error for PodExited.
	Outcome string
}

// Log keeps the events of one cluster's nodes, including nodes that are gone.
type Log struct {
	mu     sync.Mutex
	events []Event
	hooks  []func(Event)
}

// Events returns the events of the given kinds, or of all kinds, oldest first.
func (l *Log) Events(kinds ...EventKind) []Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.events), func(e Event) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, e.Kind)
	})
}

// OnSignal has hook called at the moment of each signal. The node does nothing, not even renew its
// Lease, until the hook returns. Hooks for different nodes may run at once.
func (l *Log) OnSignal(hook func(Event)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hooks = append(l.hooks, hook)
}

func (l *Log) add(e Event) {
	l.mu.Lock()
	e.Time = time.Now()
	l.events = append(l.events, e)
	hooks := slices.Clone(l.hooks)
	l.mu.Unlock()

	if e.Kind == Signalled {
		for _, hook := range hooks {
			hook(e)
		}
	}
}
