package simulation

import (
	"errors"
	"time"
)

// longestFlight is the API server's own timeout: no request lands later.
const longestFlight = time.Minute

var (
	errGone        = errors.New("the manager is gone")
	errTimeout     = errors.New("the request timed out")
	errUnreachable = errors.New("the connection was refused")
)

type server bool

const management, workload server = false, true

// fate is what becomes of a write.
type fate string

const (
	landed      fate = ""
	lost        fate = "a write is lost"
	unanswered  fate = "a write lands and reports an error"
	repeated    fate = "a write lands, and again later"
	late        fate = "a write reports an error and lands later"
	slow        fate = "a write is slow"
	lastOfCrash fate = "the manager crashes once a write is sent"
)

// mishap is a fate that awaits the next write.
type mishap struct {
	fate  fate
	lasts time.Duration
	// forOrder keeps it for the next creation of a pod, which few would strike by chance.
	forOrder bool
}

// look begins a look at the world. What follows may rest only on what has been so since.
func (k *worker) look() {
	k.basis = basis{since: k.version, nodesSince: k.version, recordsSince: k.version}
}

func (k *worker) now() time.Time {
	k.basis.decided = k.clock()
	k.oracle.noteClock(k.basis)
	return k.basis.decided
}

// notAfter ends the worker's context at a time by its clock, unless that is zero, until the result is called.
func (k *worker) notAfter(limit time.Time) (lift func()) {
	before, epoch := k.giveUp, k.epoch
	k.epoch = k.clock().Add(-k.elapsed)
	if !limit.IsZero() {
		k.giveUp = min(before, k.elapsed+limit.Sub(k.clock()))
	}
	return func() { k.giveUp, k.epoch = before, epoch }
}

func (k *worker) pause(d time.Duration) {
	if !k.sleep(k.thread, d) {
		k.dead = true
	}
}

// send reports why no request can leave. A manager that is frozen stops here, with all that it has read and decided.
func (k *worker) send(to server) error {
	for !k.dead && k.frozenUntil > k.elapsed {
		k.pause(k.frozenUntil - k.elapsed)
	}
	switch {
	case k.dead:
		return errGone
	case k.elapsed >= k.giveUp:
		return errTimeout
	case to == workload && k.unreachable():
		return errUnreachable
	}
	if k.basis.sent = k.clock(); !k.epoch.IsZero() {
		k.basis.sent = k.epoch.Add(k.elapsed)
	}
	return nil
}

// read makes one live read: world.api may be read right after it.
func (k *worker) read(from server) error {
	err := k.send(from)
	if err == nil {
		k.pause(k.dice.mostly(k.Latency))
	}
	if k.dead {
		return errGone
	}
	return err
}

// together makes live reads side by side, so that they arrive in any order.
func (k *worker) together(reads ...func()) error {
	k.dice.Shuffle(len(reads), func(i, j int) { reads[i], reads[j] = reads[j], reads[i] })
	for _, read := range reads {
		if err := k.read(management); err != nil {
			return err
		}
		read()
	}
	return nil
}

// write sends one request, which land carries out on the API server: never, once or twice, and perhaps much later.
func (k *worker) write(to server, land func(basis) error) error {
	if err := k.send(to); err != nil {
		return err
	}
	sent, m := k.basis, k.nextWrite(k.ordering)
	flight := min(m.lasts, longestFlight)
	arrive := func() error {
		k.actor = k.name
		defer func() { k.actor = "" }()
		return land(sent)
	}
	arriveLater := func() {
		k.inFlight++
		k.after(flight, func() { k.inFlight--; _ = arrive() }) // Nobody is left to hear the answer.
	}
	switch m.fate {
	case lastOfCrash:
		k.crash(m.lasts)
	case slow:
		k.pause(flight)
	default:
	}
	if k.pause(k.dice.mostly(k.Latency)); k.ended {
		return errGone
	}
	switch m.fate {
	case lost:
		return errTimeout
	case late:
		arriveLater()
		return errTimeout
	case repeated:
		arriveLater()
	default:
	}
	err := arrive()
	if errors.Is(err, errLostRace) {
		k.counts["writes that lost a race"]++
	}
	if m.fate == unanswered {
		return errTimeout
	}
	return err
}
