package report_test

import (
	"fmt"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

// lines words conditions as Type=Status/Reason.
func lines(conditions []metav1.Condition) []string {
	var all []string
	for _, c := range conditions {
		all = append(all, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return all
}

func message(conditions []metav1.Condition, kind string) string {
	GinkgoHelper()
	c := meta.FindStatusCondition(conditions, kind)
	Expect(c).NotTo(BeNil())
	return c.Message
}

func verdict(name string, outcome admission.Outcome) admission.Verdict {
	return admission.Verdict{Machine: &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}}, Outcome: outcome, Concerned: true, Wanted: "Asked for",
		Profile: &converge.Finding{}}
}

func sum(verdicts ...admission.Verdict) []metav1.Condition {
	pointers := make([]*admission.Verdict, len(verdicts))
	for i := range verdicts {
		pointers[i] = &verdicts[i]
	}
	return report.Deployment(pointers)
}

func unconcerned(name string) admission.Verdict {
	v := verdict(name, admission.None)
	v.Concerned = false
	return v
}

func waiting(name, reason string) admission.Verdict {
	v := verdict(name, admission.Wait)
	v.Obstacle = admission.Obstacle{Reason: reason, Message: "Because " + reason, Detail: "detail"}
	return v
}

func rebooting(name string, phase rebootv1.Phase) admission.Verdict {
	v := verdict(name, admission.Rebooting)
	v.Phase = phase
	return v
}

const (
	undetected = "BootUpToDate=Unknown/DetectionOff"
	required   = "BootUpToDate=False/RebootRequired"
	allowed    = "RebootAllowed=True/Allowed"
	inService  = "InService=True/InService"
)

var _ = Describe("A Machine's conditions", func() {
	DescribeTable("are", func(v admission.Verdict, want []string) {
		Expect(lines(report.Machine(v))).To(ConsistOf(want))
	},
		Entry("none if nothing concerns it", unconcerned("w1"), nil),
		Entry("without RebootAllowed if no reboot is wanted", verdict("w1", admission.None), []string{undetected, inService}),
		Entry("in service while it waits", waiting("w1", "Frozen"), []string{required, "RebootAllowed=False/Frozen", inService}),
		Entry("in service until its start is confirmed", verdict("w1", admission.Start), []string{required, allowed, inService}),
	)

	for _, phase := range []rebootv1.Phase{"Preparing", "Draining", "Rebooting", "Verifying", "Failed"} {
		It("say that it is out of service while "+string(phase), func() {
			conditions := report.Machine(rebooting("w1", phase))
			Expect(lines(conditions)).To(ConsistOf(required, allowed, "InService=False/"+string(phase)))
			Expect(message(conditions, "InService")).NotTo(BeEmpty())
		})
	}

	It("name the trigger and the obstacle, without the detail that changes", func() {
		conditions := report.Machine(waiting("w1", "Frozen"))
		Expect(message(conditions, "BootUpToDate")).To(Equal("Asked for"))
		Expect(message(conditions, "RebootAllowed")).To(Equal("Because Frozen"))
	})

	It("stay while our readiness gate needs them", func() {
		v := unconcerned("w1")
		marks.Shield(v.Machine)
		Expect(lines(report.Machine(v))).To(ContainElement(inService))
	})
})

var _ = Describe("Merging conditions", func() {
	theirs := metav1.Condition{Type: "Ready", Status: "True", Reason: "Ready"}
	var have []metav1.Condition
	BeforeEach(func() {
		var changed bool
		have, changed = report.Merge([]metav1.Condition{theirs}, report.Machine(waiting("w1", "Frozen")), 1)
		Expect(changed).To(BeTrue())
		for i := range have[1:] {
			have[i+1].LastTransitionTime = metav1.NewTime(now)
		}
	})

	It("asks for no write when only the generation differs", func() {
		merged, changed := report.Merge(have, report.Machine(waiting("w1", "Frozen")), 2)
		Expect(changed).To(BeFalse())
		Expect(merged).To(Equal(have))
	})

	It("keeps the transition time while the status stays, and leaves the old list alone", func() {
		before := slices.Clone(have)
		merged, changed := report.Merge(have, report.Machine(waiting("w1", "Held")), 2)
		Expect(changed).To(BeTrue())
		Expect(merged).To(ContainElement(metav1.Condition{
			Type: "RebootAllowed", Status: "False", Reason: "Held", Message: "Because Held", ObservedGeneration: 2, LastTransitionTime: metav1.NewTime(now),
		}))
		Expect(have).To(Equal(before))
	})

	It("removes ours and no others", func() {
		merged, changed := report.Merge(have, nil, 2)
		Expect(changed).To(BeTrue())
		Expect(merged).To(ConsistOf(theirs))
	})
})

var _ = Describe("A MachineDeployment's conditions", func() {

	It("are none if nothing concerns its Machines", func() {
		Expect(sum()).To(BeEmpty())
		Expect(sum(unconcerned("w1"))).To(BeEmpty())
	})

	It("leave out RebootAllowed if no reboot is wanted", func() {
		Expect(lines(sum(unconcerned("w1"), verdict("w2", admission.None)))).To(ConsistOf(undetected, inService))
	})

	It("count the Machines to reboot, and list those that wait by the order of their reasons", func() {
		conditions := sum(waiting("w1", "BudgetExhausted"), waiting("w2", "Held"), waiting("w3", "BudgetExhausted"), rebooting("w4", "Draining"), unconcerned("w5"))
		Expect(lines(conditions)).To(ConsistOf(required, "RebootAllowed=False/Held", "InService=False/Rebooting"))
		Expect(message(conditions, "BootUpToDate")).To(HavePrefix("4 of 5 "))
		Expect(message(conditions, "RebootAllowed")).To(Equal("* w2: Because Held; detail\n* w1, w3: Because BudgetExhausted; detail"))
		Expect(message(conditions, "InService")).To(HaveSuffix(": w4"))
	})

	It("do not change from one phase to the next", func() {
		Expect(sum(rebooting("w1", "Preparing"))).To(Equal(sum(rebooting("w1", "Verifying"))))
		Expect(lines(sum(rebooting("w1", "Preparing")))).To(ContainElement(allowed))
	})

	It("show a failure, however many others are under way", func() {
		var verdicts []admission.Verdict
		for i := range 9 {
			verdicts = append(verdicts, rebooting("w"+strconv.Itoa(i), "Draining"))
		}
		verdicts[7].Phase = rebootv1.PhaseFailed
		Expect(lines(sum(verdicts...))).To(ContainElement("InService=False/Failed"))
		Expect(message(sum(verdicts...), "InService")).To(ContainSubstring("w7"))
	})

	It("stay short for thousands of Machines", func() {
		var verdicts []admission.Verdict
		for i := range 5000 {
			verdicts = append(verdicts, waiting("w"+strconv.Itoa(i), "Frozen"))
		}
		Expect(message(sum(verdicts...), "RebootAllowed")).To(HaveSuffix(" and 4995 more: Because Frozen; detail"))
	})
})
