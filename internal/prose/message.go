package prose

import (
	"strings"
	"unicode"
)

// maxMessageBytes is half of what the API server takes in a condition. It would refuse the whole write, and with it
// the other conditions, which a reboot may be waiting for.
const maxMessageBytes = 16 << 10

// Message is the last guard before a condition: printable lines, cut to length. Text that is fit stays as it is.
func Message(message string) string {
	return Cut(strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message), maxMessageBytes)
}
