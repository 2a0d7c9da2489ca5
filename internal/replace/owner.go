package replace

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// handOverReason marks a HealthCheckSucceeded condition as ours, and not a health check's.
const handOverReason = "RebootFailed"

// WorkerOwner returns the reference to a Machine's MachineSet or MachinePool, if it has either.
func WorkerOwner(machine *clusterv1.Machine) *metav1.OwnerReference {
	owner := metav1.GetControllerOf(machine)
	if owner == nil || (owner.Kind != "MachineSet" && owner.Kind != "MachinePool") {
		return nil
	}
	if (&metav1.TypeMeta{APIVersion: owner.APIVersion}).GroupVersionKind().Group != clusterv1.GroupVersion.Group {
		return nil
	}
	return owner
}

// Irreplaceable says why nothing would ever replace a Machine. It is empty if something would.
func Irreplaceable(machine *clusterv1.Machine) string {
	switch {
	case health.InControlPlane(machine) && metav1.GetControllerOfNoCopy(machine) == nil:
		return "No control-plane provider owns the Machine, so nothing would replace it; mend or replace it by hand"
	case !health.InControlPlane(machine) && WorkerOwner(machine) == nil:
		return "No MachineSet or MachinePool owns the Machine, so nothing would replace it; mend or replace it by hand"
	}
	return ""
}

// obstacle says why a replacement must not begin.
func (r replacement) obstacle() string {
	switch {
	case Irreplaceable(r.Machine) != "":
		return Irreplaceable(r.Machine)
	case r.KeepOff != "":
		return r.KeepOff
	case metav1.HasAnnotation(r.Machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation):
		return "The Machine has the annotation " + clusterv1.MachineSkipRemediationAnnotation + "; remove that to have it replaced"
	case health.InControlPlane(r.Machine):
		return ""
	}
	return NoSuccessor(r.Machine, r.Owner)
}

// NoSuccessor says why a worker, if deleted now, would not be replaced. Its owner is nil if that does not exist.
func NoSuccessor(machine *clusterv1.Machine, found *metav1.PartialObjectMetadata) string {
	switch owner := WorkerOwner(machine); {
	case owner == nil:
		return Irreplaceable(machine)
	case found == nil || !found.DeletionTimestamp.IsZero():
		return owner.Kind + " " + owner.Name + " is gone or being deleted, so nothing would replace the Machine"
	case metav1.HasAnnotation(found.ObjectMeta, clusterv1.PausedAnnotation):
		return owner.Kind + " " + owner.Name + " is paused, so nothing would replace the Machine"
	}
	return ""
}

// handOver leaves it to the control-plane provider, which alone knows whether etcd can spare the member.
func (r replacement) handOver() Step {
	if !r.entry.HandedOver {
		return r.note(stored.Replacement{HandedOver: true})
	}
	if step, changed := r.editConditions(r.mark); changed {
		return step.warn(reasonHandedOver, prose.Because("Asked the control plane to replace the Machine", r.why()))
	}
	return r.wait(lookLater)
}

// mark sets the two conditions on which an owner remediates, as a health check with no template would. The
// annotation remediate-machine would only lead back to the health check's template. A condition that is False
// already is left alone: the provider reports its progress there.
func (r replacement) mark(machine *clusterv1.Machine) {
	for _, c := range []metav1.Condition{
		{Type: clusterv1.MachineHealthCheckSucceededCondition, Reason: handOverReason, Message: prose.Text(r.why())},
		{Type: clusterv1.MachineOwnerRemediatedCondition, Reason: clusterv1.MachineOwnerRemediatedWaitingForRemediationReason, Message: "Waiting for remediation"},
	} {
		if !meta.IsStatusConditionFalse(machine.Status.Conditions, c.Type) {
			c.Status, c.ObservedGeneration, c.LastTransitionTime = metav1.ConditionFalse, machine.Generation, metav1.NewTime(r.Now)
			meta.SetStatusCondition(&machine.Status.Conditions, c)
		}
	}
}

// unmark leaves a health check's own finding. One that wants the owner to remediate asks again at its next pass.
func unmark(machine *clusterv1.Machine) {
	conditions := &machine.Status.Conditions
	if meta.IsStatusConditionFalse(*conditions, clusterv1.MachineOwnerRemediatedCondition) {
		meta.RemoveStatusCondition(conditions, clusterv1.MachineOwnerRemediatedCondition)
	}
	if c := meta.FindStatusCondition(*conditions, clusterv1.MachineHealthCheckSucceededCondition); c != nil && c.Reason == handOverReason {
		meta.RemoveStatusCondition(conditions, c.Type)
	}
}

func foundUnhealthy(machine *clusterv1.Machine) bool {
	c := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	return c != nil && c.Status == metav1.ConditionFalse && c.Reason != handOverReason
}
