package hostapply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// kubeletPatience lets a kubelet that is just restarting come up before it counts as unhealthy.
const kubeletPatience = 10 * time.Second

// verdict is an error that says what an order's outcome is.
type verdict struct {
	outcome hostspec.Outcome
	error
}

func notApplied(err error) error { return verdict{hostspec.NotApplied, err} }

// answerFor makes an answer of an error, with an outcome for those that have none.
func answerFor(id string, err error, otherwise hostspec.Outcome) answer {
	if v, ok := errors.AsType[verdict](err); ok {
		otherwise = v.outcome
	}
	return answer{ID: id, Outcome: otherwise, Message: err.Error()}
}

// apply carries out an order that the host has not seen.
func (r *run) apply(ctx context.Context, id string) error {
	order, err := r.readOrder(id)
	if err == nil {
		err = r.timely(order)
	}
	if err != nil {
		return r.answer(ctx, answerFor(id, err, hostspec.NotApplied))
	}
	// The manager sends an order only when it has given the last one up.
	if t := r.journal.Pending; t != nil && t.Phase == staged {
		if err := r.resume(ctx, hostspec.Discard); err != nil {
			return err
		}
	}
	if r.journal.Pending == nil && order.Bundle.Checksum == r.journal.Applied.Checksum && len(order.Repair) == 0 {
		return r.answer(ctx, answer{ID: id, Outcome: hostspec.Applied})
	}
	if err := r.ready(ctx, order); err != nil {
		return r.answer(ctx, answerFor(id, err, hostspec.NotApplied))
	}
	p, err := r.plan(ctx, order)
	if err != nil {
		return r.answer(ctx, answerFor(id, err, hostspec.Refused))
	}
	return r.carryOut(ctx, p)
}

func (r *run) readOrder(id string) (order hostspec.Order, err error) {
	content, err := os.ReadFile(r.files(layout.OrderFile))
	if err != nil {
		return order, fmt.Errorf("cannot read the order: %w", hostfs.Cause(err))
	}
	// The decoder's error may quote the content.
	if json.Unmarshal(content, &order) != nil || order.ID != id {
		return order, errors.New("the order is damaged, or is not this pod's")
	}
	order.Repair = slices.DeleteFunc(order.Repair, hostspec.OnNode)
	return order, nil
}

func (r *run) timely(order hostspec.Order) error {
	return cmp.Or(helper.CheckBoot(r.bootID, order.BootID), helper.CheckDeadline(r.host.Now(), order.Deadline))
}

// ready says why the host cannot take any bundle now, if it cannot.
func (r *run) ready(ctx context.Context, order hostspec.Order) error {
	if t := r.journal.Pending; t != nil {
		return errors.New("an earlier update is not rolled back yet")
	}
	if has := r.journal.Applied.Checksum; !order.AnyFrom && has != order.From && has != order.Bundle.Checksum {
		return verdict{hostspec.Mismatch, errors.New("the host has another configuration than the manager had noted")}
	}
	if !r.disk.Has("/run/systemd/system") {
		return verdict{hostspec.Refused, errors.New("the host does not run systemd")}
	}
	if err := r.interrupted(ctx); err != nil {
		return err
	}
	switch manager, err := r.host.PackageManager(); {
	case err != nil:
		return err
	case manager != "":
		return fmt.Errorf("the package manager %s is at work", manager)
	}
	if unit, err := r.host.Unit(ctx, hostspec.KubeletUnit); err == nil && unit.LoadState == notFound {
		return verdict{hostspec.Refused, fmt.Errorf("the host has no %s, and so cannot check an update", hostspec.KubeletUnit)}
	}
	var fault error
	if _, err := r.await(ctx, kubeletPatience, func() (bool, error) {
		fault = r.kubeletFault(ctx, nil)
		return fault == nil, nil
	}); err != nil {
		return err
	}
	if fault != nil {
		return fmt.Errorf("the kubelet is unhealthy before any change: %w", fault)
	}
	return nil
}

// carryOut takes a planned transaction to its end, or until it is staged.
func (r *run) carryOut(ctx context.Context, p *plan) error {
	t := &p.transaction
	r.journal.Pending, r.journal.Dirs = t, slices.Compact(slices.Sorted(slices.Values(append(r.journal.Dirs, p.dirs...))))
	if err := r.enter(ctx, preparing); err != nil {
		return err
	}
	if err := r.prepare(ctx, p); err != nil {
		return r.end(ctx, answerFor(t.ID, err, hostspec.NotApplied))
	}
	if err := r.enter(ctx, writing); err != nil {
		return err
	}
	if err := r.write(ctx, forward, p.sources, p.order.Stage); err != nil {
		return r.undo(ctx, hostspec.RolledBack, err.Error())
	}
	if p.order.Stage {
		return r.enter(ctx, staged)
	}
	return r.activate(ctx)
}

// prepare does all that a roll-back depends on, and touches nothing of the host's own.
func (r *run) prepare(ctx context.Context, p *plan) error {
	if err := r.disk.MakeDir(ctx, keptDir, 0o700); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(r.journal.kept())) {
		if file := path.Join(keptDir, digest); !r.disk.Has(file) && p.sources[digest] != nil {
			if err := r.disk.Put(ctx, file, disk.Entry{Digest: digest, Mode: 0o600}, p.sources[digest]); err != nil {
				return fmt.Errorf("keeping the old files: %w", err)
			}
		}
	}
	if err := r.arm(ctx); err != nil {
		return err
	}
	if err := r.disk.Write(ctx, reserveFile, 0o600, make([]byte, reserveBytes)); err != nil {
		return err
	}
	// Copying large files takes time.
	return r.timely(p.order)
}

// kept has the digests of the files that may have to be put back.
func (j *journal) kept() map[string]bool {
	digests, claims := map[string]bool{}, j.Applied.Files
	if t := j.Pending; t != nil {
		claims = slices.Concat(claims, t.Next.Files)
		for _, change := range t.Files {
			digests[change.Old.Digest] = true
		}
	}
	for _, claim := range claims {
		digests[claim.Original.Digest] = true
	}
	delete(digests, "")
	return digests
}
