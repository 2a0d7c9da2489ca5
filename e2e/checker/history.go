package checker

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// server tells the two API servers apart: revisions compare only within one.
type server int

const (
	noServer server = iota
	management
	workload
)

// stamp places a change: when the checker saw it, and where it falls among the writes of its API server.
type stamp struct {
	seen     time.Time
	server   server
	revision uint64
}

func revisionOf(o client.Object) uint64 {
	// A version that is not a number gives 0, which leaves only the time to go by.
	revision, _ := strconv.ParseUint(o.GetResourceVersion(), 10, 64)
	return revision
}

// version is one state of one object.
type version[T client.Object] struct {
	stamp
	object T
	gone   bool
}

// timelines holds every version of every object of a kind, by name, in the order seen.
type timelines[T client.Object] map[string][]version[T]

func (t timelines[T]) find(m moment, key string) (object T, exists bool) {
	versions := t[key]
	i := sort.Search(len(versions), func(i int) bool { return !m.shows(versions[i].stamp) })
	if i == 0 || versions[i-1].gone {
		return object, false
	}
	return versions[i-1].object, true
}

// at returns the object as the moment shows it, or nil.
func (t timelines[T]) at(m moment, key string) T {
	object, _ := t.find(m, key)
	return object
}

// all returns the objects that exist at the moment, sorted by name.
func (t timelines[T]) all(m moment) []T { return t.among(m, slices.Sorted(maps.Keys(t))) }

// among returns those of the named objects that exist at the moment.
func (t timelines[T]) among(m moment, keys []string) []T {
	var objects []T
	for _, key := range keys {
		if object, exists := t.find(m, key); exists {
			objects = append(objects, object)
		}
	}
	return objects
}

// last returns the last version seen of an object, even if it is gone, or nil.
func (t timelines[T]) last(key string) (object T) {
	if versions := t[key]; len(versions) > 0 {
		return versions[len(versions)-1].object
	}
	return object
}

// revision is that of the last version seen of an object.
func (t timelines[T]) revision(key string) uint64 {
	if versions := t[key]; len(versions) > 0 {
		return versions[len(versions)-1].revision
	}
	return 0
}

// history is all that the watches have delivered.
type history struct {
	cluster   string
	tolerance time.Duration
	changes   []time.Time
	// recordNames has, sorted, the names of all records that a Machine has ever had.
	recordNames map[string][]string

	clusters      timelines[*clusterv1.Cluster]
	controlPlanes timelines[*metav1.PartialObjectMetadata]
	deployments   timelines[*clusterv1.MachineDeployment]
	pools         timelines[*clusterv1.MachinePool]
	machines      timelines[*clusterv1.Machine]
	drainRules    timelines[*clusterv1.MachineDrainRule]
	policies      timelines[*rebootv1.RebootPolicy]
	records       timelines[*rebootv1.MachineReboot]
	passes        timelines[*rebootv1.RollingReboot]
	profiles      timelines[*rebootv1.HostProfile]
	hosts         timelines[*metav1.PartialObjectMetadata]

	namespaces timelines[*corev1.Namespace]
	nodes      timelines[*corev1.Node]
	pods       timelines[*corev1.Pod]
	daemonSets timelines[*appsv1.DaemonSet]
	jobs       timelines[*batchv1.Job]
	budgets    timelines[*policyv1.PodDisruptionBudget]
	// secrets are those of the host pods' namespace.
	secrets timelines[*corev1.Secret]
}

// index notes an object's name if it is a record, so that a Machine's are found without a walk over all.
func (h *history) index(object client.Object) {
	if record, ok := object.(*rebootv1.MachineReboot); ok {
		names := h.recordNames[record.Spec.MachineName]
		if i, known := slices.BinarySearch(names, record.Name); !known {
			h.recordNames[record.Spec.MachineName] = slices.Insert(names, i, record.Name)
		}
	}
}

// moment is the world at one time, as it might have looked to whoever made the change `before`.
type moment struct {
	*history
	time   time.Time
	before stamp
}

// shows hides the change itself and what its own API server stored later, however early that was seen.
func (m moment) shows(s stamp) bool {
	if s.server == m.before.server && m.before.revision != 0 && s.revision >= m.before.revision {
		return false
	}
	return !s.seen.After(m.time)
}

// at is the world as seen at a time.
func (h *history) at(t time.Time) moment { return moment{history: h, time: t} }

// justBefore is, for the objects on the change's own API server, exactly what was stored when it was made.
func (h *history) justBefore(s stamp) moment {
	return moment{history: h, time: s.seen.Add(h.tolerance), before: s}
}

// around lists every state of the world in which the change may have been decided.
func (h *history) around(s stamp) []moment { return h.since(s.seen.Add(-h.tolerance), s) }

// since lists the states from a time on, in which the change may have been decided.
func (h *history) since(from time.Time, s stamp) []moment {
	until := s.seen.Add(h.tolerance)
	moments := []moment{{history: h, time: from, before: s}}
	first, _ := slices.BinarySearchFunc(h.changes, from, time.Time.Compare)
	for _, t := range h.changes[first:] {
		if t.After(until) {
			break
		}
		moments = append(moments, moment{history: h, time: t, before: s})
	}
	return moments
}

// throughout returns the latest objection if every moment has one, and "" if any moment has none.
func throughout(moments []moment, objection func(moment) string) string {
	var latest string
	for _, m := range moments {
		if latest = objection(m); latest == "" {
			return ""
		}
	}
	return latest
}

// sometime reports whether the fact holds in any of the moments.
func sometime(moments []moment, fact func(moment) bool) bool {
	return slices.ContainsFunc(moments, fact)
}
