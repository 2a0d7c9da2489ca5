package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

var _ = Describe("No trace", func() {
	BeforeEach(setStage)

	It("is broken by each thing that finished work leaves", func() {
		watch()
		p := request("w1").prepare().issue().signal().comeBack().enter(rebootv1.PhaseSucceeded)
		edit(p.record, func() { p.record.Finalizers = []string{rebootv1.Finalizer} })
		var left []any
		for _, what := range []string{
			"label " + rebootv1.InProgressLabel, "annotation " + rebootv1.GrantedToAnnotation, "shield", "readiness gate",
			"annotation " + rebootv1.CordonedByAnnotation, "cordon", "pod", "finalizer",
		} {
			left = append(left, broken(checker.NoTrace, "w1", "has our "+what))
		}
		Expect(verdict()).To(ConsistOf(left...))
	})

	It("is broken by an undo that drops the cordon's annotation and leaves the cordon", func() {
		watch()
		p := request("w1").prepare()
		edit(p.node, func() { p.node.Annotations = nil })
		p.release().enter(rebootv1.PhasePending).wait(rebootv1.HeldReason, "Held by an annotation")
		Expect(verdict()).To(ConsistOf(broken(checker.NoTrace, "w1", "has our cordon")))
	})

	It("is broken by deleting a person's record, but not by pruning ours, nor by the person", func() {
		watch()
		cancelled := func(p *play) *rebootv1.MachineReboot { return p.enter(rebootv1.PhaseCancelled).record }
		Expect(api.Delete(ctx, cancelled(request("w1")))).To(Succeed())
		Expect(api.Delete(ctx, cancelled(request("w2", triggered)))).To(Succeed())
		Expect(watcher.ByHand(api).Delete(ctx, cancelled(request("w3")))).To(Succeed())
		Expect(verdict()).To(ConsistOf(broken(checker.NoTrace, "w1", "a person's MachineReboot")))
	})

	Context("where an admin has set a cordon and a shield", func() {
		var p *play
		BeforeEach(func() {
			cordonAsAdmin("w1")
			annotate(machine("w1"), clusterv1.MachineSkipRemediationAnnotation, "")
			watch()
			p = request("w1").prepare()
		})
		liftBoth := func(c client.Client) {
			p.node.Spec.Unschedulable = false
			Expect(c.Update(ctx, p.node)).To(Succeed())
			delete(p.machine.Annotations, clusterv1.MachineSkipRemediationAnnotation)
			Expect(c.Update(ctx, p.machine)).To(Succeed())
			p.release().enter(rebootv1.PhaseCancelled)
		}

		It("is kept by leaving them", func() {
			p.finish()
			Expect(verdict()).To(BeEmpty())
		})

		It("is broken by lifting them", func() {
			liftBoth(api)
			Expect(verdict()).To(ConsistOf(broken(checker.NoTrace, "w1", "else's cordon"), broken(checker.NoTrace, "w1", "else's shield")))
		})

		It("is kept if the admin lifts them", func() {
			liftBoth(watcher.ByHand(api))
			Expect(verdict()).To(BeEmpty())
		})
	})
})

var _ = Describe("A reason", func() {
	BeforeEach(setStage)

	It("is broken by a silent wait, on the record and on the Machine", func() {
		watch()
		request("w1")
		Expect(verdict()).To(ConsistOf(broken(checker.AReason, "w1", "MachineReboot w1-boot-1 waits"), broken(checker.AReason, "w1", "the Machine waits")))
	})

	It("is broken by a window that is open, or whose opening is known and not given", func() {
		for _, name := range []string{"w2", "w3"} {
			annotate(machine(name), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		}
		watch()
		request("w1").wait(rebootv1.OutsideWindowReason, "Opens at 2030-01-01T00:00:00Z")
		request("w2").wait(rebootv1.OutsideWindowReason, "Closed")
		request("w3").wait(rebootv1.OutsideWindowReason, "Opens at 2030-01-01T00:00:00Z")
		open, untold := broken(checker.AReason, "w1", "window that is open"), broken(checker.AReason, "w2", "until when")
		Expect(verdict()).To(ConsistOf(open, open, untold, untold))
	})
})
