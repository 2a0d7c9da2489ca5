// Package metrics shows the fleet's state to Prometheus. No label names a Machine, so their number grows only with
// the clusters.
package metrics

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

var stateLabels = map[detect.State]string{
	detect.Off: "unchecked", detect.UpToDate: "up_to_date", detect.Needed: "reboot_required", detect.Stale: "probe_stale", detect.Failed: "probe_failed",
}

// Fleet holds the metrics of all clusters.
type Fleet struct {
	machines, neededSince *prometheus.GaugeVec
	probes, notifications *prometheus.CounterVec
}

// Register adds the metrics to a registry.
func Register(registry prometheus.Registerer) (*Fleet, error) {
	f := &Fleet{
		machines: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "capi_reboot_machines", Help: "Machines by whether they need a reboot.",
		}, []string{"namespace", "cluster", "state"}),
		neededSince: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "capi_reboot_oldest_need_timestamp_seconds", Help: "When detection found the oldest need that still stands. Absent if none does.",
		}, []string{"namespace", "cluster"}),
		probes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "capi_reboot_probes_total", Help: "Probes by their answer to whether a reboot is needed.",
		}, []string{"namespace", "cluster", "result"}),
		notifications: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "capi_reboot_notifications_total", Help: "Notifications by what became of them.",
		}, []string{"namespace", "cluster", "result"}),
	}
	return f, errors.Join(registry.Register(f.machines), registry.Register(f.neededSince), registry.Register(f.probes), registry.Register(f.notifications))
}

// Observe sets a cluster's gauges.
func (f *Fleet) Observe(cluster types.NamespacedName, verdicts []admission.Verdict) {
	counts := map[detect.State]int{}
	var oldest time.Time
	for _, v := range verdicts {
		counts[v.State()]++
		oldest = rules.Earliest(oldest, v.Need.Since)
	}
	for state, label := range stateLabels {
		f.machines.WithLabelValues(cluster.Namespace, cluster.Name, label).Set(float64(counts[state]))
	}
	if oldest.IsZero() {
		f.neededSince.DeleteLabelValues(cluster.Namespace, cluster.Name)
	} else {
		f.neededSince.WithLabelValues(cluster.Namespace, cluster.Name).Set(float64(oldest.Unix()))
	}
}

// Probed counts a probe.
func (f *Fleet) Probed(cluster types.NamespacedName, answer helper.Answer) {
	result := "unknown"
	if answer == helper.Yes || answer == helper.No {
		result = strings.ToLower(string(answer))
	}
	f.probes.WithLabelValues(cluster.Namespace, cluster.Name, result).Inc()
}

// Notified counts a notification as "sent", "failed" or "dropped".
func (f *Fleet) Notified(cluster types.NamespacedName, result string) {
	f.notifications.WithLabelValues(cluster.Namespace, cluster.Name, result).Inc()
}

// Forget drops all of a cluster's series.
func (f *Fleet) Forget(cluster types.NamespacedName) {
	own := prometheus.Labels{"namespace": cluster.Namespace, "cluster": cluster.Name}
	f.machines.DeletePartialMatch(own)
	f.neededSince.DeletePartialMatch(own)
	f.probes.DeletePartialMatch(own)
	f.notifications.DeletePartialMatch(own)
}
