package main

import (
	"context"
	"errors"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/audit"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/figures"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/pause"
)

// countIdleWrites watches the waiting fleet and the calm cluster, which has nothing due, during the rollout of the
// busy one, if there is that. Every write or event that is not for the busy cluster counts.
func (r *rig) countIdleWrites(ctx context.Context, calm, busy *site) error {
	if err := r.awaitLull(ctx, func(audit.Request) bool { return true }); err != nil {
		return err
	}
	r.say("Watching the idle clusters for writes")
	began := time.Now()
	if busy != nil {
		if err := busy.timeRollout(ctx); err != nil {
			return err
		}
	}
	if err := pause.For(ctx, time.Until(began.Add(r.idleFor))); err != nil {
		return err
	}
	ended := time.Now()
	requests, err := r.logs.Between(began, ended)
	if err != nil {
		return err
	}
	requests = requests.Where(func(request audit.Request) bool { return busy == nil || !busy.concerns(request) })
	// The leader's renewals prove that the manager ran, and that the log has its writes.
	if len(requests.Of(audit.Renewal)) == 0 {
		return errors.New("the audit log has no renewal of the manager's Lease, so its silence shows nothing")
	}
	perMinute := func(some audit.Requests) float64 { return float64(len(some)) / ended.Sub(began).Minutes() }
	written := requests.Of(audit.Write, audit.Event, audit.Eviction)
	r.report.Add(figures.IdleWrites, perMinute(written))
	r.report.Note(perMinute(written.Where(calm.concerns)), "idle: of those, with nothing due")
	r.report.Note(perMinute(requests.Of(audit.Renewal)), "idle: renewals of the leader's Lease a minute")
	r.report.Note(perMinute(requests.Of(audit.Read)), "idle: reads a minute")
	r.report.Note(ended.Sub(began).Seconds(), "idle: watched for, s")
	return r.trace(idle, "All requests for the idle clusters.", requests, began)
}
