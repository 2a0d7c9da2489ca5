package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = Describe("Past the point of no return", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	Describe("a pod that was lost in a crash", func() {
		BeforeEach(func() {
			w.crashAtIssue = true
			w.runUntil(issued)
		})

		It("is created with the stored deadline", func() {
			deadline := w.progress().Attempt.Deadline
			w.now = w.now.Add(time.Minute)
			w.runUntil(succeeded)
			Expect(w.orders).To(ConsistOf(HaveField("Deadline", deadline)))
		})

		DescribeTable("is not created, and the slot is kept", func(event func(*world)) {
			event(w)
			w.pass(10 * time.Minute)
			Expect(w.orders).To(BeEmpty())
			Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
			Expect(w.traces()).To(ContainElements("grant", "shield"))
		},
			Entry("after the deadline", func(w *world) { w.now = w.progress().Attempt.Deadline }),
			Entry("after a cancel", (*world).cancel),
			Entry("under a hold", (*world).hold),
			Entry("on an uncordoned Node", (*world).theyUncordon),
			Entry("once a pod has landed", func(w *world) { w.occupied = true }),
		)
	})

	Describe("an order that does not fire", func() {
		BeforeEach(func() { w.runUntil(ordered) })
		expectUndone := func(phase rebootv1.Phase) {
			GinkgoHelper()
			Expect(w.phase()).To(Equal(phase))
			Expect(w.traces()).To(BeEmpty())
		}

		It("is undone on the helper's word, but not before the deadline", func() {
			deadline := w.pod.Order.Deadline
			Expect(deadline).To(BeTemporally("~", w.now.Add(signalTimeout), time.Second))
			w.helperDeclines("operation not permitted")
			w.passTo(deadline.Add(-time.Second))
			Expect(w.traces()).To(ContainElements(allMarks))
			w.passTo(deadline)
			expectUndone(rebootv1.PhasePending)
			Expect(w.says()).To(And(HavePrefix(rebootv1.MethodUnavailableReason), ContainSubstring("operation not permitted")))
			Expect(w.writesAfter("record undo")[:2]).To(Equal([]string{retracted, uncordoned}))
		})

		It("is not undone on the word of a second pod, since the first may have fired", func() {
			w.helperRuns()
			w.pod = nil
			w.settle()
			w.helperDeclines("Expired")
			w.pass(2 * signalTimeout)
			Expect(w.orders).To(HaveLen(2))
			Expect(w.traces()).To(ContainElements(allMarks))
		})

		It("is undone without a word only on a heartbeat later than the boot timeout", func() {
			w.pod.Trouble = "the node cannot pull the image"
			w.pass(bootTimeout - time.Second)
			Expect(w.says()).To(ContainSubstring("cannot pull the image"))
			w.kubeletReports()
			w.pass(time.Minute)
			Expect(w.traces()).To(ConsistOf(allMarks))
			w.kubeletReports()
			w.settle()
			expectUndone(rebootv1.PhasePending)
			Expect(w.says()).To(ContainSubstring("cannot pull the image"))
		})

		It("is withdrawn when someone uncordons the Node", func() {
			w.theyUncordon()
			w.settle()
			Expect(w.pod).To(BeNil())
			Expect(w.traces()).To(ContainElements("grant", "shield"))
		})

		It("is tried three times, and then no more", func() {
			for range 3 {
				Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
				w.helperDeclines("operation not permitted")
				w.passTo(w.pod.Order.Deadline)
				w.passTo(w.progress().NotBefore.Add(time.Second))
			}
			w.pass(72 * time.Hour)
			expectUndone(rebootv1.PhasePending)
			Expect(w.orders).To(HaveLen(3))
			Expect(w.says()).To(HavePrefix(rebootv1.TooManyFailuresReason))
		})

		It("is not tried again on a node that can never obey", func() {
			w.helperDeclines("NotSystemd")
			w.pass(72 * time.Hour)
			expectUndone(rebootv1.PhasePending)
			Expect(w.orders).To(HaveLen(1))
			Expect(w.says()).To(HavePrefix(rebootv1.MethodUnavailableReason))
		})

		It("is not tried again after a cancel", func() {
			w.cancel()
			w.helperDeclines("Expired")
			w.pass(time.Hour)
			expectUndone(rebootv1.PhaseCancelled)
		})
	})

	Describe("a node that does not come back", func() {
		BeforeEach(func() {
			w.triggered()
			w.runUntil(ordered)
			w.helperRuns()
		})
		fail := func() {
			GinkgoHelper()
			w.nodeGoesQuiet()
			w.pass(bootTimeout)
			Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		}

		It("is Failed at the boot timeout, and keeps its slot, shield and cordon however long it takes", func() {
			fail()
			Expect(w.events).To(ContainElement(And(HaveField("Warning", true), HaveField("Reason", "Failed"))))
			w.now = w.now.AddDate(1, 0, 0)
			w.settle()
			Expect(w.says()).To(HavePrefix(rebootv1.BootTimeoutReason))
			Expect(w.traces()).To(ConsistOf(allMarks))
		})

		DescribeTable("is Failed too", func(event func(*world)) {
			event(w)
			w.pass(bootTimeout - time.Second)
			Expect(w.phase()).NotTo(Equal(rebootv1.PhaseFailed))
			w.pass(10 * time.Minute)
			Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
			Expect(w.traces()).To(ContainElements("grant", "shield", "gate"))
		},
			Entry("if its Node goes on looking Ready", func(*world) {}),
			Entry("if its Node is deleted", (*world).nodeIsDeleted),
			Entry("if it boots and is never Ready", func(w *world) { w.hostBoots(); w.kubeletReports(); w.nodeGoesQuiet() }),
		)

		It("is not Failed while the workload cluster cannot be read", func() {
			w.loseCluster()
			w.pass(2 * bootTimeout)
			Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
			Expect(w.says()).To(HavePrefix(rebootv1.ClusterUnreachableReason))
		})

		It("is verified and handed back if it returns late, at any hour", func() {
			fail()
			w.passTo(windowEnd.Add(time.Hour))
			w.hostBoots()
			w.kubeletReports()
			w.settle()
			Expect(w.writesAfter("record Failed")).To(Equal([]string{verifying, verified, uncordoned, unshielded, released, succeeded}))
		})

		It("keeps its slot after spec.cancel", func() {
			fail()
			w.cancel()
			w.pass(time.Hour)
			Expect(w.traces()).To(ConsistOf(allMarks))
		})

		It("is left cordoned, with none of our marks, if a person deletes the record", func() {
			fail()
			w.deleteRecord()
			w.settle()
			Expect(w.recordGone()).To(BeTrue())
			Expect(w.traces()).To(ConsistOf("cordon"))
			Expect(w.outcomeWithoutRecords()).To(Equal(admission.None))
		})

		It("frees its slot once the Machine is gone", func() {
			fail()
			w.machine = nil
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
			Expect(w.says()).To(HavePrefix(rebootv1.MachineGoneReason))
		})
	})
})
