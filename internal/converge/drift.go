package converge

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	defaultDriftCheckSeconds = 3600
	probeTimeout             = 2 * time.Minute
)

// probe creates a pod that looks for drift, when that is due.
func (m machine) probe() (Step, bool) {
	if m.State.Applied.Host == "" || marks.Granted(m.Machine) || !health.NodeReady(m.Node) || !m.Machine.DeletionTimestamp.IsZero() {
		return Step{}, false
	}
	var seconds []int32
	owners, _ := m.Book.among(m.State.Applied.Revisions)
	for _, e := range owners {
		seconds = append(seconds, ptr.Deref(e.Spec.DriftCheckSeconds, defaultDriftCheckSeconds))
	}
	if len(seconds) == 0 {
		return Step{}, false
	}
	last, pause := m.State.Drift.CheckedAt, time.Duration(slices.Min(seconds))*time.Second
	if due := last.Add(pause - stored.Jitter(pause/10, m.Machine.Name, last)); m.Now.Before(due) {
		return Step{Action: Wait, At: due}, true
	}
	return Step{Action: CreatePod, Job: m.job(hostspec.Probe)}, true
}

// followProbe deletes the pod only once the Machine shows its result, so that a stale read cannot ask for another.
func (m machine) followProbe() (Step, bool) {
	pod := m.Pod
	if pod == nil {
		return Step{}, false
	}
	drift := &m.State.Drift
	switch timeout := pod.StartedAt.Add(probeTimeout); {
	case m.State.Applied.Host == "" || !drift.CheckedAt.Before(pod.StartedAt) || m.Now.Sub(pod.StartedAt).Abs() > 2*probeTimeout:
		return Step{Action: DeletePod}, true
	case pod.Report != nil && pod.Report.Outcome == hostspec.Probed:
		// A host that has the desired bundle is ahead of a Machine which was restored from a backup.
		if lost := pod.Report.Checksum != m.State.Applied.Host && (m.State.Wanted == nil || pod.Report.Checksum != m.Desired.Host); lost != m.State.Lost {
			m.State.Lost, drift.FoundAt = lost, m.Now.UTC()
		}
		m.noteProbe(*pod.Report)
	case pod.Ended || !m.Now.Before(timeout):
		drift.CheckedAt, drift.Problem = m.Now.UTC(), cmp.Or(troubleOf(pod), "the probe gave no answer")
	default:
		return Step{Action: Wait, At: timeout}, true
	}
	return m.save(), true
}

func (m *machine) noteProbe(report hostspec.Report) {
	var keys []string
	for _, key := range report.Drift {
		keys = append(keys, prose.Text(key))
	}
	slices.Sort(keys)
	m.noteDrift(keys, m.State.Drift.Node)
	m.State.Drift.CheckedAt, m.State.Drift.Problem = m.Now.UTC(), ""
}

// noteDrift renews the time only for drift that is new, so that no earlier retry-at covers it.
func (m *machine) noteDrift(host, node []string) {
	drift := &m.State.Drift
	known := slices.Concat(drift.Host, drift.Node)
	if slices.ContainsFunc(slices.Concat(host, node), func(key string) bool { return !slices.Contains(known, key) }) {
		drift.FoundAt = m.Now.UTC()
	}
	drift.Host, drift.Node = host, node
}
