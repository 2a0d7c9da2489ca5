package lifecycle_test

import (
	"reflect"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/grant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	oldBoot = "boot-0"
	// The defaults of a policy's timeouts.
	signalTimeout = 5 * time.Minute
	bootTimeout   = 30 * time.Minute
	drainTimeout  = 30 * time.Minute
	// mostWrites is far more than any reboot needs between two waits.
	mostWrites = 40
	// retryAfterError stands for the back-off of a controller's queue.
	retryAfterError = 20 * time.Second
)

// The world's one policy has the window 10:00-12:00, and its clock starts at 10:30.
var (
	dawn       = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)
	windowEnd  = dawn.Add(90 * time.Minute)
	nextWindow = windowEnd.Add(22 * time.Hour)
)

// world is one Machine and all around it, in memory. It plays the manager by applying each step, and
// checks the promises at every write.
type world struct {
	fleetStopped bool

	Gomega
	now time.Time

	cluster  *clusterv1.Cluster
	policies []rebootv1.RebootPolicy
	record   *rebootv1.MachineReboot
	machine  *clusterv1.Machine
	node     *corev1.Node
	pod      *lifecycle.Delivery
	power    *powerOrder
	host     host
	// deployment is nil for a Machine in no group.
	deployment *clusterv1.MachineDeployment
	// history is the finished records of earlier reboots.
	history []rebootv1.MachineReboot
	passes  []rebootv1.RollingReboot
	workload
	hookJobs

	// occupied means that the Node has pods to evict.
	occupied bool
	// These are faults, empty while there is none.
	unreachable, drainBlocker, methodRefusal, orderRefusal string
	// clusterAPILags freezes the Machine's status, and crashAtIssue loses the next order before it is delivered.
	clusterAPILags, crashAtIssue bool
	theirCordon, theirShield     bool

	// orders are all that were ever delivered.
	orders []stored.Order
	// checked is the method that the step at hand has found usable.
	checked rebootv1.MethodType
	writes  []string
	events  []lifecycle.Event
	// story is what a property has drawn, for the report of a broken promise.
	story []string
	// waiting is the last step that said to wait.
	waiting lifecycle.Step
}

func newWorld(g Gomega) *world {
	w := &world{Gomega: g, now: dawn, occupied: true}
	born := metav1.NewTime(dawn.AddDate(0, -1, 0))
	w.cluster = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo", UID: "first"}}
	w.policies = []rebootv1.RebootPolicy{{
		ObjectMeta: metav1.ObjectMeta{Name: "mornings"},
		Spec:       rebootv1.RebootPolicySpec{Windows: []string{"10:00-12:00"}},
	}}
	w.record = &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Name: "request", CreationTimestamp: metav1.NewTime(dawn)},
		Spec:       rebootv1.MachineRebootSpec{MachineName: "w1", BootID: oldBoot},
	}
	w.machine = &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", CreationTimestamp: born, Generation: 1},
		Spec:       clusterv1.MachineSpec{ProviderID: "test://w1"},
	}
	w.kubeletReports()
	w.node.CreationTimestamp = born
	w.clusterAPIActs()
	return w
}

func (w *world) objects() admission.Objects {
	o := admission.Objects{Cluster: w.cluster, Policies: w.policies, Reboots: append([]rebootv1.MachineReboot{*w.record}, w.history...)}
	o.Observed, o.Passes = w.observed(), w.passes
	if w.deployment != nil {
		o.MachineDeployments = []clusterv1.MachineDeployment{*w.deployment}
	}
	o.AllNodes, o.Unreachable = w.unreachable == "", w.unreachable != ""
	if w.machine != nil {
		o.Machines = []clusterv1.Machine{*w.machine}
	}
	if w.node != nil && o.AllNodes {
		o.Nodes = []corev1.Node{*w.node}
	}
	return o
}

func (w *world) facts() lifecycle.Facts {
	f := lifecycle.Facts{
		Now: w.now, Record: w.record.DeepCopy(), Cluster: w.cluster.DeepCopy(), Machine: w.machine.DeepCopy(),
		Clearance: admission.Recheck(w.objects(), w.record, w.now), Unreachable: w.unreachable, FleetStopped: w.fleetStopped,
		Delivery: w.delivery(),
	}
	if w.unreachable == "" {
		f.Node = w.node.DeepCopy()
	}
	return f
}

// next answers the lifecycle's questions until it writes or waits.
func (w *world) next() lifecycle.Step {
	f := w.facts()
	asked := map[string]bool{}
	w.checked = ""
	for {
		step := lifecycle.Next(f)
		if !w.answer(&f, step) {
			w.promise(reflect.DeepEqual(f.Record, w.record) && reflect.DeepEqual(f.Machine, w.machine) && reflect.DeepEqual(f.Cluster, w.cluster) &&
				(f.Node == nil || reflect.DeepEqual(f.Node, w.node)), "the facts are not changed")
			return step
		}
		question := string(step.Action) + " " + step.Hook.ID()
		w.promise(!asked[question], "nothing is asked twice: "+question)
		w.promise(w.unreachable == "", "a cluster that cannot be read is asked nothing: "+question)
		asked[question] = true
	}
}

// step has the manager make one write, and reports whether there was one to make.
func (w *world) step() bool {
	if w.recordGone() {
		return false
	}
	w.reportConditions()
	w.clusterAPIActs()
	step := w.next()
	w.checkPromises(step)
	if step.Action != lifecycle.Wait {
		taken := w.apply(step)
		if !taken {
			w.waiting = lifecycle.Step{WakeAt: w.now.Add(retryAfterError)}
		}
		return taken
	}
	w.waiting = step
	if step.Status.Reason != "" {
		w.record.Status = report.Record(w.record, step.Status)
	}
	return w.admit()
}

func (w *world) reportConditions() {
	for _, v := range admission.Decide(w.objects(), w.now).Verdicts {
		w.machine.Status.Conditions, _ = report.Merge(w.machine.Status.Conditions, report.Machine(v), w.machine.Generation)
	}
}

// admit plays the admitter, one write at a time.
func (w *world) admit() bool {
	r := w.request()
	if r == nil || w.paused() {
		return false
	}
	answer := grant.AnswerTo(r, w.now, time.Second)
	if answer.Record != nil {
		w.storeRecord(answer.Record)
	}
	if answer.Machine != nil {
		w.storeMachine(answer.Machine)
	}
	if !answer.Writes() {
		w.record.Status = report.Request(r)
	}
	return answer.Writes()
}

// request returns the record's place in the queue, if it has one.
func (w *world) request() *admission.Request {
	for _, r := range admission.Decide(w.objects(), w.now).Requests {
		if r.Record != nil {
			return r
		}
	}
	return nil
}

// settle has the manager do all that it can without time passing.
func (w *world) settle() {
	for n := 0; w.step(); n++ {
		w.Expect(n).To(BeNumerically("<", mostWrites), "it never waits: %v", w.writes)
	}
}

// passTo lets time pass. The manager runs only at the moments that it asked to be woken for.
func (w *world) passTo(end time.Time) {
	for w.settle(); !w.recordGone(); w.settle() {
		wake := rules.Earliest(w.waiting.WakeAt, admission.Decide(w.objects(), w.now).WakeAt)
		if wake.IsZero() || wake.After(end) {
			break
		}
		w.now = wake
	}
	w.now = end
}

func (w *world) pass(d time.Duration) {
	w.passTo(w.now.Add(d))
}

// runUntil takes an untroubled reboot forward, and stops right after the write named.
func (w *world) runUntil(write string) {
	for n := 0; !slices.Contains(w.writes, write); n++ {
		w.Expect(n).To(BeNumerically("<", 2*mostWrites), "it never wrote %q: %v", write, w.writes)
		switch {
		case w.step() || slices.Contains(w.writes, write):
		case w.jobsEnd(lifecycle.JobSucceeded):
		case w.machine != nil && !w.machine.DeletionTimestamp.IsZero() && w.replaces():
			w.machine = nil
		case w.delivery() != nil && !w.bootEnded():
			w.reboots()
		default:
			w.now = w.now.Add(min(max(w.waiting.WakeAt.Sub(w.now), time.Second), time.Minute))
		}
	}
}

func (w *world) phase() rebootv1.Phase {
	return w.record.Phase()
}

func (w *world) progress() stored.Progress {
	progress, err := stored.ProgressOf(w.record)
	w.Expect(err).NotTo(HaveOccurred())
	return progress
}

// says returns what the record tells people.
func (w *world) says() string {
	ready := meta.FindStatusCondition(w.record.Status.Conditions, rebootv1.ReadyCondition)
	w.Expect(ready).NotTo(BeNil())
	return ready.Reason + ": " + ready.Message
}

func (w *world) recordGone() bool {
	return !w.record.DeletionTimestamp.IsZero() && len(w.record.Finalizers) == 0
}

func (w *world) paused() bool {
	return w.cluster.Spec.Paused != nil && *w.cluster.Spec.Paused
}
