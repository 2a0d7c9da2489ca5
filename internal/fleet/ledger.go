// Package fleet adds up the clusters that one manager looks after, for its limits on all of them together.
package fleet

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/observe"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// maxAge is how long a cluster's tally is used before it is counted again. On the leader every change to a
// cluster renews it sooner.
const maxAge = 10 * time.Second

// recountTimeout only ever ends a wait for a cache that is still filling. That cluster is then counted by its Machines
// alone, and delays no other.
const recountTimeout = 100 * time.Millisecond

// Ledger remembers tallies, to spare each pass a count of the whole fleet. All of it can be counted again.
type Ledger struct {
	Limits admission.FleetLimits
	// Cached reads from the manager's cache.
	Cached   snapshot.Reader
	Observer *observe.Observer
	// Changed is called for each cluster that a change in another may concern. It must not block.
	Changed func(cluster client.ObjectKey)

	mutex   sync.Mutex
	entries map[client.ObjectKey]entry
}

type entry struct {
	admission.Tally
	at time.Time
}

// For returns what the fleet leaves to a cluster, or nil if there are no limits. Machines that an uncached read
// has shown to hold slots are counted even if the cache has yet to see them.
func (l *Ledger) For(ctx context.Context, objects admission.Objects, granted []clusterv1.Machine) (*admission.Fleet, error) {
	return l.share(ctx, objects, granted, l.count)
}

// Peek is For with objects that are not all stored, and so must not be remembered.
func (l *Ledger) Peek(ctx context.Context, objects admission.Objects) (*admission.Fleet, error) {
	return l.share(ctx, objects, nil, tallyOf)
}

// Stopped reports whether the fleet has reached its limit on failures.
func (l *Ledger) Stopped(ctx context.Context) (bool, error) {
	if l.Limits.MaxFailures == 0 {
		return false, nil
	}
	tallies, err := l.others(ctx, client.ObjectKey{})
	failures := 0
	for _, tally := range tallies {
		failures += tally.Failures
	}
	return failures >= l.Limits.MaxFailures, err
}

func tallyOf(objects admission.Objects) admission.Tally {
	objects.Fleet = nil
	return admission.Decide(objects, time.Now()).Tally
}

func (l *Ledger) share(ctx context.Context, objects admission.Objects, granted []clusterv1.Machine, count func(admission.Objects) admission.Tally) (*admission.Fleet, error) {
	if l.Limits == (admission.FleetLimits{}) || !l.Cached.Workloads.Ours(objects.Cluster) {
		return nil, nil
	}
	own := client.ObjectKeyFromObject(objects.Cluster)
	tallies, err := l.others(ctx, own)
	if err != nil {
		return nil, err
	}
	tallies[own.String()] = count(objects)

	slots := map[string]int{}
	for i := range granted {
		slots[workload.ClusterKey(&granted[i]).String()]++
	}
	for name, tally := range tallies {
		unseen := max(0, slots[name]-(tally.UnderWay-tally.KuredOnly))
		tally.UnderWay, tally.Unavailable = tally.UnderWay+unseen, tally.Unavailable+unseen
		tallies[name] = tally
	}
	return admission.FleetFor(own.String(), tallies, l.Limits), nil
}

func (l *Ledger) others(ctx context.Context, own client.ObjectKey) (map[string]admission.Tally, error) {
	var clusters clusterv1.ClusterList
	if err := l.Cached.Rules.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the fleet's Clusters: %w", err)
	}
	tallies := make(map[string]admission.Tally, len(clusters.Items))
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		key := client.ObjectKeyFromObject(cluster)
		// The Machines of a cluster that is being torn down are no loss to the fleet.
		if key == own || !l.Cached.Workloads.Ours(cluster) || !cluster.DeletionTimestamp.IsZero() {
			continue
		}
		tally, known := l.recall(key)
		if !known {
			ctx, cancel := context.WithTimeout(ctx, recountTimeout)
			objects, err := l.Cached.Cluster(ctx, cluster)
			cancel()
			if err != nil {
				return nil, err
			}
			objects.Observed = l.Observer.Latest(key)
			tally = l.count(objects)
		}
		tallies[key.String()] = tally
	}
	return tallies, nil
}

func (l *Ledger) recall(cluster client.ObjectKey) (admission.Tally, bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	e := l.entries[cluster]
	return e.Tally, time.Since(e.at) < maxAge
}

// count tallies a cluster and, if that has changed, wakes the others that want a slot.
func (l *Ledger) count(objects admission.Objects) admission.Tally {
	now, key, tally := time.Now(), client.ObjectKeyFromObject(objects.Cluster), tallyOf(objects)

	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.entries == nil {
		l.entries = map[client.ObjectKey]entry{}
	}
	if l.entries[key].Tally != tally {
		maps.DeleteFunc(l.entries, func(_ client.ObjectKey, e entry) bool { return now.Sub(e.at) > time.Hour })
		for other, e := range l.entries {
			if other != key && e.Wants {
				l.Changed(other)
			}
		}
	}
	l.entries[key] = entry{Tally: tally, at: now}
	return tally
}
