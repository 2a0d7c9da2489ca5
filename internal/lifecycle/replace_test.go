package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

var _ = Describe("A replacement", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.rolled(rebootv1.ActionReplace)
	})
	expectReplaced := func() {
		GinkgoHelper()
		Expect(w.machine.DeletionTimestamp).NotTo(BeNil())
		w.settle()
		w.machine = nil
		w.runHooks()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.says()).To(HavePrefix(rebootv1.ReplacedReason))
		Expect(w.methods()).To(ConsistOf("Replace"))
		Expect(w.traces()).To(ConsistOf("cordon"))
	}
	expectKept := func(phase rebootv1.Phase) {
		GinkgoHelper()
		Expect(w.phase()).To(Equal(phase))
		Expect(w.machine.DeletionTimestamp).To(BeNil())
		Expect(w.traces()).To(BeEmpty())
	}
	stops := []TableEntry{
		Entry("on a cancel", (*world).cancel, rebootv1.PhaseCancelled),
		Entry("when the pass is cancelled", (*world).cancelPass, rebootv1.PhaseCancelled),
		Entry("when the pass is gone", (*world).losePass, rebootv1.PhaseCancelled),
		Entry("when the pass is paused", (*world).pausePass, rebootv1.PhasePending),
		Entry("under a hold", (*world).hold, rebootv1.PhasePending),
		Entry("outside the window", func(w *world) { w.now = windowEnd }, rebootv1.PhasePending),
		Entry("when nothing would replace it", func(w *world) { w.methodRefusal = "MachineSet md-1 is paused" }, rebootv1.PhasePending),
	}

	It("deletes the drained Machine, and holds its slot for as long as that takes", func() {
		w.runUntil(ordered)
		Expect(w.writes).To(Equal([]string{granted, started, shielded, cordoned, draining, evicted, issued, ordered}))
		w.pass(72 * time.Hour)
		Expect(w.traces()).To(ConsistOf(allMarks))
		expectReplaced()
		Expect(w.record.Status).To(And(HaveField("Method", "Replace"), HaveField("NewBootID", ""), HaveField("KernelAfter", "")))
	})

	DescribeTable("runs every hook but postBoot", func(slow bool) {
		w.addHooks()
		if w.runUntil(ordered); slow {
			w.runHooks()
			Expect(w.hooksRun()).To(ContainElement("cleanup"))
		}
		expectReplaced()
		Expect(w.hooksRun()).To(Equal([]string{"preDrain", "postDrain", "cleanup"}))
	}, EntryDescription("the deletion is slow: %t"), Entry(nil, true), Entry(nil, false))

	DescribeTable("is finished by the side that a move reaches", func(write string) {
		w.runUntil(write)
		w.move()
		w.runUntil(ordered)
		expectReplaced()
	}, after(append(beforeNoReturn[1:], ordered)...))

	DescribeTable("is undone before the point of no return", func(event func(*world), phase rebootv1.Phase) {
		w.runUntil(evicted)
		event(w)
		w.pass(time.Second)
		expectKept(phase)
		Expect(w.writes).NotTo(ContainElement(issued))
	}, stops)

	DescribeTable("does not make up for a delete that a crash has lost", func(event func(*world), phase rebootv1.Phase) {
		w.crashAtIssue = true
		w.runUntil(issued)
		event(w)
		w.pass(signalTimeout + time.Second)
		expectKept(phase)
	}, stops)

	DescribeTable("is seen through after the delete", func(event func(*world), _ rebootv1.Phase) {
		w.runUntil(ordered)
		event(w)
		w.pass(time.Hour)
		Expect(w.traces()).To(ConsistOf(allMarks))
		// Whatever has become of the pass, the world must know that this was its doing.
		w.passes = []rebootv1.RollingReboot{{Spec: rebootv1.RollingRebootSpec{Action: rebootv1.ActionReplace}}}
		expectReplaced()
	}, stops)

	It("tries a refused delete again until its deadline", func() {
		w.orderRefusal = "denied by a webhook"
		w.pass(signalTimeout - time.Minute)
		w.mend()
		w.pass(time.Minute)
		expectReplaced()
	})

	It("hands the Machine back if the delete stays refused, and gives up after three attempts", func() {
		w.orderRefusal = "denied by a webhook"
		w.allowFallback()
		w.pass(signalTimeout + 30*time.Second)
		expectKept(rebootv1.PhasePending)
		w.pass(time.Hour)
		expectKept(rebootv1.PhasePending)
		Expect(w.says()).To(HavePrefix(rebootv1.TooManyFailuresReason))
	})

	It("takes no credit for a Machine that someone else deletes", func() {
		w.blockDrain()
		w.settle()
		w.machine = nil
		w.settle()
		Expect(w.says()).To(HavePrefix(rebootv1.MachineGoneReason))
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
	})

	It("is still wanted after the node has merely rebooted", func() {
		w.runUntil(draining)
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		expectKept(rebootv1.PhaseSucceeded)
		Expect(w.stillAsking()).To(ConsistOf(rebootv1.TriggerRollingReboot))
	})

	It("cannot be had by naming it as a request's method", func() {
		w.losePass()
		w.ask("mine", oldBoot)
		w.record.Spec.Method = &rebootv1.MethodChoice{Type: rules.MethodReplace}
		w.runUntil(ordered)
		Expect(w.methods()).To(ConsistOf("Signal"))
	})
})
