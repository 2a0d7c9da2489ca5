// Package prose words the parts of messages: lists, times and other people's text, all bounded and stable.
package prose

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	// MaxNames is how many names a list shows.
	MaxNames = 5
	maxRunes = 512
)

// Names lists names in sorted order, and counts those beyond the first few.
func Names(names []string) string {
	sorted := slices.Clone(names)
	slices.Sort(sorted)
	sorted = slices.Compact(sorted)
	return FirstOf(sorted[:min(len(sorted), MaxNames)], len(sorted))
}

// FirstOf is Names for a caller that has picked the first few of so many.
func FirstOf(first []string, total int) string {
	if len(first) == total {
		return strings.Join(first, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), total-len(first))
}

// Time writes an instant in UTC, so that a message does not depend on where the manager runs.
func Time(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}

// Text makes text from outside fit for a message: one line of printable characters, cut to length.
// It reads no further than it shows, and copies nothing that is fit already.
func Text(text string) string {
	if isPlain(text) {
		return text
	}
	line := make([]rune, 0, min(len(text), maxRunes+2))
	gap := false
	for _, r := range text {
		if r == ' ' || !unicode.IsPrint(r) {
			gap = len(line) > 0
			continue
		}
		if gap {
			line, gap = append(line, ' '), false
		}
		if line = append(line, r); len(line) > maxRunes {
			return string(line[:maxRunes]) + "..."
		}
	}
	return string(line)
}

// isPlain reports whether a text is a short line of ASCII words, with one space between two.
func isPlain(text string) bool {
	if len(text) > maxRunes {
		return false
	}
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || (c == ' ' && (i == 0 || i == len(text)-1 || text[i-1] == ' ')) {
			return false
		}
	}
	return true
}

// Because appends a person's reason to a statement, if they gave one.
func Because(statement, reason string) string {
	if reason = Text(reason); reason == "" {
		return statement
	}
	return statement + ": " + reason
}

// Note fits a message into an event, whose limit is in bytes.
func Note(message string) string {
	const maxBytes = 1000
	return Cut(Message(message), maxBytes)
}

// Cut keeps the whole characters among a text's first bytes, and marks what is left out.
func Cut(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "..."
}

// ephemeral matches the local end of a connection, which differs at every try.
var ephemeral = regexp.MustCompile(`\S+:\d+->`)

// Failure words an error so that the same fault gives the same text each time.
func Failure(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer came in time"
	}
	return Text(ephemeral.ReplaceAllString(Cut(err.Error(), maxMessageBytes), ""))
}
