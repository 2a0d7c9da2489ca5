// Package helper is the program that runs on a node. It finds out whether the
// node needs a reboot, or makes sure that one is still wanted and asks for it.
//
// It imports nothing from Kubernetes, so that the binary stays small.
package helper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

const (
	// Path is where the image keeps the helper.
	Path = "/host-helper"

	// TerminationLog is the file from which the kubelet reads the helper's report.
	TerminationLog = "/dev/termination-log"

	// HostRoot is where a pod mounts the host's files, or those of them that it needs.
	HostRoot = "/host"

	// RebootSignal is SIGRTMIN+5 as glibc counts it, which systemd takes as
	// "reboot in good order". It is a number because the name means another
	// signal under musl, and its neighbours power off or kexec.
	RebootSignal = 39

	// KexecSignal is SIGRTMIN+6, which asks likewise for a kexec.
	KexecSignal = 40
)

// ErrNotStarted is in each error of Host.Execute which proves that the program did not run.
var ErrNotStarted = errors.New("cannot run")

// Host is the machine that the helper runs on.
type Host interface {
	// BootID is the kernel's ID of the present boot.
	BootID() (string, error)
	// InitName is the command name of the machine's PID 1.
	InitName() (string, error)
	// Now is the machine's clock.
	Now() time.Time
	// Procfs is the pod's own /proc, which shows the host's processes only with hostPID.
	Procfs() fs.FS
	// Files is what the pod has mounted at HostRoot. An absolute link in it would lead astray if followed.
	Files() fs.FS
	// Remove deletes one of Files.
	Remove(name string) error
	// SignalInit sends a signal to PID 1. After an error, none was sent.
	SignalInit(signal int) error
	// Execute runs a program on the host until it exits or ctx ends.
	Execute(ctx context.Context, args []string) (Exit, error)
	// DialLogind connects to the system bus, until ctx ends.
	DialLogind(ctx context.Context) (LoginManager, error)
}

// Exit is how a program ended by itself.
type Exit struct {
	Code int
	// Output is the start of what it printed.
	Output string
}

// Main is the whole program. It takes the arguments after its name, and gives its termination message.
func Main(args []string, h Host) (message string, exitCode int) {
	if IsProbe(args) {
		return Probe(args, h).Encode(), 0
	}
	result := Run(args, h)
	return result.Encode(), result.ExitCode()
}

// execute words the ways in which a program can fail to give an exit code.
func execute(h Host, args []string, timeout time.Duration) (Exit, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	exit, err := h.Execute(ctx, args)
	switch {
	case err == nil || errors.Is(err, ErrNotStarted):
		return exit, err
	case errors.Is(err, context.DeadlineExceeded):
		return exit, fmt.Errorf("%s did not finish within %s", args[0], timeout)
	default:
		return exit, fmt.Errorf("%s was cut short: %w", args[0], err)
	}
}
