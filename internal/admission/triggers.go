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
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// requestsAtOnce is how many share one allocation.
const requestsAtOnce = 64

// findRequests makes one request of each Pending record, and one of each trigger that has no record yet.
func (c *cluster) findRequests(m *member) {
	for _, record := range m.records {
		if record.phase == rebootv1.PhasePending && m.stillWants(record) {
			m.requests = append(m.requests, c.requestFor(m, record))
		}
	}
	var room [4]stored.Origin
	for _, origin := range m.triggers(room[:0]) {
		if !m.recorded(origin) {
			m.requests = append(m.requests, c.newRequest(m, origin))
		}
	}
	if m.rules.TriggerUnreadable && len(m.requests) == 0 {
		m.requests = append(m.requests, c.newRequest(m, stored.Origin{}))
	}
	for _, r := range m.requests {
		if obstacle := c.firstObstacle(ownChecks, r); obstacle.Blocks() {
			r.own = new(obstacle)
		}
	}
}

func (m *member) recorded(trigger stored.Origin) bool {
	return slices.ContainsFunc(m.records, func(r *record) bool {
		return !r.phase.Finished() && r.origin.Kind == trigger.Kind && r.origin.Pass == trigger.Pass && !r.origin.At.Before(trigger.At)
	})
}

// triggers appends all that ask for the present boot to end, or for a slot in which to update the host.
func (m *member) triggers(origins []stored.Origin) []stored.Origin {
	if !m.hasNode() || !m.machine.DeletionTimestamp.IsZero() {
		return origins
	}
	if at := m.rules.Trigger.At; !at.IsZero() && m.due(at) {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: at})
	}
	// What a Node still shows while it is being verified is no new need.
	if m.need.Stands() && (m.need.Noted || !m.underWay) {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerDetection, At: m.need.Since})
	}
	for _, p := range m.passes {
		if p.runs && p.wants(m) {
			origins = append(origins, p.origin)
		}
	}
	if action, since := m.profile.Asks(); action != "" && m.profile.State.Update == nil {
		origins = append(origins, stored.Origin{Kind: rebootv1.TriggerHostProfile, At: since})
	}
	return origins
}

// newRequest is for a trigger that has no record.
func (c *cluster) newRequest(m *member, origin stored.Origin) *Request {
	if len(c.requests) == cap(c.requests) {
		c.requests = make([]Request, 0, min(len(c.members), requestsAtOnce))
	}
	c.requests = c.requests[:len(c.requests)+1]
	r := &c.requests[len(c.requests)-1]
	r.Machine, r.Origin, r.QueuedAt, r.Policies, r.member = m.machine, origin, origin.At, m.rules.PolicyNames, m
	if r.pass = m.passBehind(origin); r.pass != nil {
		r.damage, r.QueuedAt = r.pass.Invalid, r.pass.State.StartedAt
		r.readOverrides()
	}
	if !origin.At.IsZero() {
		r.damage = cmp.Or(r.damage, m.lastDamage)
	}
	return r
}

func (c *cluster) requestFor(m *member, record *record) *Request {
	r := c.newRequest(m, record.origin)
	r.Record, r.Granted = record.MachineReboot, m.underWay && m.working == nil && marks.GrantedTo(m.machine, record.Name)
	r.remedy = record.origin.Kind == rebootv1.TriggerRemediation && health.AwaitsExternalRemediation(m.machine)
	r.readOverrides()
	progress, err := stored.ProgressOf(r.Record)
	if err != nil {
		r.damage = "MachineReboot " + record.Name + " cannot go on, so cancel it and ask again: " + prose.Text(err.Error())
	}
	r.gaveUp, r.fellBack, r.backOff = progress.GaveUp, progress.FellBack, backOff(&progress, c.now)
	if lost := rules.Lost(progress.Policies, m.rules.PolicyNames); len(lost) > 0 {
		r.lost = prose.Names(lost)
	}
	for _, r.QueuedAt = range [...]time.Time{progress.QueuedAt, record.CreationTimestamp.Time, c.now} {
		if !r.QueuedAt.IsZero() {
			break
		}
	}
	return r
}

// passBehind goes by what the pass itself wants, so a record that only claims to be part of one gains nothing.
func (m *member) passBehind(origin stored.Origin) *Pass {
	for _, p := range m.passes {
		if p.owns(origin) && p.runs && p.stillWants(m) {
			return p
		}
	}
	return nil
}

func (m *member) stillWants(record *record) bool {
	ended := m.bootID != "" && record.Spec.BootID != "" && m.bootID != record.Spec.BootID
	return !ended && !record.CancelRequested() && !m.withdrawn(record)
}

// withdrawn reports whether the trigger behind a record has stopped asking for it.
func (m *member) withdrawn(record *record) bool {
	switch origin := record.origin; origin.Kind {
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
		gone := record.phase == rebootv1.PhasePending && (!m.need.Stands() || !m.need.Since.Equal(origin.At))
		return (off || gone) && m.rules.Invalid == ""
	case rebootv1.TriggerRequestedAt:
		if m.lastDamage == "" && m.last.Answers(origin.At) {
			return true
		}
		return m.rules.Trigger.At.Before(origin.At) && !m.rules.TriggerUnreadable && m.group.invalid == ""
	}
	return false
}

// describe says what asks for a reboot. The record, and the pass behind it, may be nil.
func (m *member) describe(record *rebootv1.MachineReboot, origin stored.Origin, p *Pass) string {
	switch {
	case origin.Kind == rebootv1.TriggerRequestedAt:
		return "Requested at " + prose.Time(origin.At) + " by the annotation " + rebootv1.RequestedAtAnnotation
	case origin.Kind == rebootv1.TriggerDetection && (record == nil || m.need.State == detect.Needed):
		return m.need.Words()
	case origin.Kind == rebootv1.TriggerHostProfile && record == nil:
		return m.profile.Words()
	case p != nil:
		return p.wanted
	case record == nil:
		return "An annotation may ask for a reboot"
	case !origin.At.IsZero():
		return prose.Text(record.Spec.Reason)
	}
	return prose.Because("Requested by MachineReboot "+record.Name, record.Spec.Reason)
}

// due reports whether a requested-at asks for a Machine's reboot: its Node has not joined or been rebooted since, and
// nobody has cancelled it. A damaged last boot answers nothing, and the request then waits as invalid.
func (m *member) due(trigger time.Time) bool {
	return !m.joined().After(trigger) && !m.last.Answers(trigger)
}

// Recordable reports whether the request is a trigger's, and should have a record now. A need gets none before its
// Machine has noted it, nor in the back-off, during which what is left over from the last boot mostly goes away.
func (r *Request) Recordable() bool {
	need := &r.member.need
	return r.Record == nil && r.Origin.Kind != "" &&
		(r.Origin.Kind != rebootv1.TriggerDetection || (need.Noted && need.State == detect.Needed && need.RetryAt.IsZero() && !need.Stopped()))
}

// StillAsks judges the request's trigger again, on fresher copies of its Machine and Node.
func (r *Request) StillAsks(machine *clusterv1.Machine, node *corev1.Node, now time.Time) bool {
	fresh := *r.member
	fresh.machine, fresh.node = machine, node
	fresh.readMachine(now)
	subject := r.member.profileFinding().Subject
	subject.Machine, subject.Node, subject.Now = machine, node, now
	fresh.profile = new(converge.Assess(subject))
	return fresh.bootID != "" && slices.ContainsFunc(fresh.triggers(nil), func(o stored.Origin) bool { return o.String() == r.Origin.String() })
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
