package helper

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"
)

const rebootCommand = "reboot"

const usage = "usage: host-helper reboot --boot-id=ID --deadline=2027-03-01T04:00:00Z [--method=METHOD] " +
	"[--ignore-package-manager] [--sentinel=PATH]... [-- PROGRAM ARGUMENT...]"

// Method is a way to reboot that needs a pod. The names are those of the API.
type Method string

// The methods.
const (
	Signal   Method = "Signal"
	Kexec    Method = "Kexec"
	Logind   Method = "Logind"
	Command  Method = "Command"
	Simulate Method = "Simulate"
)

// Order says which boot to end, by when and how.
type Order struct {
	BootID   string
	Deadline time.Time
	// Method is Signal if empty.
	Method Method
	// Command is what the method Command runs, and Sentinels what Simulate clears. Other methods ignore them.
	Command, Sentinels   []string
	IgnorePackageManager bool
}

// RebootArgs gives the arguments that make Run end one boot before a deadline, by a signal.
// A fraction of a second is dropped, which only makes the deadline earlier.
func RebootArgs(bootID string, deadline time.Time) []string {
	return []string{rebootCommand, "--boot-id=" + bootID, "--deadline=" + deadline.UTC().Format(time.RFC3339)}
}

// Args gives the arguments that make Run carry out the order.
func (o Order) Args() []string {
	args := RebootArgs(o.BootID, o.Deadline)
	if o.Method != "" && o.Method != Signal {
		args = append(args, "--method="+string(o.Method))
	}
	if o.IgnorePackageManager {
		args = append(args, "--ignore-package-manager")
	}
	if o.Method == Simulate {
		args = append(args, sentinelArgs(o.Sentinels)...)
	}
	if o.Method == Command {
		args = append(append(args, "--"), o.Command...)
	}
	return args
}

// IgnorePackageManagerVariable stands for --ignore-package-manager if it is "true". A policy may pin an image whose
// helper has no such check, and would refuse the flag.
const IgnorePackageManagerVariable = "IGNORE_PACKAGE_MANAGER"

// WithEnvironment returns the arguments with those added that the environment stands for.
func WithEnvironment(args []string, getenv func(string) string) []string {
	if len(args) == 0 || args[0] != rebootCommand || getenv(IgnorePackageManagerVariable) != "true" {
		return args
	}
	return slices.Insert(slices.Clone(args), 1, "--ignore-package-manager")
}

func parseOrder(args []string) (Order, error) {
	if len(args) == 0 {
		return Order{}, errors.New("no command given")
	}
	if args[0] != rebootCommand {
		return Order{}, fmt.Errorf("unknown command %q", args[0])
	}
	o := Order{Method: Signal}
	flags := newFlags(&o.Sentinels)
	bootID := flags.String("boot-id", "", "the boot to end")
	deadline := flags.String("deadline", "", "the time from which to do nothing")
	flags.Func("method", "how to reboot", o.setMethod)
	flags.BoolVar(&o.IgnorePackageManager, "ignore-package-manager", false, "reboot even while one is at work")
	if err := flags.Parse(args[1:]); err != nil {
		return Order{}, err
	}
	o.BootID, o.Command = strings.TrimSpace(*bootID), flags.Args()
	err := o.check()
	if err == nil {
		o.Deadline, err = parseDeadline(strings.TrimSpace(*deadline))
	}
	return o, err
}

func (o *Order) setMethod(name string) error {
	for _, method := range []Method{Signal, Kexec, Logind, Command, Simulate} {
		if strings.EqualFold(strings.TrimSpace(name), string(method)) {
			o.Method = method
			return nil
		}
	}
	return errors.New("it must be Signal, Kexec, Logind, Command or Simulate")
}

func (o Order) check() error {
	switch {
	case o.Method != Command && len(o.Command) > 0:
		return fmt.Errorf("unexpected argument %q", o.Command[0])
	case o.Method == Command && len(o.Command) == 0:
		return errors.New("--method=Command needs a program after --")
	case o.Method != Simulate && len(o.Sentinels) > 0:
		return errors.New("--sentinel needs --method=Simulate")
	case o.BootID == "":
		return errors.New("--boot-id is required")
	default:
		return nil
	}
}

func parseDeadline(deadline string) (time.Time, error) {
	if deadline == "" {
		return time.Time{}, errors.New("--deadline is required")
	}
	// RFC 3339 allows a lower-case t and z, and time.Parse does not.
	at, err := time.Parse(time.RFC3339, strings.ToUpper(deadline))
	if err != nil {
		return time.Time{}, fmt.Errorf("--deadline %q is not an RFC 3339 time with a zone", deadline)
	}
	return at, nil
}

// newFlags gives silent flags, with the one that both commands have.
func newFlags(sentinels *[]string) *flag.FlagSet {
	flags := flag.NewFlagSet("host-helper", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("sentinel", "a file that asks for a reboot", func(name string) error {
		if name = path.Clean(strings.TrimSpace(name)); !path.IsAbs(name) || name == "/" {
			return errors.New("it must be the absolute path of a file")
		}
		*sentinels = append(*sentinels, name)
		return nil
	})
	return flags
}

func sentinelArgs(sentinels []string) (args []string) {
	for _, sentinel := range sentinels {
		args = append(args, "--sentinel="+sentinel)
	}
	return args
}
