package lifecycle_test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
)

var _ = Describe("Living with Cluster API", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	everyWrite := slices.Concat(beforeNoReturn, pastNoReturn)

	DescribeTable("a pause stops every write, and the reboot then goes on", func(write string) {
		w.runUntil(write)
		w.pause()
		before := len(w.writes)
		w.pass(time.Minute)
		Expect(w.writes).To(HaveLen(before))
		Expect(w.phase() == rebootv1.PhasePending || strings.HasPrefix(w.says(), rebootv1.PausedReason)).To(BeTrue())
		w.unpause()
		w.runUntil(succeeded)
		Expect(w.orders).To(HaveLen(1))
	}, after(everyWrite...))

	It("a paused Machine is not even undone", func() {
		w.runUntil(draining)
		w.annotate(clusterv1.PausedAnnotation, "")
		w.cancel()
		w.pass(time.Hour)
		Expect(w.writesAfter(draining)).To(BeEmpty())
		Expect(w.says()).To(HavePrefix(rebootv1.PausedReason))
	})

	DescribeTable("the side that a move leaves undoes nothing", func(write string) {
		w.runUntil(write)
		before := w.traces()
		w.pause()
		w.record.Annotations[deleteForMove] = ""
		w.deleteRecord()
		w.settle()
		Expect(w.recordGone()).To(BeTrue())
		Expect(w.traces()).To(Equal(before))
	}, after(everyWrite...))

	DescribeTable("the side that a move reaches finishes, with one order", func(write string) {
		w.runUntil(write)
		w.move()
		w.runUntil(succeeded)
		Expect(w.orders).To(HaveLen(1))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.record.OwnerReferences).To(ConsistOf(HaveField("UID", w.cluster.UID)))
	}, after(everyWrite...))

	DescribeTable("a Machine that is being deleted holds its slot and cordon until it is gone", func(write string) {
		w.runUntil(write)
		w.deleteMachine()
		w.pass(2 * time.Hour)
		Expect(w.traces()).To(ConsistOf(allMarks))
		w.machine = nil
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		Expect(w.events[len(w.events)-1].Message).To(ContainSubstring("w1 is gone"))
		Expect(w.traces()).To(ConsistOf("cordon"))
	}, after(cordoned, evicted, ordered, verifying))

	It("a cancel leaves the cordon of a Machine that is being deleted", func() {
		w.runUntil(draining)
		w.deleteMachine()
		w.cancel()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		Expect(w.traces()).To(ConsistOf("cordon"))
	})

	Describe("a restored record", func() {
		It("waits a while for a Machine that is restored after it", func() {
			w.runUntil(draining)
			w.move()
			w.machine = nil
			w.pass(time.Minute)
			Expect(w.phase()).To(Equal(rebootv1.PhaseDraining))
			Expect(w.record.Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring("which a move or a restore may yet bring"))))
			w.pass(time.Hour)
			Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		})

		It("carries on with its cordon if its Machine is restored after it", func() {
			w.runUntil(ordered)
			w.helperRuns()
			w.move()
			machine := w.machine
			w.machine = nil
			w.pass(time.Minute)
			w.machine = machine
			w.hostBoots()
			w.kubeletReports()
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
			Expect(w.traces()).To(BeEmpty())
		})

		DescribeTable("ends no second boot", func(write string) {
			w.runUntil(write)
			restore := w.backUp()
			w.runUntil(succeeded)
			restore()
			w.pass(time.Hour)
			Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
			Expect(w.orders).To(HaveLen(1))
			Expect(w.traces()).To(BeEmpty())
		}, after(everyWrite...))

		DescribeTable("takes on a pod that it knows nothing of", func(write string) {
			w.runUntil(write)
			restore := w.backUp()
			w.runUntil(ordered)
			restore()
			w.hold()
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
			w.runUntil(succeeded)
			Expect(w.orders).To(HaveLen(1))
		}, after(enrolled, started, draining))

		DescribeTable("does nothing on the strength of its label alone", func(phase string) {
			w.record.Labels = map[string]string{rebootv1.PhaseLabel: phase}
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhasePending))
			Expect(w.writes).To(HaveEach(HavePrefix("record")))
		}, EntryDescription("%s"), Entry(nil, "Preparing"), Entry(nil, "Draining"), Entry(nil, "Rebooting"), Entry(nil, "Verifying"), Entry(nil, "Failed"))

		DescribeTable("never runs if it is finished", func(phase string) {
			w.record.Labels = map[string]string{rebootv1.PhaseLabel: phase}
			w.pass(time.Hour)
			Expect(w.writes).To(BeEmpty())
		}, EntryDescription("%s"), Entry(nil, "Succeeded"), Entry(nil, "Cancelled"))
	})

	DescribeTable("a stand-in cleans up after a record that was removed by force", func(write string) {
		w.runUntil(write)
		w.record = lifecycle.NewStandIn(w.cluster, w.record.Name, "w1", oldBoot, nil, w.now)
		w.settle()
		if w.pod != nil {
			w.reboots()
			w.settle()
		}
		Expect(w.phase().Finished()).To(BeTrue())
		Expect(w.traces()).To(BeEmpty())
	}, after(everyWrite[1:]...))
})
