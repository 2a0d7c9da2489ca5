package convert_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	_ "time/tzdata"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured/convert"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

const day = 24 * time.Hour

// model is kured's rule. The day must be listed, and the instant lie between that day's start and the end of its last
// second. If the start is the later, that span is instead the 24 hours shifted back or on, whichever can hold the instant.
type model struct {
	days []time.Weekday
	// start and end are seconds of the day.
	start, end int
	zone       *time.Location
}

func (m model) open(t time.Time) bool {
	local := t.In(m.zone)
	instant := func(second int) time.Time {
		return time.Date(local.Year(), local.Month(), local.Day(), 0, 0, second, 0, m.zone)
	}
	spans := []window.Interval{{Start: instant(m.start), End: instant(m.end).Add(time.Second)}}
	if whole := spans[0]; m.start > m.end {
		spans = []window.Interval{{Start: whole.Start.Add(-day), End: whole.End}, {Start: whole.Start, End: whole.End.Add(day)}}
	}
	return slices.Contains(m.days, local.Weekday()) && slices.ContainsFunc(spans, func(span window.Interval) bool { return span.Contains(t) })
}

func (m model) openThroughout(minute time.Time) bool {
	for _, second := range []int{0, 59, m.start % 60, (m.end + 1) % 60} {
		if !m.open(minute.Add(time.Duration(second) * time.Second)) {
			return false
		}
	}
	return true
}

// These change their clocks at midnight, by half an hour, by two hours, in the south, or never.
var zones = []string{
	"UTC", "Europe/Berlin", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Antarctica/Troll",
	"Africa/Casablanca", "Asia/Kathmandu", "Pacific/Chatham", "America/Nuuk", "Etc/GMT-5", "CET", "EST",
}

func drawModel(r *rand.Rand) (model, []string) {
	name := zones[r.IntN(len(zones))]
	zone, err := time.LoadLocation(name)
	Expect(err).NotTo(HaveOccurred())
	m, days := model{zone: zone}, []string{}
	for _, d := range r.Perm(7)[:min(1+r.IntN(9), 7)] {
		full := time.Weekday(d).String()
		m.days, days = append(m.days, time.Weekday(d)), append(days, []string{full, full[:2], strings.ToUpper(full[:3]), fmt.Sprint(d)}[r.IntN(4)])
	}
	drawTime := func() (int, string) {
		// Half of them lie in the hours in which clocks change.
		hour := []int{r.IntN(24), (23 + r.IntN(5)) % 24}[r.IntN(2)]
		minute, second := []int{0, 30, 59, r.IntN(60)}[r.IntN(4)], []int{0, 0, 59, r.IntN(60)}[r.IntN(4)]
		layouts := []string{time.TimeOnly}
		if second == 0 {
			layouts = append(layouts, "15:04", "03:04pm")
		}
		if second+minute == 0 {
			layouts = append(layouts, "15", "3pm", "03pm")
		}
		return (hour*60+minute)*60 + second, time.Date(0, 1, 1, hour, minute, second, 0, time.UTC).Format(layouts[r.IntN(len(layouts))])
	}
	var start, end string
	m.start, start = drawTime()
	m.end, end = drawTime()
	return m, []string{"--reboot-days=" + strings.Join(days, ","), "--start-time=" + start, "--end-time=" + end, "--time-zone=" + name}
}

// telling returns the instants next to each end and each midnight, for a week and around each change of the clock.
func (m model) telling(r *rand.Rand) []time.Time {
	var instants []time.Time
	for at := now.Add(2 * day); at.Before(now.Add(362 * day)); at = at.Add(day) {
		_, before := at.Add(-day).In(m.zone).Zone()
		if _, after := at.Add(day).In(m.zone).Zone(); before == after && at.After(now.Add(9*day)) {
			continue
		}
		for _, second := range []int{0, m.start, m.end, r.IntN(86400)} {
			edge := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, second, 0, m.zone)
			for _, step := range []time.Duration{0, 1, time.Second, time.Minute, 29 * time.Minute, time.Hour} {
				instants = append(instants, edge.Add(step), edge.Add(-step))
			}
		}
	}
	return instants
}

var _ = It("The policy is open exactly in the whole minutes in which kured is, but for the periods that it states", func() {
	r := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	stated := 0
	for range 150 {
		m, args := drawModel(r)
		result, err := with(args...).try()
		if err != nil {
			Expect(err).To(because("less than a whole minute"), "%v", args)
			Expect((m.end-m.start+86400)%86400).To(BeNumerically("<", 119), "%v", args)
			continue
		}
		var ours window.Calendar
		if result.Spec.Windows != nil {
			schedule, err := window.ParseSchedule(strings.Join(result.Spec.Windows, ";"))
			Expect(err).NotTo(HaveOccurred())
			ours.Schedules = []window.Schedule{schedule}
		}
		for _, t := range m.telling(r) {
			want := m.openThroughout(t.Truncate(time.Minute))
			if i := slices.IndexFunc(result.ClockChanges, func(c convert.Mismatch) bool { return c.Contains(t) }); i >= 0 {
				Expect(result.ClockChanges[i].Wider).NotTo(Equal(want), "%v at %v", args, t)
				want, stated = !want, stated+1
			}
			if open, _ := ours.Next(t); open.Contains(t) != want {
				Fail(fmt.Sprintf("%v gave %v, whose being open at %v is not %t", args, result.Spec.Windows, t, want))
			}
		}
	}
	Expect(stated).To(BeNumerically(">", 0), "no case met a change of the clock")
})
