package guest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	// statusPrefix is as in overlay/etc/test-shell.sh.
	statusPrefix = "exit-status="
	shellTimeout = 2 * time.Minute
)

// shell is the host's end of the serial port on which the guest takes commands.
type shell struct {
	commands io.Writer
	answers  *os.File
}

func (s *shell) attach(qemu *exec.Cmd) (qemusEnd *os.File, err error) {
	if s.commands, err = qemu.StdinPipe(); err != nil {
		return nil, err
	}
	s.answers, qemusEnd, err = os.Pipe()
	qemu.Stdout = qemusEnd
	return qemusEnd, err
}

// Run runs one line of shell as root on the guest, whose kubelet must have started, and gives its output.
// It owes nothing to the product or to Kubernetes.
func (g *Guest) Run(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, shellTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	_, err := fmt.Fprintln(g.shell.commands, command)
	if err := errors.Join(err, g.shell.answers.SetReadDeadline(deadline)); err != nil {
		return "", err
	}
	var output strings.Builder
	lines := bufio.NewScanner(g.shell.answers)
	for lines.Scan() {
		switch status, last := strings.CutPrefix(lines.Text(), statusPrefix); {
		case !last:
			output.WriteString(lines.Text() + "\n")
		case status == "0":
			return strings.TrimSpace(output.String()), nil
		default:
			return "", fmt.Errorf("%q exited with %s on the guest: %s", command, status, output.String())
		}
	}
	return "", errors.Join(fmt.Errorf("the guest did not finish %q: %s", command, output.String()), lines.Err())
}
