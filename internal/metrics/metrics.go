// Package metrics shows the fleet's state to Prometheus. No label names a Machine, so their number grows only with
// the clusters.
package metrics

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
)

const prefix = "capi_reboot_"

// stragglers is how long after a Cluster has gone its records and notifications may still be finishing.
const stragglers = time.Hour

// Fleet holds the metrics of all clusters.
type Fleet struct {
	leader                                             prometheus.Gauge
	machines, waiting, underWay, kured, profiles       *prometheus.GaugeVec
	neededSince, requiredSince, phaseSince, nextWindow *prometheus.GaugeVec
	probes, results, notifications                     *prometheus.CounterVec
	waits, phases                                      *prometheus.HistogramVec
	perCluster                                         []*prometheus.MetricVec

	mu sync.Mutex
	// shown holds the clusters that have series, and gone when each of the others was last found missing.
	shown map[types.NamespacedName]bool
	gone  map[types.NamespacedName]time.Time
}

// Register adds the metrics to a registry.
func Register(registry prometheus.Registerer) (*Fleet, error) {
	f := &Fleet{shown: map[types.NamespacedName]bool{}, gone: map[types.NamespacedName]time.Time{}}
	f.leader = prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "leader", Help: "1 on the manager that does the work, and 0 on a standby."})

	f.machines = f.gauge("machines", "Machines by whether they need a reboot.", "state")
	f.waiting = f.gauge("machines_waiting", "Machines whose reboot is wanted and may not start, by the reason.", "reason")
	f.underWay = f.gauge("machines_under_way", "Machines that hold a slot, by the phase of their reboot.", "phase")
	f.profiles = f.gauge("host_profile_machines", "Machines that a HostProfile selects or has changed, by the reason of HostProfileUpToDate.", "reason")
	f.kured = f.gauge("kured_running", "1 if kured still runs in the cluster.")
	f.neededSince = f.gauge("oldest_need_timestamp_seconds", "When detection found the oldest need that still stands. Absent if none does.")
	f.requiredSince = f.gauge("required_since_timestamp_seconds", "Since when a Machine has needed a reboot, for any trigger; the earliest. Absent if none does.")
	f.phaseSince = f.gauge("phase_since_timestamp_seconds", "Since when a reboot has been in the phase; the earliest. Absent if none is.", "phase")
	f.nextWindow = f.gauge("next_window_timestamp_seconds", "When a window next opens for a Machine that is outside its own, or frozen. Absent if none will.")

	f.probes = f.counter("probes_total", "Probes by their answer to whether a reboot is needed.", "result")
	f.results = f.counter("results_total", "What became of reboots, by what asked for them.", "result", "trigger")
	f.notifications = f.counter("notifications_total", "Notifications by what became of them.", "result")

	f.waits = f.histogram("wait_duration_seconds", "How long reboots waited in the queue before they started.", waitBuckets)
	f.phases = f.histogram("phase_duration_seconds", "How long the phases took that reboots have completed.", phaseBuckets, "phase")

	errs := []error{registry.Register(f.leader)}
	for _, vector := range f.perCluster {
		errs = append(errs, registry.Register(vector))
	}
	return f, errors.Join(errs...)
}

func (f *Fleet) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labelNames(labels))
	f.perCluster = append(f.perCluster, vector.MetricVec)
	return vector
}

func (f *Fleet) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labelNames(labels))
	f.perCluster = append(f.perCluster, vector.MetricVec)
	return vector
}

func (f *Fleet) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labelNames(labels))
	f.perCluster = append(f.perCluster, vector.MetricVec)
	return vector
}

func labelNames(further []string) []string {
	return append([]string{"namespace", "cluster"}, further...)
}

func labelValues(cluster types.NamespacedName, further ...string) []string {
	return append([]string{cluster.Namespace, cluster.Name}, further...)
}

// Start shows this manager as the leader until the context ends. A manager runs it once it is elected.
func (f *Fleet) Start(ctx context.Context) error {
	f.leader.Set(1)
	<-ctx.Done()
	f.leader.Set(0)
	return nil
}

// update changes a cluster's series, unless it has gone: nothing would remove them again.
func (f *Fleet) update(cluster types.NamespacedName, change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, gone := f.gone[cluster]; !gone {
		f.show(cluster)
		change()
	}
}

func (f *Fleet) show(cluster types.NamespacedName) {
	if !f.shown[cluster] {
		f.shown[cluster] = true
		f.startAtZero(cluster)
	}
}

// Forget drops all of a cluster's series. It gets none again before it is observed.
func (f *Fleet) Forget(cluster types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.gone, func(_ types.NamespacedName, at time.Time) bool { return time.Since(at) > stragglers })
	f.gone[cluster] = time.Now()
	if !f.shown[cluster] {
		return
	}
	delete(f.shown, cluster)
	for _, vector := range f.perCluster {
		vector.DeletePartialMatch(prometheus.Labels{"namespace": cluster.Namespace, "cluster": cluster.Name})
	}
}
