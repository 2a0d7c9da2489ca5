package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

func withControlPlane(controlPlane, workers int32) lab.ClusterSpec {
	spec := withWorkers(workers)
	spec.ControlPlane = controlPlane
	return spec
}

var _ = Describe("The control plane", func() {
	It("is rebooted one Machine at a time whatever the budget, and never beside a worker", func() {
		c := newCluster(withControlPlane(3, 1))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})

		c.requestAll(c.object())

		c.awaitRebooted(slices.Concat(c.cp, c.w)...)
		Expect(c.journal.mostAtOnce()).To(Equal(1))
	})

	It("waits for a worker that is under way, and goes before the next", Label("slow"), func() {
		c := newCluster(withControlPlane(3, 2))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		release := c.keepDown(c.w[0])
		c.awaitPhase(c.request(c.w[0]), rebootv1.PhaseRebooting)

		Eventually(c.live(c.request(c.cp[0]))).Should(waitAs(""))
		Eventually(c.live(c.request(c.w[1]))).Should(waitAs(""))
		release()

		c.awaitRebooted(c.w[0], c.cp[0], c.w[1])
		Expect(c.journal.started()).To(Equal([]string{c.w[0], c.cp[0], c.w[1]}))
	})

	It("spares a Machine only while the others are healthy, at the start and again before the order", func() {
		c := newCluster(withControlPlane(3, 0))
		wanted, other := c.cp[0], c.cp[1]
		unavailable := haveCondition(clusterv1.AvailableCondition, metav1.ConditionFalse, "")
		unblock := c.blockDrain(wanted)

		c.setSick(other, true)
		Eventually(c.live(c.machine(other))).Should(unavailable)
		record := c.request(wanted, overriding(rebootv1.OverrideBudget, rebootv1.OverrideGates))
		c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, other)
		Expect(c.journal.started()).To(BeEmpty())

		By("letting the other fall ill again during the drain")
		c.setSick(other, false)
		c.awaitPhase(record, rebootv1.PhaseDraining)
		c.setSick(other, true)
		Eventually(c.live(c.machine(other))).Should(unavailable)
		unblock()
		c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, other)
		Expect(c.journal.phases(record)).NotTo(ContainElement(rebootv1.PhaseRebooting))

		c.setSick(other, false)
		c.awaitRebooted(wanted)
	})

	It("is never rebooted with fewer than three Machines, and does not hold up the workers for that", func() {
		c := newCluster(withControlPlane(2, 1))
		everything := overriding(rebootv1.OverrideWindow, rebootv1.OverrideFreeze, rebootv1.OverrideBudget, rebootv1.OverrideGates)

		Eventually(c.dryRun(c.cp[0], immediately, everything)).Should(beRefused(rebootv1.ControlPlaneUnsafeReason))
		c.requestAll(c.controlPlane())
		for _, name := range c.cp {
			c.awaitWaiting(c.recordOf(name), rebootv1.ControlPlaneUnsafeReason)
		}

		c.awaitPhase(c.request(c.w[0]), rebootv1.PhaseSucceeded)
		Expect(c.journal.started()).To(Equal(c.w))
	})
})
