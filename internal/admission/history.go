package admission

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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

func (c *cluster) readFailures() {
	var err error
	if c.failures, err = stored.FailuresOf(c.Cluster); err != nil {
		c.failuresDamage = rules.Unreadable(rules.Source{Name: "Cluster " + c.Cluster.Name}, rebootv1.FailuresAnnotation, err)
	}
}

// findFailures drops those that are acknowledged, and stops the group if too many are left.
func (g *group) findFailures() {
	// People write times to the second, so a failure within the acknowledged second is acknowledged.
	g.failures = slices.DeleteFunc(g.failures, func(f stored.Failure) bool { return !f.At.Truncate(time.Second).After(g.acknowledged) })
	if len(g.failures) < g.maxFailures() {
		return
	}
	machines := make([]string, len(g.failures))
	for i, failure := range g.failures {
		machines[i] = failure.Machine
	}
	where := g.owner.Name
	if g.kind == otherMachines {
		where = "the Cluster"
	}
	g.stopped = fmt.Sprintf("Reboots in %s have stopped after %d failed in a row (%s); to resume, set the annotation %s on %s to the present time",
		g.owner.Name, len(g.failures), prose.Names(machines), rebootv1.FailuresAcknowledgedAtAnnotation, where)
}

func (g *group) maxFailures() int {
	least := 0
	for _, p := range g.policies {
		if given := p.Spec.MaxFailures; given != nil && (least == 0 || int(*given) < least) {
			least = int(*given)
		}
	}
	return cmp.Or(least, defaultMaxFailures)
}

func tooManyFailures(c *cluster, r *Request) string {
	return cmp.Or(r.member.group.stopped, c.stopped)
}

// noteDuration keeps a reboot that went well, if it is among the group's last few.
func (g *group) noteDuration(s *rebootv1.MachineRebootStatus, now time.Time) {
	if s.DurationSeconds == nil || s.FinishedAt == nil || now.Sub(s.FinishedAt.Time) >= recentAge {
		return
	}
	i, _ := slices.BinarySearchFunc(g.recent, s, func(a, b *rebootv1.MachineRebootStatus) int {
		return cmp.Or(b.FinishedAt.Compare(a.FinishedAt.Time), cmp.Compare(*b.DurationSeconds, *a.DurationSeconds))
	})
	g.recent = slices.Insert(g.recent, i, s)
	g.recent = g.recent[:min(len(g.recent), recentReboots)]
}

// usualDuration is zero if the group has had no reboot lately.
func (g *group) usualDuration() time.Duration {
	if len(g.recent) == 0 {
		return 0
	}
	seconds := make([]int32, len(g.recent))
	for i, s := range g.recent {
		seconds[i] = *s.DurationSeconds
	}
	slices.Sort(seconds)
	return time.Duration(seconds[len(seconds)/2]) * time.Second
}
