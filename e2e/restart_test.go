package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

var _ = Describe("A manager that is killed", func() {
	It("carries on from each phase, also when every status is lost", Label("slow"), func() {
		phases := everyPhase
		s := newStage(rebootv1.RebootPolicySpec{}, phases...)
		restartManager()
		s.expectStillHeld(phases...)

		By("wiping the status of each record, as a restore does")
		stopManager()
		startedAt := map[rebootv1.Phase]*metav1.Time{}
		for phase, record := range s.held {
			startedAt[phase] = read(s.cluster, record).Status.StartedAt.DeepCopy()
			s.editStatus(record, func() { record.Status = rebootv1.MachineRebootStatus{} })
			Expect(read(s.cluster, record).Status).To(BeZero())
		}
		restartManager()
		for phase, record := range s.held {
			s.awaitPhase(record, phase)
			Expect(record.Status.StartedAt).To(Equal(startedAt[phase]))
		}

		By("letting the nodes go on while it is down")
		stopManager()
		s.release()
		restartManager()
		s.awaitRebooted(s.w...)
		Expect(s.Events(simnode.Signalled)).To(HaveLen(len(phases)))
		Expect(s.journal.started()).To(ConsistOf(s.w))
	})

	It("by the reboot that it ordered neither repeats that nor admits a second beside it", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		first, second := c.w[0], c.w[1]
		goDown := c.keepShuttingDown(first)
		c.Node(first).Configure(func(b *simnode.Behavior) { b.RerunHelper = true })
		unblock := c.blockDrain(first)
		c.queueUp(first, second)
		c.OnSignal(stopManagerAtFirstSignal())
		unblock()
		Eventually(c.Events).WithArguments(simnode.Signalled).Should(HaveLen(1))
		Eventually(theLab.Manager.Running).Should(BeFalse())

		By("starting it while the node is still Ready in its old boot")
		restartManager()
		Eventually(c.dryRun(second, immediately)).Should(beRefused(rebootv1.BudgetExhaustedReason))
		Consistently(c.journal.started).Should(Equal([]string{first}))

		By("leaving the pod to run again in the new boot")
		stopManager()
		goDown()
		Eventually(c.Events).WithArguments(simnode.HelperRan).Should(ContainElement(HaveField("Outcome", string(helper.OtherBoot))))
		restartManager()
		c.awaitRebooted(c.w...)
		Expect(c.Events(simnode.Signalled)).To(HaveLen(2))
	})
})

var _ = Describe("Two managers that both act as the leader", func() {
	It("keep the budget, and reboot each Machine once", func() {
		c := newCluster(withWorkers(5))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		startManager("rival")

		c.requestAll(c.deployment(md))

		c.awaitRebooted(c.w...)
		Expect(c.journal.mostAtOnce()).To(BeNumerically("<=", 2))
		Expect(c.records()).To(HaveLen(len(c.w)))
		Expect(c.Events(simnode.Signalled)).To(HaveLen(len(c.w)))
	})
})

// startManager runs a further process of the manager until the end of the spec.
func startManager(name string, flags ...string) *lab.Manager {
	GinkgoHelper()
	manager, err := theLab.NewManager(ctx, name)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		defer manager.Kill()
		Expect(manager.Err()).NotTo(HaveOccurred())
	})
	Expect(manager.Start(ctx, flags...)).To(Succeed())
	return manager
}
