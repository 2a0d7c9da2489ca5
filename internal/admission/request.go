package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Request is a wish for a reboot that has not started, and the answer to it.
type Request struct {
	Machine *clusterv1.Machine
	// Record is nil for a trigger that has none yet.
	Record *rebootv1.MachineReboot
	// Trigger is set in that case, unless its annotation cannot be read.
	Trigger  rules.Trigger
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
	return (r.remedy && o != rebootv1.OverrideGates) || (r.Record != nil && r.Record.Overrides(o))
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
	switch {
	case r.Record != nil:
		return describe(r.Record)
	case r.Trigger.At.IsZero():
		return "An annotation may ask for a reboot"
	}
	return describeTrigger(r.Trigger.At)
}

func describe(record *rebootv1.MachineReboot) string {
	if at, ok := stored.TriggerOf(record); ok {
		return describeTrigger(at)
	}
	return prose.Because("Requested by MachineReboot "+record.Name, record.Spec.Reason)
}

func describeTrigger(at time.Time) string {
	return "Requested at " + prose.Time(at) + " by the annotation " + rebootv1.RequestedAtAnnotation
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
	return queue
}

// inQueue puts the control plane first among equals: workers would have to stop for it anyway.
func inQueue(a, b *Request) int {
	if order := cmp.Or(cmp.Compare(a.ease, b.ease), a.Progress.QueuedAt.Compare(b.Progress.QueuedAt)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.turn(), b.turn()),
		cmp.Compare(a.Machine.Name, b.Machine.Name),
		cmp.Compare(a.name(), b.name()),
	)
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

func (m *member) findRequests(now time.Time) {
	var recorded time.Time
	for _, record := range m.records {
		phase := record.Phase()
		if at, ok := stored.TriggerOf(record); ok && !phase.Finished() && at.After(recorded) {
			recorded = at
		}
		if phase == rebootv1.PhasePending && m.stillWants(record) {
			m.requests = append(m.requests, m.requestFor(record, now))
		}
	}

	switch trigger := m.rules.Trigger; {
	case trigger.At.After(recorded) && m.due(trigger.At):
		r := m.newRequest()
		r.Trigger, r.Progress.QueuedAt = trigger, trigger.At
		r.damage = m.lastBootDamage()
		m.requests = append(m.requests, r)
	case m.rules.TriggerUnreadable && len(m.requests) == 0:
		m.requests = append(m.requests, m.newRequest())
	}
}

func (m *member) newRequest() *Request {
	return &Request{Machine: m.machine, Policies: m.rules.PolicyNames, member: m}
}

func (m *member) requestFor(record *rebootv1.MachineReboot, now time.Time) *Request {
	r := m.newRequest()
	r.Record, r.Granted = record, marks.GrantedTo(m.machine, record.Name) && m.working() == nil
	r.remedy = stored.ForRemediation(record) && health.AwaitsExternalRemediation(m.machine)
	var err error
	if r.Progress, err = stored.ProgressOf(record); err != nil {
		r.damage = "MachineReboot " + record.Name + " cannot go on, so cancel it and ask again: " + prose.Text(err.Error())
	} else if _, triggered := stored.TriggerOf(record); triggered {
		r.damage = m.lastBootDamage()
	}
	for _, since := range []time.Time{record.CreationTimestamp.Time, now} {
		if r.Progress.QueuedAt.IsZero() {
			r.Progress.QueuedAt = since
		}
	}
	return r
}

func (m *member) stillWants(record *rebootv1.MachineReboot) bool {
	current := m.nodeInfo().BootID
	ended := current != "" && record.Spec.BootID != "" && current != record.Spec.BootID
	return !ended && !record.CancelRequested() && !m.withdrawn(record)
}

// withdrawn reports whether the trigger behind a record has stopped asking for it.
func (m *member) withdrawn(record *rebootv1.MachineReboot) bool {
	if stored.ForRemediation(record) {
		return !health.AwaitsExternalRemediation(m.machine)
	}
	at, ok := stored.TriggerOf(record)
	if !ok {
		return false
	}
	if last, err := stored.LastBootOf(m.machine); err == nil && last.Answers(at) {
		return true
	}
	return m.rules.Trigger.At.Before(at) && !m.rules.TriggerUnreadable && m.group.invalid == ""
}

func (m *member) due(trigger time.Time) bool {
	return m.hasNode() && m.machine.DeletionTimestamp.IsZero() && Due(m.machine, m.node, trigger)
}

func (m *member) lastBootDamage() string {
	if _, err := stored.LastBootOf(m.machine); err != nil {
		return "The Machine's past is unknown until its damaged annotation is removed: " + prose.Text(err.Error())
	}
	return ""
}

// Due reports whether a trigger asks for a Machine's reboot: its Node has not joined or been rebooted since,
// and nobody has cancelled it. Without the Node, the Machine's own age stands in.
func Due(machine *clusterv1.Machine, node *corev1.Node, trigger time.Time) bool {
	joined := machine.CreationTimestamp
	if node != nil && !node.CreationTimestamp.IsZero() {
		joined = node.CreationTimestamp
	}
	// A damaged annotation answers nothing. The request then waits as invalid.
	last, _ := stored.LastBootOf(machine)
	return !joined.After(trigger) && !last.Answers(trigger)
}
