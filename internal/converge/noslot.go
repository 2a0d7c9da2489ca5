package converge

import (
	"time"

	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	defaultJitterSeconds = 30
	// Each try in a row that misses doubles the pause before the next.
	firstPause   = 15 * time.Second
	maxDoublings = 8
)

// obstacle says what a change with the action None waits on, and until when if that is known.
func (f Finding) obstacle() (string, time.Time) {
	if why, until := f.ownObstacle(); why != "" {
		return why, until
	}
	switch e := f.nextTurn(); {
	case e == nil:
		return "", time.Time{}
	case e.Spec.Serial || health.InControlPlane(f.Machine):
		return "HostProfile " + e.Name + " goes to one Machine at a time", time.Time{}
	case e.rollout.Turn != "":
		return "HostProfile " + e.Name + " goes to Machine " + prose.Text(e.rollout.Turn) + " first", time.Time{}
	default:
		return "HostProfile " + e.Name + " goes to one Machine first", time.Time{}
	}
}

// ownObstacle is any but the wait for a turn. A Machine that has one takes no turn, so that it holds up no other.
func (f Finding) ownObstacle() (string, time.Time) {
	thaw, last := f.freeze(), f.State.Last
	again := last.At.Add(firstPause << min(max(last.Misses-1, 0), maxDoublings))
	switch spread := f.spreadUntil(); {
	case f.Halted != "":
		return f.Halted, time.Time{}
	case thaw.Reason != "":
		return thaw.Message, thaw.Changes
	case !health.NodeReady(f.Node) || stored.BootOf(f.Machine, f.Node) == "":
		return "The Machine has no Node that is Ready", time.Time{}
	case health.BeingRemediated(f.Machine) || !f.Machine.DeletionTimestamp.IsZero():
		return "The Machine is being remediated or deleted", time.Time{}
	case marks.Granted(f.Machine):
		return "The Machine is being rebooted", time.Time{}
	case last.Misses > 0 && f.Now.Before(again):
		return Describe(last) + "; the next try is at " + prose.Time(again), again
	case f.Now.Before(spread):
		return "It is due at " + prose.Time(spread), spread
	}
	return "", time.Time{}
}

// freeze leaves the windows out: they are for disruptions.
func (f Finding) freeze() rules.Opening {
	return f.Rules.Opening(rules.Exemption{Window: true}, 0)
}

// spreadUntil is the Machine's place in the time that follows a revision's first success.
func (f Finding) spreadUntil() time.Time {
	var until time.Time
	for _, e := range f.changed {
		if first, proven := f.proof(e); proven && !e.Spec.Serial {
			span := time.Duration(ptr.Deref(e.Spec.JitterSeconds, defaultJitterSeconds)) * time.Second
			if at := first.At.Add(stored.Jitter(span, f.Machine.Name, first.At)); at.After(until) {
				until = at
			}
		}
	}
	return until
}

// proof counts only from a Machine that had the same revision before: another may have had less to change.
func (f Finding) proof(e *entry) (stored.Trial, bool) {
	return e.proven(f.State.Applied.Revisions[e.Name], f.State.Wanted.Changed[e.Name])
}

func (f Finding) goesSingly(e *entry) bool {
	_, changed := f.State.Wanted.Changed[e.Name]
	_, proven := f.proof(e)
	return changed && (e.Spec.Serial || !proven || health.InControlPlane(f.Machine))
}

// nextTurn returns the first profile whose turn the Machine needs and lacks.
func (f Finding) nextTurn() *entry {
	for _, e := range f.changed {
		if f.goesSingly(e) && e.rollout.Turn != f.Machine.Name {
			return e
		}
	}
	return nil
}

// goWithoutSlot takes and gives up turns, and begins a change with the action None. A Machine keeps no turn that
// comes after one which it lacks, so no two wait for each other.
func (m machine) goWithoutSlot() (Step, bool) {
	ready := m.needsNoSlot() && m.Bar.Reason == "" && m.State.Update == nil
	var lacks *entry
	if ready {
		why, _ := m.ownObstacle()
		ready, lacks = why == "", m.nextTurn()
	}
	for _, e := range m.Book.entries {
		if e.rollout.Turn == m.Machine.Name && (!ready || !m.goesSingly(e) || (lacks != nil && lacks.Name < e.Name)) {
			return e.with(func(r *stored.Rollout) { r.Turn = "" }), true
		}
	}
	switch {
	case !ready || (lacks != nil && lacks.rollout.Turn != ""):
		return Step{}, false
	case lacks != nil:
		return lacks.with(func(r *stored.Rollout) { r.Turn = m.Machine.Name }), true
	}
	m.State.Update = &stored.Update{
		ID: stored.Digest(m.Machine.Name, m.Now.UTC().Format(time.RFC3339Nano)), BootID: stored.BootOf(m.Machine, m.Node),
		Deadline: rules.Earliest(m.Now.Add(m.Rules.Settings.SignalTimeout), m.freeze().Until).UTC(),
	}
	return m.send(), true
}

// needsDrain is true of the actions for which the Node must be cordoned.
func needsDrain(action rebootv1.HostAction) bool {
	return action.AtLeast(rebootv1.HostDrain) == action
}
