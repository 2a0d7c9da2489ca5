package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A request that is restricted", func() {
	It("shows the first restriction that applies, and goes when the last is lifted", func() {
		c := newCluster(withWorkers(1))
		window, opens := closedWindow()
		sale := freeze(-time.Hour, time.Hour)
		sale.Reason = "winter sale"
		deployment := c.deployment(md)
		c.annotate(deployment, rebootv1.HoldAnnotation, "incident 42: don't touch \"md-0\" (100%s)")
		c.annotate(deployment, rebootv1.WindowAnnotation, window)
		c.annotate(deployment, rebootv1.MaxUnavailableAnnotation, "0")
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Paused: true, Freezes: []rebootv1.Freeze{sale}, Windows: []string{openWindow()}})

		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.PausedReason, policy.Name)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Paused = false })
		c.awaitWaiting(record, rebootv1.HeldReason, "incident 42: don't touch", "(100%s)")
		c.unannotate(deployment, rebootv1.HoldAnnotation)
		c.awaitWaiting(record, rebootv1.FrozenReason, "winter sale")
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Freezes, spec.Windows = nil, nil })
		c.awaitWaiting(record, rebootv1.OutsideWindowReason, inMessages(opens))
		c.annotate(deployment, rebootv1.WindowAnnotation, window+"; "+openWindow())
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason)
		Expect(c.journal.started()).To(BeEmpty())

		c.annotate(deployment, rebootv1.MaxUnavailableAnnotation, "1")
		c.awaitRebooted(c.w[0])
	})

	It("is held from its Machine, its Node or its Cluster, while others pass it", func() {
		c := newCluster(withWorkers(2))
		held, free := c.w[0], c.w[1]
		c.annotate(c.machine(held), rebootv1.HoldAnnotation, "by the machine")
		record := c.request(held)
		c.awaitWaiting(record, rebootv1.HeldReason, "by the machine")
		c.annotate(c.node(held), rebootv1.HoldAnnotation, "by the node")
		c.awaitPhase(c.request(free), rebootv1.PhaseSucceeded)

		c.unannotate(c.machine(held), rebootv1.HoldAnnotation)
		c.awaitWaiting(record, rebootv1.HeldReason, "by the node")
		c.annotate(c.object(), rebootv1.HoldAnnotation, "by the cluster")
		Eventually(c.dryRun(free, immediately)).Should(beRefused("by the cluster"))
		c.unannotate(c.node(held), rebootv1.HoldAnnotation)
		c.awaitWaiting(record, rebootv1.HeldReason, "by the cluster")
		Expect(c.journal.started()).To(Equal([]string{free}))

		c.unannotate(c.object(), rebootv1.HoldAnnotation)
		c.awaitRebooted(c.w...)
	})

	It("waits while Cluster API is paused, and then wakes by itself when a freeze ends", func() {
		c := newCluster(withWorkers(1))
		object := c.object()
		c.edit(object, func() { object.Spec.Paused = new(true) })
		Eventually(c.dryRun(c.w[0], immediately)).Should(beRefused(rebootv1.PausedReason))
		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.PausedReason)

		short := freeze(-time.Hour, 8*time.Second)
		c.addPolicy(rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{short}})
		c.edit(object, func() { object.Spec.Paused = new(false) })

		c.awaitRebooted(c.w[0])
		Expect(read(c, record).Status.StartedAt.Time).To(BeTemporally(">=", short.Until.Time))
	})

	It("is undone in mid-drain by a hold, a pause or a freeze, and tried again afterwards", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		unblock := c.blockDrain(name)
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		record := c.request(name)
		setPolicy := func(spec rebootv1.RebootPolicySpec) {
			c.editPolicy(policy, func(old *rebootv1.RebootPolicySpec) { *old = spec })
		}
		expectUndoneBy := func(reason string, restrict func()) {
			GinkgoHelper()
			c.awaitPhase(record, rebootv1.PhaseDraining)
			restrict()
			c.awaitWaiting(record, reason)
			Expect(c.node(name)).NotTo(beCordoned())
			Expect(c.machine(name)).NotTo(beShielded())
		}

		expectUndoneBy(rebootv1.HeldReason, func() { c.annotate(c.node(name), rebootv1.HoldAnnotation, "") })
		c.unannotate(c.node(name), rebootv1.HoldAnnotation)
		expectUndoneBy(rebootv1.PausedReason, func() { setPolicy(rebootv1.RebootPolicySpec{Paused: true}) })
		setPolicy(rebootv1.RebootPolicySpec{})
		expectUndoneBy(rebootv1.FrozenReason, func() {
			setPolicy(rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{freeze(2*time.Second, time.Hour)}})
		})
		unblock()
		setPolicy(rebootv1.RebootPolicySpec{})

		c.awaitRebooted(name)
	})

	It("takes the MachineDeployment's own maxUnavailable, unless an annotation gives another", func() {
		spec := withWorkers(3)
		spec.Workers[0].Edit = func(d *clusterv1.MachineDeployment) {
			d.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = limit("2")
		}
		c := newCluster(spec)
		release := c.keepAllDown()

		c.requestAll(c.deployment(md))
		Eventually(c.reboots).Should(HaveLen(2))
		Eventually(c.live(c.deployment(md))).Should(waitAs(rebootv1.BudgetExhaustedReason))
		c.annotate(c.deployment(md), rebootv1.MaxUnavailableAnnotation, " 100% ")
		Eventually(c.reboots).Should(HaveLen(3))

		release()
		c.awaitRebooted(c.w...)
	})

	It("waits as InvalidPolicy for a bad annotation that was written while the webhook was down", func() {
		c := newCluster(withWorkers(1))
		deployment := c.deployment(md)
		Expect(c.tryAnnotate(deployment, rebootv1.WindowAnnotation, "22:00-04:00 Europe/Atlantis")).To(beRefused("Europe/Atlantis"))
		stopManager()
		c.annotate(deployment, rebootv1.WindowAnnotation, "22:00-04:00 Europe/Atlantis")
		c.annotate(deployment, rebootv1.MaxUnavailableAnnotation, "several")
		restartManager()

		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.InvalidPolicyReason, md)
		c.annotate(deployment, rebootv1.WindowAnnotation, openWindow())
		c.awaitWaiting(record, rebootv1.InvalidPolicyReason, rebootv1.MaxUnavailableAnnotation, "several")
		Expect(c.journal.started()).To(BeEmpty())

		c.unannotate(deployment, rebootv1.MaxUnavailableAnnotation)
		c.awaitRebooted(c.w[0])
	})
})
