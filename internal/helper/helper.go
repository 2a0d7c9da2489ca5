// Package helper is the program that runs on a node: it makes sure that a
// reboot is still wanted, then asks systemd for it.
//
// It imports nothing from Kubernetes, so that the binary stays small.
package helper

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	// Path is where the image keeps the helper.
	Path = "/host-helper"

	// TerminationLog is the file from which the kubelet reads the helper's report.
	TerminationLog = "/dev/termination-log"

	// RebootSignal is SIGRTMIN+5 as glibc counts it, which systemd takes as
	// "reboot in good order". It is a number because the name means another
	// signal under musl, and its neighbours power off or kexec.
	RebootSignal = 39

	usage = "usage: host-helper reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z"
)

// Host is the machine that the helper runs on.
type Host interface {
	// BootID is the kernel's ID of the present boot.
	BootID() (string, error)
	// InitName is the command name of the machine's PID 1.
	InitName() (string, error)
	// Now is the machine's clock.
	Now() time.Time
	// SignalInit sends a signal to PID 1. After an error, none was sent.
	SignalInit(signal int) error
}

// RebootArgs gives the arguments that make Run end one boot before a deadline.
// A fraction of a second is dropped, which only makes the deadline earlier.
func RebootArgs(bootID string, deadline time.Time) []string {
	return []string{"reboot", "--boot-id=" + bootID, "--deadline=" + deadline.UTC().Format(time.RFC3339)}
}

// Run does what args ask, which are those after the program's name.
func Run(args []string, h Host) Result {
	o, err := parseOrder(args)
	if err != nil {
		return report(Failed, "%v; %s", err, usage)
	}
	return reboot(o, h)
}

// order says which boot to end, and by when.
type order struct {
	bootID   string
	deadline time.Time
}

func reboot(o order, h Host) Result {
	// The boot comes first: a pod that runs again after its reboot is usually
	// late too, and Expired would wrongly say that this boot is still to end.
	bootID, err := h.BootID()
	if err != nil {
		return report(Failed, "cannot read the boot ID: %v", err)
	}
	if bootID = strings.TrimSpace(bootID); bootID == "" {
		return report(Failed, "the kernel reports an empty boot ID")
	}
	if !strings.EqualFold(bootID, o.bootID) {
		return report(OtherBoot, "the node is in boot %s, not %s", bootID, o.bootID)
	}

	name, err := h.InitName()
	if err != nil {
		return report(Failed, "cannot tell what PID 1 is: %v", err)
	}
	if name = strings.TrimSpace(name); name != "systemd" {
		return report(NotSystemd, "PID 1 is %q, and only systemd is known to reboot on signal %d", name, RebootSignal)
	}

	// The clock comes last, so that nothing slow lies between it and the signal.
	if !h.Now().Before(o.deadline) {
		return report(Expired, "the deadline %s has passed by the node's clock", o.deadline.UTC().Format(time.RFC3339))
	}
	if err := h.SignalInit(RebootSignal); err != nil {
		return report(Failed, "cannot signal PID 1: %v", err)
	}
	return report(Signalled, "asked systemd to end boot %s", bootID)
}

func parseOrder(args []string) (order, error) {
	if len(args) == 0 {
		return order{}, errors.New("no command given")
	}
	if args[0] != "reboot" {
		return order{}, fmt.Errorf("unknown command %q", args[0])
	}
	flags := flag.NewFlagSet("reboot", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	bootID := flags.String("boot-id", "", "the boot to end")
	deadline := flags.String("deadline", "", "the time from which to do nothing")
	if err := flags.Parse(args[1:]); err != nil {
		return order{}, err
	}
	if flags.NArg() > 0 {
		return order{}, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return newOrder(strings.TrimSpace(*bootID), strings.TrimSpace(*deadline))
}

func newOrder(bootID, deadline string) (order, error) {
	if bootID == "" {
		return order{}, errors.New("--boot-id is required")
	}
	if deadline == "" {
		return order{}, errors.New("--deadline is required")
	}
	// RFC 3339 allows a lower-case t and z, and time.Parse does not.
	at, err := time.Parse(time.RFC3339, strings.ToUpper(deadline))
	if err != nil {
		return order{}, fmt.Errorf("--deadline %q is not an RFC 3339 time with a zone", deadline)
	}
	return order{bootID: bootID, deadline: at}, nil
}
