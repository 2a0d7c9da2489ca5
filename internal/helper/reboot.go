package helper

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// commandTimeout leaves room for a program that does slow work before it reboots.
const commandTimeout = 10 * time.Minute

// Run carries out the order in args, which are those after the program's name.
func Run(args []string, h Host) Result {
	o, err := parseOrder(args)
	if err != nil {
		return report(Failed, "%v; %s", err, usage)
	}
	// The boot comes first: a pod that runs again after its reboot is usually
	// late too, and Expired would wrongly say that this boot is still to end.
	bootID, err := ReadBootID(h)
	if err != nil {
		return report(Failed, "%v", err)
	}
	if err := CheckBoot(bootID, o.BootID); err != nil {
		return report(OtherBoot, "%v", err)
	}
	o.BootID = bootID
	if o.Method == Simulate {
		return o.inTime(h, o.simulate)
	}
	if refusal, refused := o.refusal(h); refused {
		return refusal
	}
	switch o.Method {
	case Logind:
		return o.askLogind(h)
	case Command:
		return o.inTime(h, o.runCommand)
	default:
		return o.inTime(h, o.signal)
	}
}

// refusal says why this host is not to be asked for a real reboot, if it is not.
func (o Order) refusal(h Host) (Result, bool) {
	name, err := h.InitName()
	if err != nil {
		return report(Failed, "cannot tell what PID 1 is: %v", err), true
	}
	// A command is the way to reboot under another init.
	if name = strings.TrimSpace(name); name != "systemd" && o.Method != Command {
		return report(NotSystemd, "PID 1 is %q, and the method %s needs systemd", name, o.Method), true
	}
	if o.IgnorePackageManager {
		return Result{}, false
	}
	switch manager, err := PackageManagerAtWork(h.Procfs()); {
	case err != nil:
		return report(Failed, "%v", err), true
	case manager != "":
		return report(Busy, "the package manager %s is at work", manager), true
	default:
		return Result{}, false
	}
}

// inTime is the last check, so that nothing slow lies between the clock and the act.
func (o Order) inTime(h Host, act func(Host) Result) Result {
	if err := CheckDeadline(h.Now(), o.Deadline); err != nil {
		return report(Expired, "%v", err)
	}
	return act(h)
}

func (o Order) signal(h Host) Result {
	signal := RebootSignal
	if o.Method == Kexec {
		signal = KexecSignal
	}
	if err := h.SignalInit(signal); err != nil {
		return report(Failed, "cannot signal PID 1: %v", err)
	}
	return report(Signalled, "asked systemd to end boot %s", o.BootID)
}

func (o Order) runCommand(h Host) Result {
	switch exit, err := execute(h, o.Command, commandTimeout); {
	case errors.Is(err, ErrNotStarted):
		return report(Failed, "%v", err)
	case err != nil:
		return report(Unconfirmed, "%v", err)
	case exit.Code != 0:
		return report(Unconfirmed, "%s exited with %s", o.Command[0], prose.Because(strconv.Itoa(exit.Code), exit.Output))
	default:
		return report(Signalled, "ran %s to end boot %s", o.Command[0], o.BootID)
	}
}

func (o Order) simulate(h Host) Result {
	if err := clearSentinels(h, o.Sentinels); err != nil {
		return report(Failed, "%v", err)
	}
	return report(Simulated, "simulated the end of boot %s", o.BootID)
}
