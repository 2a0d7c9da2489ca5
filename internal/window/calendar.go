package window

import (
	"iter"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/instant"
)

// Horizon is how far a search goes, two years. Schedules that do not overlap for that long
// count as never open, and an opening that lasts that long counts as unbounded. A search that
// runs into a freeze begins again at its end.
const Horizon = 2 * 366 * 24 * time.Hour

// Interval is [Start, End) in UTC. A zero Start or End means unbounded.
type Interval struct{ Start, End time.Time }

// Contains reports whether t lies in the interval.
func (i Interval) Contains(t time.Time) bool {
	return (i.Start.IsZero() || !t.Before(i.Start)) && (i.End.IsZero() || t.Before(i.End))
}

// Calendar is every restriction in time that applies to something.
type Calendar struct {
	// Schedules must all be open. With none, the calendar is open whenever it is not Closed.
	Schedules []Schedule
	// Closed holds freezes, which are cut out. One that does not end after it starts is empty.
	Closed []Interval
}

// Next returns the whole open interval that holds t, or else the first one after t.
// It returns false if the calendar does not open within the Horizon, or before the year 10000.
func (c Calendar) Next(t time.Time) (Interval, bool) {
	for {
		opening, found := c.firstOpen(t.Unix())
		if !found || opening > instant.Last.Unix() {
			return Interval{}, false
		}
		if opening > t.Unix() {
			t = time.Unix(opening, 0)
		}
		freeze, frozen := c.freezeAt(t)
		if !frozen {
			open := c.cutFreezes(Interval{c.openSince(opening), c.openUntil(opening)}, t)
			return Interval{open.Start, instant.Writable(open.End)}, true
		}
		if freeze.End.IsZero() {
			return Interval{}, false
		}
		t = freeze.End
	}
}

func (c Calendar) freezeAt(t time.Time) (Interval, bool) {
	for _, freeze := range c.Closed {
		if freeze.Contains(t) {
			return freeze, true
		}
	}
	return Interval{}, false
}

// cutFreezes narrows open to the part around t, which no freeze holds.
func (c Calendar) cutFreezes(open Interval, t time.Time) Interval {
	for _, freeze := range c.Closed {
		switch {
		case !freeze.End.IsZero() && !freeze.End.After(freeze.Start):
		case freeze.Start.After(t):
			if open.End.IsZero() || freeze.Start.Before(open.End) {
				open.End = freeze.Start.UTC()
			}
		case freeze.End.After(open.Start):
			open.Start = freeze.End.UTC()
		}
	}
	return open
}

// open returns the parts of within during which every schedule is open.
func (c Calendar) open(within span) []span {
	spans := []span{within}
	for _, schedule := range c.Schedules {
		if spans = overlap(spans, schedule.open(within)); len(spans) == 0 {
			break
		}
	}
	return spans
}

func (c Calendar) firstOpen(at int64) (int64, bool) {
	for near, far := range strides() {
		if spans := c.open(span{at + near, at + far}); len(spans) > 0 {
			return spans[0].start, true
		}
	}
	return 0, false
}

// openUntil returns when the schedules, open at the given time, next close.
func (c Calendar) openUntil(at int64) time.Time {
	for near, far := range strides() {
		spans := c.open(span{at + near, at + far})
		if len(spans) == 0 || spans[0].start > at+near {
			return time.Unix(at+near, 0).UTC()
		}
		if spans[0].end < at+far {
			return time.Unix(spans[0].end, 0).UTC()
		}
	}
	return time.Time{}
}

// openSince returns when the schedules, open at the given time, last opened.
func (c Calendar) openSince(at int64) time.Time {
	for near, far := range strides() {
		spans := c.open(span{at - far, at - near})
		if len(spans) == 0 || spans[len(spans)-1].end < at-near {
			return time.Unix(at-near, 0).UTC()
		}
		if start := spans[len(spans)-1].start; start > at-far {
			return time.Unix(start, 0).UTC()
		}
	}
	return time.Time{}
}

// strides cuts the Horizon into growing steps, in seconds from the start of a search, so
// that the usual answer, a day or a week away, costs little.
func strides() iter.Seq2[int64, int64] {
	const horizon = int64(Horizon / time.Second)
	return func(yield func(near, far int64) bool) {
		for near, far := int64(0), int64(2*secondsPerDay); near < horizon; near, far = far, min(4*far, horizon) {
			if !yield(near, far) {
				return
			}
		}
	}
}
