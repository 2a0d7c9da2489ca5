package main

import (
	"context"
	"fmt"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

const (
	mebibyte = 1 << 20
	// rebootsPerCluster make the manager drain and reboot in each, so that it has whatever that leaves in its memory.
	rebootsPerCluster = 2
)

// measureFleet lets the rollout, which is mostly waiting, run while the rest of the fleet is watched for writes.
func (r *rig) measureFleet(ctx context.Context) error {
	if r.wants(memory) || r.wants(idle) {
		if err := r.growFleet(ctx); err != nil {
			return err
		}
	}
	var rolling, calm *site
	err := each(2, func(i int) (err error) {
		switch {
		case i == 0 && r.wants(rollout):
			rolling, err = r.buildRollout(ctx)
		case i == 1 && r.wants(idle):
			calm, err = r.buildWorked(ctx, "calm")
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case calm != nil:
		return r.countIdleWrites(ctx, calm, rolling)
	case rolling != nil:
		return rolling.timeRollout(ctx)
	default:
		return nil
	}
}

// growFleet reads the manager's memory with one cluster and with all, each time right after its work.
func (r *rig) growFleet(ctx context.Context) error {
	small, _, err := r.addToFleet(ctx, 0, 1)
	if err != nil {
		return err
	}
	large, peak, err := r.addToFleet(ctx, 1, r.clusters)
	if err != nil || !r.wants(memory) {
		return err
	}
	r.report.Add(figures.Memory, large)
	r.report.Note(peak, "memory: peak, MiB")
	r.report.Note(small, "memory: with one cluster of %d Machines, MiB", r.machines)
	r.report.Note(1024*(large-small)/float64((r.clusters-1)*r.machines), "memory: for each further Machine, KiB")
	r.report.Add(figures.MemoryGrowth, large/small/float64(r.clusters))
	return nil
}

// addToFleet leaves every Machine of the new clusters with a record that waits for its window.
func (r *rig) addToFleet(ctx context.Context, from, until int) (resident, peak float64, err error) {
	sites := make([]*site, until-from)
	err = each(len(sites), func(i int) (err error) {
		sites[i], err = r.buildWorked(ctx, fmt.Sprint("fleet-", from+i))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	r.say("Asking for a reboot of all %d, outside their window", len(sites)*r.machines)
	at, err := nextSecond(ctx)
	if err != nil {
		return 0, 0, err
	}
	err = r.profiled(ctx, fmt.Sprint(memory, "-", until*r.machines), func() error {
		return each(len(sites), func(i int) error {
			if err := sites[i].requestGroup(ctx, at); err != nil {
				return err
			}
			return sites[i].awaitWaiting(ctx, r.machines, rebootv1.OutsideWindowReason)
		})
	})
	if err != nil {
		return 0, 0, err
	}
	now, most, err := r.lab.Manager.Memory()
	return float64(now) / mebibyte, float64(most) / mebibyte, err
}

// buildWorked builds a cluster whose window is days away, and in which some Machines have been drained and rebooted.
func (r *rig) buildWorked(ctx context.Context, name string) (*site, error) {
	s, err := r.build(ctx, shape{
		name: name, running: rebootsPerCluster, static: r.machines - rebootsPerCluster, behavior: simnode.Behavior{BootTime: quickBoot},
		slots: rebootsPerCluster, windows: []string{time.Now().AddDate(0, 0, 3).Format("Mon") + " 02:00-04:00 Europe/Berlin"},
	})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t, err := s.follow(ctx)
	if err != nil {
		return nil, err
	}
	for _, node := range s.Nodes() {
		if err := s.request(ctx, node.Name, rebootv1.OverrideWindow); err != nil {
			return nil, err
		}
	}
	return s, r.await(ctx, func() (string, error) { return t.missing(s.running) })
}
