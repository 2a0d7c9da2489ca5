package converge

import (
	"maps"
	"slices"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var outcomes = map[hostspec.Outcome]string{
	hostspec.Applied:    "The change was applied",
	hostspec.RolledBack: "The host rolled the change back",
	hostspec.Broken:     "The change failed, and the host is not well after rolling it back",
	hostspec.Refused:    "The change could not be made, and the host is untouched",
	hostspec.NotApplied: "The change was not made",
	hostspec.Mismatch:   "The host does not have what it was last given",
}

// Describe words how an update ended.
func Describe(result stored.Result) string {
	if result.Partial {
		return prose.Because("The host has its part of the change, but the Node's labels and taints were refused", result.Message)
	}
	return prose.Because(outcomes[result.Outcome], result.Message)
}

// Condition returns the reason and message of HostProfileUpToDate. Waiting is admission's word on the Machine's
// request, if it has one.
func (f Finding) Condition(waiting string) stored.Cause {
	state := f.State
	switch {
	case state.Update != nil && state.Wanted != nil && !f.Book.Off:
		return f.updating()
	case f.Bar.Reason != "":
		return f.Bar
	case f.needsNoSlot():
		if waiting, _ = f.obstacle(); waiting == "" {
			waiting = "It is about to be made"
		}
		return f.pending(waiting)
	case state.Wanted != nil && waiting != "":
		return f.pending(waiting)
	case state.Wanted != nil:
		return f.pending("The node is being made ready for it")
	case state.Lost:
		return drifted("The host no longer has its record of checksum " + checksum(state.Applied.Checksum))
	case len(state.Drift.Host)+len(state.Drift.Node) > 0:
		return drifted("These are no longer as they were made: " + prose.Text(prose.Names(slices.Concat(state.Drift.Host, state.Drift.Node))))
	}
	message := "The Machine has HostProfile " + prose.Text(prose.Names(slices.Collect(maps.Keys(state.Applied.Revisions)))) + " (checksum " + checksum(state.Applied.Checksum) + ")"
	if len(state.Applied.Revisions) == 0 {
		message = "The Machine is as it was before any profile"
	}
	if state.Drift.Problem != "" {
		message = prose.Because(message+". It could not be checked for drift", state.Drift.Problem)
	}
	return stored.Cause{Reason: rebootv1.UpToDateReason, Message: message}
}

func (f Finding) updating() stored.Cause {
	update := f.State.Update
	if update.Blamed {
		return stored.Cause{Reason: rebootv1.UpdateFailedReason, Message: prose.Because(f.Words()+". "+noWord, update.Trouble)}
	}
	return stored.Cause{Reason: rebootv1.UpdatingReason, Message: prose.Because(f.Words()+". It is being made", update.Trouble)}
}

func drifted(what string) stored.Cause {
	return stored.Cause{Reason: rebootv1.DriftedReason, Message: what + ". To repair that, " + RetryCure}
}

// Tainted says why the Machine's present boot should end although nothing asks for that. It is mostly empty.
func (f *Finding) Tainted() string {
	if boot := f.State.Last.TaintedBoot; boot == "" || boot != stored.BootOf(f.Machine, f.Node) {
		return ""
	}
	return "This boot began with a HostProfile that the host then rolled back, so parts of that may be in force until the next"
}
