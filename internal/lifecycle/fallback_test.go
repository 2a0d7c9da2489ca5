package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("The fallback", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.allowFallback()
	})
	expectNone := func() {
		GinkgoHelper()
		w.pass(2 * time.Second)
		Expect(w.methods()).NotTo(ContainElement("Metal3"))
	}
	// nextAttempt returns the method of the order that follows once all is well again.
	nextAttempt := func() string {
		w.mend()
		w.skipToNextWindow()
		w.kubeletReports()
		w.writes = nil
		w.runUntil(ordered)
		return w.methods()[len(w.orders)-1]
	}

	DescribeTable("follows on a node that stays drained", func(method rebootv1.MethodType, proof func(*world)) {
		w.useMethod(method)
		w.allowFallback()
		w.addHooks()
		w.runUntil(ordered)
		proof(w)
		w.runUntil(succeeded)
		w.settle()
		Expect(w.methods()).To(Equal([]string{string(method), "Metal3"}))
		Expect(w.writes).NotTo(ContainElement(undone))
		Expect(w.hooksRun()).To(Equal([]string{"preDrain", "postDrain", "postBoot", "cleanup"}))
		Expect(w.events).To(ContainElement(And(HaveField("Reason", "FallingBack"), HaveField("Warning", true))))
		Expect(w.record.Status.Method).To(Equal("Metal3"))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.failures()).To(BeZero())
	},
		Entry("after the helper's word", rebootv1.MethodSignal, (*world).helperFails),
		Entry("where there is no systemd", rebootv1.MethodKexec, func(w *world) { w.helperDeclines("NotSystemd"); w.now = w.pod.Order.Deadline }),
		Entry("after a late heartbeat", rebootv1.MethodSignal, (*world).orderIsIgnored),
		Entry("after Unconfirmed and a late heartbeat", rebootv1.MethodLogind, func(w *world) { w.helperIsUnsure(); w.orderIsIgnored() }),
		Entry("after an agent that never came", rebootv1.MethodExternal, (*world).orderIsIgnored),
	)

	Describe("after a signal", func() {
		BeforeEach(func() { w.runUntil(ordered) })

		DescribeTable("does not follow without proof", func(event func()) {
			event()
			expectNone()
			Expect(w.traces()).To(ContainElements(allMarks))
		},
			Entry("before the deadline", func() { w.helperDeclines("operation not permitted"); w.pass(signalTimeout - time.Minute) }),
			Entry("on Unconfirmed alone", func() { w.helperIsUnsure(); w.pass(time.Hour) }),
			Entry("on a heartbeat before the boot timeout", func() { w.pass(bootTimeout - time.Second); w.kubeletReports(); w.pass(time.Hour) }),
			Entry("on a node that went silent", func() { w.helperRuns(); w.nodeGoesQuiet(); w.pass(time.Hour) }),
			Entry("on the word of a second pod", func() { w.helperRuns(); w.pod = nil; w.settle(); w.helperFails() }),
			Entry("while the cluster cannot be read", func() { w.helperFails(); w.loseCluster(); w.pass(time.Minute) }),
		)

		It("does not power-cycle a node that has gone silent since the helper's word", func() {
			w.helperFails()
			w.nodeGoesQuiet()
			w.pass(time.Hour)
			expectNone()
		})

		DescribeTable("is not used, then or later, if the method was not at fault", func(event func()) {
			event()
			expectNone()
			Expect(w.phase()).To(Equal(rebootv1.PhasePending))
			Expect(nextAttempt()).To(Equal("Signal"))
		},
			Entry("since the host was busy", func() { w.helperDeclines(busy); w.passTo(w.pod.Order.Deadline) }),
			Entry("since a second pod found it busy", func() { w.pod = nil; w.settle(); w.helperDeclines(busy); w.orderIsIgnored() }),
			Entry("since a hold called the order off", func() { w.pod.Trouble = "no image"; w.hold(); w.settle(); w.unhold(); w.orderIsIgnored() }),
			Entry("since an uncordon called it off", func() { w.theyUncordon(); w.orderIsIgnored() }),
		)

		DescribeTable("does not follow", func(event func(), phase rebootv1.Phase) {
			w.helperFails()
			event()
			expectNone()
			Expect(w.phase()).To(Equal(phase))
			Expect(w.traces()).To(BeEmpty())
		},
			Entry("for a cancelled request", func() { w.cancel() }, rebootv1.PhaseCancelled),
			Entry("if the policy has dropped it", func() { w.useMethod(rebootv1.MethodSignal) }, rebootv1.PhasePending),
			Entry("for a Machine with no BareMetalHost", func() { w.machine.Spec.InfrastructureRef.Kind = "AWSMachine" }, rebootv1.PhasePending),
		)

		It("is tried three times itself, and then no more", func() {
			w.helperFails()
			w.settle()
			for range 3 {
				w.orderIsIgnored()
				w.settle()
				w.skipToNextWindow()
				w.pass(time.Second)
			}
			Expect(w.methods()).To(Equal([]string{"Signal", "Metal3", "Metal3", "Metal3"}))
			Expect(w.says()).To(HavePrefix(rebootv1.TooManyFailuresReason))
		})

		It("follows a failure only by way of the queue", func() {
			w.nodeGoesQuiet()
			w.pass(bootTimeout + time.Minute)
			Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
			w.kubeletReports()
			expectNone()
			Expect(w.traces()).To(BeEmpty())
			Expect(nextAttempt()).To(Equal("Metal3"))
		})

		DescribeTable("gives a pod that has landed meanwhile the whole of a drain", func(action rebootv1.DrainTimeoutAction) {
			w.policy().Drain = &rebootv1.Drain{OnTimeout: action}
			w.orderIsIgnored()
			w.occupied = true
			w.blockDrain()
			w.pass(time.Minute)
			Expect(w.says()).To(Equal("Draining: " + w.drainBlocker))
		}, EntryDescription("onTimeout: %s"), Entry(nil, rebootv1.DrainForce), Entry(nil, rebootv1.DrainFail))

		DescribeTableSubtree("makes every check again", func(writes int) {
			BeforeEach(func() {
				w.helperFails()
				for range writes {
					Expect(w.step()).To(BeTrue())
				}
			})

			DescribeTable("and waits", func(event func(*world), reason string) {
				event(w)
				expectNone()
				Expect(w.says()).To(HavePrefix(reason))
				Expect(w.traces()).To(BeEmpty())
				Expect(nextAttempt()).To(Equal("Metal3"))
			},
				Entry("for the window", func(w *world) { w.now = windowEnd }, rebootv1.OutsideWindowReason),
				Entry("under a hold", (*world).hold, rebootv1.HeldReason),
				Entry("after an uncordon", (*world).theyUncordon, rebootv1.DrainBlockedReason),
				Entry("for the host", func(w *world) { w.methodRefusal = "it is detached" }, rebootv1.MethodUnavailableReason),
			)

			DescribeTable("and ends with no power cycle", func(event func(*world), phase rebootv1.Phase) {
				event(w)
				expectNone()
				Expect(w.phase()).To(Equal(phase))
				Expect(w.traces()).To(BeEmpty())
			},
				Entry("on a cancel", (*world).cancel, rebootv1.PhaseCancelled),
				Entry("on a new boot", func(w *world) { w.hostBoots(); w.kubeletReports() }, rebootv1.PhaseSucceeded),
			)

			It("and power-cycles once after a move", func() {
				w.move()
				w.runUntil(succeeded)
				Expect(w.methods()).To(Equal([]string{"Signal", "Metal3"}))
			})
		}, EntryDescription("%d writes after the proof"), Entry(nil, 1), Entry(nil, 2), Entry(nil, 3))
	})

	It("is not used for a method that the end of the window left no time", func() {
		w.now = windowEnd.Add(-10 * time.Second)
		w.runUntil(ordered)
		w.now = windowEnd
		w.helperRuns()
		expectNone()
		Expect(nextAttempt()).To(Equal("Signal"))
	})

	It("is not used for a simulation that failed, even if the policy has since turned to real reboots", func() {
		w.useMethod(rebootv1.MethodSimulate)
		w.runUntil(ordered)
		w.useMethod(rebootv1.MethodSignal)
		w.allowFallback()
		w.helperFails()
		expectNone()
		Expect(nextAttempt()).To(Equal("Signal"))
	})

	It("looks at the other members again before it power-cycles a control-plane Machine", func() {
		metav1.SetMetaDataLabel(&w.machine.ObjectMeta, clusterv1.MachineControlPlaneLabel, "")
		w.policy().AllowControlPlaneOutage, w.policy().Drain = new(true), &rebootv1.Drain{Skip: new(true)}
		w.runUntil(ordered)
		w.helperFails()
		w.peerFault = "pod kube-system/etcd-cp2 is not Ready"
		expectNone()
		Expect(w.says()).To(HavePrefix(rebootv1.ControlPlaneUnsafeReason))
	})
})
