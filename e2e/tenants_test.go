package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("Two namespaces with a Cluster of the same name", func() {
	It("share no policy, slot, record or Secret", func() {
		ours, theirs := newCluster(withWorkers(1)), newCluster(withWorkers(1))
		Expect(ours.Name).To(Equal(theirs.Name))
		own, foreign := ours.w[0], theirs.w[0]
		chat, chatted := theirs.addReceiver("chat", accept)

		By("naming their Secret and their Machine, and keeping our own slot taken")
		policy := ours.addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{chat}})
		ours.blockDrain(own)
		holder := ours.request(own)
		ours.awaitPhase(holder, rebootv1.PhaseDraining)

		// With a phase and a boot ID it passes the webhook, as a record from a move does.
		forged := ours.draft(foreign)
		forged.Spec.BootID = theirs.node(foreign).Status.NodeInfo.BootID
		forged.Labels = map[string]string{rebootv1.PhaseLabel: string(rebootv1.PhasePending), clusterv1.ClusterNameLabel: theirs.Name}
		ours.create(forged)
		theirs.expectNoStart()
		// It would wait some minutes for a restore to bring its Machine.
		ours.cancel(forged)
		Eventually(ours.live(forged)).Should(haveCondition(rebootv1.ReadyCondition, metav1.ConditionFalse, rebootv1.MachineGoneReason))

		By("rebooting their Machine, under no policy")
		record := theirs.request(foreign)
		theirs.awaitRebooted(foreign)
		Expect(read(theirs, record).Annotations[rebootv1.ProgressAnnotation]).NotTo(ContainSubstring(policy.Name))
		Expect(chatted()).To(BeEmpty(), "our start was told to their receiver")

		ours.cancel(holder)
		ours.awaitPhase(holder, rebootv1.PhaseCancelled)
		Expect(ours.reboots()).To(BeEmpty())
	})
})
