// Package instant reads points and lengths of time as people write them, and never guesses a zone or a unit.
package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	maxLength = 128
	forms     = "write it as 2027-03-26T22:00:00Z or 2027-03-26T23:00:00+01:00; `date -u +%FT%TZ` prints the present"
)

var (
	dateAndTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?(.*))?$`)
	// Go prints a zone's name after its offset; the offset decides.
	numericZone = regexp.MustCompile(`^([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?(?: [A-Z]{3,5})?$`)

	// What `date -u`, `date -R`, HTTP and compact ISO 8601 write. Zone names are literal, since
	// time.Parse reads one that it does not know as UTC.
	otherLayouts = []string{
		"Mon Jan 2 15:04:05 UTC 2006",
		"Mon, 2 Jan 2006 15:04:05 -0700",
		"Mon, 2 Jan 2006 15:04:05 GMT",
		"Mon, 2 Jan 2006 15:04:05 UTC",
		"20060102T150405Z0700",
	}
)

// Parse reads an RFC 3339 time, or a near spelling that can mean only one instant, and
// returns it in UTC. A time with no zone is refused.
func Parse(text string) (time.Time, error) {
	if len(text) > maxLength {
		return time.Time{}, fmt.Errorf("the time is %d bytes long: %s", len(text), forms)
	}
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return time.Time{}, errors.New("the time is empty: " + forms)
	}
	t, err := parse(strings.ToUpper(text))
	if err != nil {
		return time.Time{}, fmt.Errorf("%q %w", text, err)
	}
	// Year 1 is what a program writes for a time that was never set.
	if t.Year() < 1970 {
		return time.Time{}, fmt.Errorf("%q is before 1970: %s", text, forms)
	}
	return t.UTC(), nil
}

// Last is the latest time that RFC 3339 can write.
var Last = time.Date(9999, time.December, 31, 23, 59, 59, 999999999, time.UTC)

// Writable returns a time that RFC 3339 can write, and the zero time for any other. Neither an annotation nor a
// status can hold one of those, and a node's clock or a freeze "until 9999" can lead to one.
func Writable(t time.Time) time.Time {
	if t.Before(time.Time{}) || t.After(Last) {
		return time.Time{}
	}
	return t
}

func parse(text string) (time.Time, error) {
	if parts := dateAndTime.FindStringSubmatch(text); parts != nil {
		return fromParts(parts[1], parts[2], parts[3], parts[4])
	}
	for _, layout := range otherLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("is not a time: " + forms)
}

func fromParts(date, clock, seconds, zone string) (time.Time, error) {
	if clock == "" {
		return time.Time{}, fmt.Errorf("has no time of day and no zone: for midnight in UTC write %sT00:00:00Z", date)
	}
	if seconds == "" {
		seconds = ":00"
	}
	wall := date + "T" + clock + seconds
	offset, err := offsetOf(zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w: write %sZ for UTC, or give the offset, as in %[2]s+01:00", err, wall)
	}
	t, err := time.ParseInLocation(time.RFC3339, wall+offset, time.UTC)
	if err != nil {
		return time.Time{}, errors.New("is not a date and time that exists: the order is year-month-day, and hours run from 00 to 23")
	}
	return t, nil
}

func offsetOf(zone string) (string, error) {
	switch zone {
	case "":
		return "", errors.New("has no zone")
	case "Z", "UTC", "GMT":
		return "Z", nil
	}
	parts := numericZone.FindStringSubmatch(zone)
	if parts == nil {
		return "", errors.New("does not end in Z or an offset")
	}
	if parts[2] == "" {
		return parts[1] + ":00", nil
	}
	return parts[1] + ":" + parts[2], nil
}
