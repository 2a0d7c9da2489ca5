package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// RetryCure tells a person how to have a failed change tried again, or drift repaired.
const RetryCure = "set the annotation " + rebootv1.RetryAtAnnotation + " on the profile to the present time"

const changeOrRetry = "change the profile, or " + RetryCure

// maxMisses outlasts, with its back-offs, half an hour in which the host is busy.
const maxMisses = 6

// Subject is a Machine and what applies to it. Nothing in it is changed.
type Subject struct {
	Machine *clusterv1.Machine
	// Node may be nil.
	Node  *corev1.Node
	Rules *rules.Rules
	Book  *Book
	// Halted says why nothing may begin on the Machine: a pause, a hold, or rules that cannot be read.
	Halted string
	Now    time.Time
}

// Finding is where a Machine stands, by what is stored on it and on its profiles.
type Finding struct {
	Subject
	State stored.HostState
	// Bar is what the profiles themselves put in the way of the wanted change.
	Bar stored.Cause
	// Changes is when time alone next changes the finding. It may be zero.
	Changes time.Time

	damaged bool
	// changed are the profiles behind the wanted change.
	changed []*entry
}

// Assess needs no content of any profile, so admission can call it.
func Assess(s Subject) Finding {
	f := Finding{Subject: s}
	if !f.Concerned() {
		return f
	}
	var err error
	var missing []string
	if f.State, err = stored.HostStateOf(s.Machine); f.State.Wanted != nil {
		f.changed, missing = s.Book.among(f.State.Wanted.Changed)
	}
	switch f.damaged = err != nil; {
	case s.Book.Off:
		f.Bar = stored.Cause{Reason: rebootv1.ProfilesOffReason, Message: "The manager runs with --host-profiles=false, so the host stays as it is"}
	case f.damaged:
		f.Bar = stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: "What the host has is unknown until the Machine's damaged annotation is removed: " + prose.Text(err.Error())}
	case f.State.Trouble.Reason != "":
		f.Bar = f.State.Trouble
	case len(missing) > 0:
		f.Bar = missingProfiles(missing)
	case f.State.Wanted != nil:
		f.Bar = f.bar()
	}
	for _, e := range s.Book.entries {
		f.Changes = rules.Earliest(f.Changes, e.nextRetry)
	}
	if f.Bar.Reason == "" && f.needsNoSlot() {
		_, until := f.obstacle()
		f.Changes = rules.Earliest(f.Changes, until)
	}
	return f
}

// Concerned reports whether a profile selects the Machine, or has changed it.
func (f *Finding) Concerned() bool {
	return f.Machine != nil && Concerns(f.Machine)
}

// Concerns is Concerned for a Machine that has not been assessed.
func Concerns(machine *clusterv1.Machine) bool {
	_, found := machine.Annotations[rebootv1.HostProfileAnnotation]
	return found
}

// Asks returns the action of a change that is to go through admission, and the time of its trigger. They are zero
// if there is none.
func (f *Finding) Asks() (rebootv1.HostAction, time.Time) {
	if f.State.Wanted == nil || f.needsNoSlot() || f.Bar.Reason != "" {
		return "", time.Time{}
	}
	return f.State.Wanted.Action, f.State.Wanted.Since
}

// Stuck reports whether an update is under way that cannot be expected to end, and for which a reboot may be the cure.
func (f Finding) Stuck() bool {
	return f.State.Update != nil && (f.State.Update.Blamed || f.Book.Off || !health.NodeReady(f.Node))
}

func (f *Finding) needsNoSlot() bool {
	return f.State.Wanted != nil && f.State.Wanted.Action.AtLeast("") == rebootv1.HostNone
}

func (f Finding) bar() stored.Cause {
	wanted := f.State.Wanted
	if f.failedHere() {
		return stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: Describe(f.State.Last) + ". To go on, " + changeOrRetry}
	}
	for _, e := range f.changed {
		switch failure, stopped := e.stopped(wanted.Changed[e.Name]); {
		case e.damage != "":
			return stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: e.damage}
		case stopped:
			return stored.Cause{Reason: rebootv1.RevisionStoppedReason, Message: fmt.Sprintf("This change of HostProfile %s has failed on Machine %s, and goes to no other. %s. To go on, %s",
				e.Name, prose.Text(failure.Machine), prose.Text(failure.Message), changeOrRetry)}
		case e.Spec.Paused:
			return f.pending("HostProfile " + e.Name + " is paused")
		case !slices.Contains(e.Finalizers, rebootv1.RestoreFinalizer):
			return f.pending("HostProfile " + e.Name + " has yet to get its finalizer")
		}
	}
	if f.cancelled() {
		return f.pending("Its MachineReboot was cancelled; to go on, " + changeOrRetry)
	}
	return stored.Cause{}
}

// failedHere includes a change that keeps missing, since each try takes a slot and maybe a drain.
func (f Finding) failedHere() bool {
	last, wanted := f.State.Last, f.State.Wanted
	return (last.Outcome.Failed() || (last.Misses >= maxMisses && !f.needsNoSlot())) && last.Checksum == wanted.Checksum && last.Since.Equal(wanted.Since)
}

func (f Finding) cancelled() bool {
	last, _ := stored.LastBootOf(f.Machine)
	return !f.State.Wanted.Since.After(last.CancelledProfile)
}

func (f Finding) pending(why string) stored.Cause {
	return stored.Cause{Reason: rebootv1.UpdatePendingReason, Message: f.Words() + ". " + why}
}

// Words names the wanted change. There must be one.
func (f Finding) Words() string {
	wanted := f.State.Wanted
	var names []string
	for name := range wanted.Changed {
		names = append(names, name)
	}
	return fmt.Sprintf("A change of HostProfile %s needs the action %s (checksum %s, to become %s)", prose.Text(prose.Names(names)),
		prose.Text(string(wanted.Action)), checksum(f.State.Applied.Checksum), checksum(wanted.Checksum))
}

func checksum(text string) string {
	return cmp.Or(prose.Text(text), "none")
}

func missingProfiles(names []string) stored.Cause {
	return stored.Cause{Reason: rebootv1.ProfileMissingReason, Message: "HostProfile " + prose.Text(prose.Names(names)) +
		" is gone, and was not deleted in the usual way, so the host stays as it is. Create the profile again, and delete it then if the host is to be put back"}
}
