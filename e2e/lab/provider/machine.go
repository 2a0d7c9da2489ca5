package provider

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

type machineReconciler struct {
	client.Client
	hardware Hardware
	// withHost gives each machine a BareMetalHost.
	withHost bool
}

func (r machineReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	infra := &LabMachine{}
	if err := r.Get(ctx, request.NamespacedName, infra); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	owner := metav1.GetControllerOf(infra)
	switch {
	case !infra.DeletionTimestamp.IsZero():
		// Cluster API deletes the Node only after this, so the kubelet cannot register it again.
		if owner != nil {
			r.hardware.Destroy(client.ObjectKey{Namespace: infra.Namespace, Name: infra.Labels[clusterv1.ClusterNameLabel]}, owner.Name)
		}
		return ctrl.Result{}, client.IgnoreNotFound(patch(ctx, r, infra, func() { controllerutil.RemoveFinalizer(infra, finalizer) }))
	case owner == nil || owner.Kind != "Machine" || infra.Status.Initialization.Provisioned:
		return ctrl.Result{}, nil
	default:
		return ctrl.Result{}, r.provision(ctx, infra, owner.Name)
	}
}

func (r machineReconciler) provision(ctx context.Context, infra *LabMachine, machineName string) error {
	if !infra.Spec.External {
		machine := &clusterv1.Machine{}
		if err := r.Get(ctx, client.ObjectKey{Namespace: infra.Namespace, Name: machineName}, machine); err != nil {
			return err
		}
		// The finalizer comes before the hardware, so that none is left running unowned.
		if err := patch(ctx, r, infra, func() { controllerutil.AddFinalizer(infra, finalizer) }); err != nil {
			return err
		}
		machine.Spec.Version = cmp.Or(infra.Spec.KubeletVersion, machine.Spec.Version)
		providerID, err := r.hardware.Provision(machine)
		if err != nil {
			return err
		}
		if err := patch(ctx, r, infra, func() { infra.Spec.ProviderID = providerID }); err != nil {
			return err
		}
		if err := r.place(ctx, infra, cmp.Or(infra.Spec.Zone, machine.Spec.FailureDomain)); err != nil {
			return err
		}
		if r.withHost {
			if err := r.giveHost(ctx, infra, machine); err != nil {
				return err
			}
		}
	}
	return r.Status().Patch(ctx, infra, client.RawPatch(types.MergePatchType, []byte(provisioned)))
}

// place reports the failure domain that the machine is in, if any.
func (r machineReconciler) place(ctx context.Context, infra *LabMachine, domain string) error {
	if infra.Status.FailureDomain == domain {
		return nil
	}
	from := client.MergeFrom(new(infra.clone()))
	infra.Status.FailureDomain = domain
	return r.Status().Patch(ctx, infra, from)
}

// patch writes what change does to object, if anything.
func patch(ctx context.Context, c client.Writer, object client.Object, change func()) error {
	from := client.MergeFrom(object.DeepCopyObject().(client.Object)) //nolint:forcetypeassert // A copy has the type of its original.
	change()
	data, err := from.Data(object)
	if err != nil || string(data) == "{}" {
		return err
	}
	return c.Patch(ctx, object, from)
}
