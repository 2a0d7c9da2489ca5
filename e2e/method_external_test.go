package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("The method External", func() {
	It("tells another agent once the Node is drained, verifies its reboot, and takes back an order that no agent follows", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		node := c.node(name)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Method: &rebootv1.Method{Type: rebootv1.MethodExternal}})
		unblock := c.blockDrain(name)

		record := c.request(name)
		c.awaitPhase(record, rebootv1.PhaseDraining)
		Consistently(c.live(node)).Should(carryNoOrder())
		unblock()
		Eventually(c.live(node)).Should(beReadyForReboot())
		Expect(c.pods(metav1.NamespaceDefault)).NotTo(ContainElement(HaveField("Spec.NodeName", name)))
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
		Expect(read(c, node)).To(beCordoned())
		Expect(stored.OrderOf(node)).To(And(HaveField("Reboot", record.Name), HaveField("BootID", c.Node(name).BootID())))

		By("rebooting as the agent")
		becomeReady := c.keepNotReady(name)
		c.Node(name).Reboot()
		c.awaitPhase(record, rebootv1.PhaseVerifying)
		Eventually(c.live(node)).Should(And(carryNoOrder(), beCordoned()))
		becomeReady()
		c.awaitRebooted(name)
		Expect(read(c, record).Status.Method).To(BeEquivalentTo(rebootv1.MethodExternal))
		c.expectInService(name)

		By("asking again, with no agent")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = shortSignal() })
		record = c.request(name)
		Eventually(c.live(node)).Should(beReadyForReboot())
		Eventually(c.live(node)).Should(carryNoOrder())
		c.awaitUndoneByProof(record, policy)
		Expect(read(c, node)).To(carryNoOrder())
		Expect(c.reboots()).To(Equal(onceEach(name)))
		Expect(c.Events(simnode.Signalled)).To(BeEmpty())
	})
})

func shortSignal() *rebootv1.Timeouts { return &rebootv1.Timeouts{SignalSeconds: new(int32(8))} }

// awaitTakenBack waits until a reboot that was issued is undone, and waits to be tried again.
func (c *cluster) awaitTakenBack(record *rebootv1.MachineReboot) {
	GinkgoHelper()
	Eventually(c.journal.phases).WithArguments(record).Should(ContainElement(rebootv1.PhaseRebooting))
	c.awaitPhase(record, rebootv1.PhasePending)
	c.expectInService(record.Spec.MachineName)
}

// awaitUndoneByProof expects a reboot whose order was taken back to keep its cordon, since the order may have been
// seen. It then ends the boot timeout, after which a heartbeat proves that it was not.
func (c *cluster) awaitUndoneByProof(record *rebootv1.MachineReboot, policy *rebootv1.RebootPolicy) {
	GinkgoHelper()
	Consistently(c.live(c.node(record.Spec.MachineName))).WithTimeout(time.Second).Should(beCordoned())
	Expect(read(c, record)).To(beIn(rebootv1.PhaseRebooting))
	c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = shortBoot() })
	c.awaitTakenBack(record)
	c.awaitWaiting(record, rebootv1.MethodUnavailableReason, "did not reboot")
}

func beReadyForReboot() types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo(rebootv1.RebootReadyCondition)), HaveField("Status", corev1.ConditionTrue))))
}

// carryNoOrder matches a Node that has nothing for an agent.
func carryNoOrder() types.GomegaMatcher {
	return And(lackAnnotationKey(rebootv1.OrderAnnotation),
		HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", BeEquivalentTo(rebootv1.RebootReadyCondition))))))
}
