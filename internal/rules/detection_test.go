package rules_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

type detection = rebootv1.Detection

func command(args ...string) *rebootv1.DetectionCommand {
	return &rebootv1.DetectionCommand{Args: args, NeededExitCodes: []int32{1}}
}

func keys(key string) []rebootv1.KeyMatch {
	return []rebootv1.KeyMatch{{Key: key}}
}

func detectionUnder(all ...detection) *rules.Detection {
	specs := make([]spec, len(all))
	for i, d := range all {
		specs[i] = detecting(d)
	}
	return under(specs...).Settings.Detection
}

var _ = Describe("Detection", func() {
	It("is off unless a policy turns it on", func() {
		Expect(under(spec{}).Settings.Detection).To(BeNil())
	})

	It("has defaults", func() {
		// Machines store the digest, so another would have the whole fleet probed anew.
		Expect(detectionUnder(detection{})).To(Equal(&rules.Detection{
			Checks: helper.Checks{Sentinels: []string{"/var/run/reboot-required", "/run/reboot-needed"}}, Digest: "3105144471",
			Interval: time.Hour, Timeout: 2 * time.Minute, Settle: 5 * time.Minute, Retry: time.Hour,
		}))
	})

	DescribeTable("looks for no sentinel once a check is named, and has a digest only for a pod", func(d detection, digest OmegaMatcher) {
		Expect(detectionUnder(d).Checks.Sentinels).To(BeEmpty())
		Expect(detectionUnder(d).Digest).To(digest)
	},
		Entry("a newer kernel", detection{NewerKernel: new(true)}, Not(BeEmpty())),
		Entry("a command", detection{Command: command("check")}, Not(BeEmpty())),
		Entry("a condition", detection{NodeConditions: []rebootv1.NodeConditionMatch{{Type: "Stuck"}}}, BeEmpty()),
		Entry("a label", detection{NodeLabels: keys("reboot")}, BeEmpty()),
		Entry("an annotation", detection{NodeAnnotations: keys("reboot")}, BeEmpty()),
		Entry("an uptime", detection{MaxUptime: "30d"}, BeEmpty()),
	)

	It("keeps the usual sentinels if the only check is switched off", func() {
		Expect(detectionUnder(detection{NewerKernel: new(false)})).To(Equal(detectionUnder(detection{})))
	})

	It("keeps the usual sentinels of one policy beside the checks of another", func() {
		Expect(detectionUnder(detection{}, detection{NewerKernel: new(true)}).Checks).To(Equal(helper.Checks{Sentinels: []string{"/var/run/reboot-required", "/run/reboot-needed"}, NewerKernel: true}))
	})

	It("takes only exit code 0 for no need, unless told otherwise", func() {
		given := command("check")
		Expect(detectionUnder(detection{Command: given}).Checks.NotNeededExitCodes).To(Equal([]int32{0}))
		given.NeededExitCodes, given.NotNeededExitCodes = []int32{0}, []int32{1}
		Expect(detectionUnder(detection{Command: given}).Checks).To(Equal(helper.Checks{Command: []string{"check"}, NeededExitCodes: []int32{0}, NotNeededExitCodes: []int32{1}}))
	})

	It("reads paths as people type them", func() {
		typed := detectionUnder(detection{SentinelFiles: []string{" /run//updates/./reboot/\r\n"}})
		Expect(typed).To(Equal(detectionUnder(detection{SentinelFiles: []string{"/run/updates/reboot"}})))
	})

	It("has a digest that differs with what the pod looks for, and with nothing else", func() {
		digests := map[string]bool{}
		all := []detection{
			{}, {SentinelFiles: []string{"/a", "/b"}}, {SentinelFiles: []string{"/a /b"}}, {NewerKernel: new(true)},
			{Command: command("a", "b", "c")}, {Command: command("a", "b c")},
			{Command: &rebootv1.DetectionCommand{Args: []string{"a", "b c"}, NeededExitCodes: []int32{2}}},
			{Command: &rebootv1.DetectionCommand{Args: []string{"a", "b c"}, NeededExitCodes: []int32{1}, NotNeededExitCodes: []int32{3}}},
		}
		for _, d := range all {
			digests[detectionUnder(d).Digest] = true
		}
		Expect(digests).To(HaveLen(len(all)))
		Expect(detectionUnder(detection{Mode: "DetectOnly", IntervalSeconds: short}).Digest).To(Equal(detectionUnder(detection{}).Digest))
	})
})

var _ = DescribeTable("A policy is refused, by field and with a cure", func(s spec, path, words string) {
	_, errs := rules.Compile(&rebootv1.RebootPolicy{Spec: s})
	Expect(errs).To(ConsistOf(And(HaveField("Field", "spec."+path), HaveField("Detail", ContainSubstring(words)))))
	Expect(under(s).Invalid).To(ContainSubstring(path))
},
	Entry("for a relative sentinel", detecting(detection{SentinelFiles: []string{"/run/a", "reboot-required"}}), "detection.sentinelFiles[1]", "absolute"),
	Entry("for a blank sentinel", detecting(detection{SentinelFiles: []string{" "}}), "detection.sentinelFiles[0]", "absolute"),
	Entry("for a sentinel that always exists", detecting(detection{SentinelFiles: []string{"/run/.."}}), "detection.sentinelFiles[0]", "one file"),
	Entry("for a wildcard", detecting(detection{SentinelFiles: []string{"/run/reboot-*"}}), "detection.sentinelFiles[0]", "wildcard"),
	Entry("for two sentinels in one item", detecting(detection{SentinelFiles: []string{"/run/a\n/run/b"}}), "detection.sentinelFiles[0]", "one file"),
	Entry("for a label's value in its key", detecting(detection{NodeLabels: keys("reboot=true")}), "detection.nodeLabels[0].key", "alphanumeric"),
	Entry("for an annotation's value in its key", detecting(detection{NodeAnnotations: keys("reboot: true")}), "detection.nodeAnnotations[0].key", "alphanumeric"),
	Entry("for an uptime with no unit", detecting(detection{MaxUptime: "30"}), "detection.maxUptime", "30d"),
	Entry("for a check written as one item", detecting(detection{Command: command("needs-restarting -r")}), "detection.command.args[0]", "items of their own"),
	Entry("for a check with no program", detecting(detection{Command: command("")}), "detection.command.args", "give the program"),
	Entry("for a check that can find no need", detecting(detection{Command: &rebootv1.DetectionCommand{Args: []string{"check"}}}), "detection.command.neededExitCodes", "[1]"),
	Entry("for an exit code that means both", detecting(detection{Command: &rebootv1.DetectionCommand{Args: []string{"test"}, NeededExitCodes: []int32{0}}}),
		"detection.command.neededExitCodes[0]", "notNeededExitCodes"),
	Entry("for Command without one", method(rebootv1.Method{Type: "Command"}), "method.command", "systemctl, reboot"),
	Entry("for a command written as one item", method(rebootv1.Method{Command: []string{"systemctl reboot"}}), "method.command[0]", "no shell"),
	Entry("for a NUL in a command", method(rebootv1.Method{Command: []string{"reboot", "-\x00"}}), "method.command", "NUL"),
	Entry("for Metal3 after itself", method(rebootv1.Method{Type: "Metal3", Fallback: "Metal3"}), "method.fallback", "leave it out"),
	Entry("for a power cycle after a simulation", method(rebootv1.Method{Type: "Simulate", Fallback: "Metal3"}), "method.fallback", "leave it out"),
)

var _ = DescribeTable("A policy is taken", func(s spec) { Expect(under(s).Invalid).To(BeEmpty()) },
	Entry("with spaces in an argument", method(rebootv1.Method{Type: "Command", Command: []string{"sh", "-c", "sync && reboot"}})),
	Entry("with a fallback alone", method(rebootv1.Method{Fallback: "Metal3"})),
	Entry("with spaces around a key", detecting(detection{NodeLabels: keys(" example.org/reboot\r\n"), NodeAnnotations: keys(" Example.org/Reboot ")})),
)
