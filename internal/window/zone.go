package window

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"
)

// zoneData is the IANA time zone database (public domain) as the Go toolchain ships it.
// time/tzdata would not do: it yields to the machine's own files, so the command and the
// manager could disagree, and it cannot list its names, which matching in any case needs.
//
//go:generate install -m 644 $GOROOT/lib/time/zoneinfo.zip zoneinfo.zip
//go:embed zoneinfo.zip
var zoneData string

type zoneEntry struct {
	name string
	load func() (*time.Location, error)
}

// zones indexes the database by lower-case name. A zone is decoded when first used.
var zones = sync.OnceValues(func() (map[string]zoneEntry, error) {
	archive, err := zip.NewReader(strings.NewReader(zoneData), int64(len(zoneData)))
	if err != nil {
		return nil, fmt.Errorf("reading the built-in time zones: %w", err)
	}
	index := make(map[string]zoneEntry, len(archive.File))
	for _, file := range archive.File {
		index[strings.ToLower(file.Name)] = zoneEntry{file.Name, sync.OnceValues(func() (*time.Location, error) {
			data, err := fs.ReadFile(archive, file.Name)
			if err != nil {
				return nil, fmt.Errorf("reading the built-in time zone %s: %w", file.Name, err)
			}
			return time.LoadLocationFromTZData(file.Name, data)
		})}
	}
	delete(index, "factory") // a placeholder for "not set"
	return index, nil
})

var (
	// The database has a few of these, but its EST, for one, stays on winter time all year.
	abbreviation = regexp.MustCompile(`^(?:[a-z]{1,4}t|msk|me[sz]z?)$`)
	offset       = regexp.MustCompile(`^(?:utc|gmt)? ?[+-] ?\d|(?:utc|gmt)[+-]0*[1-9]`)
)

const zoneForms = "use an IANA name such as Europe/Berlin or America/New_York, or UTC"

func findZone(text string) (*time.Location, error) {
	key := strings.ToLower(text)
	if key == "" || key == "utc" || key == "gmt" || key == "z" {
		return time.UTC, nil
	}
	index, err := zones()
	if err != nil {
		return nil, err
	}
	entry, known := index[strings.ReplaceAll(key, " ", "_")]
	switch {
	case known && (len(key) > 3 || !abbreviation.MatchString(key)):
		return entry.load()
	case key == "local" || key == "localtime":
		return nil, fmt.Errorf("zone %q differs from one machine to the next: %s", text, zoneForms)
	case offset.MatchString(key):
		return nil, fmt.Errorf("zone %q is an offset, which does not follow daylight saving: %s", text, zoneForms)
	case abbreviation.MatchString(key):
		return nil, fmt.Errorf("zone %q is an abbreviation, which can mean several zones or only half the year: %s", text, zoneForms)
	}
	if name := sameCity(index, key); name != "" {
		return nil, fmt.Errorf("unknown zone %q: did you mean %s?", text, name)
	}
	return nil, fmt.Errorf("%q is neither a zone nor days: %s; before the times, %s", text, zoneForms, dayForms)
}

// sameCity returns the first zone, by name, that ends in the same city as key, or "".
func sameCity(index map[string]zoneEntry, key string) string {
	city := path.Base(strings.ReplaceAll(key, " ", "_"))
	best := ""
	for other, entry := range index {
		if path.Base(other) == city && (best == "" || entry.name < best) {
			best = entry.name
		}
	}
	return best
}

// steadyOffset returns the zone's offset from UTC at the Unix time at, and a later time, no
// later than limit, until which that offset holds.
func steadyOffset(zone *time.Location, at, limit int64) (offset, until int64) {
	local := time.Unix(at, 0).In(zone)
	_, seconds := local.Zone()
	_, end := local.ZoneBounds()
	switch {
	case end.IsZero():
		until = limit
	case end.Unix() <= at:
		// For dates that follow a zone's yearly rule, ZoneBounds takes every year to have
		// 365 days, and so reports an end in the past on the last day of a leap year.
		until = end.Unix() + secondsPerDay
	default:
		until = end.Unix()
	}
	return int64(seconds), min(max(until, at+1), limit)
}
