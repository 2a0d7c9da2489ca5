package report_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A pass's status", func() {
	type counts = rebootv1.RollingCounts
	var pass *rebootv1.RollingReboot
	BeforeEach(func() {
		pass = &rebootv1.RollingReboot{ObjectMeta: metav1.ObjectMeta{Generation: 3, Labels: map[string]string{rebootv1.PhaseLabel: "Running"}}}
	})
	status := func(c *counts, finish time.Time) rebootv1.RollingRebootStatus {
		return report.Pass(pass, stored.Cause{Reason: "Why", Message: "Because"}, c, finish)
	}

	DescribeTable("tells GitOps tools whether to go on", func(phase, ready, reconciling, stalled string) {
		pass.Status = status(nil, time.Time{})
		pass.Labels[rebootv1.PhaseLabel], pass.Generation = phase, 4
		before := pass.DeepCopy()
		got := status(nil, time.Time{})
		Expect(got.Phase).To(BeEquivalentTo(phase))
		Expect(lines(got.Conditions)).To(ConsistOf("Ready="+ready+"/Why", "Reconciling="+reconciling+"/Why", "Stalled="+stalled+"/Why"))
		Expect(message(got.Conditions, "Ready")).To(Equal("Because"))
		Expect(got.ObservedGeneration).To(BeEquivalentTo(4))
		Expect(got.Conditions).To(HaveEach(HaveField("ObservedGeneration", int64(4))))
		Expect(pass).To(Equal(before))
	}, EntryDescription("%[1]s"),
		Entry(nil, "Pending", "False", "True", "False"),
		Entry(nil, "Running", "False", "True", "False"),
		Entry(nil, "Succeeded", "True", "False", "False"),
		Entry(nil, "Failed", "False", "False", "True"),
		Entry(nil, "Cancelled", "False", "False", "True"),
	)

	It("gives the share that is done or skipped, rounded down", func() {
		Expect(status(nil, time.Time{}).Percent).To(BeNil())
		Expect(status(&counts{Total: 3, Done: 1, Skipped: 1, Failed: 1}, time.Time{}).Percent).To(HaveValue(BeEquivalentTo(66)))
		Expect(status(&counts{}, time.Time{}).Percent).To(BeNil())
		pass.Labels[rebootv1.PhaseLabel] = "Succeeded"
		Expect(status(&counts{}, time.Time{}).Percent).To(HaveValue(BeEquivalentTo(100)))
	})

	It("has its times rebuilt from the metadata", func() {
		stored.Pass{StartedAt: now.Add(time.Millisecond), FinishedAt: now.Add(time.Hour)}.WriteTo(pass)
		Expect(status(nil, time.Time{})).To(And(HaveField("StartedAt", in(0)), HaveField("FinishedAt", in(time.Hour))))
	})

	It("is not written again for an estimate that only creeps", func() {
		pass.Status = status(&counts{Total: 2, Waiting: 2}, now)
		Expect(status(&counts{Total: 2, Waiting: 2}, now.Add(time.Second))).To(Equal(pass.Status))
		Expect(status(&counts{Total: 2, Waiting: 2}, now.Add(time.Hour)).EstimatedFinish).To(Equal(in(time.Hour)))
		Expect(status(&counts{Total: 2, Waiting: 1, Done: 1}, now.Add(time.Second)).EstimatedFinish).To(Equal(in(time.Second)))
		Expect(status(&counts{Total: 2, Waiting: 2}, time.Time{}).EstimatedFinish).To(BeNil())
	})
})
