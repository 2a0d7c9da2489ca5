package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

const minutesPerDay = 24 * 60

// schedule is kured's window. Both ends are times of day, and the whole of the last second is inside.
type schedule struct {
	days       [7]bool
	start, end time.Time
	zone       *time.Location
}

func (c *conversion) window() {
	before := len(c.faults)
	s := schedule{days: c.days(), start: c.timeOfDay("--start-time", c.Start), end: c.timeOfDay("--end-time", c.End), zone: c.zone()}
	if len(c.faults) > before {
		return
	}
	texts := s.windows()
	if len(texts) == 0 {
		c.refuse("--start-time %s and --end-time %s leave kured open for less than a whole minute of the clock, which no window can be: "+
			"widen them, or for the whole day leave both out", c.Start, c.End)
		return
	}
	ours, err := window.ParseSchedule(strings.Join(texts, ";"))
	if err != nil {
		c.refuse("the policy would not be valid: %w", err)
		return
	}
	if !strings.HasPrefix(texts[0], "daily 00:00-24:00") {
		c.Spec.Windows = texts
		c.compareWindows(s)
	}
	c.ClockChanges = s.mismatches(ours, c.Now)
	for _, mismatch := range c.ClockChanges {
		c.differs("daylight saving: %s", mismatch)
	}
}

func (c *conversion) compareWindows(s schedule) {
	opens, closes := s.minutes()
	if s.overnight() && s.daysText() != "daily" {
		c.differs("--reboot-days: kured tests the day that it is now, so the hours after midnight are on the days listed, not on the mornings after; "+
			"the policy does the same, and if you meant whole nights, write \"%s %s-%s %s\"", s.daysText(), clock(opens), clock(closes), s.zone)
	}
	if s.start.Second() != 0 {
		c.differs("--start-time: windows are whole minutes, so the policy opens at %s, and not at %s", clock(opens), s.start.Format(time.TimeOnly))
	}
	if s.end.Second() != 59 {
		c.differs("--end-time: windows are whole minutes, so the policy closes at %s sharp, where kured is open to the end of the second %s",
			clock(closes), s.end.Format(time.TimeOnly))
	}
	c.differs("the window's end: kured finishes what it has begun; here a reboot starts only if it is likely to fit, and a drain is undone when the window closes")
}

func (s schedule) overnight() bool {
	return s.start.After(s.end)
}

// minutes rounds both ends inwards.
func (s schedule) minutes() (opens, closes int) {
	second := func(t time.Time) int { return (t.Hour()*60+t.Minute())*60 + t.Second() }
	return (second(s.start) + 59) / 60, (second(s.end) + 1) / 60
}

// windows cuts a night in two, because kured gives each half to the day on which it lies.
func (s schedule) windows() []string {
	opens, closes := s.minutes()
	parts := [][2]int{{opens, closes}}
	switch {
	case !s.overnight():
	case closes >= opens:
		parts = [][2]int{{0, minutesPerDay}}
	case s.daysText() == "daily" && closes > 0 && opens < minutesPerDay:
		return []string{fmt.Sprintf("daily %s-%s %s", clock(opens), clock(closes), s.zone)}
	default:
		parts = [][2]int{{0, closes}, {opens, minutesPerDay}}
	}
	var texts []string
	for _, part := range parts {
		if part[0] < part[1] {
			texts = append(texts, fmt.Sprintf("%s %s-%s %s", s.daysText(), clock(part[0]), clock(part[1]), s.zone))
		}
	}
	return texts
}

func clock(minutes int) string {
	return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
}

func (s schedule) daysText() string {
	var names []string
	for i := range s.days {
		if day := time.Weekday((i + 1) % 7); s.days[day] {
			names = append(names, day.String()[:3])
		}
	}
	if len(names) == len(s.days) {
		return "daily"
	}
	return strings.Join(names, ",")
}

func (c *conversion) days() (days [7]bool) {
	for _, given := range c.Days {
		word := strings.ToLower(strings.TrimSpace(given))
		day, known := weekday(word)
		switch {
		case word == "":
			continue
		case !known:
			c.refuse("kured would not start, because %q in --reboot-days is no day%s: list each, as in mon,tue or 0 to 6 from Sunday", given, quotesHint(given))
		case len(word) != len(given):
			c.differs("--reboot-days: kured would not start with the space in %q; it is read as %s", given, day)
		}
		days[day] = true
	}
	if days == [7]bool{} {
		c.refuse("--reboot-days names no day, so kured never reboots: name the days, or for all of them leave it out")
	}
	return days
}

func weekday(word string) (time.Weekday, bool) {
	number, err := strconv.Atoi(word)
	for day := time.Sunday; day <= time.Saturday; day++ {
		name := strings.ToLower(day.String())
		if slices.Contains([]string{name[:2], name[:3], name}, word) || (err == nil && number == int(day)) {
			return day, true
		}
	}
	return time.Sunday, false
}

func (c *conversion) timeOfDay(flag, given string) time.Time {
	parse := func(text string, more ...string) (time.Time, bool) {
		for _, layout := range append([]string{"15", "15:04", time.TimeOnly, "3pm", "03:04pm"}, more...) {
			if t, err := time.Parse(layout, text); err == nil {
				return t, true
			}
		}
		return time.Time{}, false
	}
	if t, read := parse(given); read {
		return t
	}
	t, read := parse(strings.ToLower(strings.TrimSpace(given)), "3:04pm", "3:04 pm", "3 pm")
	if read {
		c.differs("%s: kured would not start with the spelling %q; it is read as %s", flag, given, t.Format(time.TimeOnly))
	} else {
		c.refuse("kured would not start, because %s %q is no time of day%s: write one from 0:00 to 23:59:59, or such as 10pm", flag, given, quotesHint(given))
	}
	return t
}

// sameZones gives the zones that the time zone database links these names to. A window refuses them as ambiguous.
var sameZones = map[string]string{
	"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon",
	"EST": "America/Panama", "MST": "America/Phoenix", "HST": "Pacific/Honolulu", "UCT": "UTC",
}

func (c *conversion) zone() *time.Location {
	name := strings.TrimSpace(c.Zone)
	if name == "Local" {
		name = c.localZone()
	}
	if same := sameZones[name]; same != "" {
		c.differs("--time-zone: %s is written as %s, which has the same clock", name, same)
		name = same
	}
	w, err := window.Parse("00:00-24:00 " + name)
	if err != nil {
		c.refuse("--time-zone %q cannot be used%s: give an IANA name such as Europe/Berlin, or UTC", name, quotesHint(name))
	}
	return w.Zone()
}

// localZone is the container's, which is UTC unless it is given another.
func (c *conversion) localZone() string {
	name, known := c.Variable("TZ")
	if !known || (name == "" && c.mountOf("/etc/localtime") != nil) {
		c.refuse("--time-zone is Local, and the input does not show the container's zone: in a copy, put its name in the place of Local")
	}
	name = cmp.Or(strings.TrimPrefix(strings.TrimPrefix(name, ":"), "/usr/share/zoneinfo/"), "UTC")
	c.differs("--time-zone: Local is the container's zone, not the node's, and is read as %s", name)
	return name
}
