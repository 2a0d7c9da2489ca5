package stored

import (
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Pass is what a RollingReboot needs, beside its phase, to carry on. Which Machines are done is not here: each
// Machine knows that itself.
type Pass struct {
	QueuedAt  time.Time `json:"queuedAt,omitzero"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Policies are all that have covered its Machines while it waited. After that its records remember them.
	Policies []string `json:"policies,omitempty"`
	// Failures names the Machines that have failed, even if they have since recovered or gone.
	Failures []string `json:"failures,omitempty"`
	// SoakFrom is since when all canaries have been done and healthy, and Soaked means that the rest may go.
	SoakFrom time.Time `json:"soakFrom,omitzero"`
	Soaked   bool      `json:"soaked,omitempty"`
	// Ending is written before anything is undone. It is the phase that follows, and Cause says why.
	Ending rebootv1.RollingPhase `json:"ending,omitempty"`
	Cause  Cause                 `json:"cause,omitzero"`
	// Counts are written with FinishedAt, since Machines and records change after it.
	FinishedAt time.Time               `json:"finishedAt,omitzero"`
	Counts     *rebootv1.RollingCounts `json:"counts,omitempty"`
}

// PassOf reads a RollingReboot's state.
func PassOf(r *rebootv1.RollingReboot) (Pass, error) {
	return read[Pass](r.Annotations, rebootv1.PassAnnotation)
}

// WriteTo stores it in a RollingReboot.
func (p Pass) WriteTo(r *rebootv1.RollingReboot) {
	write(&r.ObjectMeta, rebootv1.PassAnnotation, p)
}

// Remember adds policies to those that have covered the pass's Machines.
func (p *Pass) Remember(policies []string) {
	p.Policies = union(p.Policies, policies)
}
