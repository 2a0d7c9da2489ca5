package follow

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// screen shows progress, either as each change or as the whole picture.
type screen interface {
	changed(line string)
	notice(line string)
	draw(requests []*request)
	finish(requests []*request)
}

func newScreen(out io.Writer) screen {
	// Of the consoles of Windows, only Windows Terminal moves the cursor unasked.
	capable := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	if file, ok := out.(*os.File); ok && capable && term.IsTerminal(int(file.Fd())) {
		return &board{out: out, size: func() (int, int, error) { return term.GetSize(int(file.Fd())) }}
	}
	return journal{out}
}

// journal writes plain lines, for a log.
type journal struct{ out io.Writer }

func (j journal) changed(line string) { display.Line(j.out, prose.Time(time.Now())+" "+line) }
func (j journal) notice(line string)  { j.changed(line) }
func (journal) draw([]*request)       {}
func (journal) finish([]*request)     {}

// board keeps a block of lines at the bottom of a terminal up to date.
type board struct {
	out   io.Writer
	size  func() (width, height int, err error)
	shown string
}

func (*board) changed(string) {}

func (b *board) notice(line string) {
	b.replace("")
	journal{b.out}.notice(line)
}

// draw keeps within the terminal, since a line that has wrapped or scrolled away cannot be written over.
func (b *board) draw(requests []*request) {
	width, height, err := b.size()
	if err != nil || width < 10 || height < 3 {
		width, height = 80, 24
	}
	lines := picture(requests, false)
	if len(lines) >= height {
		lines = picture(requests, true)
	}
	if more := len(lines) - (height - 2); more > 1 {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more lines", more))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(cut(display.OneLine(line), width-1) + "\n")
	}
	b.replace(text.String())
}

// finish leaves the last picture whole.
func (b *board) finish(requests []*request) {
	b.replace("")
	for _, line := range picture(requests, false) {
		display.Line(b.out, line)
	}
}

func (b *board) replace(text string) {
	if text == b.shown {
		return
	}
	erase := ""
	if lines := strings.Count(b.shown, "\n"); lines > 0 {
		// Back to the margin, up, and clear to the end of the screen.
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", lines)
	}
	fmt.Fprint(b.out, erase+text)
	b.shown = text
}

// picture leaves out, if brief, the requests that have succeeded.
func picture(requests []*request, brief bool) []string {
	var lines []string
	results := make([]Result, len(requests))
	for i, r := range requests {
		if results[i] = r.result; r.phase == "" || (brief && r.result == Succeeded) {
			continue
		}
		lines = append(lines, r.line())
		for _, m := range r.underWay() {
			if r.result != Succeeded {
				lines = append(lines, m.line())
			}
		}
	}
	if brief {
		return append([]string{tally(results)}, lines...)
	}
	return lines
}

// cut takes each character from the first wide ones upwards to fill two cells.
func cut(line string, cells int) string {
	for i, r := range line {
		if cells--; r >= 0x1100 {
			cells--
		}
		if cells < 0 {
			return line[:i]
		}
	}
	return line
}
