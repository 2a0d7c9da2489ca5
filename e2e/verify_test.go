package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A reboot that has been ordered", func() {
	It("is done when a new boot is Ready and the uncordon holds, whatever Ready showed before or became of the pod", func() {
		c := newCluster(withWorkers(2))
		slow, fast := c.w[0], c.w[1]
		goDown, becomeReady := c.keepShuttingDown(slow), c.keepNotReady(slow)
		fastGoDown := c.keepShuttingDown(fast)
		c.Node(fast).Configure(quickBoots)
		readySince := func() time.Time {
			conditions := c.node(fast).Status.Conditions
			return conditions[slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })].LastTransitionTime.Time
		}
		before := readySince()
		records := c.queueUp(slow, fast)
		expectStuckIn := func(phase rebootv1.Phase) {
			GinkgoHelper()
			c.awaitPhase(records[0], phase)
			Consistently(c.live(records[0])).Should(beIn(phase))
			Expect(c.node(slow)).To(beCordoned())
			Expect(c.journal.started()).To(Equal([]string{slow}))
		}

		By("staying Ready in a slow shutdown")
		Eventually(c.Events).WithArguments(simnode.Signalled).Should(HaveLen(1))
		expectStuckIn(rebootv1.PhaseRebooting)

		By("showing a new boot that is not Ready, and a pod that the shutdown killed")
		goDown()
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(ConsistOf(HaveField("Status.Phase", corev1.PodFailed)))
		expectStuckIn(rebootv1.PhaseVerifying)

		By("refusing the uncordon")
		unlock := c.lockCordon(slow)
		becomeReady()
		Eventually(c.live(records[0])).Should(tell(cordonLocked))
		expectStuckIn(rebootv1.PhaseVerifying)
		unlock()
		c.awaitPhase(records[0], rebootv1.PhaseSucceeded)
		c.expectInService(slow)

		By("losing the pod of a reboot that is too fast to show as NotReady")
		Eventually(c.Node(fast).Events).WithArguments(simnode.Signalled).Should(HaveLen(1))
		c.delete(&c.pods(rebootv1.HostNamespace)[0], client.GracePeriodSeconds(0))
		fastGoDown()
		c.awaitPhase(records[1], rebootv1.PhaseSucceeded)
		Expect(readySince()).To(BeTemporally("==", before))
		Expect(c.reboots()).To(Equal(onceEach(c.w...)))
	})

	It("shows why the helper did not start, is withdrawn before the node is put back, and is tried three times", Label("slow"), func() {
		spec := withWorkers(1)
		spec.Behavior.HelperPods = simnode.FailStart
		c := newCluster(spec)
		name := c.w[0]
		c.addPolicy(rebootv1.RebootPolicySpec{Timeouts: &rebootv1.Timeouts{BootSeconds: new(int32(15))}})
		record := c.request(name)

		for attempt := 1; attempt < 3; attempt++ {
			Eventually(c.journal.started).Should(HaveLen(attempt))
			Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(HaveLen(1))
			Eventually(c.live(c.node(name))).ShouldNot(beCordoned())
			Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
			c.awaitWaiting(record, rebootv1.MethodUnavailableReason, "StartError", "next try")
			c.skipBackOff(record)
		}

		c.awaitWaiting(record, rebootv1.TooManyFailuresReason, "StartError")
		c.expectInService(name)
		c.skipBackOff(record)
		Consistently(c.journal.started).Should(HaveLen(3))
		Expect(c.reboots()).To(BeEmpty())
	})
})

// skipBackOff stands in for the minutes that a request waits after a fault.
func (c *cluster) skipBackOff(record *rebootv1.MachineReboot) {
	GinkgoHelper()
	c.editProgress(record, func(p *stored.Progress) { p.NotBefore = time.Time{} })
}

// editProgress changes what the manager has noted on a record.
func (c *cluster) editProgress(record *rebootv1.MachineReboot, change func(*stored.Progress)) {
	GinkgoHelper()
	c.edit(record, func() {
		progress, err := stored.ProgressOf(record)
		Expect(err).NotTo(HaveOccurred())
		change(&progress)
		progress.WriteTo(record)
	})
}
