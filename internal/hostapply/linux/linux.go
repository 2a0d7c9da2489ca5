// Package linux is the real machine that an update runs on.
package linux

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

const healthzTimeout = 5 * time.Second

// Host implements hostapply.Host. It is not for concurrent use.
type Host struct {
	helper.Linux
	bus
}

// New gives the machine whose procfs and root are mounted at these places.
func New(proc, root string) *Host {
	return &Host{Linux: helper.Linux{Proc: proc, Root: root}, bus: bus{files: disk.Disk{Root: root}}}
}

// Uptime implements hostapply.Host.
func (*Host) Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every kernel has this clock.
	return time.Duration(now.Nano())
}

// Sleep implements hostapply.Host.
func (*Host) Sleep(ctx context.Context, d time.Duration) error { return pause.For(ctx, d) }

// PackageManager implements hostapply.Host.
func (h *Host) PackageManager() (string, error) { return helper.PackageManagerAtWork(h.Procfs()) }

// CommandLine implements hostapply.Host.
func (h *Host) CommandLine(pid uint32) ([]string, error) {
	content, err := os.ReadFile(filepath.Join(h.Proc, strconv.Itoa(int(pid)), "cmdline"))
	if err != nil {
		return nil, hostfs.Cause(err)
	}
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00"), nil
}

// Healthz implements hostapply.Host. It takes no proxy and no redirect.
func (*Host) Healthz(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, healthzTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/healthz", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if netErr, ok := errors.AsType[*net.OpError](err); ok {
		return netErr.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return nil
}

// Chown implements hostapply.Host.
func (*Host) Chown(name string, uid, gid int) error { return os.Lchown(name, uid, gid) }

// Owner implements hostapply.Host.
func (*Host) Owner(info fs.FileInfo) (uid, gid int) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid), int(stat.Gid)
	}
	return 0, 0
}
