package remediation_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/remediation"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const timeout = 300 * time.Second

// world applies steps to the facts, as the API server would.
type world struct {
	remediation.Facts
	created int
}

func sickMachine() *world {
	w := &world{Facts: remediation.Facts{
		Now: time.Date(2027, 3, 26, 2, 0, 0, 0, time.UTC), Cluster: &clusterv1.Cluster{}, Node: &corev1.Node{},
		Machine: &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "m1", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "set", Controller: new(true)},
		}}},
	}}
	w.boot("a")
	w.fallSick()
	return w
}

// run takes steps until one waits, and returns its reason.
func (w *world) run() string {
	GinkgoHelper()
	for range 10 {
		switch step := remediation.Next(w.Facts); step.Action {
		case remediation.WriteMachine:
			w.Machine = step.Machine
		case remediation.CreateRecord:
			w.Record = step.Record
			w.created++
		case remediation.DeleteRecord:
			w.Record = nil
		case remediation.CancelHolder:
			w.Holder = step.Record
		default:
			return step.Status.Reason
		}
	}
	Fail("the steps do not end")
	return ""
}

func (w *world) after(d time.Duration) string {
	GinkgoHelper()
	w.Now = w.Now.Add(d)
	return w.run()
}

func (w *world) set(kind string, status metav1.ConditionStatus) {
	meta.SetStatusCondition(&w.Machine.Status.Conditions, metav1.Condition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(w.Now)})
}

func (w *world) fallSick() {
	w.Request = &rebootv1.RebootRemediation{}
	w.set(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse)
	w.set(clusterv1.MachineExternallyRemediatedCondition, metav1.ConditionFalse)
}

func (w *world) heal() {
	w.Request = nil
	w.set(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue)
}

func (w *world) boot(id string) {
	w.Node.Status.NodeInfo.BootID, w.Record = id, nil
}

func (w *world) waitAs(reason string) {
	w.Record.Status = rebootv1.MachineRebootStatus{Phase: rebootv1.PhasePending, Conditions: []metav1.Condition{{Type: rebootv1.ReadyCondition, Reason: reason}}}
}

func (w *world) hold(record *rebootv1.MachineReboot, phase rebootv1.Phase) {
	lifecycle.SetPhase(record, phase)
	w.Holder = record
}

var _ = Describe("Remediation", func() {
	var w *world

	BeforeEach(func() { w = sickMachine() })

	It("reboots once, waits for the health check, and then has the Machine replaced", func() {
		Expect(w.run()).To(Equal(rebootv1.RebootingReason))
		Expect(w.Record.Spec.BootID).To(Equal("a"))
		w.boot("b")
		Expect(w.run()).To(Equal(rebootv1.WaitingForHealthReason))
		Expect(w.Machine.Annotations[rebootv1.RemediationsAnnotation]).To(MatchJSON(`{"reboots":1,"rebootedAt":"2027-03-26T02:00:00Z","forgetAfterSeconds":3600}`))
		Expect(w.after(timeout - time.Second)).To(Equal(rebootv1.WaitingForHealthReason))
		Expect(w.after(time.Second)).To(Equal(rebootv1.ReplacingReason))
		Expect(w.Machine.Annotations).To(HaveKey(rebootv1.ReplaceAnnotation))
		Expect(w.created).To(Equal(1))
	})

	It("passes its method on to the reboot, and leaves it to the policies if it has none", func() {
		w.run()
		Expect(w.Record.Spec.Method).To(BeNil())
		w.Record, w.Request.Spec.Method = nil, &rebootv1.MethodChoice{Type: rebootv1.MethodMetal3}
		w.run()
		Expect(w.Record.Spec.Method).To(HaveField("Type", rebootv1.MethodMetal3))
	})

	It("counts a simulated reboot, asks for the next by its boot, and has the Machine replaced when none cures it", func() {
		w.Request.Spec.MaxReboots = new(int32(2))
		w.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		w.Machine.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "a"}
		for _, boot := range []string{"a", "a+simulated-1"} {
			Expect(w.after(timeout)).To(Equal(rebootv1.RebootingReason))
			Expect(w.Record.Spec.BootID).To(Equal(boot))
			stored.AdvanceLastBoot(w.Machine, stored.LastBoot{BootID: stored.NextSimulatedBoot(boot)})
			w.Record = nil
			Expect(w.run()).To(Equal(rebootv1.WaitingForHealthReason))
		}
		Expect(w.after(timeout)).To(Equal(rebootv1.ReplacingReason))
	})

	DescribeTable("keeps a Ready Node whose new boot no health check has judged", func(blind func()) {
		w.run()
		w.boot("b")
		w.Node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		blind()
		w.run()
		Expect(w.after(timeout)).To(Equal(rebootv1.NotMarkedReason))
		w.Unwatched, w.Machine.Status.NodeInfo = false, &corev1.NodeSystemInfo{BootID: "b"}
		Expect(w.run()).To(Equal(rebootv1.ReplacingReason))
	},
		Entry("since it is paused or gone", func() { w.Unwatched = true }),
		Entry("since Cluster API is down", func() { w.Machine.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "a"} }),
	)

	It("gives up a boot that stays sick, to try the next", func() {
		w.Request.Spec.MaxReboots = new(int32(2))
		w.run()
		w.hold(w.Record, rebootv1.PhaseVerifying)
		w.boot("b")
		w.run()
		Expect(w.Holder.Spec.Cancel).To(BeFalse())
		w.after(timeout)
		Expect(w.Holder.Spec.Cancel).To(BeTrue())
		w.Holder = nil
		w.run()
		Expect(w.Record.Spec.BootID).To(Equal("b"))
	})

	DescribeTable("counts a reboot until the Machine has been healthy for forgetAfterSeconds", func(healthy time.Duration, reason string) {
		w.run()
		w.boot("b")
		w.heal()
		w.run()
		w.after(healthy)
		w.fallSick()
		Expect(w.run()).To(Equal(reason))
	},
		Entry(nil, time.Hour-time.Second, rebootv1.ReplacingReason),
		Entry(nil, time.Hour, rebootv1.RebootingReason),
	)

	It("does not count a reboot that was withdrawn, and asks again for the same boot", func() {
		w.run()
		w.heal()
		w.run()
		Expect(w.Machine.Annotations).To(BeEmpty())
		lifecycle.SetPhase(w.Record, rebootv1.PhaseCancelled)
		w.fallSick()
		Expect(w.run()).To(Equal(rebootv1.RebootingReason))
		Expect(w.created).To(Equal(2))
	})

	It("keeps the count when a move drops the Machine's status", func() {
		w.run()
		w.boot("b")
		w.Machine.Status = clusterv1.MachineStatus{}
		w.run()
		Expect(w.after(24 * time.Hour)).To(Equal(rebootv1.NotMarkedReason))
		w.fallSick()
		Expect(w.run()).To(Equal(rebootv1.ReplacingReason))
	})

	It("gives the health check its time again after a pause", func() {
		w.run()
		w.boot("b")
		w.run()
		w.set(clusterv1.PausedCondition, metav1.ConditionTrue)
		Expect(w.after(time.Hour)).To(Equal(rebootv1.PausedReason))
		w.set(clusterv1.PausedCondition, metav1.ConditionFalse)
		Expect(w.run()).To(Equal(rebootv1.WaitingForHealthReason))
	})

	It("respects a person's cancel", func() {
		w.run()
		w.Record.Spec.Cancel = true
		lifecycle.SetPhase(w.Record, rebootv1.PhaseCancelled)
		Expect(w.after(time.Hour)).To(Equal("Cancelled"))
		Expect(w.created).To(Equal(1))
	})

	It("has the Machine replaced when its own reboot fails", func() {
		w.run()
		w.hold(w.Record, rebootv1.PhaseFailed)
		Expect(w.run()).To(Equal(rebootv1.ReplacingReason))
	})

	It("waits for another reboot, and has the Machine replaced when that fails and hands it back", func() {
		w.hold(&rebootv1.MachineReboot{}, rebootv1.PhaseRebooting)
		Expect(w.run()).To(Equal(rebootv1.RebootingReason))
		w.hold(w.Holder, rebootv1.PhaseFailed)
		marks.Shield(w.Machine)
		Expect(w.run()).To(Equal(rebootv1.HeldReason))
		marks.Expose(w.Machine)
		Expect(w.run()).To(Equal(rebootv1.ReplacingReason))
		Expect(w.created).To(BeZero())
	})

	It("says so if a Machine that has no Node has no owner either", func() {
		w.Node, w.Machine.OwnerReferences = nil, nil
		Expect(w.run()).To(Equal(rebootv1.MachineNotReadyReason))
		Expect(w.after(timeout)).To(Equal(rebootv1.NotReplaceableReason))
	})

	DescribeTable("after the timeout, a reboot that waits", func(reason, then string) {
		w.run()
		w.waitAs(reason)
		w.run()
		Expect(w.after(timeout - time.Second)).To(Equal(reason))
		Expect(w.after(time.Second)).To(Equal(then))
	},
		Entry(nil, rebootv1.MachineNotReadyReason, rebootv1.ReplacingReason),
		Entry(nil, rebootv1.MethodUnavailableReason, rebootv1.ReplacingReason),
		Entry(nil, rebootv1.TooManyFailuresReason, rebootv1.ReplacingReason),
		Entry(nil, rebootv1.GateClosedReason, rebootv1.GateClosedReason),
		Entry(nil, rebootv1.ControlPlaneUnsafeReason, rebootv1.ControlPlaneUnsafeReason),
	)

	It("does not charge an outage to a Machine that cannot be rebooted", func() {
		w.run()
		w.waitAs(rebootv1.MachineNotReadyReason)
		w.run()
		w.Unreachable = "no route"
		Expect(w.after(time.Hour)).To(Equal(rebootv1.ClusterUnreachableReason))
		w.Unreachable = ""
		Expect(w.run()).To(Equal(rebootv1.MachineNotReadyReason))
	})

	DescribeTable("writes nothing", func(change func(), reason string) {
		change()
		Expect(remediation.Next(w.Facts)).To(And(HaveField("Action", remediation.Wait), HaveField("Status.Reason", reason)))
	},
		Entry("for a request that no health check made", func() { w.Machine.Status.Conditions = nil }, rebootv1.NotMarkedReason),
		Entry("for a mark with no request", func() { w.Request = nil }, rebootv1.NotMarkedReason),
		Entry("in a paused Cluster", func() { w.Cluster.Spec.Paused = new(true) }, rebootv1.PausedReason),
		Entry("under a hold", func() { w.KeepOff = admission.Obstacle{Reason: rebootv1.HeldReason} }, rebootv1.HeldReason),
		Entry("over a damaged count", func() { w.Machine.Annotations = map[string]string{rebootv1.RemediationsAnnotation: "{"} }, rebootv1.InvalidPolicyReason),
	)
})
