package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A simulated reboot", func() {
	const simulatedBoot = oldBoot + "+simulated-1"
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.useMethod(rebootv1.MethodSimulate)
	})
	finish := func() {
		w.runUntil(succeeded)
		w.settle()
	}

	It("says that it was one, and answers its trigger", func() {
		w.triggered()
		finish()
		Expect(w.says()).To(HavePrefix(rebootv1.SimulatedReason))
		Expect(w.record.Status).To(And(HaveField("NewBootID", simulatedBoot), HaveField("KernelAfter", w.record.Status.KernelBefore)))
		Expect(w.node.Status.NodeInfo.BootID).To(Equal(oldBoot))
		Expect(w.stillAsking()).To(BeEmpty())
	})

	It("ends the boot for other records too, which say so", func() {
		finish()
		w.ask("other", oldBoot)
		finish()
		Expect(w.says()).To(HavePrefix(rebootv1.SimulatedReason))
		Expect(w.record.Status.Simulated).To(BeTrue())
		Expect(w.orders).To(HaveLen(1))
	})

	It("can be followed by another, which an old record does not undo", func() {
		w.runUntil(verifying)
		restore := w.backUp()
		finish()
		w.ask("second", simulatedBoot)
		finish()
		Expect(w.record.Status.NewBootID).To(Equal(oldBoot + "+simulated-2"))
		restore()
		finish()
		Expect(stored.BootOf(w.machine, w.node)).To(Equal(oldBoot + "+simulated-2"))
		Expect(w.orders).To(HaveExactElements(HaveField("BootID", oldBoot), HaveField("BootID", simulatedBoot)))
	})

	DescribeTable("can be followed by a real boot", func(event func()) {
		finish()
		w.useMethod(rebootv1.MethodSignal)
		w.ask("real", simulatedBoot)
		event()
		finish()
		Expect(w.says()).To(HavePrefix("Succeeded"))
		Expect(w.record.Status).To(And(HaveField("NewBootID", "boot-1"), HaveField("Simulated", false)))
		Expect(stored.BootOf(w.machine, w.node)).To(Equal("boot-1"))
	},
		Entry("that is ordered", func() {}),
		Entry("that comes by itself", func() { w.hostBoots(); w.kubeletReports() }),
	)

	It("needs the helper's word", func() {
		w.runUntil(ordered)
		w.orderIsIgnored()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhasePending))
		Expect(stored.BootOf(w.machine, w.node)).To(Equal(oldBoot))
	})

	It("cannot be claimed by a pod that was to reboot in earnest", func() {
		w.useMethod(rebootv1.MethodSignal)
		w.runUntil(ordered)
		w.pod.Simulated = true
		w.pass(time.Minute)
		Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
	})

	It("waits for a Node that has gone after the helper's word", func() {
		w.runUntil(ordered)
		w.helperRuns()
		w.nodeIsDeleted()
		w.pass(time.Minute)
		w.kubeletReports()
		finish()
		Expect(w.traces()).To(BeEmpty())
	})
})
