package figures_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
)

func TestFigures(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Figures")
}

// countdown gives so many milliseconds, and each whole number of them below it.
func countdown(from int) []time.Duration {
	var samples []time.Duration
	for ; from > 0; from-- {
		samples = append(samples, time.Duration(from)*time.Millisecond)
	}
	return samples
}

func seen(name string, millisecond int64) figures.Sighting {
	return figures.Sighting{Name: name, At: time.UnixMilli(millisecond)}
}

var _ = DescribeTable("A percentile is one of the samples, and rounds its rank up",
	func(samples, percent int, want float64) {
		Expect(figures.Milliseconds(figures.Percentile(countdown(samples), percent))).To(Equal(want))
	},
	Entry(nil, 200, 99, 198.0), Entry(nil, 201, 99, 199.0), Entry(nil, 99, 99, 99.0),
	Entry(nil, 200, 50, 100.0), Entry(nil, 3, 50, 2.0), Entry(nil, 7, 100, 7.0), Entry(nil, 1, 50, 1.0),
)

var _ = Describe("Hand-overs", func() {
	cordoned := []figures.Sighting{seen("a", 0), seen("b", 10), seen("c", 1300), seen("d", 1350)}
	available := []figures.Sighting{seen("b", 1000), seen("a", 1250), seen("c", 2000), seen("d", 2100)}

	It("pair each return with the cordon that it makes room for, and not with the next in time", func() {
		pairs, err := figures.Handovers(available, cordoned, 2)
		Expect(err).NotTo(HaveOccurred())
		Expect(pairs).To(Equal([]figures.Handover{{Available: available[1], Cordoned: cordoned[3]}, {Available: available[0], Cordoned: cordoned[2]}}))
		Expect(pairs[1].Took()).To(Equal(300 * time.Millisecond))
	})

	It("are not guessed at when a sighting is missing", func() {
		Expect(figures.Handovers(available[1:], cordoned, 2)).Error().To(MatchError(ContainSubstring("cannot be paired")))
	})
})

var _ = DescribeTable("The ideal time",
	func(slots, want int, jobs ...time.Duration) {
		Expect(figures.Ideal(jobs, slots)).To(Equal(time.Duration(want)))
	},
	Entry("is the sum with one slot", 1, 6, time.Duration(1), time.Duration(2), time.Duration(3)),
	Entry("is the longest with a slot for each", 4, 3, time.Duration(1), time.Duration(3), time.Duration(2)),
	Entry("fills a free slot without waiting for the others", 2, 5, time.Duration(5), time.Duration(2), time.Duration(2), time.Duration(1)),
	Entry("keeps the order", 2, 6, time.Duration(1), time.Duration(1), time.Duration(5)),
)

var _ = Describe("A report", func() {
	var report *figures.Report
	BeforeEach(func() { report = &figures.Report{Title: "A run.", MinSamples: 200} })
	lines := func() []string {
		var out strings.Builder
		Expect(report.Print(&out)).To(Succeed())
		return strings.Split(strings.TrimSpace(out.String()), "\n")
	}

	DescribeTable("passes a count or memory at its limit, and fails it just above",
		func(figure figures.Figure, limit float64) {
			report.Add(figure, limit)
			Expect(report.Err()).To(Succeed())
			report.Add(figure, limit+0.01)
			Expect(report.Err()).To(MatchError(ContainSubstring(figure.Name)))
			Expect(lines()).To(ContainElements(HaveSuffix("reached"), HaveSuffix("FAILED")))
		},
		Entry("writes", figures.WritesPerReboot, 30.0), Entry("their spread", figures.WritesSpread, 10.0),
		Entry("idle writes", figures.IdleWrites, 0.0), Entry("memory", figures.Memory, 150.0), Entry("its growth", figures.MemoryGrowth, 1.15),
	)

	It("shows a time that misses its goal, and passes", func() {
		for _, figure := range []figures.Figure{
			figures.HandoverP99, figures.TroubledHandoverP99, figures.RolloutOverIdeal, figures.Admission, figures.AdmissionGrowth, figures.WebhookP99,
		} {
			report.Add(figure, 1000)
			Expect(lines()).To(ContainElement(And(HavePrefix(figure.Name), HaveSuffix("missed"))))
		}
		Expect(report.Err()).To(Succeed())
	})

	DescribeTable("fails with too few samples",
		func(samples int, outcome OmegaMatcher) {
			report.AddTimes(figures.WebhookP99, "webhook", countdown(samples))
			Expect(report.Err()).To(outcome)
		},
		Entry(nil, 200, Succeed()), Entry(nil, 199, MatchError(ContainSubstring("199 samples"))), Entry(nil, 0, MatchError(ContainSubstring("0 samples"))),
	)

	It("fails for any error, such as a broken promise", func() {
		report.Fail(nil)
		Expect(report.Err()).To(Succeed())
		report.Fail(errors.New("broken promise"))
		Expect(report.Err()).To(MatchError("broken promise"))
	})

	It("takes the spread over the smaller count, and fails if nothing was counted", func() {
		Expect([]float64{figures.Spread(20, 25), figures.Spread(25, 20)}).To(HaveEach(25.0))
		report.Add(figures.WritesSpread, figures.Spread(0, 0))
		Expect(report.Err()).To(MatchError(ContainSubstring("nothing was counted")))
	})

	It("ends with a line of the key figures that were measured, and no others", func() {
		report.AddTimes(figures.HandoverP99, "hand-over", countdown(200))
		report.Add(figures.MemoryGrowth, 0.2)
		for i, figure := range []figures.Figure{figures.IdleWrites, figures.RolloutOverIdeal, figures.WritesPerReboot, figures.Admission, figures.WebhookP99} {
			report.Add(figure, float64(i)/3)
		}
		const measured = `"handover_p99_ms": 198, "idle_writes_per_min": 0, "rollout_over_ideal": 0.333, "writes_per_reboot": 0.667,
			"admission_10k_ms": 1, "webhook_p99_ms": 1.333`
		last := func() string { return lines()[len(lines())-1] }
		Expect(last()).To(MatchJSON("{" + measured + "}"))
		report.Add(figures.Memory, 120)
		Expect(last()).To(MatchJSON("{" + measured + `, "rss_2k_mib": 120}`))
	})
})

var _ = DescribeTable("Growth from 1 over 5 to 10 is held against a line", func(first, second, last, ratio float64) {
	Expect(figures.OverLinear(figures.Reading{Size: 1, Value: first}, figures.Reading{Size: 5, Value: second}, figures.Reading{Size: 10, Value: last})).
		To(BeNumerically("~", ratio, 0.01))
},
	Entry("linear, above a fixed part", 86.0, 110.0, 140.0, 1.0),
	Entry("quadratic, above the same", 80.6, 95.0, 140.0, 1.24),
	Entry("with a dip", 90.0, 88.0, 88.0, 1.0),
)
