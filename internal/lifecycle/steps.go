package lifecycle

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// advance returns a copy of a record with another phase and progress.
func advance(record *rebootv1.MachineReboot, phase rebootv1.Phase, progress stored.Progress) *rebootv1.MachineReboot {
	next := record.DeepCopy()
	SetPhase(next, phase)
	progress.WriteTo(next)
	return next
}

// save stores r.progress, which the caller has changed on its own copy of r.
func (r reboot) save(phase rebootv1.Phase) Step {
	return Step{Action: WriteRecord, Record: advance(r.Record, phase, r.progress)}
}

func (r reboot) wait(message string) Step {
	return r.waitAs(string(r.phase), message)
}

func (r reboot) waitAs(reason, message string) Step {
	return Step{Action: Wait, Status: stored.Cause{Reason: reason, Message: message}}
}

func (r reboot) waitForCluster() Step {
	return r.waitAs(rebootv1.ClusterUnreachableReason, "The workload cluster cannot be read: "+r.Unreachable).until(r.Now.Add(RetryUnreachable))
}

// RetryUnreachable is needed because an API server that comes back soon enough sends no event.
const RetryUnreachable = 5 * time.Second

// editMachine returns a step only if the edit changes labels, annotations or readiness gates, which are all that
// a reboot writes.
func (r reboot) editMachine(edit func(*clusterv1.Machine)) (Step, bool) {
	machine := r.Machine.DeepCopy()
	edit(machine)
	return Step{Action: WriteMachine, Machine: machine}, !sameMarks(&machine.ObjectMeta, &r.Machine.ObjectMeta) ||
		!slices.Equal(machine.Spec.ReadinessGates, r.Machine.Spec.ReadinessGates)
}

// sameMarks spares each step a comparison of whole objects by reflection, which took longer than all else in it.
func sameMarks(a, b *metav1.ObjectMeta) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

func (r reboot) editNode(edit func(*corev1.Node)) (Step, bool) {
	node := r.Node.DeepCopy()
	edit(node)
	return Step{Action: WriteNode, Node: node}, !sameMarks(&node.ObjectMeta, &r.Node.ObjectMeta) || node.Spec.Unschedulable != r.Node.Spec.Unschedulable
}

func (r reboot) editCluster(edit func(*clusterv1.Cluster)) (Step, bool) {
	cluster := r.Cluster.DeepCopy()
	edit(cluster)
	return Step{Action: WriteCluster, Cluster: cluster}, !sameMarks(&cluster.ObjectMeta, &r.Cluster.ObjectMeta)
}

// Workload pods and Jobs are not cached, so they are looked at again after a pause that grows with the wait.
const (
	shortestPause = 500 * time.Millisecond
	longestPause  = 10 * time.Second
)

// lookAgain returns when to look next at something that began at a time, or the first of some limits if sooner.
func (r reboot) lookAgain(since time.Time, limits ...time.Time) time.Time {
	at := r.Now.Add(min(max(r.Now.Sub(since)/10, shortestPause), longestPause))
	for _, limit := range limits {
		at = rules.Earliest(at, limit)
	}
	return at
}

func (r reboot) ownsCordon() bool {
	return marks.CordonedBy(r.Node) == r.Record.Name
}

func (r reboot) ownsMachine() bool {
	return r.Machine != nil && marks.Grantee(r.Machine) == r.Record.Name
}

func (r reboot) holdsSlot() bool {
	return marks.GrantedTo(r.Machine, r.Record.Name)
}

func (s Step) until(at time.Time) Step {
	s.WakeAt = at
	return s
}

func (s Step) tell(reason, message string) Step {
	s.Event = &Event{Reason: reason, Message: message}
	return s
}

func (s Step) warn(reason, message string) Step {
	s.Event = &Event{Warning: true, Reason: reason, Message: message}
	return s
}
