package linux

import (
	"context"
	"encoding/hex"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/systembus"
)

const (
	// privateSocket is systemd's own, and works also when an update has broken the bus.
	privateSocket = "/run/systemd/private"

	dialTimeout = 30 * time.Second
	// callTimeout leaves room for a reload on a slow host with many mounts.
	callTimeout = 3 * time.Minute

	// replace lets a job take the place of one that is queued against it.
	replace = "replace"
)

// bus implements hostapply.Systemd.
type bus struct {
	files disk.Disk
	conn  *systemd.Conn
}

// call goes on over the private socket after a fault of the connection, since an update may restart the bus itself.
func (b *bus) call(ctx context.Context, do func(context.Context, *systemd.Conn) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if b.conn != nil && !b.conn.Connected() {
		b.Close()
	}
	if b.conn == nil {
		if b.conn, err = b.connect(systembus.Socket); err != nil {
			var privateErr error
			if b.conn, privateErr = b.connect(privateSocket); privateErr != nil {
				return err
			}
		}
	}
	if err = do(ctx, b.conn); !lost(err) {
		return err
	}
	b.Close()
	private, privateErr := b.connect(privateSocket)
	if privateErr != nil {
		return err
	}
	// Each call may be made twice.
	b.conn = private
	if err = do(ctx, b.conn); lost(err) {
		b.Close()
	}
	return err
}

// lost reports whether an error is not systemd's answer. A bus that has restarted answers for it until it has joined again.
func lost(err error) bool {
	if name := systembus.ErrorName(err); name != "" {
		return slices.Contains([]string{"ServiceUnknown", "NameHasNoOwner", "NoReply"}, strings.TrimPrefix(name, systembus.Standard))
	}
	return err != nil
}

// Close ends the connection to systemd, if there is one.
func (b *bus) Close() {
	if b.conn != nil {
		b.conn.Close()
		b.conn = nil
	}
}

func (b *bus) connect(socket string) (*systemd.Conn, error) {
	name, err := b.files.Name(socket)
	if err != nil {
		return nil, err
	}
	var streams []net.Conn
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		stream, err := net.DialTimeout("unix", name, dialTimeout)
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
		// A bus that cannot start leaves its socket open, and never answers.
		_ = stream.SetDeadline(time.Now().Add(dialTimeout))
		if socket == privateSocket {
			return systembus.OpenPeer(stream)
		}
		return systembus.Open(stream)
	})
	for _, stream := range streams {
		if _ = stream.SetDeadline(time.Time{}); err != nil {
			_ = stream.Close()
		}
	}
	return conn, err
}

// SystemState implements hostapply.Systemd.
func (b *bus) SystemState(ctx context.Context) (state string, err error) {
	err = b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error {
		property, err := conn.SystemStateContext(ctx)
		if err != nil {
			return err
		}
		return property.Value.Store(&state)
	})
	return state, err
}

// Unit implements hostapply.Systemd.
func (b *bus) Unit(ctx context.Context, name string) (unit hostapply.Unit, err error) {
	err = b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error {
		// One call for all interfaces gives the state and the process of the same moment.
		properties, err := conn.GetAllPropertiesContext(ctx, name)
		unit = unitOf(properties)
		return err
	})
	return unit, err
}

func unitOf(properties map[string]any) hostapply.Unit {
	text := func(key string) string { return property[string](properties, key) }
	unit := hostapply.Unit{
		LoadState: text("LoadState"), ActiveState: text("ActiveState"), UnitFileState: text("UnitFileState"),
		Oneshot: text("Type") == "oneshot", MainPID: property[uint32](properties, "MainPID"),
		// The result is false also for a unit that was never started.
		Skipped: property[uint64](properties, "ConditionTimestamp") != 0 && !property[bool](properties, "ConditionResult"),
	}
	unit.Invocation = hex.EncodeToString(property[[]byte](properties, "InvocationID"))
	if job := property[[]any](properties, "Job"); len(job) > 0 {
		unit.Busy = job[0] != uint32(0)
	}
	if file := text("FragmentPath"); file != "" {
		unit.Files = []string{file}
	}
	unit.Files = append(unit.Files, property[[]string](properties, "DropInPaths")...)
	return unit
}

func property[T any](properties map[string]any, key string) T {
	value, _ := properties[key].(T)
	return value
}

// Reload implements hostapply.Systemd.
func (b *bus) Reload(ctx context.Context) error {
	return b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error { return conn.ReloadContext(ctx) })
}

// Enable implements hostapply.Systemd.
func (b *bus) Enable(ctx context.Context, name string) error {
	return b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error {
		_, _, err := conn.EnableUnitFilesContext(ctx, []string{name}, false, false)
		return err
	})
}

// Disable implements hostapply.Systemd.
func (b *bus) Disable(ctx context.Context, name string) error {
	return ignoreUnknown(b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error {
		_, err := conn.DisableUnitFilesContext(ctx, []string{name}, false)
		return err
	}))
}

// Start implements hostapply.Systemd.
func (b *bus) Start(ctx context.Context, name string) error {
	return b.queue(ctx, (*systemd.Conn).StartUnitContext, name)
}

// Restart implements hostapply.Systemd.
func (b *bus) Restart(ctx context.Context, name string) error {
	return b.queue(ctx, (*systemd.Conn).RestartUnitContext, name)
}

// Stop implements hostapply.Systemd.
func (b *bus) Stop(ctx context.Context, name string) error {
	return ignoreUnknown(b.queue(ctx, (*systemd.Conn).StopUnitContext, name))
}

// ResetFailed implements hostapply.Systemd.
func (b *bus) ResetFailed(ctx context.Context, name string) error {
	return ignoreUnknown(b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error { return conn.ResetFailedUnitContext(ctx, name) }))
}

func (b *bus) queue(ctx context.Context, job func(*systemd.Conn, context.Context, string, string, chan<- string) (int, error), name string) error {
	return b.call(ctx, func(ctx context.Context, conn *systemd.Conn) error {
		_, err := job(conn, ctx, name, replace, nil)
		return err
	})
}

func ignoreUnknown(err error) error {
	if slices.Contains([]string{".NoSuchUnit", ".FileNotFound", ".UnitMasked"}, path.Ext(systembus.ErrorName(err))) {
		return nil
	}
	return err
}
