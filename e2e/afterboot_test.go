package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("After the boot", func() {
	const storageReady = "StorageReady"
	var (
		c           *cluster
		first, next string
		rules       rebootv1.RebootPolicySpec
	)
	setGPUDelay := func(delay time.Duration) { c.Node(first).Configure(func(b *simnode.Behavior) { b.GPUDelay = delay }) }
	setPodStartTime := func(delay time.Duration) {
		c.Node(first).Configure(func(b *simnode.Behavior) { b.PodStartTime = delay })
	}

	// The first node's GPUs and its storage pod, which can run nowhere else, stay away after the boot until let back.
	BeforeEach(func() {
		spec := withWorkers(2)
		spec.Behavior.GPUs = 4
		c = newCluster(spec)
		first, next = c.w[0], c.w[1]
		c.runPinned("osd", first, nil)
		setGPUDelay(24 * time.Hour)
		setPodStartTime(24 * time.Hour)
		c.setNodeCondition(first, storageReady, corev1.ConditionFalse, 0)
		c.setNodeCondition(next, storageReady, corev1.ConditionTrue, 0)
		rules = rebootv1.RebootPolicySpec{Verify: &rebootv1.Verify{
			NodeConditions: []rebootv1.NodeConditionRequirement{{Type: "storageready", Status: corev1.ConditionTrue}},
		}}
	})

	It("the Node is checked before the uncordon, and the cluster after it and before the next start", Label("slow"), func() {
		rules.Verify.SettleSeconds = new(int32(3600))
		policy := c.addPolicy(rules)
		record := c.queueUp(first, next)[0]

		Eventually(c.live(record)).Should(tell("storageready is not True", simnode.GPU+" is 0 and was 4"))
		Expect(c.node(first)).To(beCordoned())
		c.setNodeCondition(first, storageReady, corev1.ConditionTrue, 0)
		Eventually(c.live(record)).Should(And(tell(simnode.GPU), Not(tell("storageready"))))
		Expect(c.node(first)).To(beCordoned())

		By("the device plugin coming back")
		gpusBack := time.Now()
		setGPUDelay(0)
		Eventually(c.live(record)).Should(tell("Deployment default/osd has 0 of 1 pods ready"))
		Expect(c.node(first)).NotTo(beCordoned())
		Expect(c.machine(first)).To(And(holdASlot(), beShielded()))

		By("the evicted pod coming back")
		setPodStartTime(0)
		Eventually(c.live(record)).Should(tell("settle"))
		Expect(c.journal.started()).To(Equal([]string{first}))

		By("shortening the settling time, so that it ends soon")
		settle := (time.Since(gpusBack) + 3*time.Second).Truncate(time.Second)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Verify.SettleSeconds = new(int32(settle.Seconds())) })
		Eventually(c.journal.started).Should(Equal([]string{first, next}))
		Expect(c.journal.reached(next, rebootv1.PhasePreparing)).To(BeTemporally(">=", gpusBack.Add(settle)))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Verify.SettleSeconds = nil })
		c.awaitRebooted(first, next)
	})

	It("checks that time out end in Failed with the cause, never in replacement, and a late recovery is handed back", Label("slow"), func() {
		rules.OnFailure = rebootv1.FailureReplace
		rules.Timeouts = &rebootv1.Timeouts{NodeChecksSeconds: new(int32(1)), ClusterChecksSeconds: new(int32(1))}
		policy := c.addPolicy(rules)
		records := c.queueUp(first, next)
		beKept := And(holdASlot(), beShielded(), HaveField("DeletionTimestamp", BeNil()), HaveField("Annotations", Not(HaveKey(rebootv1.ReplaceAnnotation))))

		Eventually(c.live(records[0])).Should(And(beIn(rebootv1.PhaseFailed), beUnready(rebootv1.NodeChecksFailedReason, "storageready", simnode.GPU)))
		Eventually(c.eventsOn(records[0])).Should(ContainElement(And(HavePrefix("Warning Failed"), say(simnode.GPU))))
		// A node that had not come back would now be replaced within a second.
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts.BootSeconds = new(int32(1)) })
		Consistently(c.live(c.machine(first))).Should(beKept)
		Expect(c.node(first)).To(beCordoned())

		By("the Node recovering")
		c.setNodeCondition(first, storageReady, corev1.ConditionTrue, 0)
		setGPUDelay(0)
		Eventually(c.live(records[0])).Should(And(beIn(rebootv1.PhaseFailed), beUnready(rebootv1.ClusterChecksFailedReason, "Deployment default/osd")))
		Consistently(c.live(c.machine(first))).Should(beKept)
		Expect(c.node(first)).NotTo(beCordoned())
		Expect(c.journal.started()).To(Equal([]string{first}))

		By("the workload recovering")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts.BootSeconds = nil })
		setPodStartTime(0)
		c.awaitRebooted(first, next)
		c.expectInService(first, next)
	})
})
