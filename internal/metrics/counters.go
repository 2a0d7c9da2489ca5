package metrics

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// The values of results_total's label result.
const (
	succeeded = "succeeded"
	// superseded is a request whose boot ended while it waited. Were it a success, one reboot could count several times.
	superseded = "superseded"
	failed     = "failed"
	undone     = "undone"
	cancelled  = "cancelled"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

var (
	waitBuckets  = []float64{10, minute, 5 * minute, 15 * minute, hour, 4 * hour, 12 * hour, day, 3 * day, 7 * day, 14 * day, 31 * day}
	phaseBuckets = []float64{5, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 20 * minute, 30 * minute, hour, 4 * hour, day}

	triggers = []string{
		rebootv1.TriggerRequest, rebootv1.TriggerRequestedAt, rebootv1.TriggerDetection, rebootv1.TriggerRollingReboot, rebootv1.TriggerRemediation,
		rebootv1.TriggerHostProfile,
	}

	// following is the phase that each leads to when it is completed.
	following = map[rebootv1.Phase]rebootv1.Phase{
		rebootv1.PhasePreparing: rebootv1.PhaseDraining, rebootv1.PhaseDraining: rebootv1.PhaseRebooting,
		rebootv1.PhaseRebooting: rebootv1.PhaseVerifying, rebootv1.PhaseVerifying: rebootv1.PhaseSucceeded,
	}
)

// startAtZero lets increase() see the first event of each kind.
func (f *Fleet) startAtZero(cluster types.NamespacedName) {
	for _, result := range []string{"yes", "no", "unknown"} {
		f.probes.WithLabelValues(labelValues(cluster, result)...)
	}
	for _, result := range []notify.Result{notify.Sent, notify.Failed, notify.Dropped} {
		f.notifications.WithLabelValues(labelValues(cluster, string(result))...)
	}
	for _, result := range []string{succeeded, superseded, failed, undone, cancelled} {
		for _, trigger := range triggers {
			f.results.WithLabelValues(labelValues(cluster, result, trigger)...)
		}
	}
	f.waits.WithLabelValues(labelValues(cluster)...)
	for phase := range following {
		f.phases.WithLabelValues(labelValues(cluster, string(phase))...)
	}
}

// Probed counts a probe.
func (f *Fleet) Probed(cluster types.NamespacedName, answer helper.Answer) {
	result := "unknown"
	if answer == helper.Yes || answer == helper.No {
		result = strings.ToLower(string(answer))
	}
	f.update(cluster, func() { f.probes.WithLabelValues(labelValues(cluster, result)...).Inc() })
}

// Notified counts what became of a notification.
func (f *Fleet) Notified(cluster types.NamespacedName, result notify.Result) {
	f.update(cluster, func() { f.notifications.WithLabelValues(labelValues(cluster, string(result))...).Inc() })
}

// Wrote counts what a write has done to a record. The write must have succeeded, locked on before, so that no other
// can have made the same change. Durations begin at stored times, and so outlast a restart of the manager.
func (f *Fleet) Wrote(cluster types.NamespacedName, before, after *rebootv1.MachineReboot, now time.Time) {
	from, to := stateOf(before), stateOf(after)
	if from.phase == to.phase {
		return
	}
	f.update(cluster, func() {
		if result := resultOf(from, to); result != "" {
			trigger := cmp.Or(stored.OriginOf(after).Kind, rebootv1.TriggerRequest)
			f.results.WithLabelValues(labelValues(cluster, result, trigger)...).Inc()
		}
		switch took := max(now.Sub(from.since()), 0).Seconds(); {
		case from.since().IsZero() || from.Attempt.Failure != "":
		case from.phase == rebootv1.PhasePending && to.phase == rebootv1.PhasePreparing:
			f.waits.WithLabelValues(labelValues(cluster)...).Observe(took)
		case to.phase == following[from.phase]:
			f.phases.WithLabelValues(labelValues(cluster, string(from.phase))...).Observe(took)
		}
	})
}

// resultOf is empty for a change of phase that is no result.
func resultOf(from, to state) string {
	switch {
	case to.phase == rebootv1.PhaseSucceeded && from.phase == rebootv1.PhasePending:
		return superseded
	case to.phase == rebootv1.PhaseSucceeded:
		return succeeded
	case to.phase == rebootv1.PhaseCancelled && to.Cause.Reason == rebootv1.UpdateFailedReason && from.Attempt.Failure == "":
		return failed
	case to.phase == rebootv1.PhaseCancelled:
		return cancelled
	case to.phase == rebootv1.PhaseFailed && from.Attempt.Failure == "":
		// An attempt that recovers and then fails a later check has still failed only once.
		return failed
	case to.phase == rebootv1.PhasePending && to.GaveUp && from.phase != rebootv1.PhaseFailed:
		return failed
	case to.phase == rebootv1.PhasePending:
		return undone
	}
	return ""
}

// state is how far a record has come.
type state struct {
	stored.Progress
	phase rebootv1.Phase
}

func stateOf(record *rebootv1.MachineReboot) state {
	// Damaged progress has no times, and so is left out of durations.
	progress, _ := stored.ProgressOf(record)
	return state{Progress: progress, phase: record.Phase()}
}

// since is when the phase began. It is zero if that is not stored.
func (s state) since() time.Time {
	switch s.phase {
	case rebootv1.PhasePending:
		return s.QueuedAt
	case rebootv1.PhasePreparing:
		return s.Attempt.StartedAt
	case rebootv1.PhaseDraining:
		return s.Attempt.DrainFrom
	case rebootv1.PhaseRebooting:
		return s.Attempt.BootFrom
	case rebootv1.PhaseVerifying:
		return cmp.Or(s.Attempt.BootedAt, s.Attempt.UpdatedAt)
	case rebootv1.PhaseFailed:
		// A cleanup that fails during an undo notes no time of its own.
		return cmp.Or(s.Attempt.FailedAt, s.Attempt.UndoAt)
	}
	return time.Time{}
}
