package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("A RollingReboot", func() {
	It("undoes its drain and lifts its taints when it is paused, cancelled or deleted, and goes on when it is resumed", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		for _, name := range c.w {
			c.blockDrain(name)
		}
		awaitDrain := func(pass *rebootv1.RollingReboot) {
			GinkgoHelper()
			Eventually(c.records).Should(ContainElement(beIn(rebootv1.PhaseDraining)))
			Eventually(func() bool { return c.node(c.w[0]).Spec.Unschedulable || c.node(c.w[1]).Spec.Unschedulable }).Should(BeTrue())
			c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 2, UnderWay: 1, Waiting: 1}, 0))
			Eventually(c.tainted).Should(ConsistOf(c.w))
		}
		awaitUndone := func(phase rebootv1.Phase) {
			GinkgoHelper()
			Eventually(c.records).Should(HaveEach(beIn(phase)))
			Eventually(c.tainted).Should(BeEmpty())
			Eventually(func() error { return InterceptGomegaFailure(func() { c.expectInService(c.w...) }) }).Should(Succeed())
		}
		pass := c.roll(rebootv1.RollingRebootSpec{})
		awaitDrain(pass)

		c.edit(pass, func() { pass.Spec.Paused = true })
		c.awaitPass(pass, rebootv1.RollingRunning, beUnready(rebootv1.PausedReason), counting(tally{Total: 2, Waiting: 2}, 0))
		awaitUndone(rebootv1.PhasePending)
		c.expectNoStart()

		By("resuming it, and then cancelling it")
		c.edit(pass, func() { pass.Spec.Paused = false })
		awaitDrain(pass)
		c.edit(pass, func() { pass.Spec.Cancel = true })
		c.awaitPass(pass, rebootv1.RollingCancelled)
		Expect(c.tainted()).To(BeEmpty())
		c.expectInService(c.w...)
		awaitUndone(rebootv1.PhaseCancelled)

		By("deleting another")
		pass = c.roll(rebootv1.RollingRebootSpec{})
		awaitDrain(pass)
		c.delete(pass)
		awaitUndone(rebootv1.PhaseCancelled)
		Expect(c.reboots()).To(BeEmpty())
	})

	It("goes by failure domain, and lets the rest go only once its canary has stayed healthy for the soak", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{})
		Expect(c.AddPool(ctx, lab.Pool{Name: "pool", Replicas: 3, FailureDomains: []string{"c", "a", "b"}})).To(Succeed())
		const canary = "pool-1"

		pass := c.roll(rebootv1.RollingRebootSpec{
			Target: c.whole(), Order: rebootv1.OrderFailureDomain, Canary: &rebootv1.Canary{Count: 1, SoakSeconds: 3600},
		})
		c.awaitPass(pass, rebootv1.RollingRunning, beUnready(rebootv1.SoakingReason, "until"), counting(tally{Total: 3, Done: 1, Waiting: 2}, 33))
		c.awaitWaiting(c.recordOf("pool-2"), rebootv1.GateClosedReason, pass.Name, "canaries")
		Expect(c.journal.started()).To(Equal([]string{canary}))

		By("making the canary sick, which sets the soak back")
		c.setSick(canary, true)
		c.awaitPass(pass, rebootv1.RollingRunning, beUnready(rebootv1.SoakingReason, "once these canaries are healthy", canary))
		c.edit(pass, func() { pass.Spec.Canary.SoakSeconds = 4 })
		recovered := time.Now()
		c.setSick(canary, false)

		c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 3, Done: 3}, 100))
		Expect(c.journal.started()).To(Equal([]string{canary, "pool-2", "pool-0"}))
		Expect(c.journal.reached("pool-2", rebootv1.PhasePreparing)).To(BeTemporally(">=", recovered.Add(4*time.Second)))
	})

	It("stops after a failure, undoes what it can and lifts its taints", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		broken, draining, held := c.w[0], c.w[1], c.w[2]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3"), MaxFailures: new(int32(3))})
		mend := c.keepNotReady(broken)
		c.blockDrain(draining)
		for _, name := range []string{broken, held} {
			c.annotate(c.machine(name), rebootv1.HoldAnnotation, "not yet")
		}

		pass := c.roll(rebootv1.RollingRebootSpec{})
		c.awaitPhase(c.recordOf(draining), rebootv1.PhaseDraining)
		Eventually(c.tainted).Should(ConsistOf(c.w))
		c.unannotate(c.machine(broken), rebootv1.HoldAnnotation)
		c.timeOutBoots(c.recordOf(broken))

		c.awaitPass(pass, rebootv1.RollingFailed, beUnready(rebootv1.TooManyFailuresReason, broken), counting(tally{Total: 3, Failed: 1, Waiting: 2}, 0))
		Expect(c.tainted()).To(BeEmpty())
		c.expectInService(draining, held)
		for _, name := range []string{draining, held} {
			c.awaitPhase(c.recordOf(name), rebootv1.PhaseCancelled)
		}
		Eventually(c.eventsOn(pass)).Should(ContainElement(HavePrefix("Warning RebootFailed")))

		By("letting the broken node return, which does not revive the pass")
		c.unannotate(c.machine(held), rebootv1.HoldAnnotation)
		mend()
		c.awaitRebooted(broken)
		c.awaitPass(pass, rebootv1.RollingFailed)
	})
})
