package detect_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func between(from, to time.Time) OmegaMatcher {
	return And(BeTemporally(">=", from), BeTemporally("<=", to))
}

var _ = Describe("A probe", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	launch := func() {
		w.silent = true
		w.rest()
		Expect(w.pod).NotTo(BeNil())
	}

	It("has three answers, of which only yes reboots", func() {
		Expect(w.finding()).To(is(detect.Stale, "not been probed"))
		Expect(w.after(0)).To(And(is(detect.UpToDate, "no sentinel"), reboots(false)))
		w.broken = true
		Expect(w.after(time.Hour)).To(And(is(detect.Failed, "not mounted"), reboots(false)))
		w.broken, w.touched = false, w.now
		Expect(w.after(time.Hour)).To(And(is(detect.Needed, "sentinel exists"), reboots(true)))
	})

	DescribeTable("that could not run says why, is cleaned up, and is repeated within minutes", func(fail func(), words string) {
		launch()
		fail()
		Expect(w.after(0)).To(is(detect.Failed, words))
		Expect(w.pod).To(BeNil())
		Expect(w.rest()).To(between(w.now.Add(time.Minute), w.now.Add(10*time.Minute)))
	},
		Entry("in time", func() { w.pod.Trouble, w.now = "ErrImagePull", start.Add(2*time.Minute) }, "2m0s: ErrImagePull"),
		Entry("to its end", func() { w.pod.Trouble, w.pod.Ended = "OOMKilled", true }, "OOMKilled"),
		Entry("in this boot", func() { w.pod.Report = &helper.Report{BootID: "other", Need: helper.No} }, "another boot"),
		Entry("at all", func() { w.pod, w.machine = nil, detect.Refused(w.subject(), "violates PodSecurity").Machine }, "PodSecurity"),
	)

	It("has until its timeout", func() {
		launch()
		Expect(w.rest()).To(Equal(start.Add(2 * time.Minute)))
	})

	It("is deleted only once the Machine shows its result, which is counted once", func() {
		launch()
		w.pod.Report = w.report()
		Expect(w.step()).To(And(HaveField("Action", detect.WriteMachine), HaveField("Answer", helper.No)))
		Expect(w.step().Action).To(Equal(detect.DeletePod))
	})

	DescribeTable("is deleted unread", func(change func()) {
		launch()
		w.pod.Report = w.report()
		change()
		Expect(w.step().Action).To(Equal(detect.DeletePod))
	},
		Entry("when detection is turned off", func() { w.policy.Detection = nil }),
		Entry("when the policy cannot be read", func() { w.policy.Windows = []string{"Someday"} }),
		Entry("when the checks change", func() { w.policy.Detection.NewerKernel = new(true) }),
		Entry("when no check needs a pod any more", func() { w.policy.Detection.MaxUptime = "30d" }),
		Entry("when the Machine takes a slot", func() { marks.Grant(w.machine, "request") }),
		Entry("when the Machine is being deleted", func() { w.machine.DeletionTimestamp = new(metav1.NewTime(start)) }),
		Entry("when the Node is gone", func() { w.node = nil }),
		Entry("when the boot has ended", func() { w.reboot() }),
		Entry("when its annotation is damaged", func() { w.pod.Probe = stored.Probe{} }),
		Entry("when no manager has run for an hour", func() { w.now = start.Add(time.Hour) }),
	)

	DescribeTable("is not started, and nothing is claimed", func(change func(), state detect.State, words string) {
		change()
		Expect(w.after(day)).To(is(state, words))
		Expect(w.probes).To(BeEmpty())
	},
		Entry("with detection off", func() { w.policy.Detection = nil }, detect.Off, "nothing checks"),
		Entry("under a policy that cannot be read", func() { w.policy.Detection.SentinelFiles = []string{"reboot"} }, detect.Failed, "sentinelFiles[0]"),
		Entry("on Windows", func() { w.node.Status.NodeInfo.OperatingSystem = "windows" }, detect.Failed, "windows"),
		Entry("on a Node that is not Ready", func() { w.node.Status.Conditions[0].Status = "Unknown" }, detect.Stale, "not been probed"),
		Entry("without a Node", func() { w.node = nil }, detect.Stale, "no Node"),
		Entry("during a reboot", func() { marks.Grant(w.machine, "request") }, detect.Stale, "not been probed"),
	)

	It("goes stale with time alone, at the moment that the finding names", func() {
		w.now = w.after(0).Changes.Add(-time.Second)
		Expect(w.now).To(between(start.Add(time.Hour), start.Add(3*time.Hour)))
		Expect(w.finding().State).To(Equal(detect.UpToDate))
		w.now = w.now.Add(time.Second)
		Expect(w.finding()).To(is(detect.Stale, "10:30:00Z"))
	})

	DescribeTable("counts no more, and is repeated at once", func(change func()) {
		w.after(time.Minute)
		change()
		Expect(w.finding().State).To(Equal(detect.Stale))
		Expect(w.after(0).State).To(Equal(detect.UpToDate))
		Expect(w.probes).To(HaveLen(2))
	},
		Entry("after a boot", func() { w.reboot() }),
		Entry("for other checks", func() { w.policy.Detection.SentinelFiles = []string{"/run/mine"} }),
		Entry("if its result is damaged", func() { w.annotate(rebootv1.DetectionAnnotation, "{") }),
	)

	It("is repeated at once if the manager's clock has gone back", func() {
		w.after(0)
		w.now = start.Add(-day)
		w.after(0)
		Expect(w.probes).To(HaveLen(2))
	})

	It("leaves no annotation once detection is off", func() {
		w.after(0)
		w.policy.Detection = nil
		Expect(w.after(0)).To(BeZero())
		Expect(w.machine.Annotations).To(BeEmpty())
	})

	It("has a node's words stored as one bounded line, and its numbers within reason", func() {
		launch()
		flood := strings.Repeat("\x1b[2J\n", 5000)
		w.pod.Report = &helper.Report{BootID: "boot", Need: helper.Yes, Message: flood, Busy: flood, Stamp: flood, AgeSeconds: 1 << 62, UptimeSeconds: 1 << 62}
		Expect(w.after(0).Words()).NotTo(ContainSubstring("\x1b"))
		Expect(len(w.machine.Annotations[rebootv1.DetectionAnnotation])).To(BeNumerically("<", 4096))
		Expect(stored.DetectionOf(w.machine).BootedAt).To(between(start.AddDate(-50, 0, 0), start))
	})

	It("has a pod name that fits any Machine, and is its own", func() {
		long := strings.Repeat("x", 252)
		Expect(detect.PodName(long + "a")).To(And(MatchRegexp(`^probe-[0-9a-f]{10}$`), Not(Equal(detect.PodName(long+"b")))))
	})
})

var _ = Describe("The schedule of probes", func() {
	// fleet returns when each of some Machines, all probed at the start, is probed next.
	fleet := func(policy rebootv1.RebootPolicySpec) (next []time.Time, minutes map[int]bool) {
		minutes = map[int]bool{}
		for i := range 30 {
			w := newWorld(Default)
			w.machine.Name, w.policy = fmt.Sprint("w", i), policy
			due := w.rest()
			w.now = start.Add(time.Minute)
			Expect(w.rest()).To(Equal(due), "each look must give the same time")
			next, minutes[due.Minute()] = append(next, due), true
		}
		return next, minutes
	}
	weekly := &rebootv1.Detection{IntervalSeconds: new(int32(7 * 24 * 3600))}

	It("keeps within the interval, and spreads the Machines", func() {
		next, minutes := fleet(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{}})
		Expect(next).To(HaveEach(between(start.Add(45*time.Minute), start.Add(time.Hour))))
		Expect(len(minutes)).To(BeNumerically(">", 3))
	})

	It("spreads them over the last minutes before a window", func() {
		next, minutes := fleet(rebootv1.RebootPolicySpec{Detection: weekly, Windows: []string{"12:30-13:30"}})
		Expect(next).To(HaveEach(between(start.Add(90*time.Minute), start.Add(119*time.Minute))))
		Expect(len(minutes)).To(BeNumerically(">", 3))
	})

	It("has one before each window, however long the interval", func() {
		w := newWorld(Default)
		w.policy.Detection, w.policy.Windows = weekly, []string{"10:00-11:00"}
		w.after(2 * day)
		before := func(d time.Duration) OmegaMatcher {
			return between(start.Add(d-time.Hour), start.Add(d-30*time.Minute))
		}
		Expect(w.probes).To(HaveExactElements(start, before(day), before(2*day)))
	})

	It("keeps to the interval where no window ever opens", func() {
		w := newWorld(Default)
		w.policy.Windows = []string{"Sat"}
		w.annotate(rebootv1.WindowAnnotation, "Sun")
		w.after(70 * time.Minute)
		Expect(w.probes).To(HaveLen(2))
	})
})
