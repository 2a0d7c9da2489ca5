package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("Giving a reboot up", func() {
	everyStep := slices.Concat(undoable, issued)

	DescribeTable("undoes it before the point of no return and sees it through after, and only a newer trigger asks again",
		func(giveUp func(*stage), reason string) {
			s := newStage(rebootv1.RebootPolicySpec{}, everyStep...)

			giveUp(s)

			for _, phase := range undoable {
				if reason == "" {
					Eventually(s.gone(s.held[phase])).Should(BeTrue())
					continue
				}
				s.awaitPhase(s.held[phase], rebootv1.PhaseCancelled)
				Expect(s.held[phase]).To(beUnready(reason))
			}
			s.expectInService(s.machinesIn(undoable...)...)
			s.expectStillHeld(issued...)

			By("taking away all that held them")
			s.release()
			Eventually(s.unfinished).Should(BeEmpty())
			s.expectInService(s.w...)
			for _, record := range s.records() {
				Expect(client.IgnoreNotFound(s.management.Delete(ctx, record))).To(Succeed())
			}
			Consistently(s.unfinished).Should(BeEmpty())
			Expect(s.reboots()).To(Equal(onceEach(s.machinesIn(issued...)...)))

			By("asking again for one")
			s.requestAll(s.machine(s.machinesIn(rebootv1.PhaseDraining)[0]))
			s.awaitRebooted(s.machinesIn(rebootv1.PhaseDraining, rebootv1.PhaseRebooting, rebootv1.PhaseVerifying)...)
		},
		Entry("by spec.cancel", func(s *stage) {
			for _, record := range s.held {
				s.cancel(record)
			}
		}, string(rebootv1.PhaseCancelled)),
		Entry("by deleting the record", Label("slow"), func(s *stage) {
			for _, record := range s.held {
				s.delete(record)
			}
		}, ""),
		Entry("by removing requested-at", Label("slow"), func(s *stage) {
			s.unannotate(s.deployment(md), rebootv1.RequestedAtAnnotation)
		}, rebootv1.WithdrawnReason),
	)

	It("by deleting the policy makes it wait as PolicyRemoved, until a person asks again or the policy returns", Label("slow"), func() {
		s := newStage(rebootv1.RebootPolicySpec{}, everyStep...)

		s.delete(s.policy)

		for _, phase := range undoable {
			s.awaitWaiting(s.held[phase], rebootv1.PolicyRemovedReason, s.policy.Name)
		}
		s.expectInService(s.machinesIn(undoable...)...)
		starts := s.journal.started()
		s.release()
		for _, phase := range issued {
			s.awaitPhase(s.held[phase], rebootv1.PhaseSucceeded)
		}
		s.expectNoStart()
		Expect(s.journal.started()).To(Equal(starts))

		By("asking again for one, which answers its old request too")
		waiting := s.held[rebootv1.PhasePending]
		s.awaitPhase(s.request(waiting.Spec.MachineName), rebootv1.PhaseSucceeded)
		Eventually(s.live(waiting)).Should(beIn(rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled))
		s.awaitWaiting(s.held[rebootv1.PhaseDraining], rebootv1.PolicyRemovedReason)

		By("restoring the policy")
		s.create(&rebootv1.RebootPolicy{ObjectMeta: s.named(s.policy.Name), Spec: s.policy.Spec})
		s.awaitRebooted(s.w...)
	})

	It("by removing the record by force leaves no marks, and hands back no node before it is verified", Label("slow"), func() {
		s := newStage(rebootv1.RebootPolicySpec{}, rebootv1.PhaseDraining, rebootv1.PhaseRebooting, rebootv1.PhaseVerifying)

		// With the manager down, nothing is undone between the two writes.
		stopManager()
		for _, record := range s.held {
			s.delete(record)
			s.edit(record, func() { record.Finalizers = nil })
		}
		Expect(s.records()).To(BeEmpty())
		restartManager()

		drained := s.machinesIn(rebootv1.PhaseDraining)[0]
		s.awaitPhase(s.recordOf(drained), rebootv1.PhaseCancelled)
		s.expectInService(drained)
		for _, phase := range issued {
			s.awaitPhase(s.recordOf(s.held[phase].Spec.MachineName), phase)
		}
		s.expectStillHeld(issued...)

		s.release()
		s.awaitRebooted(s.machinesIn(issued...)...)
		s.expectInService(s.w...)
	})
})
