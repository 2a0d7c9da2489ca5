package admission_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

// failing returns the reasons of the checks that fail.
func (f *fleet) failing(machine string) []string {
	var reasons []string
	for _, check := range admission.Explain(f.Objects, machine, now) {
		if check.Blocks() {
			reasons = append(reasons, check.Reason)
		}
	}
	return slices.Compact(reasons)
}

var _ = Describe("An explanation", func() {
	It("has every check that fails, also for a Machine that nothing asks for", func() {
		f := newFleet().addDeployment("md", 2)
		Expect(admission.Explain(f.Objects, "md-1", now)).To(HaveEach(And(HaveField("Name", Not(BeEmpty())), HaveField("Blocks()", false))))
		f.policy(spec{Paused: true, Windows: []string{"Sun"}})
		f.sicken("md-2")
		Expect(f.failing("md-1")).To(Equal([]string{"Paused", "OutsideWindow", "BudgetExhausted"}))
		Expect(admission.Explain(f.Objects, "absent", now)).To(BeNil())
	})

	It("does not hold a Machine's own slot against it", func() {
		f := newFleet().addDeployment("md", 2)
		f.underWay("md-1", rebootv1.PhaseDraining)
		Expect(f.failing("md-1")).To(BeEmpty())
	})

	It("does not hold a later start against one that goes first", func() {
		f := newFleet().addDeployment("md", 2)
		f.request("md-1")
		f.request("md-2", rebootv1.OverrideBudget)
		Expect(f.starts()).To(HaveLen(2))
		Expect(f.failing("md-1")).To(BeEmpty())
	})

	It("begins with the verdict's reason, for any two obstacles", func() {
		for i, first := range obstacles {
			for _, second := range obstacles[i:] {
				f := newFleet().addControlPlane(3)
				f.request("cp-1")
				first.raise(f)
				second.raise(f)
				Expect(slices.Index(f.failing("cp-1"), first.reason)).To(BeZero(), "with %s", second.reason)
			}
		}
	})

	It("agrees with the verdict, in any fleet", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, s := NewWithT(t), drawSample(t)
			v := s.decide().Verdicts[rapid.IntRange(0, len(s.Machines)-1).Draw(t, "machine")]
			if v.Outcome == admission.Start || v.Outcome == admission.Wait {
				g.Expect(append(s.failing(v.Machine.Name), "")[0]).To(Equal(v.Reason))
			}
		})
	})
})
