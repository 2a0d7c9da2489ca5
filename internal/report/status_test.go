package report_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// now is a Monday.
var now = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

func in(d time.Duration) *metav1.Time {
	return new(metav1.NewTime(now.Add(d)))
}

var _ = Describe("A record's status", func() {
	var record *rebootv1.MachineReboot
	BeforeEach(func() { record = &rebootv1.MachineReboot{ObjectMeta: metav1.ObjectMeta{Generation: 3}} })
	frozen := admission.Obstacle{Reason: "Frozen", Message: "A sale", Detail: "detail", Until: now.Add(time.Hour)}

	It("says on what and until when a request waits", func() {
		status := report.Request(&admission.Request{Record: record, Outcome: admission.Wait, Obstacle: frozen})
		Expect(status.Phase).To(Equal(rebootv1.PhasePending))
		Expect(lines(status.Conditions)).To(ConsistOf("Ready=False/Frozen", "RebootAllowed=False/Frozen"))
		Expect(status.Conditions).To(HaveEach(And(HaveField("Message", "A sale"), HaveField("ObservedGeneration", int64(3)))))
		Expect(status.WaitingUntil).To(Equal(in(time.Hour)))
	})

	It("says that a request may start", func() {
		status := report.Request(&admission.Request{Record: record, Outcome: admission.Start})
		Expect(lines(status.Conditions)).To(ConsistOf("Ready=False/Pending", allowed))
		Expect(status.WaitingUntil).To(BeNil())
	})

	DescribeTable("forgets the wait once it has left the queue, and is Ready only on success", func(phase, ready string) {
		record.Status = report.Request(&admission.Request{Record: record, Outcome: admission.Wait, Obstacle: frozen})
		record.Labels = map[string]string{rebootv1.PhaseLabel: phase}
		before := record.DeepCopy()
		status := report.Record(record, stored.Cause{Reason: phase})
		Expect(status.Phase).To(BeEquivalentTo(phase))
		Expect(lines(status.Conditions)).To(ConsistOf("Ready=" + ready + "/" + phase))
		Expect(status.WaitingUntil).To(BeNil())
		Expect(record).To(Equal(before))
	}, EntryDescription("%s: %s"), Entry(nil, "Draining", "False"), Entry(nil, "Failed", "False"), Entry(nil, "Cancelled", "False"), Entry(nil, "Succeeded", "True"))

	It("has a duration only if the reboot went well", func() {
		Expect(report.Record(record, stored.Cause{Reason: "Succeeded"}).DurationSeconds).To(BeNil())
		stored.Progress{TookSeconds: 90}.WriteTo(record)
		Expect(report.Record(record, stored.Cause{Reason: "Succeeded"}).DurationSeconds).To(HaveValue(BeEquivalentTo(90)))
	})

	It("is rebuilt from the metadata, in the whole seconds that the API server keeps", func() {
		stored.Progress{
			Attempt: stored.Attempt{
				NodeName: "node-1", StartedAt: now.Add(time.Millisecond), DrainFrom: now.Add(time.Second), IssuedAt: now.Add(time.Minute), Deadline: now.Add(2 * time.Minute),
				BootedAt: now.Add(70 * time.Second), VerifiedAt: now.Add(80 * time.Second),
			},
			KernelBefore: "6.1.0-27", KernelAfter: "6.1.0-28",
			FinishedAt: now.Add(3 * time.Minute), NewBootID: "boot-1",
		}.WriteTo(record)
		status := report.Record(record, stored.Cause{Reason: "Pending"})
		status.Conditions = nil
		Expect(status).To(Equal(rebootv1.MachineRebootStatus{
			ObservedGeneration: 3, Phase: "Pending", NodeName: "node-1", NewBootID: "boot-1",
			StartedAt: in(0), IssuedAt: in(time.Minute), Deadline: in(2 * time.Minute), FinishedAt: in(3 * time.Minute),
			DrainingAt: in(time.Second), BootedAt: in(70 * time.Second), VerifiedAt: in(80 * time.Second),
			Trigger: "request", Method: "Signal", KernelBefore: "6.1.0-27", KernelAfter: "6.1.0-28",
		}))
	})

	It("names its trigger, and no method before one is used", func() {
		stored.Origin{Kind: rebootv1.TriggerDetection, At: now}.WriteTo(record)
		Expect(report.Record(record, stored.Cause{})).To(And(HaveField("Trigger", "detection"), HaveField("Method", "")))
	})

	It("is marked as simulated, also if another record did the work", func() {
		stored.Progress{Attempt: stored.Attempt{Method: "Simulate", IssuedAt: now}}.WriteTo(record)
		Expect(report.Record(record, stored.Cause{})).To(And(HaveField("Simulated", true), HaveField("Method", "Simulate")))
		stored.Progress{Cause: stored.Cause{Reason: "Simulated"}}.WriteTo(record)
		Expect(report.Record(record, stored.Cause{}).Simulated).To(BeTrue())
	})
})

var _ = Describe("A policy's status", func() {
	statusOf := func(spec rebootv1.RebootPolicySpec) (rebootv1.RebootPolicyStatus, time.Time) {
		policy, _ := rules.Compile(&rebootv1.RebootPolicy{Spec: spec})
		return report.Policy(policy, 6, now)
	}

	DescribeTable("shows its window, and changes when that ends", func(windows []string, want *rebootv1.Period, changes time.Time) {
		status, next := statusOf(rebootv1.RebootPolicySpec{Windows: windows})
		Expect(lines(status.Conditions)).To(ConsistOf("Ready=True/Valid"))
		Expect(status.Machines).To(HaveValue(BeEquivalentTo(6)))
		Expect(status.Window).To(Equal(want))
		Expect(next).To(Equal(changes))
	},
		Entry("none if always open", nil, nil, time.Time{}),
		Entry("the open one, whole", []string{"09:30-11:30"}, &rebootv1.Period{Start: in(-time.Hour), End: in(time.Hour)}, now.Add(time.Hour)),
		Entry("or else the next", []string{"11:30-12:30"}, &rebootv1.Period{Start: in(time.Hour), End: in(2 * time.Hour)}, now.Add(2*time.Hour)),
	)

	It("shows the time after a freeze as a window with no end", func() {
		status, _ := statusOf(rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{{From: *in(-time.Hour), Until: *in(time.Hour)}}})
		Expect(status.Window).To(Equal(&rebootv1.Period{Start: in(time.Hour)}))
	})

	It("names what cannot be read, and shows no window", func() {
		status, _ := statusOf(rebootv1.RebootPolicySpec{Windows: []string{"Mon", "Someday"}})
		Expect(lines(status.Conditions)).To(ConsistOf("Ready=False/InvalidPolicy"))
		Expect(message(status.Conditions, "Ready")).To(ContainSubstring("spec.windows[1]"))
		Expect(status.Window).To(BeNil())
	})
})
