// Package replace decides what the replacement of one Machine does next. Each step is worked out from what is
// stored, so a manager may stop after any of them.
package replace

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// No watch covers infrastructure objects, pods or VolumeAttachments, so a wait ends in another look.
const (
	lookSoon  = 5 * time.Second
	lookLater = time.Minute
)

// Reasons of events.
const (
	reasonReplacing   = "Replacing"
	reasonHandedOver  = "HandedOver"
	reasonNotReplaced = "NotReplaced"
	reasonWaiting     = "ReplacementWaiting"
	reasonReplaced    = "Replaced"
)

// Facts is what is known of one Machine that is marked for replacement, or noted on its Cluster. Nothing in it
// is changed.
type Facts struct {
	Now     time.Time
	Cluster *clusterv1.Cluster
	Name    string
	// Machine is nil if it does not exist.
	Machine *clusterv1.Machine
	// Owner is the Machine's MachineSet or MachinePool, if that exists.
	Owner *metav1.PartialObjectMetadata
	// KeepOff names a pause, a hold or a policy that cannot be read.
	KeepOff string
	// Unreachable says why the Machine's Node could not be read. Otherwise Node is the Machine's, or nil if
	// it has none.
	Unreachable string
	Node        *corev1.Node
	// Remains is nil until a step has asked for it.
	Remains *Remains
}

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until WakeAt.
	Wait Action = "Wait"
	// Inspect asks for Facts.Remains.
	Inspect Action = "Inspect"
	// WriteCluster stores Step.Cluster, locked on the version in Facts.
	WriteCluster Action = "WriteCluster"
	// WriteMachine stores Step.Machine, likewise.
	WriteMachine Action = "WriteMachine"
	// WriteConditions stores the status of Step.Machine, likewise.
	WriteConditions Action = "WriteConditions"
	// DeleteMachine deletes the Machine, likewise.
	DeleteMachine Action = "DeleteMachine"
	// DeleteLeftovers deletes all of Step.Leftovers, with no grace period.
	DeleteLeftovers Action = "DeleteLeftovers"
	// ReleaseAttachments removes the finalizers of the VolumeAttachments in Step.Leftovers.
	ReleaseAttachments Action = "ReleaseAttachments"
)

// Step is the next thing to do.
type Step struct {
	Action    Action
	Cluster   *clusterv1.Cluster
	Machine   *clusterv1.Machine
	Leftovers Leftovers
	WakeAt    time.Time
	// Event is to be emitted once the action has succeeded.
	Event *lifecycle.Event
}

// replacement is Facts with the Cluster's entry read.
type replacement struct {
	Facts
	entry stored.Replacement
	noted bool
}

// Wanted reports whether a Machine, which may be nil, is marked for replacement.
func Wanted(machine *clusterv1.Machine) bool {
	return machine != nil && metav1.HasAnnotation(machine.ObjectMeta, rebootv1.ReplaceAnnotation)
}

// Next returns the next step of a replacement.
func Next(f Facts) Step {
	r := replacement{Facts: f}
	r.entry, r.noted = stored.ReplacingOf(f.Cluster)[f.Name]
	switch {
	case admission.Paused(f.Cluster, f.Machine) != "" || !f.Cluster.DeletionTimestamp.IsZero():
		return Step{Action: Wait}
	case f.Machine == nil || !f.Machine.DeletionTimestamp.IsZero():
		return r.deleted()
	case !Wanted(f.Machine):
		return r.takeBack()
	case f.Unreachable != "":
		return r.waitForCluster()
	case health.NodeReady(f.Node) && !foundUnhealthy(f.Machine):
		step, _ := r.editMachine(marks.Keep)
		return step.tell(reasonNotReplaced, "The Machine is kept: its Node is Ready, and no health check holds it to be unhealthy")
	}
	if why := r.obstacle(); why != "" {
		return r.wait(lookLater).warn(reasonNotReplaced, why)
	}
	if health.InControlPlane(f.Machine) {
		return r.handOver()
	}
	if step, needed := r.prepareDeletion(); needed {
		return step
	}
	return Step{Action: DeleteMachine}.warn(reasonReplacing, prose.Because("Deleted the Machine, so that its owner replaces it", r.why()))
}

func (r replacement) why() string {
	return r.Machine.Annotations[rebootv1.ReplaceAnnotation]
}

// prepareDeletion notes what will have to be cleared away. Cluster API's drain is skipped only for a dead node,
// on which a PodDisruptionBudget may refuse for good.
func (r replacement) prepareDeletion() (Step, bool) {
	entry := stored.Replacement{
		NodeName: r.Machine.Status.NodeRef.Name, ProviderID: r.Machine.Spec.ProviderID, Infrastructure: r.Machine.Spec.InfrastructureRef,
	}
	if r.Node != nil {
		entry.NodeName, entry.NodeUID = r.Node.Name, r.Node.UID
	}
	if !r.noted || (entry != r.entry && r.Machine.DeletionTimestamp.IsZero()) {
		return r.note(entry), true
	}
	return r.editMachine(func(m *clusterv1.Machine) { marks.SkipDrain(m, health.KubeletSilent(r.Node)) })
}

// deleted follows a deletion to its end, even one that the Machine's owner began before we could.
func (r replacement) deleted() Step {
	switch {
	case r.entry.HandedOver:
		return r.drop()
	case !r.noted && (!Wanted(r.Machine) || health.InControlPlane(r.Machine)):
		return Step{Action: Wait}
	case r.Unreachable != "":
		return r.waitForCluster()
	}
	if r.Machine != nil {
		if step, needed := r.prepareDeletion(); needed {
			return step
		}
	}
	return r.clear()
}

// takeBack undoes all that was done for a Machine that stays. The entry goes last.
func (r replacement) takeBack() Step {
	if !r.noted {
		return Step{Action: Wait}
	}
	if r.entry.HandedOver {
		if step, changed := r.editConditions(unmark); changed {
			return step.tell(reasonNotReplaced, "The control plane is no longer asked to replace the Machine")
		}
	}
	if step, changed := r.editMachine(func(m *clusterv1.Machine) { marks.SkipDrain(m, false) }); changed {
		return step
	}
	return r.drop()
}

func (r replacement) note(entry stored.Replacement) Step {
	cluster := r.Cluster.DeepCopy()
	stored.NoteReplacement(cluster, r.Name, entry)
	return Step{Action: WriteCluster, Cluster: cluster}
}

func (r replacement) drop() Step {
	cluster := r.Cluster.DeepCopy()
	stored.DropReplacement(cluster, r.Name)
	return Step{Action: WriteCluster, Cluster: cluster}
}

func (r replacement) editMachine(edit func(*clusterv1.Machine)) (Step, bool) {
	machine := r.Machine.DeepCopy()
	edit(machine)
	return Step{Action: WriteMachine, Machine: machine}, !equality.Semantic.DeepEqual(machine, r.Machine)
}

func (r replacement) editConditions(edit func(*clusterv1.Machine)) (Step, bool) {
	step, changed := r.editMachine(edit)
	step.Action = WriteConditions
	return step, changed
}

func (r replacement) wait(d time.Duration) Step {
	return Step{Action: Wait, WakeAt: r.Now.Add(d)}
}

func (r replacement) waitForCluster() Step {
	return r.wait(lookSoon).warn(reasonWaiting, "The Machine's Node cannot be read: "+r.Unreachable)
}

func (s Step) tell(reason, message string) Step {
	s.Event = &lifecycle.Event{Reason: reason, Message: message}
	return s
}

func (s Step) warn(reason, message string) Step {
	s.Event = &lifecycle.Event{Warning: true, Reason: reason, Message: message}
	return s
}
