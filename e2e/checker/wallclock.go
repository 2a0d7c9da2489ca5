package checker

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The verdict must not depend on the machine's zone files.
)

// wallWindow answers one question, by reading a wall clock: is this instant inside? It computes no intervals,
// so that it cannot share a mistake with the product, which does.
type wallWindow struct {
	days       [7]bool
	week       int // 1 to 5, lastWeek, or 0 for every week
	start, end int // minutes since midnight
	zone       *time.Location
}

const lastWeek = -1

var (
	weeks = map[string]int{
		"1st": 1, "2nd": 2, "3rd": 3, "4th": 4, "5th": 5,
		"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": lastWeek,
	}
	spacedJoin = regexp.MustCompile(`\s*([-,])\s*`)
	hours      = regexp.MustCompile(`^(\d?\d):([0-5]\d)-(\d?\d):([0-5]\d)$`)
)

// anyOpen reports whether one of the windows, each of which may be a list separated by ';', holds the instant.
func anyOpen(windows []string, t time.Time) (bool, error) {
	open := false
	for text := range strings.SplitSeq(strings.Join(windows, ";"), ";") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		window, err := readWindow(text)
		if err != nil {
			return false, err
		}
		open = open || window.holds(t)
	}
	return open, nil
}

func readWindow(text string) (wallWindow, error) {
	w := wallWindow{end: 24 * 60, zone: time.UTC}
	for _, word := range strings.Fields(spacedJoin.ReplaceAllString(strings.ReplaceAll(text, "–", "-"), "$1")) {
		if !w.read(word) {
			return w, fmt.Errorf("cannot read %q in the window %q", word, text)
		}
	}
	if w.days == [7]bool{} {
		w.readDays("mon-sun")
	}
	return w, nil
}

func (w *wallWindow) read(word string) bool {
	lower := strings.ToLower(word)
	if week, ok := weeks[lower]; ok {
		w.week = week
		return true
	}
	if parts := hours.FindStringSubmatch(word); parts != nil {
		w.start, w.end = minutes(parts[1], parts[2]), minutes(parts[3], parts[4])
		return w.start != w.end && w.start < 24*60 && w.end <= 24*60
	}
	if lower == "daily" || lower == "utc" || w.readDays(lower) {
		return true
	}
	zone, err := time.LoadLocation(word)
	w.zone = zone
	return err == nil && word != "Local"
}

func minutes(hour, minute string) int {
	// The pattern lets only digits through.
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}

func (w *wallWindow) readDays(list string) bool {
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		day, last := weekday(from), weekday(to)
		if day < 0 || last < 0 {
			return false
		}
		for ; day != last; day = (day + 1) % 7 {
			w.days[day] = true
		}
		w.days[last] = true
	}
	return true
}

func weekday(name string) int {
	return slices.IndexFunc(
		[]string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"},
		func(day string) bool { return len(name) >= 3 && strings.HasPrefix(day, name) })
}

func (w wallWindow) holds(t time.Time) bool {
	wall := t.In(w.zone)
	minute := wall.Hour()*60 + wall.Minute()
	today := time.Date(wall.Year(), wall.Month(), wall.Day(), 0, 0, 0, 0, time.UTC)
	if w.start < w.end {
		return w.startsOn(today) && w.start <= minute && minute < w.end
	}
	return w.startsOn(today) && minute >= w.start || w.startsOn(today.AddDate(0, 0, -1)) && minute < w.end
}

func (w wallWindow) startsOn(date time.Time) bool {
	switch {
	case !w.days[date.Weekday()]:
		return false
	case w.week == lastWeek:
		return date.AddDate(0, 0, 7).Month() != date.Month()
	default:
		return w.week == 0 || w.week == (date.Day()+6)/7
	}
}
