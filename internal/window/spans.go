package window

import (
	"cmp"
	"slices"
)

// span is [start, end) in Unix seconds.
type span struct{ start, end int64 }

func (s span) clip(to span) span { return span{max(s.start, to.start), min(s.end, to.end)} }

func (s span) empty() bool { return s.start >= s.end }

// appendOpen appends the parts of within during which the window is open. It takes one
// stretch of constant offset at a time: there, wall clock and instant map one to one, so
// skipped and repeated wall times need no case of their own.
func (w Window) appendOpen(spans []span, within span) []span {
	if w.zone == nil {
		return spans
	}
	if w.days == daily && w.end-w.start == secondsPerDay {
		return append(spans, within)
	}
	for at := within.start; at < within.end; {
		offset, until := steadyOffset(w.zone, at, within.end)
		// One day back for a window that began yesterday, and one more since division
		// rounds up before 1970.
		for day := (at+offset)/secondsPerDay - 2; day*secondsPerDay-offset < until; day++ {
			midnight := day*secondsPerDay - offset
			open := span{midnight + w.start, midnight + w.end}.clip(span{at, until})
			if !open.empty() && w.days.has(day) {
				spans = append(spans, open)
			}
		}
		at = until
	}
	return spans
}

// open returns the parts of within during which any window is open, sorted and not touching.
func (s Schedule) open(within span) []span {
	var spans []span
	for _, w := range s {
		spans = w.appendOpen(spans, within)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := spans[:0]
	for _, next := range spans {
		if n := len(joined) - 1; n >= 0 && next.start <= joined[n].end {
			joined[n].end = max(joined[n].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// overlap returns what two sorted lists of spans have in common.
func overlap(a, b []span) []span {
	var both []span
	for len(a) > 0 && len(b) > 0 {
		if common := a[0].clip(b[0]); !common.empty() {
			both = append(both, common)
		}
		if a[0].end < b[0].end {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}
