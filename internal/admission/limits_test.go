package admission_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

func (f *fleet) clusterLimit(text string) {
	f.policy(spec{MaxUnavailablePerCluster: new(intstr.Parse(text))})
}

// racks puts the Nodes into racks in turn, and allows one at a time.
func (f *fleet) racks(names ...string) {
	f.policy(spec{OneDomainAtATime: &rebootv1.Domain{NodeLabel: "rack"}})
	for i := range f.Nodes {
		f.Nodes[i].Labels = map[string]string{"rack": names[i%len(names)]}
	}
}

func inGroup(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"group": name}}
}

// begin puts under way all that may start.
func (f *fleet) begin() machines {
	starts := f.starts()
	for _, name := range starts {
		f.underWay(name, rebootv1.PhaseDraining)
	}
	return starts
}

// rebootAll finishes all that is asked for, one by one, and looks before and after each.
func (f *fleet) rebootAll(look func()) {
	for busy := f.begin(); len(busy) > 0; busy = append(busy[1:], f.begin()...) {
		look()
		f.finish(busy[0])
		look()
	}
}

// messagesOf reboots all that is asked for, and returns each change of what a Machine is told meanwhile.
func (f *fleet) messagesOf(machine string) []string {
	var messages []string
	f.rebootAll(func() {
		if v := f.verdict(machine); v.Outcome == admission.Wait {
			messages = append(messages, v.Message)
		}
	})
	return slices.Compact(messages)
}

var _ = Describe("maxUnavailablePerCluster", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("a", 4).addPool("b", 4).addMachines("c", 2, nil)
		f.limit("2")
		trigger(f.Cluster, anHourAgo)
	})

	DescribeTable("lets groups go together, each within its own limit", func(arrange func(), want ...string) {
		arrange()
		Expect(f.starts()).To(HaveExactElements(want))
	},
		Entry("only if it is given", func() {}, "a-1", "a-2"),
		Entry("up to a count", func() { f.clusterLimit("5") }, "a-1", "a-2", "b-1", "b-2", "c-1"),
		Entry("up to a percentage of all Machines, rounded down", func() { f.clusterLimit("39%") }, "a-1", "a-2", "b-1"),
		Entry("which is at least 1", func() { f.clusterLimit("1%") }, "a-1"),
		Entry("up to the smallest", func() { f.clusterLimit("5"); f.clusterLimit("3") }, "a-1", "a-2", "b-1"),
		Entry("and none at 0", func() { f.clusterLimit("0") }),
		Entry("less those that are down for other causes", func() { f.clusterLimit("3"); f.loseNode("c-2") }, "a-1", "a-2"),
		Entry("less a Failed one", func() { f.clusterLimit("3"); f.underWay("c-2", rebootv1.PhaseFailed) }, "a-1", "a-2"),
		Entry("less those that a group lacks", func() { f.clusterLimit("3"); f.MachinePools[0].Spec.Replicas = new(int32(6)) }, "a-1"),
		Entry("and a sick one, which takes nothing more", func() { f.clusterLimit("1"); f.sicken("b-3") }, "b-3"),
		Entry("but no group that the policy leaves out", func() {
			f.policy(spec{MaxUnavailablePerCluster: new(intstr.Parse("9")), MachineSelector: inGroup("a")})
		}, "a-1", "a-2"),
		Entry("and never workers beside the control plane", func() { f.clusterLimit("9"); f.addControlPlane(3) }, "cp-1"),
	)

	It("counts a MachineDeployment that has no Machine left, unless it is being deleted", func() {
		f.clusterLimit("1")
		f.addDeployment("empty", 0)
		Expect(f.starts()).To(HaveLen(1))
		f.MachineDeployments[1].Spec.Replicas = new(int32(1))
		Expect(f.verdict("a-1")).To(waitAs("BudgetExhausted", "maxUnavailablePerCluster is 1", "have no Machine: empty"))
		f.MachineDeployments[1].DeletionTimestamp = &metav1.Time{Time: anHourAgo}
		Expect(f.starts()).To(HaveLen(1))
	})

	It("names its policy and the sick", func() {
		f.clusterLimit("1")
		f.loseNode("c-2")
		Expect(f.verdict("a-1")).To(waitAs("BudgetExhausted", "maxUnavailablePerCluster is 1", "policy-2", "c-2 (no Node)"))
	})

	It("tells a Machine the same while groups take turns", func() {
		f.limit("1")
		f.clusterLimit("2")
		Expect(f.messagesOf("b-4")).To(ConsistOf(ContainSubstring("maxUnavailablePerCluster")))
	})
})

var _ = Describe("oneDomainAtATime", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 6)
		f.limit("100%")
		f.racks("odd", "even")
		trigger(f.Cluster, anHourAgo)
	})

	DescribeTable("starts", func(arrange func(), want ...string) {
		arrange()
		Expect(f.starts()).To(HaveExactElements(want))
	},
		Entry("one domain", func() {}, "md-1", "md-3", "md-5"),
		Entry("the domain under way", func() { f.underWay("md-4", rebootv1.PhaseRebooting) }, "md-2", "md-6"),
		Entry("the domain of a Failed reboot", func() { f.underWay("md-4", rebootv1.PhaseFailed) }, "md-2", "md-6"),
		Entry("the domain with a sick node", func() { f.sicken("md-4") }, "md-2", "md-4", "md-6"),
		Entry("none while two have one", func() { f.sicken("md-3"); f.sicken("md-4") }),
		Entry("no node without a domain", func() { f.node("md-1").Labels = nil }, "md-2", "md-4", "md-6"),
		Entry("none while a sick node may be in any", func() { f.node("md-1").Labels = nil; f.sicken("md-1") }),
		Entry("within the group's limit", func() { f.limit("2") }, "md-1", "md-3"),
		Entry("one domain across groups", func() {
			f.addPool("pool", 2).clusterLimit("100%")
			f.racks("odd", "even")
		}, "md-1", "md-3", "md-5", "pool-1"),
		Entry("by failure domain, if it names no label", func() {
			f.Policies[1].Spec.OneDomainAtATime = &rebootv1.Domain{}
			f.machine("md-2").Spec.FailureDomain, f.machine("md-3").Status.FailureDomain, f.machine("md-4").Spec.FailureDomain = "x", "x", "y"
		}, "md-2", "md-3"),
	)

	It("says what is missing, and who is sick", func() {
		f.node("md-1").Labels = nil
		f.node("md-2").Status.Conditions[0].Status = "False"
		Expect(f.verdict("md-1")).To(waitAs("BudgetExhausted", "no label rack"))
		Expect(f.verdict("md-3")).To(waitAs("BudgetExhausted", "md-2 (Node not Ready)"))
	})

	It("is listed as not checked without Nodes", func() {
		f.withoutNodes()
		Expect(f.verdict("md-1").NotChecked).To(ConsistOf(ContainSubstring("oneDomainAtATime")))
	})

	It("tells a Machine the same while another domain has its turn", func() {
		f.limit("2")
		Expect(f.messagesOf("md-2")).To(ConsistOf(ContainSubstring("one domain at a time")))
	})

	It("does not hold workers back for a control-plane Machine that could not go anyway", func() {
		f.addControlPlane(3).underWay("md-1", rebootv1.PhaseRebooting)
		Expect(f.starts()).To(Equal(machines{"md-3", "md-5"}))
	})
})

var _ = Describe("A control plane's health", func() {
	DescribeTable("includes each condition that its provider reports", func(kind string, status metav1.ConditionStatus) {
		f := newFleet().addControlPlane(3)
		f.request("cp-1", rebootv1.OverrideBudget, rebootv1.OverrideGates)
		f.condition("cp-1", kind, status)
		f.condition("cp-2", kind, "True")
		Expect(f.verdict("cp-1")).To(be(admission.Start))
		f.condition("cp-2", kind, status)
		Expect(f.verdict("cp-1")).To(waitAs("ControlPlaneUnsafe", "cp-2", kind))
		Expect(admission.Recheck(f.Objects, &f.Reboots[0], now).Obstacle.Reason).To(Equal("ControlPlaneUnsafe"))
	}, EntryDescription("%s=%s"),
		Entry(nil, "EtcdMemberHealthy", metav1.ConditionFalse), Entry(nil, "EtcdMemberHealthy", metav1.ConditionUnknown),
		Entry(nil, "EtcdPodHealthy", metav1.ConditionFalse), Entry(nil, "APIServerPodHealthy", metav1.ConditionFalse),
		Entry(nil, "ControllerManagerPodHealthy", metav1.ConditionFalse), Entry(nil, "SchedulerPodHealthy", metav1.ConditionFalse))

	DescribeTable("allows an outage only as a policy says", func(size, workers int, s spec, lacks string) {
		f := newFleet().addControlPlane(size).addMachines("w", workers, nil)
		f.policy(s)
		f.request("cp-1")
		if lacks == "" {
			Expect(f.verdict("cp-1")).To(be(admission.Start))
		} else {
			Expect(f.verdict("cp-1")).To(waitAs("ControlPlaneUnsafe", lacks))
		}
	},
		Entry("one member", 1, 1, spec{}, "allowControlPlaneOutage"),
		Entry("two members", 2, 1, spec{AllowControlPlaneOutage: new(false)}, "allowControlPlaneOutage"),
		Entry("one member, allowed", 1, 1, spec{AllowControlPlaneOutage: new(true)}, ""),
		Entry("two members, allowed", 2, 0, spec{AllowControlPlaneOutage: new(true)}, ""),
		Entry("the only node", 1, 0, spec{AllowControlPlaneOutage: new(true)}, "drain.skip"),
		Entry("the only node, undrained", 1, 0, spec{AllowControlPlaneOutage: new(true), Drain: &rebootv1.Drain{Skip: new(true)}}, ""),
	)

	It("is needed of the other member even where an outage is allowed", func() {
		f := newFleet().addControlPlane(2)
		f.policy(spec{AllowControlPlaneOutage: new(true)})
		f.request("cp-1")
		f.condition("cp-2", clusterv1.MachineAvailableCondition, "False")
		Expect(f.verdict("cp-1")).To(waitAs("ControlPlaneUnsafe", "cp-2"))
	})
})
