package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var needOfAnHour = stored.Origin{Kind: rebootv1.TriggerDetection, At: anHourAgo}

// probed stores the result of a probe of md-1 just now, and a need unless that says No.
func (f *fleet) probed(result stored.ProbeResult) {
	const machine = "md-1"
	result.At, result.Checks = now, f.verdict(machine).Rules.Settings.Detection.Digest
	known := stored.Detection{BootID: "boot-0", Probe: result}
	if result.Need != "No" {
		known.NeededSince, known.Need = needOfAnHour.At, result.Message
	}
	known.WriteTo(f.machine(machine))
}

var _ = Describe("A need that a probe has found", func() {
	var f *fleet
	yes := stored.ProbeResult{Need: "Yes", Message: "libc6 asks"}
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 2)
		f.policy(spec{Detection: &rebootv1.Detection{}})
		f.probed(yes)
	})
	attempted := func(n int, at time.Time) { stored.LastBoot{Attempts: n, AttemptedAt: at}.WriteTo(f.machine("md-1")) }

	It("asks for one record, and says why", func() {
		Expect(f.decide().Requests).To(ConsistOf(And(
			HaveField("Machine.Name", "md-1"), HaveField("Origin", needOfAnHour), HaveField("Outcome", admission.Start), HaveField("Recordable()", true))))
		Expect(f.verdict("md-1").Wanted).To(ContainSubstring("libc6 asks"))
		needOfAnHour.WriteTo(f.request("md-1"))
		Expect(f.decide().Requests).To(ConsistOf(And(HaveField("Record.Name", "request-1"), HaveField("Recordable()", false))))
	})

	It("gets none if a fresher Node shows another boot", func() {
		r, node := f.decide().Requests[0], f.node("md-1").DeepCopy()
		Expect(r.StillAsks(f.machine("md-1"), node, now)).To(BeTrue())
		node.Status.NodeInfo.BootID = "boot-1"
		Expect(r.StillAsks(f.machine("md-1"), node, now)).To(BeFalse())
	})

	It("is only shown under DetectOnly", func() {
		f.Policies[0].Spec.Detection.Mode = rebootv1.DetectOnly
		Expect(f.verdict("md-1")).To(And(be(admission.None), HaveField("State()", detect.Needed)))
	})

	It("stays cancelled, and cancels no other trigger", func() {
		stored.AdvanceLastBoot(f.machine("md-1"), needOfAnHour.Cancellation())
		Expect(f.verdict("md-1")).To(be(admission.None))
		trigger(f.machine("md-1"), anHourAgo.Add(-time.Minute))
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	DescribeTable("has its record withdrawn", func(change func(), pending, started bool) {
		record := f.request("md-1")
		needOfAnHour.WriteTo(record)
		change()
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(Equal(pending))
		record.Labels[rebootv1.PhaseLabel] = string(rebootv1.PhaseDraining)
		Expect(admission.Recheck(f.Objects, record, now).Withdrawn).To(Equal(started))
	},
		Entry("before the start, if it goes away", func() { f.probed(stored.ProbeResult{Need: "No"}) }, true, false),
		Entry("if detection is turned off", func() { f.Policies[0].Spec.Detection = nil }, true, true),
		Entry("under DetectOnly", func() { f.Policies[0].Spec.Detection.Mode = rebootv1.DetectOnly }, true, true),
		Entry("not if a probe fails", func() { f.probed(stored.ProbeResult{Need: "Unknown"}) }, false, false),
		Entry("not over a typo in the policy", func() { f.Policies[0].Spec.Detection.MaxUptime = "30" }, false, false),
		Entry("not after a move, while the Node is not linked", func() { f.move() }, false, false),
	)

	DescribeTable("waits, with no record, while a person's request goes", func(arrange func(), reason, words string, until time.Time) {
		arrange()
		Expect(f.verdict("md-1")).To(And(waitAs(reason, words), HaveField("Until", until)))
		Expect(f.decide().Requests).To(ConsistOf(HaveField("Recordable()", false)))
		f.request("md-1")
		Expect(f.verdict("md-1")).To(be(admission.Start))
	},
		Entry("if the probe can no longer tell", func() { f.probed(stored.ProbeResult{Need: "Unknown", Message: "ErrImagePull"}) }, "GateClosed", "ErrImagePull", time.Time{}),
		Entry("after a reboot that did not end it", func() { attempted(1, now) }, "TooManyFailures", "11:30:00Z", now.Add(time.Hour)),
		Entry("for good after three", func() { attempted(3, longAgo) }, "TooManyFailures", rebootv1.FailuresAcknowledgedAtAnnotation, time.Time{}),
	)

	It("has the manager woken at the end of its back-off", func() {
		attempted(1, now)
		Expect(f.decide().WakeAt).To(Equal(now.Add(time.Hour)))
	})

	DescribeTable("holds up every planned request, but not an override of Gates or a remediation", func(result stored.ProbeResult, words string) {
		f.probed(result)
		f.request("md-1")
		Expect(f.verdict("md-1")).To(waitAs("GateClosed", words))
		Expect(admission.Recheck(f.Objects, &f.Reboots[0], now).Urgent).To(BeFalse())
		f.request("md-1", rebootv1.OverrideGates)
		Expect(f.verdict("md-1")).To(be(admission.Start))
		Expect(admission.Recheck(f.Objects, &f.Reboots[1], now).Urgent).To(BeTrue())
		f.Reboots = nil
		f.handOver("md-1")
		f.remedy("md-1")
		Expect(f.verdict("md-1")).To(be(admission.Start))
		Expect(admission.Recheck(f.Objects, &f.Reboots[0], now).Urgent).To(BeTrue())
	},
		Entry("while a package manager is at work", stored.ProbeResult{Need: "No", Busy: "dpkg"}, "dpkg"),
		Entry("until the sentinel has settled", stored.ProbeResult{Need: "Yes", Stamp: "a", ChangedAt: now}, "10:35:00Z"),
	)
})

var _ = Describe("A Node condition that is both a need and a gate", func() {
	var f *fleet
	raise := func(node string, kind corev1.NodeConditionType) {
		f.node(node).Status.Conditions = append(f.node(node).Status.Conditions, corev1.NodeCondition{Type: kind, Status: "True"})
	}
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.policy(spec{
			Detection: &rebootv1.Detection{NodeConditions: []rebootv1.NodeConditionMatch{{Type: "KernelDeadlock"}}},
			Gates:     &rebootv1.Gates{UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: "KernelDeadlock", Status: "True"}, {Type: "CephRecovering", Status: "True"}}},
		})
		raise("md-1", "KernelDeadlock")
	})

	It("closes no gate against its cure, on however many Nodes", func() {
		raise("md-2", "KernelDeadlock")
		Expect(f.starts()).To(Equal(machines{"md-1"}))
	})

	It("has no record before the Machine has noted it", func() {
		Expect(f.decide().Requests).To(ConsistOf(HaveField("Recordable()", false)))
	})

	It("does not open the gate for another condition", func() {
		raise("md-1", "CephRecovering")
		Expect(f.verdict("md-1")).To(waitAs("GateClosed", "CephRecovering"))
	})

	It("closes the gate once reboots have failed to cure it", func() {
		stored.LastBoot{Attempts: 3, AttemptedAt: anHourAgo}.WriteTo(f.machine("md-1"))
		f.request("md-2")
		Expect(f.verdict("md-2")).To(waitAs("GateClosed", "KernelDeadlock"))
	})

	It("closes none against a person's request for that Machine under DetectOnly", func() {
		f.Policies[0].Spec.Detection.Mode = rebootv1.DetectOnly
		f.request("md-1")
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})
})
