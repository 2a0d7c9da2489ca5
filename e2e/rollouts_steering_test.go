package e2e_test

import (
	"cmp"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// holdDeletion is a hook of Cluster API's that keeps a deleted Machine, and its node, in place.
const holdDeletion = clusterv1.PreDrainDeleteHookAnnotationPrefix + "/held"

func beDeleted() types.GomegaMatcher { return HaveField("DeletionTimestamp", Not(BeNil())) }

func beSteeredTo() types.GomegaMatcher {
	return haveAnnotation(clusterv1.DeleteMachineAnnotation, rebootv1.ShieldValue)
}

var _ = Describe("A Machine that is about to be replaced", func() {
	It("is not rebooted, whether it is marked for deletion or a rollout is due", func() {
		c := newCluster(withWorkers(1))
		machine, deployment := c.machine(c.w[0]), c.deployment(md)
		c.annotate(machine, clusterv1.DeleteMachineAnnotation, "")
		c.requestAll(machine)
		record := c.recordOf(machine.Name)
		c.awaitWaiting(record, rebootv1.RolloutInProgressReason, clusterv1.DeleteMachineAnnotation)

		By("scheduling a rollout for a time at which the reboot might still be under way")
		due := time.Now().Add(20 * time.Minute)
		c.edit(deployment, func() { deployment.Spec.Rollout.After = metav1.NewTime(due) })
		Eventually(c.live(deployment)).Should(HaveField("Status.ObservedGeneration", deployment.Generation))
		c.unannotate(machine, clusterv1.DeleteMachineAnnotation)
		c.awaitWaiting(record, rebootv1.RolloutInProgressReason, inMessages(due))

		// Cluster API replaces only what was made in an earlier second.
		due = awaitNextSecond()
		c.edit(deployment, func() { deployment.Spec.Rollout.After = metav1.NewTime(due) })
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Expect(c.journal.started()).To(BeEmpty())
	})

	It("is not rebooted when the time of a rollout passes, which Cluster API sets no timer for", func() {
		c := newCluster(withWorkers(1))
		deployment := c.deployment(md)
		c.edit(deployment, func() { deployment.Spec.Rollout.After = metav1.NewTime(time.Now().Add(20 * time.Minute)) })
		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.RolloutInProgressReason, "will replace")

		// What wakes Cluster API at that time is the new message in the Machine's RebootAllowed.
		c.edit(deployment, func() { deployment.Spec.Rollout.After = metav1.NewTime(time.Now().Add(5 * time.Second)) })
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Expect(c.journal.started()).To(BeEmpty())

		By("rebooting its successor, with that time still set")
		Expect(c.WaitSettled(ctx)).To(Succeed())
		successors := c.newcomers()
		Expect(successors).To(HaveLen(1))
		c.awaitPhase(c.request(successors[0]), rebootv1.PhaseSucceeded)
	})
})

var _ = Describe("A Machine that is rebooting", func() {
	It("counts against the maxUnavailable of a rollout that starts, and is the first that it deletes", func() {
		spec := withWorkers(3)
		spec.Workers[0].Edit = func(d *clusterv1.MachineDeployment) {
			d.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
			d.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = limit("1")
			// Left to itself, Cluster API would then take ours last.
			d.Spec.Deletion.Order = clusterv1.OldestMachineSetDeletionOrder
		}
		c := newCluster(spec)
		ours := slices.MaxFunc(c.machines(), func(a, b clusterv1.Machine) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		}).Name
		deleted, steered := c.machinesEver(beDeleted()), c.machinesEver(beSteeredTo())
		// Its Node stays Ready, so that only the readiness gate can tell Cluster API.
		c.Node(ours).Configure(func(b *simnode.Behavior) { b.ShutdownDelay = time.Hour })
		record := c.request(ours)
		Eventually(func() []simnode.Event { return c.Events(simnode.Signalled) }).Should(HaveLen(1))
		Eventually(c.live(c.deployment(md))).Should(HaveField("Status.AvailableReplicas", HaveValue(BeEquivalentTo(2))))
		Expect(steered()).To(BeEmpty())

		By("starting a rollout whose first new Machine is slow")
		c.SetBehavior(md, simnode.Behavior{NotReady: true})
		Expect(c.RollOut(ctx, md)).To(Succeed())
		Eventually(c.Nodes).Should(HaveLen(4))
		Eventually(steered).Should(Equal([]string{ours}))
		Consistently(deleted).Should(BeEmpty())

		c.SetBehavior(md, simnode.Behavior{})
		c.Configure(func(b *simnode.Behavior) { b.NotReady = false })
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Eventually(deleted).Should(And(ConsistOf(c.w), HaveExactElements(ours, Not(Equal(ours)), Not(Equal(ours)))))
		c.awaitPhase(record, rebootv1.PhaseCancelled)
	})

	It("is marked before the edit is stored, since a rollout with no surge deletes a Machine at once", Label("slow"), func() {
		spec := withWorkers(2)
		spec.Workers[0].Edit = func(d *clusterv1.MachineDeployment) {
			d.Spec.Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
			d.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = limit("1")
			d.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = limit("0")
		}
		c := newCluster(spec)
		ours := c.w[1]
		deleted, steered := c.machinesEver(beDeleted()), c.machinesEver(beSteeredTo())
		c.Node(ours).Configure(func(b *simnode.Behavior) { b.ShutdownDelay = time.Hour })
		record := c.request(ours)
		Eventually(c.live(c.deployment(md))).Should(HaveField("Status.AvailableReplicas", HaveValue(BeEquivalentTo(1))))
		c.awaitPhase(record, rebootv1.PhaseRebooting)

		old := c.deployment(md)
		edited := old.DeepCopy()
		edited.Spec.Template.Spec.FailureDomain = "elsewhere"
		Expect(c.management.Patch(ctx, edited, client.MergeFrom(old), client.DryRunAll)).To(Succeed())
		Expect(steered()).To(BeEmpty())
		Expect(c.machine(ours)).NotTo(beSteeredTo())

		markedByWebhook := c.machinesEver(HaveField("Annotations", HaveKey(rebootv1.SteeredUntilAnnotation)))
		Expect(c.RollOut(ctx, md)).To(Succeed())
		Eventually(markedByWebhook).Should(Equal([]string{ours}))
		Eventually(deleted).Should(HaveExactElements(ours, c.w[0]))
		c.awaitPhase(record, rebootv1.PhaseCancelled)
	})

	It("is not offered to a plain scale-down", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		ours, chosen := c.w[0], c.w[1]
		deleted, steered := c.machinesEver(beDeleted()), c.machinesEver(beSteeredTo())
		release := c.keepDown(ours)
		c.awaitPhase(c.request(ours), rebootv1.PhaseRebooting)

		c.annotate(c.machine(chosen), clusterv1.DeleteMachineAnnotation, "")
		c.annotate(c.machine(chosen), holdDeletion, "")
		Expect(c.Scale(ctx, md, 1)).To(Succeed())
		Eventually(c.live(c.deployment(md))).Should(haveCondition(clusterv1.ScalingDownCondition, metav1.ConditionTrue, ""))
		Consistently(steered).Should(BeEmpty())
		c.unannotate(c.machine(chosen), holdDeletion)
		release()

		c.awaitRebooted(ours)
		Expect(deleted()).To(Equal([]string{chosen}))
		Expect(steered()).To(BeEmpty())
	})
})

var _ = Describe("A policy with rollouts: EnforceWindows", func() {
	It("refuses a rollout outside the window but no scaling, and lets a paused one go in the window", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		window, opens := closedWindow()
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Rollouts: rebootv1.RolloutsEnforceWindows, Windows: []string{window}, MaxUnavailable: limit("1")})
		deployment := c.deployment(md)
		setPaused := func(paused bool) error { return c.tryEdit(deployment, func() { deployment.Spec.Paused = &paused }) }

		Expect(c.RollOut(ctx, md)).To(beRefused("spec.template.spec", policy.Name, inMessages(opens)))
		Expect(c.tryEdit(deployment, func() { deployment.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = limit("2") })).
			To(beRefused("rollingUpdate.maxUnavailable", policy.Name))
		Expect(c.Scale(ctx, md, 2)).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())

		Expect(setPaused(true)).To(Succeed())
		Expect(c.RollOut(ctx, md)).To(Succeed())
		Expect(setPaused(false)).To(beRefused("spec.paused", inMessages(opens)))
		Expect(c.machine(c.w[0]).DeletionTimestamp).To(BeNil())

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{openWindow()} })
		Expect(setPaused(false)).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(c.machines()).NotTo(ContainElement(HaveField("Name", c.w[0])))
	})
})
