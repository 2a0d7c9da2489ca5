package rolling_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var start = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

type (
	spec   = rebootv1.RollingRebootSpec
	counts = rebootv1.RollingCounts
)

// world is a MachineDeployment and a pass over its Cluster. Admission and the pass decide for themselves; a reboot
// goes only as far as a test takes it.
type world struct {
	Gomega
	admission.Objects
	now time.Time
	// ahead is what the queue answers.
	ahead string
	// waits is the last step that waited, and events are the reasons of all that were told.
	waits  rolling.Step
	events []string
	made   int
}

func newWorld(g Gomega, size, limit int, s spec) *world {
	w := &world{Gomega: g, now: start.Add(-time.Hour)}
	w.Cluster, w.AllNodes = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}, true
	w.Policies = []rebootv1.RebootPolicy{{Spec: rebootv1.RebootPolicySpec{MaxUnavailable: new(intstr.FromInt(limit))}}}
	w.MachineDeployments = []clusterv1.MachineDeployment{{ObjectMeta: metav1.ObjectMeta{Name: "md"}, Spec: clusterv1.MachineDeploymentSpec{Replicas: new(int32(size))}}}
	for range size {
		w.join()
	}
	if w.now, s.BootedBefore = start, new(metav1.NewTime(start)); s.Target.Kind == "" {
		s.Target = rebootv1.RollingTarget{Kind: "Cluster", Name: "demo"}
	}
	w.Passes = []rebootv1.RollingReboot{{ObjectMeta: metav1.ObjectMeta{Name: "fix"}, Spec: s}}
	return w
}

// join adds a healthy Machine: w1, w2 and so on.
func (w *world) join() {
	w.made++
	object := metav1.ObjectMeta{Name: fmt.Sprint("w", w.made), CreationTimestamp: metav1.NewTime(w.now)}
	node := corev1.Node{ObjectMeta: object, Spec: corev1.NodeSpec{ProviderID: "test://" + object.Name}}
	node.Status.NodeInfo.BootID, node.Status.Conditions = "boot-0", []corev1.NodeCondition{{Type: "Ready", Status: "True"}}
	object.Labels = map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}
	w.Nodes, w.Machines = append(w.Nodes, node), append(w.Machines, clusterv1.Machine{ObjectMeta: object, Spec: clusterv1.MachineSpec{ProviderID: node.Spec.ProviderID}})
	w.link(object.Name, "True")
}

// link gives a Machine its status.
func (w *world) link(name string, available metav1.ConditionStatus) {
	status := &w.machine(name).Status
	status.NodeRef.Name = name
	status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: available, LastTransitionTime: metav1.NewTime(w.now)}}
}

func (w *world) remove(name string) {
	w.Machines = slices.DeleteFunc(w.Machines, func(m clusterv1.Machine) bool { return m.Name == name })
	w.Nodes = slices.DeleteFunc(w.Nodes, func(n corev1.Node) bool { return n.Name == name })
}

func (w *world) machine(name string) *clusterv1.Machine {
	return &w.Machines[slices.IndexFunc(w.Machines, func(m clusterv1.Machine) bool { return m.Name == name })]
}

func (w *world) node(name string) *corev1.Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n corev1.Node) bool { return n.Name == name })]
}

// record returns a Machine's first.
func (w *world) record(machine string) *rebootv1.MachineReboot {
	return &w.Reboots[slices.IndexFunc(w.Reboots, func(r rebootv1.MachineReboot) bool { return r.Spec.MachineName == machine })]
}

func (w *world) pass() *rebootv1.RollingReboot {
	return &w.Passes[0]
}

func (w *world) state() stored.Pass {
	state, err := stored.PassOf(w.pass())
	w.Expect(err).NotTo(HaveOccurred())
	return state
}

// in names the Machines that have a record in a phase.
func (w *world) in(phase rebootv1.Phase) (names []string) {
	for i := range w.Reboots {
		if w.Reboots[i].Phase() == phase {
			names = append(names, w.Reboots[i].Spec.MachineName)
		}
	}
	return names
}

func (w *world) tainted() (names []string) {
	for i := range w.Nodes {
		if marks.Tainted(&w.Nodes[i]) {
			names = append(names, w.Nodes[i].Name)
		}
	}
	return names
}

// rest lets a second go by and does all that is due. It returns the phase, and what the pass says.
func (w *world) rest() string {
	w.now = w.now.Add(time.Second)
	for i := 0; ; i++ {
		d := admission.Decide(w.Objects, w.now)
		if !w.movePass(d) && !w.moveRecords(d) && !w.moveTaints(d) {
			break
		}
		w.Expect(i).To(BeNumerically("<", 50), "it never comes to rest")
	}
	cause := w.waits.Status
	if w.pass().Phase().Finished() {
		cause = w.state().Cause
	}
	return fmt.Sprintf("%s %s: %s", w.pass().Phase(), cause.Reason, cause.Message)
}

func (w *world) movePass(d admission.Decision) bool {
	if len(d.Passes) == 0 {
		return false
	}
	facts := rolling.Facts{Now: w.now, Cluster: w.Cluster, Pass: d.Passes[0], Requests: d.Requests, Unreachable: w.Unreachable}
	step := rolling.Next(facts)
	if step.Action == rolling.AskTurn {
		facts.Turn = &rolling.Turn{Ahead: w.ahead}
		step = rolling.Next(facts)
	}
	if step.Action == rolling.Wait {
		w.waits = step
		return false
	}
	if w.Passes[0] = *step.Pass; step.Event != nil {
		w.events = append(w.events, step.Event.Reason)
	}
	return true
}

func (w *world) moveRecords(d admission.Decision) (moved bool) {
	for _, r := range d.Requests {
		if r.Recordable() {
			w.Reboots, moved = append(w.Reboots, *lifecycle.NewTriggerRecord(w.Cluster, r, stored.BootOf(r.Machine, w.node(r.Machine.Name)))), true
		} else if r.Outcome == admission.Start {
			marks.Grant(r.Machine, r.Record.Name)
			*w.record(r.Machine.Name), moved = *lifecycle.Start(r, w.now), true
		}
	}
	return moved || w.withdraw()
}

func (w *world) withdraw() (moved bool) {
	for i := range w.Reboots {
		record := &w.Reboots[i]
		if phase := record.Phase(); (phase == rebootv1.PhasePending || phase == rebootv1.PhasePreparing) && admission.Recheck(w.Objects, record, w.now).Withdrawn {
			lifecycle.SetPhase(record, rebootv1.PhaseCancelled)
			if machine := w.machine(record.Spec.MachineName); marks.GrantedTo(machine, record.Name) {
				marks.Release(machine)
			}
			moved = true
		}
	}
	return moved
}

func (w *world) moveTaints(d admission.Decision) (moved bool) {
	for i := range w.Nodes {
		node := &w.Nodes[i]
		if wanted := slices.ContainsFunc(d.Verdicts, func(v admission.Verdict) bool { return v.Node == node && v.Taint }); marks.Tainted(node) != wanted {
			marks.Taint(node, wanted)
			moved = true
		}
	}
	return moved
}

// reach takes a Machine's record to a phase.
func (w *world) reach(phase rebootv1.Phase, name string) {
	record := w.record(name)
	lifecycle.SetPhase(record, phase)
	switch {
	case phase == rebootv1.PhaseFailed:
		stored.Progress{Cause: stored.Cause{Reason: "BootTimeout", Message: "It did not come back"}}.WriteTo(record)
	case phase != rebootv1.PhaseSucceeded:
	case w.pass().Spec.Action == rebootv1.ActionReplace:
		stored.Progress{Attempt: stored.Attempt{Method: "Replace"}}.WriteTo(record)
		w.remove(name)
	default:
		w.node(name).Status.NodeInfo.BootID = "boot-1"
		stored.AdvanceLastBoot(w.machine(name), stored.LastBoot{BootID: "boot-1", After: w.now})
		marks.Release(w.machine(name))
	}
}

func (w *world) succeed(names ...string) string {
	for _, name := range names {
		w.Expect(w.record(name).Phase().UnderWay()).To(BeTrue(), "%s has not started", name)
		w.reach(rebootv1.PhaseSucceeded, name)
	}
	return w.rest()
}

// move drops what a move to another management cluster does.
func (w *world) move() {
	for i := range w.Machines {
		w.Machines[i].Status, w.Machines[i].CreationTimestamp = clusterv1.MachineStatus{}, metav1.NewTime(w.now)
	}
	w.pass().CreationTimestamp = metav1.NewTime(w.now)
}
