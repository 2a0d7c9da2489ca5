package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A PodDisruptionBudget", func() {
	It("at zero sends its node to the back without barring it, and the cordon stays through the refusal", func() {
		c := newCluster(withWorkers(2))
		primary, free := c.w[0], c.w[1]
		switchOver := c.blockDrain(primary)
		records := c.requestTogether(c.addPolicy(rebootv1.RebootPolicySpec{}), primary, free)

		Eventually(c.live(records[0])).Should(And(beIn(rebootv1.PhaseDraining), tell("cannot evict", "blocker-"+primary)))
		Consistently(c.live(c.node(primary))).Should(beCordoned())
		switchOver()
		c.awaitRebooted(primary, free)
		Expect(c.journal.started()).To(Equal([]string{free, primary}))
	})

	It("keeps apart two nodes that need its last disruption, although there are slots for both", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		first, second, free := c.w[0], c.w[1], c.w[2]
		c.deploy(lab.App{Name: "db", Replicas: 2, MinAvailable: 1, Edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Affinity = &corev1.Affinity{
				PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
					{TopologyKey: corev1.LabelHostname, LabelSelector: selectApp("db")},
				}},
				NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
						{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: []string{free}},
					}}},
				}},
			}
		}})
		release := c.keepDown(first)
		records := c.requestTogether(c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")}), first, second, free)

		c.awaitPhase(records[2], rebootv1.PhaseSucceeded)
		c.awaitWaiting(records[1], rebootv1.DrainBlockedReason, "last disruption", "default/db")
		Expect(c.journal.started()).To(ConsistOf(first, free))
		c.expectInService(second)

		release()
		c.awaitRebooted(c.w...)
	})

	It("that never gives way has the drain undone while others go ahead, or Failed, or forced, as onTimeout says", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		stuck, free := c.w[0], c.w[1]
		c.blockDrain(stuck)
		pod := &c.pods(metav1.NamespaceDefault)[0]
		culprits := []string{"did not finish", "default/" + pod.Name, "PodDisruptionBudget default/blocker-" + stuck}
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		records := c.queueUp(stuck, free)

		By("Retry")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = &rebootv1.Timeouts{DrainSeconds: new(int32(2))} })
		c.awaitWaiting(records[0], rebootv1.DrainBlockedReason, append(culprits, "next try")...)
		c.expectInService(stuck)
		c.awaitPhase(records[1], rebootv1.PhaseSucceeded)

		By("Fail")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Drain = &rebootv1.Drain{OnTimeout: rebootv1.DrainFail} })
		c.skipBackOff(records[0])
		Eventually(c.live(records[0])).Should(And(beIn(rebootv1.PhaseFailed), beUnready(rebootv1.DrainBlockedReason, culprits...)))
		Expect(c.node(stuck)).To(beCordoned())
		Expect(c.machine(stuck)).To(holdASlot())
		c.cancel(records[0])
		c.awaitPhase(records[0], rebootv1.PhaseCancelled)
		c.expectInService(stuck)
		Expect(read(c, pod).DeletionTimestamp).To(BeNil())
		Expect(c.reboots()).To(Equal(onceEach(free)))

		By("Force")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Drain.OnTimeout = rebootv1.DrainForce })
		asked := time.Now()
		c.request(stuck)
		c.awaitRebooted(stuck, free)
		Expect(c.gone(pod)()).To(BeTrue())
		Expect(c.journal.reached(stuck, rebootv1.PhaseRebooting)).To(BeTemporally(">=", asked.Add(2*time.Second)))
	})
})

var _ = Describe("A reboot that would take too long, judged by the last", func() {
	It("waits for the next window, or says that none is long enough", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		opened, closes := time.Now().Add(-time.Hour).Truncate(time.Minute), time.Now().Add(time.Hour).Truncate(time.Minute)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{dailyWindow(opened, closes)}})
		last := c.request(c.w[0])
		c.awaitPhase(last, rebootv1.PhaseSucceeded)
		Expect(last.Status.DurationSeconds).To(HaveValue(BeNumerically(">=", simnode.DefaultBootTime.Seconds())))
		// This stands in for a reboot that took hours.
		took := func(duration time.Duration) {
			GinkgoHelper()
			c.editProgress(last, func(p *stored.Progress) { p.TookSeconds = int32(duration.Seconds()) })
			Eventually(c.live(last)).Should(HaveField("Status.DurationSeconds", HaveValue(BeEquivalentTo(duration.Seconds()))))
		}

		took(90 * time.Minute)
		record := c.request(c.w[1])
		c.awaitWaiting(record, rebootv1.OutsideWindowReason, "1h30m", "does not fit before "+inMessages(closes))
		Expect(record.Status.WaitingUntil).To(HaveField("Time", BeTemporally("==", opened.Add(24*time.Hour))))

		took(3 * time.Hour)
		c.awaitWaiting(record, rebootv1.OutsideWindowReason, "no window is long enough for the 3h")
		Expect(record.Status.WaitingUntil).To(BeNil())
		Expect(c.journal.started()).To(Equal(c.w[:1]))

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Windows = []string{dailyWindow(opened, closes.Add(3*time.Hour))}
		})
		c.awaitRebooted(c.w...)
	})
})
