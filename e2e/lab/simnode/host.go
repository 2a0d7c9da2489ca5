package simnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// What systemd does on each signal. The numbers are not taken from the helper, which they test.
const (
	signalHalt     = 37
	signalPowerOff = 38
	signalReboot   = 39
	signalKexec    = 40
)

// host is a node as one helper pod sees it. It implements helper.Host.
type host struct {
	node  *Node
	state state
	pod   *corev1.Pod

	goingDown bool
}

func (h *host) BootID() (string, error) { return h.state.bootID + "\n", nil }

func (h *host) Now() time.Time { return h.state.now() }

func (h *host) InitName() (string, error) {
	switch {
	case !h.pod.Spec.HostPID:
		// In a PID namespace of its own, the helper is PID 1.
		return "host-helper\n", nil
	case h.state.Container != "":
		return "", errors.New("the machine's own PID 1 is out of sight: the node is a container")
	default:
		return cmp.Or(h.state.InitName, "systemd") + "\n", nil
	}
}

func (h *host) Procfs() fs.FS { return h.state.procfs(h.pod.Spec.HostPID) }

// procfs always has the idle process of unattended-upgrades among the host's.
func (s state) procfs(ofHost bool) fstest.MapFS {
	proc := fstest.MapFS{
		"sys/kernel/osrelease": {Data: []byte(s.kernel + "\n")},
		"uptime":               {Data: fmt.Appendf(nil, "%.2f 0.00\n", s.uptime().Seconds())},
		"locks":                {},
	}
	if ofHost {
		proc["600/status"] = processStatus("unattended-upgrade-shutdown", 600)
	}
	if ofHost && s.PackageManager != "" {
		proc["700/status"] = processStatus(s.PackageManager, 700)
		proc["locks"] = &fstest.MapFile{Data: []byte("1: POSIX  ADVISORY  WRITE 700 08:01:1234 0 EOF\n")}
	}
	return proc
}

func processStatus(name string, pid int) *fstest.MapFile {
	return &fstest.MapFile{Data: fmt.Appendf(nil, "Name:\t%.15s\nState:\tS (sleeping)\nNSpid:\t%d\n", name, pid)}
}

func (h *host) Files() fs.FS {
	files := h.node.files()
	for name, file := range h.state.procfs(true) {
		files["proc/"+name] = file
	}
	maps.DeleteFunc(files, func(name string, _ *fstest.MapFile) bool { return mountOf(h.pod, name) == nil })
	return files
}

func (h *host) Remove(name string) error {
	switch mount := mountOf(h.pod, name); {
	case mount == nil || h.node.files()[name] == nil:
		return syscall.ENOENT
	case mount.ReadOnly:
		return syscall.EROFS
	case !isRoot(h.pod):
		return syscall.EACCES
	default:
		h.node.RemoveFile(name)
		return nil
	}
}

func (h *host) SignalInit(signal int) error {
	if !maySignalInit(h.pod) {
		return syscall.EPERM
	}
	switch signal {
	case signalReboot:
		h.tell(Event{Method: "Signal", Signal: signal}, h.node.Reboot)
	case signalKexec:
		h.tell(Event{Method: "Kexec", Signal: signal}, h.node.Reboot)
	case signalHalt, signalPowerOff:
		h.tell(Event{Method: "Signal", Signal: signal}, h.node.PowerOff)
	default:
		h.log(Event{Kind: Signalled, Method: "Signal", Signal: signal})
	}
	return nil
}

func (h *host) Execute(_ context.Context, args []string) (helper.Exit, error) {
	if !mayEnterHost(h.pod) {
		return helper.Exit{}, fmt.Errorf("%w %s: entering the host: %w", helper.ErrNotStarted, args[0], syscall.EPERM)
	}
	command, found := h.state.command(args)
	if !found {
		return helper.Exit{}, fmt.Errorf("%w %s: the host has no such program", helper.ErrNotStarted, args[0])
	}
	h.log(Event{Kind: Executed, Args: args})
	if command.UntilReboot && h.node.noteRun(args[0]) {
		command.ExitCode = 0
	}
	if command.Reboots {
		h.tell(Event{Method: "Command"}, h.node.Reboot)
	}
	return helper.Exit{Code: command.ExitCode}, nil
}

func (b Behavior) command(args []string) (Command, bool) {
	if command, listed := b.Commands[args[0]]; listed {
		return command, true
	}
	switch path.Base(args[0]) {
	case "reboot":
		return Command{Reboots: true}, true
	case "systemctl":
		return Command{Reboots: slices.Contains(args, "reboot")}, true
	default:
		return Command{}, false
	}
}

// tell logs that the host was told to go down, and has it do so.
func (h *host) tell(e Event, goDown func()) {
	e.Kind = Signalled
	h.log(e)
	// A hook may have changed the behavior. A container's boot ID is its host's, so it never changes.
	if s := h.node.snapshot(); !s.IgnoreSignal && s.Container == "" {
		goDown()
		h.goingDown = true
	}
}

func (h *host) log(e Event) {
	e.Node, e.BootID, e.Pod = h.node.Name, h.state.bootID, h.pod.Name
	h.node.log.add(e)
}
