package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LabMachinePool is the infrastructure of the MachinePool of the same name. It keeps that pool's LabMachines,
// named <pool>-0 and so on, and Cluster API makes a Machine for each.
type LabMachinePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		ProviderIDList []string `json:"providerIDList,omitempty"`
	} `json:"spec"`
	Status LabMachinePoolStatus `json:"status,omitzero"`
}

// LabMachinePoolStatus is what the contract asks of a pool that has Machines.
type LabMachinePoolStatus struct {
	InfrastructureStatus      `json:",inline"`
	Ready                     bool   `json:"ready"`
	Replicas                  int32  `json:"replicas"`
	InfrastructureMachineKind string `json:"infrastructureMachineKind,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (p *LabMachinePool) DeepCopyObject() runtime.Object {
	out := *p
	p.DeepCopyInto(&out.ObjectMeta)
	out.Spec.ProviderIDList = slices.Clone(p.Spec.ProviderIDList)
	return &out
}

// poolReconciler runs for each MachinePool, since that is where the size is.
type poolReconciler struct {
	client.Client
	live client.Reader
}

func poolOf(_ context.Context, machine client.Object) []ctrl.Request {
	if name := machine.GetLabels()[clusterv1.MachinePoolNameLabel]; name != "" {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: machine.GetNamespace(), Name: name}}}
	}
	return nil
}

func (r poolReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	pool, infra := &clusterv1.MachinePool{}, &LabMachinePool{}
	if err := errors.Join(r.live.Get(ctx, request.NamespacedName, pool), r.live.Get(ctx, request.NamespacedName, infra)); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var existing LabMachineList
	if err := r.List(ctx, &existing, client.InNamespace(pool.Namespace), client.MatchingLabels{clusterv1.MachinePoolNameLabel: pool.Name}); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, errors.Join(r.converge(ctx, pool, existing.Items), r.report(ctx, infra, existing.Items))
}

// converge removes a surplus by way of its Machine, so that Cluster API drains it.
func (r poolReconciler) converge(ctx context.Context, pool *clusterv1.MachinePool, existing []LabMachine) (err error) {
	missing := instancesOf(pool)
	for _, instance := range existing {
		if missing[instance.Name] == nil {
			surplus := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: instance.Namespace, Name: instance.Name}}
			err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, surplus)))
		}
		delete(missing, instance.Name)
	}
	for _, instance := range missing {
		err = errors.Join(err, client.IgnoreAlreadyExists(r.Create(ctx, instance)))
	}
	return err
}

// instancesOf deals the machines that a pool should have out to its failure domains in turn.
func instancesOf(pool *clusterv1.MachinePool) map[string]*LabMachine {
	instances := map[string]*LabMachine{}
	if !pool.DeletionTimestamp.IsZero() {
		return instances
	}
	for i := range int(ptr.Deref(pool.Spec.Replicas, 1)) {
		instance := &LabMachine{
			ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, Name: fmt.Sprintf("%s-%d", pool.Name, i), Labels: map[string]string{
				clusterv1.ClusterNameLabel: pool.Spec.ClusterName, clusterv1.MachinePoolNameLabel: pool.Name,
			}},
			Spec: LabMachineSpec{KubeletVersion: pool.Spec.Template.Spec.Version},
		}
		if domains := pool.Spec.FailureDomains; len(domains) > 0 {
			instance.Spec.Zone = domains[i%len(domains)]
		}
		instances[instance.Name] = instance
	}
	return instances
}

func (r poolReconciler) report(ctx context.Context, infra *LabMachinePool, existing []LabMachine) error {
	var ids []string
	for _, instance := range existing {
		if instance.Spec.ProviderID != "" {
			ids = append(ids, instance.Spec.ProviderID)
		}
	}
	slices.Sort(ids)
	if err := patch(ctx, r, infra, func() { infra.Spec.ProviderIDList = ids }); err != nil {
		return err
	}
	status := LabMachinePoolStatus{Ready: true, Replicas: int32(len(ids)), InfrastructureMachineKind: MachineKind.Kind}
	status.Initialization.Provisioned = true
	if infra.Status == status {
		return nil
	}
	infra.Status = status
	return r.Status().Update(ctx, infra)
}
