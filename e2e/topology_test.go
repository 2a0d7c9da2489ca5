package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

type annotations = map[string]string

// fromClass describes a Cluster that the topology controller builds, and whose nodes boot at once.
func fromClass(controlPlane int32, workers ...lab.Workers) lab.ClusterSpec {
	return lab.ClusterSpec{FromClass: true, ControlPlane: controlPlane, Workers: workers, Behavior: simnode.Behavior{BootTime: time.Millisecond}}
}

func (c *cluster) class() *clusterv1.ClusterClass {
	GinkgoHelper()
	return read(c, &clusterv1.ClusterClass{ObjectMeta: c.named(c.Name)})
}

func (c *cluster) editClass(change func(*clusterv1.ClusterClassSpec)) error {
	class := c.class()
	return c.tryEdit(class, func() { change(&class.Spec) })
}

func (c *cluster) editTopology(change func(*clusterv1.Topology)) error {
	object := c.object()
	return c.tryEdit(object, func() { change(&object.Spec.Topology) })
}

var _ = Describe("A Cluster that is built from a ClusterClass", func() {
	It("is rebooted once by annotations in its topology and class, with no rollout and no fight over them", func() {
		c := newCluster(fromClass(1, lab.Workers{Name: md, Replicas: 3}))
		c.addPolicy(rebootv1.RebootPolicySpec{AllowControlPlaneOutage: new(true)})
		deployment := c.deployment(c.Name + "-" + md)

		By("refusing a bad value where it is written")
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			t.ControlPlane.Metadata.Annotations = annotations{rebootv1.WindowAnnotation: "Someday"}
		})).To(beRefused("spec.topology.controlPlane.metadata.annotations", "Someday"))
		Expect(c.editClass(func(class *clusterv1.ClusterClassSpec) {
			class.Workers.MachineDeployments[0].Metadata.Annotations = annotations{rebootv1.MaxUnavailableAnnotation: "many"}
		})).To(beRefused("spec.workers.machineDeployments[0].metadata.annotations", "many"))

		By("asking in the topology, with a hold there and a closed window in the class")
		closed, opens := closedWindow()
		Expect(c.editClass(func(class *clusterv1.ClusterClassSpec) {
			class.Workers.MachineDeployments[0].Metadata.Annotations = annotations{rebootv1.WindowAnnotation: closed, rebootv1.MaxUnavailableAnnotation: "2"}
		})).To(Succeed())
		Eventually(c.live(deployment)).Should(haveAnnotation(rebootv1.WindowAnnotation, closed))
		asked := inMessages(awaitNextSecond())
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			t.ControlPlane.Metadata.Annotations = annotations{rebootv1.RequestedAtAnnotation: asked, rebootv1.HoldAnnotation: "etcd backup"}
			t.Workers.MachineDeployments[0].Metadata.Annotations = annotations{rebootv1.RequestedAtAnnotation: asked}
		})).To(Succeed())
		c.awaitWaiting(c.recordOf(c.cp[0]), rebootv1.HeldReason, "etcd backup")
		for _, name := range c.w {
			c.awaitWaiting(c.recordOf(name), rebootv1.OutsideWindowReason, inMessages(opens))
		}
		Expect(c.command("release", "controlplane/"+c.Name)).To(And(HaveField("ExitCode", 1), WithTransform(
			func(ran commandRun) string { return ran.Stdout + ran.Stderr }, say("would put back", "spec.topology"))))

		By("opening the window in the topology, which wins over the class")
		c.Configure(func(b *simnode.Behavior) { b.BootTime = time.Hour })
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			t.Workers.MachineDeployments[0].Metadata.Annotations[rebootv1.WindowAnnotation] = openWindow()
		})).To(Succeed())
		Eventually(c.reboots).Should(HaveLen(2))
		c.awaitWaiting(c.recordOf(c.notStarted()[1]), rebootv1.BudgetExhaustedReason, "max-unavailable")
		c.Configure(quickBoots)
		Eventually(c.reboots).Should(Equal(onceEach(c.w...)))

		By("lifting the hold, and adding a Machine")
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			delete(t.ControlPlane.Metadata.Annotations, rebootv1.HoldAnnotation)
			t.Workers.MachineDeployments[0].Replicas = new(int32(4))
		})).To(Succeed())
		c.awaitRebooted(slices.Concat(c.cp, c.w)...)
		Eventually(c.newcomers).Should(HaveLen(1))
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(c.machine(c.newcomers()[0])).To(haveAnnotation(rebootv1.RequestedAtAnnotation, asked))

		var sets clusterv1.MachineSetList
		Expect(c.management.List(ctx, &sets, client.InNamespace(c.Namespace))).To(Succeed())
		Expect(sets.Items).To(HaveLen(1))
		shared := []client.Object{c.class(), c.object(), c.controlPlane(), deployment, &sets.Items[0]}
		for _, machine := range c.machines() {
			shared = append(shared, &machine)
		}
		Eventually(func(g Gomega) {
			g.Consistently(c.resourceVersions).WithArguments(shared).WithTimeout(aWhile).Should(Equal(c.resourceVersions(shared)))
		}).Should(Succeed(), "nobody writes any more")
		Expect(c.machines()).To(HaveLen(5))
		Expect(c.records()).To(HaveLen(4))
		Expect(c.object()).To(haveCondition(clusterv1.ClusterTopologyReconciledCondition, metav1.ConditionTrue, ""))
	})

	It("is upgraded outside the window with a warning, and reboots a group that is left behind by what its topology says", Label("slow"), func() {
		c := newCluster(fromClass(0, lab.Workers{Name: "web", Replicas: 1}, lab.Workers{Name: "gpu", Replicas: 1}))
		gpu, web := c.w[0], c.w[1]
		closed, opens := closedWindow()
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{closed}, Rollouts: rebootv1.RolloutsEnforceWindows})
		Eventually(func() error {
			direct := c.deployment(c.Name + "-web")
			direct.Spec.Template.Spec.FailureDomain = "b"
			return c.management.Update(ctx, direct, client.DryRunAll)
		}).Should(beRefused("EnforceWindows", inMessages(opens)))

		By("upgrading all but one group")
		warned, warnings, err := theLab.Management.WithWarnings()
		Expect(err).NotTo(HaveOccurred())
		object := c.object()
		Expect(rewrite(warned.Client, object, func() {
			warnings.Take()
			object.Spec.Topology.Version = "v1.35.0"
			object.Spec.Topology.Workers.MachineDeployments[1].Metadata.Annotations = annotations{clusterv1.ClusterTopologyDeferUpgradeAnnotation: ""}
		}, func() error { return warned.Client.Update(ctx, object) })).To(Succeed())
		Expect(warnings.All()).To(ConsistOf(say("rollout of MachineDeployment "+c.Name+"-web", inMessages(opens))))
		Eventually(c.gone(&clusterv1.Machine{ObjectMeta: c.named(web)})).Should(BeTrue())
		Expect(c.WaitSettled(ctx)).To(Succeed())

		By("asking for the other, of which Cluster API now copies nothing")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = nil })
		asked := inMessages(awaitNextSecond())
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			written := t.Workers.MachineDeployments[1].Metadata.Annotations
			written[rebootv1.RequestedAtAnnotation], written[rebootv1.HoldAnnotation] = asked, "a job is running"
		})).To(Succeed())
		c.awaitWaiting(c.recordOf(gpu), rebootv1.HeldReason, "a job is running")
		Expect(c.editTopology(func(t *clusterv1.Topology) {
			delete(t.Workers.MachineDeployments[1].Metadata.Annotations, rebootv1.HoldAnnotation)
		})).To(Succeed())
		c.awaitRebooted(gpu)
		Expect(c.deployment(c.Name + "-gpu").Annotations).NotTo(Or(HaveKey(rebootv1.RequestedAtAnnotation), HaveKey(clusterv1.ClusterTopologyDeferUpgradeAnnotation)))
		Expect(c.machine(gpu).Spec.Version).To(Equal(lab.KubeletVersion))
	})

	It("goes on after a failure that is acknowledged in its topology", Label("slow"), func() {
		c := newCluster(fromClass(0, lab.Workers{Name: md, Replicas: 2}))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2"), MaxFailures: new(int32(1))})
		c.keepNotReady(c.w[0])
		c.failBoot(c.request(c.w[0]))
		Eventually(c.dryRun(c.w[1], immediately)).Should(beRefused(rebootv1.TooManyFailuresReason))
		record := c.request(c.w[1])
		c.awaitWaiting(record, rebootv1.TooManyFailuresReason)

		Expect(c.editTopology(func(t *clusterv1.Topology) {
			t.Workers.MachineDeployments[0].Metadata.Annotations = annotations{rebootv1.FailuresAcknowledgedAtAnnotation: inMessages(time.Now())}
		})).To(Succeed())
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
	})
})
