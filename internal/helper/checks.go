package helper

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	probeCommand = "probe"
	probeUsage   = "usage: host-helper probe [--sentinel=PATH]... [--newer-kernel] " +
		"[--needed-exit-code=N]... [--not-needed-exit-code=N]... [--timeout=90s] [-- PROGRAM ARGUMENT...]"

	defaultCheckTimeout = 90 * time.Second
)

// Checks says what a probe looks at.
type Checks struct {
	// Sentinels are absolute paths on the host. One that exists means a need.
	Sentinels []string
	// NewerKernel looks for an installed kernel that is newer than the running one.
	NewerKernel bool
	// Command runs on the host, and its exit code is the answer.
	Command []string
	// NeededExitCodes mean yes, and NotNeededExitCodes no. Without the latter, 0 does.
	NeededExitCodes, NotNeededExitCodes []int32
}

// Args gives the arguments that make Probe do the checks. The timeout is that of Command; zero is the default.
func (c Checks) Args(timeout time.Duration) []string {
	args := append([]string{probeCommand}, sentinelArgs(c.Sentinels)...)
	if c.NewerKernel {
		args = append(args, "--newer-kernel")
	}
	if len(c.Command) == 0 {
		return args
	}
	for _, code := range c.NeededExitCodes {
		args = append(args, fmt.Sprintf("--needed-exit-code=%d", code))
	}
	for _, code := range c.NotNeededExitCodes {
		args = append(args, fmt.Sprintf("--not-needed-exit-code=%d", code))
	}
	if timeout > 0 {
		args = append(args, "--timeout="+timeout.String())
	}
	return append(append(args, "--"), c.Command...)
}

// IsProbe reports whether args, those after the program's name, are for Probe and not for Run.
func IsProbe(args []string) bool { return len(args) > 0 && args[0] == probeCommand }

func parseChecks(args []string) (c Checks, timeout time.Duration, err error) {
	if !IsProbe(args) {
		return c, 0, errors.New("the command is not probe")
	}
	flags := newFlags(&c.Sentinels)
	flags.BoolVar(&c.NewerKernel, "newer-kernel", false, "look for a newer kernel")
	flags.Func("needed-exit-code", "an exit code that means yes", addExitCode(&c.NeededExitCodes))
	flags.Func("not-needed-exit-code", "an exit code that means no", addExitCode(&c.NotNeededExitCodes))
	flags.DurationVar(&timeout, "timeout", defaultCheckTimeout, "how long the program may take")
	if err := flags.Parse(args[1:]); err != nil {
		return c, 0, err
	}
	c.Command = flags.Args()
	return c, timeout, c.check()
}

func (c Checks) check() error {
	meansNo := func(code int32) bool { return slices.Contains(c.NotNeededExitCodes, code) }
	switch {
	case len(c.Sentinels) == 0 && !c.NewerKernel && len(c.Command) == 0:
		return errors.New("no check given")
	case len(c.Command) > 0 && len(c.NeededExitCodes) == 0:
		return errors.New("a program needs --needed-exit-code")
	case slices.ContainsFunc(c.NeededExitCodes, meansNo):
		return errors.New("one exit code means both needed and not needed")
	default:
		return nil
	}
}

func addExitCode(codes *[]int32) func(string) error {
	return func(text string) error {
		code, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8)
		if err != nil {
			return errors.New("it must be a number from 0 to 255")
		}
		*codes = append(*codes, int32(code))
		return nil
	}
}
