// Package lean makes the objects of which there are thousands small before they are cached. It drops the bulk of what
// we never read, and has equal strings share their bytes.
//
// Cached objects are patched. A patch replaces a list whole and removes a map that looks empty, so nothing goes from
// inside a list or map that we write.
package lean

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Transform is for a cache of any kinds. It changes the object in place.
func Transform(cached any) (any, error) {
	switch object := cached.(type) {
	case *clusterv1.Machine:
		machine(object)
	case *corev1.Node:
		node(object)
	case *rebootv1.MachineReboot:
		record(object)
	case metav1.Object:
		object.SetManagedFields(nil)
	}
	return cached, nil
}

func machine(m *clusterv1.Machine) {
	metadata(&m.ObjectMeta)
	spec, status := &m.Spec, &m.Status
	share(&spec.ClusterName, &spec.Version, &spec.FailureDomain, &status.Phase,
		&spec.InfrastructureRef.APIGroup, &spec.InfrastructureRef.Kind, &spec.Bootstrap.ConfigRef.APIGroup, &spec.Bootstrap.ConfigRef.Kind)
	status.Addresses, status.Deprecated, status.Conditions = nil, nil, conditions(status.Conditions)
	if status.NodeInfo != nil {
		system(status.NodeInfo)
	}
}

// node keeps only the status that decisions read. A drain, and a write of the status, start from a live read.
func node(n *corev1.Node) {
	metadata(&n.ObjectMeta)
	n.Status = corev1.NodeStatus{Allocatable: n.Status.Allocatable, Conditions: slices.Clone(n.Status.Conditions), NodeInfo: n.Status.NodeInfo}
	system(&n.Status.NodeInfo)
	for i := range n.Status.Conditions {
		c := &n.Status.Conditions[i]
		c.Type, c.Status, c.Reason, c.Message = shared(c.Type), shared(c.Status), shared(c.Reason), ""
	}
}

func record(r *rebootv1.MachineReboot) {
	metadata(&r.ObjectMeta)
	share(&r.Spec.Reason, &r.Spec.RequestedBy)
	r.Status.Conditions = conditions(r.Status.Conditions)
}

func metadata(m *metav1.ObjectMeta) {
	m.ManagedFields = nil
	share(&m.Namespace, &m.GenerateName)
	for _, pairs := range []map[string]string{m.Labels, m.Annotations} {
		// An assignment replaces the stored key as well.
		for key, value := range pairs {
			pairs[shared(key)] = shared(value)
		}
	}
	for i := range m.Finalizers {
		share(&m.Finalizers[i])
	}
	for i := range m.OwnerReferences {
		owner := &m.OwnerReferences[i]
		share(&owner.APIVersion, &owner.Kind, &owner.Name, (*string)(&owner.UID))
	}
}

// conditions also gives back the room that decoding has left at the end.
func conditions(decoded []metav1.Condition) []metav1.Condition {
	all := slices.Clone(decoded)
	for i := range all {
		share(&all[i].Type, (*string)(&all[i].Status), &all[i].Reason, &all[i].Message)
	}
	return all
}

func system(info *corev1.NodeSystemInfo) {
	info.MachineID, info.SystemUUID = "", ""
	share(&info.KernelVersion, &info.OSImage, &info.ContainerRuntimeVersion, &info.KubeletVersion, &info.OperatingSystem, &info.Architecture)
}
