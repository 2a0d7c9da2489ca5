package main_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// pass adds a RollingReboot whose spec is the given YAML. With no phase, it is one as a person writes it.
func (f *fleet) pass(name string, phase rebootv1.RollingPhase, spec string) {
	GinkgoHelper()
	p := &rebootv1.RollingReboot{TypeMeta: ourType("RollingReboot")}
	p.Namespace, p.Name = f.namespace, name
	if phase != "" {
		p.ObjectMeta = f.meta(name)
		p.CreationTimestamp, p.Labels[rebootv1.PhaseLabel] = ago(time.Hour), string(phase)
	}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec)).To(Succeed())
	f.extras = append(f.extras, p)
}

// starts gives each Machine's expected start.
func starts(verdicts []verdict) map[string]string {
	found := map[string]string{}
	for _, v := range verdicts {
		if v.Forecast.Start != "" {
			found[v.Name] = strings.TrimSuffix(strings.TrimPrefix(v.Forecast.Start, "2027-03-"), ":00Z")
		}
	}
	return found
}

var _ = Describe("plan, with RollingReboots", func() {
	const overWorkers = "target: {kind: md, name: md-0}"
	var f *fleet
	BeforeEach(func() { f = newFleet("shop", "prod") })

	DescribeTable("shows what one would do",
		func(phase rebootv1.RollingPhase, spec string, want summary) {
			f.pass("fix", phase, spec)
			Expect(summarize(plan(f.String()))).To(Equal(want))
		},
		Entry("as written", rebootv1.RollingPhase(""), overWorkers, oneStarts),
		Entry("while it runs", rebootv1.RollingRunning, overWorkers, oneStarts),
		Entry("over a control plane", rebootv1.RollingPhase(""), "target: {kind: TalosControlPlane, name: cp}", summary{"Start": "cp1", "ControlPlaneUnsafe": "cp2 cp3"}),
		Entry("with its choices in any case", rebootv1.RollingPhase(""), overWorkers+", override: [budget]", summary{"Start": "w1 w2 w3 w4 w5 w6"}),
		Entry("while paused", rebootv1.RollingPhase(""), overWorkers+", paused: true", summary{"Paused": "w1 w2 w3 w4 w5 w6"}),
		Entry("once cancelled", rebootv1.RollingPhase(""), overWorkers+", cancel: true", summary{}),
		Entry("once finished", rebootv1.RollingSucceeded, overWorkers, summary{}),
	)

	It("foretells the turns of one that begins later", func() {
		f.pass("fix", "", overWorkers+`, bootedBefore: "2027-03-27T00:00:00Z"`)
		verdicts := plan(f.String(), "--forecast")
		Expect(summarize(verdicts)).To(Equal(summary{"Scheduled": "w1 w2 w3 w4 w5 w6"}))
		Expect(starts(verdicts)).To(And(HaveKeyWithValue("w1", "27T00:00"), HaveKeyWithValue("w6", "27T00:50")))
	})

	It("keeps one waiting that the manager has queued", func() {
		f.pass("first", rebootv1.RollingRunning, overWorkers)
		f.pass("second", rebootv1.RollingPending, "target: {kind: Cluster, name: prod}")
		Expect(summarize(plan(f.String()))).To(And(HaveKeyWithValue("Start", "w1"), HaveKeyWithValue("Queued", "cp1 cp2 cp3")))
	})

	It("spreads a supposed request over the windows", func() {
		f.policy(`windows: ["Sat,Sun 01:00-02:00"]`)
		args := []string{"--if-requested", "md/md-0", "--assume", "25m"}
		verdicts := plan(f.String(), args...)
		Expect(starts(verdicts)).To(Equal(map[string]string{
			"w1": "27T01:00", "w2": "27T01:25", "w3": "28T01:00", "w4": "28T01:25", "w5": "2027-04-03T01:00", "w6": "2027-04-03T01:25"}))
		Expect(verdicts).To(ContainElement(And(HaveField("Name", "w4"), HaveField("Forecast.Window.Start", "2027-03-28T01:00:00Z"))))
		Expect(run(f.String(), append([]string{"plan", "-f", "-", "--at", "2027-03-26T00:00:00Z"}, args...)...)).To(printed(And(
			MatchRegexp(`REASON +START +WINDOW +MESSAGE\n`), MatchRegexp(`w4 +Wait +OutsideWindow +~2027-03-28T01:25:00Z +Mar28-01:00\.\.Mar28-02:00 `))))
		Expect(summarize(plan(f.String(), "--if-requested", "W3", "--override", "window"))).To(Equal(summary{"Start": "w3"}))
		Expect(summarize(plan(f.String(), "--if-requested", "clusters"))).To(Equal(summary{"OutsideWindow": "cp1 cp2 cp3 w1 w2 w3 w4 w5 w6"}))
	})

	It("warns of one whose target is not there", func() {
		f.pass("fix", "", "target: {kind: md, name: md-9}")
		Expect(run(f.String(), "plan", "-f", "-").Stderr).To(ContainSubstring(`RollingReboot shop/fix has no effect: the input has no Machine of md "md-9"`))
	})

	DescribeTable("refuses one that is wrong",
		func(spec, cause string) {
			f.pass("fix", "", spec)
			Expect(run(f.String(), "plan", "-f", "-")).To(refused(cause))
		},
		Entry(nil, "target: {kind: Machine, name: w1}", "spec.target.kind"),
		Entry(nil, overWorkers+", order: Random", `spec.order is "Random"`),
		Entry(nil, overWorkers+", canary: {count: 0}", "spec.canary"),
		Entry(nil, overWorkers+", untilKernel: latest", "spec.untilKernel"),
	)
})
