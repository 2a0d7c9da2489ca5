package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// patch is a write locked on what was read. Merge makes the object to store from the one that is stored.
func patch[T any, P object[T]](k *worker, to server, of kind[T, P], read P, merge func(basis, P) P) (P, error) {
	var written P
	err := k.write(to, func(b basis) error {
		old, err := of.current(k.world, read)
		if err == nil {
			written = of.put(k.world, merge(b, old))
		}
		return err
	})
	return written, err
}

func (k *worker) patchRecord(read, record *rebootv1.MachineReboot) (*rebootv1.MachineReboot, error) {
	return patch(k, management, records, read, func(b basis, old *rebootv1.MachineReboot) *rebootv1.MachineReboot {
		next := *record
		next.Status = old.Status
		k.oracle.recordWritten(b, old, &next)
		return &next
	})
}

func (k *worker) patchRecordStatus(read *rebootv1.MachineReboot, status rebootv1.MachineRebootStatus) error {
	_, err := patch(k, management, records, read, func(_ basis, old *rebootv1.MachineReboot) *rebootv1.MachineReboot {
		next := *old
		next.Status = status
		return &next
	})
	return k.shown(read, err)
}

func (k *worker) patchMachine(read, machine *clusterv1.Machine) (*clusterv1.Machine, error) {
	return patch(k, management, machines, read, func(_ basis, old *clusterv1.Machine) *clusterv1.Machine {
		next := *machine
		if next.Status = old.Status; !slices.Equal(old.Spec.ReadinessGates, next.Spec.ReadinessGates) {
			next.Generation++
		}
		k.oracle.machineWritten(old, &next)
		return &next
	})
}

func (k *worker) patchMachineConditions(read *clusterv1.Machine, conditions []metav1.Condition) error {
	_, err := patch(k, management, machines, read, func(_ basis, old *clusterv1.Machine) *clusterv1.Machine {
		next := *old
		next.Status.Conditions = conditions
		return &next
	})
	return k.shown(read, err)
}

// held reports whether an object's status is to wait a moment for what comes next, and has the worker come back then.
func (k *worker) held(object metav1.Object) bool {
	now := midnight.Add(k.elapsed)
	until := k.holds.Until(object.GetUID(), now)
	if !until.IsZero() {
		k.retrying = true
		k.wakeLater(until.Sub(now))
	}
	return !until.IsZero()
}

func (k *worker) shown(object metav1.Object, err error) error {
	if err == nil {
		k.holds.Written(object.GetUID())
	}
	return err
}

func (k *worker) patchNode(record *rebootv1.MachineReboot, read, node *corev1.Node) (*corev1.Node, error) {
	return patch(k, workload, nodes, read, func(b basis, old *corev1.Node) *corev1.Node {
		next := *node
		next.Status = old.Status
		k.oracle.nodeWritten(b, record, old, &next)
		return &next
	})
}

// create takes an object that is there already for success, as the controllers do.
func create[T any, P object[T]](k *worker, to server, of kind[T, P], object P) error {
	return k.write(to, func(basis) error {
		if of.in(&k.api).get(object.GetName()) == nil {
			of.put(k.world, object)
		}
		return nil
	})
}

// remove deletes the very object that was read.
func remove[T any, P object[T]](k *worker, to server, of kind[T, P], read P) error {
	return k.write(to, func(basis) error {
		if object := of.in(&k.api).get(read.GetName()); object != nil && object.GetUID() == read.GetUID() {
			of.delete(k.world, read.GetName())
		}
		return nil
	})
}

// delete leaves an object that has finalizers to their owners.
func (k kind[T, P]) delete(w *world, name string) {
	k.edit(w, name, func(object P) {
		if object.GetDeletionTimestamp() == nil {
			object.SetDeletionTimestamp(new(w.stamp()))
			object.SetGeneration(object.GetGeneration() + 1)
		}
	})
}
