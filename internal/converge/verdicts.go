package converge

import (
	"slices"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const noWord = "It has not ended in time"

// blame stops some revisions everywhere, one profile at each step. One that has worked before is spared if it came
// together with one that has not.
func (m machine) blame(revisions map[string]string, id, why string) (Step, bool) {
	changed, _ := m.Book.among(revisions)
	tried := func(e *entry) bool {
		_, worked := stored.TrialOf(e.rollout.Proven, revisions[e.Name])
		return worked
	}
	if untried := slices.DeleteFunc(slices.Clone(changed), tried); len(untried) > 0 {
		changed = untried
	}
	for _, e := range changed {
		revision := revisions[e.Name]
		if failure, stopped := e.stopped(revision); stopped || failure.ID == id {
			continue
		}
		return e.with(func(r *stored.Rollout) {
			r.Failed = stored.WithTrial(r.Failed, stored.Trial{Revision: revision, Machine: m.Machine.Name, ID: id, At: m.Now.UTC(), Message: why})
		}), true
	}
	return Step{}, false
}

// blameSilence counts an update as failed, and goes on waiting for the host's word.
func (m machine) blameSilence() Step {
	update := m.State.Update
	if step, busy := m.blame(m.State.Wanted.Changed, update.ID, prose.Because(noWord, update.Trouble)); busy {
		return step
	}
	update.Blamed = true
	step := m.save()
	step.News, step.Warning = m.updating(), true
	return step
}

// blameAfterwards covers what the host cannot see: a Node that is not Ready, or workloads that do not come back.
func (m machine) blameAfterwards() (Step, bool) {
	last := &m.State.Last
	if !m.Failed || last.Outcome != hostspec.Applied || last.Blamed || last.Reboot == "" || !marks.GrantedTo(m.Machine, last.Reboot) {
		return Step{}, false
	}
	if step, busy := m.blame(last.Changed, last.ID, "The host took the change and keeps it, but MachineReboot "+last.Reboot+" then failed"); busy {
		return step, true
	}
	last.Blamed = true
	return m.save(), true
}

// prove notes a revision's first success, which lets it go to the other Machines at once.
func (m machine) prove() (Step, bool) {
	for _, e := range m.changed {
		revision := m.State.Wanted.Changed[e.Name]
		_, proven := m.proof(e)
		if _, stopped := e.stopped(revision); proven || stopped || e.damage != "" {
			continue
		}
		return e.with(func(r *stored.Rollout) {
			r.Proven = stored.WithTrial(r.Proven, stored.Trial{Revision: revision, From: m.State.Applied.Revisions[e.Name], Machine: m.Machine.Name, At: m.Now.UTC()})
		}), true
	}
	return Step{}, false
}
