package admission

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	defaultMaxFailures = 2

	// A group's usual time is the median of its last few reboots. They age, or one bad night that fitted no
	// window would stop the group for good.
	recentReboots = 5
	recentAge     = 90 * 24 * time.Hour
)

func (g *group) findFailures(cluster *clusterv1.Cluster) {
	for _, p := range g.policies {
		if given := p.Spec.MaxFailures; given != nil && (g.maxFailures == 0 || int(*given) < g.maxFailures) {
			g.maxFailures = int(*given)
		}
	}
	g.maxFailures = cmp.Or(g.maxFailures, defaultMaxFailures)

	all, err := stored.FailuresOf(cluster)
	if err != nil {
		g.invalid = cmp.Or(g.invalid, rules.Unreadable(rules.Source{Name: "Cluster " + cluster.Name}, rebootv1.FailuresAnnotation, err))
	}
	var acknowledged time.Time
	for _, m := range g.members {
		if m.rules.Acknowledged.After(acknowledged) {
			acknowledged = m.rules.Acknowledged
		}
	}
	// People write times to the second, so a failure within the acknowledged second is acknowledged.
	g.failures = slices.DeleteFunc(all[g.String()], func(f stored.Failure) bool { return !f.At.Truncate(time.Second).After(acknowledged) })
}

func (g *group) stopped() bool {
	return len(g.failures) >= g.maxFailures
}

func tooManyFailures(c *cluster, r *Request) string {
	g := r.member.group
	if !g.stopped() {
		return c.fleetStopped()
	}
	machines := make([]string, len(g.failures))
	for i, failure := range g.failures {
		machines[i] = failure.Machine
	}
	where := g.owner.Name
	if g.kind == otherMachines {
		where = "the Cluster"
	}
	return fmt.Sprintf("Reboots in %s have stopped after %d failed in a row (%s); to resume, set the annotation %s on %s to the present time",
		g.owner.Name, len(g.failures), prose.Names(machines), rebootv1.FailuresAcknowledgedAtAnnotation, where)
}

// usualDuration is zero if the group has had no reboot lately.
func (g *group) usualDuration(now time.Time) time.Duration {
	if g.usualTime != nil {
		return *g.usualTime
	}
	var recent []*rebootv1.MachineRebootStatus
	for _, m := range g.members {
		for _, record := range m.records {
			if s := &record.Status; s.DurationSeconds != nil && s.FinishedAt != nil && now.Sub(s.FinishedAt.Time) < recentAge {
				recent = append(recent, s)
			}
		}
	}
	slices.SortFunc(recent, func(a, b *rebootv1.MachineRebootStatus) int {
		return cmp.Or(b.FinishedAt.Compare(a.FinishedAt.Time), cmp.Compare(*b.DurationSeconds, *a.DurationSeconds))
	})
	recent = recent[:min(len(recent), recentReboots)]
	slices.SortFunc(recent, func(a, b *rebootv1.MachineRebootStatus) int {
		return cmp.Compare(*a.DurationSeconds, *b.DurationSeconds)
	})
	g.usualTime = new(time.Duration)
	if len(recent) > 0 {
		*g.usualTime = time.Duration(*recent[len(recent)/2].DurationSeconds) * time.Second
	}
	return *g.usualTime
}
