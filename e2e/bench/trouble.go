package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
)

// slowness is below the timeout of the manager's probe, which therefore does not give the cluster up.
const slowness = 2 * time.Second

// besideTrouble does some work while one cluster answers none of the manager's requests, and another each of them late.
// Both have reboots under way, and more that wait.
func (r *rig) besideTrouble(ctx context.Context, work func() error) error {
	names := []string{"dead", "slow"}
	sites := make([]*site, len(names))
	err := each(len(names), func(i int) (err error) {
		sites[i], err = r.buildTroubled(ctx, names[i])
		return err
	})
	if err != nil {
		return err
	}
	trouble, end := context.WithCancel(ctx)
	defer end()
	held := make([]atomic.Int64, len(names))
	for i, delay := range []time.Duration{endlessBoot, slowness} {
		defer sites[i].Tap.Intercept(func(call *tap.Call) {
			if held[i].Add(1); sleep(trouble, delay) != nil {
				call.Drop()
			}
		})()
		sites[i].Configure(func(b *simnode.Behavior) { b.BootTime = quickBoot })
	}
	if err := work(); err != nil {
		return err
	}
	for i, s := range sites {
		r.report.Note(float64(held[i].Load()), "requests held up by the %s cluster", s.name)
		phases, listing := s.phases(ctx)
		if err = errors.Join(err, listing); held[i].Load() == 0 || phases[rebootv1.PhaseSucceeded] == s.running {
			err = errors.Join(err, fmt.Errorf("the %s cluster was no trouble to the end: its reboots are %v", s.name, phases))
		}
	}
	return err
}

// buildTroubled returns when every slot is held by a node that is down.
func (r *rig) buildTroubled(ctx context.Context, name string) (*site, error) {
	s, err := r.build(ctx, shape{
		name: name, tapped: true, running: r.nodes / 2, static: r.nodes / 2, slots: r.slots / 2, behavior: simnode.Behavior{BootTime: endlessBoot},
	})
	if err != nil {
		return nil, err
	}
	if err := s.requestRunning(ctx); err != nil {
		return nil, err
	}
	return s, r.await(ctx, func() (string, error) {
		if len(s.Events(simnode.WentDown)) < s.slots {
			return "nodes of the " + name + " cluster to go down", nil
		}
		return "", nil
	})
}
