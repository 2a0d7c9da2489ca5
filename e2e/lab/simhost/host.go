// Package simhost is a host for the real updating code: a directory as its root, and a simulated systemd and kubelet.
// It needs no root.
package simhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
)

// Options are all optional.
type Options struct {
	BootID string
	// Now is the host's clock. Waiting does not move it.
	Now            func() time.Time
	PackageManager func() string
	// Pace is the real time that a second of waiting takes.
	Pace time.Duration
	// Fails decides that a unit does not start. It may read the host's files, and call nothing of it but Root.
	Fails func(unit string) bool
	// OnStart is told of each start of a unit after New, whether or not that works.
	OnStart func(unit string)
}

// Host implements hostapply.Host, and is safe for concurrent use.
type Host struct {
	dir     string
	options Options

	mu      sync.Mutex
	state   state
	started []string
	// endTick kills the timer's service.
	endTick context.CancelFunc
}

// state is kept in a file too, so that another process can go on with it.
type state struct {
	BootID, System string
	Uptime         time.Duration
	NoExec         bool
	Units          map[string]*unit
	Starts         map[string]int
	// Owners are by inode, for files that are not root's.
	Owners map[uint64][2]int
}

// New lays a host out in an empty directory as kubeadm does, with its kubelet running.
func New(dir string, options Options) (*Host, error) {
	h := &Host{dir: dir, state: state{Starts: map[string]int{}, Owners: map[uint64][2]int{}}}
	if err := h.install(); err != nil {
		return nil, err
	}
	err := h.Boot(cmp.Or(options.BootID, "boot-1"))
	h.options = options
	return h, err
}

// Open goes on with a host as another process has left it.
func Open(dir string, options Options) (*Host, error) {
	h := &Host{dir: dir, options: options}
	content, err := os.ReadFile(filepath.Join(dir, "state.json"))
	if err != nil {
		return nil, err
	}
	return h, json.Unmarshal(content, &h.state)
}

// change changes the state and saves it.
func (h *Host) change(ctx context.Context, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.mu.Lock()
	err := do()
	content, _ := json.Marshal(h.state) // Strings and numbers always marshal.
	file := filepath.Join(h.dir, "state.json")
	err = errors.Join(err, os.WriteFile(file+".new", content, 0o600), os.Rename(file+".new", file))
	started := h.started
	h.started = nil
	h.mu.Unlock()
	for _, name := range started {
		if h.options.OnStart != nil {
			h.options.OnStart(name)
		}
	}
	return err
}

func read[T any](h *Host, get func() T) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return get()
}

// Root is the directory that holds the host's files.
func (h *Host) Root() string { return filepath.Join(h.dir, "root") }

// Boot ends all that runs, empties /run, and starts the units that are enabled.
func (h *Host) Boot(bootID string) error {
	return h.change(context.Background(), func() error {
		if h.endTick != nil {
			h.endTick()
		}
		h.state.BootID, h.state.System, h.state.Uptime, h.state.Units = bootID, "running", 0, map[string]*unit{}
		err := errors.Join(os.RemoveAll(h.name("/run")), os.MkdirAll(h.name("/run/systemd/system"), 0o755))
		for _, link := range h.links("*") {
			_ = h.start(filepath.Base(link)) // A link may have outlived its unit.
		}
		return err
	})
}

// SetSystemState makes the host be "starting", "stopping" or "running".
func (h *Host) SetSystemState(system string) error {
	return h.change(context.Background(), func() error { h.state.System = system; return nil })
}

// SetNoExec mounts /var so that no program in it can run.
func (h *Host) SetNoExec() error {
	return h.change(context.Background(), func() error { h.state.NoExec = true; return nil })
}

// Armed reports whether the timer runs.
func (h *Host) Armed() bool {
	return read(h, func() bool { return h.unit(layout.GuardTimer).State == active })
}

// Tick fires the timer once, if it is armed, and waits for its service. It gives what that has logged.
func (h *Host) Tick(ctx context.Context) string {
	if !h.Armed() {
		return ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	args := read(h, func() []string {
		h.endTick = cancel
		if args := h.commandOf(h.unit(layout.GuardService)); h.canRun(args) {
			return args
		}
		return nil
	})
	if args == nil {
		return "the timer's service cannot run"
	}
	line, _ := hostapply.Main(ctx, args[1:], h, Mounts{"/": h.Root()}.Path)
	return line
}

// Starts counts those of a unit since New, the first boot's included.
func (h *Host) Starts(unit string) int { return read(h, func() int { return h.state.Starts[unit] }) }

// BootID implements hostapply.Host.
func (h *Host) BootID() (string, error) {
	return read(h, func() string { return h.state.BootID + "\n" }), nil
}

// Now implements hostapply.Host.
func (h *Host) Now() time.Time {
	if h.options.Now != nil {
		return h.options.Now()
	}
	return time.Now()
}

// Uptime implements hostapply.Host. It passes only in Sleep.
func (h *Host) Uptime() time.Duration { return read(h, func() time.Duration { return h.state.Uptime }) }

// Sleep implements hostapply.Host.
func (h *Host) Sleep(ctx context.Context, d time.Duration) error {
	time.Sleep(time.Duration(d.Seconds() * float64(h.options.Pace)))
	err := ctx.Err()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state.Uptime += d
	return err
}

// PackageManager implements hostapply.Host.
func (h *Host) PackageManager() (string, error) {
	if h.options.PackageManager != nil {
		return h.options.PackageManager(), nil
	}
	return "", nil
}

// Chown implements hostapply.Host. It only notes the owner.
func (h *Host) Chown(name string, uid, gid int) error {
	info, err := os.Lstat(name)
	if err != nil {
		return err
	}
	owner, inode := [2]int{uid, gid}, inodeOf(info)
	if owner == read(h, func() [2]int { return h.state.Owners[inode] }) {
		return nil
	}
	return h.change(context.Background(), func() error {
		_, known := h.state.Owners[inode]
		if h.state.Owners[inode] = owner; known {
			return nil
		}
		// A second name keeps the inode from passing to another file.
		return os.Link(name, filepath.Join(h.dir, fmt.Sprint("inode-", inode)))
	})
}

// Owner implements hostapply.Host. A file is root's until Chown says otherwise.
func (h *Host) Owner(info fs.FileInfo) (uid, gid int) {
	owner := read(h, func() [2]int { return h.state.Owners[inodeOf(info)] })
	return owner[0], owner[1]
}

func inodeOf(info fs.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

// Mounts says which real directory or file is at each path of a container. It needs one for "/".
type Mounts map[string]string

// Path is a hostapply.Files.
func (m Mounts) Path(path string) string {
	at := path
	for m[at] == "" && at != "/" && at != "." {
		at = filepath.Dir(at)
	}
	return filepath.Join(m[at], strings.TrimPrefix(path, at))
}
