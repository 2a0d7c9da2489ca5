package admission

import (
	"slices"
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Clearance says whether a reboot that has started may go on towards the point of no return.
type Clearance struct {
	// Obstacle is what stops it.
	Obstacle Obstacle
	// OpenUntil is when its window closes or a freeze begins. It is zero if neither ever happens.
	OpenUntil time.Time
	// Withdrawn means that the trigger behind it has stopped asking.
	Withdrawn bool
	// Policies names those that select the Machine.
	Policies []string
	Settings rules.Settings
}

// Recheck makes the checks that last beyond a start. The objects need hold only the record's Machine, what
// is above it, its Node and, for a control-plane Machine, the other such Machines and their Nodes.
func Recheck(o Objects, record *rebootv1.MachineReboot, now time.Time) Clearance {
	c := newCluster(o, now)
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.machine.Name == record.Spec.MachineName })
	if i < 0 {
		return Clearance{Obstacle: Obstacle{Reason: rebootv1.MachineNotReadyReason, Message: "The Machine does not exist"}}
	}
	m := c.members[i]
	r := m.requestFor(record, now)
	clearance := Clearance{Withdrawn: m.withdrawn(record), Policies: m.rules.PolicyNames, Settings: m.rules.Settings}
	for _, check := range checks {
		if !check.lasting {
			continue
		}
		if clearance.Obstacle = check.run(c, r); clearance.Obstacle.Blocks() {
			return clearance
		}
	}
	clearance.OpenUntil = r.opening().Until
	return clearance
}
