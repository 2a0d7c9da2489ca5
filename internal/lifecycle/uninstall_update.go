package lifecycle

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const askAPerson = ". Only a person can tell whether the node is fit for work"

// UpdatePod is what the pod of a Machine's update shows. It is zero if there is none.
type UpdatePod struct {
	// Working means that it has not ended.
	Working bool
	Report  hostspec.Report
}

// updateDoubt is Doubt for what the Machine itself shows of an update, whichever record asked for that.
func (s Stranded) updateDoubt() string {
	if !marks.Granted(s.Machine) || s.TakenOver() {
		return ""
	}
	state, err := stored.HostStateOf(s.Machine)
	word, update := s.Pod.Report, state.Update
	switch {
	case err != nil:
		return "its host may be in mid-update, and its record of that is damaged" + askAPerson
	case update == nil && updatedInSlot(s.Machine, state):
		word = hostspec.Report{Outcome: state.Last.Outcome, Message: state.Last.Message}
	case update == nil || update.Step == stored.UpdateAsked || update.Step == stored.UpdateRefused:
		return ""
	case update.Step == stored.UpdateMarking:
		word = hostspec.Report{Outcome: hostspec.Applied}
	case s.Pod.Working:
		return "its host is being updated. Run again once its pod has ended"
	case update.Step == stored.UpdateStaged:
		word = hostspec.Report{Outcome: hostspec.Staged}
	}
	switch word.Outcome {
	case hostspec.Applied, hostspec.RolledBack, hostspec.Refused, hostspec.NotApplied, hostspec.Mismatch:
		if !health.NodeReady(s.Node) {
			return "its update has ended, but its Node is not Ready. Run again once it is"
		}
		return ""
	case hostspec.Broken:
		return prose.Because("its update has failed, and the host is not well after rolling it back", word.Message) + askAPerson
	case hostspec.Staged:
		return "its host was given files that it checks only in a new boot, and has given no word of that" + askAPerson
	default:
		return "its host may be in mid-update, and has given no word of it" + askAPerson
	}
}

// updatedInSlot reports whether the Machine's last update was made in the slot that it still holds.
func updatedInSlot(machine *clusterv1.Machine, state stored.HostState) bool {
	return state.Last.Reboot != "" && marks.GrantedTo(machine, state.Last.Reboot)
}

// endsNoBoot is true of an attempt that has only updated the host, or tried to.
func (r reboot) endsNoBoot() bool {
	attempt := r.progress.Attempt
	return attempt.Action != "" || attempt.Failure == stored.FailureUpdate || r.updatedInPlace()
}
