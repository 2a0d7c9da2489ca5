package admission_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Requests", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet().addDeployment("md", 3) })

	It("concern no Machine that nothing names or selects", func() {
		Expect(f.decide().Verdicts).To(HaveEach(And(be(admission.None), HaveField("Concerned", false))))
		f.policy(spec{})
		Expect(f.decide().Verdicts).To(HaveEach(And(be(admission.None), HaveField("Concerned", true))))
	})

	It("go by the longest wait, and pass over one that cannot go", func() {
		f.request("md-3")
		f.request("md-2")
		f.request("md-1")
		Expect(f.starts()).To(Equal(machines{"md-3"}))
		annotate(f.machine("md-3"), rebootv1.HoldAnnotation, "")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
	})

	It("go by the stored place in the queue, which an undo changes and a move does not", func() {
		stored.Progress{QueuedAt: now}.WriteTo(f.request("md-1"))
		f.request("md-2")
		stored.Progress{QueuedAt: longAgo}.WriteTo(f.request("md-3"))
		Expect(f.decide().Requests).To(HaveExactElements(
			HaveField("Machine.Name", "md-3"), HaveField("Machine.Name", "md-2"), HaveField("Machine.Name", "md-1")))
	})

	It("put one that is not stored yet last", func() {
		f.request("md-1").CreationTimestamp = metav1.Time{}
		f.request("md-2")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
	})

	It("for one Machine take one slot", func() {
		f.limit("2")
		f.request("md-1")
		f.request("md-1")
		f.request("md-2")
		Expect(f.decide().Requests).To(HaveExactElements(
			HaveField("Outcome", admission.Start), HaveField("Outcome", admission.Rebooting), HaveField("Outcome", admission.Start)))
	})

	It("for one Machine are not held up by one that cannot go", func() {
		f.policy(spec{Windows: []string{"Sun"}})
		f.request("md-1")
		f.request("md-1", rebootv1.OverrideWindow).Spec.Reason = "kernel fix"
		Expect(f.verdict("md-1")).To(be(admission.Start))
		Expect(f.verdict("md-1").Wanted).To(ContainSubstring("request-2: kernel fix"))
	})

	DescribeTable("ask for nothing", func(edit func(*rebootv1.MachineReboot)) {
		edit(f.request("md-1"))
		Expect(f.verdict("md-1")).To(be(admission.None))
		Expect(f.decide().Requests).To(BeEmpty())
	},
		Entry("once the boot has ended", func(r *rebootv1.MachineReboot) { r.Spec.BootID = "earlier" }),
		Entry("once cancelled", func(r *rebootv1.MachineReboot) { r.Spec.Cancel = true }),
		Entry("once deleted", func(r *rebootv1.MachineReboot) { r.DeletionTimestamp = new(metav1.NewTime(now)) }),
		Entry("if finished by their label", func(r *rebootv1.MachineReboot) { r.Labels = map[string]string{rebootv1.PhaseLabel: "Succeeded"} }),
		Entry("if their trigger is gone", func(r *rebootv1.MachineReboot) {
			stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: anHourAgo}.WriteTo(r)
		}),
		Entry("for a Machine that does not exist", func(r *rebootv1.MachineReboot) { r.Spec.MachineName = "gone" }),
	)

	It("show their phase while under way", func() {
		f.underWay("md-1", rebootv1.PhaseFailed)
		Expect(f.verdict("md-1")).To(And(be(admission.Rebooting), HaveField("Phase", rebootv1.PhaseFailed)))
	})

	It("show the same phase in any order, if a restore leaves two under way without a grant", func() {
		f.underWay("md-1", rebootv1.PhaseDraining)
		f.underWay("md-1", rebootv1.PhaseFailed)
		marks.Release(f.machine("md-1"))
		before := summary(f.verdict("md-1"))
		slices.Reverse(f.Reboots)
		Expect(summary(f.verdict("md-1"))).To(Equal(before))
	})
})

var _ = Describe("requested-at", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet().addDeployment("md", 2) })

	DescribeTable("asks for the Machines below it", func(object func() metav1.Object, names machines) {
		f.addControlPlane(1).addPool("pool", 1)
		trigger(object(), anHourAgo)
		var asked machines
		for _, r := range f.decide().Requests {
			Expect(r.Origin.At).To(Equal(anHourAgo))
			asked = append(asked, r.Machine.Name)
		}
		Expect(asked).To(ConsistOf(names))
	},
		Entry("on a Machine", func() metav1.Object { return f.machine("md-2") }, machines{"md-2"}),
		Entry("on a MachineDeployment", func() metav1.Object { return f.md() }, machines{"md-1", "md-2"}),
		Entry("on a MachinePool", func() metav1.Object { return &f.MachinePools[0] }, machines{"pool-1"}),
		Entry("on the control plane", func() metav1.Object { return f.ControlPlane }, machines{"cp-1"}),
		Entry("on the Cluster", func() metav1.Object { return f.Cluster }, machines{"cp-1", "md-1", "md-2", "pool-1"}),
	)

	lastBoot := func(b stored.LastBoot) func() { return func() { stored.AdvanceLastBoot(f.machine("md-1"), b) } }
	justNow, before := metav1.NewTime(now), anHourAgo.Add(-time.Second)

	DescribeTable("of an hour ago", func(arrange func(), outcome admission.Outcome) {
		trigger(f.machine("md-1"), anHourAgo)
		arrange()
		Expect(f.verdict("md-1")).To(be(outcome))
	},
		Entry("spares a Node that has joined since", func() { f.node("md-1").CreationTimestamp = justNow }, admission.None),
		Entry("spares a Machine that has no Node yet", func() { f.loseNode("md-1") }, admission.None),
		Entry("spares a Machine rebooted since", lastBoot(stored.LastBoot{After: anHourAgo}), admission.None),
		Entry("asks a Machine rebooted before", lastBoot(stored.LastBoot{After: before}), admission.Start),
		Entry("stays cancelled", lastBoot(stored.LastBoot{Cancelled: anHourAgo}), admission.None),
		Entry("asks again after an older one was cancelled", lastBoot(stored.LastBoot{Cancelled: before}), admission.Start),
		Entry("goes by the Node's age, since a move resets the Machine's", func() { f.machine("md-1").CreationTimestamp = justNow }, admission.Start),
		Entry("goes by the Machine's age without Nodes", func() { f.withoutNodes(); f.machine("md-1").CreationTimestamp = justNow }, admission.None),
		Entry("is not hidden by a later one that has yet to pass", func() { trigger(f.Cluster, now.Add(time.Hour)) }, admission.Start),
		Entry("is not hidden by an older one that is answered", func() { trigger(f.md(), before); f.finish("md-2"); lastBoot(stored.LastBoot{After: before})() }, admission.Start),
		Entry("waits if the Machine's past is damaged", func() { annotate(f.machine("md-1"), rebootv1.LastBootAnnotation, "{") }, admission.Wait),
	)

	It("asks from its very instant, and not before", func() {
		trigger(f.md(), now.Add(time.Second))
		Expect(f.starts()).To(BeEmpty())
		trigger(f.md(), now)
		Expect(f.starts()).To(HaveLen(1))
	})

	It("asks once while it has a record", func() {
		trigger(f.machine("md-1"), anHourAgo)
		stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: anHourAgo}.WriteTo(f.request("md-1"))
		Expect(f.decide().Requests).To(ConsistOf(HaveField("Record.Name", "request-1")))
	})

	It("shows a value that cannot be read, and withdraws nothing over it", func() {
		annotate(f.md(), rebootv1.RequestedAtAnnotation, "2027-03-01 09:30")
		record := f.request("md-1")
		stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: anHourAgo}.WriteTo(record)
		Expect(f.decide().Verdicts).To(HaveEach(waitAs("InvalidPolicy", "MachineDeployment md", "no zone")))
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(BeFalse())
	})
})
