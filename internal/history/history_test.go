package history_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/history"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const day = 24 * time.Hour

var now = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

var _ = Describe("Pruning", func() {
	var o admission.Objects
	BeforeEach(func() {
		machine := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "w1"}, Status: clusterv1.MachineStatus{NodeInfo: &corev1.NodeSystemInfo{BootID: "boot-0"}}}
		o = admission.Objects{Cluster: &clusterv1.Cluster{}, Machines: []clusterv1.Machine{machine}}
	})
	// finished adds a record that has just been moved here, so that its own age says nothing.
	finished := func(name, machine string, age time.Duration) *rebootv1.MachineReboot {
		record := rebootv1.MachineReboot{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(now), Labels: map[string]string{rebootv1.PhaseLabel: "Succeeded"}},
			Spec:       rebootv1.MachineRebootSpec{MachineName: machine, BootID: "boot-0"},
		}
		stored.Origin{Kind: rebootv1.TriggerDetection, At: now.Add(-age - time.Hour)}.WriteTo(&record)
		stored.Progress{FinishedAt: now.Add(-age)}.WriteTo(&record)
		o.Reboots = append(o.Reboots, record)
		return &o.Reboots[len(o.Reboots)-1]
	}
	pruned := func(limits history.Limits) (names []string) {
		records, _ := history.Prune(o, limits, now)
		for _, record := range records {
			names = append(names, record.Name)
		}
		return names
	}

	It("keeps the newest of each Machine, whether or not that still exists", func() {
		finished("middle", "w1", 2*day)
		finished("old", "w1", 3*day)
		finished("new", "w1", day)
		finished("gone-old", "gone", 9*day)
		finished("gone-new", "gone", 8*day)
		Expect(pruned(history.Limits{PerMachine: 2})).To(ConsistOf("old"))
		Expect(pruned(history.Limits{PerMachine: 1})).To(ConsistOf("old", "middle", "gone-old"))
		Expect(pruned(history.Limits{})).To(BeEmpty())
	})

	It("goes by age, and says when the next is due", func() {
		finished("old", "w1", 7*day)
		finished("middle", "w1", 5*day)
		finished("new", "w1", day)
		records, next := history.Prune(o, history.Limits{PerMachine: 5, MaxAge: 7 * day}, now)
		Expect(records).To(ConsistOf(HaveField("Name", "old")))
		Expect(next).To(Equal(now.Add(2 * day)))
	})

	It("takes a record whose progress is damaged to be as old as the object", func() {
		finished("damaged", "w1", 9*day).Annotations[rebootv1.ProgressAnnotation] = "{"
		records, next := history.Prune(o, history.Limits{MaxAge: day}, now)
		Expect(records).To(BeEmpty())
		Expect(next).To(Equal(now.Add(day)))
	})

	type record = *rebootv1.MachineReboot
	inPhase := func(phase string) func(record) { return func(r record) { r.Labels[rebootv1.PhaseLabel] = phase } }
	ofPass := func(phase rebootv1.RollingPhase) func(record) {
		return func(r record) {
			stored.Origin{Kind: rebootv1.TriggerRollingReboot, At: now, Pass: "fix"}.WriteTo(r)
			o.Passes = []rebootv1.RollingReboot{{ObjectMeta: metav1.ObjectMeta{Name: "fix"}, Status: rebootv1.RollingRebootStatus{Phase: phase}}}
		}
	}
	cancelledRemedy := func(boot *corev1.NodeSystemInfo) func(record) {
		return func(r record) {
			r.Labels[rebootv1.TriggerLabel], r.Labels[rebootv1.PhaseLabel], r.Spec.Cancel = rebootv1.TriggerRemediation, "Cancelled", true
			o.Machines[0].Status.NodeInfo = boot
		}
	}

	DescribeTable("of an old record", func(edit func(record), want int) {
		edit(finished("old", "w1", 9*day))
		Expect(pruned(history.Limits{MaxAge: day})).To(HaveLen(want))
	},
		Entry("takes one that was cancelled", inPhase("Cancelled"), 1),
		Entry("spares one that is Failed", inPhase("Failed"), 0),
		Entry("spares one that is Pending", inPhase("Pending"), 0),
		Entry("spares a person's own", func(r record) { delete(r.Labels, rebootv1.TriggerLabel) }, 0),
		Entry("spares one that a running pass counts", ofPass(rebootv1.RollingRunning), 0),
		Entry("takes one of a finished pass", ofPass(rebootv1.RollingFailed), 1),
		Entry("spares one that has marks to clear", func(r record) { marks.Grant(&o.Machines[0], r.Name) }, 0),
		Entry("spares those of a paused Machine", func(record) { o.Machines[0].Annotations = map[string]string{clusterv1.PausedAnnotation: ""} }, 0),
		Entry("spares one that holds remediation off this boot", cancelledRemedy(&corev1.NodeSystemInfo{BootID: "boot-0"}), 0),
		Entry("spares that one after a move has dropped the Machine's status", cancelledRemedy(nil), 0),
		Entry("takes that one in the next boot", cancelledRemedy(&corev1.NodeSystemInfo{BootID: "boot-1"}), 1),
	)
})
