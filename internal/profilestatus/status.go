package profilestatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Status returns the profile's status, and when time alone next changes it.
func (f Facts) Status() (rebootv1.HostProfileStatus, time.Time) {
	p, members := f.Profile, f.members()
	status := rebootv1.HostProfileStatus{Conditions: slices.Clone(p.Status.Conditions), ObservedGeneration: p.Generation, Revision: p.Revision}
	var behind, drifted []member
	for _, m := range members {
		if m.selected {
			status.Machines++
		}
		switch {
		case !m.has(p):
			behind = append(behind, m)
		case m.drifted(p.Name):
			drifted = append(drifted, m)
		default:
			status.UpToDateMachines++
		}
	}

	ready := metav1.Condition{Type: rebootv1.ReadyCondition, Status: metav1.ConditionFalse, ObservedGeneration: p.Generation}
	cause := cmp.Or(f.off(), f.invalid(), f.conflict(members), f.stopped(members), f.pending(behind), drift(drifted))
	if ready.Reason, ready.Message = cause.Reason, prose.Message(cause.Message); cause.Reason == "" {
		ready.Status, ready.Reason = metav1.ConditionTrue, rebootv1.UpToDateReason
		if status.Machines == 0 {
			ready.Message = "It selects no Machine"
		}
	}
	meta.SetStatusCondition(&status.Conditions, ready)

	if at, err := converge.RetryAt(p.HostProfile); err == nil && at.After(f.Now) {
		return status, at
	}
	return status, time.Time{}
}

func (f Facts) deleted() bool {
	return !f.Profile.DeletionTimestamp.IsZero()
}

func (f Facts) off() stored.Cause {
	if !f.Off {
		return stored.Cause{}
	}
	return stored.Cause{Reason: rebootv1.ProfilesOffReason, Message: "The manager runs with --host-profiles=false, so nothing is applied or put back"}
}

// invalid passes over the content of a deleted profile, which it does not take to put things back.
func (f Facts) invalid() stored.Cause {
	_, rolloutErr := stored.RolloutOf(f.Profile.HostProfile)
	_, retryErr := converge.RetryAt(f.Profile.HostProfile)
	if f.Profile.Problem != "" && !f.deleted() {
		return stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: f.Profile.Problem}
	}
	if err := cmp.Or(rolloutErr, retryErr); err != nil {
		return stored.Cause{Reason: rebootv1.InvalidProfileReason, Message: prose.Text(err.Error()) + "; correct or remove it"}
	}
	return stored.Cause{}
}

func (f Facts) conflict(members []member) stored.Cause {
	byName := func(a, b rebootv1.HostProfile) int { return strings.Compare(a.Name, b.Name) }
	for _, source := range slices.SortedFunc(slices.Values(f.Profiles), byName) {
		if source.Name == f.Profile.Name || !source.DeletionTimestamp.IsZero() {
			continue
		}
		other, _ := profile.Compile(&source)
		conflict, found := f.Profile.ConflictWith(other)
		if !found {
			continue
		}
		if shared := slices.IndexFunc(members, func(m member) bool { return m.selected && other.Selects(m.cluster, m.Machine) }); shared >= 0 {
			return stored.Cause{Reason: rebootv1.ProfileConflictReason, Message: "On Machine " + members[shared].Name + ", " + conflict.String()}
		}
	}
	return stored.Cause{}
}

// stopped holds for the profile's revision even if no Machine waits for it, since no new one would get it.
func (f Facts) stopped(members []member) stored.Cause {
	var due []string
	if !f.deleted() {
		due = append(due, f.Profile.Revision)
	}
	for _, m := range members {
		if revision := m.due(f.Profile); !slices.Contains(due, revision) {
			due = append(due, revision)
		}
	}
	for _, revision := range due {
		failure, stopped := converge.Stopped(f.Profile.HostProfile, revision, f.Now)
		if !stopped {
			continue
		}
		what, cure := "Revision "+revision, "Change the profile or, to try again, "+converge.RetryCure
		if revision != f.Profile.Revision {
			what, cure = "Taking the profile back", "To try again, "+converge.RetryCure
		}
		why := prose.Because(fmt.Sprintf("%s failed on Machine %s at %s, and goes no further", what, failure.Machine, prose.Time(failure.At)), failure.Message)
		return stored.Cause{Reason: rebootv1.RevisionStoppedReason, Message: strings.TrimSuffix(why, ".") + ". " + cure}
	}
	return stored.Cause{}
}

func (f Facts) pending(behind []member) stored.Cause {
	var getting, leaving []member
	for _, m := range behind {
		if m.selected {
			getting = append(getting, m)
		} else {
			leaving = append(leaving, m)
		}
	}
	var parts []string
	if len(getting) > 0 {
		parts = append(parts, "Yet to get the revision: "+names(getting))
	}
	if len(leaving) > 0 {
		parts = append(parts, "Yet to be put back: "+names(leaving))
	}
	switch troubled := slices.IndexFunc(behind, func(m member) bool { return m.state.Trouble.Message != "" }); {
	case len(behind) == 0 && f.deleted():
		parts = append(parts, "No Machine has the profile any more")
	case len(behind) == 0:
		return stored.Cause{}
	case f.Profile.Spec.Paused:
		parts = append(parts, "The profile is paused")
	case troubled >= 0:
		parts = append(parts, prose.Because("Machine "+behind[troubled].Name+" waits", behind[troubled].state.Trouble.Message))
	default:
		parts = append(parts, "Each Machine's condition "+rebootv1.HostProfileUpToDateCondition+" says what it waits on")
	}
	reason := rebootv1.UpdatePendingReason
	if f.deleted() {
		reason = rebootv1.RestoringReason
	}
	return stored.Cause{Reason: reason, Message: strings.Join(parts, ". ")}
}

func drift(drifted []member) stored.Cause {
	if len(drifted) == 0 {
		return stored.Cause{}
	}
	return stored.Cause{Reason: rebootv1.DriftedReason, Message: "No longer as the profile made them: " + names(drifted) + ". To repair that, " + converge.RetryCure}
}

func names(members []member) string {
	all := make([]string, len(members))
	for i, m := range members {
		all[i] = m.Name
	}
	return prose.Names(all)
}
