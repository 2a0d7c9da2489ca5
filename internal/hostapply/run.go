package hostapply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	pollInterval = time.Second
	// lockPatience covers a slow boot, a check and the check of its roll-back, each at its longest.
	lockPatience = 2 * time.Hour
)

var errLocked = errors.New("another helper is at work on the host")

// run is one run of the helper.
type run struct {
	host    Host
	files   Files
	disk    disk.Disk
	bootID  string
	journal journal
}

func newRun(h Host, files Files, root string) (*run, error) {
	r := &run{host: h, files: files, disk: disk.Disk{Root: files(root), Owners: h}}
	err := helper.CheckMounted(os.DirFS(r.disk.Root), root)
	if err != nil {
		return nil, err
	}
	if r.bootID, err = helper.ReadBootID(h); err != nil {
		return nil, err
	}
	return r, nil
}

// open takes the lock, which the kernel frees if this process dies, and reads the journal.
func (r *run) open(ctx context.Context, patience time.Duration) (unlock func(), err error) {
	name, err := r.disk.Name(layout.StateDir)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", layout.StateDir, hostfs.Cause(err))
	}
	// Closing alone would leave it held by a child that this process has just forked.
	unlock = func() { _, _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN), dir.Close() }
	taken, err := r.await(ctx, patience, func() (bool, error) {
		err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return false, nil
		}
		return err == nil, err
	})
	if err == nil && !taken {
		err = errLocked
	}
	if err == nil {
		r.journal, err = loadJournal(r.disk)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// await asks at least once, and until the answer is yes, an error comes or the time is up.
func (r *run) await(ctx context.Context, patience time.Duration, done func() (bool, error)) (bool, error) {
	for end := r.host.Uptime() + patience; ; {
		if ok, err := done(); ok || err != nil || r.host.Uptime() >= end {
			return ok, err
		}
		if err := r.host.Sleep(ctx, pollInterval); err != nil {
			return false, err
		}
	}
}

// update does a pod's job.
func (r *run) update(ctx context.Context, job hostspec.Job, id string) hostspec.Report {
	var unlock func()
	err := r.disk.MakeDir(ctx, layout.StateDir, 0o700)
	if err == nil {
		unlock, err = r.open(ctx, lockPatience)
	}
	if err != nil && job == hostspec.Apply && ctx.Err() == nil && !errors.Is(err, errLocked) {
		return hostspec.Report{Outcome: hostspec.Refused, Message: err.Error()}
	} else if err != nil {
		return unknown(err)
	}
	defer unlock()

	err = r.work(ctx, job, id)
	if err != nil {
		// Only what is on disk counts.
		var loadErr error
		if r.journal, loadErr = loadJournal(r.disk); loadErr != nil {
			return unknown(err)
		}
	}
	// What is left over does no harm, and the timer or the next run removes it.
	_ = r.tidy(ctx)
	return r.report(ctx, id, err)
}

func (r *run) work(ctx context.Context, job hostspec.Job, id string) error {
	if t := r.journal.Pending; t != nil {
		ownJob := job
		if t.ID != id {
			ownJob = hostspec.Settle
		}
		if err := r.resume(ctx, ownJob); err != nil {
			return err
		}
	}
	if _, answered := r.journal.answerTo(id); answered || (r.journal.Pending != nil && r.journal.Pending.ID == id) {
		return nil
	}
	if job == hostspec.Apply {
		return r.apply(ctx, id)
	}
	return r.answer(ctx, answer{ID: id, Outcome: hostspec.NotApplied, Message: "the order never reached the host"})
}

func (r *run) answer(ctx context.Context, a answer) error {
	r.journal.note(a)
	return r.journal.save(ctx, r.disk)
}

func (r *run) report(ctx context.Context, id string, err error) hostspec.Report {
	report := hostspec.Report{Checksum: r.journal.Applied.Checksum}
	switch a, answered := r.journal.answerTo(id); {
	case answered:
		report.Outcome, report.Message, report.RebootNeeded = a.Outcome, a.Message, a.TaintedBoot == r.bootID
	case err != nil:
		return unknown(err)
	default:
		report.Outcome = hostspec.Staged
	}
	if report.Outcome == hostspec.Applied && r.journal.Pending == nil {
		report.Drift, _ = r.drift(ctx) // The next probe says why it cannot tell.
	}
	return report
}
