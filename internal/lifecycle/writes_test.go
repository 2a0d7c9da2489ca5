package lifecycle_test

import (
	"maps"
	"slices"
	"strconv"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// apply stores what a step writes, as the API servers would, and adds it to the transcript. It reports false
// if an order was refused.
func (w *world) apply(step lifecycle.Step) bool {
	stands := true
	switch step.Action {
	case lifecycle.WriteRecord:
		w.storeRecord(step.Record)
	case lifecycle.WriteMachine:
		w.storeMachine(step.Machine)
	case lifecycle.WriteNode:
		w.note("node", nodeMarks(w.node), nodeMarks(step.Node))
		w.node = step.Node
	case lifecycle.Issue:
		w.storeRecord(step.Record)
		if !w.crashAtIssue {
			stands = w.deliver(step.Order)
		}
		w.crashAtIssue = false
	case lifecycle.Deliver:
		stands = w.deliver(step.Order)
	case lifecycle.Retract:
		w.retract()
	case lifecycle.WriteCluster:
		w.cluster = step.Cluster
		w.writes = append(w.writes, "cluster failures="+strconv.Itoa(w.failures()))
	case lifecycle.ResumeJob:
		w.resumeJob(step.Job)
	case lifecycle.DeleteJob:
		w.deleteJob(step.Job)
	default:
		w.Expect(step.Action).To(BeEmpty(), "the world does not know this action")
	}
	if step.Event != nil {
		w.events = append(w.events, *step.Event)
	}
	return stands
}

func (w *world) storeRecord(record *rebootv1.MachineReboot) {
	write := "record"
	if phase := record.Labels[rebootv1.PhaseLabel]; phase != w.record.Labels[rebootv1.PhaseLabel] {
		write += " " + phase
	} else if progress, _ := stored.ProgressOf(record); progress.Attempt.Undo != "" {
		write += " undo"
	} else if before, _ := stored.ProgressOf(w.record); !progress.Attempt.VerifiedAt.Equal(before.Attempt.VerifiedAt) {
		write += " verified"
	}
	w.record, w.writes = record, append(w.writes, write)
}

func (w *world) storeMachine(machine *clusterv1.Machine) {
	w.note("machine", machineMarks(w.machine), machineMarks(machine))
	if !equality.Semantic.DeepEqual(machine.Spec, w.machine.Spec) {
		machine.Generation++
	}
	w.machine = machine
}

// note words a write as the marks that it adds and removes.
func (w *world) note(write string, before, after []string) {
	for _, mark := range before {
		if !slices.Contains(after, mark) {
			write += " -" + mark
		}
	}
	for _, mark := range after {
		if !slices.Contains(before, mark) {
			write += " +" + mark
		}
	}
	w.writes = append(w.writes, write)
}

// writesAfter returns the transcript from just after the first such write.
func (w *world) writesAfter(write string) []string {
	w.Expect(w.writes).To(ContainElement(write))
	return w.writes[slices.Index(w.writes, write)+1:]
}

func machineMarks(m *clusterv1.Machine) []string {
	if m == nil {
		return nil
	}
	return present(map[string]bool{
		"grant":   metav1.HasLabel(m.ObjectMeta, rebootv1.InProgressLabel) || metav1.HasAnnotation(m.ObjectMeta, rebootv1.GrantedToAnnotation),
		"shield":  m.Annotations[clusterv1.MachineSkipRemediationAnnotation] == rebootv1.ShieldValue,
		"gate":    slices.Contains(m.Spec.ReadinessGates, clusterv1.MachineReadinessGate{ConditionType: rebootv1.InServiceCondition}),
		"steer":   m.Annotations[clusterv1.DeleteMachineAnnotation] == rebootv1.ShieldValue || metav1.HasAnnotation(m.ObjectMeta, rebootv1.SteeredUntilAnnotation),
		"replace": metav1.HasAnnotation(m.ObjectMeta, rebootv1.ReplaceAnnotation),
	})
}

func nodeMarks(n *corev1.Node) []string {
	if n == nil {
		return nil
	}
	return present(map[string]bool{
		"cordon":  n.Spec.Unschedulable,
		"claim":   metav1.HasAnnotation(n.ObjectMeta, rebootv1.CordonedByAnnotation),
		"exclude": metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers),
		"keep":    n.Annotations[scaleDownDisabled] == "true",
		"loan":    metav1.HasAnnotation(n.ObjectMeta, rebootv1.BorrowedAnnotation),
	})
}

func present(set map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(set)), func(name string) bool { return !set[name] })
}

// traces lists all that is set on the Machine, on its BareMetalHost and in the workload cluster.
func (w *world) traces() []string {
	return slices.Concat(machineMarks(w.machine), nodeMarks(w.node), present(map[string]bool{
		"pod": w.pod != nil, "job": len(w.jobs) > 0, "announcement": w.announced(), "power order": w.power != nil,
	}))
}

// failures counts those of all groups.
func (w *world) failures() int {
	all, err := stored.FailuresOf(w.cluster)
	w.Expect(err).NotTo(HaveOccurred())
	return len(slices.Concat(slices.Collect(maps.Values(all))...))
}
