package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A RollingReboot with action Replace", func() {
	It("has the MachineDeployment replace each Machine, the newest first, and waits for each replacement", func() {
		c := newCluster(withWorkers(1))
		awaitNextSecond()
		Expect(c.Scale(ctx, md, 2)).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())
		oldest, newest := c.w[0], c.newcomers()[0]
		c.w = append(c.w, newest)
		c.deploy(lab.App{Name: "web", Replicas: 2, MinAvailable: 1})
		c.SetBehavior(md, simnode.Behavior{NotReady: true})

		pass := c.roll(rebootv1.RollingRebootSpec{Action: rebootv1.ActionReplace, Order: rebootv1.OrderNewest})
		order := []string{newest, oldest}
		for i, name := range order {
			done, record := int32(i), c.recordOf(name)
			c.awaitPhase(record, rebootv1.PhaseSucceeded)
			Expect(record).To(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.ReplacedReason))
			Eventually(c.newcomers).Should(HaveLen(i + 1))
			Eventually(c.Nodes).Should(HaveLen(2))
			c.awaitPass(pass, rebootv1.RollingRunning, beUnready(rebootv1.WaitingForReplacementReason, md),
				counting(tally{Total: 2, Done: done, UnderWay: 1, Waiting: 1 - done}, 50*done))
			Consistently(c.journal.started).Should(Equal(order[:i+1]))
			Expect(read(c, pass).Phase()).To(Equal(rebootv1.RollingRunning))
			c.Configure(func(b *simnode.Behavior) { b.NotReady = false })
		}

		c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 2, Done: 2}, 100))
		Expect(c.machines()).To(HaveLen(2))
		Expect(c.newcomers()).To(HaveLen(2))
		Expect(c.Events(simnode.Signalled)).To(BeEmpty())
		Expect(c.tainted()).To(BeEmpty())
	})
})
