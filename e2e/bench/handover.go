package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
)

const (
	handoverSlots = 3
	// leadIn is how much of the time before a hand-over its trace shows.
	leadIn = 50 * time.Millisecond
)

func (r *rig) measureHandovers(ctx context.Context) error {
	s, err := r.build(ctx, shape{name: handover, running: r.handoverNodes, slots: handoverSlots})
	if err != nil {
		return err
	}
	var calm time.Duration
	if r.wants(handover) {
		if calm, err = s.timeHandovers(ctx, handover, figures.HandoverP99, "hand-over"); err != nil {
			return err
		}
	}
	if !r.wants(isolation) {
		return nil
	}
	return r.besideTrouble(ctx, func() error {
		troubled, err := s.timeHandovers(ctx, isolation, figures.TroubledHandoverP99, "hand-over beside a dead and a slow cluster")
		if err == nil && calm > 0 {
			r.report.Add(figures.TroubledOverCalm, float64(troubled)/float64(calm))
		}
		return err
	})
}

func (s *site) timeHandovers(ctx context.Context, name measurement, p99 figures.Figure, what string) (median time.Duration, _ error) {
	r := s.rig
	r.say("Timing the %s, %d times", what, r.samples)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t, err := s.follow(ctx)
	if err != nil {
		return 0, err
	}
	if err := r.profiled(ctx, name, func() error { return s.handOver(ctx, t, r.samples) }); err != nil {
		return 0, err
	}
	seen := t.seen()
	pairs, err := figures.Handovers(seen.available, seen.cordoned, s.slots)
	if err != nil {
		return 0, err
	}
	var times []time.Duration
	for _, pair := range pairs {
		times = append(times, pair.Took())
	}
	r.report.AddTimes(p99, what, times)
	for which, pair := range map[string]figures.Handover{"typical": pairs[(len(pairs)-1)/2], "slowest": pairs[len(pairs)-1]} {
		if err := r.traceHandover(name+"-"+which, pair); err != nil {
			return 0, err
		}
	}
	return figures.Percentile(times, 50), nil
}

// handOver ends one boot at a time, each once the slot of the last has passed on. Hand-overs that overlapped would
// only measure the queue for the processors.
func (s *site) handOver(ctx context.Context, t *timeline, times int) error {
	reboots := times + s.slots
	ask := s.asker(t, reboots)
	s.Configure(bootsIn(endlessBoot))
	if err := errors.Join(ask(ctx), s.rig.awaitLull(ctx, s.concerns)); err != nil {
		return err
	}
	for i := range times {
		if err := s.endBoot(ctx, t, i); err != nil {
			return err
		}
		if err := ask(ctx); err != nil {
			return err
		}
	}
	s.Configure(bootsIn(quickBoot))
	return s.rig.await(ctx, func() (string, error) { return t.missing(reboots) })
}

// endBoot lets the node of one cordon come back, and waits for the cordon that this makes room for.
func (s *site) endBoot(ctx context.Context, t *timeline, cordon int) error {
	awaitCordons := func(count int) error {
		return s.rig.awaitEvery(ctx, tick/10, func() (string, error) {
			if seen := t.seen(); len(seen.cordoned) < count {
				return fmt.Sprintf("cordon %d", count), seen.failed
			}
			return "", nil
		})
	}
	if err := awaitCordons(cordon + s.slots); err != nil {
		return err
	}
	node := s.Node(t.seen().cordoned[cordon].Name)
	node.Configure(bootsIn(quickBoot))
	defer node.Configure(bootsIn(endlessBoot))
	return awaitCordons(cordon + s.slots + 1)
}

// asker returns what asks for each running Machine, and again for each that is done, up to so many requests in all.
func (s *site) asker(t *timeline, requests int) func(context.Context) error {
	nodes, asked := s.Nodes(), 0
	return func(ctx context.Context) error {
		for done := t.seen().succeeded; asked < min(requests, len(nodes)+len(done)); asked++ {
			name := nodes[asked%len(nodes)].Name
			if asked >= len(nodes) {
				name = done[asked-len(nodes)].Name
			}
			if err := s.request(ctx, name); err != nil {
				return err
			}
		}
		return nil
	}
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
