// Package kernel reads and orders kernel releases, as uname -r prints them.
package kernel

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

const maxReleaseBytes = 64 // What uname can hold.

var (
	readable   = regexp.MustCompile(`^\d+\.\d+`)
	wellFormed = regexp.MustCompile(`^\d+(\.\d+)+([-+_~][0-9a-z._+~-]*)?$`)
	token      = regexp.MustCompile(`\d+|[a-z]+|~`)
	// variant finds what sets a kernel apart where it is not after a dash, as on RHEL and its kin.
	variant = regexp.MustCompile(`uek|\.rt|\.debug|\+\w+$`)
)

// Check refuses text that is neither a release nor the start of one.
func Check(wanted string) error {
	if release := clean(wanted); len(release) > maxReleaseBytes || !wellFormed.MatchString(release) {
		return fmt.Errorf("%.80q is not a kernel release; give what uname -r prints or the start of it, such as 6.1.0-28 or 6.8", wanted)
	}
	return nil
}

// Compare orders two releases as rpm does: the version, then what follows its dash, each by runs of digits and of letters.
func Compare(a, b string) int {
	x, y := firstDifference(a, b)
	return compareTokens(x, y)
}

// Behind reports whether the running release is older than the wanted one, which may be only the start of a
// release. Flavour and architecture do not count. A running release that cannot be read is behind.
func Behind(running, wanted string) bool {
	if !readable.MatchString(clean(running)) {
		return true
	}
	have, want := firstDifference(running, wanted)
	if isWord(want) && have != "~" {
		return false
	}
	return compareTokens(have, want) < 0
}

// Flavour names the line of kernels that a release belongs to, such as cloud-amd64, generic or +debug.
// An update stays within its line.
func Flavour(release string) string {
	var flavour string
	parts := strings.Split(clean(release), "-")[1:]
	for i, part := range parts {
		if isWord(part) {
			return flavour + strings.Join(parts[i:], "-")
		}
		flavour += strings.Join(variant.FindAllString(part, -1), "")
	}
	return flavour
}

func clean(release string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(release)), "v")
}

// firstDifference gives the first tokens in which two releases differ. One that has ended gives "".
func firstDifference(a, b string) (string, string) {
	versionA, restA, _ := strings.Cut(clean(a), "-")
	versionB, restB, _ := strings.Cut(clean(b), "-")
	for _, pair := range [][2]string{{versionA, versionB}, {restA, restB}} {
		as, bs := token.FindAllString(pair[0], -1), token.FindAllString(pair[1], -1)
		for i := range max(len(as), len(bs)) {
			if x, y := at(as, i), at(bs, i); compareTokens(x, y) != 0 {
				return x, y
			}
		}
	}
	return "", ""
}

func at(tokens []string, i int) string {
	if i < len(tokens) {
		return tokens[i]
	}
	return ""
}

// compareTokens takes numbers as text, so that none is too large.
func compareTokens(a, b string) int {
	if order := cmp.Compare(rank(a), rank(b)); order != 0 || isWord(a) {
		return cmp.Or(order, strings.Compare(a, b))
	}
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// rank puts a tilde before the end of a release, that before a word, and that before a number.
func rank(token string) int {
	switch {
	case token == "~":
		return 0
	case token == "":
		return 1
	case isWord(token):
		return 2
	default:
		return 3
	}
}

func isWord(text string) bool { return text != "" && text[0] >= 'a' && text[0] <= 'z' }
