package hostapply

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/disk"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/kubelet"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
)

// probe only reads, and so takes no lock.
func (r *run) probe(ctx context.Context) hostspec.Report {
	var err error
	if r.journal, err = loadJournal(r.disk); err != nil {
		return unknown(err)
	}
	if r.journal.Pending != nil {
		return unknown(errors.New("an update of the host is under way"))
	}
	drift, err := r.drift(ctx)
	if err != nil {
		return unknown(err)
	}
	return hostspec.Report{Outcome: hostspec.Probed, Checksum: r.journal.Applied.Checksum, Drift: drift}
}

// drift lists the keys that are no longer as they were made. It goes on past those that it cannot judge.
func (r *run) drift(ctx context.Context) (keys []string, failures error) {
	note := func(key string, holds bool, err error) {
		if err != nil && !errors.Is(err, disk.ErrUnfit) && !hostfs.Absent(err) {
			failures = errors.Join(failures, err)
		} else if !holds {
			keys = append(keys, key)
		}
	}
	for _, claim := range r.journal.Applied.Files {
		holds, err := r.fileHolds(ctx, claim)
		note(claim.Key, holds, err)
	}
	for _, claim := range r.journal.Applied.Units {
		now, err := r.host.Unit(ctx, claim.Name)
		holds := now.UnitFileState != enabled && !now.runs()
		if claim.Enabled {
			holds = now.UnitFileState != disabled && (now.up() || now.Busy || now.ActiveState == "reloading")
		}
		note(hostspec.UnitKey+claim.Name, holds, unitFailure("ask for", claim.Name, err))
	}
	slices.Sort(keys)
	return keys, failures
}

func (r *run) fileHolds(ctx context.Context, claim fileClaim) (bool, error) {
	if claim.Key == hostspec.ConfigKey {
		// The other fields are the node's own, and others may change them.
		content, err := r.disk.Read(claim.Path)
		config, damage := kubelet.Parse(content)
		fragment, fragmentDamage := kubelet.Parse(r.journal.Applied.KubeletConfig)
		return damage == nil && fragmentDamage == nil && config.Holds(fragment), err
	}
	if file, ok := strings.CutPrefix(claim.Key, hostspec.FileKey); ok {
		now, err := r.disk.Look(file)
		return now.Same(claim.Made), err
	}
	now, err := r.disk.Look(claim.Path)
	if err != nil || !now.Same(claim.Made) {
		return false, err
	}
	// The drop-in hides a later change of the node's own command.
	unit, err := r.host.Unit(ctx, hostspec.KubeletUnit)
	if err != nil {
		return false, unitFailure("ask for", hostspec.KubeletUnit, err)
	}
	command, unfit := ownCommand(unit.Files, func(file string) ([]byte, error) {
		content, _ := r.disk.Read(file) // One that is gone or masked sets nothing.
		return content, nil
	})
	return unfit == nil && disk.Digest(kubelet.DropIn(command, r.journal.Applied.KubeletArgs)) == now.Digest, nil
}
