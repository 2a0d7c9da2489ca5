package admission

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Check is one check, and what it found. The Obstacle is zero if it passed.
type Check struct {
	Name string
	// Concludes is a reason to wait, on the last of the checks that can give it. That is the one which reads
	// the most, such as "gates" for GateClosed.
	Concludes string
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
	r := cmp.Or(m.leadingRequest(), c.newRequest(m, stored.Origin{}))
	if m.working != nil {
		r = c.requestFor(m, m.working)
	}
	if m.underWay {
		c.setUnderWay(m, false)
	}
	var found []Check
	backOff, shown := Check{Name: "back-off", Obstacle: ptr.Deref(r.backOff, Obstacle{})}, false
	for i, check := range checks {
		made := Check{Name: check.name, Obstacle: check.run(c, r)}
		if lastOf(checks, i) {
			made.Concludes = check.reason
		}
		if found = append(found, made); r.backsOffAfter(checks, i) {
			found, shown = append(found, backOff), true
		}
	}
	if !shown {
		found = append(found, backOff)
	}
	return asDecided(append(found, Check{Name: "budget", Concludes: rebootv1.BudgetExhaustedReason, Obstacle: c.judgeBudget(r)}), r)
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

// Owner returns a Machine's MachineDeployment, MachinePool or control plane, with the annotations that count for it.
func Owner(o Objects, machine *clusterv1.Machine) rules.Source {
	return (&cluster{Objects: o}).newGroup(keyOf(machine)).owner
}
