package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("Budgets across groups", func() {
	It("lets MachineDeployments, a MachinePool and a Machine in no group share a cluster's limit, and marks who has a slot", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "md-a", Replicas: 1}, {Name: "md-b", Replicas: 1}}})
		Expect(c.AddPool(ctx, lab.Pool{Name: "pool", Replicas: 2})).To(Succeed())
		Expect(c.AddMachine(ctx, "loner")).To(Succeed())
		a, b := c.w[0], c.w[1]
		release := c.keepAllDown()
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		allow := func(n string) {
			c.editPolicy(policy, func(s *rebootv1.RebootPolicySpec) { s.MaxUnavailablePerCluster = limit(n) })
		}

		By("keeping to one group while the cluster has no limit")
		c.requestAll(&clusterv1.MachinePool{ObjectMeta: c.named("pool")})
		Eventually(c.reboots).Should(HaveLen(1))
		first, second := "pool-0", "pool-1"
		if c.reboots()[first] == 0 {
			first, second = second, first
		}
		c.awaitWaiting(c.recordOf(second), rebootv1.BudgetExhaustedReason, "MachinePool pool", "maxUnavailable is 1")
		c.awaitWaiting(c.request("loner"), rebootv1.BudgetExhaustedReason, "One group of a cluster")
		Expect(c.inProgress()).To(ConsistOf(first))

		By("letting a second group in under a limit of 2")
		allow("40%")
		c.awaitPhase(c.recordOf("loner"), rebootv1.PhaseRebooting)
		c.awaitWaiting(c.request(a), rebootv1.BudgetExhaustedReason, "maxUnavailablePerCluster is 2", policy.Name)

		By("counting a node that an administrator has cordoned")
		c.cordon(b)
		c.awaitWaiting(c.recordOf(a), rebootv1.BudgetExhaustedReason, b+" (cordoned)")
		allow("3")
		c.awaitWaiting(c.recordOf(a), rebootv1.BudgetExhaustedReason, "maxUnavailablePerCluster is 3", b+" (cordoned)")
		c.uncordon(b)
		c.awaitPhase(c.recordOf(a), rebootv1.PhaseRebooting)

		By("still holding each group to its own limit")
		allow("100%")
		c.awaitPhase(c.request(b), rebootv1.PhaseRebooting)
		c.awaitWaiting(c.recordOf(second), rebootv1.BudgetExhaustedReason, "MachinePool pool")
		Expect(c.inProgress()).To(ConsistOf(a, b, first, "loner"))
		for _, name := range c.inProgress() {
			Expect(c.machine(name)).To(haveAnnotation(rebootv1.GrantedToAnnotation, c.recordOf(name).Name))
		}

		release()
		c.awaitRebooted(a, b, first, second, "loner")
		Eventually(c.inProgress).Should(BeEmpty())
	})

	It("goes rack by rack, and holds back a node in no rack and the racks beside a sick one", Label("slow"), func() {
		const rack = "example.org/rack"
		c := newCluster(withWorkers(4))
		a1, a2, b, stray := c.w[0], c.w[1], c.w[2], c.w[3]
		put := func(name, in string) { c.labelNode(name, rack, in) }
		put(a1, "a")
		put(a2, "a")
		put(b, "b")
		c.cordon(a2)
		release := c.keepAllDown()
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%"), OneDomainAtATime: &rebootv1.Domain{NodeLabel: rack}})

		c.awaitWaiting(c.request(stray), rebootv1.BudgetExhaustedReason, "the Node has no label "+rack)
		c.awaitWaiting(c.request(b), rebootv1.BudgetExhaustedReason, "one domain at a time", a2+" (cordoned)")

		By("rebooting in the rack that has the sick node")
		c.awaitPhase(c.request(a1), rebootv1.PhaseRebooting)
		c.uncordon(a2)
		c.awaitWaiting(c.recordOf(b), rebootv1.BudgetExhaustedReason, "another's turn")
		c.awaitPhase(c.request(a2), rebootv1.PhaseRebooting)
		Expect(c.inProgress()).To(ConsistOf(a1, a2))

		release()
		c.awaitPhase(c.recordOf(b), rebootv1.PhaseSucceeded)
		c.awaitWaiting(c.recordOf(stray), rebootv1.BudgetExhaustedReason, "no label")
		put(stray, "c")
		c.awaitRebooted(c.w...)
		Expect(c.journal.started()).To(Equal([]string{a1, a2, b, stray}))
	})

	It("goes by failure domain across groups, whether a template asks for it or the provider reports it", Label("slow"), func() {
		east := func(d *clusterv1.MachineDeployment) { d.Spec.Template.Spec.FailureDomain = "east" }
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "md-a", Replicas: 1, Edit: east}, {Name: "md-b", Replicas: 1}}})
		Expect(c.AddPool(ctx, lab.Pool{Name: "pool", Replicas: 2, FailureDomains: []string{"east", "west"}})).To(Succeed())
		inEast, alsoInEast, inWest, nowhere := c.w[0], "pool-0", "pool-1", c.w[1]
		release := c.keepAllDown()
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2"), MaxUnavailablePerCluster: limit("4"), OneDomainAtATime: &rebootv1.Domain{}})

		homeless := c.request(nowhere)
		c.awaitWaiting(homeless, rebootv1.BudgetExhaustedReason, "the Machine has no failure domain")
		c.awaitPhase(c.request(inEast), rebootv1.PhaseRebooting)
		c.awaitWaiting(c.request(inWest), rebootv1.BudgetExhaustedReason, "one domain at a time", "another's turn")
		c.awaitPhase(c.request(alsoInEast), rebootv1.PhaseRebooting)
		Expect(c.inProgress()).To(ConsistOf(inEast, alsoInEast))

		release()
		c.awaitPhase(c.recordOf(inWest), rebootv1.PhaseSucceeded)
		c.awaitWaiting(homeless, rebootv1.BudgetExhaustedReason, "no failure domain")
		Expect(c.reboots()).To(Equal(onceEach(inEast, alsoInEast, inWest)))
	})

	It("shares the fleet's limit fairly between clusters, and counts nodes that are down for other causes", Label("slow"), func() {
		restartManager("--fleet-max-unavailable=2")
		a, b, c := newCluster(withWorkers(2)), newCluster(withWorkers(2)), newCluster(withWorkers(2))
		fleet := []*cluster{a, b, c}
		var releases []func()
		for _, each := range fleet {
			releases = append(releases, each.keepAllDown())
			each.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		}
		askAndWait := func(each *cluster) {
			for _, name := range each.w {
				each.awaitWaiting(each.request(name), rebootv1.BudgetExhaustedReason, "--fleet-max-unavailable is 2")
			}
		}

		By("filling the limit with two nodes that an administrator cordons in the third cluster")
		c.cordon(c.w[0])
		c.cordon(c.w[1])
		Eventually(a.dryRun(a.w[0], immediately)).Should(beRefused("--fleet-max-unavailable"))
		askAndWait(a)
		askAndWait(b)

		By("giving one slot to each, although the first to ask could use both")
		c.uncordon(c.w[0])
		c.uncordon(c.w[1])
		Eventually(a.reboots).Should(HaveLen(1))
		Eventually(b.reboots).Should(HaveLen(1))
		askAndWait(c)

		By("giving the next slot to the cluster that has had none, although it asked last")
		releases[0]()
		Eventually(c.reboots).Should(HaveLen(1))
		Expect(slices.Concat(a.journal.started(), b.journal.started())).To(HaveLen(2))

		releases[1]()
		releases[2]()
		for _, each := range fleet {
			each.awaitRebooted(each.w...)
		}
		Expect(checker.OverFleetLimit(2, a.checker, b.checker, c.checker)).To(BeEmpty())
	})
})

// inProgress asks which Machines hold a slot as another tool would: by the label alone.
func (c *cluster) inProgress() []string {
	GinkgoHelper()
	var list clusterv1.MachineList
	Expect(c.management.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabels{"reboot.cluster.x-k8s.io/in-progress": "true"})).To(Succeed())
	var names []string
	for _, machine := range list.Items {
		names = append(names, machine.Name)
	}
	return names
}
