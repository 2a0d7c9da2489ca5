package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("RollingReboots over three Clusters", func() {
	It("keep to the manager's limit and reboot each Machine once, although the manager is killed and every status lost", Label("slow"), func() {
		const twoAtOnce = "--max-rolling-reboots=2"
		large, small, last := newCluster(withControlPlane(3, 1)), newCluster(withWorkers(2)), newCluster(withWorkers(2))
		restartManager(twoAtOnce)
		releaseLarge, releaseSmall := large.keepSecondDown(), small.keepSecondDown()
		passes := map[*cluster]*rebootv1.RollingReboot{}
		for _, c := range []*cluster{large, small} {
			passes[c] = c.roll(rebootv1.RollingRebootSpec{Target: c.whole()})
			c.awaitPass(passes[c], rebootv1.RollingRunning)
		}
		passes[last] = last.roll(rebootv1.RollingRebootSpec{Target: last.whole()})
		awaitMiddle := func() {
			GinkgoHelper()
			estimated := HaveField("Status.EstimatedFinish", Not(BeNil()))
			large.awaitPass(passes[large], rebootv1.RollingRunning, counting(tally{Total: 4, Done: 1, UnderWay: 1, Waiting: 2}, 25), estimated)
			small.awaitPass(passes[small], rebootv1.RollingRunning, counting(tally{Total: 2, Done: 1, UnderWay: 1}, 50), estimated)
			last.awaitPass(passes[last], rebootv1.RollingPending, beUnready(rebootv1.QueuedReason, "--max-rolling-reboots is 2"))
		}
		for _, c := range []*cluster{large, small} {
			Eventually(c.reboots).Should(HaveLen(2))
		}
		awaitMiddle()
		Eventually(large.tainted).Should(ConsistOf(large.notStarted()))
		Expect(last.tainted()).To(BeEmpty())

		By("killing the manager, and wiping every status as a move does")
		stopManager()
		startedAt := passes[large].Status.StartedAt.DeepCopy()
		for c, pass := range passes {
			c.wipePass(pass)
		}
		restartManager(twoAtOnce)
		awaitMiddle()
		Expect(passes[large].Status.StartedAt).To(And(Not(BeNil()), Equal(startedAt)))
		Expect(last.records()).To(BeEmpty())

		By("letting one pass end, and killing the manager at the first order of the next")
		last.OnSignal(stopManagerAtFirstSignal())
		releaseSmall()
		Eventually(theLab.Manager.Running).Should(BeFalse())
		releaseLarge()
		restartManager(twoAtOnce)

		for c, pass := range passes {
			machines := slices.Concat(c.cp, c.w)
			count := int32(len(machines))
			c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: count, Done: count}, 100), HaveField("Status.EstimatedFinish", BeNil()))
			c.awaitRebooted(machines...)
			Expect(c.Events(simnode.Signalled)).To(HaveLen(len(machines)))
			Expect(c.records()).To(HaveLen(len(machines)))
			Expect(c.tainted()).To(BeEmpty())
			Expect(pass.OwnerReferences).To(ConsistOf(HaveField("UID", c.object().UID)))
		}
		Expect(passes[last].Status.StartedAt.Time).To(BeTemporally(">=", passes[small].Status.FinishedAt.Time))

		By("wiping the status of a pass that has finished")
		finished := passes[large].Status.DeepCopy()
		large.wipePass(passes[large])
		large.awaitPass(passes[large], rebootv1.RollingSucceeded)
		// The conditions have new times, and awaitPass has judged them.
		finished.Conditions = passes[large].Status.Conditions
		Expect(&passes[large].Status).To(Equal(finished))
	})
})

// wipePass empties the status of the pass, and of every record.
func (c *cluster) wipePass(pass *rebootv1.RollingReboot) {
	GinkgoHelper()
	c.wipeStatus(pass)
	for _, record := range c.records() {
		c.wipeStatus(record)
	}
}
