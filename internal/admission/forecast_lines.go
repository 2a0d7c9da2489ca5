package admission

import (
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// line is requests that differ only in their place in the queue, so that only the first need be looked at.
type line struct {
	lineKey
	requests []*Request
	// open is the last period that was found for it, if any.
	open *window.Interval
}

type lineKey struct {
	group           *group
	rules           *rules.Rules
	pass            *Pass
	exempt          rules.Exemption
	unlimited, sick bool
	notBefore       time.Time
}

// nextFit searches the calendar only when the last period has no room left.
func (l *line) nextFit(from time.Time, took time.Duration) (window.Interval, bool) {
	if l.open != nil && l.open.Contains(from) && rules.Fits(*l.open, from, took) {
		return *l.open, true
	}
	open, opens := l.rules.NextFit(l.exempt, from, took)
	if opens {
		l.open = &open
	}
	return open, opens
}

func (f *forecast) lineUp(requests []*Request) {
	lines := map[lineKey]*line{}
	for _, r := range requests {
		if !f.expects(r) {
			continue
		}
		key := lineKey{group: r.member.group, rules: r.member.rules, pass: r.pass, exempt: r.overridden.Exemption,
			unlimited: r.overridden.budget, sick: r.member.sickness != ""}
		if r.Reason != rebootv1.OutsideWindowReason && r.Reason != rebootv1.FrozenReason {
			key.notBefore = r.Until
		}
		if lines[key] == nil {
			lines[key] = &line{lineKey: key}
			f.lines = append(f.lines, lines[key])
		}
		lines[key].requests = append(lines[key].requests, r)
	}
}

// expects takes what the reboots under way may well have caused to end with them.
func (f *forecast) expects(r *Request) bool {
	if r.member.breaksQuorum() {
		return false
	}
	if r.member.withKured || (f.kuredTakesAll.Blocks() && f.kuredTakesAll.Until.IsZero()) {
		return false
	}
	switch r.Reason {
	case rebootv1.FrozenReason, rebootv1.OutsideWindowReason, rebootv1.BudgetExhaustedReason:
		return r.Outcome != Rebooting && !r.gaveUp
	case rebootv1.RolloutInProgressReason, rebootv1.ControlPlaneUnsafeReason, rebootv1.GateClosedReason, rebootv1.DrainBlockedReason:
		return !r.Until.IsZero() || len(f.going) > 0 || r.Provisional || (r.pass != nil && len(r.pass.Short) > 0)
	}
	return !r.Until.IsZero()
}
