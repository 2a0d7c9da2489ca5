package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// otherReason stands for any reason that is not a known one. Some are read from annotations, which can be edited.
const otherReason = "Other"

var (
	stateLabels = map[detect.State]string{
		detect.Off: "unchecked", detect.UpToDate: "up_to_date", detect.Needed: "reboot_required", detect.Stale: "probe_stale", detect.Failed: "probe_failed",
	}
	reasons        = append(rebootv1.WaitReasons(), otherReason)
	profileReasons = append(report.ProfileReasons(), rebootv1.UpToDateReason, otherReason)
	holdingPhases  = []rebootv1.Phase{rebootv1.PhasePreparing, rebootv1.PhaseDraining, rebootv1.PhaseRebooting, rebootv1.PhaseVerifying, rebootv1.PhaseFailed}
)

// census is one cluster's Machines, summed up.
type census struct {
	states                                 map[detect.State]int
	waiting, profiles                      map[string]int
	underWay                               map[rebootv1.Phase]int
	phaseSince                             map[rebootv1.Phase]time.Time
	neededSince, requiredSince, nextWindow time.Time
	// changes is when a window next opens or closes.
	changes time.Time
}

// Observe sets a cluster's gauges. It returns when to observe again, or zero: the decision knows of a window's
// edges only while a reboot waits for them.
func (f *Fleet) Observe(objects admission.Objects, decision admission.Decision) time.Time {
	cluster := types.NamespacedName{Namespace: objects.Cluster.Namespace, Name: objects.Cluster.Name}
	c := takeCensus(objects.Reboots, decision)

	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.gone, cluster)
	f.show(cluster)
	for state, label := range stateLabels {
		f.machines.WithLabelValues(labelValues(cluster, label)...).Set(float64(c.states[state]))
	}
	for _, reason := range reasons {
		f.waiting.WithLabelValues(labelValues(cluster, reason)...).Set(float64(c.waiting[reason]))
	}
	for _, reason := range profileReasons {
		f.profiles.WithLabelValues(labelValues(cluster, reason)...).Set(float64(c.profiles[reason]))
	}
	for _, phase := range holdingPhases {
		labels := labelValues(cluster, string(phase))
		f.underWay.WithLabelValues(labels...).Set(float64(c.underWay[phase]))
		setTime(f.phaseSince, labels, c.phaseSince[phase])
	}
	setTime(f.neededSince, labelValues(cluster), c.neededSince)
	setTime(f.requiredSince, labelValues(cluster), c.requiredSince)
	setTime(f.nextWindow, labelValues(cluster), c.nextWindow)
	// While the cluster cannot be read, the last answer stands.
	switch {
	case objects.Unreachable || objects.Kured.Unseen != "":
	case objects.Kured.Runs():
		f.kured.WithLabelValues(labelValues(cluster)...).Set(1)
	default:
		f.kured.WithLabelValues(labelValues(cluster)...).Set(0)
	}
	return c.changes
}

// setTime leaves no series for no time, since a zero would read as 1970.
func setTime(gauge *prometheus.GaugeVec, labels []string, at time.Time) {
	if at.IsZero() {
		gauge.DeleteLabelValues(labels...)
	} else {
		gauge.WithLabelValues(labels...).Set(float64(at.Unix()))
	}
}

func takeCensus(records []rebootv1.MachineReboot, decision admission.Decision) census {
	c := census{
		states: map[detect.State]int{}, waiting: map[string]int{}, profiles: map[string]int{},
		underWay: map[rebootv1.Phase]int{}, phaseSince: map[rebootv1.Phase]time.Time{},
	}
	holding := map[string]bool{}
	for i := range decision.Verdicts {
		v := &decision.Verdicts[i]
		if c.addMachine(v); v.Outcome == admission.Rebooting {
			holding[v.Machine.Name] = true
		}
	}
	c.requiredSince = rules.Earliest(c.requiredSince, c.neededSince)
	for _, request := range decision.Requests {
		if request.Action() == "" {
			c.addRequest(request.Record, request.QueuedAt)
		}
	}
	for i := range records {
		if record := &records[i]; holding[record.Spec.MachineName] && record.Phase().UnderWay() {
			s := stateOf(record)
			if s.Attempt.Action == "" {
				c.addRequest(record, s.QueuedAt)
			}
			c.phaseSince[s.phase] = rules.Earliest(c.phaseSince[s.phase], s.since())
		}
	}
	return c
}

func (c *census) addMachine(v *admission.Verdict) {
	c.states[v.State()]++
	c.neededSince = rules.Earliest(c.neededSince, v.Need.Since)
	if v.Profile.Concerned() {
		c.profiles[bounded(v.Profile.Condition("").Reason, profileReasons)]++
	}
	if v.Profile.Tainted() != "" {
		c.requiredSince = rules.Earliest(c.requiredSince, v.Profile.State.Last.At)
	}
	switch v.Outcome {
	case admission.Rebooting:
		c.underWay[cmp.Or(v.Phase, rebootv1.PhasePreparing)]++
	case admission.Wait:
		c.waiting[bounded(v.Reason, reasons)]++
	}
	opening := v.Rules.Opening(rules.Exemption{}, 0)
	if c.changes = rules.Earliest(c.changes, opening.Changes); opening.Reason != "" {
		c.nextWindow = rules.Earliest(c.nextWindow, opening.Until)
	}
}

func bounded(reason string, known []string) string {
	if slices.Contains(known, reason) {
		return reason
	}
	return otherReason
}

// addRequest takes the earlier of two times, since an undo resets the place in the queue and a move the record's age.
func (c *census) addRequest(record *rebootv1.MachineReboot, queuedAt time.Time) {
	c.requiredSince = rules.Earliest(c.requiredSince, queuedAt)
	if record != nil {
		c.requiredSince = rules.Earliest(c.requiredSince, record.CreationTimestamp.Time)
	}
}
