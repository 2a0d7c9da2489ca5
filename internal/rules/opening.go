package rules

import (
	"fmt"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Exemption says which limits on time a request has set aside.
type Exemption struct {
	Window, Freeze bool
}

// maxWindowsTried bounds the search for a window that is long enough.
const maxWindowsTried = 100

type knownOpening struct {
	exempt Exemption
	needs  time.Duration
	Opening
}

// Opening says whether windows and freezes allow a reboot now.
type Opening struct {
	// Reason is Frozen or OutsideWindow, and empty while it is open.
	Reason, Message string
	// Until is when it closes, or opens. It is zero if that never happens.
	Until time.Time
	// Changes is when this answer next changes, which can be sooner: a freeze may end outside the window.
	Changes time.Time
}

// Opening judges the windows and freezes, for work that needs so long. Zero needs only an open window.
func (r *Rules) Opening(exempt Exemption, needs time.Duration) Opening {
	for i := range r.openings {
		if known := &r.openings[i]; known.exempt == exempt && known.needs == needs {
			return known.Opening
		}
	}
	opening := r.judgeOpening(exempt, needs)
	r.openings = append(r.openings, knownOpening{exempt, needs, opening})
	return opening
}

func (r *Rules) judgeOpening(exempt Exemption, needs time.Duration) Opening {
	calendar, opening := r.calendar(exempt)

	next, opens := calendar.Next(r.now)
	open := opens && next.Contains(r.now)
	switch {
	case open && Fits(next, r.now, needs):
		if opening = (Opening{Until: next.End, Changes: next.End}); !next.End.IsZero() {
			opening.Changes = next.End.Add(-needs)
		}
		return opening
	case open:
		opening = Opening{Reason: rebootv1.OutsideWindowReason, Changes: next.End,
			Message: fmt.Sprintf("Recent reboots took about %s, which does not fit before %s", needs, prose.Time(next.End))}
	case opening.Reason == "":
		opening.Reason, opening.Message = rebootv1.OutsideWindowReason, "Outside the maintenance window of "+prose.Names(r.windowSources)
	}
	if !opens {
		opening.Message += "; no window opens, because the windows that apply never overlap or are all frozen"
		return opening
	}

	opening.Changes = Earliest(opening.Changes, next.End)
	if next, opens = firstFitting(calendar, next, r.now, needs); !opens {
		opening.Message += fmt.Sprintf("; no window is long enough for the %s that recent reboots took, so widen one, or delete the records of the slow reboots", needs)
		return opening
	}
	opening.Message += "; the next window opens at " + prose.Time(next.Start)
	opening.Until, opening.Changes = next.Start, Earliest(opening.Changes, next.Start)
	return opening
}

// calendar also returns, as an Opening, the freeze in force.
func (r *Rules) calendar(exempt Exemption) (calendar window.Calendar, frozen Opening) {
	if !exempt.Window {
		calendar.Schedules = r.schedules
	}
	if !exempt.Freeze {
		calendar.Closed, frozen = r.freezes()
	}
	return calendar, frozen
}

// NextFit returns the first open period that, from a time on, has room for work that needs so long.
func (r *Rules) NextFit(exempt Exemption, from time.Time, needs time.Duration) (window.Interval, bool) {
	calendar, _ := r.calendar(exempt)
	next, opens := calendar.Next(from)
	if !opens {
		return window.Interval{}, false
	}
	return firstFitting(calendar, next, from, needs)
}

func firstFitting(calendar window.Calendar, next window.Interval, from time.Time, needs time.Duration) (window.Interval, bool) {
	for range maxWindowsTried {
		if Fits(next, from, needs) {
			return next, true
		}
		var opens bool
		if next, opens = calendar.Next(next.End); !opens {
			break
		}
	}
	return window.Interval{}, false
}

// Fits reports whether an open period has room, from a time on, for work that needs so long.
func Fits(span window.Interval, now time.Time, needs time.Duration) bool {
	if span.Start.After(now) {
		now = span.Start
	}
	return span.End.IsZero() || span.End.Sub(now) > needs
}

// freezes returns all freezes, and as an Opening the one in force, if any.
func (r *Rules) freezes() ([]window.Interval, Opening) {
	var all []window.Interval
	var frozen Opening
	for _, p := range r.Policies {
		for _, freeze := range p.Spec.Freezes {
			span := interval(freeze)
			all = append(all, span)
			switch {
			case span.Start.After(r.now):
				frozen.Changes = Earliest(frozen.Changes, span.Start)
			case span.Contains(r.now) && frozen.Reason == "":
				frozen.Reason = rebootv1.FrozenReason
				frozen.Message = prose.Because(fmt.Sprintf("Frozen by RebootPolicy %s until %s", p.Name, prose.Time(span.End)), freeze.Reason)
				frozen.Changes = Earliest(frozen.Changes, span.End)
			}
		}
	}
	return all, frozen
}
