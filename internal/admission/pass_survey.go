package admission

import (
	"cmp"
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Survey is how the Machines of a pass stand.
type Survey struct {
	Counts rebootv1.RollingCounts
	// Failures names those that have failed, now or earlier, and FirstFailure words the first that shows now.
	Failures     []string
	FirstFailure string
	// Tried counts those that the pass itself has seen through, and Sick names any of them, or of their
	// replacements, that is not healthy.
	Tried int
	Sick  []string
	// Short names the groups that lack a Machine or, under Replace, a healthy replacement.
	Short []string
	// Policies names those that select any of them.
	Policies []string
	// Unsettled means that a record of the pass is still to be undone or seen through, or a Node has its taint. What
	// waits only on a paused Machine does not count, since it goes without the pass.
	Unsettled bool

	// standings is by a member's index.
	standings   []standing
	workersLeft bool
	// vanishing counts the Machines that it has deleted, and whose records have not finished.
	vanishing int
	// replacing is how long the last replacement took, from the start to its new Machine being Available.
	replacing time.Duration
}

// standing is how far a pass has come with one Machine.
type standing int8

const (
	outside standing = iota
	waiting
	underWay
	done
	failed
	skipped
)

func (c *cluster) surveyPasses() {
	for _, p := range c.passes {
		p.arrange(len(c.members))
		p.standings, p.Failures = make([]standing, len(c.members)), slices.Clone(p.State.Failures)
		for _, m := range p.members {
			p.survey(m)
		}
		c.surveyRecords(p)
		c.surveyDeployments(p)
		c.surveyOtherGroups(p)
		slices.Sort(p.Short)
		slices.Sort(p.Failures)
		p.Failures = slices.Compact(p.Failures)
		p.Counts.Total = p.Counts.Waiting + p.Counts.UnderWay + p.Counts.Done + p.Counts.Failed + p.Counts.Skipped
	}
}

func (p *Pass) survey(m *member) {
	var open *record
	var succeeded, follows bool
	working := m.working
	for _, record := range m.records {
		if !p.owns(record.origin) {
			continue
		}
		if succeeded = succeeded || record.phase == rebootv1.PhaseSucceeded; !record.phase.Finished() {
			open = record
		}
		follows = follows || (working != nil && working.Spec.BootID == record.Spec.BootID && record.phase != rebootv1.PhaseCancelled)
	}
	// A record that follows another succeeds at the new boot, before that has been verified.
	if follows {
		open = working
	}
	s := p.standingOf(m, open, succeeded)
	if why := p.failureOf(m, open); why != "" {
		s = failed
		p.fail(m, why)
	} else if s == waiting && p.State.Ending != "" && slices.Contains(p.State.Failures, m.name) {
		// Its record has been withdrawn with the rest.
		s = failed
	}
	p.standings[m.index] = s
	p.Unsettled = p.Unsettled || (marks.Tainted(m.node) && !m.paused)
	for _, name := range m.rules.PolicyNames {
		if !slices.Contains(p.Policies, name) {
			p.Policies = append(p.Policies, name)
		}
	}
	p.workersLeft = p.workersLeft || (s == waiting && m.group.kind != controlPlane)
	if s == done && succeeded && !p.Replaces() {
		p.Tried++
		p.watch(m)
	}
	if count := [...]*int32{waiting: &p.Counts.Waiting, underWay: &p.Counts.UnderWay, done: &p.Counts.Done,
		failed: &p.Counts.Failed, skipped: &p.Counts.Skipped}[s]; count != nil {
		*count++
	}
}

// standingOf lets no Machine drop out whose Node is only out of sight.
func (p *Pass) standingOf(m *member, open *record, succeeded bool) standing {
	switch {
	case open != nil && open.phase.UnderWay():
		return underWay
	case !m.machine.DeletionTimestamp.IsZero():
		return outside
	case p.skipped(m):
		return skipped
	case !m.hasNode() && p.Replaces() && !m.unlinked && open == nil:
		return outside
	case !m.hasNode() && (m.unlinked || open != nil) && p.unanswered(m):
		return waiting
	case p.wants(m) && (m.hasNode() || !m.joined().After(p.origin.At)):
		if m.working != nil && !m.failed() {
			return underWay
		}
		return waiting
	case succeeded || !m.joined().After(p.origin.At):
		return done
	}
	return outside
}

// failureOf blames a kernel only once Node and Machine show the same boot, so that neither is an old copy.
func (p *Pass) failureOf(m *member, open *record) string {
	if open != nil && (open.phase == rebootv1.PhaseFailed || (open.phase == rebootv1.PhasePending && m.gaveUp(open))) {
		progress, _ := stored.ProgressOf(open.MachineReboot)
		return cmp.Or(progress.Cause.Message, "Its reboot has failed")
	}
	info := m.machine.Status.NodeInfo
	if p.Spec.UntilKernel == "" || p.Replaces() || !p.rebooted(m) || p.skipped(m) || !p.behind(m) ||
		!m.machine.DeletionTimestamp.IsZero() || info == nil || info.BootID != m.nodeInfo().BootID {
		return ""
	}
	return "It has rebooted, and " + p.stillBehind(m)
}

// gaveUp reads a Pending record's progress only if no request has done so.
func (m *member) gaveUp(pending *record) bool {
	if i := slices.IndexFunc(m.requests, func(r *Request) bool { return r.Record == pending.MachineReboot }); i >= 0 {
		return m.requests[i].gaveUp
	}
	progress, _ := stored.ProgressOf(pending.MachineReboot)
	return progress.GaveUp
}

func (p *Pass) stillBehind(m *member) string {
	return "runs kernel " + prose.Text(m.nodeInfo().KernelVersion) + ", which is older than " + prose.Text(p.Spec.UntilKernel)
}

func (p *Pass) fail(m *member, why string) {
	p.Failures = append(p.Failures, m.name)
	p.FirstFailure = cmp.Or(p.FirstFailure, prose.Because(m.name, why))
}

func (p *Pass) watch(m *member) {
	if !m.healthy() {
		p.Sick = append(p.Sick, m.label())
	}
}

// surveyRecords finds what the Machines cannot show, since some are gone.
func (c *cluster) surveyRecords(p *Pass) {
	for i := range c.records {
		record := &c.records[i]
		if !p.owns(record.origin) {
			continue
		}
		phase := record.phase
		if phase == rebootv1.PhasePending || (phase.Finished() && !p.Replaces()) {
			p.Unsettled = p.Unsettled || (phase == rebootv1.PhasePending && (record.member == nil || !record.member.paused))
			continue
		}
		// A Failed record may last for ever, unless the node was never told to reboot.
		progress, _ := stored.ProgressOf(record.MachineReboot)
		p.Unsettled = p.Unsettled || (!phase.Finished() && (phase != rebootv1.PhaseFailed || progress.Attempt.Failure == stored.FailureDrain))
		if progress.Attempt.Method != rules.MethodReplace || record.member != nil {
			continue
		}
		if phase == rebootv1.PhaseSucceeded {
			p.Tried, p.Counts.Done = p.Tried+1, p.Counts.Done+1
			p.replacing = progress.FinishedAt.Sub(progress.Attempt.StartedAt)
		} else if !phase.Finished() {
			p.vanishing, p.Counts.UnderWay = p.vanishing+1, p.Counts.UnderWay+1
		}
	}
}
