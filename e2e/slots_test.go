package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A slot of the budget", func() {
	It("is kept while the Node object is missing, and freed when the Machine is scaled away", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		returning, leaving, last := c.w[0], c.w[1], c.w[2]
		release := c.keepDown(returning)
		c.keepDown(leaving)
		records := c.queueUp(returning, leaving, last)
		Eventually(c.reboots).Should(HaveKey(returning))

		By("deleting the Node in mid-boot, as a cloud controller may")
		old := c.node(returning)
		c.delete(old)
		Consistently(c.journal.started).Should(Equal([]string{returning}))
		Expect(c.machine(returning)).To(And(beShielded(), holdASlot()))
		release()
		c.awaitPhase(records[0], rebootv1.PhaseSucceeded)
		Expect(c.node(returning).UID).NotTo(Equal(old.UID))

		By("scaling in by the next Machine, while it is down")
		Eventually(c.reboots).Should(HaveKey(leaving))
		c.annotate(c.machine(leaving), clusterv1.DeleteMachineAnnotation, "")
		Expect(c.Scale(ctx, md, 2)).To(Succeed())
		c.awaitPhase(records[1], rebootv1.PhaseCancelled)
		Expect(records[1]).To(beUnready(rebootv1.MachineGoneReason))
		Eventually(c.eventsOn(records[1])).Should(ContainElement(say(leaving, "is gone")))
		c.awaitRebooted(c.w...)
	})

	It("is kept by a node that does not come back, until it returns late or a person deletes the Failed record", func() {
		c := newCluster(withWorkers(2))
		late, broken := c.w[0], c.w[1]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxFailures: new(int32(3))})
		c.policyFor(rebootv1.RebootPolicySpec{Timeouts: shortBoot()}, late)
		c.annotate(c.node(late), simnode.BootAnnotation, simnode.Never)
		c.keepNotReady(broken)
		records := c.queueUp(late, broken)

		c.awaitPhase(records[0], rebootv1.PhaseFailed)
		Expect(records[0]).To(beUnready(rebootv1.BootTimeoutReason))
		Eventually(c.eventsOn(records[0])).Should(ContainElement(HavePrefix("Warning Failed")))
		Eventually(c.live(c.machine(late))).Should(And(
			haveCondition(rebootv1.InServiceCondition, metav1.ConditionFalse, string(rebootv1.PhaseFailed)), beShielded(), holdASlot()))
		Consistently(c.journal.started).Should(Equal([]string{late}))

		By("letting it return")
		c.unannotate(c.node(late), simnode.BootAnnotation)
		c.awaitPhase(records[0], rebootv1.PhaseSucceeded)
		c.expectInService(late)

		By("deleting the record of the next, which boots but is never Ready")
		c.failBoot(records[1])
		c.delete(records[1])
		Eventually(c.gone(records[1])).Should(BeTrue())
		Expect(c.machine(broken)).To(beUnmarked())
		Expect(c.node(broken)).To(And(beCordoned(), HaveField("Annotations", Not(HaveKey(rebootv1.CordonedByAnnotation)))))
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
		c.awaitWaiting(c.request(late), rebootv1.BudgetExhaustedReason, broken)
	})

	It("is used up by a Machine that is NotReady or cordoned, which stops starts but not a reboot's end", func() {
		c := newCluster(withWorkers(2))
		wanted, other := c.w[0], c.w[1]
		release := c.keepDown(wanted)
		setReady := func(ready bool, available metav1.ConditionStatus) {
			c.setSick(other, !ready)
			Eventually(c.live(c.machine(other))).Should(haveCondition(clusterv1.AvailableCondition, available, ""))
		}

		setReady(false, metav1.ConditionFalse)
		record := c.request(wanted)
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason, other)
		c.cordon(other)
		setReady(true, metav1.ConditionTrue)
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason, other, "cordoned")
		Expect(c.journal.started()).To(BeEmpty())

		By("filling the budget again in mid-reboot")
		c.uncordon(other)
		Eventually(c.reboots).Should(HaveKey(wanted))
		c.cordon(other)
		release()
		c.awaitRebooted(wanted)
		c.expectInService(wanted)
		Expect(c.node(other)).To(beCordoned())
	})
})
