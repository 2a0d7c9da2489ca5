// Package detect decides whether a Machine needs a reboot, and what is done next to find out.
package detect

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// MaxAttempts is how many reboots in a row are tried on one need.
	MaxAttempts = 3
	// retriesToForget is how long, in back-offs, a need must stay away to count as cured. A sentinel in /run is gone
	// after any boot, until the update that failed asks again.
	retriesToForget = 4
)

// Subject is one Machine at one time. Nothing in it is changed.
type Subject struct {
	Machine *clusterv1.Machine
	// Node is nil if it is not known.
	Node  *corev1.Node
	Rules *rules.Rules
	Now   time.Time
}

// State is the answer to whether a Machine needs a reboot.
type State string

// The states. Stale and Failed both mean that it is not known.
const (
	Off      State = ""
	UpToDate State = "UpToDate"
	Needed   State = "Needed"
	Stale    State = "Stale"
	Failed   State = "Failed"
)

// Finding is all that detection has to say of a Machine.
type Finding struct {
	State State
	// Message says what was found, or why nothing is known. It stays the same while that does.
	Message string
	// Since is the time of the need's trigger. It lasts through a time when the need is not known. Noted means
	// that the Machine has it stored, so that a record may be made for it.
	Since time.Time
	Noted bool
	// DetectOnly and Cancelled each mean that the need asks for nothing.
	DetectOnly, Cancelled bool
	// Attempts counts the reboots that have not ended the need. RetryAt is set during the back-off after one.
	Attempts int
	RetryAt  time.Time
	// Unquiet says why the host must not reboot just now, for any trigger. QuietAt is set if its end is known.
	Unquiet string
	QuietAt time.Time
	// Changes is when time alone next changes the finding. It is zero if it never does.
	Changes time.Time
}

// Stands reports whether a need has been seen in this boot which asks for a reboot, and has not been seen to go.
func (f Finding) Stands() bool {
	return !f.Since.IsZero() && !f.DetectOnly && !f.Cancelled
}

// Stopped reports whether reboots have been given up as a cure.
func (f Finding) Stopped() bool {
	return f.Attempts >= MaxAttempts
}

// Words puts the finding in a sentence.
func (f Finding) Words() string {
	switch {
	case f.State == Off:
		return "Nothing asks for a reboot, and nothing checks whether one is needed"
	case f.State == UpToDate:
		return "No reboot is needed: " + f.Message
	case f.State != Needed:
		return "It is not known whether a reboot is needed: " + f.Message
	case f.DetectOnly:
		return "A reboot is needed, and detection.mode is DetectOnly: " + f.Message
	case f.Cancelled:
		return "A reboot is needed, and its request was cancelled: " + f.Message
	}
	return "A reboot is needed: " + f.Message
}

// Assess judges a Machine by what is stored on it and what its Node shows.
func Assess(s Subject) Finding {
	if s.Rules.Settings.Detection == nil {
		return Finding{}
	}
	return recall(s).assess()
}

// memory is a Subject with what is stored on its Machine, brought up to the present boot.
type memory struct {
	Subject
	settings *rules.Detection
	known    stored.Detection
	last     stored.LastBoot
	// damaged means that last could not be read, and must not be written over.
	damaged bool
}

// recall is small enough to be inlined, which keeps the memory off the heap.
func recall(s Subject) *memory {
	m := &memory{Subject: s}
	m.load()
	return m
}

func (m *memory) load() {
	var damage error
	m.last, damage = stored.LastBootOf(m.Machine)
	m.settings, m.known, m.damaged = m.Rules.Settings.Detection, stored.DetectionOf(m.Machine), damage != nil
	if m.last.AttemptedAt.IsZero() || !m.last.AttemptedAt.Truncate(time.Second).After(m.Rules.Acknowledged) {
		m.last.Attempts, m.last.AttemptedAt = 0, time.Time{}
	}
	if boot := stored.BootID(m.Machine, health.NodeInfo(m.Machine, m.Node).BootID); boot != "" && boot != m.known.BootID {
		m.beginBoot(boot)
	}
}

// beginBoot counts an attempt whoever ended the last boot, and in the same write that forgets it, so exactly once.
func (m *memory) beginBoot(boot string) {
	now := m.Now.UTC()
	// Any boot cures its uptime.
	if !m.known.NeededSince.IsZero() && !m.settings.DetectOnly && m.known.Need != overUptime {
		m.last.Attempts, m.last.AttemptedAt = min(max(m.last.Attempts, 0)+1, MaxAttempts), now
	}
	bootedAt := now
	if m.known.BootID == "" {
		// Nothing in the API says when a boot began. These are the last signs that one may have.
		signs := []time.Time{health.Joined(m.Machine, m.Node), health.ReadySince(m.Node), m.last.After}
		bootedAt = rules.Earliest(slices.MaxFunc(signs, time.Time.Compare), now).UTC()
	}
	m.known = stored.Detection{BootID: boot, BootedAt: bootedAt}
}

// assess also brings the need in memory up to date.
func (m *memory) assess() Finding {
	f, before := m.check(), m.known.NeededSince
	switch cancelled := m.cancelled(); {
	case f.State == UpToDate:
		m.known.NeededSince, m.known.Need = time.Time{}, ""
		f.Changes = rules.Earliest(f.Changes, m.forgetAttempts())
	case f.State != Needed || (cancelled && !hasNews(f.Message, m.known.Need)):
	case before.IsZero() || cancelled:
		// After a cancel only something new asks again, and it must be later whatever the clock has done.
		m.known.NeededSince = slices.MaxFunc([]time.Time{m.Now, m.last.CancelledNeed.Add(time.Millisecond)}, time.Time.Compare).UTC()
		fallthrough
	default:
		m.known.Need = f.Message
	}
	f.Since, f.Noted, f.DetectOnly = m.known.NeededSince, m.known.NeededSince.Equal(before), m.settings.DetectOnly
	f.Cancelled, f.Attempts = m.cancelled(), m.last.Attempts
	if f.Attempts > 0 && !f.Stopped() {
		if retryAt := m.last.AttemptedAt.Add(m.settings.Retry << (f.Attempts - 1)); retryAt.After(m.Now) {
			f.RetryAt, f.Changes = retryAt, rules.Earliest(f.Changes, retryAt)
		}
	}
	return f
}

// cancelled reports whether there is a need in memory, and a cancel covers it.
func (m *memory) cancelled() bool {
	return !m.known.NeededSince.IsZero() && !m.known.NeededSince.After(m.last.CancelledNeed)
}

// hasNews reports whether some check says more than it did. One that falls silent is no news.
func hasNews(need, before string) bool {
	return slices.ContainsFunc(strings.Split(need, separator), func(part string) bool { return !strings.Contains(before, part) })
}

// curedAt is from when the lack of a need ends the row of attempts. It is zero if there is none.
func (m *memory) curedAt() time.Time {
	if m.last.Attempts == 0 {
		return time.Time{}
	}
	return m.last.AttemptedAt.Add(retriesToForget * m.settings.Retry)
}

// forgetAttempts is for a Machine with no need. It returns when to try again, if time alone will do.
func (m *memory) forgetAttempts() time.Time {
	switch cured := m.curedAt(); {
	case m.Now.Before(cured):
		return cured
	case m.settings.Digest == "" || !m.known.Probe.At.Before(cured):
		m.last.Attempts, m.last.AttemptedAt = 0, time.Time{}
	}
	return time.Time{}
}

// note returns the Machine with the memory stored on it.
func (m *memory) note() *clusterv1.Machine {
	machine := m.Machine.DeepCopy()
	if m.known.WriteTo(machine); m.attemptsChanged() {
		m.last.WriteTo(machine)
	}
	return machine
}

func (m *memory) attemptsChanged() bool {
	stale, _ := stored.LastBootOf(m.Machine)
	return !m.damaged && (stale.Attempts != m.last.Attempts || !stale.AttemptedAt.Equal(m.last.AttemptedAt))
}
