package hostapply

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	guardTimerFile   = layout.UnitDir + "/" + layout.GuardTimer
	guardServiceFile = layout.UnitDir + "/" + layout.GuardService
	guardLink        = layout.UnitDir + "/timers.target.wants/" + layout.GuardTimer

	guardTimer = `[Unit]
Description=Watch over an update of this host

[Timer]
OnActiveSec=15s
OnUnitInactiveSec=15s
AccuracySec=1s

[Install]
WantedBy=timers.target
`

	// It is no oneshot, whose job would keep the boot from finishing while it waits for just that.
	guardService = `[Unit]
Description=Finish or roll back an update of this host
RequiresMountsFor=` + layout.StateDir + `
StartLimitIntervalSec=0

[Service]
ExecStart=` + layout.HelperCopy + " " + layout.Command + " " + layout.Guard + `
OOMScoreAdjust=-999
`

	selinuxLabel = "security.selinux"

	trialPatience = 2 * time.Minute
)

// guard is what the timer runs. It gives a line for the host's log if it has something to say.
func guard(ctx context.Context, h Host, files Files) string {
	r, err := newRun(h, files, "/")
	if err != nil {
		return err.Error()
	}
	unlock, err := r.open(ctx, 0)
	if errors.Is(err, errLocked) {
		return ""
	} else if err != nil {
		return err.Error()
	}
	defer unlock()
	var line string
	if t := r.journal.Pending; t != nil {
		if err := r.resume(ctx, hostspec.Settle); err != nil {
			return err.Error()
		}
		if a, answered := r.journal.answerTo(t.ID); answered {
			line = strings.TrimSuffix(fmt.Sprintf("update %s: %s: %s", a.ID, a.Outcome, a.Message), ": ")
		}
	}
	if err := r.tidy(ctx); err != nil {
		return strings.TrimSpace(line + "\n" + err.Error())
	}
	return line
}

// arm sets the timer, for this boot and the next, and proves that its service can run.
func (r *run) arm(ctx context.Context) error {
	program := r.files(helper.Path)
	digest, err := disk.DigestOf(program)
	if err != nil {
		return fmt.Errorf("cannot read the helper: %w", hostfs.Cause(err))
	}
	helperCopy := disk.Entry{Digest: digest, Mode: 0o700}
	if r.disk.Has("/sys/fs/selinux/enforce") {
		// systemd may not run a file that is labelled as data.
		helperCopy.Attributes = map[string][]byte{selinuxLabel: []byte("system_u:object_r:bin_t:s0")}
	}
	if err := forward.steps(
		func() error { return r.disk.Put(ctx, layout.HelperCopy, helperCopy, disk.File(program)) },
		func() error { return r.disk.Write(ctx, guardServiceFile, 0o644, []byte(guardService)) },
		func() error { return r.disk.Write(ctx, guardTimerFile, 0o644, []byte(guardTimer)) },
		func() error { return r.disk.Put(ctx, guardLink, disk.Entry{Link: guardTimerFile}, nil) },
		func() error { return r.host.Reload(ctx) },
		func() error { return r.host.Start(ctx, layout.GuardTimer) },
		func() error { return r.host.Start(ctx, layout.GuardService) },
	); err != nil {
		return fmt.Errorf("arming the timer: %w", err)
	}
	// The service finds the lock taken, and ends at once.
	var service Unit
	ended, err := r.await(ctx, trialPatience, func() (ended bool, err error) {
		service, err = r.host.Unit(ctx, layout.GuardService)
		return !service.Busy && !service.runs(), err
	})
	switch {
	case err != nil:
		return fmt.Errorf("arming the timer: %w", err)
	case !ended:
		return fmt.Errorf("%s did not end within %s", layout.GuardService, trialPatience)
	case service.ActiveState == "failed":
		return verdict{hostspec.Refused, fmt.Errorf("the host cannot run %s, and so could not roll back; "+
			"mount %s without noexec, and see journalctl -u %s", layout.HelperCopy, layout.StateDir, layout.GuardService)}
	default:
		return nil
	}
}

// tidy removes all that the journal no longer needs, once nothing is pending. The timer goes last, to finish this too.
func (r *run) tidy(ctx context.Context) error {
	if r.journal.Pending != nil {
		return nil
	}
	return forward.steps(
		func() error { return r.disk.Remove(ctx, reserveFile) },
		func() error { return r.removeKept(ctx) },
		func() error { return r.removeDirs(ctx, guardLink) },
		func() error { return r.disarm(ctx) },
		func() error { return r.removeDirs(ctx) },
	)
}

func (r *run) removeKept(ctx context.Context) error {
	entries, err := r.disk.List(keptDir)
	needed := r.journal.kept()
	for _, entry := range entries {
		if !needed[entry.Name()] {
			err = errors.Join(err, r.disk.Remove(ctx, path.Join(keptDir, entry.Name())))
		}
	}
	if len(needed) == 0 {
		err = errors.Join(err, r.disk.Remove(ctx, keptDir))
	}
	return errors.Join(err, r.disk.Remove(ctx, path.Join(layout.StateDir, layout.TempName)))
}

// removeDirs removes the directories that updates created and no longer use. One that others have used since is theirs.
func (r *run) removeDirs(ctx context.Context, inUse ...string) error {
	for _, claim := range r.journal.Applied.Files {
		inUse = append(inUse, claim.Path)
	}
	var left []string
	for _, dir := range slices.Backward(r.journal.Dirs) {
		if slices.ContainsFunc(inUse, func(file string) bool { return strings.HasPrefix(file, dir+"/") }) {
			left = append(left, dir)
		} else if err := r.disk.RemoveDir(ctx, dir); err != nil {
			return err
		}
	}
	if len(left) == len(r.journal.Dirs) {
		return nil
	}
	slices.Reverse(left)
	r.journal.Dirs = left
	return r.journal.save(ctx, r.disk)
}

// disarm goes by the helper's copy, which is written first and removed last.
func (r *run) disarm(ctx context.Context) error {
	if !r.disk.Has(layout.HelperCopy) {
		return nil
	}
	var steps []func() error
	for _, file := range []string{guardLink, guardTimerFile, guardServiceFile} {
		steps = append(steps, func() error { return r.put(ctx, file, disk.Entry{}, nil) })
	}
	return forward.steps(append(steps,
		func() error { return r.host.Stop(ctx, layout.GuardTimer) },
		func() error { return r.host.ResetFailed(ctx, layout.GuardService) },
		func() error { return r.host.Reload(ctx) },
		func() error { return r.disk.Remove(ctx, layout.HelperCopy) },
	)...)
}
