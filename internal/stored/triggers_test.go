package stored_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// These strings are in users' clusters too, and never change.
const (
	progressV3 = `{"declines":3,"fellBack":true,"kernelBefore":"6.1.0-27","kernelAfter":"6.1.0-28",` +
		`"attempt":{"method":"Metal3","calledOff":true,"fallingBack":true,"bootedAt":"2027-03-01T10:01:00Z"}}`
	lastBootV2  = `{"cancelledNeed":"2027-03-01T10:01:00Z","skipped":"rolling-reboot/fix/2027-03-01T10:00:00Z","attempts":2,"attemptedAt":"2027-03-01T10:02:00Z"}`
	orderV2     = `{"reboot":"request","bootID":"boot-0+simulated-1","deadline":"2027-03-01T10:05:00Z","method":"Simulate"}`
	detectionV1 = `{"bootID":"boot-0","bootedAt":"2027-03-01T10:00:00Z","neededSince":"2027-03-01T10:03:00Z","need":"a label",` +
		`"probe":{"at":"2027-03-01T10:02:00Z","checks":"0a1b","pod":"uid","need":"Yes","message":"a file","busy":"dpkg","stamp":"2c3d","changedAt":"2027-03-01T10:01:00Z",` +
		`"restlessSince":"2027-03-01T10:00:00Z","failures":2}}`
	probeV1 = `{"machine":"w1","bootID":"boot-0","checks":"0a1b","startedAt":"2027-03-01T10:01:00Z"}`
	passV1  = `{"queuedAt":"2027-03-01T10:00:00Z","startedAt":"2027-03-01T10:01:00Z","policies":["all"],"failures":["w1"],"soakFrom":"2027-03-01T10:02:00Z","soaked":true,` +
		`"ending":"Failed","cause":{"reason":"TooManyFailures","message":"w1"},"finishedAt":"2027-03-01T10:03:00Z",` +
		`"counts":{"total":15,"waiting":1,"underWay":2,"done":3,"failed":4,"skipped":5}}`

	detectionKey = "reboot.cluster.x-k8s.io/detection"
	probeKey     = "reboot.cluster.x-k8s.io/probe"
	passKey      = "reboot.cluster.x-k8s.io/pass"
)

var _ = Describe("What methods, needs and passes store", func() {
	lastBoot := stored.LastBoot{CancelledNeed: minute(1), Skipped: "rolling-reboot/fix/2027-03-01T10:00:00Z", Attempts: 2, AttemptedAt: minute(2)}

	It("is read and written in a record's progress", func() {
		golden := stored.Progress{Declines: 3, FellBack: true, KernelBefore: "6.1.0-27", KernelAfter: "6.1.0-28",
			Attempt: stored.Attempt{Method: "Metal3", CalledOff: true, FallingBack: true, BootedAt: minute(1)}}
		Expect(progressOf(progressV3)).To(Equal(golden))
		var record rebootv1.MachineReboot
		golden.WriteTo(&record)
		Expect(record.Annotations).To(HaveKeyWithValue(progressKey, MatchJSON(progressV3)))
	})

	It("is read and written in a Machine's last boot", func() {
		Expect(stored.LastBootOf(&clusterv1.Machine{ObjectMeta: annotated(lastBootKey, lastBootV2)})).To(Equal(lastBoot))
		var machine clusterv1.Machine
		lastBoot.WriteTo(&machine)
		Expect(machine.Annotations).To(HaveKeyWithValue(lastBootKey, MatchJSON(lastBootV2)))
	})

	It("stays there when a reboot is noted", func() {
		machine, want := &clusterv1.Machine{ObjectMeta: annotated(lastBootKey, lastBootV2)}, lastBoot
		stored.AdvanceLastBoot(machine, stored.LastBoot{BootID: "boot-1", After: minute(5), CancelledNeed: minute(0)})
		want.BootID, want.After = "boot-1", minute(5)
		Expect(stored.LastBootOf(machine)).To(Equal(want))
	})

	It("is read and written in an order", func() {
		golden := stored.Order{Reboot: "request", BootID: "boot-0+simulated-1", Deadline: minute(5), Method: "Simulate"}
		Expect(stored.OrderOf(&corev1.Node{ObjectMeta: annotated(orderKey, orderV2)})).To(Equal(golden))
		Expect(golden.Annotations()).To(HaveKeyWithValue(orderKey, MatchJSON(orderV2)))
	})

	It("is read, written and removed as a Machine's findings", func() {
		golden := stored.Detection{BootID: "boot-0", BootedAt: minute(0), NeededSince: minute(3), Need: "a label",
			Probe: stored.ProbeResult{At: minute(2), Checks: "0a1b", Pod: "uid", Need: "Yes", Message: "a file", Busy: "dpkg", Stamp: "2c3d", ChangedAt: minute(1),
				RestlessSince: minute(0), Failures: 2}}
		Expect(stored.DetectionOf(&clusterv1.Machine{ObjectMeta: annotated(detectionKey, detectionV1)})).To(Equal(golden))
		var machine clusterv1.Machine
		golden.WriteTo(&machine)
		Expect(machine.Annotations).To(HaveKeyWithValue(detectionKey, MatchJSON(detectionV1)))
		stored.Detection{}.WriteTo(&machine)
		Expect(machine.Annotations).To(BeEmpty())
	})

	It("is read and written on a probe pod", func() {
		golden := stored.Probe{Machine: "w1", BootID: "boot-0", Checks: "0a1b", StartedAt: minute(1)}
		Expect(stored.ProbeOf(&corev1.Pod{ObjectMeta: annotated(probeKey, probeV1)})).To(Equal(golden))
		Expect(golden.Annotations()).To(HaveKeyWithValue(probeKey, MatchJSON(probeV1)))
	})

	It("is read and written on a pass", func() {
		golden := stored.Pass{QueuedAt: minute(0), StartedAt: minute(1), Policies: []string{"all"}, Failures: []string{"w1"}, SoakFrom: minute(2), Soaked: true,
			Ending: "Failed", Cause: stored.Cause{Reason: "TooManyFailures", Message: "w1"}, FinishedAt: minute(3),
			Counts: &rebootv1.RollingCounts{Total: 15, Waiting: 1, UnderWay: 2, Done: 3, Failed: 4, Skipped: 5}}
		Expect(stored.PassOf(&rebootv1.RollingReboot{ObjectMeta: annotated(passKey, passV1)})).To(Equal(golden))
		var pass rebootv1.RollingReboot
		golden.WriteTo(&pass)
		Expect(pass.Annotations).To(HaveKeyWithValue(passKey, MatchJSON(passV1)))
	})

	It("is empty if damaged, which is an error only for a pass", func() {
		Expect(stored.DetectionOf(&clusterv1.Machine{ObjectMeta: annotated(detectionKey, `{"bootID":"boot-0","probe":1}`)})).To(BeZero())
		Expect(stored.ProbeOf(&corev1.Pod{ObjectMeta: annotated(probeKey, probeV1[:30])})).To(BeZero())
		Expect(stored.PassOf(&rebootv1.RollingReboot{ObjectMeta: annotated(passKey, passV1[:60])})).Error().To(MatchError(ContainSubstring(passKey)))
	})
})

var _ = Describe("An origin", func() {
	const at, prefix = "2027-03-01T10:00:00.5Z", "reboot.cluster.x-k8s.io/"
	when := minute(0).Add(time.Second / 2)

	DescribeTable("keeps its marks, its name and its cancellation", func(origin stored.Origin, annotations map[string]string, name string, cancelled stored.LastBoot) {
		var record rebootv1.MachineReboot
		origin.WriteTo(&record)
		Expect(record.ObjectMeta).To(Equal(metav1.ObjectMeta{Labels: map[string]string{prefix + "trigger": origin.Kind}, Annotations: annotations}))
		Expect(stored.OriginOf(&record)).To(Equal(origin))
		Expect(origin.String()).To(Equal(name))
		Expect(origin.Cancellation()).To(Equal(cancelled))
	},
		Entry("for requested-at", stored.Origin{Kind: "requested-at", At: when}, map[string]string{prefix + "triggered-at": at}, at, stored.LastBoot{Cancelled: when}),
		Entry("for a need", stored.Origin{Kind: "detection", At: when}, map[string]string{prefix + "triggered-at": at}, "detection/"+at, stored.LastBoot{CancelledNeed: when}),
		Entry("for a pass", stored.Origin{Kind: "rolling-reboot", At: when, Pass: "fix"}, map[string]string{prefix + "triggered-at": at, prefix + "rolling-reboot": "fix"},
			"rolling-reboot/fix/"+at, stored.LastBoot{Skipped: "rolling-reboot/fix/" + at}),
	)

	It("gives the record of a requested-at a suffix that never changes, in any zone", func() {
		Expect(stored.Digest("w1", stored.Origin{Kind: "requested-at", At: when.In(time.FixedZone("", 3600))}.String())).To(Equal("75720221ef"))
	})

	DescribeTable("is a person's own", func(kind, text string) {
		record := &rebootv1.MachineReboot{ObjectMeta: annotated(prefix+"triggered-at", text)}
		record.Labels = map[string]string{prefix + "trigger": kind}
		Expect(stored.OriginOf(record)).To(BeZero())
	},
		Entry("if its kind is unknown", "mine", at),
		Entry("if its time cannot be read", "detection", "today"),
	)
})

var _ = Describe("A simulated boot", func() {
	It("follows a real one, and then another simulated one", func() {
		Expect(stored.NextSimulatedBoot("abc")).To(Equal("abc+simulated-1"))
		Expect(stored.NextSimulatedBoot("abc+simulated-9")).To(Equal("abc+simulated-10"))
		Expect(stored.KernelBootID("abc+simulated-10")).To(Equal("abc"))
	})

	DescribeTable("stands for the kernel's", func(noted, kernels, want string) {
		Expect(stored.BootID(&clusterv1.Machine{ObjectMeta: annotated(lastBootKey, noted)}, kernels)).To(Equal(want))
	},
		Entry("while that lasts", `{"bootID":"abc+simulated-2"}`, "abc", "abc+simulated-2"),
		Entry("not after a real reboot", `{"bootID":"abc+simulated-2"}`, "def", "def"),
		Entry("not if the Node reports none", `{"bootID":"abc+simulated-2"}`, "", ""),
		Entry("not if it is damaged", `{"bootID":"abc+simulated-2"`, "abc", "abc"),
	)

	It("is unknown without a Node", func() {
		Expect(stored.BootOf(&clusterv1.Machine{ObjectMeta: annotated(lastBootKey, `{"bootID":"abc+simulated-2"}`)}, nil)).To(BeEmpty())
	})
})
