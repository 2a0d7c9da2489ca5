package notify

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// What a notice calls the work.
const (
	reboot = "reboot"
	update = "update"
)

// OfUpdate returns what there is to tell of a change to a Machine: that an update has failed which needed no slot,
// and so has no record.
func OfUpdate(before, after *clusterv1.Machine, now time.Time) (Notice, bool) {
	if before.Annotations[rebootv1.HostProfileAnnotation] == after.Annotations[rebootv1.HostProfileAnnotation] {
		return Notice{}, false
	}
	old, err := stored.HostStateOf(before)
	state, _ := stored.HostStateOf(after)
	told, _ := failureOf(old)
	id, why := failureOf(state)
	if err != nil || id == "" || id == told || id == old.Last.ID {
		return Notice{}, false
	}
	return Notice{
		Event: rebootv1.NotifyFailed, At: now, Namespace: after.Namespace, Cluster: after.Spec.ClusterName, Machine: after.Name, Reason: rebootv1.UpdateFailedReason,
		Text: prose.Because(fmt.Sprintf("%s/%s: the update of %s has failed", after.Namespace, after.Spec.ClusterName, after.Name), why),
	}, true
}

// failureOf returns the ID of the latest update with no record that has failed, if there is one.
func failureOf(state stored.HostState) (id, why string) {
	switch now, last := state.Update, state.Last; {
	case now != nil && now.Reboot == "" && now.Blamed:
		return now.ID, prose.Because("The host has given no word of it in time", now.Trouble)
	case last.Reboot == "" && last.Outcome.Failed():
		return last.ID, converge.Describe(last)
	}
	return "", ""
}

// inPlace reports whether a record's attempt applies a HostProfile and ends no boot.
func inPlace(record *rebootv1.MachineReboot) bool {
	progress, _ := stored.ProgressOf(record)
	return progress.Attempt.Action != "" || progress.Cause.Reason == rebootv1.UpdatedReason
}

// workOf says what a Machine stands still in, by the record that holds its slot or else by all that ask for one.
func workOf(machine *clusterv1.Machine, holder *rebootv1.MachineReboot, records []*rebootv1.MachineReboot) string {
	if holder != nil {
		return map[bool]string{true: update, false: reboot}[inPlace(holder)]
	}
	state, _ := stored.HostStateOf(machine)
	if state.Wanted == nil || (state.Wanted.Action != rebootv1.HostRestart && state.Wanted.Action != rebootv1.HostDrain) ||
		slices.ContainsFunc(records, func(r *rebootv1.MachineReboot) bool {
			return r.Spec.MachineName == machine.Name && !r.Phase().Finished() && stored.OriginOf(r).Kind != rebootv1.TriggerHostProfile
		}) {
		return reboot
	}
	return update
}
