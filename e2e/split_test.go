package e2e_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("Two managers split by --watch-filter", func() {
	It("each lead, reboot their own Clusters and keep their own fleet limit, and one's webhooks serve both", Label("slow"), func() {
		part := func(filter string) (*cluster, []string) {
			spec := withWorkers(2)
			spec.Labels = map[string]string{clusterv1.WatchLabel: filter}
			c := newCluster(spec)
			c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
			return c, []string{"--watch-filter=" + filter, "--fleet-max-unavailable=1", "--leader-elect"}
		}
		blue, blueFlags := part("blue")
		green, greenFlags := part("green")
		restartManager(blueFlags...)

		By("asking blue's webhooks about green's Machines, which they judge without their Nodes")
		green.annotate(green.machine(green.w[0]), rebootv1.HoldAnnotation, "by the Machine")
		Eventually(green.dryRun(green.w[0], immediately)).Should(beRefused(rebootv1.HeldReason, "by the Machine"))
		green.unannotate(green.machine(green.w[0]), rebootv1.HoldAnnotation)
		Eventually(green.dryRun(green.w[0], immediately)).Should(Succeed())

		releaseBlue, releaseGreen := blue.keepDown(blue.w[0]), green.keepDown(green.w[0])
		firstGreen, firstBlue := green.request(green.w[0]), blue.request(blue.w[0])
		Expect(firstGreen.Spec.BootID).To(Equal(green.Node(green.w[0]).BootID()))
		blue.awaitPhase(firstBlue, rebootv1.PhaseRebooting)
		Expect(green.journal.started()).To(BeEmpty())

		By("starting green's manager, after which twice the limit is under way")
		second := startManager("green", greenFlags...)
		green.awaitPhase(firstGreen, rebootv1.PhaseRebooting)
		for _, c := range []*cluster{blue, green} {
			c.awaitWaiting(c.request(c.w[1]), rebootv1.BudgetExhaustedReason, "--fleet-max-unavailable is 1")
		}

		releaseBlue()
		releaseGreen()
		for _, c := range []*cluster{blue, green} {
			c.awaitRebooted(c.w...)
			Expect(c.journal.mostAtOnce()).To(Equal(1))
		}
		Expect(os.ReadFile(second.Log)).To(And(ContainSubstring(green.w[1]), Not(ContainSubstring(blue.w[1]))))
	})
})
