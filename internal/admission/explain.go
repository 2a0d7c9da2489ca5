package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Check is one check, and what it found. The Obstacle is zero if it passed.
type Check struct {
	Name string
	Obstacle
}

// Explain makes every check for a Machine, where Decide stops at the first that fails. It judges the request that
// has come furthest or, if there is none, one made now. It returns nil if there is no such Machine.
func Explain(o Objects, machine string, now time.Time) []Check {
	c := Decide(o, now).cluster
	m := c.member(machine)
	if m == nil {
		return nil
	}
	r := cmp.Or(m.leadingRequest(), m.newRequest(stored.Origin{}))
	if working := m.working(); working != nil {
		r = m.requestFor(working, now)
	}
	if m.underWay {
		c.setUnderWay(m, false)
	}
	var found []Check
	backOff := c.backOff(r)
	for i, check := range checks {
		if found = append(found, Check{check.name, check.run(c, r)}); lastOf(i, backOff.Reason) {
			found, backOff = append(found, Check{"back-off", backOff}), Obstacle{}
		}
	}
	if !slices.ContainsFunc(found, func(k Check) bool { return k.Name == "back-off" }) {
		found = append(found, Check{"back-off", backOff})
	}
	return asDecided(append(found, Check{"budget", c.judgeBudget(r)}), r)
}

// asDecided lets the request's own answer stand. The checks have seen the starts that came after it in the queue too.
func asDecided(found []Check, r *Request) []Check {
	for i := range found {
		switch {
		case r.Outcome != Start && r.Outcome != Wait:
			return found
		case r.Outcome == Wait && found[i].Reason == r.Reason:
			found[i].Obstacle = r.Obstacle
			return found
		}
		found[i].Obstacle = Obstacle{}
	}
	return found
}
