package hostapply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

const (
	// stableFor is how long all must be well with no new start, since Restart=always hides a crash loop.
	stableFor = 10 * time.Second
	// bootPatience is the uptime until which a boot that has not finished does not count against the check's time.
	bootPatience = 30 * time.Minute
)

// Some of systemd's states.
const (
	active, activating, inactive = "active", "activating", "inactive"
	notFound, masked             = "not-found", "masked"
	enabled, disabled            = "enabled", "disabled"
)

func (u Unit) runs() bool {
	return u.ActiveState == active || u.ActiveState == activating || u.ActiveState == "reloading"
}

// up is true also of a unit that has done its work and ended. One that did not succeed is "failed".
func (u Unit) up() bool {
	return !u.Busy && (u.ActiveState == active || (u.ActiveState == inactive && (u.Oneshot || u.Skipped)))
}

func (u Unit) fault(name string) error {
	switch {
	case u.up():
		return nil
	case u.LoadState != "loaded":
		return fmt.Errorf("systemd cannot load %s: %s", name, u.LoadState)
	default:
		return fmt.Errorf("%s does not stay active; see journalctl -u %[1]s", name)
	}
}

func (t *transaction) patience() time.Duration { return time.Duration(t.CheckSeconds) * time.Second }

var errShuttingDown = errors.New("the host is shutting down")

// interrupted says why nothing can be judged now, if so.
func (r *run) interrupted(ctx context.Context) error {
	switch state, err := r.host.SystemState(ctx); {
	case err != nil:
		return fmt.Errorf("cannot reach systemd: %w", err)
	case state == "stopping":
		return errShuttingDown
	default:
		return nil
	}
}

// check waits for some units and the kubelet to be well, and to stay so. It gives the fault if they are not in time,
// and an error if it could not find out.
func (r *run) check(ctx context.Context, units []unitChange, args []string) (fault, err error) {
	patience := r.journal.Pending.patience()
	end := r.host.Uptime() + patience
	var well map[string]string
	var wellSince time.Duration
	for {
		starts, fault := r.look(ctx, units, args)
		now := r.host.Uptime()
		for name, start := range well {
			if fault == nil && starts[name] != start {
				fault = fmt.Errorf("%s keeps restarting; see journalctl -u %[1]s", name)
			}
		}
		switch {
		case fault != nil:
			well = nil
		case well == nil:
			well, wellSince = maps.Clone(starts), now
		case now-wellSince >= stableFor:
			return nil, nil
		}
		if state, _ := r.host.SystemState(ctx); state == "stopping" {
			return nil, errShuttingDown
		} else if (state == "initializing" || state == "starting") && now < bootPatience {
			end = now + patience
		}
		if fault != nil && now >= end {
			if err := r.interrupted(ctx); err != nil {
				return nil, err
			}
			return fault, nil
		}
		if err := r.host.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// look gives the first fault, or else the invocations of the units that keep running.
func (r *run) look(ctx context.Context, units []unitChange, args []string) (map[string]string, error) {
	starts := map[string]string{}
	for _, u := range units {
		now, err := r.host.Unit(ctx, u.Name)
		if err != nil {
			return nil, unitFailure("ask for", u.Name, err)
		}
		// One that ran only because someone had started it does not come back with a boot.
		if r.journal.Pending.Rebooted && !u.Required && now.ActiveState == inactive && !now.Busy {
			continue
		}
		if err := now.fault(u.Name); err != nil {
			return nil, err
		}
		if !now.Oneshot {
			starts[u.Name] = now.Invocation
		}
	}
	return starts, r.kubeletFault(ctx, args)
}
