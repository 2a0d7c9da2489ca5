// Package prosetest has the matcher with which tests hold a message to being short, plain text.
package prosetest

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"
)

// Hostile is text that would steer a terminal, break a line, upset a format or an encoder, and fill any message.
func Hostile(bytes int) string {
	const unit = "\x1b[2J\u009b%!s%n\x00\r\n\u202e\xff<é> "
	return strings.Repeat(unit, bytes/len(unit)+1)[:bytes]
}

// BeOneLine matches valid, printable text of at most so many bytes.
func BeOneLine(maxBytes int) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(text string) (bool, error) {
		unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
		return len(text) <= maxBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable), nil
	}).WithTemplate("Expected\n{{.FormattedActual}}\n{{.To}} be one line of printable text, of at most {{.Data}} bytes", maxBytes)
}
