package admission

import (
	"cmp"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func (c *cluster) assessProfiles(m *member, book *converge.Book) converge.Finding {
	return converge.Assess(converge.Subject{
		Machine: m.machine, Node: m.node, Rules: m.rules, Book: book, Now: c.now,
		Halted: cmp.Or(Paused(c.Cluster, m.machine), m.rules.Paused, m.held(), m.rules.Invalid, m.group.invalid),
	})
}

// Action is Restart or Drain for a request that applies a HostProfile and ends no boot. For all others it is empty.
func (r *Request) Action() rebootv1.HostAction {
	if action, _ := r.member.profile.Asks(); r.Origin.Kind == rebootv1.TriggerHostProfile && action != rebootv1.HostReboot {
		return action
	}
	return ""
}

func (r *Request) skipsDrain() bool {
	return r.member.rules.Settings.SkipDrain || r.Action() == rebootv1.HostRestart
}

// takesProfile reports whether a reboot takes a pending change along. What a person has set aside for the reboot,
// they have not for that.
func (r *Request) takesProfile() bool {
	action, _ := r.member.profile.Asks()
	overrides := []rebootv1.Override{rebootv1.OverrideWindow, rebootv1.OverrideFreeze, rebootv1.OverrideBudget, rebootv1.OverrideGates}
	return action != "" && !slices.ContainsFunc(overrides, r.overrides) && r.chosenMethod() != rules.MethodReplace
}

// awaitsUpdate keeps a request from draining a node on which it could then not go on.
func (r *Request) awaitsUpdate() bool {
	profile := r.member.profile
	if r.started || r.remedy || profile.State.Update == nil || r.member.working() != nil {
		return false
	}
	return r.Origin.Kind == rebootv1.TriggerHostProfile || !profile.Stuck()
}

// updatingInPlace reports whether the record under way ends no boot, and so serves no other request.
func (m *member) updatingInPlace() bool {
	working := m.working()
	if working == nil || stored.OriginOf(working).Kind != rebootv1.TriggerHostProfile {
		return false
	}
	progress, _ := stored.ProgressOf(working)
	return progress.Attempt.Action != ""
}

// needsNoBoot reports whether all that is asked of the Machine is an update in place.
func (m *member) needsNoBoot() bool {
	if m.working() != nil && !m.updatingInPlace() {
		return false
	}
	return (m.working() != nil || len(m.requests) > 0) && !slices.ContainsFunc(m.requests, func(r *Request) bool { return r.Action() == "" })
}
