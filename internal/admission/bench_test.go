package admission_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/estate"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/history"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metrics"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

func measure(b *testing.B, name string, shape estate.Shape, prepare func(admission.Objects) (work func())) {
	b.Run(name, func(b *testing.B) {
		work := prepare(estate.Build(shape))
		runtime.GC()
		b.ReportAllocs()
		for b.Loop() {
			work()
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	const machines = 10_000
	decide := func(o admission.Objects) func() { return func() { admission.Decide(o, estate.Now) } }
	measure(b, "queued", estate.Shape{Machines: machines}, decide)
	measure(b, "idle", estate.Shape{Machines: machines, Idle: true}, decide)
	measure(b, "window", estate.Shape{Machines: machines, Closed: true}, decide)
	measure(b, "rolling", estate.Shape{Machines: machines, Rolling: true}, decide)
	measure(b, "quarter", estate.Shape{Machines: machines, Wide: true}, decide)
	measure(b, "domains", estate.Shape{Machines: machines, Wide: true, Domains: true}, decide)
	measure(b, "profiles", estate.Shape{Machines: machines, Profiles: true}, decide)
	measure(b, "history", estate.Shape{Machines: machines, History: 10}, decide)
	measure(b, "group-of-2000", estate.Shape{Machines: 2000, Deployments: 1}, decide)
}

// BenchmarkFetch only looks up labels and annotations that any pass needs, and decodes, joins and decides nothing.
// It shows how much of BenchmarkDecide is the wait for memory.
func BenchmarkFetch(b *testing.B) {
	measure(b, "queued", estate.Shape{Machines: 10_000}, func(o admission.Objects) func() {
		return func() {
			for i := range o.Machines {
				m, n, r := &o.Machines[i], &o.Nodes[i], &o.Reboots[i]
				touch(m.Name, m.Spec.ProviderID, m.Labels[clusterv1.MachineDeploymentNameLabel])
				touch(m.Annotations[rebootv1.LastBootAnnotation], m.Annotations[rebootv1.DetectionAnnotation])
				touch(n.Spec.ProviderID, n.Status.NodeInfo.BootID, n.Labels[corev1.LabelOSStable], n.Annotations[rebootv1.HoldAnnotation])
				touch(r.Spec.MachineName, r.Spec.BootID, r.Labels[rebootv1.PhaseLabel], r.Labels[rebootv1.TriggerLabel])
				touch(r.Annotations[rebootv1.TriggeredAtAnnotation], r.Annotations[rebootv1.ProgressAnnotation])
			}
		}
	})
}

var touched byte

// touch reads one byte in each cache line of some texts.
func touch(texts ...string) {
	const cacheLine = 64
	for _, text := range texts {
		for i := 0; i < len(text); i += cacheLine {
			touched += text[i]
		}
	}
}

// BenchmarkFollowUp is what the controllers do with a decision over 2,000 Machines in which nothing has changed.
func BenchmarkFollowUp(b *testing.B) {
	busy := estate.Shape{Machines: 2000, Deployments: 1, History: 3}
	with := func(work func(admission.Objects, admission.Decision)) func(admission.Objects) func() {
		return func(o admission.Objects) func() {
			decision := admission.Decide(o, estate.Now)
			return func() { work(o, decision) }
		}
	}
	gauges, err := metrics.Register(prometheus.NewRegistry())
	if err != nil {
		b.Fatal(err)
	}
	measure(b, "report", busy, with(compareReports))
	measure(b, "metrics", busy, with(func(o admission.Objects, d admission.Decision) { gauges.Observe(o, d) }))
	measure(b, "prune", busy, with(func(o admission.Objects, _ admission.Decision) {
		history.Prune(o, history.Limits{PerMachine: 10, MaxAge: 90 * 24 * time.Hour}, estate.Now)
	}))
	measure(b, "detect", busy, with(func(_ admission.Objects, d admission.Decision) {
		for i := range d.Verdicts {
			v := &d.Verdicts[i]
			detect.Next(detect.Subject{Machine: v.Machine, Node: v.Node, Rules: v.Rules, Now: estate.Now}, nil)
		}
	}))
	busy.Rolling = true
	measure(b, "finish", busy, with(func(_ admission.Objects, d admission.Decision) { d.Finish(d.Passes[0]) }))
}

func compareReports(_ admission.Objects, d admission.Decision) {
	verdicts := make([]*admission.Verdict, len(d.Verdicts))
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		verdicts[i] = v
		report.Merge(v.Machine.Status.Conditions, report.Machine(*v), v.Machine.Generation)
	}
	report.Deployment(verdicts)
	for _, r := range d.Requests {
		report.SameStatus(new(report.Request(r)), &r.Record.Status)
	}
}
