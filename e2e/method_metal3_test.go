package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

var _ = Describe("The method Metal3", func() {
	It("waits undrained for a host of its own, cycles it once across a crash, and takes back an order that is not taken", func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "metal", Replicas: 1, Metal3: true}, {Name: "virtual", Replicas: 1}}})
		metal, virtual := c.w[0], c.w[1]
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Method: &rebootv1.Method{PowerOff: rebootv1.PowerOffHard}})
		consumer := c.host(metal).Spec.ConsumerRef
		c.editHost(metal, func(host *metal3.BareMetalHost) { host.Spec.ConsumerRef.Name = "another" })

		record, hostless := c.request(metal, byMetal3), c.request(virtual, byMetal3)
		c.awaitWaiting(hostless, rebootv1.MethodUnavailableReason, "LabMachine")
		c.awaitWaiting(record, rebootv1.MethodUnavailableReason, "spec.consumerRef")
		for _, waiting := range []*rebootv1.MachineReboot{record, hostless} {
			Expect(c.journal.phases(waiting)).NotTo(ContainElement(rebootv1.PhaseDraining))
			Expect(c.node(waiting.Spec.MachineName)).NotTo(beCordoned())
			c.cancel(waiting)
			c.awaitPhase(waiting, rebootv1.PhaseCancelled)
		}

		By("giving the order, and crashing")
		resume := c.stallOperator(metal)
		c.editHost(metal, func(host *metal3.BareMetalHost) { host.Spec.ConsumerRef = consumer })
		record = c.request(metal, byMetal3)
		Eventually(c.host).WithArguments(metal).Should(haveAnnotation(provider.RebootAnnotation, say(`"mode":"hard"`)))
		stopManager()
		boot := c.keepDown(metal)
		resume()
		Eventually(c.host).WithArguments(metal).Should(And(lackAnnotationKey(provider.RebootAnnotation), HaveField("Status.PoweredOn", true)))

		By("coming back to a consumed order and the old boot ID")
		c.stallOperator(metal)
		restartManager()
		Eventually(c.dryRun(virtual, immediately)).ShouldNot(beRefused(rebootv1.ClusterUnreachableReason))
		Consistently(c.host).WithArguments(metal).Should(lackAnnotationKey(provider.RebootAnnotation))
		boot()
		c.awaitRebooted(metal)
		Expect(read(c, record).Status.Method).To(BeEquivalentTo(rebootv1.MethodMetal3))
		Expect(c.host(metal)).To(beLeftAlone())
		c.expectInService(metal)

		By("asking again, of an operator that does nothing")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = shortSignal() })
		record = c.request(metal, byMetal3)
		Eventually(c.host).WithArguments(metal).Should(haveAnnotation(provider.RebootAnnotation, Not(BeEmpty())))
		Eventually(c.host).WithArguments(metal).Should(beLeftAlone())
		c.awaitUndoneByProof(record, policy)
		Expect(c.host(metal)).To(beLeftAlone())
		Expect(c.reboots()).To(Equal(onceEach(metal)))
		Expect(c.Events(simnode.Signalled)).To(BeEmpty())
	})

	It("follows a signal that had no effect, with no uncordon between, and reboots a hung node that has a pod", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: 2, Metal3: true}}})
		deaf, hung := c.w[0], c.w[1]
		pod := podOn(hung, "stranded")
		c.create(pod)
		Eventually(c.live(pod)).Should(Satisfy(health.PodReady))
		c.hang(hung)
		c.Node(deaf).Configure(func(b *simnode.Behavior) { b.IgnoreSignal = true })
		policy := c.addPolicy(rebootv1.RebootPolicySpec{
			MaxUnavailable: limit("2"), Method: &rebootv1.Method{Fallback: rebootv1.FallbackMetal3}, Timeouts: shortBoot(),
		})
		boot := c.keepDown(deaf)

		record := c.request(deaf)
		Eventually(c.Events).WithArguments(simnode.Signalled).ShouldNot(BeEmpty())
		uncordoned := c.watchForUncordon(deaf)
		Eventually(c.reboots).Should(HaveKey(deaf))
		Expect(uncordoned()).To(BeFalse())
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		boot()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(record.Status.Method).To(BeEquivalentTo(rebootv1.MethodMetal3))
		Expect(c.journal.started()).To(Equal([]string{deaf}))
		Expect(c.Events(simnode.Signalled)).To(HaveLen(1))

		By("asking for the hung one")
		Eventually(c.live(c.node(hung))).Should(Satisfy(health.KubeletSilent))
		resume := c.stallOperator(hung)
		record = c.request(hung, byMetal3)
		Eventually(c.host).WithArguments(hung).Should(haveAnnotation(provider.RebootAnnotation, Not(BeEmpty())))
		Expect(read(c, pod).DeletionTimestamp).NotTo(BeNil())
		resume()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		for _, name := range c.w {
			Expect(c.Node(name).Events(simnode.Booted)).To(HaveLen(1))
			Expect(c.host(name)).To(beLeftAlone())
		}
		c.expectInService(c.w...)
	})

	It("lets remediation cure a hung node, which is then not replaced", Label("slow"), func() {
		c := newRemediatedCluster(rebootv1.RebootRemediationSpec{Method: &rebootv1.MethodChoice{Type: rebootv1.MethodMetal3}})
		Expect(c.AddWorkers(ctx, lab.Workers{Name: "metal", Replicas: 1, Metal3: true})).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())
		machines, err := c.WorkerMachines(ctx, "metal")
		Expect(err).NotTo(HaveOccurred())
		machine := &machines[0]

		c.hang(machine.Name)

		c.awaitPhase(c.recordOf(machine.Name), rebootv1.PhaseSucceeded)
		Eventually(c.gone(&rebootv1.RebootRemediation{ObjectMeta: c.named(machine.Name)})).Should(BeTrue())
		Expect(read(c, machine)).To(And(HaveField("DeletionTimestamp", BeNil()), lackAnnotationKey(rebootv1.ReplaceAnnotation)))
		Eventually(c.live(machine)).Should(haveCondition(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue, ""))
		Expect(c.Node(machine.Name).Events(simnode.Booted)).To(HaveLen(1))
		Expect(c.host(machine.Name)).To(beLeftAlone())
		c.expectInService(machine.Name)
	})
})

var byMetal3 = choosing(rebootv1.MethodMetal3)

// hang silences a node until its power is cycled. Its host still shows as on.
func (c *cluster) hang(machine string) { c.Node(machine).PowerOff() }

// host is a Machine's BareMetalHost.
func (c *cluster) host(machine string) *metal3.BareMetalHost {
	GinkgoHelper()
	host := &metal3.BareMetalHost{ObjectMeta: c.named(machine)}
	Expect(c.management.Get(ctx, client.ObjectKeyFromObject(host), host)).To(Succeed())
	return host
}

func (c *cluster) editHost(machine string, change func(*metal3.BareMetalHost)) {
	GinkgoHelper()
	host := c.host(machine)
	from := client.MergeFrom(host.DeepCopy())
	change(host)
	Expect(c.management.Patch(ctx, host, from)).To(Succeed())
}

// stallOperator keeps the Bare Metal Operator away from a Machine's host, until resume is called.
func (c *cluster) stallOperator(machine string) (resume func()) {
	GinkgoHelper()
	c.editHost(machine, func(host *metal3.BareMetalHost) {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, provider.StalledAnnotation, "")
	})
	return func() {
		GinkgoHelper()
		c.editHost(machine, func(host *metal3.BareMetalHost) { delete(host.Annotations, provider.StalledAnnotation) })
	}
}

// beLeftAlone matches a host that is on, with nothing of an order.
func beLeftAlone() types.GomegaMatcher {
	return And(lackAnnotationKey(provider.RebootAnnotation), lackAnnotationKey(rebootv1.OrderAnnotation),
		HaveField("Labels", Not(HaveKey(rebootv1.OrderOfLabel))), HaveField("Status.PoweredOn", true))
}

// watchForUncordon returns a function that reports, once, whether the Node has been schedulable since now.
func (c *cluster) watchForUncordon(name string) func() bool {
	GinkgoHelper()
	start := c.node(name)
	changes, err := c.Workload.Clientset.CoreV1().Nodes().Watch(ctx, metav1.SingleObject(start.ObjectMeta))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(changes.Stop)
	return func() bool {
		GinkgoHelper()
		seen, now := []*corev1.Node{start}, c.node(name)
		for seen[len(seen)-1].ResourceVersion != now.ResourceVersion {
			node, isNode := (<-changes.ResultChan()).Object.(*corev1.Node)
			Expect(isNode).To(BeTrue(), "the watch of the Node has ended")
			seen = append(seen, node)
		}
		return slices.ContainsFunc(seen, func(node *corev1.Node) bool { return !node.Spec.Unschedulable })
	}
}
