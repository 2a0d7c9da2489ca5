package window

import (
	"fmt"
	"strings"
	"time"
)

// occurrences is a set of the places that a weekday can have in its month.
type occurrences uint8

const (
	first occurrences = 1 << iota
	second
	third
	fourth
	fifth
	last
	every = first | second | third | fourth | fifth | last
)

// days says, for each time.Weekday, which of its occurrences in a month are meant.
type days [7]occurrences

var daily = days{every, every, every, every, every, every, every}

var ordinals = map[string]occurrences{
	"1st": first, "first": first, "2nd": second, "second": second, "3rd": third, "third": third,
	"4th": fourth, "fourth": fourth, "5th": fifth, "fifth": fifth, "last": last,
}

const dayForms = `write days as Mon, Mon-Fri, "Sat,Sun", daily, "2nd Tue" or "last Sun"`

// has reports whether a date, counted in days since 1970-01-01, is one of the days.
func (d days) has(day int64) bool {
	date := time.Unix(day*secondsPerDay, 0).UTC()
	wanted := d[date.Weekday()]
	if wanted == 0 || wanted == every {
		return wanted == every
	}
	if wanted&last != 0 && date.AddDate(0, 0, 7).Month() != date.Month() {
		return true
	}
	return wanted&(first<<((date.Day()-1)/7)) != 0
}

// cutDays splits text that has no times where the days end and the zone begins.
func cutDays(text string) (dayText, rest string) {
	words := strings.Fields(text)
	n := 0
	for n < len(words) && beginsDays(strings.ToLower(words[n])) {
		n++
	}
	return strings.Join(words[:n], " "), strings.Join(words[n:], " ")
}

func beginsDays(word string) bool {
	if i := strings.IndexAny(word, ",-"); i >= 0 {
		word = word[:i]
	}
	switch word {
	case "daily", "every", "everyday", "day", "weekday", "weekdays", "weekend", "weekends":
		return true
	}
	_, err := weekday(word)
	return err == nil || ordinals[word] != 0
}

func parseDays(text string) (days, error) {
	text = strings.ToLower(text)
	switch text {
	case "", "daily", "every day", "everyday":
		return daily, nil
	}
	var d days
	afterOrdinal := false
	for item := range strings.SplitSeq(text, ",") {
		word, name, _ := strings.Cut(item, " ")
		var err error
		switch place := ordinals[word]; {
		case place != 0:
			afterOrdinal = true
			err = d.addOccurrence(place, name)
		case afterOrdinal:
			err = fmt.Errorf(`%q could be weekly or monthly: give it a number too, as in "2nd Tue,2nd Thu", or put weekly days first`, item)
		default:
			err = d.addRange(item)
		}
		if err != nil {
			return days{}, err
		}
	}
	return d, nil
}

func (d *days) addOccurrence(place occurrences, name string) error {
	day, err := weekday(name)
	if err != nil {
		return fmt.Errorf(`1st to 5th and last each take one weekday, as in "2nd Tue" or "1st Sat,3rd Sat", but got %q`, name)
	}
	d[day] |= place
	return nil
}

func (d *days) addRange(item string) error {
	fromName, toName, isRange := strings.Cut(item, "-")
	if !isRange {
		toName = fromName
	}
	from, err := weekday(fromName)
	if err != nil {
		return err
	}
	to, err := weekday(toName)
	if err != nil {
		return err
	}
	if isRange && from == to {
		return fmt.Errorf("%q could mean one day or the whole week: name the day once, or write daily", item)
	}
	for day := from; day != to; day = (day + 1) % 7 {
		d[day] = every
	}
	d[to] = every
	return nil
}

// weekday reads an English day name in lower case: whole, plural, or cut to three letters or more.
func weekday(name string) (time.Weekday, error) {
	stem := strings.TrimSuffix(name, ".")
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(stem) >= 3 && strings.HasPrefix(strings.ToLower(day.String())+"s", stem) {
			return day, nil
		}
	}
	if strings.HasPrefix(name, "week") {
		return 0, fmt.Errorf(`%q is not the same days in every country: name them, as in Mon-Fri or "Sat,Sun"`, name)
	}
	return 0, fmt.Errorf("%q is not a day: %s", name, dayForms)
}
