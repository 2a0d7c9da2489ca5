package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A pods gate", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.protectJobs(nil)
	})

	DescribeTable("undoes the reboot for a pod that lands late", func(write string) {
		w.runUntil(write)
		w.jobLands()
		w.pass(time.Second)
		Expect(w.says()).To(And(HavePrefix(rebootv1.GateClosedReason), ContainSubstring("ml/train")))
		Expect(w.traces()).To(BeEmpty())
		w.jobEnds()
		w.runUntil(succeeded)
	}, after(started, shielded, cordoned, draining))

	It("is closed while the pods cannot be read", func() {
		w.runUntil(draining)
		w.listFault = "forbidden"
		w.pass(time.Minute)
		Expect(w.says()).To(And(HavePrefix(rebootv1.GateClosedReason), ContainSubstring("forbidden")))
		Expect(w.writesAfter(draining)).To(BeEmpty())
	})

	It("keeps a lost order from being given again", func() {
		w.crashAtIssue = true
		w.runUntil(issued)
		w.jobLands()
		w.pass(time.Minute)
		Expect(w.orders).To(BeEmpty())
	})

	It("does not keep a node from being handed back", func() {
		w.runUntil(verifying)
		w.jobLands()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	})

	It("is set aside by an override", func() {
		w.record.Spec.Override = []rebootv1.Override{rebootv1.OverrideGates}
		w.jobLands()
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(undone))
	})

	Describe("with cordonFirst", func() {
		BeforeEach(func() {
			w.protectJobs(&rebootv1.CordonFirst{})
			w.jobLands()
		})
		// lingersAt jumps to a time, and finds a slot and a cordon but no shield and no loss of traffic.
		lingersAt := func(at time.Time, reason string) {
			GinkgoHelper()
			w.now = at
			w.pass(time.Second)
			Expect(w.traces()).To(ConsistOf("grant", "cordon", "claim", "keep", "loan"))
			Expect(w.says()).To(HavePrefix(reason + ": "))
		}

		It("keeps the cordon from one window to the next, and drains only in a window", func() {
			lingersAt(dawn, "WaitingForPods")
			Expect(w.says()).To(ContainSubstring("ml/train"))
			lingersAt(windowEnd, "WaitingForPods")
			lingersAt(nextWindow, "WaitingForPods")
			w.jobEnds()
			lingersAt(nextWindow.Add(3*time.Hour), "OutsideWindow")
			w.passTo(nextWindow.Add(24*time.Hour + time.Minute))
			Expect(w.writesAfter(cordonedBare)).To(Equal([]string{shielded, "node +exclude", draining, evicted, issued, ordered}))
			w.runUntil(succeeded)
			Expect(w.traces()).To(BeEmpty())
		})

		It("keeps the cordon if the pods end too late for a whole reboot", func() {
			w.history = []rebootv1.MachineReboot{{
				ObjectMeta: metav1.ObjectMeta{Name: "earlier"}, Spec: rebootv1.MachineRebootSpec{MachineName: "w1"},
				Status: rebootv1.MachineRebootStatus{Phase: "Succeeded", DurationSeconds: new(int32(1200)), FinishedAt: new(metav1.NewTime(dawn.AddDate(0, 0, -7)))},
			}}
			lingersAt(dawn, "WaitingForPods")
			w.jobEnds()
			lingersAt(windowEnd.Add(-10*time.Minute), "OutsideWindow")
			w.passTo(nextWindow.Add(time.Minute))
			Expect(w.phase()).To(Equal(rebootv1.PhaseRebooting))
			Expect(w.writes).NotTo(ContainElement(undone))
		})

		It("evicts the pods at the deadline", func() {
			w.protectJobs(&rebootv1.CordonFirst{DeadlineSeconds: new(int32(600))})
			w.pass(599 * time.Second)
			Expect(w.says()).To(ContainSubstring("until 2027-03-01T10:40:00Z"))
			w.pass(2 * time.Second)
			Expect(w.writes).To(ContainElement(evicted))
		})

		It("waits for the window if the deadline passes outside it", func() {
			w.protectJobs(&rebootv1.CordonFirst{DeadlineSeconds: new(int32(3 * 3600))})
			lingersAt(dawn, "WaitingForPods")
			lingersAt(dawn.Add(4*time.Hour), "OutsideWindow")
		})

		It("stays cordoned if failures have stopped reboots meanwhile", func() {
			lingersAt(dawn, "WaitingForPods")
			w.fleetStopped = true
			w.jobEnds()
			lingersAt(dawn.Add(time.Minute), "TooManyFailures")
			w.fleetStopped = false
			w.runUntil(succeeded)
		})

		DescribeTable("is undone outside the window too", func(event func(*world)) {
			lingersAt(dawn, "WaitingForPods")
			lingersAt(windowEnd, "WaitingForPods")
			event(w)
			w.settle()
			Expect(w.phase().UnderWay()).To(BeFalse())
			Expect(w.traces()).To(BeEmpty())
		}, Entry("on a hold", (*world).hold), Entry("on a cancel", (*world).cancel), Entry("when someone uncordons", (*world).theyUncordon))

		It("keeps the slot while its cordon cannot be reached", func() {
			w.settle()
			w.loseCluster()
			w.cancel()
			lingersAt(dawn, "ClusterUnreachable")
		})
	})
})

var _ = Describe("A drain that times out", func() {
	var w *world
	timeOut := func(action rebootv1.DrainTimeoutAction) {
		w = newWorld(Default)
		w.policy().Drain, w.policy().OnFailure = &rebootv1.Drain{OnTimeout: action}, rebootv1.FailureReplace
		w.blockDrain()
		w.runUntil(draining)
		w.now = w.now.Add(drainTimeout - time.Second)
		w.settle()
		Expect(w.writesAfter(draining)).To(BeEmpty())
		w.now = w.now.Add(time.Second)
	}

	It("is no failure of the group under Retry", func() {
		timeOut(rebootv1.DrainRetry)
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhasePending))
		Expect(w.failures()).To(BeZero())
	})

	It("keeps cordon and slot under Fail, until a person acts", func() {
		timeOut(rebootv1.DrainFail)
		w.settle()
		w.drainBlocker, w.now = "", nextWindow
		w.pass(time.Minute)
		Expect(w.writesAfter(draining)).To(Equal([]string{counted, failed}))
		Expect(w.says()).To(And(HavePrefix(rebootv1.DrainBlockedReason), ContainSubstring("shop/db")))
		w.cancel()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
		Expect(w.traces()).To(BeEmpty())
	})

	It("deletes the pods under Force, and reboots once they are gone", func() {
		timeOut(rebootv1.DrainForce)
		w.settle()
		Expect(w.writesAfter(draining)).To(Equal([]string{"record", "force", issued, ordered}))
	})

	It("reboots under Force when the timeout has passed again, if they never go", func() {
		timeOut(rebootv1.DrainForce)
		w.unkillable = true
		w.pass(drainTimeout - time.Second)
		Expect(w.orders).To(BeEmpty())
		w.pass(time.Second)
		Expect(w.orders).To(HaveLen(1))
	})

	It("gives the pods their time under Force, however late the manager comes to it", func() {
		timeOut(rebootv1.DrainForce)
		w.unkillable = true
		w.now = w.now.Add(drainTimeout)
		w.pass(time.Minute)
		Expect(w.says()).To(ContainSubstring("The drain is being forced"))
		Expect(w.orders).To(BeEmpty())
	})

	It("forces nothing once the window has closed", func() {
		timeOut(rebootv1.DrainForce)
		w.now = windowEnd
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhasePending))
		Expect(w.occupied).To(BeTrue())
	})
})
