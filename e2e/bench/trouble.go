package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tap"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// troubles are how late each cluster answers the manager. The slow one is quick enough for the manager's probe,
// which therefore does not give it up.
var troubles = []struct {
	name  string
	delay time.Duration
}{{"dead", 24 * time.Hour}, {"slow", 2 * time.Second}}

// troubled is a cluster that always has reboots under way, and more that wait.
type troubled struct {
	*site
	ask  func(context.Context) error
	held atomic.Int64
}

// besideTrouble does some work while the troubles last.
func (r *rig) besideTrouble(ctx context.Context, work func() error) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	clusters := make([]*troubled, len(troubles))
	err := each(len(troubles), func(i int) (err error) {
		clusters[i], err = r.buildTroubled(ctx, troubles[i].name)
		return err
	})
	if err != nil {
		return err
	}
	suffered := make(chan error)
	go func() {
		suffered <- each(len(troubles), func(i int) error { return clusters[i].suffer(ctx, troubles[i].delay) })
	}()
	err = work()
	end()
	err = errors.Join(err, <-suffered)
	for _, c := range clusters {
		r.report.Note(float64(c.held.Load()), "requests held up by the %s cluster", c.name)
	}
	return err
}

// buildTroubled returns when every slot is held by a node that is down.
func (r *rig) buildTroubled(ctx context.Context, name string) (*troubled, error) {
	s, err := r.build(ctx, shape{name: name, tapped: true, running: 4, static: 4, slots: 2, behavior: simnode.Behavior{BootTime: endlessBoot}})
	if err != nil {
		return nil, err
	}
	t, err := s.follow(ctx)
	if err != nil {
		return nil, err
	}
	c := &troubled{site: s, ask: s.asker(t, math.MaxInt)}
	if err := c.ask(ctx); err != nil {
		return nil, err
	}
	return c, r.await(ctx, func() (string, error) {
		if len(s.Events(simnode.WentDown)) < s.slots {
			return "nodes of the " + name + " cluster to go down", nil
		}
		return "", nil
	})
}

// suffer delays each request of the manager until the context ends. The nodes come back, so it has cause to ask.
func (c *troubled) suffer(ctx context.Context, delay time.Duration) error {
	defer c.Tap.Intercept(func(call *tap.Call) {
		if c.held.Add(1); pause.For(ctx, delay) != nil {
			call.Drop()
		}
	})()
	c.Configure(bootsIn(quickBoot))
	for pause.For(ctx, time.Second) == nil {
		if err := c.ask(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if c.held.Load() == 0 {
		return fmt.Errorf("the manager asked nothing of the %s cluster, so it was no trouble", c.name)
	}
	return nil
}
