package detect

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// A probe is repeated sooner than its interval if it failed, or found a package manager at work.
	afterFailure = 5 * time.Minute
	whileBusy    = time.Minute
	// Each further failure doubles the pause, so that broken nodes do not use up the probes of their cluster.
	maxFailuresCounted = 10
	// Each node is probed between these times before its window opens.
	longestLead, shortestLead = 15 * time.Minute, 5 * time.Minute
)

// Pod is what a Machine's probe pod shows.
type Pod struct {
	UID   string
	Probe stored.Probe
	// Report is nil until the helper has given one. Ended means that the pod runs no more.
	Report *helper.Report
	Ended  bool
	// Trouble is a fault that the kubelet reports.
	Trouble string
}

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until Step.At.
	Wait Action = "Wait"
	// WriteMachine stores Step.Machine, locked on the Subject's version.
	WriteMachine Action = "WriteMachine"
	// CreatePod creates a pod for Step.Probe, which has been due since Step.At.
	CreatePod Action = "CreatePod"
	// DeletePod deletes the Machine's probe pod.
	DeletePod Action = "DeletePod"
)

// Step is the next thing to do.
type Step struct {
	Action  Action
	Machine *clusterv1.Machine
	Probe   stored.Probe
	At      time.Time
	// Answer is set if the write stores the result of a probe.
	Answer helper.Answer
}

// Next returns the next step for a Machine in a live cluster. Its pod may be nil.
func Next(s Subject, pod *Pod) Step {
	settings := s.Rules.Settings.Detection
	idle := settings == nil || s.Rules.Invalid != "" || marks.Granted(s.Machine) || !s.Machine.DeletionTimestamp.IsZero() ||
		stored.BootOf(s.Machine, s.Node) == ""
	switch {
	case idle && pod != nil:
		return Step{Action: DeletePod}
	case settings == nil && metav1.HasAnnotation(s.Machine.ObjectMeta, rebootv1.DetectionAnnotation):
		machine := s.Machine.DeepCopy()
		stored.Detection{}.WriteTo(machine)
		return Step{Action: WriteMachine, Machine: machine}
	case idle:
		return Step{Action: Wait}
	}
	m := recall(s)
	if pod != nil {
		if step := m.follow(pod); step.Action != Wait {
			return step
		}
	}
	// Mostly nothing has changed, and no copy is made. But times can differ and be stored alike, so the text decides.
	if m.assess(); m.known != stored.DetectionOf(s.Machine) || m.attemptsChanged() {
		if machine := m.note(); !maps.Equal(machine.Annotations, s.Machine.Annotations) {
			return Step{Action: WriteMachine, Machine: machine}
		}
	}
	switch due := m.due(); {
	case pod != nil:
		return m.follow(pod)
	case settings.Digest == "" || !health.NodeReady(s.Node) || health.ForeignSystem(s.Machine, s.Node) != "":
		return Step{Action: Wait}
	case s.Now.Before(due):
		return Step{Action: Wait, At: rules.Earliest(due, s.Rules.Opening(rules.Exemption{}, 0).Changes)}
	default:
		return Step{Action: CreatePod, At: due, Probe: stored.Probe{Machine: s.Machine.Name, BootID: m.known.BootID, Checks: settings.Digest, StartedAt: s.Now.UTC()}}
	}
}

// Refused returns the step that stores why a probe pod could not be created.
func Refused(s Subject, why string) Step {
	return recall(s).store("", helper.Report{Need: helper.Unknown, Message: why})
}

// follow deletes a pod only once the Machine shows its result, so that a stale read cannot ask for another.
func (m *memory) follow(pod *Pod) Step {
	unknown := func(why string) Step {
		return m.store(pod.UID, helper.Report{Need: helper.Unknown, Message: prose.Because(why, pod.Trouble)})
	}
	switch timeout := pod.Probe.StartedAt.Add(m.settings.Timeout); {
	case pod.UID == m.known.Probe.Pod || pod.Probe.BootID != m.known.BootID || pod.Probe.Checks != m.settings.Digest:
		return Step{Action: DeletePod}
	case m.Now.Sub(pod.Probe.StartedAt).Abs() > m.settings.Timeout+whileBusy:
		// No manager was there to read it, and what it found is old by now.
		return Step{Action: DeletePod}
	case pod.Report != nil && pod.Report.Need != helper.Unknown && !strings.EqualFold(pod.Report.BootID, m.Node.Status.NodeInfo.BootID):
		return unknown("the probe ran in another boot than the Node reports")
	case pod.Report != nil:
		return m.store(pod.UID, *pod.Report)
	case pod.Ended:
		return unknown("the probe ended with no report")
	case !m.Now.Before(timeout):
		return unknown(fmt.Sprintf("the probe gave no answer within %s", m.settings.Timeout))
	default:
		return Step{Action: Wait, At: timeout}
	}
}

func (m *memory) store(pod string, report helper.Report) Step {
	now, before := m.Now.UTC(), m.known.Probe
	result := stored.ProbeResult{
		At: now, Checks: m.settings.Digest, Pod: pod, Need: string(report.Need),
		Message: prose.Text(report.Message), Busy: prose.Text(report.Busy), Stamp: prose.Text(report.Stamp),
	}
	if result.Stamp != "" {
		result.ChangedAt = ago(now, report.AgeSeconds)
	}
	// The node's clock may be wrong, so what our own probes have seen goes before it.
	switch sameChecks := before.Checks == result.Checks && before.Need != string(helper.Unknown) && result.Stamp != ""; {
	case sameChecks && before.Stamp == result.Stamp:
		result.ChangedAt = before.ChangedAt
	case sameChecks && before.At.After(result.ChangedAt):
		result.ChangedAt = now
	}
	if result.Stamp != "" && now.Before(result.ChangedAt.Add(m.settings.Settle)) {
		result.RestlessSince = cmp.Or(before.RestlessSince, now)
	}
	if report.Need == helper.Unknown {
		result.Failures = min(max(before.Failures, 0)+1, maxFailuresCounted)
	}
	if report.UptimeSeconds > 0 && m.known.BootID == stored.KernelBootID(m.known.BootID) {
		m.known.BootedAt = ago(now, report.UptimeSeconds).Truncate(time.Second)
	}
	m.known.Probe = result
	m.assess()
	return Step{Action: WriteMachine, Machine: m.note(), Answer: report.Need}
}

// ago bounds a count of seconds that came from a node.
func ago(now time.Time, seconds int64) time.Time {
	const twentyYears = 20 * 365 * 24 * 3600
	return now.Add(-time.Duration(min(max(seconds, 0), twentyYears)) * time.Second)
}

// due returns when the next probe is. It is zero for a boot, or checks, that have had none.
func (m *memory) due() time.Time {
	result := m.known.Probe
	if result.Checks != m.settings.Digest || result.At.After(m.Now.Add(whileBusy)) {
		return time.Time{}
	}
	pause := m.settings.Interval
	switch {
	case result.Busy != "":
		pause = min(pause, whileBusy)
	case result.Need == string(helper.Unknown):
		pause = min(pause, afterFailure<<min(max(result.Failures-1, 0), maxFailuresCounted))
	}
	_, settled := m.unquiet()
	due := rules.Earliest(result.At.Add(pause-stored.Jitter(pause/10, m.Machine.Name, result.At)), settled)
	if cured := m.curedAt(); m.known.NeededSince.IsZero() && result.At.Before(cured) {
		due = rules.Earliest(due, cured)
	}
	if opening := m.Rules.Opening(rules.Exemption{}, 0); opening.Reason != "" && result.At.Before(opening.Until.Add(-longestLead)) {
		due = rules.Earliest(due, opening.Until.Add(-shortestLead-stored.Jitter(longestLead-shortestLead, m.Machine.Name, opening.Until)))
	}
	return due
}

// PodName is the same for each probe of a Machine, so that it has at most one pod.
func PodName(machine string) string {
	return "probe-" + stored.Digest(machine)
}
