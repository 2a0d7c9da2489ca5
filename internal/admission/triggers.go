package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// findRequests makes one request of each Pending record, and one of each trigger that has no record yet.
func (m *member) findRequests(now time.Time) {
	var recorded []stored.Origin
	for _, record := range m.records {
		if !record.Phase().Finished() {
			recorded = append(recorded, stored.OriginOf(record))
		}
		if record.Phase() == rebootv1.PhasePending && m.stillWants(record) {
			m.requests = append(m.requests, m.requestFor(record, now))
		}
	}
	for _, origin := range m.triggers() {
		if slices.ContainsFunc(recorded, func(o stored.Origin) bool {
			return o.Kind == origin.Kind && o.Pass == origin.Pass && !o.At.Before(origin.At)
		}) {
			continue
		}
		r := m.newRequest(origin)
		if r.Progress.QueuedAt = origin.At; r.pass != nil {
			r.Progress.QueuedAt = r.pass.State.StartedAt
		}
		m.requests = append(m.requests, r)
	}
	if m.rules.TriggerUnreadable && len(m.requests) == 0 {
		m.requests = append(m.requests, m.newRequest(stored.Origin{}))
	}
}

// triggers returns all that ask for the present boot to end, or for a slot in which to update the host.
func (m *member) triggers() []stored.Origin {
	if !m.hasNode() || !m.machine.DeletionTimestamp.IsZero() {
		return nil
	}
	var origins []stored.Origin
	if at := m.rules.Trigger.At; !at.IsZero() && Due(m.machine, m.node, at) {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: at})
	}
	// What a Node still shows while it is being verified is no new need.
	if m.need.Stands() && (m.need.Noted || !m.underWay) {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerDetection, At: m.need.Since})
	}
	for _, p := range m.passes {
		if p.running() && p.wants(m) {
			origins = append(origins, p.origin)
		}
	}
	if action, since := m.profile.Asks(); action != "" && m.profile.State.Update == nil {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerHostProfile, At: since})
	}
	return origins
}

func (m *member) newRequest(origin stored.Origin) *Request {
	r := &Request{Machine: m.machine, Origin: origin, Policies: m.rules.PolicyNames, member: m}
	if r.pass = m.passBehind(origin); r.pass != nil {
		r.damage = r.pass.Invalid
	}
	if !origin.At.IsZero() {
		r.damage = cmp.Or(r.damage, m.lastBootDamage())
	}
	return r
}

func (m *member) requestFor(record *rebootv1.MachineReboot, now time.Time) *Request {
	r := m.newRequest(stored.OriginOf(record))
	r.Record, r.Granted = record, marks.GrantedTo(m.machine, record.Name) && m.working() == nil
	r.remedy = stored.ForRemediation(record) && health.AwaitsExternalRemediation(m.machine)
	var err error
	if r.Progress, err = stored.ProgressOf(record); err != nil {
		r.damage = "MachineReboot " + record.Name + " cannot go on, so cancel it and ask again: " + prose.Text(err.Error())
	}
	for _, since := range []time.Time{record.CreationTimestamp.Time, now} {
		if r.Progress.QueuedAt.IsZero() {
			r.Progress.QueuedAt = since
		}
	}
	return r
}

// passBehind goes by what the pass itself wants, so a record that only claims to be part of one gains nothing.
func (m *member) passBehind(origin stored.Origin) *Pass {
	for _, p := range m.passes {
		if p.owns(origin) && p.running() && p.stillWants(m) {
			return p
		}
	}
	return nil
}

func (m *member) stillWants(record *rebootv1.MachineReboot) bool {
	current := m.bootID()
	ended := current != "" && record.Spec.BootID != "" && current != record.Spec.BootID
	return !ended && !record.CancelRequested() && !m.withdrawn(record)
}

// withdrawn reports whether the trigger behind a record has stopped asking for it.
func (m *member) withdrawn(record *rebootv1.MachineReboot) bool {
	switch origin := stored.OriginOf(record); origin.Kind {
	case rebootv1.TriggerRemediation:
		return !health.AwaitsExternalRemediation(m.machine)
	case rebootv1.TriggerRollingReboot:
		return m.passBehind(origin) == nil
	case rebootv1.TriggerHostProfile:
		_, since := m.profile.Asks()
		return !since.Equal(origin.At)
	case rebootv1.TriggerDetection:
		off := m.need.State == detect.Off || m.need.DetectOnly
		// The drain itself may hide a need, which would return with the pods.
		gone := record.Phase() == rebootv1.PhasePending && (!m.need.Stands() || !m.need.Since.Equal(origin.At))
		return (off || gone) && m.rules.Invalid == ""
	case rebootv1.TriggerRequestedAt:
		if last, err := stored.LastBootOf(m.machine); err == nil && last.Answers(origin.At) {
			return true
		}
		return m.rules.Trigger.At.Before(origin.At) && !m.rules.TriggerUnreadable && m.group.invalid == ""
	}
	return false
}

func (m *member) lastBootDamage() string {
	if _, err := stored.LastBootOf(m.machine); err != nil {
		return "The Machine's past is unknown until its damaged annotation is removed: " + prose.Text(err.Error())
	}
	return ""
}

// describe says what asks for a reboot. The record may be nil.
func (m *member) describe(record *rebootv1.MachineReboot, origin stored.Origin) string {
	switch p := m.passBehind(origin); {
	case origin.Kind == rebootv1.TriggerRequestedAt:
		return "Requested at " + prose.Time(origin.At) + " by the annotation " + rebootv1.RequestedAtAnnotation
	case origin.Kind == rebootv1.TriggerDetection && (record == nil || m.need.State == detect.Needed):
		return m.need.Words()
	case origin.Kind == rebootv1.TriggerHostProfile && record == nil:
		return m.profile.Words()
	case p != nil:
		return prose.Because("Requested by RollingReboot "+p.Name, p.Spec.Reason)
	case record == nil:
		return "An annotation may ask for a reboot"
	case !origin.At.IsZero():
		return prose.Text(record.Spec.Reason)
	}
	return prose.Because("Requested by MachineReboot "+record.Name, record.Spec.Reason)
}

// Due reports whether a requested-at asks for a Machine's reboot: its Node has not joined or been rebooted since,
// and nobody has cancelled it. The Node may be nil.
func Due(machine *clusterv1.Machine, node *corev1.Node, trigger time.Time) bool {
	// A damaged annotation answers nothing. The request then waits as invalid.
	last, _ := stored.LastBootOf(machine)
	return !health.Joined(machine, node).After(trigger) && !last.Answers(trigger)
}

// Recordable reports whether the request is a trigger's, and should have a record now. A need gets none before its
// Machine has noted it, nor in the back-off, during which what is left over from the last boot mostly goes away.
func (r *Request) Recordable() bool {
	need := r.member.need
	return r.Record == nil && r.Origin.Kind != "" &&
		(r.Origin.Kind != rebootv1.TriggerDetection || (need.Noted && need.State == detect.Needed && need.RetryAt.IsZero() && !need.Stopped()))
}

// StillAsks judges the request's trigger again, on fresher copies of its Machine and Node.
func (r *Request) StillAsks(machine *clusterv1.Machine, node *corev1.Node, now time.Time) bool {
	fresh := *r.member
	fresh.machine, fresh.node = machine, node
	fresh.need = detect.Assess(detect.Subject{Machine: machine, Node: node, Rules: fresh.rules, Now: now})
	subject := r.member.profile.Subject
	subject.Machine, subject.Node, subject.Now = machine, node, now
	fresh.profile = converge.Assess(subject)
	return fresh.bootID() != "" && slices.ContainsFunc(fresh.triggers(), func(o stored.Origin) bool { return o.String() == r.Origin.String() })
}

// Wording returns the reason and the requester for the record of a trigger's request.
func (r *Request) Wording() (reason, requestedBy string) {
	switch {
	case r.pass != nil:
		return r.wanted(), r.pass.Spec.RequestedBy
	case r.Origin.Kind == rebootv1.TriggerRequestedAt:
		return "Requested at " + prose.Time(r.Origin.At) + " by the annotation on " + r.member.rules.Trigger.Source, ""
	}
	return r.wanted(), ""
}
