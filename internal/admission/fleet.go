package admission

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Tally is one cluster's part in the fleet.
type Tally struct {
	// Unavailable includes those under way.
	UnderWay, Unavailable int
	// KuredOnly are those of UnderWay that hold kured's lock, and no slot of ours.
	KuredOnly int
	// Failures is the sum of its groups' failures in a row.
	Failures int
	// Wants means that it starts a reboot. The fleet needs this from a decision made without it.
	Wants bool
	// LastStart is when it was last given a slot.
	LastStart time.Time
}

// FleetLimits are the manager's limits on all its clusters together. Zero means no limit.
type FleetLimits struct {
	MaxUnavailable, MaxFailures int
}

// Fleet is what the other clusters leave to one.
type Fleet struct {
	FleetLimits
	// UnderWay and Unavailable are the sums over the other clusters.
	UnderWay, Unavailable int
	// Share is how many Machines this cluster may have unavailable, so that others get their turn.
	Share int
	// Failures is the sum over all clusters. Failing names those that have any, and Busy the others with
	// Machines unavailable.
	Failures      int
	Failing, Busy []string
}

// FleetFor shares out the free slots, one by one, each to the cluster that wants one and has the fewest, and
// then to the one that has waited longest. The tallies must include the cluster's own.
func FleetFor(cluster string, tallies map[string]Tally, limits FleetLimits) *Fleet {
	type claimant struct {
		name string
		Tally
	}
	own := tallies[cluster]
	f := &Fleet{FleetLimits: limits, Share: own.Unavailable}
	var claimants []*claimant
	for name, t := range tallies {
		if f.Failures += t.Failures; t.Failures > 0 {
			f.Failing = append(f.Failing, name)
		}
		if t.Wants || name == cluster {
			claimants = append(claimants, &claimant{name, t})
		}
		if name != cluster && t.Unavailable > 0 {
			f.UnderWay, f.Unavailable, f.Busy = f.UnderWay+t.UnderWay, f.Unavailable+t.Unavailable, append(f.Busy, nameFor(cluster, name))
		}
	}

	for free := limits.MaxUnavailable - f.Unavailable - own.Unavailable; free > 0; free-- {
		next := slices.MinFunc(claimants, func(a, b *claimant) int {
			return cmp.Or(cmp.Compare(a.UnderWay, b.UnderWay), a.LastStart.Compare(b.LastStart), cmp.Compare(a.name, b.name))
		})
		if next.UnderWay++; next.name == cluster {
			f.Share++
		}
	}
	return f
}

// nameFor keeps one namespace's messages from showing which of another's Clusters are unwell.
func nameFor(reader, cluster string) string {
	if path.Dir(reader) != path.Dir(cluster) {
		return "other namespaces"
	}
	return cluster
}

func (c *cluster) tally() Tally {
	t := Tally{UnderWay: c.all.busy, Unavailable: c.unavailable, LastStart: c.lastStart}
	for _, m := range c.busy {
		if !m.underWay {
			t.KuredOnly++
		}
	}
	for _, g := range c.groups {
		t.Failures += len(g.failures)
	}
	return t
}

// judgeFleet holds a grant that is already written to the limit, but not to the share, which is only for fairness.
func (c *cluster) judgeFleet(r *Request) Obstacle {
	f := c.Fleet
	if f == nil || f.MaxUnavailable == 0 {
		return Obstacle{}
	}
	withinShare := r.Granted || !r.member.healthy() || c.unavailable < f.Share
	if withinShare && withinLimit(r.member, f.UnderWay+c.all.busy, f.Unavailable+c.unavailable, f.MaxUnavailable) {
		return Obstacle{}
	}
	if !c.worded.fleet.Blocks() {
		c.worded.fleet = c.wordFullFleet()
	}
	return c.worded.fleet
}

func (c *cluster) wordFullFleet() Obstacle {
	f := c.Fleet
	obstacle := c.waitForOthers(fmt.Sprintf("No slot of the fleet is free for this cluster: the manager's --fleet-max-unavailable is %d", f.MaxUnavailable))
	if len(f.Busy) > 0 && obstacle.Detail == "" {
		obstacle.Detail = "Machines are unavailable in " + prose.Names(f.Busy)
	}
	return obstacle
}

// stopped is a message, empty unless the fleet, which may be nil, has had too many failures.
func (f *Fleet) stopped() string {
	if f == nil || f.MaxFailures == 0 || f.Failures < f.MaxFailures {
		return ""
	}
	return fmt.Sprintf("The fleet has reached the manager's --fleet-max-failures of %d; to resume, set the annotation %s to the present time on the Clusters with failures: %s",
		f.MaxFailures, rebootv1.FailuresAcknowledgedAtAnnotation, prose.Names(f.Failing))
}
