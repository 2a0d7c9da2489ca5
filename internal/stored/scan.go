package stored

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"
)

// scanner reads a value that is spelt exactly as write spells it, some ten times faster than encoding/json. That
// matters for the few values which admission reads on every Machine in every pass. At any other spelling it gives
// up and leaves the text to encoding/json, so it need not know every key, and never decides what is damaged.
//
// The keys must be asked for in the order of the type's fields. One that is absent reads as zero.
type scanner struct {
	rest   string
	gaveUp bool
}

// scan begins with the object that a text should be.
func scan(text string) scanner {
	s := scanner{rest: text}
	if !plain(text) {
		s.giveUp()
	}
	s.expect('{')
	return s
}

// done reports whether that object was all of the text, and has been read in full.
func (s *scanner) done() bool {
	s.expect('}')
	return !s.gaveUp && s.rest == ""
}

// plain reports whether a text is ASCII with no escape or control character, so that its strings need no decoding.
func plain(text string) bool {
	const spaces, highBits = 0x2020202020202020, 0x8080808080808080
	var seen uint64
	rest := text
	// Eight bytes at a time: taking a space from a lesser byte sets its high bit.
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64([]byte(rest[:8]))
		seen |= word | (word - spaces)
	}
	for _, b := range []byte(rest) {
		seen |= uint64(b | (b - ' '))
	}
	return seen&highBits == 0 && strings.IndexByte(text, '\\') < 0
}

func (s *scanner) giveUp() {
	s.rest, s.gaveUp = "", true
}

func (s *scanner) skip(b byte) bool {
	if s.rest == "" || s.rest[0] != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(b byte) {
	if !s.skip(b) {
		s.giveUp()
	}
}

// key moves past the next key, if it is this one.
func (s *scanner) key(name string) bool {
	end := len(name) + 1
	if rest := s.rest; len(rest) <= end+1 || rest[end] != '"' || rest[0] != '"' || rest[end+1] != ':' || rest[1:end] != name {
		return false
	}
	s.rest = s.rest[end+2:]
	return true
}

// next moves past what follows a value: a comma before another, or nothing before the end of its object.
func (s *scanner) next() {
	if strings.HasPrefix(s.rest, `,"`) {
		s.rest = s.rest[1:]
	} else if !strings.HasPrefix(s.rest, "}") {
		s.giveUp()
	}
}

func (s *scanner) quoted() string {
	s.expect('"')
	end := strings.IndexByte(s.rest, '"')
	if end < 0 {
		s.giveUp()
		return ""
	}
	text := s.rest[:end]
	s.rest = s.rest[end+1:]
	return text
}

func (s *scanner) text(key string) string {
	if !s.key(key) {
		return ""
	}
	text := s.quoted()
	s.next()
	return text
}

func (s *scanner) texts(key string) []string {
	if !s.key(key) {
		return nil
	}
	s.expect('[')
	texts := []string{s.quoted()}
	for s.skip(',') {
		texts = append(texts, s.quoted())
	}
	s.expect(']')
	s.next()
	return texts
}

func (s *scanner) instant(key string) time.Time {
	if !s.key(key) {
		return time.Time{}
	}
	text := s.quoted()
	at, err := time.Parse(time.RFC3339, text)
	if s.next(); err != nil || !strings.HasSuffix(text, "Z") {
		s.giveUp()
	}
	return at
}

func (s *scanner) count(key string) int {
	if !s.key(key) {
		return 0
	}
	digits := s.rest[:max(strings.IndexAny(s.rest, ",}"), 0)]
	n, err := strconv.Atoi(digits)
	s.rest = s.rest[len(digits):]
	if s.next(); err != nil || digits[0] < '1' {
		s.giveUp()
	}
	return n
}

func (s *scanner) flag(key string) (set bool) {
	if !s.key(key) {
		return false
	}
	s.rest, set = strings.CutPrefix(s.rest, "true")
	if s.next(); !set {
		s.giveUp()
	}
	return set
}

// enter moves into the object under a key, if that is next. The caller reads its keys, and then calls leave.
func (s *scanner) enter(key string) bool {
	if !s.key(key) {
		return false
	}
	s.expect('{')
	return true
}

func (s *scanner) leave() {
	s.expect('}')
	s.next()
}

// entries reads a map, given how to read the value under a key.
func entries[T any](s *scanner, key string, value func(s *scanner, key string) T) map[string]T {
	if !s.enter(key) {
		return nil
	}
	found := map[string]T{}
	for strings.HasPrefix(s.rest, `"`) {
		name, _, _ := strings.Cut(s.rest[1:], `"`)
		before := len(s.rest)
		if found[name] = value(s, name); len(s.rest) == before {
			s.giveUp()
		}
	}
	s.leave()
	return found
}
