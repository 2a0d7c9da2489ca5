package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("History", func() {
	It("is pruned by count and by age, which spares a person's records and revives no requested-at", Label("slow"), func() {
		restartManager("--history-limit=1")
		c := newCluster(withWorkers(2))
		often, once := c.w[0], c.w[1]
		c.Node(often).Configure(quickBoots)
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		own := c.request(often)
		c.awaitPhase(own, rebootv1.PhaseSucceeded)
		Expect(own.Status.Trigger).To(Equal(rebootv1.TriggerRequest))
		Expect(own.Spec.RequestedBy).NotTo(Or(BeEmpty(), HavePrefix("system:serviceaccount:")))
		theOwn := HaveField("UID", own.UID)

		By("keeping the newest of each Machine")
		first := c.requestAll(c.deployment(md))
		Eventually(c.records).Should(ConsistOf(theOwn, haveAnswered(often, first), haveAnswered(once, first)))
		second := c.requestAll(c.machine(often))
		Eventually(c.records).Should(ConsistOf(theOwn, haveAnswered(often, second), haveAnswered(once, first)))

		By("keeping none for long, not even one that comes of age while nothing else happens")
		restartManager("--history-max-age=4s")
		third := c.requestAll(c.machine(often))
		Eventually(c.reboots).Should(HaveKeyWithValue(often, 4))
		Eventually(c.records).Should(ConsistOf(theOwn))

		Consistently(c.records).Should(ConsistOf(theOwn))
		Expect(c.deployment(md)).To(haveAnnotation(rebootv1.RequestedAtAnnotation, first))
		Expect(c.machine(often)).To(haveAnnotation(rebootv1.RequestedAtAnnotation, third))
		Expect(c.reboots()).To(Equal(map[string]int{often: 4, once: 1}))
	})
})

// haveAnswered matches the record of a Machine's reboot for this value of requested-at, once that has succeeded.
func haveAnswered(machine, requestedAt string) types.GomegaMatcher {
	return And(HaveField("Spec.MachineName", machine), haveAnnotation(rebootv1.TriggeredAtAnnotation, requestedAt), beIn(rebootv1.PhaseSucceeded))
}
