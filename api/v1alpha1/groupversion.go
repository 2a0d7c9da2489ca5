// Package v1alpha1 holds the kinds, keys and condition names of reboot.cluster.x-k8s.io.
//
// +kubebuilder:object:generate=true
// +groupName=reboot.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the name of the API group.
const Group = "reboot.cluster.x-k8s.io"

var (
	// GroupVersion names this version of the API.
	GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

	schemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)

	// AddToScheme registers the kinds of this version.
	AddToScheme = schemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RebootPolicy{}, &RebootPolicyList{},
		&MachineReboot{}, &MachineRebootList{},
		&RollingReboot{}, &RollingRebootList{},
		&RebootRemediation{}, &RebootRemediationList{},
		&RebootRemediationTemplate{}, &RebootRemediationTemplateList{},
		&HostProfile{}, &HostProfileList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
