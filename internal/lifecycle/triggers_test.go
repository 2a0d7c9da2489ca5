package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = DescribeTableSubtree("Of three triggers that ask at once, the record", func(kind string, others []string) {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.triggered()
		w.rolled(rebootv1.ActionReboot)
		w.detected()
		w.recordTrigger(kind)
		// The world holds one record, which must therefore be first in the queue.
		progress := w.progress()
		progress.QueuedAt = dawn.Add(-time.Hour)
		progress.WriteTo(w.record)
	})

	It("answers all with its reboot", func() {
		w.runUntil(succeeded)
		w.needGoes()
		w.settle()
		Expect(w.record.Status.Trigger).To(Equal(kind))
		Expect(w.stillAsking()).To(BeEmpty())
	})

	DescribeTable("answers only its own", func(giveUp func()) {
		giveUp()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		w.detectorActs()
		Expect(w.stillAsking()).To(ConsistOf(others))
	},
		Entry("when it is cancelled in the queue", func() { w.cancel() }),
		Entry("when it is deleted in the drain", func() { w.runUntil(draining); w.deleteRecord() }),
		Entry("when its failure is deleted", func() {
			w.runUntil(ordered)
			w.nodeGoesQuiet()
			w.pass(bootTimeout)
			w.deleteRecord()
		}),
		Entry("through a stand-in", func() {
			w.runUntil(draining)
			w.record = lifecycle.NewStandIn(w.cluster, w.record.Name, "w1", oldBoot, w.decideWithoutRecords().Verdicts[0].Origins, w.now)
		}),
	)

	It("can give its cancel again to a Machine that has lost it", func() {
		w.cancel()
		w.settle()
		w.unannotate(rebootv1.LastBootAnnotation)
		Expect(w.stillAsking()).To(HaveLen(3))
		answer, answered := lifecycle.AnswerOf(w.record)
		Expect(answered).To(BeTrue())
		stored.AdvanceLastBoot(w.machine, answer)
		Expect(w.stillAsking()).To(ConsistOf(others))
	})
},
	Entry("of requested-at", rebootv1.TriggerRequestedAt, []string{rebootv1.TriggerDetection, rebootv1.TriggerRollingReboot}),
	Entry("of detection", rebootv1.TriggerDetection, []string{rebootv1.TriggerRequestedAt, rebootv1.TriggerRollingReboot}),
	Entry("of the pass", rebootv1.TriggerRollingReboot, []string{rebootv1.TriggerRequestedAt, rebootv1.TriggerDetection}),
)

var _ = Describe("A trigger that stops asking", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	expectWithdrawn := func(words string) {
		GinkgoHelper()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		Expect(w.says()).To(And(HavePrefix(rebootv1.WithdrawnReason), ContainSubstring(words)))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.machine.Annotations).NotTo(HaveKey(rebootv1.LastBootAnnotation), "nobody cancelled, so it may ask again")
	}

	Describe("detection", func() {
		BeforeEach(func() { w.detected() })

		It("withdraws a request that waits when the need goes", func() {
			w.needGoes()
			expectWithdrawn("Detection")
		})

		It("goes on if the need goes after the start, since the drain may hide it", func() {
			w.runUntil(draining)
			w.needGoes()
			w.runUntil(succeeded)
			Expect(w.orders).To(HaveLen(1))
		})

		DescribeTable("is undone if the policy no longer lets it reboot", func(change func()) {
			w.runUntil(draining)
			change()
			expectWithdrawn("Detection")
		},
			Entry("under DetectOnly", func() { w.policy().Detection.Mode = rebootv1.DetectOnly }),
			Entry("with detection off", func() { w.policy().Detection = nil }),
		)
	})

	Describe("a pass", func() {
		BeforeEach(func() { w.rolled(rebootv1.ActionReboot) })

		DescribeTable("undoes its reboot when it is cancelled", func(write string) {
			w.runUntil(write)
			w.cancelPass()
			expectWithdrawn("RollingReboot patch")
		}, after(beforeNoReturn[1:]...))

		DescribeTable("sees its reboot through past the point of no return", func(write string) {
			w.runUntil(write)
			w.losePass()
			w.runUntil(succeeded)
			Expect(w.traces()).To(BeEmpty())
		}, after(pastNoReturn...))

		It("undoes its reboot when it is paused, and goes on when resumed", func() {
			w.runUntil(draining)
			w.pausePass()
			w.pass(time.Minute)
			Expect(w.says()).To(HavePrefix(rebootv1.PausedReason))
			Expect(w.traces()).To(BeEmpty())
			w.resumePass()
			w.runUntil(succeeded)
		})

		It("does not leave a reboot that it only simulated to the policy's method", func() {
			w.machine.Spec.ProviderID, w.node.Spec.ProviderID = "kind://w1", "kind://w1"
			w.passes[0].Spec.Method = &rebootv1.MethodChoice{Type: rebootv1.MethodSimulate}
			w.runUntil(ordered)
			w.losePass()
			w.runUntil(succeeded)
			Expect(w.methods()).To(ConsistOf("Simulate"))
		})
	})
})

var _ = Describe("A finished record", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	It("keeps who asked, each step's time and both kernels, even through a move", func() {
		w.rolled(rebootv1.ActionReboot)
		times := make([]*metav1.Time, 0, 6)
		for _, write := range []string{started, draining, issued, verifying, verified, succeeded} {
			w.now = w.now.Add(time.Minute)
			w.runUntil(write)
			times = append(times, new(metav1.NewTime(w.now)))
		}
		w.move()
		w.settle()
		status := w.record.Status
		Expect([]*metav1.Time{status.StartedAt, status.DrainingAt, status.IssuedAt, status.BootedAt, status.VerifiedAt, status.FinishedAt}).To(Equal(times))
		Expect(status).To(And(HaveField("KernelBefore", "6.1.0"), HaveField("KernelAfter", "6.1.1"), HaveField("Trigger", rebootv1.TriggerRollingReboot)))
		Expect(w.record.Spec.RequestedBy).To(Equal("operator"))
	})

	DescribeTable("has both kernels if the boot ended without its help", func(arrange func()) {
		arrange()
		w.hold()
		w.settle()
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.record.Status).To(And(HaveField("KernelBefore", "6.1.0"), HaveField("KernelAfter", "6.1.1"), HaveField("Method", "")))
	},
		Entry("for a trigger", func() { w.triggered() }),
		Entry("for a person", func() {}),
	)

	It("has no kernel after, and no method, if it was cancelled in the drain", func() {
		w.runUntil(draining)
		w.cancel()
		w.settle()
		Expect(w.record.Status).To(And(HaveField("KernelBefore", "6.1.0"), HaveField("KernelAfter", ""), HaveField("Method", "")))
	})
})
