package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	term  = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?) *([A-Za-z]*)[ ,]*`)
	units = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// ParseDuration reads a length of time such as 30d, 1d12h or "2 weeks". It is never zero.
func ParseDuration(text string) (time.Duration, error) {
	const longest, cure = 100 * 365 * day, "write it as 30d, 2w, 36h or 90m"
	var total float64
	for rest := strings.Join(strings.Fields(text), " "); rest != ""; {
		found := term.FindStringSubmatch(rest)
		if found == nil {
			return 0, errors.New("is not a length of time: " + cure)
		}
		name := strings.ToLower(found[2])
		if len(name) > 2 {
			name = strings.TrimSuffix(name, "s")
		}
		switch {
		case name == "":
			return 0, errors.New("has a number with no unit: " + cure)
		case found[2] == "M":
			return 0, errors.New("has the unit M, which could be minutes or months: " + cure)
		case units[name] == 0:
			return 0, fmt.Errorf("has the unit %.20q, which is not one of w, d, h, m and s: %s", found[2], cure)
		}
		// The pattern lets only numbers through.
		count, _ := strconv.ParseFloat(found[1], 64)
		total, rest = total+count*float64(units[name]), rest[len(found[0]):]
	}
	if total < float64(time.Second) || total > float64(longest) {
		return 0, errors.New("must be between a second and a hundred years: " + cure)
	}
	return time.Duration(total), nil
}
