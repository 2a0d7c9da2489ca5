package main

import (
	"context"
	"fmt"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// leadIn is how much of the time before a hand-over its trace shows.
const leadIn = 50 * time.Millisecond

func (r *rig) measureHandovers(ctx context.Context) error {
	s, err := r.build(ctx, shape{name: "handover", running: r.nodes, slots: r.slots})
	if err != nil {
		return err
	}
	// Real boots differ, and so do not keep the slots in step.
	for i, node := range s.Nodes() {
		node.Configure(func(b *simnode.Behavior) { b.BootTime = time.Duration(1+i%5) * 200 * time.Millisecond })
	}
	if r.wants(handover) {
		if err := s.timeHandovers(ctx, handover, figures.HandoverP99, "hand-over"); err != nil {
			return err
		}
	}
	if !r.wants(isolation) {
		return nil
	}
	return r.besideTrouble(ctx, func() error {
		return s.timeHandovers(ctx, isolation, figures.TroubledHandoverP99, "hand-over beside a dead and a slow cluster")
	})
}

func (s *site) timeHandovers(ctx context.Context, name measurement, p99 figures.Figure, what string) error {
	r := s.rig
	r.say("Timing the %s, %d times", what, r.samples)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t, err := s.follow(ctx)
	if err != nil {
		return err
	}
	if err := r.profiled(ctx, name, func() error { return s.keepRebooting(ctx, t, r.samples+s.slots) }); err != nil {
		return err
	}
	seen := t.seen()
	pairs, err := figures.Handovers(seen.available, seen.cordoned, s.slots)
	if err != nil {
		return err
	}
	var times []time.Duration
	for _, pair := range pairs {
		times = append(times, pair.Took())
	}
	r.report.AddTimes(p99, what, times)
	for which, pair := range map[string]figures.Handover{"typical": pairs[(len(pairs)-1)/2], "slowest": pairs[len(pairs)-1]} {
		if err := r.traceHandover(name+"-"+which, pair); err != nil {
			return err
		}
	}
	return nil
}

// keepRebooting asks again for each Machine that is done, so that some always wait, until so many reboots have ended.
func (s *site) keepRebooting(ctx context.Context, t *timeline, reboots int) error {
	nodes, asked := s.Nodes(), 0
	return s.rig.await(ctx, func() (string, error) {
		for done := t.seen().succeeded; asked < min(reboots, len(nodes)+len(done)); asked++ {
			name := nodes[asked%len(nodes)].Name
			if asked >= len(nodes) {
				name = done[asked-len(nodes)].Name
			}
			if err := s.request(ctx, name); err != nil {
				return "a request to be taken", err
			}
		}
		return t.missing(reboots)
	})
}

func (r *rig) traceHandover(name string, h figures.Handover) error {
	requests, err := r.logs.Between(h.Available.At.Add(-leadIn), h.Cordoned.At)
	if err != nil {
		return err
	}
	heading := fmt.Sprintf("%s was seen Available at 0 ms, and %s cordoned at %.1f ms. Requests for other reboots are listed too.",
		h.Available.Name, h.Cordoned.Name, figures.Milliseconds(h.Took()))
	return r.trace(name, heading, requests, h.Available.At)
}
