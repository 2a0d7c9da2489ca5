package simulation

import (
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

const (
	clusterName = "demo"
	// A world that needs more than this does not come to rest.
	mostEvents = 200_000
	longestRun = 30 * 24 * time.Hour
)

var midnight = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// world is one cluster and all around it. It is a function of its scenario alone.
type world struct {
	scenario
	schedule
	// stepped is how far all clocks have been set forward.
	stepped time.Duration

	api store
	// version counts all changes, and so orders them.
	version          int
	unreachableUntil time.Duration

	managers []*manager
	started  int
	groups   []*group
	hosts    []*host
	people
	oracle *oracle

	// writes counts those of all managers, and inFlight the ones that may land although nobody waits for them.
	writes, inFlight int
	mishaps          []mishap
	lurking          []happening
	// struck is how many of the scenario's happenings have begun, and unsettled how many of them keep the manager
	// from knowing the truth.
	struck, unsettled int
	ended             bool

	outcome
	tracer
}

// outcome is what came of a world.
type outcome struct {
	broken *breach
	counts counts
	trace  []string
}

type counts map[string]int

// run plays a scenario until a promise is broken, or all is at rest.
func run(s scenario, traced bool) (result outcome) {
	w := &world{scenario: s, outcome: outcome{counts: counts{}}, tracer: tracer{traced: traced}}
	defer func() {
		if cause := recover(); cause != nil {
			w.oracle.breach("A panic", "%v\n%s", cause, debug.Stack())
		}
		result, w.ended = w.outcome, true
		w.stop()
	}()
	w.oracle = newOracle(w)
	w.build()
	for n := 0; w.broken == nil; n++ {
		if n > mostEvents || w.elapsed > longestRun {
			w.oracle.breach(finishing, "it never comes to rest: %s", w.oracle.unfinished())
		} else if !w.advance() {
			w.oracle.checkEnd()
			break
		}
	}
	for _, unmet := range w.mishaps {
		w.counts["faults: "+string(unmet.fate)]--
	}
	return w.outcome
}

// advance reports false once nothing more will happen.
func (w *world) advance() bool {
	const lull = 5 * time.Minute
	quiet := len(w.events) == 0 || w.events[len(w.events)-1].at-w.elapsed > lull
	if (quiet || w.events[len(w.events)-1].at-w.elapsed > 3*time.Second) && w.settled() {
		w.oracle.checkReasons(w.managers[0].clock())
	}
	switch {
	case quiet && w.struck < len(w.Happenings):
		w.strike()
	case quiet && w.operate():
	case len(w.events) == 0:
		return false
	default:
		w.runNext()
	}
	return true
}

func (w *world) settled() bool {
	return w.unsettled == 0 && w.inFlight == 0 && len(w.managers) == 1 && w.managers[0].idle()
}

// nextWrite counts a write, sets off the happenings that were waiting for it, and returns its fate.
func (w *world) nextWrite(isOrder bool) (m mishap) {
	if i := slices.IndexFunc(w.mishaps, func(m mishap) bool { return isOrder || !m.forOrder }); i >= 0 {
		m = w.mishaps[i]
		w.mishaps = slices.Delete(w.mishaps, i, i+1)
		w.log("fault", "this is the write: "+string(m.fate))
	}
	w.writes++
	for _, h := range w.lurking {
		w.after(h.Delay, func() { h.befall(w) })
	}
	w.lurking = nil
	w.strikeDue()
	return m
}

func (w *world) strikeDue() {
	for w.struck < len(w.Happenings) && w.Happenings[w.struck].AfterWrite <= w.writes {
		w.strike()
	}
}

func (w *world) strike() {
	h := w.Happenings[w.struck]
	w.struck++
	w.after(h.Delay, func() { h.befall(w) })
}

func (w *world) build() {
	born := metav1.NewTime(midnight.AddDate(0, -1, 0))
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: clusterName}}
	cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: new(int32(w.Sizes[0]))}
	clusters.put(w, cluster)
	for i, name := range []string{controlPlane, "a", "b"} {
		if w.Sizes[i] == 0 {
			continue
		}
		g := &group{world: w, name: name, dice: newDice(w.Dice, name), desired: w.Sizes[i]}
		if w.groups = append(w.groups, g); name != controlPlane {
			md := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
			md.Spec.ClusterName, md.Spec.Replicas, md.Status.ObservedGeneration = clusterName, new(int32(g.desired)), 1
			deployments.put(w, md)
		}
		for range g.desired {
			h := g.addMachine(born)
			h.register(born)
			h.seenNode = w.api.nodes.get(h.name)
			h.syncMachine()
		}
	}
	w.editRules(func(r *rules) { *r = w.Rules })
	w.events, w.trace = nil, nil
	for _, h := range w.hosts {
		h.syncDue = false
	}
	w.startManager()
	w.strikeDue()
}

func (w *world) wallClock() time.Time {
	return midnight.Add(w.Begins + w.elapsed + w.stepped)
}

// stamp is the time as an API server stores it.
func (w *world) stamp() metav1.Time {
	return metav1.NewTime(w.wallClock().Truncate(time.Second))
}

func (w *world) unreachable() bool {
	return w.unreachableUntil > w.elapsed
}

func (w *world) host(name string) *host {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name })]
}

// christen fills in what an API server gives to a new object.
func (w *world) christen(object metav1.Object) {
	object.SetUID(types.UID(strconv.Itoa(w.version)))
	object.SetGeneration(1)
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(w.stamp())
	}
	if pod, isPod := object.(*corev1.Pod); isPod {
		w.host(pod.Spec.NodeName).start(pod)
	}
}

// react tells all but the managers of a change.
func (w *world) react(changed metav1.Object) {
	w.logChange(changed)
	switch o := changed.(type) {
	case *clusterv1.Machine:
		h := w.host(o.Name)
		w.oracle.refresh(h)
		if h.machineChanged(); hasSlot(o) {
			h.keepBeating()
		}
	case *corev1.Node:
		h := w.host(o.Name)
		w.oracle.refresh(h)
		if h.nodeChanged(o); h.workload == nil && !o.Spec.Unschedulable {
			h.attractPods()
		}
	default:
		w.oracle.notice(changed)
	}
}

func (c counts) add(other counts) {
	for what, n := range other {
		c[what] += n
	}
}
