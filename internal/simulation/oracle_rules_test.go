package simulation

import (
	"fmt"
	"slices"
	"time"
)

// rules are the policy and the Cluster's hold, as plain values.
type rules struct {
	// Opens and Closes are hours of every day.
	Opens, Closes           int
	FrozenFrom, FrozenUntil time.Time
	// Limit is for each group. ClusterLimit is 0 if groups take turns.
	Limit, ClusterLimit   int
	Percent               bool
	Paused, Held, Removed bool
}

// edition is the rules, and the groups' desired sizes, from one version on.
type edition struct {
	rules
	desired map[*group]int
	version int
}

func (o *oracle) noteRules() {
	o.w.version++
	e := edition{rules: o.w.rules, desired: map[*group]int{}, version: o.w.version}
	for _, g := range o.w.groups {
		e.desired[g] = g.desired
	}
	o.editions = append(o.editions, e)
}

// inForce returns the editions that have been since a version.
func (o *oracle) inForce(since int) []edition {
	i := len(o.editions) - 1
	for i > 0 && o.editions[i].version > since {
		i--
	}
	return o.editions[i:]
}

func (o *oracle) atTimes(since int, so func(edition) bool) bool {
	return slices.ContainsFunc(o.inForce(since), so)
}

func (o *oracle) everRemoved() bool {
	return slices.ContainsFunc(o.editions, func(e edition) bool { return e.Removed })
}

// allow reports whether the window is open, and no freeze in force, from one instant through another.
func (r rules) allow(from, through time.Time) bool {
	return r.Removed || (!r.frozen(from, through) && r.open(from) && r.open(through) && from.Day() == through.Day())
}

func (r rules) open(t time.Time) bool {
	return r.Opens <= t.Hour() && t.Hour() < r.Closes
}

func (r rules) frozen(from, through time.Time) bool {
	return from.Before(r.FrozenUntil) && !through.Before(r.FrozenFrom)
}

func (r rules) limit(g *group, desired int) int {
	limit := r.Limit
	switch {
	case r.Removed:
		return 1
	case r.Percent:
		limit = max(1, r.Limit*desired/100)
	}
	if g.name == controlPlane {
		return min(limit, 1)
	}
	return limit
}

func (r rules) sharesCluster() bool {
	return !r.Removed && r.ClusterLimit > 0
}

func (r rules) String() string {
	words := fmt.Sprintf("window %d-%d h, limit %d", r.Opens, r.Closes, r.Limit)
	for _, part := range []struct {
		so    bool
		words string
	}{
		{r.Percent, "%"}, {r.ClusterLimit > 0, fmt.Sprint(", cluster limit ", r.ClusterLimit)},
		{!r.FrozenUntil.IsZero(), ", frozen " + r.FrozenFrom.Format(time.TimeOnly) + "-" + r.FrozenUntil.Format(time.TimeOnly)},
		{r.Paused, ", paused"}, {r.Held, ", held"}, {r.Removed, ", policy removed"},
	} {
		if part.so {
			words += part.words
		}
	}
	return words
}
