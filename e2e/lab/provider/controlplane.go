package provider

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
)

type controlPlaneReconciler struct {
	client.Client
	live client.Reader
}

func (r controlPlaneReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	plane := &LabControlPlane{}
	if err := r.Get(ctx, request.NamespacedName, plane); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !plane.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(r.finalize(ctx, plane))
	}
	if plane.Labels[clusterv1.ClusterNameLabel] == "" {
		return ctrl.Result{}, nil // Cluster API sets the label when it adopts the object.
	}
	cluster := &clusterv1.Cluster{}
	if err := r.Get(ctx, client.ObjectKey{Namespace: plane.Namespace, Name: plane.Labels[clusterv1.ClusterNameLabel]}, cluster); err != nil {
		return ctrl.Result{}, err
	}
	if ptr.Deref(cluster.Spec.Paused, false) {
		return ctrl.Result{RequeueAfter: time.Second}, nil
	}
	if err := patch(ctx, r, plane, func() { controllerutil.AddFinalizer(plane, finalizer) }); err != nil {
		return ctrl.Result{}, err
	}
	m, err := readMembers(ctx, r, plane)
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, errors.Join(r.report(ctx, m), r.markUpToDate(ctx, m), r.converge(ctx, m))
}

// converge acts on a live read only, as the cache may not show what the last pass did.
func (r controlPlaneReconciler) converge(ctx context.Context, cached members) error {
	if add, remove := cached.next(); add == 0 && remove == nil {
		return nil
	}
	m, err := readMembers(ctx, r.live, cached.plane)
	if err != nil {
		return err
	}
	add, remove := m.next()
	if remove != nil {
		return client.IgnoreNotFound(r.Delete(ctx, remove))
	}
	for range add {
		if err := r.addMachine(ctx, m.plane); err != nil {
			return err
		}
	}
	return nil
}

func (r controlPlaneReconciler) addMachine(ctx context.Context, plane *LabControlPlane) error {
	cluster := plane.Labels[clusterv1.ClusterNameLabel]
	object := metav1.ObjectMeta{Namespace: plane.Namespace, Name: plane.Name + "-" + rand.String(5), Labels: map[string]string{
		clusterv1.ClusterNameLabel:             cluster,
		clusterv1.MachineControlPlaneLabel:     "",
		clusterv1.MachineControlPlaneNameLabel: plane.Name,
	}}
	if err := r.Create(ctx, &LabMachine{ObjectMeta: *object.DeepCopy()}); err != nil {
		return err
	}
	object.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(plane, ControlPlaneKind)}
	return r.Create(ctx, &clusterv1.Machine{ObjectMeta: object, Spec: clusterv1.MachineSpec{
		ClusterName:       cluster,
		Version:           plane.Spec.machineVersion(),
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new(plane.Spec.bootstrapData())},
		InfrastructureRef: Reference(MachineKind, object.Name),
	}})
}

func (r controlPlaneReconciler) report(ctx context.Context, m members) error {
	reported := m.plane.clone()
	m.fill(&reported.Status)
	if equality.Semantic.DeepEqual(reported.Status, m.plane.Status) {
		return nil
	}
	return r.Status().Update(ctx, &reported)
}

// markUpToDate sets the one Machine condition that Cluster API leaves to a control plane.
func (r controlPlaneReconciler) markUpToDate(ctx context.Context, m members) error {
	var errs []error
	for _, before := range m.machines {
		machine := before.DeepCopy()
		upToDate := condition(clusterv1.MachineUpToDateCondition, m.upToDate(before))
		if meta.SetStatusCondition(&machine.Status.Conditions, upToDate) {
			errs = append(errs, r.Status().Patch(ctx, machine, locked.On(before)))
		}
	}
	return errors.Join(errs...)
}

// finalize waits for the Machines, which cannot be deleted once their Cluster is gone.
func (r controlPlaneReconciler) finalize(ctx context.Context, plane *LabControlPlane) error {
	m, err := readMembers(ctx, r.live, plane)
	if err != nil {
		return err
	}
	if len(m.machines) == 0 {
		return patch(ctx, r, plane, func() { controllerutil.RemoveFinalizer(plane, finalizer) })
	}
	var errs []error
	for _, machine := range m.where(not(deleting)) {
		errs = append(errs, client.IgnoreNotFound(r.Delete(ctx, machine)))
	}
	return errors.Join(errs...)
}
