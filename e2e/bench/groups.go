package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/audit"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// queue is a group with one slot, which its first Machine holds in a boot that does not end. All others wait for it.
type queue struct {
	*site
	// joining is what the manager asked while they joined the queue.
	joining audit.Requests
}

func (r *rig) measureGroups(ctx context.Context) error {
	sizes, running := []int{r.smallGroup, r.largeGroup}, r.reboots+1
	if !r.wants(writes) {
		sizes = sizes[1:]
	}
	sites := make([]*site, len(sizes))
	err := each(len(sizes), func(i int) (err error) {
		sites[i], err = r.build(ctx, shape{
			name: fmt.Sprint("group-", sizes[i]), running: running, static: sizes[i] - running, slots: 1, behavior: simnode.Behavior{BootTime: quickBoot},
		})
		return err
	})
	if err != nil {
		return err
	}
	counts := make([]float64, len(sites))
	for i, s := range sites {
		q, err := s.lineUp(ctx)
		if err == nil && r.wants(webhook) && sizes[i] == r.largeGroup {
			// The writes can still be counted.
			if failure := q.timeVerdicts(ctx); failure != nil {
				r.report.Fail(failure)
				r.lab.KeepLogs()
			}
		}
		if err != nil || !r.wants(writes) {
			return err
		}
		if counts[i], err = q.countWrites(ctx); err != nil {
			return err
		}
	}
	r.report.Add(figures.WritesPerReboot, max(counts[0], counts[1]))
	r.report.Add(figures.WritesSpread, figures.Spread(counts[0], counts[1]))
	return nil
}

func (s *site) lineUp(ctx context.Context) (*queue, error) {
	r, size := s.rig, s.running+s.static
	q, nodes := &queue{site: s}, s.Nodes()
	for _, node := range []*simnode.Node{nodes[0], nodes[s.running-1]} {
		node.Configure(bootsIn(endlessBoot))
	}
	at, err := nextSecond(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.annotate(ctx, &clusterv1.Machine{ObjectMeta: s.object(nodes[0].Name)}, at); err != nil {
		return nil, err
	}
	if err := q.awaitDown(ctx, nodes[0]); err != nil {
		return nil, err
	}

	r.say("Asking for a reboot of all %d", size)
	began := time.Now()
	err = r.profiled(ctx, fmt.Sprint("joining-", size), func() error {
		if err := s.requestGroup(ctx, at); err != nil {
			return err
		}
		return s.awaitWaiting(ctx, size-1, rebootv1.BudgetExhaustedReason)
	})
	if err != nil {
		return nil, err
	}
	r.report.Note((time.Since(began) - lull).Seconds(), "group of %d: until all have a record and a reason, s", size)
	q.joining, err = r.logs.Between(began, time.Now())
	return q, err
}

// awaitDown waits until a node has gone down, and the manager has nothing more to write.
func (q *queue) awaitDown(ctx context.Context, node *simnode.Node) error {
	err := q.rig.await(ctx, func() (string, error) {
		if node.Up() {
			return node.Name + " to go down", nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	return q.rig.awaitLull(ctx, q.concerns)
}

// countWrites lets the slot pass from the first running Machine to the last. The queue is then as it was, so what was
// written meanwhile is a whole number of turns. A reboot costs one turn, and one Machine's joining the queue.
func (q *queue) countWrites(ctx context.Context) (float64, error) {
	r, nodes, size := q.rig, q.Nodes(), q.running+q.static
	r.say("Counting the writes of %d reboots", r.reboots)
	began := time.Now()
	err := r.profiled(ctx, fmt.Sprint("writes-", size), func() error {
		nodes[0].Configure(bootsIn(quickBoot))
		return q.awaitDown(ctx, nodes[len(nodes)-1])
	})
	if err != nil {
		return 0, err
	}
	turns, err := r.logs.Between(began, time.Now())
	if err != nil {
		return 0, err
	}
	if booted := len(q.Events(simnode.Booted)); booted != r.reboots {
		return 0, fmt.Errorf("%d nodes of %s have booted, and %d should have: they did not go in order", booted, q.name, r.reboots)
	}
	perReboot := func(pick func(audit.Requests) audit.Requests) float64 {
		return float64(len(pick(q.joining)))/float64(size-1) + float64(len(pick(turns)))/float64(r.reboots)
	}
	of := func(kind audit.Kind) float64 {
		return perReboot(func(all audit.Requests) audit.Requests { return all.Of(kind) })
	}
	r.report.Note(of(audit.Write), "group of %d: writes per reboot", size)
	r.report.Note(float64(len(q.joining.Of(audit.Write)))/float64(size-1), "group of %d: of those, to join the queue", size)
	r.report.Note(perReboot(func(all audit.Requests) audit.Requests { return all.Of(audit.Write).Refused() }), "group of %d: of those, refused", size)
	for _, kind := range []audit.Kind{audit.Read, audit.Event, audit.Eviction, audit.Review} {
		r.report.Note(of(kind), "group of %d: %ss per reboot", size, kind)
	}
	return of(audit.Write), q.traceTurns(turns, began)
}

func (q *queue) traceTurns(turns audit.Requests, began time.Time) error {
	r := q.rig
	heading := fmt.Sprintf("%d reboots, one at a time, from the end of one boot until the last node has gone down.", r.reboots)
	return errors.Join(
		r.trace(q.name+"-writes", heading, turns.Of(audit.Write), began),
		r.trace(q.name+"-requests", heading, turns, began),
		r.trace(q.name+"-joining", "All Machines but one join the queue.", q.joining, q.joining[0].Received))
}
