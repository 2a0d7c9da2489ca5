// Package metal3 has a Machine's BareMetalHost power-cycled, through the Bare Metal Operator's reboot annotation.
package metal3

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=metal3machines,verbs=get
// +kubebuilder:rbac:groups=metal3.io,resources=baremetalhosts,verbs=get;list;patch

// hostAnnotation is how a Metal3Machine names its host: namespace/name.
const hostAnnotation = "metal3.io/BareMetalHost"

// Hosts finds BareMetalHosts and gives them orders.
type Hosts struct {
	// Client only writes. A read through it would start an informer, for a kind that may not exist.
	Client client.Client
	Live   client.Reader
}

// Of returns a Machine's host if it can safely be power-cycled now. Otherwise the error says why not.
func (h Hosts) Of(ctx context.Context, machine *clusterv1.Machine) (*BareMetalHost, error) {
	key, err := h.keyOf(ctx, machine)
	if err != nil {
		return nil, err
	}
	host := &BareMetalHost{}
	switch err := h.Live.Get(ctx, key, host); {
	case meta.IsNoMatchError(err):
		return nil, notInstalled("BareMetalHost")
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("BareMetalHost %s does not exist; restore it, or choose another method", prose.Text(key.Name))
	case err != nil:
		return nil, fmt.Errorf("reading BareMetalHost %s: %w", prose.Text(key.Name), err)
	}
	if obstacle := host.obstacle(machine); obstacle != "" {
		return nil, fmt.Errorf("BareMetalHost %s %s", host.Name, obstacle)
	}
	return host, nil
}

// keyOf keeps to the Machine's namespace: whoever may edit a Metal3Machine may not thereby switch off others' hosts.
func (h Hosts) keyOf(ctx context.Context, machine *clusterv1.Machine) (client.ObjectKey, error) {
	infrastructure, err := h.infrastructureOf(ctx, machine)
	if err != nil {
		return client.ObjectKey{}, err
	}
	value, subject := infrastructure.Annotations[hostAnnotation], MachineKind+" "+infrastructure.Name
	namespace, name, err := toolscache.SplitMetaNamespaceKey(value)
	switch {
	case value == "":
		return client.ObjectKey{}, fmt.Errorf("%s has no annotation %s; wait until Metal3 has given it a host", subject, hostAnnotation)
	case err != nil || name == "":
		return client.ObjectKey{}, fmt.Errorf("%s has %q in annotation %s; set it to the host's namespace/name", subject, prose.Text(value), hostAnnotation)
	case namespace != "" && namespace != machine.Namespace:
		return client.ObjectKey{}, fmt.Errorf("%s names BareMetalHost %s, and only hosts in the Machine's own namespace are power-cycled; choose another method",
			subject, prose.Text(value))
	}
	return client.ObjectKey{Namespace: machine.Namespace, Name: name}, nil
}

func (h Hosts) infrastructureOf(ctx context.Context, machine *clusterv1.Machine) (*metav1.PartialObjectMetadata, error) {
	ref := machine.Spec.InfrastructureRef
	if ref.Kind != MachineKind {
		return nil, fmt.Errorf("the Machine's infrastructure is a %s, and only a %s has a host to power-cycle; choose another method", ref.Kind, MachineKind)
	}
	infrastructure, err := h.metadataOf(ctx, ref, machine.Namespace)
	switch {
	case meta.IsNoMatchError(err):
		return nil, notInstalled(MachineKind)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s %s does not exist; restore it, or choose another method", MachineKind, ref.Name)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", MachineKind, ref.Name, err)
	}
	return infrastructure, nil
}

// metadataOf also asks for Metal3's versions by name. A mapper that knows the group from another provider, or from
// before an upgrade, looks for no other version by itself.
func (h Hosts) metadataOf(ctx context.Context, ref clusterv1.ContractVersionedObjectReference, namespace string) (_ *metav1.PartialObjectMetadata, err error) {
	object := &metav1.PartialObjectMetadata{}
	for _, version := range []string{"", "v1beta2", "v1beta1"} {
		var mapping *meta.RESTMapping
		if mapping, err = h.Client.RESTMapper().RESTMapping(ref.GroupKind(), version); err == nil {
			object.SetGroupVersionKind(mapping.GroupVersionKind)
			err = h.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object)
		}
		if unserved := meta.IsNoMatchError(err) || apierrors.IsUnexpectedServerError(err) && apierrors.IsNotFound(err); !unserved {
			break
		}
	}
	return object, err
}

func notInstalled(kind string) error {
	return fmt.Errorf("the management cluster has no kind %s; install Metal3, or choose another method", kind)
}
