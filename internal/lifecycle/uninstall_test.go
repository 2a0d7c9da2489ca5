package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A reboot that an uninstall has stranded", func() {
	var s lifecycle.Stranded
	var attempt stored.Attempt
	told := time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)
	report := func(bootID string, ready corev1.ConditionStatus, heartbeat time.Duration) {
		s.Node.Status = corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{BootID: bootID},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: metav1.NewTime(told.Add(heartbeat))}},
		}
	}
	comeBack := func() {
		report("new", corev1.ConditionTrue, time.Minute)
		s.Machine.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "new"}
		s.Machine.Status.Conditions = append(s.Machine.Status.Conditions, metav1.Condition{Type: clusterv1.MachineNodeHealthyCondition, Status: metav1.ConditionTrue})
	}
	BeforeEach(func() {
		attempt = stored.Attempt{IssuedAt: told, Deadline: told.Add(time.Minute), Heartbeat: told}
		s = lifecycle.Stranded{
			Now: told.Add(5 * time.Minute), Machine: &clusterv1.Machine{}, Node: &corev1.Node{},
			Record: &rebootv1.MachineReboot{Spec: rebootv1.MachineRebootSpec{BootID: "old"}},
		}
		report("old", corev1.ConditionTrue, 0)
	})
	safe := BeEmpty()

	DescribeTable("is in doubt only while the node may be down or unfit", func(phase rebootv1.Phase, arrange func(), doubt OmegaMatcher) {
		arrange()
		lifecycle.SetPhase(s.Record, phase)
		stored.Progress{Attempt: attempt}.WriteTo(s.Record)
		Expect(s.Doubt(time.Hour)).To(doubt)
	},
		Entry("not told yet", rebootv1.PhaseDraining, func() {}, safe),
		Entry("told", rebootv1.PhaseRebooting, func() {}, ContainSubstring("2027-03-01T11:01:00Z")),
		Entry("told, and being undone by proof", rebootv1.PhaseRebooting, func() { attempt.Undo = stored.UndoAll }, safe),
		Entry("told to simulate", rebootv1.PhaseRebooting, func() { attempt.Method = rebootv1.MethodSimulate }, safe),
		Entry("told, and being deleted", rebootv1.PhaseRebooting, func() { s.Machine.DeletionTimestamp = new(metav1.NewTime(told)) }, safe),
		Entry("told, with no Node", rebootv1.PhaseRebooting, func() { s.Node = nil }, ContainSubstring("is not back")),
		Entry("told, with its progress lost", rebootv1.PhaseRebooting, func() { attempt = stored.Attempt{} }, ContainSubstring("lost")),
		Entry("alive past the boot timeout", rebootv1.PhaseRebooting, func() {
			s.Now = told.Add(2 * time.Hour)
			report("old", corev1.ConditionTrue, 2*time.Hour)
		}, safe),
		Entry("not heard from past the boot timeout", rebootv1.PhaseRebooting, func() { s.Now = told.Add(2 * time.Hour) }, ContainSubstring("old boot")),
		Entry("with a clock that is ahead", rebootv1.PhaseRebooting, func() { report("old", corev1.ConditionTrue, 2*time.Hour) }, ContainSubstring("old boot")),
		Entry("booted, and not Ready", rebootv1.PhaseVerifying, func() { report("new", corev1.ConditionFalse, time.Minute) }, ContainSubstring("not reported Ready")),
		Entry("Ready, unknown to Cluster API", rebootv1.PhaseVerifying, func() { report("new", corev1.ConditionTrue, time.Minute) }, ContainSubstring("Machine does not show")),
		Entry("back", rebootv1.PhaseRebooting, comeBack, safe),
		Entry("back after its boot timed out", rebootv1.PhaseFailed, func() { comeBack(); attempt.Failure = stored.FailureBoot }, safe),
		Entry("back, with a failed check", rebootv1.PhaseFailed, func() { comeBack(); attempt.Failure = stored.FailureCheck }, ContainSubstring("Only a person")),
		Entry("failed in the drain", rebootv1.PhaseFailed, func() { attempt = stored.Attempt{Failure: stored.FailureDrain} }, safe),
	)

	DescribeTable("goes by the Machine's condition if the record is lost", func(phase rebootv1.Phase, doubt OmegaMatcher) {
		marks.Grant(s.Machine, "lost")
		s.Machine.Status.Conditions = []metav1.Condition{{Type: rebootv1.InServiceCondition, Status: metav1.ConditionFalse, Reason: string(phase)}}
		Expect(lifecycle.Presumed(s.Machine, false)).To(BeNil())
		s.Record = lifecycle.Presumed(s.Machine, true)
		Expect(s.Doubt(time.Hour)).NotTo(safe)
		comeBack()
		Expect(s.Doubt(time.Hour)).To(doubt)
	},
		Entry(nil, rebootv1.PhaseRebooting, ContainSubstring("lost")),
		Entry(nil, rebootv1.PhaseVerifying, safe),
		Entry(nil, rebootv1.PhaseFailed, ContainSubstring("has failed")),
	)

	Describe("with an update of the host", func() {
		person := ContainSubstring("Only a person")
		enter := func(phase rebootv1.Phase, state stored.HostState) {
			lifecycle.SetPhase(s.Record, phase)
			stored.Progress{Attempt: attempt}.WriteTo(s.Record)
			state.WriteTo(s.Machine)
		}
		ended := func(outcome hostspec.Outcome) stored.HostState {
			return stored.HostState{Last: stored.Result{ID: "1", Reboot: "update", BootID: "old", Outcome: outcome, At: told}}
		}
		says := func(outcome hostspec.Outcome) lifecycle.UpdatePod {
			return lifecycle.UpdatePod{Report: hostspec.Report{Outcome: outcome}}
		}
		BeforeEach(func() {
			s.Record.Name, attempt = "update", stored.Attempt{Action: rebootv1.HostDrain}
			marks.Grant(s.Machine, s.Record.Name)
			s.Machine.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "old"}
			s.Machine.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineNodeHealthyCondition, Status: metav1.ConditionTrue}}
		})

		DescribeTable("is in doubt until the host has said that it is well, with its record or without",
			func(step stored.UpdateStep, pod lifecycle.UpdatePod, doubt OmegaMatcher) {
				enter(rebootv1.PhaseDraining, stored.HostState{Update: &stored.Update{Step: step, Reboot: "update"}})
				s.Pod = pod
				Expect(s.Doubt(time.Hour)).To(doubt)
				s.Record = lifecycle.Presumed(s.Machine, true)
				Expect(s.Doubt(time.Hour)).To(doubt)
				marks.Release(s.Machine)
				Expect(s.Doubt(time.Hour)).To(safe, "nothing is left to keep")
			},
			EntryDescription("%[1]s, and its pod %+[2]v"),
			Entry(nil, stored.UpdateAsked, says(""), safe),
			Entry(nil, stored.UpdateRefused, says(""), safe),
			Entry(nil, stored.UpdateSent, lifecycle.UpdatePod{Working: true}, ContainSubstring("once its pod has ended")),
			Entry(nil, stored.UpdateSent, says(""), person),
			Entry(nil, stored.UpdateSent, says(hostspec.Unknown), person),
			Entry(nil, stored.UpdateSent, says(hostspec.Broken), person),
			Entry(nil, stored.UpdateSent, says(hostspec.Staged), person),
			Entry(nil, stored.UpdateSent, says(hostspec.Applied), safe),
			Entry(nil, stored.UpdateSent, says(hostspec.RolledBack), safe),
			Entry(nil, stored.UpdateStaged, says(""), ContainSubstring("only in a new boot")),
			Entry(nil, stored.UpdateConfirming, says(""), person),
			Entry(nil, stored.UpdateConfirming, says(hostspec.Applied), safe),
			Entry(nil, stored.UpdateDiscarding, says(""), person),
			Entry(nil, stored.UpdateMarking, says(""), safe),
		)

		It("stays in doubt after a new boot, until the host has confirmed what was staged", func() {
			attempt = stored.Attempt{IssuedAt: told, Deadline: told.Add(time.Minute), Heartbeat: told}
			enter(rebootv1.PhaseRebooting, stored.HostState{Update: &stored.Update{Step: stored.UpdateStaged, Reboot: "update"}})
			comeBack()
			Expect(s.Doubt(time.Hour)).To(person)
		})

		It("is in doubt after a failure, whether or not the record shows that yet", func() {
			enter(rebootv1.PhaseDraining, ended(hostspec.Broken))
			Expect(s.Doubt(time.Hour)).To(And(person, ContainSubstring("not well")))
			attempt.Failure = stored.FailureUpdate
			enter(rebootv1.PhaseFailed, stored.HostState{})
			Expect(s.Doubt(time.Hour)).To(And(person, HavePrefix("its update has failed")))
			Expect(s.Cancelled().Annotations[rebootv1.ProgressAnnotation]).NotTo(ContainSubstring("told to reboot"))
		})

		It("is in doubt if the Machine's note of it is damaged", func() {
			enter(rebootv1.PhaseDraining, stored.HostState{})
			s.Machine.Annotations[rebootv1.HostProfileAnnotation] = "{"
			Expect(s.Doubt(time.Hour)).To(person)
		})

		DescribeTable("takes an update in place for no boot", func(recordLost bool) {
			attempt.UpdatedAt = told
			enter(rebootv1.PhaseVerifying, ended(hostspec.Applied))
			s.Machine.Status.Conditions = append(s.Machine.Status.Conditions, metav1.Condition{
				Type: rebootv1.InServiceCondition, Status: metav1.ConditionFalse, Reason: string(rebootv1.PhaseVerifying), LastTransitionTime: metav1.NewTime(told),
			})
			if recordLost {
				s.Record = lifecycle.Presumed(s.Machine, true)
			}
			Expect(s.Doubt(time.Hour)).To(safe)
			s.Answer(s.Machine)
			Expect(stored.LastBootOf(s.Machine)).To(HaveField("After", BeZero()), "a requested-at must still get its reboot")
			Expect(s.Cancelled().Annotations[rebootv1.ProgressAnnotation]).To(And(ContainSubstring("has been updated"), Not(ContainSubstring("reboot"))))

			report("old", corev1.ConditionFalse, time.Minute)
			Expect(s.Doubt(time.Hour)).To(ContainSubstring("not Ready"))
			comeBack()
			s.Answer(s.Machine)
			Expect(stored.LastBootOf(s.Machine)).To(HaveField("After.IsZero()", !recordLost), "only the presumed record has a time for a new boot")
		}, Entry("by its record", false), Entry("with its record lost", true))
	})
})
