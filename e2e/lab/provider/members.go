package provider

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// members is a control plane with its Machines, sorted by name.
type members struct {
	plane    *LabControlPlane
	machines []*clusterv1.Machine
}

func readMembers(ctx context.Context, reader client.Reader, plane *LabControlPlane) (members, error) {
	var list clusterv1.MachineList
	err := reader.List(ctx, &list, client.InNamespace(plane.Namespace), client.MatchingLabels{clusterv1.MachineControlPlaneNameLabel: plane.Name})
	m := members{plane: plane}
	for i := range list.Items {
		m.machines = append(m.machines, &list.Items[i])
	}
	slices.SortFunc(m.machines, func(a, b *clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return m, err
}

// next says how many Machines to add, or which one to remove. A rollout adds one before it removes one.
func (m members) next() (add int, remove *clusterv1.Machine) {
	surplus := len(m.machines) - int(m.plane.Spec.Replicas)
	sick, outdated := m.where(remediating), m.where(not(m.upToDate))
	switch {
	case len(m.where(deleting)) > 0:
		return 0, nil
	case surplus < 0:
		return -surplus, nil
	case len(sick) > 0 && len(m.machines) > 1:
		return 0, sick[0]
	case len(m.where(joined)) < len(m.machines):
		return 0, nil
	case surplus > 0:
		return 0, slices.Concat(outdated, m.machines)[0]
	case len(outdated) > 0:
		return 1, nil
	default:
		return 0, nil
	}
}

func (m members) fill(status *LabControlPlaneStatus) {
	desired := m.plane.Spec.Replicas
	status.Initialization.ControlPlaneInitialized = true
	status.ExternalManagedControlPlane = desired == 0
	status.ObservedGeneration = m.plane.Generation
	c := Counters{
		Replicas:          int32(len(m.machines)),
		ReadyReplicas:     int32(len(m.where(has(clusterv1.MachineReadyCondition)))),
		AvailableReplicas: int32(len(m.where(has(clusterv1.MachineAvailableCondition)))),
		UpToDateReplicas:  int32(len(m.where(m.upToDate))),
	}
	if c.UpToDateReplicas == c.Replicas {
		status.Version = m.plane.Spec.Version
	}
	status.Counters = nil
	if desired > 0 {
		status.Counters = &c
	}
	// As with etcd, quorum goes by the Nodes, and not by readiness gates.
	quorum := desired == 0 || 2*len(m.where(has(clusterv1.MachineNodeHealthyCondition))) > len(m.machines)
	for _, next := range []metav1.Condition{
		condition(clusterv1.AvailableCondition, quorum),
		condition(clusterv1.RollingOutCondition, c.UpToDateReplicas < c.Replicas),
		condition(clusterv1.ScalingUpCondition, c.Replicas < desired),
		condition(clusterv1.ScalingDownCondition, c.Replicas > desired),
	} {
		meta.SetStatusCondition(&status.Conditions, next)
	}
}

func condition(kind string, holds bool) metav1.Condition {
	if holds {
		return metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind}
	}
	return metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: "Not" + kind}
}

type filter func(*clusterv1.Machine) bool

func (m members) where(keep filter) []*clusterv1.Machine {
	return slices.DeleteFunc(slices.Clone(m.machines), not(keep))
}

func (m members) upToDate(machine *clusterv1.Machine) bool {
	return ptr.Deref(machine.Spec.Bootstrap.DataSecretName, "") == m.plane.Spec.bootstrapData() &&
		machine.Spec.Version == m.plane.Spec.machineVersion()
}

func not(f filter) filter {
	return func(machine *clusterv1.Machine) bool { return !f(machine) }
}

func has(kind string) filter {
	return func(machine *clusterv1.Machine) bool {
		return meta.IsStatusConditionTrue(machine.Status.Conditions, kind)
	}
}

func deleting(machine *clusterv1.Machine) bool { return !machine.DeletionTimestamp.IsZero() }

func joined(machine *clusterv1.Machine) bool { return machine.Status.NodeRef.IsDefined() }

func remediating(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) &&
		meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}
