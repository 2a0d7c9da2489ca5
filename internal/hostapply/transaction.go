package hostapply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

const (
	sentinel     = "/run/reboot-required"
	sentinelName = "capi-reboot-roll-back"
	// maxBoots may each end before their check does. After that the bundle is taken to be what ends them.
	maxBoots = 3
)

// enter writes down the next step before it is taken.
func (r *run) enter(ctx context.Context, next phase) error {
	t := r.journal.Pending
	t.Phase, t.BootID = next, r.bootID
	return r.journal.save(ctx, r.disk)
}

// end gives the pending transaction its answer.
func (r *run) end(ctx context.Context, a answer) error {
	r.journal.Pending = nil
	return r.answer(ctx, a)
}

// resume goes on with a transaction that is staged, or whose helper has died. It goes forward once all files are
// written, since only the check can tell whether it was the bundle that killed the helper.
func (r *run) resume(ctx context.Context, job hostspec.Job) error {
	const cutShort = "the update was cut short"
	if err := r.interrupted(ctx); err != nil {
		return err
	}
	t := r.journal.Pending
	rebooted := t.BootID != r.bootID
	t.Rebooted = t.Rebooted || rebooted
	if rebooted && t.Phase != restarting && t.Phase != rechecking {
		t.BootedIn = r.bootID
	}
	switch t.Phase {
	case preparing:
		return r.end(ctx, answer{ID: t.ID, Outcome: hostspec.NotApplied, Message: cutShort})
	case writing:
		return r.undo(ctx, hostspec.NotApplied, cutShort)
	case undoing:
		return r.undo(ctx, t.Outcome, t.Message)
	case restarting, rechecking:
		return r.recheck(ctx, t.Phase == restarting && !rebooted)
	}
	switch {
	case rebooted:
		return r.confirmBoot(ctx)
	case t.Phase == checking:
		return r.decide(ctx)
	case t.Phase == starting || job == hostspec.Confirm:
		return r.activate(ctx)
	case job == hostspec.Discard:
		return r.undo(ctx, hostspec.NotApplied, "the reboot was called off")
	default:
		return r.watchStaged(ctx)
	}
}

// watchStaged saves a node whose kubelet has restarted with the staged files and fails, so that no pod could reboot it.
func (r *run) watchStaged(ctx context.Context) error {
	before, _ := find(r.journal.Pending.Units, func(u unitChange) bool { return u.Name == hostspec.KubeletUnit })
	now, err := r.host.Unit(ctx, hostspec.KubeletUnit)
	// A kubelet that someone has stopped, as on the way to a reboot, has not failed.
	if err != nil || now.Invocation == before.Invocation || now.ActiveState == inactive || r.kubeletFault(ctx, nil) == nil {
		return err
	}
	fault, err := r.check(ctx, []unitChange{before}, nil)
	if fault == nil {
		return err
	}
	return r.undo(ctx, hostspec.RolledBack, "the kubelet restarted before the reboot, and "+fault.Error())
}

// activate makes the running system take the new files.
func (r *run) activate(ctx context.Context) error {
	r.journal.Pending.Started = true
	if err := r.enter(ctx, starting); err != nil {
		return err
	}
	err := r.stop(ctx, forward)
	if err == nil {
		err = r.start(ctx, forward)
	}
	if err != nil {
		return r.undo(ctx, hostspec.RolledBack, err.Error())
	}
	if err := r.enter(ctx, checking); err != nil {
		return err
	}
	return r.decide(ctx)
}

// confirmBoot checks a boot that began with the new files.
func (r *run) confirmBoot(ctx context.Context) error {
	t := r.journal.Pending
	t.Started = true
	if t.Boots++; t.Boots > maxBoots {
		return r.undo(ctx, hostspec.RolledBack, fmt.Sprintf("the host went down %d times before its check could end", maxBoots))
	}
	for _, u := range t.Units {
		// No target of this boot may want it. One that cannot be started fails the check.
		if now, err := r.host.Unit(ctx, u.Name); err == nil && u.Required && now.ActiveState == inactive && !now.Busy && !now.up() {
			_ = r.host.Start(ctx, u.Name)
		}
	}
	if err := r.enter(ctx, checking); err != nil {
		return err
	}
	return r.decide(ctx)
}

// decide commits or rolls back, by the host's own check.
func (r *run) decide(ctx context.Context) error {
	t := r.journal.Pending
	watched := slices.DeleteFunc(slices.Clone(t.Units), func(u unitChange) bool { return !u.New.Active })
	switch fault, err := r.check(ctx, watched, t.Next.KubeletArgs); {
	case err != nil:
		return err
	case fault != nil:
		return r.undo(ctx, hostspec.RolledBack, fault.Error())
	}
	r.journal.Applied = t.Next
	return r.end(ctx, answer{ID: t.ID, Outcome: hostspec.Applied})
}

// undo puts the old state back.
func (r *run) undo(ctx context.Context, outcome hostspec.Outcome, why string) error {
	// A shutdown makes units fail, through no fault of the bundle's.
	if err := r.interrupted(ctx); err != nil {
		return err
	}
	t := r.journal.Pending
	t.Outcome, t.Message = outcome, why
	// The new files may have filled the disk, and are removed all the same. Whatever phase stays on disk leads here
	// again, unless it would check and commit what is by then a mix.
	wasWriting := t.Phase == writing || t.Phase == undoing
	if err := r.enter(ctx, undoing); err != nil && !wasWriting {
		return err
	}
	_ = r.disk.Remove(ctx, reserveFile) // The old files may fit without its room.
	failure := r.write(ctx, back, nil, false)
	if r.taintedBoot() != "" {
		failure = errors.Join(failure, r.askForReboot(ctx))
	}
	if failure == nil {
		if err := r.enter(ctx, restarting); err != nil {
			return err
		}
		return r.recheck(ctx, true)
	}
	if err := r.interrupted(ctx); err != nil {
		return err
	}
	if _, answered := r.journal.answerTo(t.ID); answered {
		return nil
	}
	// What is back may be enough to bring the kubelet up. The transaction stays, so the timer goes on trying.
	_ = r.start(ctx, back)
	return r.answer(ctx, r.undone(fmt.Errorf("the old state is not all back: %w", failure)))
}

// recheck makes the running system take the old files again, and checks it.
func (r *run) recheck(ctx context.Context, restart bool) error {
	t := r.journal.Pending
	var fault error
	if restart {
		fault = r.start(ctx, back)
	}
	if err := r.interrupted(ctx); err != nil {
		return err
	}
	if err := r.enter(ctx, rechecking); err != nil {
		return err
	}
	if fault == nil {
		watched := slices.DeleteFunc(slices.Clone(t.Units), func(u unitChange) bool { return !u.Old.Active || !u.WasUp })
		var err error
		if fault, err = r.check(ctx, watched, nil); err != nil {
			return err
		}
	}
	if fault != nil {
		fault = fmt.Errorf("the old state fails too: %w", fault)
	}
	return r.end(ctx, r.undone(fault))
}

func (r *run) undone(fault error) answer {
	t := r.journal.Pending
	a := answer{ID: t.ID, Outcome: t.Outcome, Message: t.Message, TaintedBoot: r.taintedBoot()}
	if fault != nil {
		a.Outcome, a.Message = hostspec.Broken, t.Message+"; "+strings.ReplaceAll(fault.Error(), "\n", "; ")
	}
	return a
}

// taintedBoot is this boot, if it began with the pending transaction.
func (r *run) taintedBoot() string {
	if r.journal.Pending.BootedIn == r.bootID {
		return r.bootID
	}
	return ""
}

// askForReboot says so as a package would, and adds to what others have written.
func (r *run) askForReboot(ctx context.Context) error {
	packages, err := r.disk.Read(sentinel + helper.PackagesSuffix)
	if err != nil && !hostfs.Absent(err) {
		return err
	}
	if names := strings.Fields(string(packages)); !slices.Contains(names, sentinelName) {
		list := strings.Join(append(names, sentinelName), "\n") + "\n"
		if err := r.disk.Write(ctx, sentinel+helper.PackagesSuffix, 0o644, []byte(list)); err != nil {
			return err
		}
	}
	if r.disk.Has(sentinel) {
		return nil
	}
	return r.disk.Write(ctx, sentinel, 0o644, []byte("The host booted with an update that was then rolled back.\n"))
}
