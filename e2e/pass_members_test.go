package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A RollingReboot", func() {
	It("takes only its target's selected Machines, and passes a closed window only with an override by someone who may", func() {
		c := newCluster(withControlPlane(1, 2))
		Expect(c.AddPool(ctx, lab.Pool{Name: "pool", Replicas: 1})).To(Succeed())
		window, opens := closedWindow()
		rules := allowingOutage()
		rules.Windows = []string{window}
		c.addPolicy(rules)
		requester, onCall := c.userWhoMay("requester", "create", "patch"), c.userWhoMay("on-call", "patch", rebootv1.OverrideVerb)

		passes := map[string]*rebootv1.RollingReboot{
			c.w[0]:   c.draftPass(rebootv1.RollingRebootSpec{Selector: c.selectOnly(c.w[0])}),
			"pool-0": c.draftPass(rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "MachinePool", Name: "pool"}}),
			c.cp[0]:  c.draftPass(rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "LabControlPlane", Name: c.ControlPlaneName()}}),
		}
		for machine, pass := range passes {
			Expect(requester.Create(ctx, pass)).To(Succeed())
			c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 1, Waiting: 1}, 0), beUnready(rebootv1.OutsideWindowReason, machine, inMessages(opens)))
		}
		misspelt := c.roll(rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "MachinePool", Name: "poll"}})
		c.awaitPass(misspelt, rebootv1.RollingPending, beUnready(rebootv1.TargetNotFoundReason, "MachinePool poll"))
		c.edit(misspelt, func() { misspelt.Spec.Cancel = true })
		c.awaitPass(misspelt, rebootv1.RollingCancelled)
		Expect(c.journal.started()).To(BeEmpty())

		override := client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"override":["Window"]}}`))
		for _, pass := range passes {
			Expect(requester.Patch(ctx, pass, override)).To(beRefused("spec.override", "requester"))
			Expect(onCall.Patch(ctx, pass, override)).To(Succeed())
		}
		for machine, pass := range passes {
			c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 1, Done: 1}, 100), HaveField("Spec.OverriddenBy", "on-call"))
			Expect(c.recordOf(machine)).To(And(HaveField("Spec.RequestedBy", "requester"), haveAnnotation(rebootv1.RollingRebootAnnotation, pass.Name)))
		}
		c.awaitRebooted(c.w[0], "pool-0", c.cp[0])
	})

	It("leaves out Machines that are new, deleted or cancelled, forgets none that is done, and makes a later pass wait", Label("slow"), func() {
		c := newCluster(withWorkers(4))
		release := c.keepSecondDown()
		pass := c.roll(rebootv1.RollingRebootSpec{})
		Eventually(c.reboots).Should(HaveLen(2))
		c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 4, Done: 1, UnderWay: 1, Waiting: 2}, 25))
		first, second, spared, deleted := c.journal.started()[0], c.journal.started()[1], c.notStarted()[0], c.notStarted()[1]

		later := c.roll(rebootv1.RollingRebootSpec{Target: c.whole(), Selector: c.selectOnly(spared)})
		c.awaitPass(later, rebootv1.RollingPending, beUnready(rebootv1.QueuedReason, pass.Name))

		c.delete(c.recordOf(first))
		c.cancel(c.recordOf(spared))
		c.delete(&clusterv1.Machine{ObjectMeta: c.named(deleted)})
		Eventually(c.newcomers).Should(HaveLen(1))
		Eventually(c.live(c.machine(c.newcomers()[0]))).Should(haveCondition(clusterv1.AvailableCondition, metav1.ConditionTrue, ""))
		c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 3, Done: 1, UnderWay: 1, Skipped: 1}, 66))
		Eventually(c.tainted).Should(BeEmpty())

		release()
		c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 3, Done: 2, Skipped: 1}, 100))
		c.awaitPass(later, rebootv1.RollingSucceeded, counting(tally{Total: 1, Done: 1}, 100))
		Expect(later.Status.StartedAt.Time).To(BeTemporally(">=", pass.Status.FinishedAt.Time))
		c.awaitRebooted(first, second, spared)
		Expect(c.records()).NotTo(ContainElement(HaveField("Spec.MachineName", BeElementOf(first, c.newcomers()[0]))))
	})

	It("with untilKernel takes the Machines that are behind, new ones too, and fails for one that comes back behind", Label("slow"), func() {
		const fixed = patchedKernel
		c := newCluster(withWorkers(2))
		ahead, behind := c.w[0], c.w[1]
		for _, node := range c.Nodes() {
			node.InstallKernel(fixed)
		}
		c.Node(ahead).Reboot()
		Eventually(c.live(c.machine(ahead))).Should(HaveField("Status.NodeInfo.KernelVersion", fixed))
		release := c.keepDown(behind)
		untilFixed := rebootv1.RollingRebootSpec{UntilKernel: "6.1.0-28"}
		pass := c.roll(untilFixed)
		c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 2, Done: 1, UnderWay: 1}, 50))

		By("adding a Machine whose image lacks the kernel")
		Expect(c.Scale(ctx, md, 3)).To(Succeed())
		c.awaitPass(pass, rebootv1.RollingRunning, counting(tally{Total: 3, Done: 1, UnderWay: 1, Waiting: 1}, 33))
		unpatched := c.newcomers()[0]
		release()
		c.awaitPass(pass, rebootv1.RollingFailed, counting(tally{Total: 3, Done: 2, Failed: 1}, 66),
			beUnready(rebootv1.TooManyFailuresReason, unpatched, simnode.DefaultKernel))
		c.awaitRebooted(ahead, behind, unpatched)

		By("installing it, and asking again")
		c.Node(unpatched).InstallKernel(fixed)
		c.awaitPass(c.roll(untilFixed), rebootv1.RollingSucceeded, counting(tally{Total: 3, Done: 3}, 100))
		Expect(c.journal.started()).To(Equal([]string{behind, unpatched, unpatched}))
		Expect(c.Node(unpatched).Kernel()).To(Equal(fixed))
	})
})
