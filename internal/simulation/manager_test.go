package simulation

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// These are as in the controllers.
	retrySoon    = time.Second
	longestSleep = 5 * time.Minute
	// retryAfterError stands for the back-off of a controller's queue.
	retryAfterError = 3 * time.Second
)

// manager is one process that believes itself the leader. Like the real one, it looks only when a watch or a timer
// that it asked for wakes it.
type manager struct {
	*world
	name string
	dice dice
	// skew is how far its clock is ahead.
	skew        time.Duration
	dead        bool
	frozenUntil time.Duration

	cache   store
	watches map[string]*watch
	// news counts the changes that the caches have taken in, and unseen those on their way.
	news, unseen int
	latest       judgement

	holds pace.Holds[types.UID]
	jobs  []*worker
	// sweeper is the one of the jobs that watches pods.
	sweeper *worker
	reboots map[string]*worker
}

// watch delivers one kind's changes in order, and none before stalledUntil.
type watch struct {
	last, stalledUntil time.Duration
	pending            []func()
}

func (w *world) startManager() {
	w.started++
	name := fmt.Sprint("manager-", w.started)
	m := &manager{world: w, name: name, dice: newDice(w.Dice, name), cache: w.api, watches: map[string]*watch{}, reboots: map[string]*worker{}}
	m.sweeper = m.newWorker("sweeper", (*worker).deleteStrays)
	m.jobs = []*worker{
		m.newWorker("requester", (*worker).request), m.newWorker("admitter", (*worker).admit),
		m.newWorker("reporter", (*worker).report), m.newWorker("roller", (*worker).roll), m.sweeper,
	}
	w.managers = append(w.managers, m)
	w.log(name, "leads")
	m.wakeAll()
}

func (m *manager) kill() {
	if !m.dead {
		m.log(m.name, "is gone")
	}
	m.dead = true
	m.managers = slices.DeleteFunc(m.managers, func(other *manager) bool { return other == m })
}

// crash leaves the cluster without a leader for a while, unless there is a second.
func (m *manager) crash(pause time.Duration) {
	m.kill()
	m.after(pause, func() {
		if len(m.managers) == 0 {
			m.startManager()
		}
	})
}

func (m *manager) clock() time.Time {
	return m.wallClock().Add(m.skew)
}

func (m *manager) watchOf(kind string) *watch {
	if m.watches[kind] == nil {
		m.watches[kind] = &watch{}
	}
	return m.watches[kind]
}

func (m *manager) watch(kind string, deliver func()) {
	stream := m.watchOf(kind)
	m.unseen++
	stream.pending = append(stream.pending, deliver)
	m.inTurn(&stream.last, max(stream.stalledUntil-m.elapsed, 0)+m.dice.mostly(m.Lag), func() { m.takeIn(stream) })
}

// takeIn delivers the oldest change. A frozen manager takes in none, and so resumes with stale caches.
func (m *manager) takeIn(stream *watch) {
	if pause := m.frozenUntil - m.elapsed; pause > 0 {
		m.after(pause+m.dice.mostly(m.Lag), func() { m.takeIn(stream) })
		return
	}
	deliver := stream.pending[0]
	stream.pending = stream.pending[1:]
	m.unseen--
	m.news++
	deliver()
}

// notice wakes what the controllers' watches would.
func (m *manager) notice(old, changed metav1.Object) {
	switch o := changed.(type) {
	case *corev1.Pod:
		m.wakeReboot(stored.OrderOf(o).Reboot)
		m.sweeper.wake(m.Backlog)
		return
	case *rebootv1.MachineReboot:
		if restricts(old, changed) {
			m.wakeReboot(o.Name)
		}
	case *clusterv1.Machine:
		m.wakeReboot(marks.Grantee(o))
		m.wakeReboots(func(r *rebootv1.MachineReboot) bool { return r.Spec.MachineName == o.Name })
	case *corev1.Node:
		m.wakeReboot(marks.MarkedBy(o))
		m.wakeReboots(func(r *rebootv1.MachineReboot) bool { return r.Spec.MachineName == o.Name && r.Phase().UnderWay() })
	default:
		if restricts(old, changed) {
			m.wakeReboots(func(*rebootv1.MachineReboot) bool { return true })
		}
	}
	m.wakeJobs()
}

// restricts is false for a change of status alone.
func restricts(old, changed metav1.Object) bool {
	return old == nil || old.GetGeneration() != changed.GetGeneration() ||
		!maps.Equal(old.GetLabels(), changed.GetLabels()) || !maps.Equal(old.GetAnnotations(), changed.GetAnnotations())
}

func (m *manager) wakeAll() {
	m.news++
	m.wakeJobs()
	for i := range m.cache.records.items {
		m.wakeReboot(m.cache.records.items[i].Name)
	}
}

func (m *manager) wakeJobs() {
	pause := m.dice.between(time.Millisecond, m.Backlog)
	for _, job := range m.jobs {
		job.wake(pause)
	}
}

func (m *manager) wakeReboots(concerned func(*rebootv1.MachineReboot) bool) {
	for i := range m.cache.records.items {
		if record := &m.cache.records.items[i]; concerned(record) && !record.Phase().Finished() {
			m.wakeReboot(record.Name)
		}
	}
}

func (m *manager) wakeReboot(name string) {
	if name == "" {
		return
	}
	if m.reboots[name] == nil {
		m.reboots[name] = m.newWorker(name, (*worker).carryOut)
	}
	m.reboots[name].wake(m.reboots[name].dice.between(time.Millisecond, m.Backlog))
}

// idle reports whether it has said and done all that it will until something happens.
func (m *manager) idle() bool {
	busy := func(k *worker) bool { return k.running || k.queued || k.retrying }
	return m.unseen == 0 && !slices.ContainsFunc(m.jobs, busy) && !slices.ContainsFunc(slices.Collect(maps.Values(m.reboots)), busy)
}

// worker is one key of one controller. It runs beside all others, and never beside itself.
type worker struct {
	*manager
	key       string
	dice      dice
	reconcile func(*worker) (wakeAt time.Time, err error)

	running, queued, retrying bool
	// runs tells a timer that it is out of date.
	runs int

	thread   *thread
	ordering bool
	basis    basis
	// giveUp is when its context ends.
	giveUp time.Duration
	// epoch is set during a step, whose timer does not notice that the clock is set. With elapsed it gives the time.
	epoch time.Time
}

func (m *manager) newWorker(key string, reconcile func(*worker) (time.Time, error)) *worker {
	return &worker{manager: m, key: key, dice: newDice(m.Dice, m.name+key), reconcile: reconcile}
}

func (k *worker) wake(pause time.Duration) {
	if k.queued {
		return
	}
	if k.queued = true; !k.running {
		k.after(pause, k.run)
	}
}

func (k *worker) run() {
	if k.dead {
		return
	}
	if pause := k.frozenUntil - k.elapsed; pause > 0 {
		k.after(pause, k.run)
		return
	}
	k.running, k.queued, k.retrying = true, false, false
	k.runs++
	k.spawn(func(t *thread) {
		k.thread, k.giveUp = t, math.MaxInt64
		k.finish(k.reconcile(k))
	})
}

func (k *worker) finish(wakeAt time.Time, err error) {
	k.running, k.retrying = false, k.retrying || err != nil
	switch {
	case k.dead:
	case k.queued:
		k.after(k.dice.between(time.Millisecond, k.Backlog), k.run)
	case errors.Is(err, errLostRace):
		k.wakeLater(retrySoon)
	case err != nil:
		k.wakeLater(k.dice.between(50*time.Millisecond, retryAfterError))
	case !wakeAt.IsZero():
		k.wakeLater(max(wakeAt.Sub(k.clock()), time.Millisecond))
	}
}

func (k *worker) wakeLater(pause time.Duration) {
	runs := k.runs
	k.after(pause, func() {
		if k.runs == runs {
			k.wake(0)
		}
	})
}
