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
	maxNames = 5
	maxRunes = 512
)

// Names lists names in sorted order, and counts those beyond the first few.
func Names(names []string) string {
	sorted := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(sorted) <= maxNames {
		return strings.Join(sorted, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(sorted[:maxNames], ", "), len(sorted)-maxNames)
}

// Time writes an instant in UTC, so that a message does not depend on where the manager runs.
func Time(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}

// Text makes text from outside fit for a message: one line of printable characters, cut to length.
func Text(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxRunes {
		return string(line[:maxRunes]) + "..."
	}
	return string(line)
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
	return Cut(message, maxBytes)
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
	return Text(ephemeral.ReplaceAllString(err.Error(), ""))
}
