package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A reboot in each phase", chaos, Label("slow"), func() {
	var s *stage
	var signalled []string
	BeforeEach(func() {
		s = newTappedStage()
		signalled = s.machinesIn(rebootv1.PhaseRebooting, rebootv1.PhaseVerifying, rebootv1.PhaseFailed)
	})
	// expectEnd is for when nothing is left to do. Only these Machines have ever been told to reboot.
	expectEnd := func(fault string, machines ...string) {
		GinkgoHelper()
		Eventually(s.unfinished).Should(BeEmpty())
		Expect(s.reboots()).To(Equal(onceEach(machines...)))
		Expect(s.Events(simnode.Signalled)).To(HaveLen(len(machines)))
		Expect(s.pods(rebootv1.HostNamespace)).To(BeEmpty())
		addToTotal(fault+", in each phase", 1)
	}

	It("goes on when every status is wiped", func() {
		s.wipeAndAwaitStatus()
		s.expectStillHeld(everyPhase...)

		s.release()
		s.awaitRebooted(s.w...)
		expectEnd(statusWiped.name, s.w...)
	})

	It("is cancelled when its Machine is deleted, and the replacement is left alone", func() {
		for _, name := range s.w {
			s.delete(s.machine(name))
		}
		s.release()

		for _, record := range s.held {
			s.awaitPhase(record, rebootv1.PhaseCancelled)
			Expect(record).To(beUnready(rebootv1.MachineGoneReason))
		}
		Expect(s.WaitSettled(ctx)).To(Succeed())
		Expect(s.records()).To(HaveLen(len(s.w)))
		expectEnd("the Machine deleted", signalled...)
	})

	It("is undone or keeps its slot when its Node is deleted, and ends when that registers again", func() {
		for _, name := range s.w {
			s.delete(s.node(name))
		}
		for _, phase := range undoable {
			s.awaitWaiting(s.held[phase], rebootv1.MachineNotReadyReason)
		}
		for _, name := range signalled {
			Expect(s.machine(name)).To(And(beShielded(), holdASlot()))
		}

		s.Configure(func(b *simnode.Behavior) { b.RegisterWhileUp = true })
		s.release()
		s.awaitRebooted(s.w...)
		s.expectInService(s.w...)
		expectEnd("the Node deleted", s.w...)
	})

	It("is undone or seen through when its policy is deleted", func() {
		s.delete(s.policy)
		for _, phase := range undoable {
			s.awaitWaiting(s.held[phase], rebootv1.PolicyRemovedReason)
		}
		s.release()
		Eventually(s.unfinished).Should(HaveLen(len(undoable)))
		Expect(s.reboots()).To(Equal(onceEach(signalled...)))

		s.create(&rebootv1.RebootPolicy{ObjectMeta: s.named(s.policy.Name), Spec: s.policy.Spec})
		expectEnd("the policy deleted", s.w...)
	})

	It("is undone, seen through or left to a person when its record is deleted", func() {
		for _, record := range s.held {
			s.delete(record)
		}
		Eventually(s.records).Should(HaveLen(len(issued)))
		s.release()

		Eventually(s.records).Should(BeEmpty())
		Expect(s.node(s.machinesIn(rebootv1.PhaseFailed)[0])).To(beCordoned())
		expectEnd("the record deleted", signalled...)
	})

	It("does not hold up the deletion of its Cluster, and goes with it", func() {
		s.deleteCluster()
		expectEnd("the Cluster deleted", signalled...)
	})
})

var _ = Describe("A few reboots", chaos, func() {
	It("meet a wiped status, and the deletion of a record, a Machine, a Node and then their Cluster", func() {
		phases := []rebootv1.Phase{rebootv1.PhasePending, rebootv1.PhaseDraining, rebootv1.PhaseRebooting}
		s := newTappedCluster(withWorkers(3)).stage(rebootv1.RebootPolicySpec{}, phases...)
		waiting, draining, down := s.held[phases[0]], s.held[phases[1]], s.held[phases[2]]

		s.wipeAndAwaitStatus()
		s.delete(draining)
		s.delete(s.machine(waiting.Spec.MachineName))
		s.delete(s.node(down.Spec.MachineName))

		Eventually(s.gone(draining)).Should(BeTrue())
		s.expectInService(draining.Spec.MachineName)
		s.awaitPhase(waiting, rebootv1.PhaseCancelled)
		Expect(s.machine(down.Spec.MachineName)).To(And(beShielded(), holdASlot()))

		s.deleteCluster()
		Expect(s.reboots()).To(Equal(onceEach(down.Spec.MachineName)))
	})
})

// deleteCluster waits until the Cluster has gone, and all that was ours in it.
func (c *cluster) deleteCluster() {
	GinkgoHelper()
	object := c.object()
	c.delete(object)
	Eventually(c.gone(object)).Should(BeTrue())
	Eventually(c.records).Should(BeEmpty())
	// The checker looks at Nodes only by way of their Machines.
	var nodes corev1.NodeList
	Expect(c.workload.List(ctx, &nodes)).To(Succeed())
	Expect(nodes.Items).NotTo(ContainElement(HaveField("Annotations", HaveKey(rebootv1.CordonedByAnnotation))))
}

// wipeAndAwaitStatus returns once each record shows its phase again.
func (s *stage) wipeAndAwaitStatus() {
	GinkgoHelper()
	s.wipeEveryStatus(s.policy)
	for phase, record := range s.held {
		s.awaitPhase(record, phase)
	}
}

var statusWiped = fault{name: "every status wiped", strike: func(f *flow) { f.wipeEveryStatus(f.policy) }}

// wipeEveryStatus does to the Cluster, its workers, their records and a policy what a restore does, while the manager runs.
func (c *cluster) wipeEveryStatus(policy *rebootv1.RebootPolicy) {
	GinkgoHelper()
	objects := []client.Object{policy, c.object(), c.deployment(md)}
	for _, record := range c.unfinished() {
		objects = append(objects, &record)
	}
	for _, name := range c.w {
		objects = append(objects, &clusterv1.Machine{ObjectMeta: c.named(name)})
	}
	c.wipeStatus(objects...)
}
