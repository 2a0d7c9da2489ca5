package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A MachineDeployment that is changing", func() {
	It("has nothing started while it scales down, and its request served afterwards", func() {
		c := newCluster(withWorkers(2))
		staying, leaving := c.w[0], c.w[1]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		unblock := c.blockDrain(leaving)
		c.annotate(c.machine(leaving), clusterv1.DeleteMachineAnnotation, "")
		Expect(c.Scale(ctx, md, 1)).To(Succeed())
		Eventually(c.live(c.node(leaving))).Should(beCordoned())

		c.awaitWaiting(c.request(staying), rebootv1.RolloutInProgressReason, md)
		c.expectNoStart()

		// Cluster API would try its drain again only after 20 seconds; a change to the Machine wakes it.
		unblock()
		c.annotate(c.machine(leaving), "example.org/unblocked", "")
		c.awaitPhase(c.recordOf(staying), rebootv1.PhaseSucceeded)
		Expect(c.machines()).To(HaveLen(1))
	})

	It("has nothing started while it scales up", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		// A paused MachineSet creates no Machine, which holds the MachineDeployment in mid-scale.
		set := read(c, &clusterv1.MachineSet{ObjectMeta: c.named(c.machine(c.w[0]).Labels[clusterv1.MachineSetNameLabel])})
		c.annotate(set, clusterv1.PausedAnnotation, "")
		Expect(c.Scale(ctx, md, 2)).To(Succeed())
		Eventually(c.live(c.deployment(md))).Should(haveCondition(clusterv1.ScalingUpCondition, metav1.ConditionTrue, ""))

		c.awaitWaiting(c.request(c.w[0]), rebootv1.RolloutInProgressReason, md)

		c.unannotate(set, clusterv1.PausedAnnotation)
		c.awaitRebooted(c.w[0])
	})

	It("has nothing started during a rollout, which cancels the request of a Machine that it replaces", func() {
		c := newCluster(withWorkers(2))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		deployment := c.deployment(md)
		// The hook keeps the rollout at the first Machine that it deletes.
		c.annotate(c.machine(c.w[0]), holdDeletion, "")
		c.annotate(c.machine(c.w[0]), clusterv1.DeleteMachineAnnotation, "")
		Expect(c.RollOut(ctx, md)).To(Succeed())
		Eventually(c.live(c.machine(c.w[0]))).Should(beDeleted())

		c.requestAll(c.machine(c.w[1]))
		record := c.recordOf(c.w[1])
		c.awaitWaiting(record, rebootv1.RolloutInProgressReason, md)
		c.unannotate(c.machine(c.w[0]), holdDeletion)

		Expect(c.WaitSettled(ctx)).To(Succeed())
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Expect(record).To(beUnready(rebootv1.MachineGoneReason))
		Eventually(c.live(deployment)).Should(lackCondition(rebootv1.RebootAllowedCondition))
		Expect(c.journal.started()).To(BeEmpty())
	})
})
