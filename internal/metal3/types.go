package metal3

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// MachineKind is the infrastructure kind of the Machines that have a BareMetalHost.
const MachineKind = rules.Metal3MachineKind

// AddToScheme makes BareMetalHost known to a client. The CRD need not be installed.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "metal3.io", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &BareMetalHost{}, &BareMetalHostList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// BareMetalHost has only the fields of Metal3's kind that are read here. It may be patched, but an update
// would erase the rest.
type BareMetalHost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              HostSpec   `json:"spec"`
	Status            HostStatus `json:"status"`
}

// HostSpec says whose a host is, and whether it should run.
type HostSpec struct {
	Online      bool                   `json:"online"`
	ConsumerRef corev1.ObjectReference `json:"consumerRef,omitzero"`
}

// HostStatus is what the Bare Metal Operator last saw of a host.
type HostStatus struct {
	Provisioning      Provisioning `json:"provisioning"`
	PoweredOn         bool         `json:"poweredOn"`
	OperationalStatus string       `json:"operationalStatus"`
	ErrorType         string       `json:"errorType,omitempty"`
}

// Provisioning is where a host is in its life.
type Provisioning struct {
	State string `json:"state"`
}

// BareMetalHostList is a list of hosts.
type BareMetalHostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []BareMetalHost `json:"items"`
}

// DeepCopy returns a host that shares nothing with this one.
func (h *BareMetalHost) DeepCopy() *BareMetalHost {
	copied := *h
	copied.ObjectMeta = *h.ObjectMeta.DeepCopy()
	return &copied
}

// DeepCopyObject implements runtime.Object.
func (h *BareMetalHost) DeepCopyObject() runtime.Object {
	return h.DeepCopy()
}

// DeepCopyObject implements runtime.Object.
func (l *BareMetalHostList) DeepCopyObject() runtime.Object {
	copied := &BareMetalHostList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopy())
	}
	return copied
}
