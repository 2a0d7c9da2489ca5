package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("Annotating a MachineDeployment with requested-at", func() {
	It("reboots each Machine once, in place, within maxUnavailable and the disruption budget", func() {
		c := newCluster(withWorkers(4))
		c.deploy(lab.App{Name: "web", Replicas: 4, MinAvailable: 2})
		before := c.pods(metav1.NamespaceDefault)
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("50%"), Windows: []string{openWindow()}})

		requestedAt := c.requestAll(c.deployment(md))
		c.awaitRebooted(c.w...)

		Expect(c.journal.mostAtOnce()).To(Equal(2))
		Expect(c.Events(simnode.Signalled)).To(And(HaveLen(4), HaveEach(HaveField("Signal", 39))))
		Expect(c.machines()).To(HaveLen(4))
		for _, name := range c.w {
			record := c.recordOf(name)
			Expect(c.journal.phases(record)).To(Equal([]rebootv1.Phase{
				rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.PhaseDraining,
				rebootv1.PhaseRebooting, rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded,
			}))
			Expect(record).To(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, ""))
			Expect(record.OwnerReferences).To(ConsistOf(HaveField("UID", c.object().UID)))
			Expect(record.Status.NewBootID).To(And(Equal(c.Node(name).BootID()), Not(Equal(record.Spec.BootID))))
			Expect(c.node(name)).NotTo(beCordoned())
		}
		for _, pod := range before {
			Expect(c.gone(&pod)()).To(BeTrue(), "pod %s was not evicted", pod.Name)
		}
		Expect(c.deployment(md)).To(haveAnnotation(rebootv1.RequestedAtAnnotation, requestedAt))
		Expect(c.WaitSettled(ctx)).To(Succeed())
	})

	It("shows the progress on the Machines, summed up on the MachineDeployment, and in events", func() {
		c := newCluster(withWorkers(2))
		c.addPolicy(rebootv1.RebootPolicySpec{})
		deployment := c.deployment(md)
		idle := And(
			haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionUnknown, rebootv1.DetectionOffReason),
			haveCondition(rebootv1.InServiceCondition, metav1.ConditionTrue, ""),
			lackCondition(rebootv1.RebootAllowedCondition))
		all := []client.Object{c.machine(c.w[0]), c.machine(c.w[1]), deployment}
		for _, o := range all {
			Eventually(c.live(o)).Should(idle)
		}

		By("holding the first Machine in its boot")
		release := c.keepAllDown()
		c.requestAll(deployment)
		Eventually(c.reboots).Should(HaveLen(1))
		first, second := c.w[0], c.w[1]
		if c.reboots()[second] == 1 {
			first, second = second, first
		}
		Eventually(c.live(c.machine(first))).Should(And(
			haveCondition(rebootv1.InServiceCondition, metav1.ConditionFalse, string(rebootv1.PhaseRebooting)),
			haveCondition(clusterv1.AvailableCondition, metav1.ConditionFalse, ""),
			HaveField("Labels", HaveKeyWithValue(rebootv1.InProgressLabel, "true"))))
		Eventually(c.live(c.machine(second))).Should(And(
			haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionFalse, rebootv1.RebootRequiredReason, "requested-at"),
			haveCondition(rebootv1.InServiceCondition, metav1.ConditionTrue, ""),
			waitAs(rebootv1.BudgetExhaustedReason)))
		Eventually(c.live(deployment)).Should(And(
			haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionFalse, rebootv1.RebootRequiredReason),
			haveCondition(rebootv1.InServiceCondition, metav1.ConditionFalse, "", first),
			waitAs(rebootv1.BudgetExhaustedReason),
			HaveField("Status.AvailableReplicas", HaveValue(BeEquivalentTo(1)))))

		By("letting both finish")
		release()
		c.awaitRebooted(c.w...)
		for _, o := range all {
			Eventually(c.live(o)).Should(idle)
		}
		Eventually(c.eventsOn(c.recordOf(first))).Should(ContainElements(
			ContainSubstring(string(rebootv1.PhaseRebooting)), ContainSubstring(string(rebootv1.PhaseSucceeded))))
	})

	It("reboots nothing more when it is left in place, whatever is deleted, restarted or added", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		c.annotate(c.deployment(md), rebootv1.MaxUnavailableAnnotation, "2")
		c.requestAll(c.deployment(md))
		c.awaitRebooted(c.w...)

		for _, record := range c.records() {
			c.delete(record)
		}
		Eventually(c.records).Should(BeEmpty())
		restartManager()
		Expect(c.Scale(ctx, md, 3)).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Consistently(c.records).Should(BeEmpty())

		By("showing that the restarted manager does answer a newer request")
		c.requestAll(c.machine(c.w[0]))
		c.awaitPhase(c.recordOf(c.w[0]), rebootv1.PhaseSucceeded)
		Expect(c.records()).To(HaveLen(1))
		Expect(c.reboots()).To(Equal(map[string]int{c.w[0]: 2, c.w[1]: 1}))
	})

	It("waits for a time that is yet to come", func() {
		c := newCluster(withWorkers(1))
		at := time.Now().Add(6 * time.Second).Truncate(time.Second)
		c.annotate(c.deployment(md), rebootv1.RequestedAtAnnotation, at.In(time.FixedZone("", 5*3600+1800)).Format(time.RFC3339))

		c.awaitRebooted(c.w...)
		Expect(c.recordOf(c.w[0]).Status.StartedAt.Time).To(BeTemporally(">=", at))
	})
})
