package admission

import (
	"cmp"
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
	found := make([]Check, 0, len(checks)+2)
	for _, check := range checks {
		found = append(found, Check{check.name, check.run(c, r)})
	}
	return append(found, Check{"back-off", c.backOff(r)}, Check{"budget", c.judgeBudget(r)})
}
