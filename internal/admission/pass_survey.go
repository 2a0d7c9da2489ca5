package admission

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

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
	// Short names the MachineDeployments that lack a Machine or, under Replace, a healthy replacement.
	Short []string
	// Unsettled means that a record of the pass is still to be undone or seen through, or a Node has its taint.
	Unsettled bool

	standings   map[*member]standing
	workersLeft bool
	// replacing is how long the last replacement took, from the start to its new Machine being Available.
	replacing time.Duration
}

// standing is how far a pass has come with one Machine.
type standing int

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
		p.arrange()
		p.standings, p.Failures = make(map[*member]standing, len(p.members)), slices.Clone(p.State.Failures)
		for _, m := range p.members {
			p.survey(m)
		}
		c.surveyRecords(p)
		c.surveyDeployments(p)
		slices.Sort(p.Failures)
		p.Failures = slices.Compact(p.Failures)
		p.Counts.Total = p.Counts.Waiting + p.Counts.UnderWay + p.Counts.Done + p.Counts.Failed + p.Counts.Skipped
	}
}

func (p *Pass) survey(m *member) {
	var open *rebootv1.MachineReboot
	var succeeded bool
	for _, record := range m.records {
		if !p.owns(stored.OriginOf(record)) {
			continue
		}
		if succeeded = succeeded || record.Phase() == rebootv1.PhaseSucceeded; !record.Phase().Finished() {
			open = record
		}
	}
	s := p.standingOf(m, open, succeeded)
	if why := p.failureOf(m, open); why != "" {
		s = failed
		p.fail(m, why)
	}
	p.standings[m] = s
	p.Unsettled = p.Unsettled || marks.Tainted(m.node)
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
func (p *Pass) standingOf(m *member, open *rebootv1.MachineReboot, succeeded bool) standing {
	switch {
	case open != nil && open.Phase().UnderWay():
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
		if working := m.working(); working != nil && !m.failed() {
			return underWay
		}
		return waiting
	case succeeded || !m.joined().After(p.origin.At):
		return done
	}
	return outside
}

// failureOf blames a kernel only once Node and Machine show the same boot, so that neither is an old copy.
func (p *Pass) failureOf(m *member, open *rebootv1.MachineReboot) string {
	if open != nil {
		if progress, _ := stored.ProgressOf(open); open.Phase() == rebootv1.PhaseFailed || (progress.GaveUp && open.Phase() == rebootv1.PhasePending) {
			return progress.Cause.Message
		}
	}
	info := m.machine.Status.NodeInfo
	if p.Spec.UntilKernel == "" || p.Replaces() || !p.rebooted(m) || p.skipped(m) || !p.behind(m) ||
		!m.machine.DeletionTimestamp.IsZero() || info == nil || info.BootID != m.nodeInfo().BootID {
		return ""
	}
	return "It has rebooted, and " + p.stillBehind(m)
}

func (p *Pass) stillBehind(m *member) string {
	return "runs kernel " + prose.Text(m.nodeInfo().KernelVersion) + ", which is older than " + prose.Text(p.Spec.UntilKernel)
}

func (p *Pass) fail(m *member, why string) {
	p.Failures = append(p.Failures, m.machine.Name)
	p.FirstFailure = cmp.Or(p.FirstFailure, prose.Because(m.machine.Name, why))
}

func (p *Pass) watch(m *member) {
	if !m.healthy() {
		p.Sick = append(p.Sick, m.label())
	}
}

// surveyRecords finds what the Machines cannot show, since some are gone.
func (c *cluster) surveyRecords(p *Pass) {
	for i := range c.Reboots {
		record := &c.Reboots[i]
		if !p.owns(stored.OriginOf(record)) {
			continue
		}
		phase := record.Phase()
		if phase == rebootv1.PhasePending || (phase.Finished() && !p.Replaces()) {
			p.Unsettled = p.Unsettled || phase == rebootv1.PhasePending
			continue
		}
		// A Failed record may last for ever, unless the node was never told to reboot.
		progress, _ := stored.ProgressOf(record)
		p.Unsettled = p.Unsettled || (!phase.Finished() && (phase != rebootv1.PhaseFailed || progress.Attempt.Failure == stored.FailureDrain))
		if progress.Attempt.Method != rules.MethodReplace || c.member(record.Spec.MachineName) != nil {
			continue
		}
		if phase == rebootv1.PhaseSucceeded {
			p.Tried, p.Counts.Done = p.Tried+1, p.Counts.Done+1
			p.replacing = progress.FinishedAt.Sub(progress.Attempt.StartedAt)
		} else if !phase.Finished() {
			p.Counts.UnderWay++
		}
	}
}

// surveyDeployments counts a replaced Machine as under way until its successor is healthy.
func (c *cluster) surveyDeployments(p *Pass) {
	var awaited int32
	var provisioning time.Duration
	for i := range c.MachineDeployments {
		key := groupKey{machineDeployment, c.MachineDeployments[i].Name}
		if !c.targets(p, key) || !c.MachineDeployments[i].DeletionTimestamp.IsZero() {
			continue
		}
		var members []*member
		if g := c.groups[key]; g != nil {
			members = g.members
		}
		lacking := max(ptr.Deref(c.MachineDeployments[i].Spec.Replicas, 0)-int32(len(members)), 0)
		for _, m := range members {
			if !p.Replaces() || !p.newcomer(m) || p.standings[m] != outside || !m.machine.DeletionTimestamp.IsZero() {
				continue
			}
			took, ready := c.surveyReplacement(p, m)
			if provisioning = max(provisioning, took); !ready {
				lacking++
			}
		}
		if awaited += lacking; lacking > 0 {
			p.Short = append(p.Short, key.name)
		}
	}
	slices.Sort(p.Short)
	if p.Replaces() {
		awaited = min(awaited, max(int32(p.Tried)-p.Counts.Failed, 0))
		p.Counts.Done, p.Counts.UnderWay = p.Counts.Done-awaited, p.Counts.UnderWay+awaited
		p.replacing += provisioning
	}
}

// surveyReplacement returns how long a new Machine took to be Available, and whether the wait for it is over.
func (c *cluster) surveyReplacement(p *Pass, m *member) (time.Duration, bool) {
	p.watch(m)
	since, timeout := m.machine.CreationTimestamp.Time, m.rules.Settings.BootTimeout
	available := meta.FindStatusCondition(m.machine.Status.Conditions, clusterv1.MachineAvailableCondition)
	if available != nil {
		since = available.LastTransitionTime.Time
	}
	var why string
	switch up := available != nil && available.Status == metav1.ConditionTrue; {
	case p.Spec.UntilKernel != "" && m.nodeInfo().KernelVersion != "" && p.behind(m):
		why = "It is a replacement, and " + p.stillBehind(m) + "; change the MachineDeployment's image"
	case up:
		return since.Sub(m.machine.CreationTimestamp.Time), true
	case c.now.Before(since.Add(timeout)):
		c.wake(since.Add(timeout))
		return 0, false
	default:
		why = fmt.Sprintf("It is a replacement, and was not Available within %s", timeout)
	}
	p.fail(m, why)
	p.Counts.Done, p.Counts.Failed = max(p.Counts.Done-1, 0), p.Counts.Failed+1
	return 0, true
}
