// Package marks sets, finds and removes what a reboot puts on a Machine and its Node. It never removes
// what someone else set.
package marks

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Granted reports whether the Machine holds a slot.
func Granted(m *clusterv1.Machine) bool {
	return m.Labels[rebootv1.InProgressLabel] == "true"
}

// Grantee names the request that the Machine's marks are for, if any.
func Grantee(m *clusterv1.Machine) string {
	return m.Annotations[rebootv1.GrantedToAnnotation]
}

// GrantedTo reports whether the Machine holds a slot for this request.
func GrantedTo(m *clusterv1.Machine, request string) bool {
	return Granted(m) && Grantee(m) == request
}

// Grant gives the Machine a slot for a request.
func Grant(m *clusterv1.Machine, request string) {
	metav1.SetMetaDataLabel(&m.ObjectMeta, rebootv1.InProgressLabel, "true")
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, rebootv1.GrantedToAnnotation, request)
}

// Release removes the slot and all that came with it.
func Release(m *clusterv1.Machine) {
	Unshield(m)
	delete(m.Labels, rebootv1.InProgressLabel)
	delete(m.Annotations, rebootv1.GrantedToAnnotation)
	// The command's cleanup notes here an order that it has withdrawn, if no record does.
	delete(m.Annotations, rebootv1.OrderAnnotation)
}

// Shield hides the Machine from health checks, unless someone else already has, and makes InService a
// readiness gate so that a rollout counts it.
func Shield(m *clusterv1.Machine) {
	claim(m, clusterv1.MachineSkipRemediationAnnotation, true)
	if !slices.ContainsFunc(m.Spec.ReadinessGates, isOurGate) {
		m.Spec.ReadinessGates = append(m.Spec.ReadinessGates, clusterv1.MachineReadinessGate{ConditionType: rebootv1.InServiceCondition})
	}
}

// Shielded reports whether Shield has nothing left to do.
func Shielded(m *clusterv1.Machine) bool {
	return metav1.HasAnnotation(m.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation) &&
		slices.ContainsFunc(m.Spec.ReadinessGates, isOurGate)
}

// Unshield undoes Shield and Steer.
func Unshield(m *clusterv1.Machine) {
	Expose(m)
	Steer(m, false)
	m.Spec.ReadinessGates = slices.DeleteFunc(m.Spec.ReadinessGates, isOurGate)
}

// Expose lets health checks see the Machine again, and leaves the readiness gate.
func Expose(m *clusterv1.Machine) {
	claim(m, clusterv1.MachineSkipRemediationAnnotation, false)
}

// Steer has a rollout delete this Machine first, or stops that.
func Steer(m *clusterv1.Machine, first bool) {
	claim(m, clusterv1.DeleteMachineAnnotation, first)
	if !first {
		delete(m.Annotations, rebootv1.SteeredUntilAnnotation)
	}
}

// SteerAhead is Steer for a change that is not stored yet, and may never be. With no surge, Cluster API picks a
// Machine to delete the moment that it is.
func SteerAhead(m *clusterv1.Machine, until time.Time) {
	Steer(m, true)
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, rebootv1.SteeredUntilAnnotation, until.UTC().Format(time.RFC3339))
}

// SteeredUntil returns when SteerAhead ends. It is zero if the Machine has none.
func SteeredUntil(m *clusterv1.Machine) time.Time {
	until, _ := time.Parse(time.RFC3339, m.Annotations[rebootv1.SteeredUntilAnnotation])
	return until
}

// Replace asks for the Machine to be replaced.
func Replace(m *clusterv1.Machine, why string) {
	Expose(m)
	if !metav1.HasAnnotation(m.ObjectMeta, rebootv1.ReplaceAnnotation) {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, rebootv1.ReplaceAnnotation, why)
	}
}

// Keep takes Replace back, for a Machine whose node has returned after all.
func Keep(m *clusterv1.Machine) {
	delete(m.Annotations, rebootv1.ReplaceAnnotation)
}

// claim sets or removes one of Cluster API's annotations, unless someone else has set it.
func claim(m *clusterv1.Machine, key string, wanted bool) {
	switch value, present := m.Annotations[key]; {
	case wanted && !present:
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, rebootv1.ShieldValue)
	case !wanted && value == rebootv1.ShieldValue:
		delete(m.Annotations, key)
	}
}

// Unshielded reports whether nothing of Shield is left. The mark of Steer may still be.
func Unshielded(m *clusterv1.Machine) bool {
	return m.Annotations[clusterv1.MachineSkipRemediationAnnotation] != rebootv1.ShieldValue &&
		!slices.ContainsFunc(m.Spec.ReadinessGates, isOurGate)
}

func isOurGate(gate clusterv1.MachineReadinessGate) bool {
	return gate.ConditionType == rebootv1.InServiceCondition
}
