package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// loseWebhooks sends our webhooks to a manager that never runs, until the end of the spec.
func (c *cluster) loseWebhooks() {
	GinkgoHelper()
	absent, err := theLab.NewManager(ctx, "absent")
	Expect(err).NotTo(HaveOccurred())
	Expect(absent.ServeWebhooks(ctx)).To(Succeed())
	probe := func() error {
		return c.management.Create(ctx, &rebootv1.RebootPolicy{ObjectMeta: c.named("probe")}, client.DryRunAll)
	}
	DeferCleanup(func() {
		Expect(theLab.Manager.ServeWebhooks(ctx)).To(Succeed())
		Eventually(probe).Should(Succeed())
	})
	Eventually(probe).Should(beRefused("failed calling webhook"))
}

// The manager is a process beside the lab, so a pod stands for it, and the spec kills and starts it as that pod's fate says.
var _ = Describe("A cluster that manages itself", func() {
	It("reboots each node under the manager once, whether that is evicted or goes down with it, and without its webhooks", Label("slow"), func() {
		spec := withWorkers(2)
		spec.SelfManaged, spec.Behavior.PodStopTime = true, time.Hour
		c := newCluster(spec)
		c.deploy(lab.App{Namespace: c.Namespace, Name: "manager", Replicas: 1})
		managerPods := func() []corev1.Pod { return c.pods(c.Namespace) }
		first := managerPods()[0].Spec.NodeName
		second := c.w[1-slices.Index(c.w, first)]
		for _, name := range c.w {
			c.annotate(c.machine(name), rebootv1.HoldAnnotation, "not yet")
			Eventually(c.dryRun(name, immediately)).Should(beRefused(rebootv1.HeldReason))
		}
		evicting, sparing := c.request(first), c.request(second)
		c.loseWebhooks()

		By("evicting the manager, which comes back on the other node")
		c.unannotate(c.machine(first), rebootv1.HoldAnnotation)
		Eventually(managerPods).Should(ContainElement(HaveField("DeletionTimestamp", Not(BeNil()))))
		stopManager()
		c.Configure(func(b *simnode.Behavior) { b.PodStopTime = 0 })
		Eventually(managerPods).Should(ConsistOf(And(HaveField("Spec.NodeName", second), HaveField("Status.Phase", corev1.PodRunning))))
		Expect(c.reboots()).To(BeEmpty())
		restartManager()
		c.awaitPhase(evicting, rebootv1.PhaseSucceeded)

		By("leaving the manager on its node, so that it dies at the signal")
		pod := &managerPods()[0]
		c.edit(pod, func() { pod.Labels[clusterv1.PodDrainLabel] = "skip" })
		c.OnSignal(stopManagerAtFirstSignal())
		c.unannotate(c.machine(second), rebootv1.HoldAnnotation)
		Eventually(c.live(c.node(second))).Should(HaveField("Status.NodeInfo.BootID", Not(Equal(sparing.Spec.BootID))))
		Expect(read(c, sparing).Phase()).To(Equal(rebootv1.PhaseRebooting))
		Expect(c.node(second)).To(beCordoned())
		restartManager()

		c.awaitRebooted(c.w...)
		Expect(c.journal.started()).To(Equal([]string{first, second}))
		Expect(c.node(second)).NotTo(beCordoned())
	})
})
