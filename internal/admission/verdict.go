package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Outcome is what becomes of a Machine or a request.
type Outcome string

const (
	// Start means that the reboot may begin now.
	Start Outcome = "Start"
	// Wait means that a reboot is wanted and may not begin.
	Wait Outcome = "Wait"
	// Rebooting means that a reboot holds a slot: it is under way, or Failed.
	Rebooting Outcome = "Rebooting"
	// None means that no reboot is wanted.
	None Outcome = "None"
)

// Obstacle says what a reboot waits on. It is zero if nothing is in the way.
type Obstacle struct {
	Reason string
	// Message stays the same while the cause does, so it can be written to any number of Machines.
	Message string
	// Detail changes as other Machines take their turns.
	Detail string
	// Until is when the wait ends, if that is known.
	Until time.Time
	// Provisional means that a gate has yet to be checked for the first time.
	Provisional bool
}

// Blocks reports whether there is an obstacle.
func (o Obstacle) Blocks() bool {
	return o.Reason != ""
}

// Explain returns the message with its detail.
func (o Obstacle) Explain() string {
	if o.Detail == "" {
		return o.Message
	}
	return o.Message + "; " + o.Detail
}

// Verdict is the answer for one Machine. While it is Rebooting, Reason is the phase.
type Verdict struct {
	Machine *clusterv1.Machine
	// Node is nil if it is not known.
	Node    *corev1.Node
	Outcome Outcome
	Obstacle
	// Phase is set once the reboot is confirmed as started, and until it gives up its slot.
	Phase rebootv1.Phase
	// Rules are those that apply to the Machine.
	Rules *rules.Rules
	// Need is what detection has found.
	Need detect.Finding
	// Profile is where it stands with its HostProfiles. The Machines that none concerns share an empty one.
	Profile *converge.Finding
	// InPlace means that they alone ask, and for no reboot.
	InPlace bool
	// Origins are the triggers that ask for a reboot and have no record.
	Origins []stored.Origin
	// Taint means that a pass wants evicted pods to keep away from the Node.
	Taint bool
	// Wanted says what asks for the reboot.
	Wanted string
	// Concerned means that a policy selects the Machine, or a request names it.
	Concerned bool
	// Policies names those that select the Machine.
	Policies []string
	// NotChecked lists the gates that the objects did not allow to be judged.
	NotChecked []string

	member *member
}

// State says whether the Machine needs a reboot, for any trigger.
func (v *Verdict) State() detect.State {
	if (v.Outcome != None && !v.InPlace) || v.Profile.Tainted() != "" {
		return detect.Needed
	}
	return v.Need.State
}

// sumUp fills in the Machine's verdict.
func (m *member) sumUp(v *Verdict) {
	v.member, v.Machine, v.Node, v.Outcome, v.Need = m, m.machine, m.node, None, m.need
	v.Rules, v.Policies, v.NotChecked = m.rules, m.rules.PolicyNames, m.notChecked
	v.Profile, v.InPlace = m.profile, m.needsNoBoot()
	v.Taint = slices.ContainsFunc(m.passes, func(p *Pass) bool { return p.taints(m) })
	for _, r := range m.requests {
		if r.Record == nil && r.Origin.Kind != "" {
			v.Origins = append(v.Origins, r.Origin)
		}
	}
	request := m.leadingRequest()
	switch working := m.working; {
	case working != nil:
		v.Outcome, v.Phase, v.Wanted = Rebooting, working.phase, m.describe(working.MachineReboot, working.origin, m.passBehind(working.origin))
		v.Reason, v.Message = string(v.Phase), "MachineReboot "+working.Name+" is "+string(v.Phase)
	case request != nil && request.Outcome != Rebooting:
		v.Outcome, v.Obstacle, v.Wanted = request.Outcome, request.Obstacle, request.wanted()
	case m.underWay:
		// The grant's record is not among the objects, so the Machine's own condition is all there is.
		if c := meta.FindStatusCondition(m.machine.Status.Conditions, rebootv1.InServiceCondition); c != nil && c.Status == metav1.ConditionFalse {
			v.Phase = rebootv1.Phase(c.Reason)
		}
		v.Outcome, v.Wanted = Rebooting, "A reboot holds a slot for the Machine"
		v.Reason, v.Message = string(cmp.Or(v.Phase, rebootv1.PhasePreparing)), v.Wanted
	}
	v.Concerned = v.Outcome != None || len(m.rules.Policies) > 0 || len(m.records) > 0 || m.profile.Tainted() != ""
}

// leadingRequest returns the request that has come furthest: one that starts, or else the one that got
// past the most checks.
func (m *member) leadingRequest() *Request {
	if len(m.requests) == 0 {
		return nil
	}
	return slices.MaxFunc(m.requests, func(a, b *Request) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), inQueue(b.ticket(), a.ticket()))
	})
}
