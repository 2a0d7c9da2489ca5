package report

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// updateMessages stand in for phaseMessages where no boot is to end.
var updateMessages = map[rebootv1.Phase]string{
	rebootv1.PhasePreparing: "Being updated in place",
	rebootv1.PhaseDraining:  "Draining for an update in place",
	rebootv1.PhaseVerifying: "Verifying an update in place",
	rebootv1.PhaseFailed:    "An update in place has failed; see its MachineReboot",
}

// ProfileReasons returns those with which HostProfileUpToDate is not True, in the order in which a sum shows them:
// those that need a person first.
func ProfileReasons() []string {
	return []string{
		rebootv1.ProfilesOffReason, rebootv1.UpdateFailedReason, rebootv1.RevisionStoppedReason, rebootv1.InvalidProfileReason,
		rebootv1.ProfileConflictReason, rebootv1.ProfileMissingReason, rebootv1.DriftedReason, rebootv1.UpdatePendingReason, rebootv1.UpdatingReason,
	}
}

func ofProfiles(v *admission.Verdict) []metav1.Condition {
	if !v.Profile.Concerned() {
		return nil
	}
	waiting := ""
	if v.Outcome == admission.Wait {
		waiting = v.Message
	}
	cause := v.Profile.Condition(waiting)
	return []metav1.Condition{profileCondition(cause.Reason, cause.Message)}
}

func profileCondition(reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	switch reason {
	case rebootv1.UpToDateReason:
		status = metav1.ConditionTrue
	case rebootv1.ProfilesOffReason:
		status = metav1.ConditionUnknown
	}
	return condition(rebootv1.HostProfileUpToDateCondition, status, reason, message)
}

// sumProfiles names the Machines behind each reason.
func sumProfiles(verdicts []*admission.Verdict) []metav1.Condition {
	machines := map[string][]string{}
	for _, v := range verdicts {
		for _, c := range ofProfiles(v) {
			machines[c.Reason] = append(machines[c.Reason], v.Machine.Name)
		}
	}
	reasons := slices.DeleteFunc(ProfileReasons(), func(reason string) bool { return len(machines[reason]) == 0 })
	switch {
	case len(machines) == 0:
		return nil
	case len(reasons) == 0:
		return []metav1.Condition{profileCondition(rebootv1.UpToDateReason, "Each Machine has its HostProfiles")}
	}
	lines := make([]string, len(reasons))
	for i, reason := range reasons {
		lines[i] = fmt.Sprintf("* %s: %s", reason, prose.Names(machines[reason]))
	}
	return []metav1.Condition{profileCondition(reasons[0], strings.Join(lines, "\n"))}
}
