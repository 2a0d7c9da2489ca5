package admission_test

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func app(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// pod adds a Ready pod in the namespace shop.
func (f *fleet) pod(node, name string) *corev1.Pod {
	n := len(f.Observed.Pods)
	f.Observed.Pods = append(f.Observed.Pods, corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-" + strconv.Itoa(n), Labels: app(name).MatchLabels},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	})
	return &f.Observed.Pods[n]
}

// disruptionBudget adds one for an app, and a pod of it on each of some nodes.
func (f *fleet) disruptionBudget(name string, allowed int32, nodes ...string) {
	f.Observed.Budgets = append(f.Observed.Budgets, policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: app(name)},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
	for _, node := range nodes {
		f.pod(node, name)
	}
}

// observe notes that the gates of the last policy were checked.
func (f *fleet) observe(closed string) {
	last := &f.Policies[len(f.Policies)-1]
	f.Observed.Policies = map[string]admission.PolicyObservation{last.Name: {Version: admission.PolicyVersion(last), Closed: closed}}
}

var _ = Describe("What only the workload cluster knows", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		trigger(f.Cluster, anHourAgo)
	})

	for kind, gates := range map[string]rebootv1.Gates{
		"pods":       {Pods: []rebootv1.PodGate{{Selector: *app("backup")}}},
		"prometheus": {Prometheus: []rebootv1.PrometheusGate{{Name: "alerts"}}},
		"resources":  {Resources: []rebootv1.ResourceGate{{Name: "ceph"}}},
	} {
		Describe("a "+kind+" gate", func() {
			BeforeEach(func() { f.policy(spec{Gates: &gates}) })

			It("is closed until it has been checked, and again once its policy has changed", func() {
				Expect(f.verdict("md-1")).To(And(waitAs("GateClosed", "policy-1"), HaveField("Provisional", true)))
				Expect(f.decide().Needs.Policies).To(HaveLen(1))
				f.observe("")
				Expect(f.starts()).To(Equal(machines{"md-1"}))
				f.Policies[0].Generation++
				Expect(f.starts()).To(BeEmpty())
			})

			It("says what closed it, and stops nothing that has started", func() {
				f.observe("no answer came in time")
				Expect(f.verdict("md-1")).To(And(waitAs("GateClosed", "no answer came in time"), HaveField("Provisional", false)))
				Expect(admission.Recheck(f.Objects, f.underWay("md-1", rebootv1.PhaseDraining), now).Obstacle).To(BeZero())
			})

			It("is set aside by an override, for that request alone", func() {
				f.observe("closed")
				f.request("md-3", rebootv1.OverrideGates)
				Expect(f.starts()).To(Equal(machines{"md-3"}))
			})

			It("is not asked outside the window", func() {
				f.Policies[0].Spec.Windows = []string{"Sun"}
				Expect(f.decide().Needs.Any()).To(BeFalse())
			})

			It("is listed as not checked in a plan from files", func() {
				f.AllNodes = false
				Expect(f.verdict("md-1")).To(And(be(admission.Start), HaveField("NotChecked", ConsistOf(HavePrefix(kind)))))
			})
		})
	}

	Describe("a protected pod", func() {
		protect := func(first *rebootv1.CordonFirst) {
			f.policy(spec{Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{{Selector: *app("backup"), CordonFirst: first}}}})
			f.observe("")
			f.pod("md-1", "backup")
		}

		It("has its node passed over, until it has finished", func() {
			protect(nil)
			Expect(f.starts()).To(Equal(machines{"md-2"}))
			Expect(f.verdict("md-1")).To(waitAs("GateClosed", "shop/backup-0"))
			f.Observed.Pods[0].Status.Phase = corev1.PodSucceeded
			Expect(f.starts()).To(Equal(machines{"md-1"}))
		})

		It("is judged from files that hold the pods", func() {
			protect(nil)
			f.AllNodes, f.Observed.AllPods, f.Observed.Policies = false, true, nil
			Expect(f.verdict("md-1")).To(And(waitAs("GateClosed"), HaveField("NotChecked", BeEmpty())))
		})

		It("does not have its node cordoned for a reboot that would fit in no window", func() {
			protect(&rebootv1.CordonFirst{})
			f.took(40)
			f.Policies[0].Spec.Windows = []string{"09:00-11:00"}
			Expect(f.starts()).To(Equal(machines{"md-1"}))
			f.Policies[0].Spec.Windows = []string{"10:30-11:00"}
			Expect(f.verdict("md-1")).To(waitAs("OutsideWindow", "no window is long enough"))
		})

		It("lets its node take a slot under cordonFirst, after the idle ones", func() {
			protect(&rebootv1.CordonFirst{})
			Expect(f.starts()).To(Equal(machines{"md-2"}))
			f.limit("3")
			Expect(f.starts()).To(HaveLen(3))
		})
	})

	DescribeTable("disruption budgets start", func(limit string, arrange func(), want ...string) {
		f.limit(limit)
		arrange()
		Expect(f.starts()).To(HaveExactElements(want))
	},
		Entry("first what drains freely", "1", func() { f.disruptionBudget("db", 0, "md-1"); f.disruptionBudget("web", 1, "md-2", "md-2") }, "md-3"),
		Entry("then what drains in steps", "2", func() { f.disruptionBudget("db", 0, "md-1"); f.disruptionBudget("web", 1, "md-2", "md-2") }, "md-2", "md-3"),
		Entry("a node whose budget is at zero", "3", func() { f.disruptionBudget("db", 0, "md-1") }, "md-1", "md-2", "md-3"),
		Entry("only one of two such nodes", "3", func() { f.disruptionBudget("db", 0, "md-1", "md-2") }, "md-1", "md-3"),
		Entry("only one of two that need the last disruption", "3", func() { f.disruptionBudget("web", 1, "md-1", "md-2") }, "md-1", "md-3"),
		Entry("as many as are allowed", "3", func() { f.disruptionBudget("web", 2, "md-1", "md-2", "md-3") }, "md-1", "md-2"),
		Entry("none beside a reboot that has used the last", "3", func() {
			f.disruptionBudget("web", 0, "md-2")
			stored.Progress{Attempt: stored.Attempt{Budgets: []string{"shop/web"}}}.WriteTo(f.underWay("md-1", rebootv1.PhaseRebooting))
		}, "md-3"),
		Entry("one beside a Failed reboot", "3", func() {
			f.disruptionBudget("web", 1, "md-1", "md-2")
			f.underWay("md-1", rebootv1.PhaseFailed)
		}, "md-2", "md-3"),
		Entry("all whose pods are not evicted, or are in another namespace", "3", func() {
			f.disruptionBudget("web", 1, "md-1")
			f.pod("md-2", "web").OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
			f.pod("md-3", "web").Namespace = "other"
		}, "md-1", "md-2", "md-3"),
		Entry("none if they cannot be read", "3", func() { f.Observed.BudgetsError = "forbidden" }),
		Entry("all if the drain is skipped", "3", func() {
			f.Observed.BudgetsError = "forbidden"
			f.policy(spec{Drain: &rebootv1.Drain{Skip: new(true)}})
		}, "md-1", "md-2", "md-3"),
	)

	It("a contested disruption budget is named", func() {
		f.limit("3")
		f.disruptionBudget("web", 1, "md-1", "md-2")
		Expect(f.verdict("md-2")).To(waitAs("DrainBlocked", "shop/web"))
	})
})

var _ = It("Disruption budgets are worth observing only while a request has a slot", func() {
	f := newFleet().addDeployment("a", 2).addDeployment("b", 2)
	trigger(f.Cluster, anHourAgo)
	Expect(f.decide().Needs.Budgets).To(BeTrue())
	record := f.grant("a-1")
	Expect(f.decide().Needs.Budgets).To(BeTrue())
	record.Labels = map[string]string{rebootv1.PhaseLabel: string(rebootv1.PhaseDraining)}
	Expect(f.decide().Needs.Budgets).To(BeFalse())
})
