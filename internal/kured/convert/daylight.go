package convert

import (
	"fmt"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// Mismatch is a period in which only one of the two windows is open.
type Mismatch struct {
	window.Interval
	// Wider means that it is the policy's.
	Wider bool
}

func (m Mismatch) String() string {
	period := fmt.Sprintf("from %s until %s", prose.Time(m.Start), prose.Time(m.End))
	if m.Wider {
		return period + " the policy is open and kured is not; a freeze for that period closes it"
	}
	return period + " kured is open and the policy is not"
}

// mismatches compares the two windows around each change of the clock in the coming year. A window goes by the
// wall clock, but kured turns each end into one instant, even if the clock skips it or shows it twice.
func (s schedule) mismatches(ours window.Schedule, now time.Time) []Mismatch {
	const day = 24 * time.Hour
	var found []Mismatch
	for from := now.Truncate(day).Add(-day); from.Before(now.AddDate(1, 0, 0)); from = from.Add(day) {
		_, before := from.Add(-2 * day).In(s.zone).Zone()
		if _, after := from.Add(3 * day).In(s.zone).Zone(); before != after {
			found = s.compare(found, ours, from, from.Add(day))
		}
	}
	for len(found) > 0 && !found[0].End.After(now) {
		found = found[1:]
	}
	return found
}

func (s schedule) compare(found []Mismatch, ours window.Schedule, from, until time.Time) []Mismatch {
	var open window.Interval
	for at := from; at.Before(until); at = at.Add(time.Minute) {
		if at.Equal(from) || (!open.End.IsZero() && !at.Before(open.End)) {
			open, _ = window.Calendar{Schedules: []window.Schedule{ours}}.Next(at)
		}
		policy, last, next := open.Contains(at), len(found)-1, at.Add(time.Minute)
		switch {
		case policy == s.containsMinute(at):
		case last >= 0 && found[last].End.Equal(at) && found[last].Wider == policy:
			found[last].End = next
		default:
			found = append(found, Mismatch{window.Interval{Start: at, End: next}, policy})
		}
	}
	return found
}

// containsMinute leaves out one that is open in part, since the seconds have a note of their own.
func (s schedule) containsMinute(at time.Time) bool {
	afterEnd := time.Duration((s.end.Second()+1)%60) * time.Second
	return s.contains(at) && s.contains(at.Add(afterEnd)) && s.contains(at.Add(59*time.Second))
}

// contains is kured's answer for a whole second. Each half of a night reaches 24 hours from its far end, which on
// a day of 25 hours can fall short of midnight.
func (s schedule) contains(t time.Time) bool {
	year, month, day := t.In(s.zone).Date()
	today := func(of time.Time) time.Time {
		return time.Date(year, month, day, of.Hour(), of.Minute(), of.Second(), 0, s.zone)
	}
	sinceStart, untilEnd := t.Sub(today(s.start)), today(s.end).Sub(t)
	switch {
	case !s.days[t.In(s.zone).Weekday()]:
		return false
	case !s.overnight():
		return sinceStart >= 0 && untilEnd >= 0
	case untilEnd >= 0:
		return sinceStart >= -24*time.Hour
	}
	return sinceStart >= 0 && untilEnd >= -24*time.Hour
}
