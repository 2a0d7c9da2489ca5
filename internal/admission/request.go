package admission

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Request is a wish for a reboot that has not started, and the answer to it.
type Request struct {
	Machine *clusterv1.Machine
	// Record is nil for a trigger that has none yet.
	Record *rebootv1.MachineReboot
	// Origin is zero for a person's own record, and for an annotation that cannot be read.
	Origin   stored.Origin
	Progress stored.Progress
	// Policies names those that select the Machine.
	Policies []string
	// Granted means that the Machine holds a slot for it, which is not confirmed yet.
	Granted bool
	// Budgets names the PodDisruptionBudgets that its drain would draw on.
	Budgets []string

	// Outcome is Start or Wait, or Rebooting if another request does the work.
	Outcome Outcome
	Obstacle

	member *member
	// pass is the RollingReboot that wants it, if any.
	pass *Pass
	// damage says which stored state cannot be read.
	damage string
	ease   ease
	// remedy means that it is the remediation of a Machine which a health check has really found unhealthy.
	remedy bool
	// started means that it is past admission, and is only being checked again.
	started bool
}

func (r *Request) settle(obstacle Obstacle) {
	r.Outcome, r.Obstacle = Start, obstacle
	if obstacle.Blocks() {
		r.Outcome = Wait
	}
}

func (r *Request) overrides(o rebootv1.Override) bool {
	return (r.remedy && o != rebootv1.OverrideGates) || (r.Record != nil && r.Record.Overrides(o)) ||
		(r.pass != nil && r.pass.Overrides(o))
}

// UsualDuration is how long the group's reboots have taken lately, or zero.
func (r *Request) UsualDuration(now time.Time) time.Duration {
	return r.member.group.usualDuration(now)
}

// Template is a digest of what a rollout of the Machine's MachineDeployment would change. It is empty for
// other Machines.
func (r *Request) Template() string {
	return r.member.group.template()
}

// followsAnother reports whether the reboot under way has already ended its boot, so that this is a further one.
func (r *Request) followsAnother() bool {
	working := r.member.working()
	return working != nil && r.Record != nil && r.Record.Spec.BootID != "" && working.Spec.BootID != "" && working.Spec.BootID != r.Record.Spec.BootID
}

// rank is higher for a request that is nearer to starting.
func (r *Request) rank() int {
	switch r.Outcome {
	case Rebooting:
		return -1
	case Start:
		return len(rebootv1.WaitReasons())
	default:
		return slices.Index(rebootv1.WaitReasons(), r.Reason)
	}
}

func (r *Request) wanted() string {
	return r.member.describe(r.Record, r.Origin)
}

// queue returns all requests: the easiest to drain first, and among those the longest wait.
func (c *cluster) queue() []*Request {
	queue := make([]*Request, 0, len(c.members))
	for _, m := range c.members {
		m.findRequests(c.now)
		queue = append(queue, m.requests...)
	}
	for _, r := range queue {
		c.lookAhead(r)
	}
	slices.SortFunc(queue, inQueue)
	// A reboot takes a pending profile along, while an update in place would leave the reboot a second drain.
	putFirst(queue, func(r *Request) bool { return r.Origin.Kind != rebootv1.TriggerHostProfile && r.takesProfile() })
	// A power cycle serves the Machine's other requests too, while their reboot would end it with no firmware applied.
	putFirst(queue, func(r *Request) bool { return r.chosenMethod() == rebootv1.MethodMetal3 })
	return queue
}

// putFirst gives each Machine's first place in the queue to a request of one kind, if it has such a one.
func putFirst(queue []*Request, preferred func(*Request) bool) {
	for i, r := range queue {
		if len(r.member.requests) > 1 && preferred(r) {
			first := slices.IndexFunc(queue, func(o *Request) bool { return o.member == r.member })
			if !preferred(queue[first]) {
				queue[first], queue[i] = r, queue[first]
			}
		}
	}
}

// inQueue puts the control plane first among equals: workers would have to stop for it anyway.
func inQueue(a, b *Request) int {
	if order := cmp.Or(cmp.Compare(a.queueEase(), b.queueEase()), a.Progress.QueuedAt.Compare(b.Progress.QueuedAt)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.turn(), b.turn()),
		cmp.Compare(a.place(), b.place()),
		cmp.Compare(a.Machine.Name, b.Machine.Name),
		cmp.Compare(a.name(), b.name()),
		cmp.Compare(a.Origin.Kind, b.Origin.Kind),
	)
}

// queueEase gives way to an order that a person asked for, but not for a node that would hold its slot for days.
func (r *Request) queueEase() ease {
	if r.pass != nil && r.pass.Spec.Order != "" && r.ease != runsProtectedPods {
		return drainsFreely
	}
	return r.ease
}

func (r *Request) place() int {
	if r.pass == nil {
		return 0
	}
	return r.pass.places[r.member]
}

// Kernel is the release that the node runs.
func (r *Request) Kernel() string {
	return prose.Text(r.member.nodeInfo().KernelVersion)
}

func (r *Request) turn() int {
	if r.member.group.kind == controlPlane {
		return 0
	}
	return 1
}

func (r *Request) name() string {
	if r.Record == nil {
		return ""
	}
	return r.Record.Name
}
