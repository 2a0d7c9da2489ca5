package window_test

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the oracle must not need the machine's zone files either

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/seeded"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

// The oracle shares nothing with the package: it makes up a rule, spells it as text, and
// then looks at a wall clock once a minute.

var oddZones = []string{
	"Europe/Berlin",
	"America/Santiago",    // changes at midnight
	"Australia/Lord_Howe", // by half an hour
	"America/Havana",      // repeats the first hour of the day
	"Antarctica/Troll",    // by two hours
	"Pacific/Chatham",     // at 02:45, from an offset of 12:45
	"Europe/Dublin",       // saves in winter
	"America/New_York",
}

type rule struct {
	weekdays   []time.Weekday
	nth        int // 0 for every week, -1 for the last in the month
	start, end int // minutes of the day
	zone       *time.Location
}

func (r rule) String() string {
	var names []string
	for _, day := range r.weekdays {
		prefix := map[int]string{-1: "last ", 1: "1st ", 2: "2nd ", 3: "3rd ", 4: "4th ", 5: "5th "}[r.nth]
		names = append(names, prefix+day.String()[:3])
	}
	return fmt.Sprintf("%s %02d:%02d-%02d:%02d %s", strings.Join(names, ","), r.start/60, r.start%60, r.end/60, r.end%60, r.zone)
}

func (r rule) open(t time.Time) bool {
	wall := t.In(r.zone)
	minute := wall.Hour()*60 + wall.Minute()
	switch {
	case r.start < r.end:
		return r.start <= minute && minute < r.end && r.on(wall, 0)
	case minute >= r.start:
		return r.on(wall, 0)
	default:
		return minute < r.end && r.on(wall, -1)
	}
}

func (r rule) on(wall time.Time, shift int) bool {
	year, month, day := wall.Date()
	date := time.Date(year, month, day+shift, 12, 0, 0, 0, time.UTC)
	switch {
	case !slices.Contains(r.weekdays, date.Weekday()):
		return false
	case r.nth == -1:
		return date.Day() > time.Date(date.Year(), date.Month()+1, 0, 12, 0, 0, 0, time.UTC).Day()-7
	default:
		return r.nth == 0 || 7*(r.nth-1) < date.Day() && date.Day() <= 7*r.nth
	}
}

type oracle struct {
	schedules [][]rule
	freezes   []window.Interval
}

func (o oracle) open(t time.Time) bool {
	for _, freeze := range o.freezes {
		if t.Compare(freeze.Start) >= 0 && t.Compare(freeze.End) < 0 {
			return false
		}
	}
	for _, rules := range o.schedules {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.open(t) }) {
			return false
		}
	}
	return true
}

// openings returns the runs of open minutes in view, cut off at its ends.
func (o oracle) openings(view window.Interval) []window.Interval {
	var runs []window.Interval
	for t := view.Start; t.Before(view.End); t = t.Add(time.Minute) {
		switch n := len(runs) - 1; {
		case !o.open(t):
		case n >= 0 && runs[n].End.Equal(t):
			runs[n].End = t.Add(time.Minute)
		default:
			runs = append(runs, window.Interval{Start: t, End: t.Add(time.Minute)})
		}
	}
	return runs
}

func (o oracle) calendar() window.Calendar {
	var texts []string
	for _, rules := range o.schedules {
		text := ""
		for _, r := range rules {
			text += r.String() + ";"
		}
		texts = append(texts, text)
	}
	c := calendar(texts...)
	c.Closed = o.freezes
	return c
}

// awkwardTimes returns the hours at which the zone's clock has just changed, and the new years.
// The years are past ones, on which every recent zone database agrees.
func awkwardTimes(zone *time.Location) (changes, newYears []time.Time) {
	for t := at("2020-01-01T00:00:00Z"); t.Year() < 2026; t = t.Add(time.Hour) {
		_, before := t.Add(-time.Hour).In(zone).Zone()
		if _, after := t.In(zone).Zone(); before != after {
			changes = append(changes, t)
		}
		if t.YearDay() == 1 && t.Hour() == 0 {
			newYears = append(newYears, t)
		}
	}
	return changes, newYears
}

func loadZone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	Expect(err).NotTo(HaveOccurred())
	return zone
}

// drawRule favours days and edges close to the pivot.
func drawRule(t *rapid.T, zone *time.Location, pivot time.Time) rule {
	wall := pivot.In(zone)
	edge := rapid.OneOf(rapid.IntRange(0, 1439), rapid.Map(rapid.IntRange(-12, 8), func(quarters int) int {
		return (wall.Hour()*60 + wall.Minute() + 15*quarters + 1440) % 1440
	}))
	r := rule{zone: zone, start: edge.Draw(t, "start"), end: edge.Draw(t, "end")}
	if r.start == r.end {
		r.start, r.end = 0, 1440
	}
	for _, shift := range rapid.SliceOfN(rapid.IntRange(-3, 3), 1, 7).Draw(t, "days") {
		r.weekdays = append(r.weekdays, (wall.Weekday()+time.Weekday(shift+7))%7)
	}
	r.nth = rapid.SampledFrom([]int{0, 0, 0, (wall.Day() + 6) / 7, -1, 1, 2, 3, 4, 5}).Draw(t, "nth")
	return r
}

func drawOracle(t *rapid.T, zones []*time.Location, pivot time.Time) oracle {
	var o oracle
	for range rapid.IntRange(1, 2).Draw(t, "schedules") {
		var rules []rule
		for range rapid.IntRange(1, 3).Draw(t, "windows") {
			rules = append(rules, drawRule(t, rapid.SampledFrom(zones).Draw(t, "zone"), pivot))
		}
		o.schedules = append(o.schedules, rules)
	}
	for range rapid.IntRange(0, 2).Draw(t, "freezes") {
		start := pivot.Add(time.Duration(rapid.IntRange(-200, 200).Draw(t, "from")) * 15 * time.Minute)
		end := start.Add(time.Duration(rapid.IntRange(-2, 100).Draw(t, "length")) * 15 * time.Minute)
		o.freezes = append(o.freezes, window.Interval{Start: start, End: end})
	}
	return o
}

// nextInView is Next, cut off at the ends of view as the oracle's answers are.
func nextInView(c window.Calendar, t time.Time, view window.Interval) window.Interval {
	open, found := c.Next(t)
	if !found || !open.Start.Before(view.End) {
		return window.Interval{}
	}
	if open.Start.Before(view.Start) {
		open.Start = view.Start
	}
	if open.End.IsZero() || open.End.After(view.End) {
		open.End = view.End
	}
	return open
}

// expectAgreement asks from both ends of every gap and every opening.
func expectAgreement(g Gomega, o oracle, view window.Interval) {
	c, from := o.calendar(), view.Start
	for _, want := range o.openings(view) {
		for _, t := range []time.Time{from, want.Start.Add(-1), want.Start, want.End.Add(-1)} {
			if view.Contains(t) {
				g.Expect(nextInView(c, t, view)).To(Equal(want), "%v from %s", c, t)
			}
		}
		from = want.End
	}
	if view.Contains(from) {
		g.Expect(nextInView(c, from, view)).To(BeZero(), "%v from %s", c, from)
	}
}

var _ = Describe("Next", func() {
	BeforeEach(func() {
		Expect(seeded.Properties(100)).To(Succeed())
	})

	for _, name := range oddZones {
		It("agrees with a minute-by-minute oracle in "+name, func() {
			zone := loadZone(name)
			zones := []*time.Location{zone, zone, zone, time.UTC, loadZone("Asia/Kathmandu"), loadZone("Europe/London")}
			changes, newYears := awkwardTimes(zone)
			Expect(changes).To(HaveLen(12))
			rapid.Check(GinkgoT(), func(t *rapid.T) {
				pivot := rapid.SampledFrom(slices.Concat(changes, newYears)).Draw(t, "pivot")
				view := window.Interval{Start: pivot.AddDate(0, 0, -4), End: pivot.AddDate(0, 0, 5)}
				expectAgreement(NewWithT(t), drawOracle(t, zones, pivot), view)
			})
		})
	}

	It("agrees with the oracle over a whole year of rare windows", func() {
		rare := []rule{
			{[]time.Weekday{time.Friday}, 5, 22 * 60, 4 * 60, loadZone("America/Santiago")},
			{[]time.Weekday{time.Sunday}, -1, 2 * 60, 150, loadZone("Europe/Berlin")},
		}
		expectAgreement(Default, oracle{schedules: [][]rule{rare}}, between("2024-01-01T00:00:00Z", "2025-02-01T00:00:00Z"))
	})

	It("agrees with the oracle where a zone skipped a whole day", func() {
		nights := []rule{{[]time.Weekday{time.Thursday, time.Friday}, 0, 22 * 60, 4 * 60, loadZone("Pacific/Apia")}}
		expectAgreement(Default, oracle{schedules: [][]rule{nights}}, between("2011-12-25T00:00:00Z", "2012-01-08T00:00:00Z"))
	})
})
