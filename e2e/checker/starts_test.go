package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

var _ = Describe("A correct reboot", func() {
	BeforeEach(setStage)

	It("passes, though each Machine starts the instant that the last has let go of its slot", func() {
		addControlPlane("cp1", "cp2", "cp3")
		addPolicy("p", rebootv1.RebootPolicySpec{Windows: []string{windowFrom(-time.Hour)}})
		annotate(deployment(), rebootv1.RequestedAtAnnotation, time.Now().Format(time.RFC3339))
		runPod("web", "w1")
		watch()

		first := request("w1", triggered).prepare()
		evict("web")
		first.issue().signal().comeBack().cleanUp()
		second := request("w2", triggered).prepare()
		first.enter(rebootv1.PhaseSucceeded)
		second.finish()
		request("cp1").prepare().finish()

		Expect(verdict()).To(BeEmpty())
	})
})

var _ = Describe("Budget", func() {
	BeforeEach(setStage)

	It("is broken by two starts in one slot, however briefly they overlap, and says so before the end", func() {
		watch()
		first, second := request("w1").start(), request("w2").start()
		first.release().enter(rebootv1.PhaseCancelled)
		second.release().enter(rebootv1.PhaseCancelled)
		Eventually(watcher.Violations, time.Minute).Should(ConsistOf(broken(checker.Budget, "w2", "limit is 1")))
	})

	It("is broken by taking the slot of a Failed reboot", func() {
		watch()
		request("w1").prepare().issue().enter(rebootv1.PhaseFailed).release()
		request("w2").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w2", "[w2 w1] were under way")))
	})

	DescribeTable("counts a Machine that is unavailable for another cause", func(makeUnavailable func()) {
		makeUnavailable()
		watch()
		request("w1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "2 of 4 were healthy")))
	},
		Entry("not Available", func() { setCondition("w3", clusterv1.AvailableCondition, metav1.ConditionFalse) }),
		Entry("cordoned", func() { cordonAsAdmin("w3") }),
		Entry("missing", func() { Expect(api.Delete(ctx, machine("w3"))).To(Succeed()) }),
	)

	It("takes the smallest limit, and rounds a percentage down", func() {
		addPolicy("p", limitTo("3"))
		annotate(deployment(), rebootv1.MaxUnavailableAnnotation, "74%")
		watch()
		for _, name := range []string{"w1", "w2", "w3"} {
			request(name).start()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", "limit is 2")))
	})

	It("is broken by a cordon with no start", func() {
		watch()
		p := request("w1").enter(rebootv1.PhaseCancelled)
		edit(p.node, func() {
			p.node.Spec.Unschedulable, p.node.Annotations = true, map[string]string{rebootv1.CordonedByAnnotation: p.record.Name}
		})
		p.uncordon()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "no MachineReboot held a slot")))
	})

	It("is broken by a worker beside a control-plane Machine", func() {
		addControlPlane("cp1", "cp2", "cp3")
		watch()
		request("cp1").start()
		request("w1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "cp1 was under way")))
	})

	It("allows a start that lowers no count, and one that overrides it", func() {
		cordonAsAdmin("w1")
		cordonAsAdmin("w2")
		watch()
		request("w1").start()
		request("w3", overriding(rebootv1.OverrideBudget)).start()
		Expect(verdict()).To(BeEmpty())
	})

	It("allows for a change a moment before the start, but not for an older one", func() {
		watch()
		p := request("w1")
		cordonAsAdmin("w3")
		p.start().release().enter(rebootv1.PhaseCancelled)
		letItSinkIn()
		request("w2").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w2", "w3")))
	})

	Context("when a grant takes long to confirm", func() {
		confirmLate := func(p *play) {
			letItSinkIn()
			p.enter(rebootv1.PhasePreparing)
		}
		fallIll := func() { setCondition("w3", clusterv1.AvailableCondition, metav1.ConditionFalse) }

		It("allows for a Machine that fell ill after the grant", func() {
			watch()
			p := request("w1").grant()
			fallIll()
			confirmLate(p)
			Expect(verdict()).To(BeEmpty())
		})

		It("counts one that fell ill after it, but long before the start", func() {
			watch()
			p := request("w1").grant()
			fallIll()
			time.Sleep(4 * tolerance)
			confirmLate(p)
			Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "2 of 4 were healthy")))
		})

		It("counts one that fell ill before it, even if there was a grant before that", func() {
			watch()
			p := request("w1").grant().release()
			fallIll()
			confirmLate(p.grant())
			Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "2 of 4 were healthy")))
		})

		It("goes by a limit that was lowered after it", func() {
			addPolicy("wide", limitTo("2"))
			fallIll()
			watch()
			p := request("w1").grant()
			addPolicy("narrow", limitTo("1"))
			confirmLate(p)
			Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "limit is 1")))
		})
	})
})

var _ = Describe("Quorum", func() {
	BeforeEach(setStage)

	It("is broken by two control-plane Machines at once, whatever is overridden", func() {
		addControlPlane("cp1", "cp2", "cp3", "cp4", "cp5")
		watch()
		request("cp1").start()
		request("cp2", overriding(rebootv1.OverrideBudget)).start()
		Expect(verdict()).To(ConsistOf(broken(checker.Quorum, "cp2", "cp1 was under way")))
	})

	It("is broken by an order after another member fell ill during the drain", func() {
		addControlPlane("cp1", "cp2", "cp3")
		watch()
		p := request("cp1").prepare()
		setCondition("cp2", clusterv1.AvailableCondition, metav1.ConditionFalse)
		letItSinkIn()
		p.finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Quorum, "cp1", "told to reboot while control-plane Machine cp2 was not healthy")))
	})

	It("is broken in a control plane of two", func() {
		addControlPlane("cp1", "cp2")
		watch()
		request("cp1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Quorum, "cp1", "of 2 Machines")))
	})
})

var _ = Describe("Window", func() {
	BeforeEach(setStage)

	freeze := func() rebootv1.RebootPolicySpec {
		return rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{
			{From: metav1.NewTime(time.Now().Add(-time.Hour)), Until: metav1.NewTime(time.Now().Add(time.Hour))},
		}}
	}

	DescribeTable("is broken by the cordon, the eviction, the pod and the signal", func(closeIt func(), detail string) {
		closeIt()
		runPod("web", "w1")
		watch()
		p := request("w1").prepare()
		evict("web")
		p.finish()
		Expect(verdict()).To(ConsistOf(
			broken(checker.Window, "w1", "cordoned "+detail), broken(checker.Window, "w1", "evicted "+detail),
			broken(checker.Window, "w1", "told to reboot "+detail), broken(checker.Window, "w1", "signalled "+detail)))
	},
		Entry("outside a policy's window", func() {
			addPolicy("p", rebootv1.RebootPolicySpec{Windows: []string{windowFrom(time.Hour)}})
		}, "outside"),
		Entry("outside an annotation's window, though inside a policy's", func() {
			addPolicy("p", rebootv1.RebootPolicySpec{Windows: []string{windowFrom(-time.Hour)}})
			annotate(deployment(), rebootv1.WindowAnnotation, windowFrom(time.Hour)+"; "+windowFrom(5*time.Hour))
		}, "outside"),
		Entry("inside a freeze", func() { addPolicy("p", freeze()) }, "inside a freeze"),
	)

	It("sets aside only what is overridden", func() {
		addPolicy("p", freeze())
		annotate(machine("w1"), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		watch()
		request("w1", overriding(rebootv1.OverrideWindow, rebootv1.OverrideFreeze)).prepare().finish()
		request("w2", overriding(rebootv1.OverrideWindow)).prepare()
		Expect(verdict()).To(ConsistOf(broken(checker.Window, "w2", "freeze")))
	})

	It("allows a freeze added past the point of no return, others' evictions, and others' policies", func() {
		spec := freeze()
		spec.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"env": "other"}}
		addPolicy("other", spec)
		runPod("bystander", "w2")
		watch()
		p := request("w1").prepare().issue()
		addPolicy("late", freeze())
		letItSinkIn()
		evict("bystander")
		p.signal().comeBack().cleanUp().enter(rebootv1.PhaseSucceeded)
		Expect(verdict()).To(BeEmpty())
	})
})
