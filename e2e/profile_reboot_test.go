package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A HostProfile and a reboot", Label("slow"), func() {
	It("share one drain and one boot, whatever the profile's action", func() {
		c := newCluster(withWorkers(4))
		c.Configure(quickBoots)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("4"), Paused: true})
		profiles := map[string]*rebootv1.HostProfile{}
		for i, action := range []rebootv1.HostAction{rebootv1.HostNone, rebootv1.HostRestart, rebootv1.HostDrain, rebootv1.HostReboot} {
			name := c.w[i]
			// Either may have waited longer.
			if i%2 == 0 {
				c.awaitWaiting(c.request(name), rebootv1.PausedReason)
			}
			spec := writing("shared", "")
			spec.MinimumAction = action
			profiles[name] = c.addProfile(strings.ToLower(string(action)), spec, name)
			c.awaitLacking([]string{name}, rebootv1.UpdatePendingReason)
			if i%2 == 1 {
				c.awaitWaiting(c.recordOf(name), rebootv1.PausedReason)
				c.awaitWaiting(c.request(name), rebootv1.PausedReason)
			}
		}

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Paused = false })

		for name, profile := range profiles {
			c.awaitProfiled(profile, name)
		}
		c.awaitRebooted(c.w...)
		Expect(c.journal.started()).To(ConsistOf(c.w))
		Expect(c.applies()).To(Equal(onceEach(c.w...)))
		Expect(c.contentOn(c.w...)()).To(HaveEach("shared"))
	})

	It("confirm what was staged after the boot, roll it back if the kubelet then fails, and discard it with no boot", func() {
		c := newCluster(withWorkers(3))
		confirmed, rolledBack, undone := c.w[0], c.w[1], c.w[2]
		c.Configure(quickBoots)
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		// The update must be staged within that time.
		impatient := c.policyFor(rebootv1.RebootPolicySpec{
			Timeouts: &rebootv1.Timeouts{SignalSeconds: new(int32(20))}, Method: &rebootv1.Method{Type: rebootv1.MethodLogind},
		}, undone)
		c.Node(undone).Configure(func(b *simnode.Behavior) { b.Inhibitor = "nightly-backup" })
		boot := c.keepDown(confirmed)
		good := c.addProfile("good", writing("good", rebootv1.HostReboot), confirmed)
		spec := writing("bad", rebootv1.HostReboot)
		spec.Kubelet = poisoned().Kubelet
		bad := c.addProfile("bad", spec, rolledBack)

		Eventually(c.reboots).Should(HaveKey(confirmed))
		Expect(c.contentOn(confirmed)()).To(HaveEach("good"))
		c.awaitLacking([]string{confirmed}, rebootv1.UpdatingReason)
		boot()
		c.awaitProfiled(good, confirmed)
		Expect(c.jobsOn(confirmed)).To(Equal([]string{"apply Staged", "confirm Applied"}))

		By("waiting for the host's own timer")
		c.awaitLacking([]string{rolledBack}, rebootv1.UpdateFailedReason)
		Eventually(c.live(bad)).Should(beUnready(rebootv1.RevisionStoppedReason, rolledBack))
		Expect(c.jobsOn(rolledBack)).To(Equal([]string{"apply Staged", "confirm RolledBack"}))
		Expect(c.contentOn(rolledBack)()).To(HaveEach(absent))
		Eventually(c.live(c.machine(rolledBack))).Should(And(beUnmarked(), lackProfiles(rebootv1.UpdateFailedReason, "reboot")))
		Eventually(c.live(c.recordOf(rolledBack))).Should(And(
			beIn(rebootv1.PhaseCancelled), beUnready(rebootv1.UpdateFailedReason)))

		By("waiting for the reboot that an inhibitor holds up to be undone")
		late := c.addProfile("late", writing("late", rebootv1.HostReboot), undone)
		record := c.recordOf(undone)
		Eventually(c.jobsOn).WithArguments(undone).Should(Equal([]string{"apply Staged", "discard NotApplied"}))
		c.awaitWaiting(record, rebootv1.GateClosedReason, "nightly-backup")
		Expect(c.contentOn(undone)()).To(HaveEach(absent))
		c.Node(undone).Configure(func(b *simnode.Behavior) { b.Inhibitor = "" })
		c.editPolicy(impatient, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		c.skipBackOff(record)
		c.awaitProfiled(late, undone)
		Expect(c.contentOn(undone)()).To(HaveEach("late"))
		Expect(c.reboots()).To(Equal(onceEach(c.w...)))
	})
})
