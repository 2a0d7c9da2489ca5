package admission

import (
	"cmp"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func (c *cluster) assessProfiles(m *member) *converge.Finding {
	if !converge.Concerns(m.machine) {
		return &c.noProfile
	}
	return new(converge.Assess(c.profileSubject(m)))
}

func (c *cluster) profileSubject(m *member) converge.Subject {
	return converge.Subject{
		Machine: m.machine, Node: m.node, Rules: m.rules, Book: c.profiles, Now: c.now,
		Halted: cmp.Or(c.pauseOf(m), m.held(), m.rules.Invalid, m.group.invalid),
	}
}

// ProfileFinding is Profile with its Subject, which a Machine needs to get its first HostProfile.
func (v *Verdict) ProfileFinding() converge.Finding {
	return v.member.profileFinding()
}

func (m *member) profileFinding() converge.Finding {
	if m.profile.Machine == nil {
		return converge.Finding{Subject: m.group.cluster.profileSubject(m)}
	}
	return *m.profile
}

// Action is Restart or Drain for a request that applies a HostProfile and ends no boot. For all others it is empty.
func (r *Request) Action() rebootv1.HostAction {
	if r.Origin.Kind != rebootv1.TriggerHostProfile {
		return ""
	}
	if action, _ := r.member.profile.Asks(); action != rebootv1.HostReboot {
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
	return action != "" && r.overridden == (overrides{}) && r.chosenMethod() != rules.MethodReplace
}

// awaitsUpdate keeps a request from draining a node on which it could then not go on.
func (r *Request) awaitsUpdate() bool {
	profile := r.member.profile
	if r.started() || r.remedy || profile.State.Update == nil || r.member.working != nil {
		return false
	}
	return r.Origin.Kind == rebootv1.TriggerHostProfile || !profile.Stuck()
}

// needsNoBoot reports whether all that is asked of the Machine is an update in place.
func (m *member) needsNoBoot() bool {
	if m.working != nil && !m.updatingInPlace {
		return false
	}
	return (m.working != nil || len(m.requests) > 0) && !slices.ContainsFunc(m.requests, func(r *Request) bool { return r.Action() == "" })
}
