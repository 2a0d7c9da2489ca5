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

// These strings are in users' clusters. Add to them, and never change one: every release must read them.
const (
	progressV1 = `{"queuedAt":"2027-03-01T10:00:00Z","policies":["all","workers"],"faults":2,"misfires":1,` +
		`"cause":{"reason":"DrainBlocked","message":"held by a budget"},"notBefore":"2027-03-01T10:01:00Z","gaveUp":true,` +
		`"attempt":{"nodeName":"node-1","startedAt":"2027-03-01T10:02:00Z","drainFrom":"2027-03-01T10:03:00Z",` +
		`"issuedAt":"2027-03-01T10:04:00Z","deadline":"2027-03-01T10:05:00Z","bootFrom":"2027-03-01T10:06:00Z",` +
		`"heartbeat":"2027-03-01T10:07:00Z","lateHeartbeat":"2027-03-01T10:08:00Z","withdrawn":"uncordoned","undo":"KeepCordon"},` +
		`"finishedAt":"2027-03-01T10:09:00Z","newBootID":"boot-1"}`
	lastBootV1 = `{"bootID":"boot-1","after":"2027-03-01T10:01:00.5Z","cancelled":"2027-03-01T10:02:00Z"}`
	orderV1    = `{"reboot":"request","bootID":"boot-0","deadline":"2027-03-01T10:05:00Z","repeat":true}`

	progressKey = "reboot.cluster.x-k8s.io/progress"
	lastBootKey = "reboot.cluster.x-k8s.io/last-boot"
	orderKey    = "reboot.cluster.x-k8s.io/order"
)

func minute(n int) time.Time {
	return time.Date(2027, 3, 1, 10, n, 0, 0, time.UTC)
}

func annotated(key, value string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Annotations: map[string]string{key: value}}
}

func progressOf(text string) (stored.Progress, error) {
	return stored.ProgressOf(&rebootv1.MachineReboot{ObjectMeta: annotated(progressKey, text)})
}

var _ = Describe("Progress", func() {
	DescribeTable("is read and written as", func(text string, progress stored.Progress) {
		Expect(progressOf(text)).To(Equal(progress))
		var record rebootv1.MachineReboot
		progress.WriteTo(&record)
		Expect(record.Annotations).To(HaveKeyWithValue(progressKey, MatchJSON(text)))
	},
		Entry("nothing", `{}`, stored.Progress{}),
		Entry("everything", progressV1, stored.Progress{
			QueuedAt: minute(0), Policies: []string{"all", "workers"}, Faults: 2, Misfires: 1,
			Cause: stored.Cause{Reason: "DrainBlocked", Message: "held by a budget"}, NotBefore: minute(1), GaveUp: true,
			Attempt: stored.Attempt{
				NodeName: "node-1", StartedAt: minute(2), DrainFrom: minute(3), IssuedAt: minute(4), Deadline: minute(5), BootFrom: minute(6),
				Heartbeat: minute(7), LateHeartbeat: new(minute(8)), Withdrawn: "uncordoned", Undo: stored.UndoKeepCordon,
			},
			FinishedAt: minute(9), NewBootID: "boot-1",
		}),
		Entry("a full undo", `{"attempt":{"undo":"All"}}`, stored.Progress{Attempt: stored.Attempt{Undo: stored.UndoAll}}),
		Entry("a Node that had no heartbeat at the timeout", `{"attempt":{"lateHeartbeat":"0001-01-01T00:00:00Z"}}`,
			stored.Progress{Attempt: stored.Attempt{LateHeartbeat: &time.Time{}}}),
	)

	It("is empty if absent", func() {
		Expect(stored.ProgressOf(&rebootv1.MachineReboot{})).To(BeZero())
	})

	It("ignores keys of later releases", func() {
		Expect(progressOf(`{"faults":1,"hooks":{"done":true}}`)).To(Equal(stored.Progress{Faults: 1}))
	})

	DescribeTable("is empty, with an error that names it, if damaged", func(text string) {
		progress, err := progressOf(text)
		Expect(err).To(MatchError(ContainSubstring(progressKey)))
		Expect(progress).To(BeZero())
	},
		Entry("blank", ""),
		Entry("cut short", progressV1[:60]),
		Entry("half readable", `{"faults":1,"gaveUp":"yes"}`),
		Entry("with a time that could not be written back", `{"queuedAt":"2027-03-01T10:00:00+24:00"}`),
	)

	It("remembers each policy once, and forgets none", func() {
		progress := stored.Progress{Policies: []string{"b", "c"}}
		progress.Remember([]string{"c", "a"})
		progress.Remember(nil)
		Expect(progress.Policies).To(Equal([]string{"a", "b", "c"}))
	})
})

var _ = Describe("A Machine's last boot", func() {
	golden := stored.LastBoot{BootID: "boot-1", After: minute(1).Add(time.Second / 2), Cancelled: minute(2)}

	It("is read and written in its first format", func() {
		Expect(stored.LastBootOf(&clusterv1.Machine{ObjectMeta: annotated(lastBootKey, lastBootV1)})).To(Equal(golden))
		var machine clusterv1.Machine
		stored.AdvanceLastBoot(&machine, golden)
		Expect(machine.Annotations).To(HaveKeyWithValue(lastBootKey, MatchJSON(lastBootV1)))
	})

	It("never goes back", func() {
		machine := &clusterv1.Machine{ObjectMeta: annotated(lastBootKey, lastBootV1)}
		stored.AdvanceLastBoot(machine, stored.LastBoot{After: minute(0), Cancelled: minute(0)})
		Expect(stored.LastBootOf(machine)).To(Equal(golden))
	})

	It("is replaced if damaged", func() {
		machine := &clusterv1.Machine{ObjectMeta: annotated(lastBootKey, "yesterday")}
		Expect(stored.LastBootOf(machine)).Error().To(MatchError(ContainSubstring(lastBootKey)))
		stored.AdvanceLastBoot(machine, golden)
		Expect(stored.LastBootOf(machine)).To(Equal(golden))
	})

	DescribeTable("answers a trigger", func(last stored.LastBoot, answers bool) {
		Expect(last.Answers(minute(5))).To(Equal(answers))
	},
		Entry("not if nothing is known", stored.LastBoot{}, false),
		Entry("not if it is older", stored.LastBoot{After: minute(4), Cancelled: minute(4)}, false),
		Entry("that it served", stored.LastBoot{After: minute(5)}, true),
		Entry("that was cancelled", stored.LastBoot{Cancelled: minute(5)}, true),
		Entry("from before", stored.LastBoot{After: minute(6)}, true),
	)
})

var _ = Describe("An order", func() {
	It("is read and written in its first format", func() {
		golden := stored.Order{Reboot: "request", BootID: "boot-0", Deadline: minute(5), Repeat: true}
		Expect(stored.OrderOf(&corev1.Pod{ObjectMeta: annotated(orderKey, orderV1)})).To(Equal(golden))
		Expect(golden.Annotations()).To(HaveKeyWithValue(orderKey, MatchJSON(orderV1)))
	})

	It("is empty if damaged", func() {
		Expect(stored.OrderOf(&corev1.Pod{ObjectMeta: annotated(orderKey, `{"reboot":"request","deadline":1}`)})).To(BeZero())
	})
})

var _ = Describe("A record's trigger", func() {
	golden := metav1.ObjectMeta{
		Labels:      map[string]string{"reboot.cluster.x-k8s.io/trigger": "requested-at"},
		Annotations: map[string]string{"reboot.cluster.x-k8s.io/triggered-at": "2027-03-01T10:00:00.5Z"},
	}

	It("is read and written in its first format, in UTC", func() {
		want := minute(0).Add(time.Second / 2)
		var record rebootv1.MachineReboot
		stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: want.In(time.FixedZone("", 3600))}.WriteTo(&record)
		Expect(record.ObjectMeta).To(Equal(golden))
		Expect(stored.OriginOf(&record)).To(Equal(stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: want}))
	})

	It("needs both its label and its time", func() {
		for _, half := range []metav1.ObjectMeta{{Labels: golden.Labels}, {Annotations: golden.Annotations}} {
			Expect(stored.OriginOf(&rebootv1.MachineReboot{ObjectMeta: half})).To(BeZero())
		}
	})
})
