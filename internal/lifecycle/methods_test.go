package lifecycle_test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
)

// backUp returns a function that puts the record back as it is now.
func (w *world) backUp() func() {
	saved := w.record.DeepCopy()
	saved.Status = rebootv1.MachineRebootStatus{}
	return func() { w.record, w.writes = saved, nil }
}

var _ = DescribeTableSubtree("By every method, a reboot", func(method rebootv1.MethodType) {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.useMethod(method)
	})
	expectOneOrder := func() {
		GinkgoHelper()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.methods()).To(ConsistOf(string(method)))
		Expect(w.traces()).To(BeEmpty())
	}

	It("gives one order, says by which method, and leaves nothing", func() {
		w.addHooks()
		w.runUntil(succeeded)
		expectOneOrder()
		Expect(w.hooksRun()).To(Equal([]string{"preDrain", "postDrain", "postBoot", "cleanup"}))
		Expect(w.record.Status.Method).To(BeEquivalentTo(method))
		Expect(w.record.Status.Simulated).To(Equal(method == rebootv1.MethodSimulate))
	})

	It("delivers an order that a crash has lost, by the method that it stored", func() {
		w.crashAtIssue = true
		w.runUntil(issued)
		if method != rebootv1.MethodSimulate {
			w.useMethod(rebootv1.MethodKexec)
		}
		w.runUntil(succeeded)
		expectOneOrder()
	})

	It("cordons nothing if the method cannot be used", func() {
		w.methodRefusal = "the host is detached"
		w.settle()
		Expect(w.says()).To(And(HavePrefix(rebootv1.MethodUnavailableReason), ContainSubstring(w.methodRefusal)))
		Expect(w.writes).NotTo(ContainElement(cordoned))
	})

	DescribeTable("is finished by the side that a move reaches", func(write string) {
		w.runUntil(write)
		w.move()
		w.runUntil(succeeded)
		expectOneOrder()
	}, after(slices.Concat(beforeNoReturn, pastNoReturn)...))

	DescribeTable("ends no second boot when its record is restored", func(write string) {
		w.runUntil(write)
		restore := w.backUp()
		w.runUntil(succeeded)
		restore()
		w.pass(time.Hour)
		expectOneOrder()
	}, after(slices.Concat(beforeNoReturn, pastNoReturn)...))

	DescribeTable("takes on an order that its restored record knows nothing of", func(write string) {
		w.runUntil(write)
		restore := w.backUp()
		w.runUntil(ordered)
		w.orderIsObeyed()
		restore()
		w.useMethod(rebootv1.MethodKexec)
		w.runUntil(succeeded)
		expectOneOrder()
		Expect(w.record.Status.Method).To(BeEquivalentTo(method))
	}, after(enrolled, started, draining))

	DescribeTable("is cleaned up by a stand-in", func(write string) {
		if w.runUntil(write); write == ordered {
			w.orderIsObeyed()
		}
		w.record = lifecycle.NewStandIn(w.cluster, w.record.Name, "w1", oldBoot, nil, w.now)
		if w.settle(); w.host.signalled {
			w.reboots()
			w.settle()
		}
		Expect(w.phase().Finished()).To(BeTrue())
		Expect(w.traces()).To(BeEmpty())
	}, after(slices.Concat(beforeNoReturn[1:], pastNoReturn)...))

	It("takes its order back from a Machine that is being deleted", func() {
		w.runUntil(ordered)
		w.deleteMachine()
		w.settle()
		Expect(w.traces()).To(ConsistOf(allMarks))
	})

	It("takes its order back from a Machine that is gone", func() {
		w.runUntil(ordered)
		w.machine = nil
		w.record.Status.Phase = rebootv1.PhaseRebooting
		w.settle()
		Expect(w.traces()).To(ConsistOf("cordon"))
	})

	DescribeTable("follows a policy that changes its method only before the point of no return", func(write string, follows bool) {
		w.runUntil(write)
		w.useMethod(rebootv1.MethodLogind)
		w.runUntil(succeeded)
		Expect(w.methods()).To(ConsistOf(map[bool]string{true: "Logind", false: string(method)}[follows]))
		Expect(w.traces()).To(BeEmpty())
	}, EntryDescription("after %s: %t"), Entry(nil, shielded, true), Entry(nil, draining, true), Entry(nil, ordered, false), Entry(nil, verifying, false))
}, EntryDescription("%s"), Entry(nil, rebootv1.MethodCommand), Entry(nil, rebootv1.MethodExternal), Entry(nil, rebootv1.MethodMetal3), Entry(nil, rebootv1.MethodSimulate))

var _ = Describe("The method Signal", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	It("is stored as it was before there were others", func() {
		w.runUntil(ordered)
		w.settle()
		Expect(w.record.Annotations[rebootv1.ProgressAnnotation]).NotTo(ContainSubstring("method"))
		Expect(w.pod.Order.Annotations()[rebootv1.OrderAnnotation]).NotTo(ContainSubstring("method"))
		Expect(w.record.Status.Method).To(Equal("Signal"))
	})

	It("is that of a record which names none, whatever the policy says now", func() {
		w.crashAtIssue = true
		w.runUntil(issued)
		w.record.Annotations[rebootv1.ProgressAnnotation] = `{"queuedAt":"2027-03-01T10:30:00Z","policies":["mornings"],"attempt":{"nodeName":"node-1",
			"startedAt":"2027-03-01T10:30:00Z","drainFrom":"2027-03-01T10:30:00Z","issuedAt":"2027-03-01T10:30:01Z","deadline":"2027-03-01T10:35:01Z",
			"bootFrom":"2027-03-01T10:30:01Z","heartbeat":"2027-03-01T10:30:00Z"}}`
		w.useMethod(rebootv1.MethodMetal3)
		w.runUntil(succeeded)
		w.settle()
		Expect(w.methods()).To(ConsistOf("Signal"))
		Expect(w.record.Status).To(And(HaveField("Method", "Signal"), HaveField("KernelBefore", ""), HaveField("KernelAfter", "6.1.1")))
	})

	It("gives way to the method that a request names", func() {
		w.record.Spec.Method = &rebootv1.MethodChoice{Type: rebootv1.MethodExternal}
		w.runUntil(succeeded)
		Expect(w.methods()).To(ConsistOf("External"))
	})

	It("waits for a busy host as at a gate, and gives up at the eighth drain", func() {
		for _, reason := range append(slices.Repeat([]string{rebootv1.GateClosedReason}, 7), rebootv1.TooManyFailuresReason) {
			Expect(w.failures()).To(BeZero())
			w.writes = nil
			w.skipToNextWindow()
			w.runUntil(ordered)
			w.helperDeclines(busy)
			w.passTo(w.pod.Order.Deadline)
			Expect(w.says()).To(And(HavePrefix(reason), ContainSubstring("apt-get")))
			Expect(w.traces()).To(BeEmpty())
		}
	})

	DescribeTable("is not turned by an edit of the record into", func(forged string) {
		w.crashAtIssue = true
		w.runUntil(issued)
		w.record.Annotations[rebootv1.ProgressAnnotation] = strings.Replace(w.record.Annotations[rebootv1.ProgressAnnotation],
			`"attempt":{`, `"attempt":{"method":"`+forged+`",`, 1)
		w.settle()
		Expect(w.methods()).To(BeEmpty())
		Expect(w.says()).To(ContainSubstring("the method has changed"))
	}, Entry("the deletion of the Machine", "Replace"), Entry("a simulation", "Simulate"))

	It("does not take Unconfirmed for a refusal", func() {
		w.runUntil(ordered)
		w.helperRuns()
		w.helperIsUnsure()
		w.pass(bootTimeout - time.Minute)
		Expect(w.says()).To(ContainSubstring("logind did not answer"))
		Expect(w.traces()).To(ConsistOf(allMarks))
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.orders).To(HaveLen(1))
	})
})
