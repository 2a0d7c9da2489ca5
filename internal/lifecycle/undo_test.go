package lifecycle_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = Describe("Before the point of no return", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	expectUndone := func(phase rebootv1.Phase, reason string) {
		GinkgoHelper()
		Expect(w.phase()).To(Equal(phase))
		Expect(w.progress().Cause.Reason).To(Equal(reason))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.orders).To(BeEmpty())
	}

	It("an undo is written down first, and frees the slot after the Node", func() {
		w.runUntil(evicted)
		w.hold()
		w.settle()
		Expect(w.writesAfter(evicted)).To(Equal([]string{"record undo", uncordoned, unshielded, released, "record Pending"}))
		Expect(w.events).To(ContainElement(And(HaveField("Warning", true), HaveField("Message", ContainSubstring("incident")))))
	})

	It("an undo that has begun is finished, even if its cause goes away", func() {
		w.runUntil(evicted)
		w.hold()
		w.runUntil("record undo")
		w.unhold()
		w.settle()
		expectUndone(rebootv1.PhasePending, rebootv1.HeldReason)
		w.runUntil(succeeded)
	})

	DescribeTable("a reboot goes to the back of the queue", func(event func(*world), reason string, backOff time.Duration) {
		w.runUntil(evicted)
		w.now = w.now.Add(time.Second)
		event(w)
		w.settle()
		expectUndone(rebootv1.PhasePending, reason)
		Expect(w.says()).To(HavePrefix(reason + ": "))
		Expect(w.progress().QueuedAt).To(Equal(w.now))
		Expect(w.progress().NotBefore).To(Equal(w.now.Add(backOff)))
		Expect(w.progress().Attempt).To(BeZero())
	},
		Entry("on a hold", (*world).hold, "Held", 5*time.Second),
		Entry("on a hold on the Node", func(w *world) { w.node.Annotations[rebootv1.HoldAnnotation] = "" }, "Held", 5*time.Second),
		Entry("when its policy is paused", func(w *world) { w.policies[0].Spec.Paused = true }, "Paused", 5*time.Second),
		Entry("when its policy is removed", func(w *world) { w.policies = nil }, "PolicyRemoved", 5*time.Second),
		Entry("on an unreadable window", func(w *world) { w.annotate(rebootv1.WindowAnnotation, "soon") }, "InvalidPolicy", 5*time.Second),
		Entry("when the window has closed", func(w *world) { w.now = windowEnd }, "OutsideWindow", 5*time.Second),
		Entry("on a freeze", func(w *world) {
			w.policies[0].Spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(dawn), Until: metav1.NewTime(windowEnd)}}
		}, "Frozen", 5*time.Second),
		Entry("when the Node is not Ready", (*world).nodeGoesQuiet, "MachineNotReady", 5*time.Second),
		Entry("when the Node is deleted", (*world).nodeIsDeleted, "MachineNotReady", 5*time.Second),
		Entry("when its slot is taken away", func(w *world) { delete(w.machine.Labels, rebootv1.InProgressLabel) }, "BudgetExhausted", 5*time.Second),
		Entry("when someone uncordons", (*world).theyUncordon, "DrainBlocked", time.Minute),
		Entry("when someone lifts the shield", (*world).theyUnshield, "MachineNotReady", time.Minute),
		Entry("when a health check has marked the Machine", func(w *world) {
			w.setCondition(clusterv1.MachineHealthCheckSucceededCondition, false)
		}, "MachineNotReady", time.Minute),
	)

	It("a gate that the drain closes stops nothing", func() {
		w.policies[0].Spec.Gates = &rebootv1.Gates{UnhealthyMachineConditions: []rebootv1.UnhealthyMachineCondition{{Type: "Degraded", Status: "True"}}}
		w.runUntil(evicted)
		w.setCondition("Degraded", true)
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement("record undo"))
	})

	It("a pod that would be refused keeps the node from being drained", func() {
		w.methodRefusal = "violates PodSecurity"
		w.settle()
		expectUndone(rebootv1.PhasePending, rebootv1.MethodUnavailableReason)
		Expect(w.says()).To(ContainSubstring("violates PodSecurity"))
		Expect(w.writes).NotTo(ContainElement(BeElementOf(shielded, cordoned, evicted)))
	})

	It("the back-off doubles with each fault", func() {
		w.methodRefusal = "violates PodSecurity"
		for _, backOff := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute} {
			w.settle()
			Expect(w.progress().NotBefore.Sub(w.now)).To(Equal(backOff))
			w.now = w.progress().NotBefore
		}
	})

	It("no drain begins on a Node with more resources than a record can list", func() {
		w.offerGPUs("1")
		for i := range 3000 {
			w.node.Status.Allocatable[corev1.ResourceName(fmt.Sprintf("example.org/%060d", i))] = w.node.Status.Allocatable[gpu]
		}
		w.settle()
		expectUndone(rebootv1.PhasePending, rebootv1.DrainBlockedReason)
		Expect(w.says()).To(ContainSubstring("larger than 192 KiB"))
	})

	It("a drain that times out names what held it, and is tried again", func() {
		w.blockDrain()
		w.pass(drainTimeout - time.Second)
		Expect(w.phase()).To(Equal(rebootv1.PhaseDraining))
		w.pass(time.Second)
		expectUndone(rebootv1.PhasePending, rebootv1.DrainBlockedReason)
		Expect(w.says()).To(ContainSubstring(w.drainBlocker))
		w.drainBlocker = ""
		w.pass(time.Minute + time.Second)
		Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
	})

	It("a drain ends the moment that the window closes, and resumes in the next", func() {
		w.now = windowEnd.Add(-5 * time.Minute)
		w.blockDrain()
		w.passTo(windowEnd)
		expectUndone(rebootv1.PhasePending, rebootv1.OutsideWindowReason)
		w.drainBlocker = ""
		w.passTo(nextWindow.Add(time.Second))
		Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
	})

	It("no order is given that has no time to run", func() {
		w.now = windowEnd.Add(-2 * time.Second)
		w.passTo(windowEnd)
		expectUndone(rebootv1.PhasePending, rebootv1.OutsideWindowReason)
	})

	It("the slot is kept while a cordon cannot be reached", func() {
		w.runUntil(cordoned)
		w.loseCluster()
		w.cancel()
		w.pass(time.Minute)
		Expect(w.says()).To(HavePrefix(rebootv1.ClusterUnreachableReason))
		Expect(w.traces()).To(ConsistOf(allMarks))
		w.unreachable = ""
		w.settle()
		expectUndone(rebootv1.PhaseCancelled, "Cancelled")
	})

	It("the slot is freed if the cluster is lost before anything was done there", func() {
		w.runUntil(started)
		w.loseCluster()
		w.settle()
		expectUndone(rebootv1.PhasePending, rebootv1.ClusterUnreachableReason)
	})

	It("a grant that is stepped back from keeps its place in the queue", func() {
		w.runUntil(granted)
		w.now = w.now.Add(time.Minute)
		w.policies[0].Spec.MaxUnavailable = new(intstr.FromInt32(0))
		w.settle()
		expectUndone(rebootv1.PhasePending, rebootv1.BudgetExhaustedReason)
		Expect(w.progress().QueuedAt).To(Equal(dawn))
	})

	DescribeTable("a request to start immediately is Cancelled instead of waiting", func(write string) {
		w.record.Spec.Start = rebootv1.StartImmediately
		w.runUntil(write)
		w.hold()
		w.settle()
		expectUndone(rebootv1.PhaseCancelled, rebootv1.HeldReason)
	}, after(beforeNoReturn...))

	for name, cancel := range map[string]func(*world){"spec.cancel": (*world).cancel, "deleting the record": (*world).deleteRecord} {
		DescribeTable(name+" undoes all, and its trigger asks no more", func(write string) {
			w.triggered()
			w.runUntil(write)
			cancel(w)
			w.settle()
			expectUndone(rebootv1.PhaseCancelled, "Cancelled")
			Expect(w.record.Finalizers).To(BeEmpty())
			Expect(w.outcomeWithoutRecords()).To(Equal(admission.None))
		}, after(beforeNoReturn[1:]...))
	}

	DescribeTable("removing requested-at undoes all, and putting it back asks again", func(write string) {
		at := w.triggered()
		w.runUntil(write)
		w.unannotate(rebootv1.RequestedAtAnnotation)
		w.settle()
		expectUndone(rebootv1.PhaseCancelled, rebootv1.WithdrawnReason)
		w.annotate(rebootv1.RequestedAtAnnotation, at.Format(time.RFC3339))
		Expect(w.outcomeWithoutRecords()).To(Equal(admission.Start))
	}, after(beforeNoReturn[1:]...))
})
