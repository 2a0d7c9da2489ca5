package snapshot

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// object is a pointer to a kind's type.
type object[T any] interface {
	*T
	client.Object
}

// Get reads an object, and gives nil if it does not exist.
func Get[T any, P object[T]](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	found := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

// Into is Get as a task for an errgroup.
func Into[T any, P object[T]](ctx context.Context, reader client.Reader, namespace, name string, found *P) func() error {
	return func() (err error) {
		*found, err = Get[T, P](ctx, reader, namespace, name)
		return err
	}
}

// Owners reads a record's Cluster and Machine, each nil if it does not exist. The record's label only stands in for the
// Machine's word, and lets both be read at once.
func Owners(ctx context.Context, reader client.Reader, record *rebootv1.MachineReboot) (cluster *clusterv1.Cluster, machine *clusterv1.Machine, err error) {
	labelled := record.Labels[clusterv1.ClusterNameLabel]
	if len(validation.IsDNS1123Subdomain(labelled)) > 0 {
		labelled = ""
	}
	var reads errgroup.Group
	reads.Go(Into(ctx, reader, record.Namespace, record.Spec.MachineName, &machine))
	reads.Go(Into(ctx, reader, record.Namespace, labelled, &cluster))
	if err = reads.Wait(); err == nil && machine != nil && machine.Spec.ClusterName != labelled {
		cluster, err = Get[clusterv1.Cluster](ctx, reader, record.Namespace, machine.Spec.ClusterName)
	}
	return cluster, machine, err
}

// Metadata reads what every provider's kind has in the same form. It gives nil only on word that the object does not
// exist, and not for the 404 of a version that is no longer served.
func Metadata(ctx context.Context, reader client.Reader, mapper meta.RESTMapper, namespace string, ref clusterv1.ContractVersionedObjectReference) (*metav1.PartialObjectMetadata, error) {
	mapping, err := mapper.RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(mapping.GroupVersionKind)
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, found); {
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	found.SetGroupVersionKind(mapping.GroupVersionKind)
	return found, nil
}
