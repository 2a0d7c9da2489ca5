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

type (
	passSpec = rebootv1.RollingRebootSpec
	counts   = rebootv1.RollingCounts
)

var (
	passOrigin  = stored.Origin{Kind: rebootv1.TriggerRollingReboot, At: anHourAgo, Pass: "fix"}
	passStarted = now.Add(-30 * time.Minute)
)

// roll adds a running pass, by default over the whole Cluster.
func (f *fleet) roll(s passSpec) *rebootv1.RollingReboot {
	if s.BootedBefore = new(metav1.NewTime(passOrigin.At)); s.Target.Kind == "" {
		s.Target = rebootv1.RollingTarget{Kind: "Cluster", Name: "demo"}
	}
	f.Passes = []rebootv1.RollingReboot{{ObjectMeta: metav1.ObjectMeta{Name: passOrigin.Pass, Labels: map[string]string{rebootv1.PhaseLabel: "Running"}}, Spec: s}}
	stored.Pass{StartedAt: passStarted}.WriteTo(&f.Passes[0])
	return &f.Passes[0]
}

// turn adds a record of the pass.
func (f *fleet) turn(machine string, phase rebootv1.Phase) *rebootv1.MachineReboot {
	add := func() *rebootv1.MachineReboot { return f.request(machine) }
	if phase.UnderWay() {
		add = func() *rebootv1.MachineReboot { return f.grant(machine) }
	}
	if phase == rebootv1.PhaseSucceeded {
		f.finish(machine)
	}
	record := add()
	passOrigin.WriteTo(record)
	record.Labels[rebootv1.PhaseLabel] = string(phase)
	return record
}

// move leaves the Machines as they arrive in another management cluster.
func (f *fleet) move() {
	for i := range f.Machines {
		f.Machines[i].Status, f.Machines[i].CreationTimestamp = clusterv1.MachineStatus{}, metav1.NewTime(now)
	}
}

func (f *fleet) asked() machines {
	names := machines{}
	for _, r := range f.decide().Requests {
		names = append(names, r.Machine.Name)
	}
	return names
}

func (f *fleet) counts() counts {
	return f.decide().Passes[0].Counts
}

func (f *fleet) joined(machine string, at time.Time) {
	f.machine(machine).CreationTimestamp, f.node(machine).CreationTimestamp = metav1.NewTime(at), metav1.NewTime(at)
}

func (f *fleet) runs(kernel string, names ...string) {
	for _, name := range names {
		f.machine(name).Status.NodeInfo.KernelVersion, f.node(name).Status.NodeInfo.KernelVersion = kernel, kernel
	}
}

var _ = Describe("A pass", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet().addDeployment("md", 3) })
	over := func(kind, name string) passSpec {
		return passSpec{Target: rebootv1.RollingTarget{Kind: kind, Name: name}}
	}

	DescribeTable("asks for the Machines", func(s passSpec, want ...string) {
		f.addControlPlane(1).addPool("pool", 1).addMachines("lone", 1, nil).roll(s)
		f.Cluster.Spec.ControlPlaneRef.Name = "demo-cp"
		Expect(f.asked()).To(ConsistOf(want))
		Expect(f.counts()).To(Equal(counts{Total: int32(len(want)), Waiting: int32(len(want))}))
	},
		Entry("of a Cluster", over("Cluster", "demo"), "cp-1", "lone-1", "md-1", "md-2", "md-3", "pool-1"),
		Entry("of a MachineDeployment", over("MachineDeployment", "md"), "md-1", "md-2", "md-3"),
		Entry("of a MachinePool", over("MachinePool", "pool"), "pool-1"),
		Entry("of a control plane", over("KubeadmControlPlane", "demo-cp"), "cp-1"),
		Entry("of a control plane given by its Cluster", over("ControlPlane", "demo"), "cp-1"),
		Entry("that its selector leaves", passSpec{Selector: inGroup("pool")}, "pool-1"),
		Entry("of MachineDeployments alone, to replace", passSpec{Action: "Replace"}, "md-1", "md-2", "md-3"),
		Entry("of no other Cluster, whatever its label says", over("Cluster", "other")),
		Entry("of no other kind of group", over("MachinePool", "md")),
	)

	DescribeTable("does not ask for a Machine", func(arrange func(), want counts) {
		f.roll(passSpec{})
		arrange()
		Expect(f.asked()).To(Equal(machines{"md-2", "md-3"}))
		Expect(f.verdict("md-1").Taint).To(BeFalse())
		Expect(f.counts()).To(Equal(want))
	},
		Entry("that has joined since bootedBefore", func() { f.joined("md-1", anHourAgo.Add(time.Second)) }, counts{Total: 2, Waiting: 2}),
		Entry("that someone else deletes", func() { f.machine("md-1").DeletionTimestamp = new(metav1.NewTime(now)) }, counts{Total: 2, Waiting: 2}),
		Entry("that is done, even with no record", func() { f.finish("md-1") }, counts{Total: 3, Waiting: 2, Done: 1}),
		Entry("that a person has skipped", func() { stored.AdvanceLastBoot(f.machine("md-1"), passOrigin.Cancellation()) }, counts{Total: 3, Waiting: 2, Skipped: 1}),
		Entry("that is rebooting", func() { f.turn("md-1", "Rebooting") }, counts{Total: 3, Waiting: 2, UnderWay: 1}),
		Entry("that is being verified", func() { f.finish("md-1"); f.turn("md-1", "Verifying") }, counts{Total: 3, Waiting: 2, UnderWay: 1}),
		Entry("that is Failed", func() { f.turn("md-1", "Failed") }, counts{Total: 3, Waiting: 2, Failed: 1}),
	)

	It("asks for a Machine that was skipped in an earlier pass of its name", func() {
		f.roll(passSpec{})
		stored.AdvanceLastBoot(f.machine("md-1"), stored.Origin{Kind: passOrigin.Kind, Pass: passOrigin.Pass, At: longAgo}.Cancellation())
		Expect(f.starts()).To(Equal(machines{"md-1"}))
	})

	It("words its records with its reason and its requester", func() {
		f.roll(passSpec{Reason: "CVE\r\n1", RequestedBy: "operator"})
		reason, by := f.decide().Requests[0].Wording()
		Expect([]string{reason, by}).To(Equal([]string{"Requested by RollingReboot fix: CVE 1", "operator"}))
	})

	DescribeTable("asks for nothing, taints nothing and withdraws its records", func(end func(*rebootv1.RollingReboot)) {
		pass, record := f.roll(passSpec{}), f.turn("md-1", "Draining")
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(BeFalse())
		Expect(f.decide().Verdicts).To(HaveEach(HaveField("Taint", true)))
		end(pass)
		Expect(f.asked()).To(BeEmpty())
		Expect(f.decide().Verdicts).To(HaveEach(HaveField("Taint", false)))
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(BeTrue())
	},
		Entry("while it is Pending", func(p *rebootv1.RollingReboot) { p.Labels = nil }),
		Entry("once it is cancelled", func(p *rebootv1.RollingReboot) { p.Spec.Cancel = true }),
		Entry("once it is ending", func(p *rebootv1.RollingReboot) { stored.Pass{Ending: "Failed"}.WriteTo(p) }),
		Entry("once it is finished", func(p *rebootv1.RollingReboot) { p.Labels[rebootv1.PhaseLabel] = "Failed" }),
		Entry("once it is being deleted", func(p *rebootv1.RollingReboot) { p.DeletionTimestamp = new(metav1.NewTime(now)) }),
		Entry("once it is gone", func(*rebootv1.RollingReboot) { f.Passes = nil }),
	)

	DescribeTable("stops starts, undoes drains and lifts its taints, but keeps its records", func(edit func(*rebootv1.RollingReboot), reason string) {
		edit(f.roll(passSpec{Override: []rebootv1.Override{"Window", "Freeze", "Budget", "Gates"}}))
		record := f.turn("md-1", "Draining")
		Expect(f.verdict("md-2")).To(And(waitAs(reason, "RollingReboot fix"), HaveField("Taint", false)))
		Expect(admission.Recheck(f.Objects, record, now)).To(And(HaveField("Obstacle.Reason", reason), HaveField("Withdrawn", false)))
	},
		Entry("while it is paused", func(p *rebootv1.RollingReboot) { p.Spec.Paused = true }, "Paused"),
		Entry("if its state is damaged", func(p *rebootv1.RollingReboot) { annotate(p, rebootv1.PassAnnotation, "{") }, "InvalidPolicy"),
		Entry("if its selector cannot be read", func(p *rebootv1.RollingReboot) { p.Spec.Selector = inGroup("a b") }, "InvalidPolicy"),
	)

	It("taints nothing without earlyTaint", func() {
		f.roll(passSpec{EarlyTaint: new(false)})
		Expect(f.decide().Verdicts).To(HaveEach(HaveField("Taint", false)))
	})

	It("starts no more at maxFailures, counting those that are gone or not tried again", func() {
		f.limit("3")
		stored.Pass{StartedAt: passStarted, Failures: []string{"gone"}}.WriteTo(f.roll(passSpec{MaxFailures: new(int32(2))}))
		Expect(f.starts()).To(HaveLen(3))
		stored.Progress{GaveUp: true, Cause: stored.Cause{Reason: "DrainBlocked", Message: "held"}}.WriteTo(f.turn("md-1", "Pending"))
		Expect(f.verdict("md-2")).To(waitAs("TooManyFailures", "gone, md-1"))
	})

	DescribeTable("goes in order", func(order rebootv1.RollingOrder, want ...string) {
		f.joined("md-2", longAgo.Add(-time.Hour))
		f.joined("md-3", longAgo.Add(time.Hour))
		f.machine("md-1").Spec.FailureDomain, f.machine("md-2").Spec.FailureDomain, f.machine("md-3").Spec.FailureDomain = "b", "c", "a"
		f.disruptionBudget("db", 0, "md-2")
		f.roll(passSpec{Order: order})
		Expect(f.asked()).To(Equal(want))
		annotate(f.machine(want[0]), rebootv1.HoldAnnotation, "")
		Expect(f.starts()).To(Equal(want[1:2]))
	},
		Entry("of the ease of the drain", rebootv1.RollingOrder(""), "md-1", "md-3", "md-2"),
		Entry("of failure domains", rebootv1.OrderFailureDomain, "md-3", "md-1", "md-2"),
		Entry("from the oldest", rebootv1.OrderOldest, "md-2", "md-1", "md-3"),
		Entry("from the newest", rebootv1.OrderNewest, "md-3", "md-1", "md-2"),
	)

	It("gives its method and its overrides to its own Machines, and to no record that only claims to be one", func() {
		f.policy(spec{Windows: []string{"Sun"}})
		f.joined("md-3", now)
		f.addPool("pool", 1).roll(passSpec{Selector: inGroup("md"), Override: []rebootv1.Override{"Window", "Budget"}, Method: &rebootv1.MethodChoice{Type: "Kexec"}})
		Expect(admission.Recheck(f.Objects, f.turn("md-1", "Pending"), now)).To(And(HaveField("Method", rebootv1.MethodKexec), HaveField("Obstacle.Reason", "")))
		for _, outsider := range []string{"md-3", "pool-1"} {
			Expect(admission.Recheck(f.Objects, f.turn(outsider, "Pending"), now)).To(And(HaveField("Withdrawn", true), HaveField("Obstacle.Reason", "OutsideWindow")))
		}
		Expect(f.starts()).To(Equal(machines{"md-1", "md-2"}))
	})

	It("takes the control plane one by one, whatever it overrides", func() {
		f.addControlPlane(3).roll(passSpec{Selector: inGroup(controlPlane), Override: []rebootv1.Override{"Budget", "Gates"}})
		Expect(f.starts()).To(Equal(machines{"cp-1"}))
	})

	DescribeTable("loses no Machine and no record in a move", func(s passSpec) {
		f.runs("6.1.0-27", "md-1", "md-2", "md-3")
		f.roll(s)
		record := f.turn("md-1", "Pending")
		f.move()
		Expect(f.counts()).To(Equal(counts{Total: 3, Waiting: 3}))
		Expect(f.starts()).To(BeEmpty())
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(BeFalse())
	},
		Entry("by age", passSpec{}), Entry("by kernel", passSpec{UntilKernel: "6.2"}), Entry("to replace", passSpec{Action: "Replace"}),
	)
})
