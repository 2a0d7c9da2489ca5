package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/audit"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

const (
	// live is Cluster API's watch filter. Its controllers leave alone whatever lacks the label.
	live = "live"
	// patience only bounds a failure.
	patience = 15 * time.Minute
	// lull is how long the manager must write nothing to count as done. It may rest for a second and then hold a
	// status back for another, and Cluster API may take a second over its turn.
	lull = 4 * time.Second
	// gap is longer than the manager rests between two batches of writes.
	gap  = 1500 * time.Millisecond
	tick = 250 * time.Millisecond
)

// rig is a lab with its manager, and the clusters that are being checked.
type rig struct {
	*bench
	lab        *lab.Lab
	management client.Client
	logs       audit.Logs

	mu    sync.Mutex
	sites []*site
}

// onLab fails if a promise was broken in any cluster, or a program has died.
func (b *bench) onLab(ctx context.Context, measure func(*rig, context.Context) error) error {
	b.say("Starting a lab")
	options := lab.Options{
		Audit: true, BuildEtcd: true, ClusterAPIFlags: []string{"--watch-filter=" + live},
		// The lab leaves out this one of the shipped flags.
		ManagerFlags: append([]string{"--leader-elect"}, b.managerFlags...),
	}
	if b.unthrottled {
		options.ClusterAPIFlags = append(options.ClusterAPIFlags, lab.Unthrottled)
	}
	l, err := lab.Start(ctx, options)
	if err != nil {
		return err
	}
	defer l.Stop()
	r := &rig{bench: b, lab: l, management: l.Management.Client}
	r.logs.Add(audit.Management, l.Management.AuditLog)

	err = errors.Join(measure(r, ctx), l.Err())
	b.say("Judging the promises")
	err = errors.Join(err, each(len(r.sites), func(i int) error { return r.sites[i].judge(ctx) }))
	if err != nil && ctx.Err() == nil {
		l.KeepLogs()
		b.say("The lab's logs are in %s", l.Dir)
	}
	return err
}

// each runs so many jobs at once.
func each(count int, job func(i int) error) error {
	var running sync.WaitGroup
	errs := make([]error, count)
	for i := range errs {
		running.Go(func() { errs[i] = job(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// await polls until nothing is missing, and gives up at once if one of the lab's programs has died.
func (r *rig) await(ctx context.Context, missing func() (string, error)) error {
	return r.awaitEvery(ctx, tick, missing)
}

func (r *rig) awaitEvery(ctx context.Context, interval time.Duration, missing func() (string, error)) error {
	var last string
	err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (done bool, err error) {
		last, err = missing()
		return last == "", errors.Join(err, r.lab.Err())
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", last, err)
	}
	return nil
}

// awaitLull waits until the manager has stopped writing, going by the requests that count.
func (r *rig) awaitLull(ctx context.Context, counts func(audit.Request) bool) error {
	began := time.Now()
	return r.await(ctx, func() (string, error) {
		recent, err := r.logs.Between(time.Now().Add(-lull), time.Now())
		if time.Since(began) < lull || len(recent.Of(audit.Write, audit.Event, audit.Eviction).Where(counts)) > 0 {
			return "the manager to stop writing", err
		}
		return "", err
	})
}

// trace saves a list of requests, if that was asked for.
func (r *rig) trace(name, heading string, requests audit.Requests, from time.Time) error {
	if r.traces == "" {
		return nil
	}
	text := bytes.NewBufferString(heading + "\n")
	return errors.Join(requests.Print(text, from), write(r.traces, name+".txt", text.Bytes()))
}

func write(dir, name string, content []byte) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), content, 0o600)
}
