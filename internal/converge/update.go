package converge

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const defaultCheckSeconds = 120

// update takes an update one step on.
func (m machine) update() Step {
	switch update := m.State.Update; update.Step {
	case stored.UpdateAsked:
		return m.asked()
	case stored.UpdateRefused:
		return m.end(hostspec.Report{Outcome: hostspec.Refused, Message: update.Trouble})
	case stored.UpdateStaged:
		return m.staged()
	case stored.UpdateConfirming:
		return m.follow(hostspec.Confirm)
	case stored.UpdateDiscarding:
		return m.follow(hostspec.Discard)
	case stored.UpdateMarking:
		return m.mark()
	default:
		return m.follow(hostspec.Settle)
	}
}

// asked checks once more that the change is the one which the node was made ready for.
func (m machine) asked() Step {
	update := m.State.Update
	wanted, trouble := m.want()
	why := cmp.Or(m.Halted, m.Bar.Message, trouble.Message)
	switch {
	case m.Pod != nil:
		return Step{Action: DeletePod}
	case why != "":
	case wanted == nil || !sameChange(wanted, m.State.Wanted):
		why = "the profile has changed meanwhile"
	case !marks.GrantedTo(m.Machine, update.Reboot):
		why = "the Machine holds no slot for it"
	case !m.Now.Before(update.Deadline):
		why = lapsed
	case !m.nodeIsSetFor(wanted.Action):
		// What we see of the Node may lag what the reboot saw.
		return Step{Action: Wait, At: update.Deadline}
	default:
		return m.send()
	}
	return m.end(hostspec.Report{Outcome: hostspec.NotApplied, Message: why})
}

func (m machine) nodeIsSetFor(action rebootv1.HostAction) bool {
	return health.NodeReady(m.Node) && stored.BootOf(m.Machine, m.Node) == m.State.Update.BootID && (!needsDrain(action) || m.Node.Spec.Unschedulable)
}

// send is an update's point of no return.
func (m machine) send() Step {
	update := m.State.Update
	c, repair := m.change()
	update.Step, update.Target, update.Repair, update.Overdue = stored.UpdateMarking, m.Desired, repair, m.overdue(update.Deadline)
	var order *hostspec.Order
	if c.onHost {
		update.Step, order = stored.UpdateSent, m.order(c, repair)
	}
	step := m.save()
	step.Action, step.Order, step.Job = Send, order, m.job(hostspec.Apply)
	step.News = stored.Cause{Reason: rebootv1.UpdatingReason, Message: m.Words()}
	return step
}

func (m machine) order(c change, repair []string) *hostspec.Order {
	update := m.State.Update
	order := &hostspec.Order{
		ID: update.ID, BootID: stored.KernelBootID(update.BootID), Deadline: update.Deadline, From: m.State.Applied.Host, AnyFrom: m.State.Lost,
		Stage: c.action == rebootv1.HostReboot, Restart: c.restart, Repair: slices.DeleteFunc(slices.Clone(repair), hostspec.OnNode),
		CheckSeconds: m.checkSeconds(), Bundle: m.Bundle,
	}
	if m.State.Lost {
		order.Repair = slices.DeleteFunc(slices.Clone(c.keys), hostspec.OnNode)
	}
	for _, file := range m.Bundle.Files {
		if file.Image != nil && slices.Contains(c.keys, hostspec.FileKey+file.Path) {
			order.Fetch = append(order.Fetch, file.Path)
		}
	}
	return order
}

// supply gives its order to a pod whose manager died before it could. That pod cannot have run, so the order is still
// sent only once. It must be the very one that was decided, and nothing may have come to forbid it.
func (m machine) supply() Step {
	update := m.State.Update
	c, repair := m.change()
	wanted, _ := m.want()
	same := wanted != nil && sameChange(wanted, m.State.Wanted) && m.Desired.Host == update.Target.Host && slices.Equal(repair, update.Repair)
	forbidden := m.Halted != "" || m.Bar.Message != "" || m.freeze().Reason != "" || (update.Reboot != "" && !marks.GrantedTo(m.Machine, update.Reboot))
	if !same || forbidden || !m.nodeIsSetFor(wanted.Action) {
		return Step{Action: Wait, At: update.Deadline}
	}
	return Step{Action: Supply, Job: m.Pod.ProfileJob, Order: m.order(c, repair)}
}

func (m machine) job(job hostspec.Job) stored.ProfileJob {
	made := stored.ProfileJob{Machine: m.Machine.Name, Job: job, StartedAt: m.Now.UTC()}
	if m.State.Update != nil {
		made.ID = m.State.Update.ID
	}
	return made
}

func (m machine) checkSeconds() int32 {
	var longest int32
	for _, e := range m.changed {
		longest = max(longest, ptr.Deref(e.Spec.CheckSeconds, defaultCheckSeconds))
	}
	return cmp.Or(longest, defaultCheckSeconds)
}

// overdue leaves time for the check, for that of the roll-back, and for a boot in between.
func (m machine) overdue(from time.Time) time.Time {
	return from.Add(2*time.Duration(m.checkSeconds())*time.Second + m.Rules.Settings.BootTimeout).UTC()
}

// staged waits for the reboot to happen, or to be undone.
func (m machine) staged() Step {
	update := m.State.Update
	switch boot := stored.BootOf(m.Machine, m.Node); {
	case m.Pod != nil:
		return Step{Action: DeletePod}
	case boot != "" && boot != update.BootID:
		update.Step = stored.UpdateConfirming
	case !marks.GrantedTo(m.Machine, update.Reboot):
		update.Step = stored.UpdateDiscarding
	case m.Failed && !update.Blamed:
		return m.blameSilence()
	default:
		return Step{Action: Wait}
	}
	update.Overdue = m.overdue(m.Now)
	return m.save()
}

// end writes how the update ended, once a failure has been written on its profiles: from then on the next Machine
// may start.
func (m machine) end(report hostspec.Report) Step {
	state, update := &m.State, m.State.Update
	result := stored.Result{
		ID: update.ID, Reboot: update.Reboot, BootID: update.BootID, Checksum: state.Wanted.Checksum, Changed: state.Wanted.Changed, Since: state.Wanted.Since,
		Outcome: report.Outcome, Message: prose.Text(report.Message), At: m.Now.UTC(), Blamed: update.Blamed, TaintedBoot: state.Last.TaintedBoot,
	}
	result.Partial = update.Step == stored.UpdateMarking && report.Outcome != hostspec.Applied
	if report.RebootNeeded {
		result.TaintedBoot = stored.BootOf(m.Machine, m.Node)
	}
	news := stored.Cause{Reason: rebootv1.UpdatePendingReason, Message: Describe(result)}
	switch {
	case report.Outcome.Failed():
		if step, busy := m.blame(result.Changed, update.ID, news.Message); busy {
			return step
		}
		news.Reason = rebootv1.UpdateFailedReason
	case report.Outcome == hostspec.Applied:
		state.Wanted, news.Reason = nil, rebootv1.UpdatedReason
		news.Message += " (checksum " + checksum(result.Checksum) + ")"
	case report.Outcome == hostspec.Mismatch && !state.Lost:
		state.Lost, state.Drift.FoundAt = true, m.Now.UTC()
	case state.Last.Since.Equal(result.Since):
		result.Misses = max(state.Last.Misses, 0) + 1
	default:
		result.Misses = 1
	}
	state.Last, state.Update = result, nil
	step := m.save()
	step.News, step.Warning = news, report.Outcome != hostspec.Applied
	return step
}

const lapsed = "it was not sent before its deadline"

// Ask returns the Machine with word that its node is ready for the wanted change until a deadline.
func (f Finding) Ask(id, reboot string, deadline time.Time) *clusterv1.Machine {
	m := machine{Facts{Finding: f}}
	m.State.Update = &stored.Update{ID: id, Step: stored.UpdateAsked, Reboot: reboot, BootID: stored.BootOf(f.Machine, f.Node), Deadline: deadline}
	return m.save().Machine
}

// Lapse returns the Machine with that word taken back. The update must not have been sent.
func (f Finding) Lapse() *clusterv1.Machine {
	return machine{Facts{Finding: f}}.end(hostspec.Report{Outcome: hostspec.NotApplied, Message: lapsed}).Machine
}
