package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// screen shows progress: a table redrawn in place on a terminal, and anywhere else a line for each
// new phase and for each thing that holds up a drain.
type screen struct {
	out io.Writer
	// width is zero if out cannot be redrawn.
	width   int
	started time.Time
	drawn   int
	last    map[string]row
}

func newScreen(out io.Writer) *screen {
	s := &screen{out: out, started: time.Now()}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			s.width = width
		}
	}
	return s
}

func (s *screen) update(rows []row) {
	if s.width > 0 {
		s.redraw(rows)
	} else {
		s.appendChanges(rows)
	}
}

func (s *screen) redraw(rows []row) {
	var frame strings.Builder
	if s.drawn > 0 {
		fmt.Fprintf(&frame, "\x1b[%dA\x1b[J", s.drawn) // Up, and clear from there.
	}
	lines := append(table(rows), "Elapsed: "+s.elapsed())
	for _, line := range lines {
		// A line that wrapped would upset the count.
		characters := []rune(line)
		frame.WriteString(string(characters[:min(len(characters), s.width-1)]) + "\n")
	}
	s.drawn = len(lines)
	_, _ = io.WriteString(s.out, frame.String())
}

func (s *screen) appendChanges(rows []row) {
	if s.last == nil {
		s.last = map[string]row{}
		say(s.out, "%-6s %s", "TIME", header())
	}
	for _, r := range rows {
		if last := s.last[r.machine]; r.phase != last.phase || (r.phase == rebootv1.PhaseDraining && r.detail != last.detail) {
			say(s.out, "%-6s %s", s.elapsed(), r)
		}
		s.last[r.machine] = r
	}
}

func (s *screen) elapsed() string { return time.Since(s.started).Round(time.Second).String() }

func table(rows []row) []string {
	lines := []string{header()}
	for _, r := range rows {
		lines = append(lines, r.String())
	}
	return lines
}

func header() string { return columns("MACHINE", "REBOOT", "NODE", "PODS", "BOOT ID", "") }

func (r row) String() string {
	detail := strings.Join(strings.Fields(r.detail), " ")
	return columns(r.machine, cmp.Or(string(r.phase), "-"), r.node, strconv.Itoa(r.pods), short(r.bootID), detail)
}

func columns(machine, phase, node, pods, bootID, detail string) string {
	return strings.TrimSpace(fmt.Sprintf("%-17s %-10s %-18s %-5s %-9s %s", machine, phase, node, pods, bootID, detail))
}

func short(bootID string) string {
	start, _, _ := strings.Cut(bootID, "-")
	return start
}
