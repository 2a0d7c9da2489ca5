package hostapply

import (
	"context"
	"io/fs"
	"time"
)

// Files says where this process finds a path of its own container. On a real node that is the path itself.
// A pod has the host's root at helper.HostRoot, and the timer's service has it at /.
type Files func(path string) string

// Host is the machine, apart from its files.
type Host interface {
	Systemd
	// BootID is the kernel's ID of the present boot.
	BootID() (string, error)
	// Now is the machine's clock, which only an order's deadline is compared with.
	Now() time.Time
	// Uptime measures all waiting, since the clock may be set at any time, most of all after a boot.
	Uptime() time.Duration
	// Sleep lets Uptime pass, or fails once ctx has ended.
	Sleep(ctx context.Context, d time.Duration) error
	// PackageManager names the one that is at work, or gives "".
	PackageManager() (string, error)
	// CommandLine gives the arguments of one of the host's processes, with the program first.
	CommandLine(pid uint32) ([]string, error)
	// Healthz fails unless the kubelet answers OK at HOST:PORT.
	Healthz(ctx context.Context, address string) error
	// Chown sets the owner of a file or a link, and Owner reads it.
	Chown(name string, uid, gid int) error
	Owner(info fs.FileInfo) (uid, gid int)
}

// Systemd is the host's service manager. Start, Stop and Restart only queue a job.
type Systemd interface {
	// SystemState is as `systemctl is-system-running` prints it.
	SystemState(ctx context.Context) (string, error)
	// Unit describes any unit, even one that has no file.
	Unit(ctx context.Context, name string) (Unit, error)
	Reload(ctx context.Context) error
	Enable(ctx context.Context, name string) error
	Start(ctx context.Context, name string) error
	Restart(ctx context.Context, name string) error
	// These three do nothing to a unit that systemd does not know.
	Disable(ctx context.Context, name string) error
	Stop(ctx context.Context, name string) error
	ResetFailed(ctx context.Context, name string) error
}

// Unit is what systemd says of one. The states have systemd's values.
type Unit struct {
	LoadState, ActiveState, UnitFileState string
	// Busy means that a job for it is queued or running.
	Busy bool
	// Oneshot is a service's type, and Skipped means that a condition kept the unit from starting.
	Oneshot, Skipped bool
	// Invocation changes with each start.
	Invocation string
	MainPID    uint32
	// Files are the unit's own and then its drop-ins, by their paths on the host.
	Files []string
}
