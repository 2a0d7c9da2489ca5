package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("Hooks", func() {
	It("run in order, told their Machine, wait for other controllers' annotations, and leave no Job", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.create(podOn(name, "app"))
		c.addPolicy(rebootv1.RebootPolicySpec{Hooks: &rebootv1.Hooks{
			PreDrain:  []rebootv1.Hook{hookRunning("sleep", "set"), hookRunning("true", "announce")},
			PostDrain: []rebootv1.Hook{hookRunning("sleep", "flush")},
			PostBoot:  []rebootv1.Hook{hookRunning("sleep", "probe")},
			Cleanup:   []rebootv1.Hook{hookRunning("sleep", "unset")},
		}})
		for _, prefix := range []string{rebootv1.PreDrainHookPrefix, rebootv1.PostDrainHookPrefix, rebootv1.PostBootHookPrefix} {
			c.annotate(c.machine(name), prefix+"backup", "backup-controller")
		}
		record := c.request(name)

		// pass takes the reboot through one stage, at which all must stand still until its Job and its hold end.
		pass := func(stage, hook, reason, prefix string, standStill func()) {
			GinkgoHelper()
			By(stage)
			pod := c.awaitHookPod(hook)
			Expect(pod.Spec.Containers[0].Env).To(ConsistOf([]corev1.EnvVar{
				{Name: "NODE_NAME", Value: name}, {Name: "MACHINE_NAME", Value: name}, {Name: "MACHINE_NAMESPACE", Value: c.Namespace},
				{Name: "CLUSTER_NAME", Value: c.Name}, {Name: "REBOOT_NAME", Value: record.Name}, {Name: "REBOOT_HOOK", Value: stage},
			}))
			Eventually(c.live(record)).Should(beUnready(reason, stage+" hook "+hook))
			standStill()
			c.endPod(pod)
			if prefix != "" {
				Eventually(c.live(record)).Should(beUnready(reason, prefix+"backup"))
				standStill()
				c.unannotate(c.machine(name), prefix+"backup")
			}
		}
		pass("preDrain", "set", rebootv1.PreDrainHookReason, rebootv1.PreDrainHookPrefix, func() {
			Expect(c.node(name)).NotTo(beCordoned())
			Expect(c.appsOn(name)).To(ConsistOf("app"))
		})
		pass("postDrain", "flush", rebootv1.PostDrainHookReason, rebootv1.PostDrainHookPrefix, func() {
			Expect(c.appsOn(name)).To(BeEmpty())
			Expect(read(c, record)).To(beIn(rebootv1.PhaseDraining))
		})
		pass("postBoot", "probe", rebootv1.PostBootHookReason, rebootv1.PostBootHookPrefix, func() {
			Expect(c.Events(simnode.Booted)).To(HaveLen(1))
			Expect(c.node(name)).To(beCordoned())
		})
		pass("cleanup", "unset", rebootv1.CleanupHookReason, "", func() {
			Expect(c.node(name)).NotTo(beCordoned())
			Expect(c.machine(name)).To(holdASlot())
		})

		c.awaitRebooted(name)
		Expect(c.hooksEnded()).To(Equal([]string{"set", "announce", "flush", "probe", "unset"}))
		c.expectNoHookLeft()
	})

	It("undo the reboot or make it Failed when they fail or time out, unless that is to be ignored", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.create(podOn(name, "app"))
		slow, broken := hookRunning("sleep", "slow"), hookRunning("false", "broken")
		slow.TimeoutSeconds = new(int32(1))
		ignored := func(hook rebootv1.Hook) rebootv1.Hook {
			hook.FailurePolicy = rebootv1.HookIgnore
			return hook
		}
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Hooks: &rebootv1.Hooks{
			PreDrain: []rebootv1.Hook{slow}, Cleanup: []rebootv1.Hook{hookRunning("true", "unset")},
		}})

		By("a preDrain hook that runs out of time")
		record := c.request(name)
		c.awaitWaiting(record, rebootv1.GateClosedReason, "preDrain hook slow", "deadline", "next try")
		Expect(c.hooksEnded()).To(Equal([]string{"unset"}))
		Expect(c.appsOn(name)).To(ConsistOf("app"))
		c.expectNoHookLeft()
		c.expectInService(name)

		By("ignoring that, and a postDrain hook that fails")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Hooks.PreDrain, spec.Hooks.PostDrain = []rebootv1.Hook{ignored(slow)}, []rebootv1.Hook{broken}
		})
		c.skipBackOff(record)
		c.awaitWaiting(record, rebootv1.GateClosedReason, "postDrain hook broken", "failed")
		Expect(c.hooksEnded()).To(Equal([]string{"unset", "broken", "unset"}))
		Expect(c.reboots()).To(BeEmpty())
		c.expectNoHookLeft()
		c.expectInService(name)

		By("ignoring that, and a postBoot hook that fails")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Hooks.PreDrain, spec.Hooks.PostDrain = nil, []rebootv1.Hook{ignored(broken)}
			spec.Hooks.PostBoot = []rebootv1.Hook{hookRunning("false", "probe")}
		})
		c.skipBackOff(record)
		c.awaitPhase(record, rebootv1.PhaseFailed)
		Eventually(c.live(record)).Should(beUnready(rebootv1.HookFailedReason, "postBoot hook probe"))
		Eventually(c.hooksEnded).Should(Equal([]string{"unset", "broken", "unset", "broken", "probe", "unset"}))
		Expect(c.node(name)).To(beCordoned())
		Expect(c.machine(name)).To(holdASlot())

		By("mending it, and deleting its Job")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Hooks.PostBoot = []rebootv1.Hook{hookRunning("true", "probe")}
		})
		c.deleteHookJob("probe")
		c.awaitRebooted(name)
		Expect(c.hooksEnded()[6:]).To(Equal([]string{"probe"}))
		Eventually(c.eventsOn(record)).Should(ContainElement(And(HavePrefix("Warning HookFailed"), say("postDrain hook broken"))))
		c.expectNoHookLeft()
		c.expectInService(name)
	})
})

var _ = Describe("A cleanup hook", func() {
	It("runs on a cancel once preDrain has stopped, holds the slot if it fails, and outlasts its policy", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Hooks: &rebootv1.Hooks{
			PreDrain: []rebootv1.Hook{hookRunning("sleep", "set")},
			Cleanup:  []rebootv1.Hook{hookRunning("false", "broken"), hookRunning("true", "unset")},
		}})
		c.Configure(func(b *simnode.Behavior) { b.PodStopTime = time.Hour })
		record := c.request(name)
		setting := c.awaitHookPod("set")

		By("cancelling while the preDrain pod is slow to stop")
		c.cancel(record)
		Eventually(c.live(setting)).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		Consistently(c.hooksEnded).Should(BeEmpty())
		c.Configure(func(b *simnode.Behavior) { b.PodStopTime = 0 })
		c.awaitPhase(record, rebootv1.PhaseFailed)
		Eventually(c.live(record)).Should(beUnready(rebootv1.HookFailedReason, "cleanup hook broken", "delete that Job"))
		Expect(c.hooksEnded()).To(Equal([]string{"broken", "unset"}))
		Expect(c.machine(name)).To(holdASlot())
		c.deleteHookJob("broken")
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		c.expectNoHookLeft()
		c.expectInService(name)

		By("deleting the policy during the drain")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Hooks.PreDrain, spec.Hooks.Cleanup = []rebootv1.Hook{hookRunning("true", "set")}, spec.Hooks.Cleanup[1:]
		})
		c.blockDrain(name)
		record = c.request(name)
		c.awaitPhase(record, rebootv1.PhaseDraining)
		c.delete(policy)
		c.awaitWaiting(record, rebootv1.PolicyRemovedReason)
		Expect(c.hooksEnded()).To(Equal([]string{"broken", "unset", "set", "unset"}))
		Expect(c.reboots()).To(BeEmpty())
		c.expectNoHookLeft()
		c.expectInService(name)
	})

	It("runs when the node does not come back, and when its Machine is deleted", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		dead, deleted, spare := c.w[0], c.w[1], c.w[2]
		set, unset := hookRunning("true", "set"), hookRunning("true", "unset")
		unset.Template.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: spare}
		c.addPolicy(rebootv1.RebootPolicySpec{
			Hooks:    &rebootv1.Hooks{PreDrain: []rebootv1.Hook{set}, Cleanup: []rebootv1.Hook{unset}},
			Timeouts: &rebootv1.Timeouts{BootSeconds: new(int32(20))},
		})

		release := c.keepDown(dead)
		record := c.request(dead)
		Eventually(c.reboots).Should(HaveKey(dead))
		Expect(c.hooksEnded()).To(Equal([]string{"set"}))
		c.awaitPhase(record, rebootv1.PhaseFailed)
		Eventually(c.hooksEnded).Should(Equal([]string{"set", "unset"}))
		Expect(read(c, record)).To(beUnready(rebootv1.BootTimeoutReason))
		release()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(c.hooksEnded()).To(Equal([]string{"set", "unset"}))

		By("deleting a Machine that waits after its drain, and whose deletion is slow")
		const slowDeletion = clusterv1.PreTerminateDeleteHookAnnotationPrefix + "/backup"
		c.annotate(c.machine(deleted), slowDeletion, "backup-controller")
		c.annotate(c.machine(deleted), rebootv1.PostDrainHookPrefix+"backup", "backup-controller")
		record = c.request(deleted)
		Eventually(c.live(record)).Should(beUnready(rebootv1.PostDrainHookReason))
		c.delete(c.machine(deleted))
		Eventually(c.hooksEnded).Should(Equal([]string{"set", "unset", "set", "unset"}))
		c.unannotate(c.machine(deleted), slowDeletion)
		c.expectNoHookLeft()
	})
})
