package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A moved Machine whose Node Cluster API has yet to find again", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	moveAfter := func(write string) {
		w.runUntil(write)
		w.move()
		w.clusterAPILags = true
	}

	DescribeTable("keeps its reboot where it was, and then goes on", func(write string) {
		moveAfter(write)
		phase, traces := w.phase(), w.traces()
		w.pass(10 * time.Second)
		Expect(w.phase()).To(Equal(phase))
		Expect(w.traces()).To(Equal(traces))
		Expect(w.says()).To(ContainSubstring("Waiting for Cluster API"))

		w.clusterAPILags = false
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(undone))
		Expect(w.orders).To(HaveLen(1))
	}, after(shielded, cordoned, draining, evicted))

	It("gets the order that a crash had kept from it, once the Node is found", func() {
		moveAfter(issued)
		w.pod = nil
		w.pass(10 * time.Second)
		Expect(w.says()).To(ContainSubstring("Waiting for Cluster API"))

		w.clusterAPILags = false
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(undone))
	})

	DescribeTable("is still given back", func(stop func()) {
		moveAfter(draining)
		stop()
		w.pass(time.Minute)
		Expect(w.traces()).To(BeEmpty())
	}, Entry("by a hold", func() { w.hold() }), Entry("by a cancel", func() { w.cancel() }))

	It("is not failed for a new boot that only its status has lost", func() {
		moveAfter(verifying)
		w.pass(2 * time.Hour)
		Expect(w.phase()).To(Equal(rebootv1.PhaseVerifying))

		By("finding the Node a moment before its health")
		w.machine.Status.NodeRef.Name = w.node.Name
		w.pass(10 * time.Second)
		w.clusterAPILags = false
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(failed))
	})
})
