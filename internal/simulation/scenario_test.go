package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// scenario is all that sets one world apart from another.
type scenario struct {
	// Dice seeds what is left to chance: latencies, and so the order in which all things happen.
	Dice uint64
	// Sizes are those of the control plane and of two MachineDeployments. Zero means that there is none.
	Sizes [3]int
	Rules rules
	// Begins is the time of day.
	Begins      time.Duration
	HealthCheck bool
	// Latency is that of a request, Lag that of a watch, and Backlog that of a controller's queue.
	Latency, Lag, Backlog time.Duration
	// Happenings are in the order of their AfterWrite.
	Happenings []happening
}

// happening comes some time after one of the managers' writes, or once they have stopped writing. So it strikes
// where there is work going on.
type happening struct {
	*cause
	AfterWrite   int
	Delay, Lasts time.Duration
	// Dice seeds the choice of its target, and whatever else it needs.
	Dice uint64
	Aim  aim
}

// aim says which Machines a happening strikes, if there is such a one.
type aim int

const (
	anyMachine aim = iota
	withSlot
	besideSlot
)

// writesPerRequest is about what one reboot takes. It only spreads the faults.
const writesPerRequest = 26

func draw(seed uint64) scenario {
	d := newDice(seed, "scenario")
	s := scenario{
		Dice: seed, Sizes: [3]int{pick(d, 0, 0, 3), pick(d, 2, 2, 3, 3, 4), pick(d, 0, 0, 1, 2)}, HealthCheck: !d.oneIn(3),
		Rules:   rules{Opens: 10, Closes: 12, Limit: pick(d, 1, 1, 2), ClusterLimit: pick(d, 0, 0, 1, 2, 3)},
		Begins:  pick(d, 11*time.Hour, 11*time.Hour, 11*time.Hour, 9*time.Hour, 12*time.Hour-d.between(0, 8*time.Second), 12*time.Hour-d.between(0, time.Minute)),
		Latency: pick(d, 2*time.Millisecond, 10*time.Millisecond), Lag: pick(d, 10*time.Millisecond, 100*time.Millisecond),
		Backlog: pick(d, 50*time.Millisecond, 300*time.Millisecond, 300*time.Millisecond),
	}
	if d.oneIn(5) {
		s.Rules.Limit, s.Rules.Percent = pick(d, 25, 50, 67), true
	}
	requests := pick(d, 1, 2, 2, 2, 3)
	for i := range requests {
		ask := drawHappening(d, asks, min(i, 1)*pick(d, 0, 2, 8, writesPerRequest))
		ask.Aim = pick(d, anyMachine, anyMachine, anyMachine, anyMachine, besideSlot, withSlot)
		s.Happenings = append(s.Happenings, ask)
	}
	// Faults come in bursts, since most bugs need two or three close together.
	for range pick(d, 1, 2, 2, 3) {
		from := d.IntN(1 + pick(d, 4, writesPerRequest, requests*writesPerRequest))
		for range pick(d, 1, 2, 3) {
			fault := drawHappening(d, faults, 3)
			fault.AfterWrite += from
			s.Happenings = append(s.Happenings, fault)
		}
	}
	s.sort()
	return s
}

func drawHappening(d dice, from []cause, latest int) happening {
	total := 0
	for _, c := range from {
		total += c.weight
	}
	i := 0
	for n := d.IntN(total); n >= from[i].weight; i++ {
		n -= from[i].weight
	}
	return happening{
		cause: &from[i], AfterWrite: d.IntN(latest + 1), Dice: d.Uint64(), Aim: pick(d, anyMachine, withSlot, withSlot, withSlot, besideSlot, besideSlot),
		Delay: d.between(0, pick(d, 0, 30*time.Millisecond, 500*time.Millisecond)),
		Lasts: d.between(100*time.Millisecond, pick(d, 2*time.Second, 15*time.Second, 90*time.Second)),
	}
}

func (s *scenario) sort() {
	slices.SortStableFunc(s.Happenings, func(a, b happening) int { return cmp.Compare(a.AfterWrite, b.AfterWrite) })
}

func (w *world) targets(aim aim) []*host {
	present := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return w.api.machines.get(h.name) == nil })
	holds := func(h *host) bool { return hasSlot(w.api.machines.get(h.name)) }
	aimedAt := slices.DeleteFunc(slices.Clone(present), func(h *host) bool {
		beside := !holds(h) && slices.ContainsFunc(present, func(other *host) bool { return other.group == h.group && holds(other) })
		return (aim == withSlot && !holds(h)) || (aim == besideSlot && !beside)
	})
	if len(aimedAt) > 0 {
		return aimedAt
	}
	return present
}

func (h happening) befall(w *world) {
	present := w.targets(h.Aim)
	if len(present) == 0 {
		return
	}
	d := newDice(h.Dice, "")
	at, told := pick(d, present...), len(w.trace)
	w.log("fault", h.name+" (at "+at.name+")")
	switch {
	case !h.effect(occasion{world: w, at: at, lasts: h.Lasts, dice: d}):
		w.trace, w.lurking = w.trace[:told], append(w.lurking, h)
	case slices.Contains(latent, h.name):
		at.unfelt = append(at.unfelt, h.name)
	default:
		w.counts["faults: "+h.name]++
	}
}

func (s scenario) String() string {
	lines := []string{fmt.Sprintf("A control plane of %d and groups of %d and %d; health check: %t; %s", s.Sizes[0], s.Sizes[1], s.Sizes[2], s.HealthCheck, s.Rules)}
	for _, h := range s.Happenings {
		lines = append(lines, fmt.Sprintf("  %s after write %d: %s", h.Delay, h.AfterWrite, h.name))
	}
	return strings.Join(lines, "\n")
}
