package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Detection that goes wrong", func() {
	It("does not read a broken detector as needed or as not needed", Label("slow"), func() {
		const enforce = "pod-security.kubernetes.io/enforce"
		c := newCluster(withWorkers(4))
		missing, odd, unpulled, sound := c.w[0], c.w[1], c.w[2], c.w[3]
		c.installCommand(odd, needsRestarting, simnode.Command{ExitCode: 2})
		c.installCommand(unpulled, needsRestarting, simnode.Command{ExitCode: 1, UntilReboot: true})
		c.installCommand(sound, needsRestarting, simnode.Command{})
		c.Node(unpulled).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.FailPull })
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rebootv1.HostNamespace, Labels: map[string]string{enforce: "baseline"}}}
		c.create(namespace)
		// A shell would give 127 for the missing program.
		command := askingTheHost()
		command.NeededExitCodes = []int32{1, 127}

		By("having every probe pod refused")
		c.addPolicy(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{Command: command, IntervalSeconds: new(int32(2)), TimeoutSeconds: new(int32(4))}})
		for _, name := range c.w {
			Eventually(c.live(c.machine(name))).Should(failProbe("PodSecurity", "kubectl label"))
		}
		Eventually(c.eventsOn(c.machine(sound))).Should(ContainElement(say("Warning RebootProbeFailed", "PodSecurity")))

		By("letting them in")
		c.edit(namespace, func() { namespace.Labels[enforce] = "privileged" })
		Eventually(c.live(c.machine(missing))).Should(failProbe(needsRestarting, "no such program"))
		Eventually(c.live(c.machine(odd))).Should(failProbe("exited with 2"))
		Eventually(c.live(c.machine(unpulled))).Should(failProbe("cannot pull the image"))
		c.awaitUpToDate(sound)
		Eventually(c.live(c.deployment(md))).Should(And(failProbe(missing, odd, unpulled), Not(failProbe(sound))))
		Expect(c.journal.all()).To(BeEmpty())

		By("mending one, which hid a need")
		c.Node(unpulled).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Run })
		c.awaitRebooted(unpulled)
	})

	It("does not loop when the need survives the reboot: it backs off, and stops after three until that is acknowledged", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: 1}, {Name: "relapsing", Replicas: 1}}})
		name, relapsing := c.w[0], c.w[1]
		machine, node := c.machine(name), c.Node(name)
		node.InstallKernel(patchedKernel)
		node.Configure(func(b *simnode.Behavior) { b.BootKernel, b.BootTime = simnode.DefaultKernel, time.Millisecond })
		lastBoot := func() stored.LastBoot {
			last, err := stored.LastBootOf(machine)
			Expect(err).NotTo(HaveOccurred())
			return last
		}
		c.Node(relapsing).WriteFile(simnode.Sentinel, "")

		c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{IntervalSeconds: new(int32(2)), SettleSeconds: new(int32(0))}}, relapsing)
		policy := c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{NewerKernel: new(true), SettleSeconds: new(int32(0))}}, name)

		for i, attempt := range []string{"reboot 1 of at most 3", "reboot 2 of at most 3"} {
			By("backing off after " + attempt)
			backOff := time.Hour << i
			Eventually(c.live(machine)).Should(And(needReboot(patchedKernel), waitAs(rebootv1.TooManyFailuresReason, attempt)))
			Expect(read(c, machine)).To(waitAs(rebootv1.TooManyFailuresReason, inMessages(lastBoot().AttemptedAt.Add(backOff))))
			Expect(c.reboots()).To(HaveKeyWithValue(name, i+1))
			// The last seconds of the wait are real, so the manager must wake by itself.
			c.edit(machine, func() {
				last := lastBoot()
				last.AttemptedAt = time.Now().Add(2*time.Second - backOff)
				last.WriteTo(machine)
			})
		}
		Eventually(c.eventsOn(machine)).Should(ContainElement(say("Warning RebootNeedRemains", patchedKernel)))

		By("backing off as well from a sentinel that the boot clears, and the failed update writes again")
		c.awaitPhase(c.recordOf(relapsing), rebootv1.PhaseSucceeded)
		c.awaitUpToDate(relapsing)
		c.Node(relapsing).WriteFile(simnode.Sentinel, "")
		Eventually(c.live(c.machine(relapsing))).Should(waitAs(rebootv1.TooManyFailuresReason, "reboot 1 of at most 3"))

		By("stopping, however short the back-off")
		stopped := waitAs(rebootv1.TooManyFailuresReason, "after 3 reboots", rebootv1.FailuresAcknowledgedAtAnnotation)
		Eventually(c.live(machine)).Should(stopped)
		Eventually(c.live(c.deployment(md))).Should(stopped)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Detection.RetrySeconds = new(int32(1)) })
		c.edit(machine, func() {
			last := lastBoot()
			last.AttemptedAt = last.AttemptedAt.Add(-24 * time.Hour)
			last.WriteTo(machine)
		})
		c.expectNoStart()
		Expect(c.reboots()).To(Equal(map[string]int{name: 3, relapsing: 1}))
		Expect(c.records()).To(And(HaveLen(4), HaveEach(beIn(rebootv1.PhaseSucceeded))))

		By("mending the boot loader, and acknowledging")
		node.Configure(func(b *simnode.Behavior) { b.BootKernel = "" })
		c.acknowledgeFailures(machine)
		c.awaitUpToDate(name)
		Expect(c.reboots()).To(HaveKeyWithValue(name, 4))
	})

	It("does not reboot in the middle of a package upgrade, even one that starts after the last probe, or before the sentinel has settled", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		busy, late, fresh := c.w[0], c.w[1], c.w[2]
		c.Node(busy).WriteOldFile(simnode.Sentinel, "", 2*time.Hour)
		c.Node(late).WriteOldFile(simnode.Sentinel, "", 2*time.Hour)
		c.Node(fresh).WriteFile(simnode.Sentinel, "")
		finishBusy := c.runPackageManager(busy, "dpkg")
		c.annotate(c.machine(late), rebootv1.HoldAnnotation, "until the upgrade has begun")

		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3"), Detection: &rebootv1.Detection{SettleSeconds: new(int32(3600))}})
		c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{IntervalSeconds: new(int32(2))}}, busy)
		impatient := c.policyFor(rebootv1.RebootPolicySpec{Timeouts: shortSignal()}, late)

		c.awaitWaiting(c.recordOf(busy), rebootv1.GateClosedReason, "package manager", "dpkg")
		settling := c.recordOf(fresh)
		c.awaitWaiting(settling, rebootv1.GateClosedReason, "only just changed")
		Expect(settling.Status.WaitingUntil).To(HaveValue(HaveField("Time", BeTemporally("~", time.Now().Add(time.Hour), patience))))

		By("starting an upgrade that no probe sees")
		declined := c.recordOf(late)
		c.awaitWaiting(declined, rebootv1.HeldReason)
		finishLate := c.runPackageManager(late, "apt-get")
		c.unannotate(c.machine(late), rebootv1.HoldAnnotation)
		c.awaitTakenBack(declined)
		c.awaitWaiting(declined, rebootv1.GateClosedReason, "apt-get")
		Expect(c.journal.started()).To(Equal([]string{late}))
		Expect(c.Events(simnode.Signalled)).To(BeEmpty())

		By("finishing the upgrades")
		finishBusy()
		finishLate()
		c.editPolicy(impatient, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		c.skipBackOff(declined)

		By("letting the sentinel settle, which a second probe must confirm")
		c.editDetection(fresh, func(d *stored.Detection) {
			d.Probe.ChangedAt = time.Now().Add(2*time.Second - time.Hour)
		})
		c.awaitRebooted(c.w...)
		Expect(c.Node(fresh).Events(simnode.Probed, simnode.Signalled)[:3]).To(HaveExactElements(
			HaveField("Kind", simnode.Probed), HaveField("Kind", simnode.Probed), HaveField("Kind", simnode.Signalled)))
	})
})

// failProbe matches a Machine or a MachineDeployment.
func failProbe(phrases ...string) types.GomegaMatcher {
	return haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionUnknown, rebootv1.ProbeFailedReason, phrases...)
}

func (c *cluster) runPackageManager(machine, name string) (finish func()) {
	node := c.Node(machine)
	node.Configure(func(b *simnode.Behavior) { b.PackageManager = name })
	return func() { node.Configure(func(b *simnode.Behavior) { b.PackageManager = "" }) }
}
