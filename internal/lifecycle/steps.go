package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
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
	return r.waitAs(rebootv1.ClusterUnreachableReason, "The workload cluster cannot be read: "+r.Unreachable).until(r.Now.Add(retryUnreachable))
}

// retryUnreachable is needed because an API server that comes back soon enough sends no event.
const retryUnreachable = 5 * time.Second

// editMachine returns a step only if the edit changes something.
func (r reboot) editMachine(edit func(*clusterv1.Machine)) (Step, bool) {
	machine := r.Machine.DeepCopy()
	edit(machine)
	return Step{Action: WriteMachine, Machine: machine}, !equality.Semantic.DeepEqual(machine, r.Machine)
}

func (r reboot) editNode(edit func(*corev1.Node)) Step {
	node := r.Node.DeepCopy()
	edit(node)
	return Step{Action: WriteNode, Node: node}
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
