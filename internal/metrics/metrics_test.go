package metrics_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metrics"
)

func found(state detect.State, since int64) admission.Verdict {
	v := admission.Verdict{Outcome: admission.None, Need: detect.Finding{State: state}}
	if since > 0 {
		v.Need.Since = time.Unix(since, 0)
	}
	return v
}

var _ = Describe("The fleet's metrics", func() {
	const (
		machines = "capi_reboot_machines cluster=demo namespace=prod state="
		oldest   = "capi_reboot_oldest_need_timestamp_seconds cluster=demo namespace=prod"
		probes   = "capi_reboot_probes_total cluster=demo namespace=prod result="
	)
	demo := types.NamespacedName{Namespace: "prod", Name: "demo"}
	var (
		registry *prometheus.Registry
		fleet    *metrics.Fleet
	)
	BeforeEach(func() {
		var err error
		registry = prometheus.NewPedanticRegistry()
		fleet, err = metrics.Register(registry)
		Expect(err).NotTo(HaveOccurred())
	})
	scrape := func() map[string]float64 {
		families, err := registry.Gather()
		Expect(err).NotTo(HaveOccurred())
		series := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				name := family.GetName()
				for _, label := range metric.GetLabel() {
					name += " " + label.GetName() + "=" + label.GetValue()
				}
				series[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
		return series
	}

	It("count each Machine once, and fall back to zero", func() {
		requested := found(detect.UpToDate, 0)
		requested.Outcome = admission.Wait
		fleet.Observe(demo, []admission.Verdict{
			found(detect.Needed, 200), found(detect.Needed, 100), requested, found(detect.Off, 0), found(detect.Stale, 0), found(detect.Failed, 0),
		})
		Expect(scrape()).To(Equal(map[string]float64{
			machines + "reboot_required": 3, machines + "unchecked": 1, machines + "probe_stale": 1, machines + "probe_failed": 1, machines + "up_to_date": 0, oldest: 100,
		}))
		fleet.Observe(demo, []admission.Verdict{found(detect.UpToDate, 0)})
		Expect(scrape()).To(Equal(map[string]float64{
			machines + "reboot_required": 0, machines + "unchecked": 0, machines + "probe_stale": 0, machines + "probe_failed": 0, machines + "up_to_date": 1,
		}))
	})

	It("count probes under three labels, whatever a node answers", func() {
		for _, answer := range []helper.Answer{helper.Yes, helper.No, helper.Unknown, "perhaps"} {
			fleet.Probed(demo, answer)
		}
		Expect(scrape()).To(Equal(map[string]float64{probes + "yes": 1, probes + "no": 1, probes + "unknown": 2}))
	})

	It("forget one cluster, and not its namesake", func() {
		fleet.Probed(types.NamespacedName{Namespace: "test", Name: "demo"}, helper.No)
		before := scrape()
		fleet.Probed(demo, helper.No)
		fleet.Observe(demo, []admission.Verdict{found(detect.Needed, 100)})
		fleet.Forget(demo)
		Expect(scrape()).To(And(HaveLen(1), Equal(before)))
	})
})
