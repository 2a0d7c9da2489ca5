package simulation

import (
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// errLostRace stands for Conflict and NotFound.
var errLostRace = errors.New("the object has changed or gone")

// store is what the two API servers hold, or what a manager's caches show of that. Nothing in it is ever changed in
// place, so a copy of a table is a snapshot.
type store struct {
	clusters    table[clusterv1.Cluster, *clusterv1.Cluster]
	deployments table[clusterv1.MachineDeployment, *clusterv1.MachineDeployment]
	machines    table[clusterv1.Machine, *clusterv1.Machine]
	policies    table[rebootv1.RebootPolicy, *rebootv1.RebootPolicy]
	passes      table[rebootv1.RollingReboot, *rebootv1.RollingReboot]
	records     table[rebootv1.MachineReboot, *rebootv1.MachineReboot]
	nodes       table[corev1.Node, *corev1.Node]
	pods        table[corev1.Pod, *corev1.Pod]
}

type object[T any] interface {
	*T
	metav1.Object
	DeepCopy() *T
}

type table[T any, P object[T]] struct {
	items []T
	// version is that of the last write to any of them.
	version int
}

func (t table[T, P]) index(name string) int {
	for i := range t.items {
		if P(&t.items[i]).GetName() == name {
			return i
		}
	}
	return -1
}

func (t table[T, P]) get(name string) P {
	if i := t.index(name); i >= 0 {
		return &t.items[i]
	}
	return nil
}

// kind writes to one table, and tells the watches.
type kind[T any, P object[T]] struct {
	name string
	in   func(*store) *table[T, P]
}

func newKind[T any, P object[T]](name string, in func(*store) *table[T, P]) kind[T, P] {
	return kind[T, P]{name: name, in: in}
}

var (
	clusters    = newKind("Cluster", func(s *store) *table[clusterv1.Cluster, *clusterv1.Cluster] { return &s.clusters })
	deployments = newKind("MachineDeployment", func(s *store) *table[clusterv1.MachineDeployment, *clusterv1.MachineDeployment] {
		return &s.deployments
	})
	machines = newKind("Machine", func(s *store) *table[clusterv1.Machine, *clusterv1.Machine] { return &s.machines })
	policies = newKind("RebootPolicy", func(s *store) *table[rebootv1.RebootPolicy, *rebootv1.RebootPolicy] { return &s.policies })
	passes   = newKind("RollingReboot", func(s *store) *table[rebootv1.RollingReboot, *rebootv1.RollingReboot] { return &s.passes })
	records  = newKind("MachineReboot", func(s *store) *table[rebootv1.MachineReboot, *rebootv1.MachineReboot] { return &s.records })
	nodes    = newKind("Node", func(s *store) *table[corev1.Node, *corev1.Node] { return &s.nodes })
	pods     = newKind("Pod", func(s *store) *table[corev1.Pod, *corev1.Pod] { return &s.pods })
)

// put stores a shallow copy, and returns it. An object that is deleted goes with its last finalizer.
func (k kind[T, P]) put(w *world, object P) P {
	t := k.in(&w.api)
	i := t.index(object.GetName())
	if i >= 0 && object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		k.remove(w, object.GetName())
		return object
	}
	var old metav1.Object
	items := append(make([]T, 0, max(len(t.items), 1)), t.items...)
	if i >= 0 {
		old, items[i] = P(&t.items[i]), *object
	} else {
		i, items = len(items), append(items, *object)
	}
	stored := P(&items[i])
	stored.SetResourceVersion(strconv.Itoa(w.version + 1))
	if old == nil {
		w.christen(stored)
	}
	k.publish(w, items, old, stored)
	return stored
}

func (k kind[T, P]) remove(w *world, name string) {
	t := k.in(&w.api)
	if i := t.index(name); i >= 0 {
		k.publish(w, slices.Concat(t.items[:i], t.items[i+1:]), nil, P(&t.items[i]))
	}
}

// edit is a write that is locked on nothing. It does nothing to an object that is gone.
func (k kind[T, P]) edit(w *world, name string, change func(P)) {
	if object := k.in(&w.api).get(name); object != nil {
		object = object.DeepCopy()
		change(object)
		k.put(w, object)
	}
}

// current returns the stored object if it is still the one that was read.
func (k kind[T, P]) current(w *world, read P) (P, error) {
	if object := k.in(&w.api).get(read.GetName()); object != nil && object.GetResourceVersion() == read.GetResourceVersion() {
		return object, nil
	}
	return nil, errLostRace
}

// publish has no old object for one that has come or gone.
func (k kind[T, P]) publish(w *world, items []T, old, changed metav1.Object) {
	w.version++
	snapshot := table[T, P]{items: items, version: w.version}
	*k.in(&w.api) = snapshot
	w.react(changed)
	for _, m := range w.managers {
		m.watch(k.name, func() {
			*k.in(&m.cache) = snapshot
			m.notice(old, changed)
		})
	}
}
