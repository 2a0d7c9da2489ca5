package detect_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// watchLabel adds a check beside the sentinel, and has it say yes or no.
func (w *world) watchLabel(value string) {
	w.policy.Detection.SentinelFiles, w.policy.Detection.NodeLabels = []string{"/run/reboot"}, []rebootv1.KeyMatch{{Key: "reboot"}}
	w.node.Labels = map[string]string{"reboot": value}
}

var _ = Describe("Checks that take no pod", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	AfterEach(func() { Expect(w.probes).To(BeEmpty()) })

	DescribeTable("read a Node's condition", func(match rebootv1.NodeConditionMatch, have corev1.ConditionStatus, want detect.State) {
		w.policy.Detection.NodeConditions = []rebootv1.NodeConditionMatch{match}
		w.node.Status.Conditions = append(w.node.Status.Conditions, corev1.NodeCondition{Type: "KernelDeadlock", Status: have})
		Expect(w.after(0)).To(And(HaveField("State", want), reboots(want == detect.Needed)))
	}, EntryDescription("%v that is %s: %s"),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "KernelDeadlock"}, corev1.ConditionTrue, detect.Needed),
		Entry(nil, rebootv1.NodeConditionMatch{Type: " kerneldeadlock\r"}, corev1.ConditionTrue, detect.Needed),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "KernelDeadlock"}, corev1.ConditionFalse, detect.UpToDate),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "KernelDeadlock"}, corev1.ConditionUnknown, detect.Failed),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "KernelDeadlock", Status: "False"}, corev1.ConditionFalse, detect.Needed),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "KernelDeadlock", Status: "False"}, corev1.ConditionTrue, detect.UpToDate),
		Entry(nil, rebootv1.NodeConditionMatch{Type: "Absent", Status: "False"}, corev1.ConditionUnknown, detect.UpToDate),
	)

	DescribeTable("read a label or an annotation, and not the one for the other", func(key, wanted, have string, want detect.State) {
		match, values := []rebootv1.KeyMatch{{Key: key, Value: wanted}}, map[string]string{"reboot": have}
		w.policy.Detection, w.node.Labels = &rebootv1.Detection{NodeLabels: match}, values
		Expect(w.after(0).State).To(Equal(want))
		w.policy.Detection = &rebootv1.Detection{NodeAnnotations: match}
		Expect(w.after(0).State).To(Equal(detect.UpToDate))
		w.node.Annotations = values
		Expect(w.after(0).State).To(Equal(want))
	}, EntryDescription("%q=%q that is %q: %s"),
		Entry(nil, "reboot", "", "", detect.Needed),
		Entry(nil, " reboot ", "", "2027-03-01", detect.Needed),
		Entry(nil, "reboot", "", "False\n", detect.UpToDate),
		Entry(nil, "reboot", "Yes ", "yes", detect.Needed),
		Entry(nil, "reboot", "yes", "no", detect.UpToDate),
		Entry(nil, "reboot", "false", "false", detect.Needed),
		Entry(nil, "other", "", "true", detect.UpToDate),
	)

	It("keep a need, and claim no good news, while the Node cannot be read", func() {
		w.policy.Detection.NodeLabels, w.machine.Status.NodeInfo = []rebootv1.KeyMatch{{Key: "reboot"}}, &w.node.Status.NodeInfo
		blind := func() detect.Finding {
			s := w.subject()
			s.Node = nil
			return detect.Assess(s)
		}
		Expect(w.after(0).State).To(Equal(detect.UpToDate))
		Expect(blind()).To(is(detect.Stale, "Node"))
		w.node.Labels = map[string]string{"reboot": "true"}
		Expect(w.after(0)).To(Equal(blind()))
	})

	Describe("under maxUptime", func() {
		BeforeEach(func() { w.policy.Detection.MaxUptime = "2d" })

		It("ask at the limit, and once in each boot", func() {
			Expect(w.after(day - time.Second)).To(And(HaveField("State", detect.UpToDate), HaveField("Changes", start.Add(day))))
			Expect(w.after(time.Second)).To(And(is(detect.Needed, "maxUptime"), reboots(true)))
			for range detect.MaxAttempts + 1 {
				w.reboot()
				Expect(w.after(2*day - time.Second).State).To(Equal(detect.UpToDate))
				Expect(w.after(time.Second)).To(reboots(true))
			}
		})

		It("use up no attempts, even where it is shorter than the back-off", func() {
			w.policy.Detection.MaxUptime = "30m"
			for range detect.MaxAttempts + 1 {
				Expect(w.after(30 * time.Minute)).To(reboots(true))
				w.reboot()
			}
		})

		It("are not put off by a kubelet that was not Ready for a moment", func() {
			w.after(day / 2)
			w.node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now)
			Expect(w.after(day / 2).State).To(Equal(detect.Needed))
		})

		It("are not put off by a node whose clock is a year ahead", func() {
			w.node.Status.Conditions[0].LastTransitionTime = metav1.NewTime(start.AddDate(1, 0, 0))
			Expect(w.after(2 * day).State).To(Equal(detect.Needed))
		})

		It("count from a reboot that was too quick to show as NotReady", func() {
			w.node.Status.Conditions[0].LastTransitionTime = w.node.CreationTimestamp
			stored.AdvanceLastBoot(w.machine, stored.LastBoot{After: start.Add(-time.Hour)})
			Expect(w.after(0)).To(And(HaveField("State", detect.UpToDate), HaveField("Changes", start.Add(47*time.Hour))))
		})
	})
})

var _ = Describe("Several checks", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	It("find a need if one does, and otherwise nothing unless all can tell", func() {
		w.broken = true
		w.watchLabel("false")
		Expect(w.after(0)).To(is(detect.Failed, "not mounted"))
		w.watchLabel("true")
		Expect(w.after(0)).To(And(is(detect.Needed, "label reboot"), reboots(true)))
	})

	It("take the uptime from a probe, where there is one", func() {
		w.policy.Detection.NewerKernel, w.policy.Detection.MaxUptime, w.bootedAt = new(true), "30d", start.Add(-31*day)
		Expect(w.after(0)).To(is(detect.Needed, "maxUptime"))
	})

	It("do not take the host's uptime for that of a simulated boot", func() {
		w.policy.Detection.NewerKernel, w.policy.Detection.MaxUptime, w.bootedAt = new(true), "30d", start.Add(-31*day)
		w.after(0)
		stored.AdvanceLastBoot(w.machine, stored.LastBoot{BootID: stored.NextSimulatedBoot("boot")})
		Expect(w.after(0).State).To(Equal(detect.UpToDate))
		Expect(w.probes).To(HaveLen(2))
	})
})
