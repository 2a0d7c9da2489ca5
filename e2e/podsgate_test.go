package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A pods gate", func() {
	It("passes over a node whose pod runs and says so, and is never closed by a finished pod", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		busy, done := c.w[0], c.w[1]
		running := c.runTraining(busy, "running", "sleep", corev1.PodRunning)
		c.runTraining(done, "succeeded", "true", corev1.PodSucceeded)
		c.runTraining(done, "failed", "false", corev1.PodFailed)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{{Selector: *selectApp("training")}}}})

		records := c.requestTogether(policy, busy, done)
		c.awaitPhase(records[1], rebootv1.PhaseSucceeded)
		c.awaitWaiting(records[0], rebootv1.GateClosedReason, policy.Name, "default/running")
		Eventually(c.live(c.machine(busy))).Should(waitAs(rebootv1.GateClosedReason, "default/running"))
		Expect(c.journal.started()).To(Equal([]string{done}))
		c.expectInService(busy)

		c.endPod(running)
		c.awaitRebooted(busy, done)
	})

	It("with cordonFirst lets idle nodes go first, keeps a cordon between windows, and evicts at the deadline", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		finishing, endless, idle := c.w[0], c.w[1], c.w[2]
		short := c.runTraining(finishing, "short", "sleep", corev1.PodRunning)
		long := c.runTraining(endless, "long", "sleep", corev1.PodRunning)
		bystander := podOn(finishing, "bystander")
		c.create(bystander)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{
			{Selector: *selectApp("training"), CordonFirst: &rebootv1.CordonFirst{}},
		}}})
		records := c.requestTogether(policy, finishing, endless, idle)
		expectLingering := func() {
			GinkgoHelper()
			Expect(c.node(finishing)).To(beCordoned())
			Expect(c.machine(finishing)).To(And(holdASlot(), Not(beShielded())))
			Expect(read(c, bystander).DeletionTimestamp).To(BeNil())
			Expect(c.journal.started()).To(Equal([]string{idle, finishing}))
		}

		Eventually(c.live(records[0])).Should(beUnready(rebootv1.WaitingForPodsReason, "default/short"))
		c.awaitWaiting(records[1], rebootv1.BudgetExhaustedReason)
		expectLingering()

		By("closing the window, in which the pod then finishes")
		closed, opens := closedWindow()
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{closed} })
		Consistently(c.live(records[0])).Should(beUnready(rebootv1.WaitingForPodsReason))
		c.endPod(short)
		Eventually(c.live(records[0])).Should(beUnready(rebootv1.OutsideWindowReason, "stays cordoned", inMessages(opens)))
		expectLingering()

		By("opening the window under a freeze")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Windows, spec.Freezes = []string{openWindow()}, []rebootv1.Freeze{freeze(-time.Minute, time.Hour)}
		})
		Eventually(c.live(records[0])).Should(beUnready(rebootv1.FrozenReason, "stays cordoned"))
		expectLingering()
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Freezes = nil })
		c.awaitPhase(records[0], rebootv1.PhaseSucceeded)
		Expect(c.gone(bystander)()).To(BeTrue())

		By("giving the other pod a deadline")
		Eventually(c.live(records[1])).Should(beUnready(rebootv1.WaitingForPodsReason, "default/long"))
		started := read(c, records[1]).Status.StartedAt.Time
		allowed := (time.Since(started) + 3*time.Second).Truncate(time.Second)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Gates.Pods[0].CordonFirst.DeadlineSeconds = new(int32(allowed.Seconds()))
		})
		c.awaitRebooted(c.w...)
		Expect(c.journal.reached(endless, rebootv1.PhaseDraining)).To(BeTemporally(">=", started.Add(allowed)))
		Expect(c.gone(long)()).To(BeTrue())
		Expect(c.journal.started()).To(Equal([]string{idle, finishing, endless}))
	})
})

// runTraining runs a command, as hookRunning does, in a pod of the app "training", and waits for the phase.
func (c *cluster) runTraining(node, name, command string, phase corev1.PodPhase) *corev1.Pod {
	GinkgoHelper()
	pod := podOn(node, "training")
	pod.Name, pod.Spec.RestartPolicy, pod.Spec.Containers[0].Command = name, corev1.RestartPolicyNever, []string{command}
	c.create(pod)
	Eventually(c.live(pod)).Should(HaveField("Status.Phase", phase))
	return pod
}

// requestTogether queues the Machines in this order while the policy is paused, so that the manager has the choice.
func (c *cluster) requestTogether(policy *rebootv1.RebootPolicy, machines ...string) []*rebootv1.MachineReboot {
	GinkgoHelper()
	c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Paused = true })
	var records []*rebootv1.MachineReboot
	for _, machine := range machines {
		record := c.request(machine)
		c.awaitWaiting(record, rebootv1.PausedReason)
		records = append(records, record)
	}
	c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Paused = false })
	return records
}
