package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// replicasPerNode are spread over the nodes, under a PodDisruptionBudget that keeps half of them.
const replicasPerNode = 4

func (r *rig) buildRollout(ctx context.Context) (*site, error) {
	s, err := r.build(ctx, shape{
		name: rollout, running: r.nodes, slots: r.slots,
		behavior: simnode.Behavior{BootTime: r.boot, PodStartTime: time.Second, PodStopTime: time.Second},
	})
	if err != nil {
		return nil, err
	}
	replicas := int32(replicasPerNode * r.nodes)
	return s, s.Deploy(ctx, lab.App{Name: "web", Replicas: replicas, MinAvailable: replicas / 2})
}

// timeRollout takes the time from the request until the last record has succeeded.
func (s *site) timeRollout(ctx context.Context) error {
	r := s.rig
	r.say("Rebooting %d nodes, %d at a time, with boots of %s", s.running, s.slots, r.boot)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t, err := s.follow(ctx)
	if err != nil {
		return err
	}
	var began time.Time
	err = r.profiled(ctx, rollout, func() (err error) {
		if began, err = nextSecond(ctx); err != nil {
			return err
		}
		if err := s.requestGroup(ctx, began); err != nil {
			return err
		}
		return r.await(ctx, func() (string, error) { return t.missing(s.running) })
	})
	if err != nil {
		return err
	}
	seen := t.seen()
	jobs, err := s.drainsAndBoots(seen)
	if err != nil {
		return err
	}
	wall, ideal := seen.succeeded[s.running-1].At.Sub(began), figures.Ideal(jobs, s.slots)
	r.report.Add(figures.RolloutOverIdeal, float64(wall)/float64(ideal))
	r.report.Note(wall.Seconds(), "rollout: wall time, s")
	r.report.Note(ideal.Seconds(), "rollout: drains and boots alone, s")
	requests, err := r.logs.Between(began, time.Now())
	return errors.Join(err, r.trace(rollout, "All requests for the rollout.", requests.Where(s.concerns), began))
}

// drainsAndBoots returns, in the order of the cordons, what each node took that no tool could have saved: from its
// first pod being evicted until its last was gone, and from its going down until it was up.
func (s *site) drainsAndBoots(seen sightings) ([]time.Duration, error) {
	if len(seen.cordoned) != s.running {
		return nil, fmt.Errorf("%d Nodes were cordoned %d times", s.running, len(seen.cordoned))
	}
	var jobs []time.Duration
	for _, node := range seen.cordoned {
		evicted, gone := named(seen.evicted, node.Name), named(seen.gone, node.Name)
		boot := s.Node(node.Name).Events(simnode.WentDown, simnode.Booted)
		if len(gone) == 0 || len(gone) != len(evicted) || len(boot) != 2 {
			return nil, fmt.Errorf("%s was not drained and booted once: %d pods were evicted, %d went, and it booted %d times",
				node.Name, len(evicted), len(gone), len(boot)/2)
		}
		jobs = append(jobs, gone[len(gone)-1].At.Sub(evicted[0].At)+boot[1].Time.Sub(boot[0].Time))
	}
	return jobs, nil
}
