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

// Opening says whether windows and freezes allow a reboot now.
type Opening struct {
	// Reason is Frozen or OutsideWindow, and empty while it is open.
	Reason, Message string
	// Until is when it closes, or opens. It is zero if that never happens.
	Until time.Time
	// Changes is when this answer next changes, which can be sooner: a freeze may end outside the window.
	Changes time.Time
}

// Opening judges the windows and freezes.
func (r *Rules) Opening(exempt Exemption) Opening {
	opening, ok := r.openings[exempt]
	if !ok {
		opening = r.judgeOpening(exempt)
		r.openings[exempt] = opening
	}
	return opening
}

func (r *Rules) judgeOpening(exempt Exemption) Opening {
	var calendar window.Calendar
	var opening Opening
	if !exempt.Window {
		calendar.Schedules = r.schedules
	}
	if !exempt.Freeze {
		calendar.Closed, opening = r.freezes()
	}

	next, opens := calendar.Next(r.now)
	if opens && next.Contains(r.now) {
		return Opening{Until: next.End, Changes: next.End}
	}
	if opening.Reason == "" {
		opening.Reason = rebootv1.OutsideWindowReason
		opening.Message = "Outside the maintenance window of " + prose.Names(r.windowSources)
	}
	if !opens {
		opening.Message += "; no window opens, because the windows that apply never overlap or are all frozen"
		return opening
	}
	opening.Message += "; the next window opens at " + prose.Time(next.Start)
	opening.Until = next.Start
	opening.Changes = Earliest(opening.Changes, next.Start)
	return opening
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
