// Package window parses maintenance windows and works out when they are open.
//
// A window is written [DAYS] [HH:MM-HH:MM] [ZONE]. It is the instants whose wall clock in
// that zone lies in [start, end), so a wall time that daylight saving skips never opens, and
// one that it repeats opens twice.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxLength is the most bytes that one window may have.
	MaxLength = 256
	// MaxWindows is the most windows that ParseSchedule takes.
	MaxWindows = 64

	secondsPerDay = 24 * 60 * 60
	example       = `"Mon-Fri 22:00-04:00 Europe/Berlin"`
)

// Window is a time of day that recurs on some days in one zone. The zero value never opens.
type Window struct {
	days days
	// start and end are wall-clock seconds since the midnight that begins the day.
	// For a window that passes midnight, end is more than a day.
	start, end int64
	zone       *time.Location
	text       string
}

// String returns the window as it was written, with its spacing tidied.
func (w Window) String() string { return w.text }

// Zone returns the zone on whose wall clock the window is read.
func (w Window) Zone() *time.Location { return w.zone }

// Schedule is the union of windows; those that touch are one. An empty one never opens.
type Schedule []Window

// String returns the windows in the form that ParseSchedule reads.
func (s Schedule) String() string {
	texts := make([]string, len(s))
	for i, w := range s {
		texts[i] = w.text
	}
	return strings.Join(texts, "; ")
}

var errEmpty = errors.New("the window is empty: write one such as " + example + ", or leave it out to allow any time")

// ParseSchedule reads one or more windows separated by semicolons.
func ParseSchedule(text string) (Schedule, error) {
	if len(text) > MaxWindows*MaxLength {
		return nil, fmt.Errorf("the windows are %d bytes long: the most is %d", len(text), MaxWindows*MaxLength)
	}
	var schedule Schedule
	for part := range strings.SplitSeq(text, ";") {
		if tidy(part) == "" {
			continue
		}
		if len(schedule) == MaxWindows {
			return nil, fmt.Errorf("there are more than %d windows: join some, as in Mon-Fri or Sat,Sun", MaxWindows)
		}
		w, err := Parse(part)
		if err != nil {
			return nil, err
		}
		schedule = append(schedule, w)
	}
	if len(schedule) == 0 {
		return nil, errEmpty
	}
	return schedule, nil
}

// Parse reads one window. Its errors quote the text and say how to put it right.
func Parse(text string) (Window, error) {
	if len(text) > MaxLength {
		return Window{}, fmt.Errorf("the window is %d bytes long: the most is %d", len(text), MaxLength)
	}
	clean := strings.TrimRight(tidy(text), "; ")
	if clean == "" {
		return Window{}, errEmpty
	}
	w, err := parse(clean)
	if err != nil {
		return Window{}, fmt.Errorf("window %q: %w", strings.TrimSpace(text), err)
	}
	return w, nil
}

var (
	// Word processors and chat programs put these in. A line break is only a space: read as
	// a separator, it would turn a wrapped "Mon-Fri 22:00-04:00" into two far wider windows.
	typography = strings.NewReplacer(
		"\u2010", "-", "\u2011", "-", "\u2012", "-", "\u2013", "-", "\u2014", "-", "\u2212", "-",
		"\ufeff", "", "\u200b", "")
	rangeSign = regexp.MustCompile(`(?i) to | ?- ?`)
	listSign  = regexp.MustCompile(` ?, ?`)

	timeRange = regexp.MustCompile(`(?:^|[ ,])(\d{1,2})[:.](\d\d)(?::00)?-(\d{1,2})[:.](\d\d)(?::00)?(?:$|[ ,])`)
	timeLike  = regexp.MustCompile(`(?i)(?:^|[ ,])\d+(?:[:.h-]|$| ?[ap]m)|[a-z]\d+:\d\d`)
	cronLike  = regexp.MustCompile(`^@|[*?]|^(?:[\d,/-]+ ){4}`)
	halfDay   = regexp.MustCompile(`(?i)\d ?[ap]\.?m\b`)
)

func tidy(text string) string {
	text = strings.Join(strings.Fields(typography.Replace(text)), " ")
	return listSign.ReplaceAllString(rangeSign.ReplaceAllString(text, "-"), ",")
}

func parse(text string) (Window, error) {
	if err := refuseOtherSyntax(text); err != nil {
		return Window{}, err
	}
	dayText, clock, zoneText, err := split(text)
	if err != nil {
		return Window{}, err
	}
	w := Window{end: secondsPerDay, text: text}
	if w.days, err = parseDays(dayText); err != nil {
		return Window{}, err
	}
	if clock != nil {
		if w.start, w.end, err = parseTimes(clock); err != nil {
			return Window{}, err
		}
	}
	if w.zone, err = findZone(zoneText); err != nil {
		return Window{}, err
	}
	return w, nil
}

func refuseOtherSyntax(text string) error {
	switch {
	case strings.Contains(text, ";"):
		return errors.New("it holds several windows: make each an entry of its own in the list")
	case cronLike.MatchString(text):
		return errors.New("cron syntax gives a start but no end: write [DAYS] [HH:MM-HH:MM] [ZONE], such as " + example)
	case halfDay.MatchString(text):
		return errors.New("use the 24-hour clock, such as 22:00-04:00")
	}
	return nil
}

// split cuts a window into its three parts. clock is nil, or the two hours and minutes.
func split(text string) (dayText string, clock []string, zoneText string, err error) {
	at := timeRange.FindStringIndex(text)
	if at == nil {
		if timeLike.MatchString(text) {
			return "", nil, "", errors.New("write the times as a start and an end, HH:MM-HH:MM, set off by spaces, such as " + example)
		}
		dayText, zoneText = cutDays(text)
		return dayText, nil, zoneText, nil
	}
	dayText, zoneText = text[:at[0]], text[at[1]:]
	if timeRange.MatchString(zoneText) {
		return "", nil, "", errors.New(`it has two ranges of times: write two windows, as entries of a list or separated by ";"`)
	}
	if misplaced, _ := cutDays(zoneText); misplaced != "" {
		return "", nil, "", errors.New("the days come before the times, as in " + example)
	}
	return dayText, timeRange.FindStringSubmatch(text)[1:], zoneText, nil
}

func parseTimes(clock []string) (start, end int64, err error) {
	if start, err = secondsOfDay(clock[0], clock[1]); err != nil {
		return 0, 0, err
	}
	if end, err = secondsOfDay(clock[2], clock[3]); err != nil {
		return 0, 0, err
	}
	switch {
	case start == secondsPerDay:
		return 0, 0, errors.New("24:00 can only be an end: start at 00:00 of the next day")
	case start == end:
		return 0, 0, errors.New("an equal start and end could mean no time or a whole day: for the whole day leave the times out, or write 00:00-24:00")
	case end < start:
		end += secondsPerDay
	}
	return start, end, nil
}

func secondsOfDay(hour, minute string) (int64, error) {
	h, hourErr := strconv.ParseInt(hour, 10, 64)
	m, minuteErr := strconv.ParseInt(minute, 10, 64)
	seconds := (h*60 + m) * 60
	if hourErr != nil || minuteErr != nil || m > 59 || seconds > secondsPerDay {
		return 0, fmt.Errorf("%s:%s is not a time of day: use 00:00 to 24:00; an end before the start is on the next day", hour, minute)
	}
	return seconds, nil
}
