package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = Describe("Condition gates", func() {
	var f *fleet
	var gates *rebootv1.Gates
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3).addDeployment("other", 1)
		f.request("md-1")
		gates = &rebootv1.Gates{
			UnhealthyNodeConditions:    []rebootv1.UnhealthyNodeCondition{{Type: "Recovering", Status: "True"}},
			UnhealthyMachineConditions: []rebootv1.UnhealthyMachineCondition{{Type: "Recovering", Status: "True"}},
		}
		f.policy(spec{Gates: gates})
	})

	for kind, set := range map[string]func(name, status string, since time.Time){
		"Node": func(name, status string, since time.Time) {
			f.node(name).Status.Conditions = append(f.node(name).Status.Conditions,
				corev1.NodeCondition{Type: "Recovering", Status: corev1.ConditionStatus(status), LastTransitionTime: metav1.NewTime(since)})
		},
		"Machine": func(name, status string, since time.Time) {
			f.condition(name, "Recovering", metav1.ConditionStatus(status)).LastTransitionTime = metav1.NewTime(since)
		},
	} {
		Describe("on a "+kind, func() {
			DescribeTable("close on a match in the group", func(name string, since time.Time) {
				set(name, "True", since)
				Expect(f.verdict("md-1")).To(waitAs("GateClosed", "policy-1", "Recovering=True on "+kind+" "+name))
			},
				Entry("on the Machine that would go", "md-1", now),
				Entry("on a sibling", "md-3", now),
				Entry("by a clock that is ahead", "md-3", now.Add(time.Hour)),
			)

			It("stay open on another status, or none", func() {
				set("md-2", "False", longAgo)
				set("md-3", "Unknown", longAgo)
				Expect(f.verdict("md-1")).To(be(admission.Start))
			})

			It("look at other groups only with scope Cluster", func() {
				set("other-1", "True", longAgo)
				Expect(f.verdict("md-1")).To(be(admission.Start))
				gates.Scope = rebootv1.GateScopeCluster
				Expect(f.verdict("md-1")).To(waitAs("GateClosed", "other-1"))
			})

			It("look at siblings that the policy does not select, and stop only those that it does", func() {
				f.Policies[0].Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "md-1"}}
				f.request("md-2")
				set("md-3", "True", longAgo)
				Expect(f.starts()).To(Equal(machines{"md-2"}))
			})

			It("close once the timeout has passed, and wake admission for that", func() {
				gates.UnhealthyNodeConditions[0].TimeoutSeconds, gates.UnhealthyMachineConditions[0].TimeoutSeconds = new(int32(60)), new(int32(60))
				set("md-2", "True", now.Add(-59*time.Second))
				Expect(f.verdict("md-1")).To(be(admission.Start))
				Expect(f.decide().WakeAt).To(Equal(now.Add(time.Second)))
				Expect(admission.Decide(f.Objects, now.Add(time.Second)).Verdicts[0]).To(waitAs("GateClosed"))
			})

			It("forgive letter case and spaces", func() {
				gates.UnhealthyNodeConditions[0].Type, gates.UnhealthyMachineConditions[0].Type = " recovering ", " recovering "
				set("md-2", "True", now)
				Expect(f.verdict("md-1")).To(waitAs("GateClosed"))
			})
		})
	}

	It("all hold, whatever the priority", func() {
		f.Policies[0].Spec.Priority = 9
		f.closeGate("md-2")
		Expect(f.verdict("md-1")).To(waitAs("GateClosed", "policy-2"))
	})

	It("are listed as not checked where the Nodes are not given", func() {
		Expect(f.verdict("md-1").NotChecked).To(BeEmpty())
		f.withoutNodes()
		Expect(f.verdict("md-1").NotChecked).To(ConsistOf(ContainSubstring("unhealthyNodeConditions")))
	})
})
