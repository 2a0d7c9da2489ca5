package hostapply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// stopPatience is how long systemd lets a unit stop, by default, before it kills it.
const stopPatience = 90 * time.Second

// direction says which side of a transaction is wanted. Going back, a step that fails does not keep the others from being tried.
type direction bool

const forward, back direction = true, false

func (c fileChange) toward(d direction) disk.Entry {
	if d == forward {
		return c.New
	}
	return c.Old
}

func (c unitChange) toward(d direction) unitState {
	if d == forward {
		return c.New
	}
	return c.Old
}

// steps takes them in order.
func (d direction) steps(steps ...func() error) (failures error) {
	for _, step := range steps {
		if failures = errors.Join(failures, step()); failures != nil && d == forward {
			break
		}
	}
	return failures
}

// write changes what is on disk. Units are stopped and disabled while their files still say how.
func (r *run) write(ctx context.Context, d direction, sources map[string]disk.Source, stage bool) error {
	t := r.journal.Pending
	var steps []func() error
	if !stage {
		steps = append(steps, func() error { return r.stop(ctx, d) })
	}
	relinked := slices.DeleteFunc(slices.Clone(t.Units), func(u unitChange) bool { return !u.Relink })
	for _, u := range relinked {
		if u.toward(!d).Enabled {
			steps = append(steps, func() error { return unitFailure("disable", u.Name, r.host.Disable(ctx, u.Name)) })
		}
	}
	for _, change := range t.Files {
		steps = append(steps, func() error { return r.put(ctx, change.Path, change.toward(d), sources) })
	}
	for _, u := range relinked {
		if u.toward(d).Enabled {
			steps = append(steps, func() error { return unitFailure("enable", u.Name, r.host.Enable(ctx, u.Name)) })
		}
	}
	if len(relinked) > 0 {
		steps = append(steps, func() error { return r.disk.SyncTree(layout.UnitDir) })
	}
	return d.steps(steps...)
}

func (r *run) put(ctx context.Context, file string, e disk.Entry, sources map[string]disk.Source) error {
	if err := r.disk.Remove(ctx, path.Join(path.Dir(file), layout.TempName)); err != nil {
		return err
	}
	if now, err := r.disk.Look(file); err == nil && now.Same(e) {
		return nil
	}
	return r.disk.Put(ctx, file, e, r.source(sources, e.Digest))
}

// source is the content that a plan has at hand, or else that of an old file.
func (r *run) source(planned map[string]disk.Source, digest string) disk.Source {
	if source := planned[digest]; source != nil {
		return source
	}
	return r.kept(digest)
}

// kept is the content of an old file.
func (r *run) kept(digest string) disk.Source {
	return func() (io.ReadCloser, error) {
		name, err := r.disk.Name(path.Join(keptDir, digest))
		if err != nil {
			return nil, err
		}
		return disk.Open(name)
	}
}

// stop ends the units that are not to run, and waits for that.
func (r *run) stop(ctx context.Context, d direction) error {
	t := r.journal.Pending
	var steps []func() error
	for _, u := range t.Units {
		if u.toward(d).Active {
			continue
		}
		steps = append(steps, func() error {
			if err := r.host.Stop(ctx, u.Name); err != nil {
				return unitFailure("stop", u.Name, err)
			}
			stopped, err := r.await(ctx, t.patience()+stopPatience, func() (bool, error) {
				now, err := r.host.Unit(ctx, u.Name)
				return !now.Busy && now.ActiveState != "deactivating", err
			})
			if err == nil && !stopped {
				err = errors.New("it takes too long")
			}
			if err == nil {
				// A unit that has failed would be listed for good, even without its file.
				err = r.host.ResetFailed(ctx, u.Name)
			}
			return unitFailure("stop", u.Name, err)
		})
	}
	return d.steps(steps...)
}

// start has systemd read the files, and queues the starts and restarts. The check waits for them.
func (r *run) start(ctx context.Context, d direction) error {
	steps := []func() error{func() error { return unitFailure("reload", "systemd", r.host.Reload(ctx)) }}
	for _, u := range r.journal.Pending.Units {
		if !u.toward(d).Active {
			continue
		}
		at := len(steps)
		// systemd refuses to start a socket whose service runs already.
		if path.Ext(u.Name) == ".socket" && !u.toward(!d).Active {
			at = 1
		}
		steps = slices.Insert(steps, at, func() error { return unitFailure("start", u.Name, r.startUnit(ctx, d, u)) })
	}
	return d.steps(steps...)
}

func (r *run) startUnit(ctx context.Context, d direction, u unitChange) error {
	now, err := r.host.Unit(ctx, u.Name)
	if err != nil {
		return err
	}
	// Going back, a unit that has never seen the new files is left running.
	restarted := now.Invocation != u.Invocation
	restart := u.Restart && (r.journal.Pending.Started || restarted)
	// A boot gives the kubelet also the files that were not to restart it.
	if d == back && !restart && restarted && u.Name == hostspec.KubeletUnit {
		restart = r.kubeletFault(ctx, nil) != nil
	}
	if !restart && now.up() && u.Old.Active {
		return nil
	}
	// systemd refuses to start a unit that has just crashed too often.
	if err := r.host.ResetFailed(ctx, u.Name); err != nil {
		return err
	}
	// A start would only join the wait between two crashes.
	if !restart && (d == forward || now.ActiveState != activating) {
		return r.host.Start(ctx, u.Name)
	}
	// One that refuses restarts, as auditd does, still runs as it did before the update.
	if err := r.host.Restart(ctx, u.Name); d == forward || restarted || now.ActiveState != active || now.Busy {
		return err
	}
	return nil
}

func unitFailure(verb, name string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, name, err)
	}
	return nil
}
