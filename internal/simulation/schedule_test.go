package simulation

import (
	"fmt"
	"hash/fnv"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

// schedule runs events one at a time, in the order of a time that never steps.
type schedule struct {
	elapsed time.Duration
	// events has the next one last.
	events []event
	// threads are all that were made, and idle those that can take a task.
	threads, idle []*thread
}

type event struct {
	at time.Duration
	do func()
}

func (s *schedule) after(d time.Duration, do func()) {
	e, i := event{at: s.elapsed + d, do: do}, len(s.events)
	for i > 0 && s.events[i-1].at <= e.at {
		i--
	}
	s.events = slices.Insert(s.events, i, e)
}

// inTurn is after for a stream whose events never overtake each other. It keeps the time of the latest in last.
func (s *schedule) inTurn(last *time.Duration, d time.Duration, do func()) {
	*last = max(*last, s.elapsed+d)
	s.after(*last-s.elapsed, do)
}

func (s *schedule) runNext() {
	e := s.events[len(s.events)-1]
	s.events, s.elapsed = s.events[:len(s.events)-1], e.at
	e.do()
}

// thread lets a task be written as plain code, and still give way to all other events at each sleep.
type thread struct {
	task         func(*thread)
	yield        func(struct{}) bool
	resume, stop func()
}

func (s *schedule) spawn(task func(*thread)) {
	if len(s.idle) == 0 {
		s.idle = append(s.idle, s.newThread())
	}
	t := s.idle[len(s.idle)-1]
	s.idle, t.task = s.idle[:len(s.idle)-1], task
	t.resume()
}

func (s *schedule) newThread() *thread {
	t := &thread{}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		defer keepStack()
		t.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			t.task(t)
			s.idle = append(s.idle, t)
		}
	})
	t.resume, t.stop = func() { next() }, stop
	s.threads = append(s.threads, t)
	return t
}

// keepStack adds a thread's stack to its panic, of which iter.Pull passes on only the value.
func keepStack() {
	if cause := recover(); cause != nil {
		panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
	}
}

// sleep reports false if the world has ended meanwhile.
func (s *schedule) sleep(t *thread, d time.Duration) bool {
	s.after(d, t.resume)
	return t.yield(struct{}{})
}

func (s *schedule) stop() {
	for _, t := range s.threads {
		t.stop()
	}
}

// dice belong to one actor, so that a world with a fault taken out runs much as it did.
type dice struct{ *rand.Rand }

func newDice(seed uint64, actor string) dice {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(actor)) // A hash never fails to take bytes.
	return dice{rand.New(rand.NewPCG(seed, hash.Sum64()))}
}

func (d dice) oneIn(n int) bool {
	return d.IntN(n) == 0
}

// between gives whole milliseconds.
func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)+1))).Truncate(time.Millisecond)
}

// mostly is up to usual, and now and then up to twenty times that.
func (d dice) mostly(usual time.Duration) time.Duration {
	if d.oneIn(20) {
		usual *= 20
	}
	return d.between(time.Millisecond, usual)
}

func pick[T any](d dice, from ...T) T {
	return from[d.IntN(len(from))]
}
