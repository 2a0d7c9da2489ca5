package admission

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Clearance says whether a reboot that has started may go on towards the point of no return.
type Clearance struct {
	// Obstacle is what stops it. It is a window or a freeze only if nothing else does.
	Obstacle Obstacle
	// OpenUntil is when its window closes or a freeze begins. It is zero if neither ever happens.
	OpenUntil time.Time
	// Withdrawn means that the trigger behind it has stopped asking.
	Withdrawn bool
	// Policies names those that select the Machine.
	Policies []string
	Settings rules.Settings
	// Method is the one to use now, and Fallback means that another may follow it.
	Method   rebootv1.MethodType
	Fallback bool
	// Urgent means that a package manager at work is no bar.
	Urgent bool
	// PodGates are those that the request has not set aside.
	PodGates []rules.PodGate
	// Remedy means that it is the remediation of a Machine which a health check has found unhealthy.
	Remedy bool
	// RolloutTakes means that a rollout has begun which will replace the Machine.
	RolloutTakes bool
	// Group names the Machine's group in stored state, and GroupStopped means that it has reached maxFailures.
	Group        string
	GroupStopped bool
	// Autoscaled means that the cluster autoscaler manages the group.
	Autoscaled bool
	// Profile is where the Machine stands with its HostProfiles, and TakesProfile means that a reboot is to take
	// their pending change along.
	Profile      converge.Finding
	TakesProfile bool
}

// Recheck makes the checks that last beyond a start. The objects need hold only the record's Machine, what
// is above it, its RollingReboot, its Node and, for a control-plane Machine, the other such Machines and their Nodes.
func Recheck(o Objects, record *rebootv1.MachineReboot, now time.Time) Clearance {
	c := newCluster(o, now)
	m := c.member(record.Spec.MachineName)
	if m == nil {
		return Clearance{Obstacle: Obstacle{Reason: rebootv1.MachineNotReadyReason, Message: "The Machine does not exist"}}
	}
	own := readRecord(record)
	r := c.requestFor(m, &own)
	r.attempt = new(r.Progress().Attempt)
	_, autoscaled := m.group.owner.Annotations[clusterv1.AutoscalerMaxSizeAnnotation]
	clearance := Clearance{
		Withdrawn: m.withdrawn(&own), Policies: m.rules.PolicyNames, Settings: m.rules.Settings,
		PodGates: r.podGates(), Remedy: r.remedy, RolloutTakes: m.rolloutTakes(r.attempt.Template),
		Group: m.group.String(), GroupStopped: m.group.stopped != "", Autoscaled: autoscaled,
		Method: r.method(), Fallback: r.hasFallback() && r.method() != rebootv1.MethodMetal3,
		Urgent: r.remedy || r.overridden.gates, Profile: m.profileFinding(), TakesProfile: r.takesProfile(),
	}
	for _, check := range checks {
		if !check.lasting {
			continue
		}
		if clearance.Obstacle = check.run(c, r); clearance.Obstacle.Blocks() {
			return clearance
		}
	}
	if opening := c.opening(r); opening.Reason != "" {
		clearance.Obstacle = Obstacle{Reason: opening.Reason, Message: opening.Message, Until: opening.Until}
	} else {
		clearance.OpenUntil = opening.Until
	}
	return clearance
}
