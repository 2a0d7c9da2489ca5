package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// tokyo is Asia/Tokyo, which has no daylight saving, without the need for zone data.
var tokyo = time.FixedZone("JST", 9*3600)

var _ = Describe("The edge of a window", func() {
	It("undoes a drain, lets an ordered reboot finish, and starts one whose window opens", func() {
		c := newCluster(withWorkers(3))
		draining, booting, next := c.w[0], c.w[1], c.w[2]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		unblock, release := c.blockDrain(draining), c.keepDown(booting)
		farOff, _ := closedWindow()
		c.annotate(c.machine(next), rebootv1.WindowAnnotation, farOff)
		Eventually(c.dryRun(next, immediately)).Should(beRefused(rebootv1.OutsideWindowReason))
		started := c.request(next)
		c.awaitWaiting(started, rebootv1.OutsideWindowReason)
		// Windows have whole minutes, so the edge is set only once the reboots are in place.
		undone, finished := c.request(draining), c.request(booting)
		c.awaitPhase(undone, rebootv1.PhaseDraining)
		Eventually(c.reboots).Should(HaveKey(booting))

		edge := time.Now().Add(time.Minute + 8*time.Second).Truncate(time.Minute)
		inTokyo := func(start, end time.Time) string {
			return start.In(tokyo).Format("Mon 15:04") + end.In(tokyo).Format("-15:04") + " Asia/Tokyo"
		}
		for _, name := range []string{draining, booting} {
			c.annotate(c.machine(name), rebootv1.WindowAnnotation, inTokyo(edge.Add(-23*time.Hour), edge))
		}
		c.annotate(c.machine(next), rebootv1.WindowAnnotation, inTokyo(edge, edge.Add(time.Hour)))

		By("doing nothing until the edge has passed")
		c.awaitWaiting(undone, rebootv1.OutsideWindowReason)
		Expect(time.Now()).To(BeTemporally(">=", edge))
		c.expectInService(draining)
		unblock()
		c.awaitPhase(started, rebootv1.PhaseSucceeded)
		Expect(started.Status.StartedAt.Time).To(BeTemporally(">=", edge))

		release()
		c.awaitPhase(finished, rebootv1.PhaseSucceeded)
		c.expectInService(c.w...)
		Expect(c.reboots()).To(Equal(onceEach(booting, next)))
	})
})

var _ = Describe("The status of a RebootPolicy", func() {
	It("counts the Machines that it selects, and shows its present or next window", func() {
		c := newCluster(withWorkers(2))
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		count := func(n int) types.GomegaMatcher { return HaveField("Status.Machines", HaveValue(BeEquivalentTo(n))) }
		Expect(policy).To(And(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.ValidReason), count(2)))
		Expect(policy.Status.Window).To(BeNil())

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.MachineSelector = selectApp("db") })
		Expect(policy).To(count(0))
		machine := c.machine(c.w[0])
		c.edit(machine, func() { machine.Labels["app"] = "db" })
		Eventually(c.live(policy)).Should(count(1))

		By("giving a window that passes midnight, in a named zone")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{"Fri 22:00-04:00 Asia/Tokyo"} })
		window := policy.Status.Window
		Expect(window.Start.In(tokyo).Format("Mon 15:04")).To(Equal("Fri 22:00"))
		Expect(window.End.Sub(window.Start.Time)).To(Equal(6 * time.Hour))
		Expect(time.Until(window.End.Time)).To(And(BeNumerically(">", -time.Minute), BeNumerically("<=", 7*24*time.Hour)))
		Expect(c.tryEdit(policy, func() { policy.Spec.Windows = []string{"Fri Asia/Tokio"} })).To(beRefused("spec.windows[0]", "Asia/Tokio"))
		Expect(c.tryEdit(policy, func() { policy.Spec.Windows = []string{} })).To(beRefused("spec.windows"))

		By("moving on by itself when a freeze begins")
		coming := freeze(time.Hour, 2*time.Hour)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows, spec.Freezes = nil, []rebootv1.Freeze{coming} })
		Expect(policy.Status.Window.End.Time).To(BeTemporally("==", coming.From.Time))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Freezes[0].From = freeze(4*time.Second, time.Hour).From })
		Eventually(c.live(policy)).Should(HaveField("Status.Window", And(
			HaveField("Start", Satisfy(coming.Until.Equal)), HaveField("End", BeNil()))))
	})
})
