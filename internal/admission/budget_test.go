package admission_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

var _ = Describe("A group's budget", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 9)
		trigger(f.Cluster, anHourAgo)
	})
	strategy := func(text string) {
		f.md().Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.Parse(text))
	}
	annotation := func(text string) { annotate(f.md(), rebootv1.MaxUnavailableAnnotation, text) }

	DescribeTable("lets so many of nine start", func(arrange func(), count int) {
		arrange()
		Expect(f.starts()).To(HaveLen(count))
	},
		Entry("by default", func() {}, 1),
		Entry("by its rollout strategy", func() { strategy("3") }, 3),
		Entry("by its rollout strategy's percentage", func() { strategy("50%") }, 4),
		Entry("by a rollout strategy of 0", func() { strategy("0") }, 1),
		Entry("by a rollout strategy of 0%", func() { strategy("0%") }, 1),
		Entry("by a policy, above the rollout strategy", func() { strategy("2"); f.limit("5") }, 5),
		Entry("by an annotation, above the rollout strategy", func() { strategy("2"); annotation("5") }, 5),
		Entry("by the rollout strategy if no policy gives a limit", func() { strategy("2"); f.policy(spec{}) }, 2),
		Entry("by a percentage, rounded down", func() { f.limit("33%") }, 2),
		Entry("by a percentage, at least 1", func() { f.limit("1%") }, 1),
		Entry("by 100%", func() { f.limit("100%") }, 9),
		Entry("by 0", func() { f.limit("0") }, 0),
		Entry("by 0%", func() { annotation("0%") }, 0),
		Entry("by an annotation as people type it", func() { annotation(" 50 %\r\n") }, 4),
		Entry("by the smallest of all", func() { f.limit("5"); f.limit("34%"); annotation("4") }, 3),
		Entry("by the smallest, whatever the priority", func() { f.limit("2"); f.limit("5"); f.Policies[1].Spec.Priority = 9 }, 2),
		Entry("by a policy that selects only one of them", func() {
			f.limit("5")
			f.limit("2")
			f.Policies[1].Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "md-9"}}
		}, 2),
		Entry("not by an annotation on a Machine or the Cluster", func() {
			annotate(f.machine("md-1"), rebootv1.MaxUnavailableAnnotation, "nonsense")
			annotate(f.Cluster, rebootv1.MaxUnavailableAnnotation, "5")
		}, 1),
	)

	DescribeTable("counts and names a Machine that is unavailable", func(arrange func()) {
		f.limit("2")
		annotate(f.machine("md-9"), rebootv1.HoldAnnotation, "")
		arrange()
		Expect(f.starts()).To(Equal(machines{"md-1"}))
		Expect(f.verdict("md-2")).To(waitAs("BudgetExhausted", "md-9", "md-1", "policy-1"))
	},
		Entry("not Available", func() { f.sicken("md-9") }),
		Entry("not yet judged by Cluster API", func() { f.machine("md-9").Status.Conditions = nil }),
		Entry("not Ready before Cluster API has seen it", func() { f.node("md-9").Status.Conditions[0].Status = "False" }),
		Entry("cordoned", func() { f.node("md-9").Spec.Unschedulable = true }),
		Entry("without its Node", func() { f.loseNode("md-9") }),
		Entry("being deleted", func() { f.machine("md-9").DeletionTimestamp = new(metav1.NewTime(now)) }),
		Entry("being remediated", func() { annotate(f.machine("md-9"), clusterv1.RemediateMachineAnnotation, "") }),
		Entry("rebooting, though it still looks well", func() { f.underWay("md-9", rebootv1.PhaseRebooting) }),
		Entry("Failed", func() { f.underWay("md-9", rebootv1.PhaseFailed) }),
		Entry("granted to a record that is not there", func() { marks.Grant(f.machine("md-9"), "lost") }),
		Entry("under way without its grant", func() { f.underWay("md-9", rebootv1.PhaseRebooting); marks.Release(f.machine("md-9")) }),
		Entry("both rebooting and sick, once", func() { f.underWay("md-9", rebootv1.PhaseRebooting); f.sicken("md-9") }),
	)

	It("lets sick Machines go though the budget is spent, but no more at once than the limit", func() {
		f.limit("2")
		for _, name := range (machines{"md-5", "md-6", "md-7"}) {
			f.sicken(name)
		}
		Expect(f.starts()).To(Equal(machines{"md-5", "md-6"}))
	})

	It("stops sick Machines too with 0", func() {
		f.limit("0")
		f.sicken("md-1")
		Expect(f.verdict("md-1")).To(waitAs("BudgetExhausted", "stopped", "policy-1"))
	})

	It("frees no slot with time, and frees it when the Machine is gone", func() {
		f.underWay("md-1", rebootv1.PhaseFailed)
		Expect(admission.Decide(f.Objects, now.AddDate(5, 0, 0)).Verdicts).NotTo(ContainElement(be(admission.Start)))
		f.Machines, f.md().Spec.Replicas = f.Machines[1:], new(int32(8))
		Expect(f.starts()).To(Equal(machines{"md-2"}))
	})

	It("counts a start that overrides it against the others", func() {
		f.request("md-9", rebootv1.OverrideBudget)
		f.Reboots[0].CreationTimestamp = metav1.NewTime(longAgo)
		Expect(f.starts()).To(Equal(machines{"md-9"}))
	})

	It("keeps its message while other Machines take their turns", func() {
		f.underWay("md-1", rebootv1.PhaseDraining)
		first := f.verdict("md-9")
		for i := 1; i < 8; i++ {
			f.finish(fmt.Sprintf("md-%d", i))
			next := fmt.Sprintf("md-%d", i+1)
			Expect(f.verdict("md-9").Message).To(Equal(first.Message))
			f.underWay(next, rebootv1.PhaseRebooting)
			f.node(next).Spec.Unschedulable = true
			Expect(f.verdict("md-9").Message).To(Equal(first.Message))
			Expect(f.verdict("md-9")).To(waitAs("BudgetExhausted", next))
			f.node(next).Spec.Unschedulable = false
		}
	})

	Describe("with a grant that is not confirmed", func() {
		It("confirms one that fits, ahead of longer waits", func() {
			f.grant("md-5")
			Expect(f.starts()).To(Equal(machines{"md-5"}))
			Expect(f.decide().Requests).To(ContainElement(And(HaveField("Granted", true), HaveField("Outcome", admission.Start))))
		})

		It("confirms neither of two that raced for one slot", func() {
			f.grant("md-5")
			f.grant("md-6")
			Expect(f.starts()).To(BeEmpty())
		})

		It("confirms both where there is room", func() {
			f.limit("2")
			f.grant("md-5")
			f.grant("md-6")
			Expect(f.starts()).To(Equal(machines{"md-5", "md-6"}))
		})

		It("keeps the slot taken until one that no longer fits is stepped back from", func() {
			f.grant("md-5")
			annotate(f.machine("md-5"), rebootv1.HoldAnnotation, "")
			Expect(f.verdict("md-5")).To(waitAs("Held"))
			Expect(f.starts()).To(BeEmpty())
		})
	})
})

var _ = Describe("Groups", func() {
	It("include a MachinePool, found by its owner where the label holds a hash", func() {
		f := newFleet().addPool("pool", 4)
		trigger(&f.MachinePools[0], anHourAgo)
		annotate(&f.MachinePools[0], rebootv1.MaxUnavailableAnnotation, "50%")
		f.machine("pool-1").Labels[clusterv1.MachinePoolNameLabel] = "hash_abc_z"
		f.machine("pool-1").OwnerReferences = []metav1.OwnerReference{{Kind: "MachinePool", Name: "pool", Controller: new(true)}}
		Expect(f.starts()).To(Equal(machines{"pool-1", "pool-2"}))
	})

	It("include a cluster's remaining Machines, as one", func() {
		f := newFleet().addMachines("a", 2, nil).addMachines("b", 2, nil)
		trigger(f.Cluster, anHourAgo)
		Expect(f.starts()).To(Equal(machines{"a-1"}))
		f.limit("75%")
		Expect(f.starts()).To(Equal(machines{"a-1", "a-2", "b-1"}))
	})

	It("go one at a time", func() {
		f := newFleet().addDeployment("a", 2).addDeployment("b", 2)
		trigger(f.Cluster, anHourAgo)
		f.limit("100%")
		Expect(f.starts()).To(Equal(machines{"a-1", "a-2"}))
		f.underWay("b-2", rebootv1.PhaseDraining)
		Expect(f.starts()).To(Equal(machines{"b-1"}))
		Expect(f.verdict("a-1")).To(waitAs("BudgetExhausted", "b-2"))
	})

	It("do not count each other's sick", func() {
		f := newFleet().addDeployment("a", 2).addDeployment("b", 2)
		f.sicken("a-1")
		f.request("b-1")
		Expect(f.starts()).To(Equal(machines{"b-1"}))
	})
})

var _ = Describe("The control plane", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addControlPlane(3).addDeployment("md", 3)
		f.limit("100%")
	})

	It("goes one Machine at a time, whatever the limit or override", func() {
		f.request("cp-1", rebootv1.OverrideBudget)
		f.request("cp-2", rebootv1.OverrideBudget)
		Expect(f.starts()).To(Equal(machines{"cp-1"}))
		Expect(f.verdict("cp-2")).To(waitAs("ControlPlaneUnsafe", "cp-1"))
	})

	It("confirms neither of two grants that raced", func() {
		f.grant("cp-1")
		f.grant("cp-2")
		Expect(f.starts()).To(BeEmpty())
	})

	It("lets only its one sick Machine go", func() {
		trigger(f.ControlPlane, anHourAgo)
		f.sicken("cp-3")
		Expect(f.starts()).To(Equal(machines{"cp-3"}))
	})

	DescribeTable("needs a quorum without the Machine", func(size int, outcome admission.Outcome) {
		f = newFleet().addControlPlane(size)
		f.request("cp-1", rebootv1.OverrideBudget)
		Expect(f.verdict("cp-1")).To(be(outcome))
	}, EntryDescription("of %d: %s"), Entry(nil, 1, admission.Wait), Entry(nil, 2, admission.Wait), Entry(nil, 3, admission.Start), Entry(nil, 5, admission.Start))

	It("stops a reboot that has started if one of its Machines goes missing", func() {
		record := f.underWay("cp-1", rebootv1.PhaseDraining)
		f.Cluster.Status.ControlPlane.DesiredReplicas = new(int32(5))
		Expect(admission.Recheck(f.Objects, record, now).Obstacle.Reason).To(Equal("ControlPlaneUnsafe"))
	})

	It("waits if its annotations cannot be read", func() {
		f.request("cp-1")
		f.ControlPlane, f.ControlPlaneError = nil, "forbidden"
		Expect(f.verdict("cp-1")).To(waitAs("InvalidPolicy", "forbidden"))
	})

	DescribeTable("keeps workers waiting", func(phase rebootv1.Phase) {
		f.underWay("cp-1", phase)
		f.request("md-1")
		Expect(f.verdict("md-1")).To(waitAs("BudgetExhausted", "cp-1"))
	}, EntryDescription("while %s"), Entry(nil, rebootv1.PhasePreparing), Entry(nil, rebootv1.PhaseFailed))

	It("does not start together with workers", func() {
		trigger(f.Cluster, anHourAgo)
		Expect(f.starts()).To(Equal(machines{"cp-1"}))
	})

	It("stops new workers once it waits only for them, wherever it is in the queue", func() {
		f.underWay("md-1", rebootv1.PhaseRebooting)
		f.request("md-2")
		f.request("cp-1")
		Expect(f.starts()).To(BeEmpty())
		Expect(f.verdict("cp-1")).To(waitAs("BudgetExhausted", "md-1"))
		Expect(f.verdict("md-2")).To(waitAs("BudgetExhausted", "control-plane"))
	})

	It("stops no worker while it waits for something else", func() {
		f.underWay("md-1", rebootv1.PhaseRebooting)
		f.request("cp-1")
		f.request("md-2")
		annotate(f.ControlPlane, rebootv1.WindowAnnotation, "Sun")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
	})

	It("is not held up by a Failed worker", func() {
		f.underWay("md-1", rebootv1.PhaseFailed)
		f.request("cp-1")
		Expect(f.starts()).To(Equal(machines{"cp-1"}))
	})
})
