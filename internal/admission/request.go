package admission

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Request is a wish for a reboot that has not started, and the answer to it.
type Request struct {
	Machine *clusterv1.Machine
	// Record is nil for a trigger that has none yet.
	Record *rebootv1.MachineReboot
	// Origin is zero for a person's own record, and for an annotation that cannot be read.
	Origin stored.Origin
	// QueuedAt is its place in the queue.
	QueuedAt time.Time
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
	// damage says which stored state cannot be read, and lost names the policies that have stopped covering it.
	damage, lost string
	// own is the first obstacle that ownChecks find, and backOff what its last undo left. Either may be nil.
	own, backOff *Obstacle
	// attempt is set only if it is past admission, and is being checked again.
	attempt    *stored.Attempt
	ease       ease
	overridden overrides
	// gaveUp and fellBack are as in its progress.
	gaveUp, fellBack bool
	// remedy means that it is the remediation of a Machine which a health check has really found unhealthy.
	remedy bool
}

// overrides are the restrictions that a request sets aside.
type overrides struct {
	rules.Exemption
	budget, gates bool
}

// Progress returns what the record has stored, with the request's place in the queue.
func (r *Request) Progress() stored.Progress {
	var progress stored.Progress
	if r.Record != nil {
		// A damaged one keeps the request waiting.
		progress, _ = stored.ProgressOf(r.Record)
	}
	progress.QueuedAt = r.QueuedAt
	return progress
}

func (r *Request) started() bool {
	return r.attempt != nil
}

func (r *Request) settle(obstacle Obstacle) {
	r.Outcome, r.Obstacle = Start, obstacle
	if obstacle.Blocks() {
		r.Outcome = Wait
	}
}

func (r *Request) readOverrides() {
	given := func(o rebootv1.Override) bool {
		return (r.Record != nil && r.Record.Overrides(o)) || (r.pass != nil && r.pass.Overrides(o))
	}
	r.overridden = overrides{
		Exemption: rules.Exemption{Window: r.remedy || given(rebootv1.OverrideWindow), Freeze: r.remedy || given(rebootv1.OverrideFreeze)},
		budget:    r.remedy || given(rebootv1.OverrideBudget), gates: given(rebootv1.OverrideGates),
	}
}

// UsualDuration is how long the group's reboots have taken lately, or zero.
func (r *Request) UsualDuration() time.Duration {
	return r.member.group.usual
}

// Template is a digest of what a rollout of the Machine's MachineDeployment would change. It is empty for
// other Machines.
func (r *Request) Template() string {
	return r.member.group.template()
}

// followsAnother reports whether the reboot under way has already ended its boot, so that this is a further one.
func (r *Request) followsAnother() bool {
	working := r.member.working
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
	return r.member.describe(r.Record, r.Origin, r.pass)
}

// Kernel is the release that the node runs.
func (r *Request) Kernel() string {
	return prose.Text(r.member.nodeInfo().KernelVersion)
}
