// Package observe keeps the answers that admission needs and no watch delivers: remote gates, protected pods and
// disruption budgets. It looks only while a reboot waits on them.
package observe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

const (
	// Period is the pause between two looks at a cluster.
	Period = 5 * time.Second
	// maxAge outlasts the slowest look. An older answer counts as none.
	maxAge = time.Minute
	// lookTimeout outlasts the slowest gate.
	lookTimeout = 35 * time.Second
)

// Observer looks at each cluster on a goroutine of its own, so that a slow one delays no other.
type Observer struct {
	Workloads *workload.Clusters
	Gates     *gates.Checker
	// Changed is called after each look in the background. It must be set before the first, and must not block.
	Changed func(cluster client.ObjectKey)

	mutex    sync.Mutex
	clusters map[client.ObjectKey]*entry
}

type entry struct {
	seen         admission.Observations
	began, ended time.Time
	looking      bool
}

// Latest returns what was last seen of a cluster, without waiting.
func (o *Observer) Latest(cluster client.ObjectKey) admission.Observations {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if e := o.clusters[cluster]; e != nil && time.Since(e.began) < maxAge {
		return e.seen
	}
	return admission.Observations{}
}

// Keep starts a look in the background, if one is due.
func (o *Observer) Keep(ctx context.Context, cluster client.ObjectKey, needs admission.Needs) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	maps.DeleteFunc(o.clusters, func(_ client.ObjectKey, e *entry) bool { return !e.looking && time.Since(e.ended) > maxAge })
	if !needs.Any() {
		return
	}
	e := o.entry(cluster)
	if e.looking || (time.Since(e.ended) < Period && covers(e.seen, needs)) {
		return
	}
	e.looking = true
	go func() {
		o.Look(ctrl.LoggerInto(context.Background(), ctrl.LoggerFrom(ctx)), cluster, needs)
		o.mutex.Lock()
		e.looking = false
		o.mutex.Unlock()
		o.Changed(cluster)
	}()
}

// Look observes a cluster now. A start rests on this, never on an answer from before the last reboot ended.
func (o *Observer) Look(ctx context.Context, cluster client.ObjectKey, needs admission.Needs) admission.Observations {
	began := time.Now()
	seen := o.Peek(ctx, cluster, needs)
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if e := o.entry(cluster); began.After(e.began) {
		e.seen, e.began, e.ended = seen, began, time.Now()
	}
	return seen
}

func (o *Observer) entry(cluster client.ObjectKey) *entry {
	if o.clusters == nil {
		o.clusters = map[client.ObjectKey]*entry{}
	}
	if o.clusters[cluster] == nil {
		o.clusters[cluster] = &entry{}
	}
	return o.clusters[cluster]
}

func covers(seen admission.Observations, needs admission.Needs) bool {
	return !slices.ContainsFunc(needs.Policies, func(p *rules.Policy) bool {
		return seen.Policies[p.Name].Version != admission.PolicyVersion(p.RebootPolicy)
	})
}
