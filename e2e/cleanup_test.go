package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

var _ = Describe("clusterctl-reboot cleanup", func() {
	It("undoes what is safe, leaves nodes that are down until they are back, and lets a new install reboot nothing", func() {
		s := &stage{cluster: newCluster(withWorkers(4))}
		phases := []rebootv1.Phase{rebootv1.PhasePending, rebootv1.PhaseDraining, rebootv1.PhaseRebooting, rebootv1.PhaseFailed}
		pending, draining, rebooting, failed := s.w[0], s.w[1], s.w[2], s.w[3]
		s.annotate(s.node(draining), marks.ScaleDownDisabled, "false")
		s.annotate(s.machine(draining), clusterv1.MachineSkipRemediationAnnotation, "by its owner")
		for i, phase := range phases {
			s.releases = append(s.releases, s.holdIn(phase, s.w[i]))
		}
		quick := s.selectOnly(failed)
		expectAsBefore := s.remember()
		s.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		requestedAt := s.requestAll(s.deployment(md))
		for i, phase := range phases[:3] {
			s.awaitHeld(phase, s.recordOf(s.w[i]))
		}
		s.awaitPhase(s.recordOf(failed), rebootv1.PhaseVerifying)
		s.addPolicy(rebootv1.RebootPolicySpec{MachineSelector: quick, Timeouts: &rebootv1.Timeouts{BootSeconds: new(int32(1))}})
		s.awaitPhase(s.recordOf(failed), rebootv1.PhaseFailed)

		By("refusing while the manager runs")
		Expect(fleetCommand("cleanup", "-A", "--yes")).To(exitWith(1, "a manager still runs", "its webhook answers"))

		By("changing nothing unless confirmed")
		DeferCleanup(s.reinstall)
		stopManager()
		marked, records := s.footprint(draining), s.records()
		Expect(fleetCommand("cleanup", "-A")).To(And(exitWith(5, "add --yes"), HaveField("Stdout", MatchRegexp(`WouldChange +\S+ +Node `+draining+` +uncordon it`))))
		Expect(s.footprint(draining)).To(Equal(marked))
		Expect(s.records()).To(Equal(records))
		Expect(ourWebhooks()).To(HaveLen(2))

		By("cleaning up while two nodes are down")
		cleanUp := func(code int) []cleanupLine {
			return linesOf(code, fleetCommand("cleanup", "-A", "--yes", "-o", "json"))
		}
		Expect(cleanUp(5)).To(And(listAs("Left", "Machine", rebooting, "told to reboot", "Run again"), listAs("Left", "Machine", failed, "has not reported Ready")))
		expectAsBefore(pending, draining)
		for _, name := range []string{rebooting, failed} {
			Expect(s.machine(name)).To(And(beShielded(), holdASlot()))
			Expect(s.node(name)).To(beCordoned())
			Expect(s.recordOf(name).Spec.Cancel).To(BeTrue())
		}
		Expect(s.pods(rebootv1.HostNamespace)).To(BeEmpty())
		Expect(ourWebhooks()).To(BeEmpty())
		Expect(cleanUp(5)).To(HaveEach(HaveField("Result", "Left")))

		By("finishing once they are back")
		s.releases[2]()
		s.releases[3]()
		Eventually(fleetCommand).WithArguments("cleanup", "-A", "--yes").WithPolling(time.Second).Should(exitWith(0))
		expectAsBefore(s.w...)
		Expect(s.records()).To(HaveEach(And(beIn(rebootv1.PhaseCancelled), HaveField("Finalizers", BeEmpty()))))
		Expect(s.deployment(md)).To(And(lackCondition(rebootv1.InServiceCondition), haveAnnotation(rebootv1.RequestedAtAnnotation, requestedAt)))
		Eventually(s.gone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rebootv1.HostNamespace}})).Should(BeTrue())
		Expect(cleanUp(0)).To(BeEmpty())

		By("installing again, with the annotation still there")
		s.releases[0]()
		s.releases[1]()
		s.reinstall()
		for _, name := range s.w {
			Eventually(s.live(s.machine(name))).Should(haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionUnknown, rebootv1.DetectionOffReason))
		}
		Expect(s.reboots()).To(Equal(onceEach(rebooting, failed)))
	})

	It("cancels a pass, runs the cleanup hooks, and leaves the cordons that are not its to lift", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		hooked, theirs, deleted := c.w[0], c.w[1], c.w[2]
		for _, name := range c.w {
			c.blockDrain(name)
		}
		c.cordon(theirs)
		Eventually(c.live(c.node(theirs))).Should(HaveField("Spec.Taints", Not(BeEmpty())))
		expectAsBefore := c.remember()
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%"), Hooks: &rebootv1.Hooks{
			PreDrain: []rebootv1.Hook{hookRunning("true", "set")}, Cleanup: []rebootv1.Hook{hookRunning("true", "unset")},
		}})
		awaitNextSecond()
		pass := c.roll(rebootv1.RollingRebootSpec{})
		for _, name := range c.w {
			c.awaitPhase(c.recordOf(name), rebootv1.PhaseDraining)
		}
		Eventually(c.tainted).ShouldNot(BeEmpty())
		c.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "pull-secret"}})
		c.uninstall()
		c.delete(c.machine(deleted))

		By("leaving a paused Cluster alone")
		object := c.object()
		c.edit(object, func() { object.Spec.Paused = new(true) })
		Expect(c.cleanUp(5)).To(And(HaveLen(1), listAs("Left", "Cluster", c.Name, "paused")))
		Expect(c.node(hooked)).To(beCordoned())
		c.edit(object, func() { object.Spec.Paused = new(false) })

		Expect(c.cleanUp(0)).To(And(
			listAs("Changed", "Node", deleted, "keep it cordoned", "being deleted"), listAs("Kept", "Namespace", rebootv1.HostNamespace, "Secret pull-secret")))
		expectAsBefore(hooked, theirs)
		Expect(c.node(deleted)).To(And(beCordoned(), lackAnnotationKey(rebootv1.CordonedByAnnotation)))
		Expect(c.machine(deleted)).To(beUnmarked())
		Expect(c.tainted()).To(BeEmpty())
		Expect(c.hooksEnded()).To(Equal([]string{"set", "set", "set", "unset", "unset", "unset"}))
		c.expectNoHookLeft()
		c.awaitPass(pass, rebootv1.RollingCancelled, beUnready("Cancelled", "uninstalled"))

		c.reinstall()
		c.expectNoStart()
		Expect(c.reboots()).To(BeEmpty())
	})

	It("withdraws each kind of order, goes on past a cluster that does not answer, and releases by --force", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: 3, Metal3: true}}})
		byPod, byAgent, byHost := c.w[0], c.w[1], c.w[2]
		dark := newCluster(withWorkers(1))
		dark.blockDrain(dark.w[0])
		expectAsBefore, expectDarkAsBefore := c.remember(), dark.remember()
		dark.awaitPhase(dark.request(dark.w[0]), rebootv1.PhaseDraining)
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		c.Node(byPod).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Hold })
		resume := c.stallOperator(byHost)
		c.request(byPod)
		c.request(byAgent, choosing(rebootv1.MethodExternal))
		c.request(byHost, byMetal3)
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(HaveLen(1))
		Eventually(c.live(c.node(byAgent))).Should(beReadyForReboot())
		Eventually(c.host).WithArguments(byHost).Should(haveAnnotation(provider.RebootAnnotation, Not(BeEmpty())))
		c.uninstall()
		dark.stopAPIServer()

		Expect(linesOf(1, fleetCommand("cleanup", "-A", "--yes", "-o", "json"))).To(And(
			listAs("Error", "Cluster", dark.Name, "Run again"), listAs("Left", "Machine", dark.w[0], "cannot be read"),
			listAs("Left", "Machine", byPod, "old boot"), listAs("Left", "Machine", byAgent, "old boot"), listAs("Left", "Machine", byHost, "old boot")))
		Expect(dark.machine(dark.w[0])).To(beShielded())
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
		Expect(c.node(byAgent)).To(And(carryNoOrder(), beCordoned()))
		Expect(c.host(byHost)).To(beLeftAlone())
		resume()
		c.Node(byPod).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Run })

		dark.startAPIServer()
		dark.cleanUp(0)
		expectDarkAsBefore(dark.w...)
		Expect(c.cleanUp(5)).To(HaveLen(3))
		Expect(c.cleanUp(0, "--force")).To(listAs("Changed", "Machine", byPod, "by --force"))
		expectAsBefore(c.w...)
		Consistently(c.reboots).Should(BeEmpty())
	})

	DescribeTable("does not guess which of two Nodes is that of a Machine with no link", Label("slow"), func(force bool) {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.blockDrain(name)
		expectAsBefore := c.remember()
		c.awaitPhase(c.request(name), rebootv1.PhaseDraining)
		c.uninstall()
		machine := c.machine(name)
		stale := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "stale"}, Spec: corev1.NodeSpec{ProviderID: machine.Spec.ProviderID}}
		c.create(stale)
		c.annotate(machine, clusterv1.PausedAnnotation, "so that it is not linked again")
		Eventually(c.live(machine)).Should(haveCondition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason))
		c.editStatus(machine, func() { machine.Status.NodeRef = clusterv1.MachineNodeReference{} })

		Expect(c.cleanUp(5)).To(listAs("Left", "Machine", name, "both "+name+" and stale", "deleted the Node that is stale"))
		Expect(c.node(name)).To(And(beCordoned(), haveAnnotation(rebootv1.CordonedByAnnotation, Not(BeEmpty()))))

		uncordon := listAs("Changed", "Node", name, "uncordon it")
		if force {
			Expect(c.cleanUp(0, "--force")).To(And(listAs("Changed", "Machine", name, "by --force"), uncordon))
			c.delete(stale)
		} else {
			c.delete(stale)
			Expect(c.cleanUp(0)).To(uncordon)
		}
		c.unannotate(machine, clusterv1.PausedAnnotation)
		expectAsBefore(name)
	},
		Entry("until the stale one is deleted", false),
		Entry("unless it is forced", true),
	)
})
