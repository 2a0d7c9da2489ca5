package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// growFleet reads the manager's memory with one cluster, with half and with all, each time at rest after its work.
func (r *rig) growFleet(ctx context.Context) error {
	var readings []figures.Reading
	var peak float64
	built := 0
	for _, clusters := range slices.Compact([]int{1, r.clusters / 2, r.clusters}) {
		resident, most, err := r.addToFleet(ctx, built, clusters)
		if err != nil {
			return err
		}
		readings = append(readings, figures.Reading{Size: float64(clusters * r.machines), Value: resident})
		built, peak = clusters, most
	}
	if !r.wants(memory) {
		return nil
	}
	last := len(readings) - 1
	r.report.Add(figures.Memory, readings[last].Value)
	r.report.Note(peak, "memory: peak, MiB")
	for _, smaller := range readings[:last] {
		r.report.Note(smaller.Value, "memory: with %.0f Machines, MiB", smaller.Size)
	}
	// The short form has too few clusters to draw a line.
	if last > 1 {
		r.report.Add(figures.MemoryGrowth, figures.OverLinear(readings[0], readings[1], readings[last]))
	}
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
	if err := errors.Join(err, r.settle(ctx)); err != nil {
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
