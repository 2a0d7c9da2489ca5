package admission

import (
	"cmp"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// queue returns all requests: the easiest to drain first, and among those the longest wait.
func (c *cluster) queue() []*Request {
	tickets := make([]ticket, 0, len(c.members))
	several := false
	for _, m := range c.members {
		several = several || len(m.requests) > 1
		for _, r := range m.requests {
			c.lookAhead(r)
			tickets = append(tickets, r.ticket())
		}
	}
	slices.SortFunc(tickets, inQueue)
	queue := make([]*Request, len(tickets))
	for i, t := range tickets {
		queue[i] = t.request
	}
	if several {
		// A reboot takes a pending profile along, while an update in place would leave the reboot a second drain.
		putFirst(queue, func(r *Request) bool { return r.Origin.Kind != rebootv1.TriggerHostProfile && r.takesProfile() })
		// A power cycle serves the Machine's other requests too, while their reboot would end it with no firmware applied.
		putFirst(queue, func(r *Request) bool { return r.chosenMethod() == rebootv1.MethodMetal3 })
	}
	return queue
}

// putFirst gives each Machine's first place in the queue to a request of one kind, if it has such a one.
func putFirst(queue []*Request, preferred func(*Request) bool) {
	firsts := map[*member]int{}
	for i, r := range queue {
		switch first, seen := firsts[r.member]; {
		case len(r.member.requests) == 1:
		case !seen:
			firsts[r.member] = i
		case preferred(r) && !preferred(queue[first]):
			queue[first], queue[i] = r, queue[first]
		}
	}
}

// ticket is all that a request's place depends on, so that sorting need not look at the request.
type ticket struct {
	request *Request
	// seconds and nanoseconds are the time at which it was queued.
	seconds     int64
	nanoseconds int32
	ease        ease
	// turn puts the control plane first among equals: workers would have to stop for it anyway.
	turn int8
	// place is the Machine's in the order of its pass, and index by its name.
	place, index int32
}

func (r *Request) ticket() ticket {
	t := ticket{request: r, ease: r.ease, seconds: r.QueuedAt.Unix(), nanoseconds: int32(r.QueuedAt.Nanosecond()), index: int32(r.member.index)}
	if r.member.group.kind != controlPlane {
		t.turn = 1
	}
	if r.pass != nil && r.pass.places != nil {
		t.place = r.pass.places[r.member.index]
	}
	// Ease gives way to an order that a person asked for, but not for a node that would hold its slot for days.
	if r.pass != nil && r.pass.Spec.Order != "" && r.ease != runsProtectedPods {
		t.ease = drainsFreely
	}
	return t
}

func inQueue(a, b ticket) int {
	switch {
	case a.ease != b.ease:
		return cmp.Compare(a.ease, b.ease)
	case a.seconds != b.seconds:
		return cmp.Compare(a.seconds, b.seconds)
	case a.nanoseconds != b.nanoseconds:
		return cmp.Compare(a.nanoseconds, b.nanoseconds)
	case a.turn != b.turn || a.place != b.place || a.index != b.index:
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.place, b.place), cmp.Compare(a.index, b.index))
	}
	return cmp.Or(cmp.Compare(a.request.name(), b.request.name()), cmp.Compare(a.request.Origin.Kind, b.request.Origin.Kind))
}

func (r *Request) name() string {
	if r.Record == nil {
		return ""
	}
	return r.Record.Name
}
