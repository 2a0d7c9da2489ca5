package converge

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Facts is a Finding in a live cluster, with what only the profiles' content and the workload cluster can add.
type Facts struct {
	Finding
	// Desired and Bundle are the sum of the profiles that select the Machine. Trouble says why there is none.
	Desired stored.Manifest
	Bundle  hostspec.Bundle
	Trouble stored.Cause
	// Pod is nil if the Machine has none.
	Pod *Pod
	// Failed means that the reboot which holds the Machine's slot is Failed.
	Failed bool
}

// Pod is what a Machine's pod shows.
type Pod struct {
	stored.ProfileJob
	// Report is nil until the helper has given one.
	Report         *hostspec.Report
	Running, Ended bool
	// Trouble is a fault that the kubelet reports, and NeverRan its word that the helper has not started.
	Trouble  string
	NeverRan bool
	// NoOrder means that the Secret with its order is missing. It need be read only for a pod that is Stalled.
	NoOrder bool
}

// Stalled reports whether a pod that applies has had time to start, and shows neither that nor why not.
func (p *Pod) Stalled(now time.Time) bool {
	return p != nil && p.Job == hostspec.Apply && !p.Running && !p.Ended && p.Trouble == "" && !now.Before(p.StartedAt.Add(podStalls))
}

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until Step.At.
	Wait Action = "Wait"
	// WriteMachine stores Step.Machine, locked on the version in Facts.
	WriteMachine Action = "WriteMachine"
	// WriteNode stores Step.Node, likewise.
	WriteNode Action = "WriteNode"
	// WriteProfile stores Step.Profile, locked on Step.OldProfile.
	WriteProfile Action = "WriteProfile"
	// Send is WriteMachine and, only if that succeeds and there is an Order, CreatePod.
	Send Action = "Send"
	// CreatePod creates the pod of Step.Job.
	CreatePod Action = "CreatePod"
	// Supply gives Step.Order to the Machine's pod, and never creates one.
	Supply Action = "Supply"
	// DeletePod deletes the Machine's pod.
	DeletePod Action = "DeletePod"
)

// Step is the next thing to do.
type Step struct {
	Action              Action
	Machine             *clusterv1.Machine
	Node                *corev1.Node
	Profile, OldProfile *rebootv1.HostProfile
	Job                 stored.ProfileJob
	Order               *hostspec.Order
	At                  time.Time
	// News is for an event once the action has succeeded, and Warning gives that its type.
	News    stored.Cause
	Warning bool
}

// machine is Facts that its methods may change their own copy of.
type machine struct{ Facts }

// Next returns a Machine's next step. Nothing in the facts is changed.
func Next(f Facts) Step {
	if f.State.Update != nil {
		f.State.Update = new(*f.State.Update)
	}
	m := machine{f}
	switch deleting := !m.Machine.DeletionTimestamp.IsZero(); {
	case m.damaged:
		return Step{Action: Wait}
	case deleting && m.Pod != nil:
		return Step{Action: DeletePod}
	case m.State.Update != nil && m.State.Wanted != nil && !deleting:
		// An update that counts as failed may never end, and must not keep its turns from a mended revision.
		if m.State.Update.Blamed {
			if step, busy := m.goWithoutSlot(); busy {
				return step
			}
		}
		return m.update()
	case m.Pod != nil && m.Pod.Job != hostspec.Probe:
		return Step{Action: DeletePod}
	}
	for _, stage := range []func() (Step, bool){m.blameAfterwards, m.note, m.followProbe, m.goWithoutSlot, m.probe} {
		if step, busy := stage(); busy {
			step.At = rules.Earliest(step.At, m.Changes)
			return step
		}
	}
	return Step{Action: Wait, At: m.Changes}
}

func (m machine) save() Step {
	next := m.Machine.DeepCopy()
	m.State.WriteTo(next)
	return Step{Action: WriteMachine, Machine: next}
}

// note keeps the wanted change, and the Node's drift, up to date on the Machine.
func (m machine) note() (Step, bool) {
	if !m.Machine.DeletionTimestamp.IsZero() {
		return Step{}, false
	}
	old, state := m.State, &m.State
	if m.Node != nil {
		m.noteDrift(state.Drift.Host, marks.ProfileDrift(m.Node, state.Applied.Items))
	}
	state.Update = nil
	state.Wanted, state.Trouble = m.want()
	// The reboot that holds the slot may still have to read how its update ended.
	if state.Wanted == nil && len(state.Applied.Revisions) == 0 && !marks.Granted(m.Machine) && m.Tainted() == "" {
		*state = stored.HostState{Trouble: state.Trouble}
	}
	if reflect.DeepEqual(old, *state) {
		return Step{}, false
	}
	step := m.save()
	return step, !maps.Equal(step.Machine.Annotations, m.Machine.Annotations)
}

// want works out the change that is due. Its time stays for as long as it does, or a person asks again. So the last
// one stands through any trouble, which bars it: a cancel must outlast that.
func (m machine) want() (*stored.Wanted, stored.Cause) {
	if _, missing := m.Book.among(m.State.Applied.Revisions); len(missing) > 0 {
		return m.State.Wanted, missingProfiles(missing)
	}
	c, _ := m.change()
	switch system := health.SystemWithoutSystemd(m.Machine, m.Node); {
	case m.Trouble.Reason != "":
		return m.State.Wanted, m.Trouble
	case len(c.revisions) == 0:
		return nil, stored.Cause{}
	case c.onHost && system != "":
		return nil, stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: "Files, units and the kubelet's settings need Linux with systemd, and this node runs " +
			prose.Text(system) + "; leave the Machine out of the profile's machineSelector"}
	}
	wanted := &stored.Wanted{Checksum: m.Desired.Checksum, Action: c.action, Changed: c.revisions, Since: m.Now.UTC()}
	changed, _ := m.Book.among(c.revisions)
	for _, e := range changed {
		if e.retryAt.After(wanted.RetryAt) {
			wanted.RetryAt = e.retryAt
		}
	}
	if old := m.State.Wanted; old != nil && sameChange(old, wanted) && (!wanted.RetryAt.After(old.RetryAt) || (!m.cancelled() && !m.failedHere())) {
		wanted.Since = old.Since
	}
	return wanted, stored.Cause{}
}

func sameChange(a, b *stored.Wanted) bool {
	return a.Checksum == b.Checksum && a.Action == b.Action && maps.Equal(a.Changed, b.Changed)
}

// change also returns the drift that is to be repaired along with it.
func (m machine) change() (change, []string) {
	applied, drift := m.State.Applied, m.State.Drift
	owners, _ := m.Book.among(applied.Revisions)
	// What a profile drops is taken back under the minimum that it has now.
	applied.Items = maps.Clone(applied.Items)
	for key, item := range applied.Items {
		if i := slices.IndexFunc(owners, func(e *entry) bool { return e.Name == item.Profile }); i >= 0 {
			item.Action = item.Action.AtLeast(owners[i].Spec.MinimumAction)
			applied.Items[key] = item
		}
	}
	retrying := slices.DeleteFunc(owners, func(e *entry) bool { return !e.retries(drift.FoundAt) })
	// A Node that has registered anew has none of the marks, and nobody took them away.
	anew := m.Node != nil && len(stored.ProfileMarksOf(m.Node)) == 0
	repair := slices.DeleteFunc(slices.Concat(drift.Host, drift.Node), func(drifted string) bool {
		asked := slices.ContainsFunc(retrying, func(e *entry) bool { return applied.Owns(e.Name, drifted) })
		return !asked && (!anew || !hostspec.OnNode(drifted))
	})
	lost := m.State.Lost && (len(retrying) > 0 || applied.Host != m.Desired.Host)
	return compare(applied, m.Desired, repair, lost), repair
}
