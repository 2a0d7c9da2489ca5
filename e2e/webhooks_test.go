package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// warningsFor creates the record and returns what the sender is warned of.
func warningsFor(record *rebootv1.MachineReboot) []string {
	GinkgoHelper()
	api, warnings, err := theLab.Management.WithWarnings()
	Expect(err).NotTo(HaveOccurred())
	Expect(api.Client.Create(ctx, record)).To(Succeed())
	return warnings.All()
}

// userWhoMay returns a client for a user who has only these verbs on machinereboots and rollingreboots.
func (c *cluster) userWhoMay(name string, verbs ...string) client.Client {
	GinkgoHelper()
	Expect(c.management.Create(ctx, &rbacv1.Role{ObjectMeta: c.named(name), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{rebootv1.Group}, Resources: []string{"machinereboots", "rollingreboots"}, Verbs: append(verbs, "list")},
	}})).To(Succeed())
	Expect(c.management.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: c.named(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}},
	})).To(Succeed())
	api, err := theLab.Management.As(name)
	Expect(err).NotTo(HaveOccurred())
	Eventually(func() error {
		return api.Client.List(ctx, &rebootv1.MachineRebootList{}, client.InNamespace(c.Namespace))
	}).Should(Succeed())
	return api.Client
}

var _ = Describe("Sending a MachineReboot", func() {
	It("outside the window is refused if Immediately, else accepted with a warning, and both name the next window", func() {
		c := newCluster(withWorkers(1))
		window, opens := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{window}})

		Expect(c.management.Create(ctx, c.draft(c.w[0], immediately))).To(beRefused("spec.start", inMessages(opens)))
		Expect(c.records()).To(BeEmpty())

		record := c.draft(c.w[0])
		Expect(warningsFor(record)).To(ConsistOf(say(rebootv1.OutsideWindowReason, inMessages(opens))))
		c.awaitWaiting(record, rebootv1.OutsideWindowReason, inMessages(opens))
		Expect(record.Status.WaitingUntil.Time).To(BeTemporally("==", opens))
	})

	It("beyond maxUnavailable is refused if Immediately, else accepted with a warning, and both name who holds the budget", func() {
		c := newCluster(withWorkers(3))
		rebooting, cordoned, next := c.w[0], c.w[1], c.w[2]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
		c.cordon(cordoned)
		release := c.keepDown(rebooting)
		first := c.draft(rebooting, immediately)
		Expect(warningsFor(first)).To(BeEmpty())
		c.awaitPhase(first, rebootv1.PhaseRebooting)

		Expect(c.management.Create(ctx, c.draft(next, immediately))).To(beRefused("spec.start", rebooting, cordoned))
		Expect(warningsFor(c.draft(next))).To(ConsistOf(say(rebootv1.BudgetExhaustedReason, rebooting, cordoned)))

		release()
		c.awaitRebooted(rebooting, next)
	})

	It("with an override needs the verb, records the user, and sets aside only what it names", func() {
		c := newCluster(withWorkers(2))
		window, _ := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{window}})
		requester := c.userWhoMay("requester", "create", "patch")
		onCall := c.userWhoMay("on-call", "create", "patch", rebootv1.OverrideVerb)
		forged := func(spec *rebootv1.MachineRebootSpec) { spec.OverriddenBy = "someone-else" }

		Expect(requester.Create(ctx, c.draft(c.w[0], overriding(rebootv1.OverrideWindow)))).To(beRefused("spec.override", "requester"))
		Expect(onCall.Create(ctx, c.draft(c.w[0], immediately, overriding(rebootv1.OverrideFreeze)))).To(beRefused(rebootv1.OutsideWindowReason))
		urgent := c.draft(c.w[0], immediately, overriding(rebootv1.OverrideWindow), forged)
		Expect(onCall.Create(ctx, urgent)).To(Succeed())
		Expect(urgent.Spec.OverriddenBy).To(Equal("on-call"))

		By("adding an override to a request that waits")
		waiting := c.draft(c.w[1], forged)
		Expect(requester.Create(ctx, waiting)).To(Succeed())
		Expect(waiting.Spec.OverriddenBy).To(BeEmpty())
		c.awaitWaiting(waiting, rebootv1.OutsideWindowReason)
		override := client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"override":["Window"]}}`))
		Expect(requester.Patch(ctx, waiting, override)).To(beRefused("spec.override"))
		Expect(onCall.Patch(ctx, waiting, override)).To(Succeed())

		By("editing it as someone who may not override")
		Expect(requester.Patch(ctx, waiting,
			client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"reason":"kernel","overriddenBy":"requester"}}`)))).To(Succeed())
		Expect(waiting.Spec.OverriddenBy).To(Equal("on-call"))
		c.awaitRebooted(c.w...)
	})

	It("as a dry run gives the verdict and the boot ID, and changes nothing", func() {
		c := newCluster(withWorkers(2))
		for _, name := range c.w {
			Eventually(c.dryRun(name, immediately)).Should(Succeed())
		}
		record := c.draft(c.w[0], immediately)
		Expect(c.management.Create(ctx, record, client.DryRunAll)).To(Succeed())
		Expect(record.Spec.BootID).To(Equal(c.Node(c.w[0]).BootID()))

		Consistently(c.records).Should(BeEmpty())
		for _, machine := range c.machines() {
			Expect(machine.Labels).NotTo(HaveKey(rebootv1.InProgressLabel))
			Expect(&machine).To(lackCondition(rebootv1.BootUpToDateCondition))
		}
		Expect(c.gone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rebootv1.HostNamespace}})()).To(BeTrue())

		By("taking the only slot, which no dry run has used up")
		c.request(c.w[1], immediately)
		c.awaitRebooted(c.w[1])
	})

	It("refuses what is malformed, and any change to what was asked, naming the field", func() {
		c := newCluster(withWorkers(2))
		Expect(c.dryRun("no-such-machine")()).To(beRefused("spec.machineName", "no-such-machine"))
		Expect(c.dryRun(c.w[0], overriding("Quorum"))()).To(beRefused("spec.override", "Window"))
		Expect(c.dryRun(c.w[0], func(s *rebootv1.MachineRebootSpec) { s.Start = "Now" })()).To(beRefused("spec.start", "Immediately"))

		c.addPolicy(rebootv1.RebootPolicySpec{Paused: true})
		record := c.request(c.w[0])
		pinned := record.Spec.BootID
		Expect(c.tryEdit(record, func() { record.Spec.MachineName = c.w[1] })).To(beRefused("spec.machineName", "cannot be changed"))
		Expect(c.tryEdit(record, func() { record.Spec.BootID = "another" })).To(beRefused("spec.bootID", "cannot be changed"))
		Expect(c.tryEdit(record, func() { record.Spec.Start = rebootv1.StartImmediately })).To(beRefused("spec.start", "cannot be changed"))
		c.cancel(record)
		Expect(c.tryEdit(record, func() { record.Spec.Cancel = false })).To(beRefused("spec.cancel", "cannot be taken back"))

		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Expect(record.Spec.BootID).To(Equal(pinned))
	})

	It("for a boot that has already ended succeeds and reboots nothing", func() {
		c := newCluster(withWorkers(1))
		record := c.request(c.w[0], func(spec *rebootv1.MachineRebootSpec) { spec.BootID = "11111111-2222-3333-4444-555555555555" })

		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(c.journal.started()).To(BeEmpty())
		Expect(c.reboots()).To(BeEmpty())
	})
})

var _ = Describe("With the manager down", func() {
	It("only writes to our own kinds are refused, and Cluster API creates, updates, scales and deletes Machines", func() {
		c := newCluster(withWorkers(1))
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		Eventually(c.live(c.machine(c.w[0]))).Should(haveCondition(rebootv1.InServiceCondition, metav1.ConditionTrue, ""))
		stopManager()

		Expect(c.management.Create(ctx, c.draft(c.w[0]))).To(beRefused("failed calling webhook"))
		Expect(c.tryEdit(policy, func() { policy.Spec.Paused = true })).To(beRefused("failed calling webhook"))

		deployment := c.deployment(md)
		c.edit(deployment, func() {
			deployment.Spec.Replicas = new(int32(2))
			deployment.Spec.Template.Annotations = map[string]string{rebootv1.WindowAnnotation: "Sat"}
		})
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(c.machines()).To(HaveLen(2))
		Eventually(c.live(c.machine(c.w[0]))).Should(haveAnnotation(rebootv1.WindowAnnotation, "Sat"))

		Expect(c.Scale(ctx, md, 0)).To(Succeed())
		Eventually(c.machines).Should(BeEmpty())
	})
})
