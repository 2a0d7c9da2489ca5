package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = DescribeTableSubtree("An order that no helper checks", func(method rebootv1.MethodType) {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.useMethod(method)
	})

	It("is taken back as soon as the new boot shows, however sick that is", func() {
		w.runUntil(ordered)
		w.hostBoots()
		w.kubeletReports()
		w.nodeGoesQuiet()
		w.settle()
		Expect(w.traces()).To(ConsistOf(allMarks))
	})

	It("stands no longer than the window", func() {
		w.now = windowEnd.Add(-time.Minute)
		w.runUntil(ordered)
		w.passTo(windowEnd.Add(-time.Second))
		Expect(w.delivery()).NotTo(BeNil())
		w.passTo(windowEnd)
		Expect(w.traces()).To(ConsistOf(allMarks))
	})

	DescribeTable("is taken back for good, and the slot kept until the old boot is heard from", func(event func(*world)) {
		w.runUntil(ordered)
		event(w)
		w.settle()
		Expect(w.delivery()).To(BeNil())
		w.mend()
		w.pass(20 * time.Minute)
		w.kubeletReports()
		w.passTo(dawn.Add(bootTimeout + time.Minute))
		Expect(w.traces()).To(ContainElements("grant", "shield"))
		w.kubeletReports()
		w.settle()
		Expect(w.traces()).To(BeEmpty())
		Expect(w.orders).To(HaveLen(1))
	},
		Entry("at its deadline", func(w *world) { w.passTo(w.orders[0].Deadline) }),
		Entry("on a hold", (*world).hold),
		Entry("when its policy is paused", func(w *world) { w.policy().Paused = true }),
		Entry("on a cancel", (*world).cancel),
		Entry("when its record is deleted", (*world).deleteRecord),
		Entry("on an uncordon", (*world).theyUncordon),
	)

	It("is seen through if the shutdown had begun when it was taken back", func() {
		w.runUntil(ordered)
		w.helperRuns()
		w.operatorBegins()
		w.cancel()
		w.pass(20 * time.Minute)
		Expect(w.traces()).To(ConsistOf(allMarks))
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.orders).To(HaveLen(1))
	})

	It("is given three times to someone who never acts, and then no more", func() {
		for range 3 {
			w.writes = nil
			w.skipToNextWindow()
			w.runUntil(ordered)
			w.orderIsIgnored()
			w.settle()
		}
		w.pass(72 * time.Hour)
		Expect(w.orders).To(HaveLen(3))
		Expect(w.says()).To(HavePrefix(rebootv1.TooManyFailuresReason))
		Expect(w.traces()).To(BeEmpty())
	})

	It("is not given if the method has become unusable during the drain", func() {
		w.runUntil(draining)
		w.methodRefusal = "the host is paused"
		w.pass(30 * time.Second)
		Expect(w.writes).NotTo(ContainElement(issued))
		Expect(w.traces()).To(BeEmpty())
	})

	It("is not given after a crash if the method has become unusable", func() {
		w.crashAtIssue = true
		w.runUntil(issued)
		w.methodRefusal = "the host is off"
		w.settle()
		w.mend()
		w.pass(time.Minute)
		Expect(w.orders).To(BeEmpty())
	})

	It("needs no kubelet", func() {
		w.nodeGoesQuiet()
		w.runUntil(succeeded)
		Expect(w.methods()).To(ConsistOf(string(method)))
	})

	It("is Failed, and not given again, if the node stays down", func() {
		w.runUntil(ordered)
		w.orderIsObeyed()
		w.nodeGoesQuiet()
		w.pass(bootTimeout + time.Hour)
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		Expect(w.traces()).To(ConsistOf(allMarks))
		Expect(w.orders).To(HaveLen(1))
	})
}, EntryDescription("%s"), Entry(nil, rebootv1.MethodExternal), Entry(nil, rebootv1.MethodMetal3))

var _ = Describe("An order on a BareMetalHost", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.useMethod(rebootv1.MethodMetal3)
		w.runUntil(ordered)
	})

	It("stays, once consumed, until the new boot shows, so that it is not repeated", func() {
		w.orderIsObeyed()
		w.hold()
		w.pass(bootTimeout - time.Minute)
		Expect(w.power).NotTo(BeNil())
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.writesAfter(ordered)).To(Equal([]string{retracted, verifying, verified, uncordoned, unshielded, released, succeeded}))
	})

	Describe("while the workload cluster cannot be read", func() {
		It("is still taken back at its deadline", func() {
			w.loseCluster()
			w.passTo(w.power.Deadline.Add(-time.Second))
			Expect(w.power).NotTo(BeNil())
			w.pass(10 * time.Second)
			Expect(w.traces()).To(ConsistOf(allMarks))
		})

		It("is neither repeated nor Failed if the power cycle is the cause", func() {
			w.orderIsObeyed()
			w.loseCluster()
			w.leap(2 * bootTimeout)
			w.hostBoots()
			w.mend()
			w.pass(time.Minute)
			w.kubeletReports()
			w.runUntil(succeeded)
			Expect(w.writes).NotTo(ContainElement(failed))
			Expect(w.orders).To(HaveLen(1))
		})

		It("is taken back on a cancel", func() {
			w.loseCluster()
			w.cancel()
			w.settle()
			Expect(w.power).To(BeNil())
		})

		It("does not stay to end a new boot that has been seen", func() {
			w.hostBoots()
			w.kubeletReports()
			w.runUntil(verifying)
			w.loseCluster()
			w.settle()
			Expect(w.power).To(BeNil())
		})
	})
})

var _ = Describe("A remedy for a hung node", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.onMetal3()
		w.now, w.unkillable = windowEnd.Add(time.Hour), true
		w.nodeGoesQuiet()
		w.sickly()
	})

	It("waits if only a pod could reboot it", func() {
		w.pass(time.Hour)
		Expect(w.says()).To(HavePrefix(rebootv1.MachineNotReadyReason))
		Expect(w.traces()).To(BeEmpty())
	})

	DescribeTable("power-cycles it within two minutes, at any hour, whatever pods remain", func(arrange func(*world)) {
		arrange(w)
		w.pass(2 * time.Minute)
		w.reboots()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.methods()).To(ConsistOf("Metal3"))
		Expect(w.traces()).To(BeEmpty())
	},
		Entry("by its own method", func(w *world) { w.record.Spec.Method = &rebootv1.MethodChoice{Type: rebootv1.MethodMetal3} }),
		Entry("by the policy's", func(w *world) { w.useMethod(rebootv1.MethodMetal3) }),
		Entry("by the fallback", (*world).allowFallback),
	)

	It("goes back to the gentler method if the kubelet returns during the drain", func() {
		w.allowFallback()
		w.runUntil(draining)
		w.kubeletReports()
		w.runUntil(ordered)
		Expect(w.methods()).To(ConsistOf("Signal"))
	})

	It("takes its order back if the Machine recovers first", func() {
		w.allowFallback()
		w.runUntil(ordered)
		w.kubeletReports()
		w.recovers()
		w.settle()
		Expect(w.power).To(BeNil())
	})

	It("is Failed, so that the Machine can be replaced, if Metal3 never acts", func() {
		w.allowFallback()
		w.pass(bootTimeout + 2*time.Minute)
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		Expect(w.orders).To(HaveLen(1))
		Expect(w.power).To(BeNil())
	})
})
