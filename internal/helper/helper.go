// Package helper is the program that runs on a node: it makes sure that a
// reboot is still wanted, then asks systemd for it.
//
// It imports nothing from Kubernetes, so that the binary stays small.
package helper

import (
	"strings"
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

// Run does what args ask, which are those after the program's name.
func Run(args []string, h Host) Result {
	o, err := parseOrder(args)
	if err != nil {
		return report(Failed, "%v; %s", err, usage)
	}
	return reboot(o, h)
}

func reboot(o Order, h Host) Result {
	// The boot comes first: a pod that runs again after its reboot is usually
	// late too, and Expired would wrongly say that this boot is still to end.
	bootID, err := h.BootID()
	if err != nil {
		return report(Failed, "cannot read the boot ID: %v", err)
	}
	if bootID = strings.TrimSpace(bootID); bootID == "" {
		return report(Failed, "the kernel reports an empty boot ID")
	}
	if !strings.EqualFold(bootID, o.BootID) {
		return report(OtherBoot, "the node is in boot %s, not %s", bootID, o.BootID)
	}

	name, err := h.InitName()
	if err != nil {
		return report(Failed, "cannot tell what PID 1 is: %v", err)
	}
	if name = strings.TrimSpace(name); name != "systemd" {
		return report(NotSystemd, "PID 1 is %q, and only systemd is known to reboot on signal %d", name, RebootSignal)
	}

	// The clock comes last, so that nothing slow lies between it and the signal.
	if !h.Now().Before(o.Deadline) {
		return report(Expired, "the deadline %s has passed by the node's clock", o.Deadline.UTC().Format(time.RFC3339))
	}
	if err := h.SignalInit(RebootSignal); err != nil {
		return report(Failed, "cannot signal PID 1: %v", err)
	}
	return report(Signalled, "asked systemd to end boot %s", bootID)
}
