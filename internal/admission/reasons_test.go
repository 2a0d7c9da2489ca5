package admission_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// obstacle puts one reason in the way of cp-1's request. Lasting ones also stop a reboot that has started.
type obstacle struct {
	reason  string
	lasting bool
	raise   func(*fleet)
}

func editProgress(f *fleet, edit func(*stored.Progress)) {
	progress, err := stored.ProgressOf(&f.Reboots[0])
	Expect(err).NotTo(HaveOccurred())
	edit(&progress)
	progress.WriteTo(&f.Reboots[0])
}

func backOff(reason string) func(*fleet) {
	return func(f *fleet) {
		editProgress(f, func(p *stored.Progress) {
			if p.Cause.Reason == "" {
				p.Cause, p.NotBefore = stored.Cause{Reason: reason, Message: "It was undone"}, now.Add(time.Minute)
			}
		})
	}
}

// obstacles are in order of precedence.
var obstacles = []obstacle{
	{"Paused", true, func(f *fleet) { f.policy(spec{Paused: true}) }},
	{"Held", true, func(f *fleet) { annotate(f.Cluster, rebootv1.HoldAnnotation, "") }},
	{"InvalidPolicy", true, func(f *fleet) { f.limit("many") }},
	{"PolicyRemoved", true, func(f *fleet) { editProgress(f, func(p *stored.Progress) { p.Policies = []string{"gone"} }) }},
	{"ClusterUnreachable", false, func(f *fleet) { f.Unreachable = true }},
	{"MachineNotReady", true, func(f *fleet) { f.node("cp-1").Status.Conditions[0].Status = "Unknown" }},
	{"MethodUnavailable", true, func(f *fleet) { f.node("cp-1").Status.NodeInfo.OperatingSystem = "windows" }},
	{"TooManyFailures", false, backOff("TooManyFailures")},
	{"Frozen", true, func(f *fleet) { f.freeze(anHourAgo, now.Add(time.Hour)) }},
	{"OutsideWindow", true, func(f *fleet) { f.policy(spec{Windows: []string{"Sun"}}) }},
	{"RolloutInProgress", false, func(f *fleet) { f.condition("cp-3", clusterv1.MachineUpToDateCondition, "False") }},
	{"ControlPlaneUnsafe", true, func(f *fleet) { f.sicken("cp-2") }},
	{"GateClosed", false, func(f *fleet) { f.closeGate("cp-3") }},
	{"DrainBlocked", false, backOff("DrainBlocked")},
	{"BudgetExhausted", false, func(f *fleet) { f.limit("0") }},
}

var _ = Describe("The reason to wait", func() {
	It("has a case for each that the API names", func() {
		reasons := make([]string, len(obstacles))
		for i, o := range obstacles {
			reasons[i] = o.reason
		}
		Expect(rebootv1.WaitReasons()).To(Equal(reasons))
	})

	for i, first := range obstacles {
		It("is "+first.reason+", alone and before each that follows", func() {
			for _, second := range obstacles[i:] {
				f := newFleet().addControlPlane(3)
				f.request("cp-1")
				Expect(f.verdict("cp-1")).To(be(admission.Start))
				first.raise(f)
				second.raise(f)
				Expect(f.verdict("cp-1")).To(waitAs(first.reason), "with %s", second.reason)
				Expect(f.verdict("cp-1").Message).NotTo(BeEmpty())
			}
		})

		It(fmt.Sprintf("%s stays the reason once a reboot has started: %t", first.reason, first.lasting), func() {
			f := newFleet().addControlPlane(3)
			record := f.underWay("cp-1", rebootv1.PhaseDraining)
			first.raise(f)
			// A rollout may take another member of the control plane at any moment.
			want := map[string]string{"RolloutInProgress": "ControlPlaneUnsafe"}[first.reason]
			if first.lasting {
				want = first.reason
			}
			Expect(admission.Recheck(f.Objects, record, now).Obstacle.Reason).To(Equal(want))
		})

		It(first.reason+" is set aside by its own override and no other", func() {
			lifts := map[rebootv1.Override]string{"Window": "OutsideWindow", "Freeze": "Frozen", "Gates": "GateClosed", "Budget": "BudgetExhausted"}
			for override, lifted := range lifts {
				f := newFleet().addControlPlane(3)
				f.request("cp-1", override)
				first.raise(f)
				if lifted == first.reason {
					Expect(f.verdict("cp-1")).To(be(admission.Start))
				} else {
					Expect(f.verdict("cp-1")).To(waitAs(first.reason), "with override %s", override)
				}
			}
		})
	}
})

var _ = Describe("A worker's request", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.request("md-1")
	})
	onMachine := func(key, value string) func() { return func() { annotate(f.machine("md-1"), key, value) } }
	onDeployment := func(key, value string) func() { return func() { annotate(f.md(), key, value) } }
	reports := func(kind string) func() {
		return func() { f.md().Status.Conditions = []metav1.Condition{{Type: kind, Status: "True"}} }
	}
	providerID := func(id string) func() {
		return func() { f.machine("md-1").Spec.ProviderID, f.node("md-1").Spec.ProviderID = id, id }
	}
	outdate := func() { f.condition("md-2", clusterv1.MachineUpToDateCondition, "False") }

	DescribeTable("waits", func(arrange func(), reason, words string) {
		arrange()
		Expect(f.verdict("md-1")).To(waitAs(reason, words))
	},
		Entry("for a paused Cluster", func() { f.Cluster.Spec.Paused = new(true) }, "Paused", "Cluster demo"),
		Entry("for a paused Machine", onMachine(clusterv1.PausedAnnotation, ""), "Paused", "Machine"),
		Entry("for a hold, shown on one line", onMachine(rebootv1.HoldAnnotation, "disk\r\nswap"), "Held", "disk swap"),
		Entry("for a hold that says false", onMachine(rebootv1.HoldAnnotation, "false"), "Held", "false"),
		Entry("for a hold on its MachineDeployment", onDeployment(rebootv1.HoldAnnotation, ""), "Held", "MachineDeployment md"),
		Entry("for a hold on its Node", func() { annotate(f.node("md-1"), rebootv1.HoldAnnotation, "") }, "Held", "Node"),
		Entry("for an empty window", onDeployment(rebootv1.WindowAnnotation, ""), "InvalidPolicy", rebootv1.WindowAnnotation),
		Entry("for an unknown zone", onMachine(rebootv1.WindowAnnotation, "Mon Mars/Olympus"), "InvalidPolicy", "Mars/Olympus"),
		Entry("for an unreadable limit", onDeployment(rebootv1.MaxUnavailableAnnotation, "-1"), "InvalidPolicy", rebootv1.MaxUnavailableAnnotation),
		Entry("for damaged progress", func() { annotate(&f.Reboots[0], rebootv1.ProgressAnnotation, "{") }, "InvalidPolicy", "request-1"),
		Entry("for a policy that stops selecting it", func() {
			f.policy(spec{MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "md-2"}}})
			stored.Progress{Policies: []string{"policy-1"}}.WriteTo(&f.Reboots[0])
		}, "PolicyRemoved", "policy-1"),
		Entry("without a Node", func() { f.loseNode("md-1") }, "MachineNotReady", "no Node"),
		Entry("without a boot ID", func() { f.node("md-1").Status.NodeInfo.BootID = "" }, "MachineNotReady", "boot ID"),
		Entry("while it is deleted", func() { f.machine("md-1").DeletionTimestamp = new(metav1.NewTime(now)) }, "MachineNotReady", "deleted"),
		Entry("while its Cluster is deleted", func() { f.Cluster.DeletionTimestamp = new(metav1.NewTime(now)) }, "MachineNotReady", "deleted"),
		Entry("while it is remediated", onMachine(clusterv1.RemediateMachineAnnotation, ""), "MachineNotReady", "remediation"),
		Entry("on its own word that the Node is not Ready, if Nodes are not given", func() {
			f.withoutNodes()
			f.condition("md-1", clusterv1.MachineNodeReadyCondition, "Unknown")
		}, "MachineNotReady", "not Ready"),
		Entry("on a node labelled as Windows", func() { f.node("md-1").Labels = map[string]string{corev1.LabelOSStable: "windows"} }, "MethodUnavailable", "windows"),
		Entry("on a node of kind", providerID("kind://docker/demo/md-1"), "MethodUnavailable", "container"),
		Entry("on a node of the Docker provider", providerID("docker:////md-1"), "MethodUnavailable", "container"),
		Entry("for good once it has given up", func() {
			stored.Progress{GaveUp: true, NotBefore: longAgo, Cause: stored.Cause{Reason: "TooManyFailures", Message: "3 attempts"}}.WriteTo(&f.Reboots[0])
		}, "TooManyFailures", "3 attempts"),
		Entry("in a freeze", func() { f.freeze(now, now.Add(time.Hour)) }, "Frozen", "2027-03-01T11:30:00Z: sale"),
		Entry("for the next window", onDeployment(rebootv1.WindowAnnotation, "22:00-04:00 Europe/Berlin"), "OutsideWindow", "2027-03-01T21:00:00Z"),
		Entry("at the instant that the window ends", onMachine(rebootv1.WindowAnnotation, "09:00-10:30"), "OutsideWindow", "2027-03-02T09:00:00Z"),
		Entry("for a rollout", reports(clusterv1.RollingOutCondition), "RolloutInProgress", "MachineDeployment md"),
		Entry("while a sibling is to be replaced", outdate, "RolloutInProgress", "replaced"),
		Entry("for an update in place", func() { f.condition("md-2", clusterv1.MachineUpdatingCondition, "True") }, "RolloutInProgress", "updated"),
		Entry("for a scale-up", func() { f.md().Spec.Replicas = new(int32(4)) }, "RolloutInProgress", "4"),
		Entry("for a scale-down", func() { f.md().Spec.Replicas = new(int32(2)) }, "RolloutInProgress", "2"),
		Entry("while scaling is reported", reports(clusterv1.ScalingDownCondition), "RolloutInProgress", "removed"),
		Entry("for an edit that Cluster API has not seen", func() { f.md().Generation, f.md().Status.ObservedGeneration = 2, 1 }, "RolloutInProgress", "change"),
	)

	DescribeTable("starts", func(arrange func()) {
		arrange()
		Expect(f.verdict("md-1")).To(be(admission.Start))
	},
		Entry("without any policy", func() {}),
		Entry("without Nodes among the objects", func() { f.withoutNodes() }),
		Entry("on a sick Machine, which it may cure", func() { f.sicken("md-1") }),
		Entry("at the instant that the window opens", onMachine(rebootv1.WindowAnnotation, "10:30-11:00")),
		Entry("at the instant that a freeze ends", func() { f.freeze(longAgo, now) }),
		Entry("at the instant that its back-off ends", func() { stored.Progress{NotBefore: now}.WriteTo(&f.Reboots[0]) }),
		Entry("beside a held sibling", func() { annotate(f.machine("md-2"), rebootv1.HoldAnnotation, "") }),
		Entry("beside a paused policy for other Clusters", func() {
			f.policy(spec{Paused: true, ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}})
		}),
		Entry("beside another group's rollout", func() {
			f.addDeployment("other", 1).condition("other-1", clusterv1.MachineUpToDateCondition, "False")
		}),
		Entry("if RollingOut stays True under OnDelete", func() {
			f.md().Spec.Rollout.Strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
			reports(clusterv1.RollingOutCondition)()
			outdate()
		}),
		Entry("if RollingOut stays True in a paused rollout", func() {
			f.md().Spec.Paused = new(true)
			reports(clusterv1.RollingOutCondition)()
			outdate()
		}),
		Entry("if RollingOut stays True over the spelling of a kubelet's version", func() {
			f.machine("md-2").Spec.Version, f.machine("md-2").Status.NodeInfo.KubeletVersion = "v1.34.3", "v1.34.3+vendor"
			f.condition("md-2", clusterv1.MachineUpToDateCondition, "False").Reason = clusterv1.MachineUpToDateUpdatingReason
			reports(clusterv1.RollingOutCondition)()
		}),
		Entry("if a person asks again after its policy was removed", func() {
			stored.Progress{Policies: []string{"gone"}}.WriteTo(&f.Reboots[0])
			f.request("md-1")
		}),
	)

	DescribeTable("wakes admission when time alone changes the answer", func(arrange func(), in time.Duration) {
		Expect(f.decide().WakeAt).To(BeZero())
		arrange()
		Expect(f.decide().WakeAt).To(BeTemporally("==", now.Add(in)))
	},
		Entry("a window opens", onDeployment(rebootv1.WindowAnnotation, "12:30-13:00"), 2*time.Hour),
		Entry("a window closes", onDeployment(rebootv1.WindowAnnotation, "10:00-11:00"), 30*time.Minute),
		Entry("a freeze begins", func() { f.freeze(now.Add(time.Hour), now.Add(2*time.Hour)) }, time.Hour),
		Entry("a freeze ends outside the window", func() {
			f.freeze(longAgo, now.Add(time.Hour))
			f.policy(spec{Windows: []string{"Sun"}})
		}, time.Hour),
		Entry("a back-off ends", func() { backOff("DrainBlocked")(f) }, time.Minute),
		Entry("a trigger passes", func() { trigger(f.machine("md-2"), now.Add(time.Hour)) }, time.Hour),
	)

	It("says until when it waits", func() {
		f.policy(spec{Windows: []string{"Tue"}})
		Expect(f.verdict("md-1").Until).To(Equal(time.Date(2027, 3, 2, 0, 0, 0, 0, time.UTC)))
	})

	It("is cleared until its window ends, unless it overrides the window", func() {
		f.policy(spec{Windows: []string{"10:00-11:00"}})
		Expect(admission.Recheck(f.Objects, &f.Reboots[0], now).OpenUntil).To(Equal(now.Add(30 * time.Minute)))
		overriding := f.request("md-2", rebootv1.OverrideWindow)
		Expect(admission.Recheck(f.Objects, overriding, now).OpenUntil).To(BeZero())
	})

	It("is not cleared if its Machine does not exist", func() {
		Expect(admission.Recheck(f.Objects, f.request("gone"), now).Obstacle.Reason).To(Equal("MachineNotReady"))
	})
})
