package admission

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Turn is when a Machine is expected to go.
type Turn struct {
	Start, End time.Time
	// Window is the open period that it falls in. Its ends are zero where it has none.
	Window window.Interval
	// Assumed means that no reboot of its group has been timed.
	Assumed bool
}

// Forecast plays the queue through the windows and the budgets of groups and the cluster, and returns the turns by
// Machine. It takes gates to be open, and leaves out domains, the fleet's limit, and each Machine that waits for
// something with no known end. A group whose reboots have not been timed is assumed to take so long for each.
func (d Decision) Forecast(assumed time.Duration) map[string]Turn {
	f := &forecast{cluster: d.cluster, assumed: assumed, turns: make(map[string]Turn, len(d.Requests)), held: map[*group]headcount{}, soaks: map[*Pass]*soak{}}
	for _, m := range f.busy {
		if m.failed() || (m.withKured && !m.underWay) {
			if f.hold(m, +1); m.failed() && m.group.kind != controlPlane {
				f.failedWorkers++
			}
		} else if m.working != nil {
			r := f.requestFor(m, m.working)
			f.begin(r, cmp.Or(r.Progress().Attempt.StartedAt, f.now), window.Interval{})
		}
	}
	for _, r := range d.Requests {
		if r.Outcome == Start {
			open, _ := r.member.rules.NextFit(r.overridden.Exemption, f.now, 0)
			f.begin(r, f.now, open)
		}
	}
	f.lineUp(d.Requests)
	for at := f.now; !at.IsZero(); {
		at = f.play(at)
	}
	return f.turns
}

// Finish returns when a pass is expected to end. It is zero if that is not known.
func (d Decision) Finish(p *Pass) time.Time {
	// A group that has not been timed is taken to be as slow as the slowest that has.
	var slowest time.Duration
	for _, g := range d.cluster.groups {
		slowest = max(slowest, g.usual)
	}
	turns := d.Forecast(slowest)
	var finish time.Time
	for i, s := range p.standings {
		switch turn, expected := turns[d.cluster.members[i].name]; {
		case s != waiting && s != underWay:
		case !expected || (turn.Assumed && (slowest == 0 || p.Replaces())):
			return time.Time{}
		case turn.End.After(finish):
			finish = turn.End
		}
	}
	return finish
}

type forecast struct {
	*cluster
	assumed time.Duration
	turns   map[string]Turn
	lines   []*line
	// going are the Machines whose turns have begun and not ended, the first to end first.
	going []ending
	// held counts them by group, and under nil for the cluster, with those whose slots have no known end.
	held          map[*group]headcount
	failedWorkers int
	soaks         map[*Pass]*soak
}

type ending struct {
	member *member
	at     time.Time
}

// soak is how many canaries of a pass have gone, and when the rest may.
type soak struct {
	canaries int
	ends     time.Time
}

// play starts all that can at a time, and returns when that next changes.
func (f *forecast) play(at time.Time) time.Time {
	for ; len(f.going) > 0 && !f.going[0].at.After(at); f.going = f.going[1:] {
		f.hold(f.going[0].member, -1)
	}
	var next time.Time
	for _, l := range f.lines {
		next = rules.Earliest(next, f.advance(l, at))
	}
	if len(f.going) > 0 {
		return rules.Earliest(next, f.going[0].at)
	}
	return next
}

// advance returns when the line's first request could go, if it waits for a time and not for a slot.
func (f *forecast) advance(l *line, at time.Time) time.Time {
	for ; len(l.requests) > 0; l.requests = l.requests[1:] {
		r := l.requests[0]
		if _, has := f.turns[r.member.name]; has {
			continue
		}
		if !f.hasSlot(r, l.unlimited) {
			break
		}
		from := slices.MaxFunc([]time.Time{at, l.notBefore, f.afterCanaries(r)}, time.Time.Compare)
		took, _ := f.duration(r)
		open, opens := l.nextFit(from, took)
		switch {
		case !opens:
			l.requests = nil
			return time.Time{}
		case open.Start.After(from):
			return open.Start
		case from.After(at):
			return from
		}
		f.begin(r, at, open)
	}
	return time.Time{}
}

func (f *forecast) hasSlot(r *Request, unlimited bool) bool {
	m, own := r.member, f.held[r.member.group].busy
	switch g := m.group; {
	case !unlimited && f.keptApart(m):
		return false
	case g.kind == controlPlane && own > 0:
		return false
	case g.kind == controlPlane && r.pass != nil && r.pass.InCanaryStage() && r.pass.workersLeft && f.afterCanaries(r).IsZero():
		return f.noWorkerWaits(r.pass)
	case unlimited:
		return true
	case f.limit != nil && f.held[nil].busy >= f.limit.limit:
		return false
	case r.pass != nil && r.pass.Replaces():
		return own < g.limit
	default:
		sick := max(g.desired-g.healthy-g.busy, 0)
		return withinLimit(&member{sickness: m.sickness}, own, own+sick, g.limit)
	}
}

// keptApart is judgeTurn for the turns that have begun.
func (f *forecast) keptApart(m *member) bool {
	all, own := f.held[nil], f.held[m.group]
	if m.group.kind == controlPlane {
		return all.busy-own.busy > f.failedWorkers
	}
	return (f.controlPlane != nil && f.held[f.controlPlane].busy > 0) || all.excludes(own, m)
}

// hold gives a Machine a slot or, with the sign -1, takes it back.
func (f *forecast) hold(m *member, sign int) {
	for _, key := range []*group{m.group, nil} {
		count := f.held[key]
		count.addBusy(m, sign)
		f.held[key] = count
	}
}

func (f *forecast) noWorkerWaits(p *Pass) bool {
	return !slices.ContainsFunc(f.lines, func(l *line) bool { return l.pass == p && l.group.kind != controlPlane && len(l.requests) > 0 })
}

// afterCanaries is zero for a request that may be a canary itself.
func (f *forecast) afterCanaries(r *Request) time.Time {
	if p := r.pass; p != nil && p.InCanaryStage() && f.soakOf(p).canaries >= int(p.Spec.Canary.Count) {
		return f.soakOf(p).ends
	}
	return time.Time{}
}

func (f *forecast) soakOf(p *Pass) *soak {
	if f.soaks[p] == nil {
		f.soaks[p] = &soak{canaries: p.Tried, ends: f.now}
	}
	return f.soaks[p]
}

func (f *forecast) duration(r *Request) (took time.Duration, assumed bool) {
	if took = r.UsualDuration(); r.pass != nil && r.pass.Replaces() {
		took = r.pass.replacing
	}
	if took <= 0 {
		return max(f.assumed, time.Second), true
	}
	return took, false
}

func (f *forecast) begin(r *Request, at time.Time, open window.Interval) {
	took, assumed := f.duration(r)
	end := slices.MaxFunc([]time.Time{at.Add(took), f.now}, time.Time.Compare)
	f.turns[r.member.name] = Turn{Start: at, End: end, Window: open, Assumed: assumed}
	i := sort.Search(len(f.going), func(i int) bool { return f.going[i].at.After(end) })
	f.going = slices.Insert(f.going, i, ending{r.member, end})
	f.hold(r.member, +1)
	if p := r.pass; p != nil && p.InCanaryStage() && f.afterCanaries(r).IsZero() {
		s := f.soakOf(p)
		s.canaries, s.ends = s.canaries+1, end.Add(time.Duration(p.Spec.Canary.SoakSeconds)*time.Second)
	}
}
