package admission_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const usual = 25 * time.Minute

// timed has a Machine's group take the usual time.
func (f *fleet) timed(machine string) {
	f.request(machine).Status = rebootv1.MachineRebootStatus{Phase: "Succeeded", DurationSeconds: new(int32(usual.Seconds())), FinishedAt: new(metav1.NewTime(anHourAgo))}
}

// forecast returns how long from now each Machine starts.
func (f *fleet) forecast() map[string]time.Duration {
	starts := map[string]time.Duration{}
	for name, turn := range f.decide().Forecast(usual) {
		starts[name] = turn.Start.Sub(now)
	}
	return starts
}

// liveThrough returns the same by doing it.
func (f *fleet) liveThrough() map[string]time.Duration {
	starts := map[string]time.Duration{}
	for at := now; !at.IsZero() && len(starts) < len(f.Machines); {
		d := admission.Decide(f.Objects, at)
		next := d.WakeAt
		for _, v := range d.Verdicts {
			if v.Outcome == admission.Start {
				starts[v.Machine.Name], next = at.Sub(now), at.Add(usual)
				stored.AdvanceLastBoot(v.Machine, stored.LastBoot{After: at})
			}
		}
		at = next
	}
	return starts
}

var _ = Describe("The forecast", func() {
	type delays = map[string]time.Duration
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.roll(passSpec{})
	})
	finish := func() time.Time {
		d := f.decide()
		return d.Finish(d.Passes[0])
	}

	It("is what happens, if every reboot takes the usual time", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			f := newFleet().addDeployment("a", rapid.IntRange(1, 4).Draw(t, "a")).addPool("b", rapid.IntRange(1, 2).Draw(t, "b"))
			f.timed("a-1")
			f.timed("b-1")
			if rapid.Bool().Draw(t, "control plane") {
				f.addControlPlane(3).timed("cp-1")
			}
			f.limit(rapid.SampledFrom([]string{"1", "2", "100%"}).Draw(t, "limit"))
			if limit := rapid.SampledFrom([]string{"", "1", "3"}).Draw(t, "per cluster"); limit != "" {
				f.clusterLimit(limit)
			}
			f.policy(spec{Windows: rapid.SampledFrom([][]string{nil, {"10:00-11:00"}, {"12:00-12:10", "22:00-23:30"}}).Draw(t, "windows")})
			if rapid.Bool().Draw(t, "frozen") {
				f.freeze(now.Add(time.Hour), now.Add(12*time.Hour))
			}
			trigger(f.Cluster, anHourAgo)
			NewWithT(t).Expect(f.forecast()).To(And(HaveLen(len(f.Machines)), Equal(f.liveThrough())))
		})
	})

	It("has each Machine that starts go now, in any fleet", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, d := NewWithT(t), drawSample(t).decide()
			turns := d.Forecast(usual)
			for _, v := range d.Verdicts {
				if v.Outcome == admission.Start {
					g.Expect(turns).To(HaveKeyWithValue(v.Machine.Name, HaveField("Start", now)))
				}
			}
		})
	})

	It("names the window of each turn, and whether its length is assumed", func() {
		f.policy(spec{Windows: []string{"10:00-11:00"}})
		turn := f.decide().Forecast(usual)["md-2"]
		opens := now.Add(23*time.Hour + 30*time.Minute)
		Expect(turn).To(And(HaveField("Start", opens), HaveField("End", opens.Add(usual)), HaveField("Window.End", opens.Add(time.Hour)), HaveField("Assumed", true)))
	})

	It("counts from the start of what is under way, and waits out a back-off", func() {
		stored.Progress{Attempt: stored.Attempt{StartedAt: now.Add(-20 * time.Minute)}}.WriteTo(f.turn("md-1", "Draining"))
		stored.Progress{NotBefore: now.Add(time.Hour), Cause: stored.Cause{Reason: "DrainBlocked"}}.WriteTo(f.turn("md-2", "Pending"))
		Expect(f.forecast()).To(Equal(delays{"md-1": -20 * time.Minute, "md-3": 5 * time.Minute, "md-2": time.Hour}))
	})

	It("allows for the canaries and their soak", func() {
		f.limit("3")
		f.Passes[0].Spec.Canary = &rebootv1.Canary{Count: 1, SoakSeconds: 3600}
		Expect(f.forecast()).To(Equal(delays{"md-1": 0, "md-2": usual + time.Hour, "md-3": usual + time.Hour}))
	})

	DescribeTable("leaves out what has no known end, and then has no finish", func(arrange func(), want ...string) {
		f.timed("md-1")
		arrange()
		Expect(slices.Collect(maps.Keys(f.forecast()))).To(ConsistOf(want))
		Expect(finish()).To(BeZero())
	},
		Entry("a hold", func() { annotate(f.machine("md-2"), rebootv1.HoldAnnotation, "") }, "md-1", "md-3"),
		Entry("a budget of 0", func() { f.limit("0") }),
		Entry("a closed gate", func() { f.closeGate("md-1") }),
		Entry("windows that are too short", func() { f.policy(spec{Windows: []string{"10:30-10:40"}}) }),
		Entry("a Failed Machine in its own group", func() { f.underWay("md-1", "Failed") }),
		Entry("a Failed Machine in another group", func() { f.addPool("pool", 1).underWay("pool-1", "Failed") }),
		Entry("a control plane that cannot spare a Machine", func() { f.addControlPlane(1).timed("cp-1") }, "md-1", "md-2", "md-3"),
	)

	It("gives a pass's finish once a reboot has been timed", func() {
		Expect(finish()).To(BeZero())
		f.timed("md-1")
		Expect(finish()).To(Equal(now.Add(3 * usual)))
	})
})

func BenchmarkFinish(b *testing.B) {
	f := newFleet().addDeployment("md", 5000)
	f.policy(spec{Windows: []string{"Mon-Fri 22:00-04:00 Europe/Berlin"}})
	f.timed("md-1")
	f.roll(passSpec{Order: rebootv1.OrderOldest})
	for b.Loop() {
		d := f.decide()
		d.Finish(d.Passes[0])
	}
}
