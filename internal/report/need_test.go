package report_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
)

func finding(name string, state detect.State) admission.Verdict {
	v := verdict(name, admission.None)
	v.Need = detect.Finding{State: state, Message: "the cause", DetectOnly: true}
	return v
}

var _ = Describe("BootUpToDate", func() {
	const upToDate, stale, failed = "BootUpToDate=True/UpToDate", "BootUpToDate=Unknown/ProbeStale", "BootUpToDate=Unknown/ProbeFailed"

	DescribeTable("shows what detection found, with its cause", func(state detect.State, want string) {
		conditions := report.Machine(finding("w1", state))
		Expect(lines(conditions)).To(ConsistOf(want, inService))
		Expect(message(conditions, "BootUpToDate")).To(HaveSuffix("the cause"))
	}, EntryDescription("%s: %s"),
		Entry(nil, detect.UpToDate, upToDate), Entry(nil, detect.Needed, required), Entry(nil, detect.Stale, stale), Entry(nil, detect.Failed, failed),
	)

	It("is False while anything else asks, whatever detection found", func() {
		v := waiting("w1", "Frozen")
		v.Need.State = detect.UpToDate
		Expect(lines(report.Machine(v))).To(ContainElement(required))
	})

	DescribeTable("of a MachineDeployment is the worst of its Machines'", func(first, second detect.State, want, words string) {
		conditions := sum(finding("w1", first), finding("w2", second))
		Expect(lines(conditions)).To(ConsistOf(want, inService))
		Expect(message(conditions, "BootUpToDate")).To(ContainSubstring(words))
	},
		Entry("True if all are", detect.UpToDate, detect.UpToDate, upToDate, "No Machine"),
		Entry("not if one is unchecked", detect.UpToDate, detect.Off, undetected, "w2"),
		Entry("stale before unchecked", detect.Off, detect.Stale, stale, "lately"),
		Entry("failed before stale", detect.Stale, detect.Failed, failed, "w2"),
		Entry("a need before all", detect.Failed, detect.Needed, required, "1 of 2"),
	)
})
