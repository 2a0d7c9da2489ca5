package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// failedAt counts failures against the MachineDeployment md.
func (f *fleet) failedAt(at time.Time, names ...string) {
	for _, name := range names {
		stored.AddFailure(f.Cluster, "MachineDeployment/md", stored.Failure{Machine: name, At: at})
	}
}

func acknowledge(object metav1.Object, at time.Time) {
	annotate(object, rebootv1.FailuresAcknowledgedAtAnnotation, at.Format(time.RFC3339))
}

// took adds finished reboots of md-2, the oldest first.
func (f *fleet) took(minutes ...int32) {
	for i, m := range minutes {
		finished := metav1.NewTime(longAgo.Add(time.Duration(i) * time.Hour))
		f.request("md-2").Status = rebootv1.MachineRebootStatus{Phase: "Succeeded", DurationSeconds: new(60 * m), FinishedAt: &finished}
	}
}

func (f *fleet) handOver(machine string) {
	f.condition(machine, clusterv1.MachineHealthCheckSucceededCondition, "False")
	f.condition(machine, clusterv1.MachineExternallyRemediatedCondition, "False")
}

func (f *fleet) remedy(machine string) {
	f.request(machine).Labels = map[string]string{rebootv1.TriggerLabel: rebootv1.TriggerRemediation}
}

var _ = Describe("What came before, and what is to come", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.request("md-1")
	})
	window := func(texts ...string) { f.policy(spec{Windows: texts}) }
	rolloutIn := func(d time.Duration) { f.md().Spec.Rollout.After = metav1.NewTime(now.Add(d)) }
	upToDateSince := func(at time.Time) {
		f.condition("md-1", clusterv1.MachineUpToDateCondition, "True").LastTransitionTime = metav1.NewTime(at)
	}
	upgrade := func() {
		m := f.machine("md-1")
		f.Cluster.Spec.Topology.Version, m.Spec.Version, m.Labels[clusterv1.ClusterTopologyOwnedLabel] = "v1.34.0", "v1.33.0", ""
	}

	DescribeTable("make a request wait", func(arrange func(), reason string, words ...string) {
		arrange()
		Expect(f.verdict("md-1")).To(waitAs(reason, words...))
	},
		Entry("after two failures, of Machines that are gone", func() { f.failedAt(anHourAgo, "x", "y") },
			"TooManyFailures", "x, y", rebootv1.FailuresAcknowledgedAtAnnotation+" on MachineDeployment md"),
		Entry("after the smallest maxFailures, whatever the priority", func() {
			f.policy(spec{MaxFailures: new(int32(1))})
			f.policy(spec{MaxFailures: new(int32(5)), Priority: 9})
			f.failedAt(anHourAgo, "x")
		}, "TooManyFailures"),
		Entry("after failures since the acknowledgement", func() { f.failedAt(anHourAgo, "x", "y"); acknowledge(f.md(), anHourAgo.Add(-time.Second)) }, "TooManyFailures"),
		Entry("until an acknowledgement's time has come", func() { f.failedAt(anHourAgo, "x", "y"); acknowledge(f.md(), now.Add(time.Minute)) }, "TooManyFailures"),
		Entry("for an unreadable acknowledgement", func() { annotate(f.md(), rebootv1.FailuresAcknowledgedAtAnnotation, "yes") },
			"InvalidPolicy", rebootv1.FailuresAcknowledgedAtAnnotation),
		Entry("for a damaged count", func() { annotate(f.Cluster, rebootv1.FailuresAnnotation, "[") }, "InvalidPolicy", rebootv1.FailuresAnnotation),

		Entry("if it would not fit in the rest of the window", func() { window("09:00-11:00"); f.took(40) }, "OutsideWindow", "40m", "2027-03-02T09:00:00Z"),
		Entry("if it would not fit before a freeze", func() { f.freeze(now.Add(time.Minute), now.Add(time.Hour)); f.took(40) }, "OutsideWindow", "2027-03-01T11:30:00Z"),
		Entry("for the first window that is long enough", func() { window("10:30-11:00", "Sat"); f.took(40) }, "OutsideWindow", "2027-03-06T00:00:00Z"),
		Entry("if it would fit in no window", func() { window("10:30-11:00"); f.took(40) }, "OutsideWindow", "no window is long enough"),

		Entry("on a Machine that is marked to be deleted", func() { annotate(f.machine("md-1"), clusterv1.DeleteMachineAnnotation, "") }, "RolloutInProgress", "deleted"),
		Entry("for an upgrade that has yet to reach its group", upgrade, "RolloutInProgress", "v1.34.0"),
		Entry("for a rollout that is due before it could be done", func() { rolloutIn(20 * time.Minute) }, "RolloutInProgress", "2027-03-01T10:50:00Z"),
		Entry("for a rollout that falls due at this moment", func() { rolloutIn(0) }, "RolloutInProgress", "due since 2027-03-01T10:30:00Z"),
		Entry("for a rollout that is overdue, and that Cluster API has not noticed", func() { rolloutIn(-time.Hour); upToDateSince(anHourAgo) },
			"RolloutInProgress", "due since 2027-03-01T09:30:00Z"),
		Entry("for an overdue rollout that has outdated the Machine", func() {
			rolloutIn(-time.Hour)
			f.condition("md-1", clusterv1.MachineUpToDateCondition, "False")
		}, "RolloutInProgress", "being replaced"),
		Entry("on a Machine that is to be replaced", func() { annotate(f.machine("md-1"), rebootv1.ReplaceAnnotation, "") }, "MachineNotReady"),
		Entry("on a Machine that is left to remediation", func() { f.handOver("md-1") }, "MachineNotReady"),
	)

	DescribeTable("let a request start", func(arrange func()) {
		arrange()
		Expect(f.verdict("md-1")).To(be(admission.Start))
	},
		Entry("after one failure", func() { f.failedAt(anHourAgo, "x") }),
		Entry("after fewer than maxFailures", func() { f.policy(spec{MaxFailures: new(int32(3))}); f.failedAt(anHourAgo, "x", "y") }),
		Entry("after another group's failures", func() {
			f.failedAt(anHourAgo, "x", "y")
			delete(f.machine("md-1").Labels, clusterv1.MachineDeploymentNameLabel)
		}),
		Entry("once failures are acknowledged on its MachineDeployment", func() { f.failedAt(anHourAgo, "x", "y"); acknowledge(f.md(), now) }),
		Entry("once they are acknowledged on the Cluster, in the same second", func() { f.failedAt(now.Add(time.Second/2), "x", "y"); acknowledge(f.Cluster, now) }),

		Entry("if it fits", func() { window("09:00-11:00"); f.took(29) }),
		Entry("if nothing says how long it takes", func() { window("09:00-10:31") }),
		Entry("despite one slow reboot", func() { window("09:00-11:00"); f.took(10, 10, 300) }),
		Entry("despite slow reboots that fast ones have followed", func() { window("09:00-11:00"); f.took(90, 90, 90, 90, 10, 10, 10) }),
		Entry("despite a slow reboot a year ago", func() {
			window("09:00-11:00")
			f.took(90)
			f.Reboots[1].Status.FinishedAt.Time = now.AddDate(-1, 0, 0)
		}),
		Entry("that overrides the window", func() { window("09:00-11:00"); f.took(40); f.Reboots[0].Spec.Override = []rebootv1.Override{"Window"} }),

		Entry("if its group's upgrade is put off", func() { upgrade(); annotate(f.md(), clusterv1.ClusterTopologyDeferUpgradeAnnotation, "") }),
		Entry("long before a rollout", func() { rolloutIn(24 * time.Hour) }),
		Entry("on a Machine that a rollout has made", func() { rolloutIn(-time.Hour); f.machine("md-1").CreationTimestamp = metav1.NewTime(anHourAgo) }),
		Entry("on a Machine that was adopted after a rollout's time", func() { rolloutIn(-2 * time.Hour); upToDateSince(anHourAgo) }),
		Entry("on a Machine that was updated in place after it, and whose kubelet never counts as up to date", func() {
			rolloutIn(-time.Hour)
			f.condition("md-1", clusterv1.MachineUpdatingCondition, "False")
			upToDate := f.condition("md-1", clusterv1.MachineUpToDateCondition, "False")
			upToDate.Reason, upToDate.LastTransitionTime = clusterv1.MachineUpToDateUpdatingReason, metav1.NewTime(longAgo)
		}),
		Entry("if an overdue rollout is paused", func() { rolloutIn(-time.Hour); f.md().Spec.Paused = new(true) }),
	)

	It("wake admission when a reboot stops fitting, and do not stop one that has started", func() {
		window("09:00-11:00")
		f.took(20)
		Expect(f.decide().WakeAt).To(Equal(now.Add(10 * time.Minute)))
		record := f.underWay("md-3", rebootv1.PhaseDraining)
		Expect(admission.Recheck(f.Objects, record, now.Add(29*time.Minute)).Obstacle).To(BeZero())
	})

	It("wake admission when an acknowledgement's time comes", func() {
		acknowledge(f.md(), now.Add(time.Minute))
		Expect(f.decide().WakeAt).To(BeTemporally("==", now.Add(time.Minute)))
	})

	It("keep a request for the next boot waiting until the reboot under way is over", func() {
		f.limit("100%")
		f.underWay("md-1", rebootv1.PhaseVerifying)
		f.node("md-1").Status.NodeInfo.BootID, f.Reboots[0].Spec.BootID = "boot-1", "boot-1"
		Expect(f.decide().Requests).To(ConsistOf(And(HaveField("Outcome", admission.Wait), HaveField("Reason", "BudgetExhausted"))))
	})
})

var _ = Describe("A remedy", func() {
	// Nothing that a planned reboot waits on binds it, apart from these.
	binding := map[string]bool{
		"Paused": true, "Held": true, "InvalidPolicy": true, "PolicyRemoved": true, "ClusterUnreachable": true,
		"MachineNotReady": true, "MethodUnavailable": true, "ControlPlaneUnsafe": true,
		// The Machine here is of the control plane.
		"RolloutInProgress": true,
	}
	for _, o := range obstacles {
		It("waits on "+o.reason+" only if that binds it", func() {
			f := newFleet().addControlPlane(3)
			f.handOver("cp-1")
			f.remedy("cp-1")
			o.raise(f)
			if progress, _ := stored.ProgressOf(&f.Reboots[0]); binding[o.reason] || !progress.NotBefore.IsZero() {
				Expect(f.verdict("cp-1")).To(waitAs(o.reason))
			} else {
				Expect(f.verdict("cp-1")).To(be(admission.Start))
			}
		})
	}

	It("starts on a worker whose group is scaling", func() {
		f := newFleet().addDeployment("md", 3)
		f.MachineDeployments[0].Spec.Replicas = new(int32(5))
		f.handOver("md-1")
		f.remedy("md-1")
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	It("starts in a stopped group, on a kubelet that says that it is not Ready", func() {
		f := newFleet().addDeployment("md", 3)
		f.failedAt(anHourAgo, "x", "y")
		f.handOver("md-1")
		f.remedy("md-1")
		f.node("md-1").Status.Conditions[0].Status = "False"
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	DescribeTable("gets nothing from its label alone", func(conditions ...string) {
		f := newFleet().addDeployment("md", 3)
		f.policy(spec{Windows: []string{"Sun"}})
		for _, kind := range conditions {
			f.condition("md-1", kind, "False")
		}
		f.remedy("md-1")
		Expect(f.starts()).To(BeEmpty())
		clearance := admission.Recheck(f.Objects, &f.Reboots[0], now)
		Expect(clearance).To(And(HaveField("Remedy", false), HaveField("Withdrawn", true), HaveField("Obstacle.Reason", Not(BeEmpty()))))
	},
		Entry("on a healthy Machine"),
		Entry("on one that has recovered", clusterv1.MachineExternallyRemediatedCondition),
		Entry("on one that is left to its owner", clusterv1.MachineHealthCheckSucceededCondition, clusterv1.MachineOwnerRemediatedCondition),
	)
})
