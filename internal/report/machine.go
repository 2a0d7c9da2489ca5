// Package report words what was decided as conditions and status.
package report

import (
	"cmp"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Machine returns our conditions for a Machine. There are none if nothing concerns it.
func Machine(v admission.Verdict) []metav1.Condition {
	return append(ofReboots(&v), ofProfiles(&v)...)
}

func ofReboots(v *admission.Verdict) []metav1.Condition {
	if !v.Concerned && marks.Unshielded(v.Machine) {
		return nil
	}
	inService := inServiceTrue()
	if v.Phase != "" {
		inService = condition(rebootv1.InServiceCondition, metav1.ConditionFalse, string(v.Phase), phaseMessages[v.Phase])
	}
	if v.Phase != "" && v.InPlace {
		inService.Message = updateMessages[v.Phase]
	}
	boot := found(v.State(), cmp.Or(v.Profile.Tainted(), v.Need.Words()))
	if v.Outcome == admission.None {
		return []metav1.Condition{boot, inService}
	}
	if !v.InPlace {
		boot.Message = v.Wanted
	}
	return []metav1.Condition{boot, allowed(v.Outcome, v.Obstacle), inService}
}

// phaseMessages are fixed, because Cluster API copies a gate's message into Ready and on upwards.
var phaseMessages = map[rebootv1.Phase]string{
	rebootv1.PhasePreparing: "Preparing to reboot",
	rebootv1.PhaseDraining:  "Draining for a reboot",
	rebootv1.PhaseRebooting: "Rebooting",
	rebootv1.PhaseVerifying: "Verifying the new boot",
	rebootv1.PhaseFailed:    "The reboot has failed; see its MachineReboot",
}

// Merge returns a list of conditions in which ours are as in want, and reports whether it differs from have.
// It keeps other conditions, and ignores a change of generation alone.
func Merge(have, want []metav1.Condition, generation int64) ([]metav1.Condition, bool) {
	return merge(have, want, generation, MachineConditions()...)
}

// MachineConditions returns the types of those that the manager writes on Machines.
func MachineConditions() []string {
	return []string{rebootv1.BootUpToDateCondition, rebootv1.RebootAllowedCondition, rebootv1.InServiceCondition, rebootv1.HostProfileUpToDateCondition}
}

func merge(have, want []metav1.Condition, generation int64, types ...string) ([]metav1.Condition, bool) {
	merged, changed := have, false
	for _, ours := range types {
		wanted := meta.FindStatusCondition(want, ours)
		if saysTheSame(meta.FindStatusCondition(have, ours), wanted) {
			continue
		}
		if !changed {
			merged, changed = slices.Clone(have), true
		}
		if wanted == nil {
			meta.RemoveStatusCondition(&merged, ours)
		} else {
			set(&merged, *wanted, generation)
		}
	}
	return merged, changed
}

func saysTheSame(a, b *metav1.Condition) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

func allowed(outcome admission.Outcome, obstacle admission.Obstacle) metav1.Condition {
	if outcome == admission.Wait {
		return condition(rebootv1.RebootAllowedCondition, metav1.ConditionFalse, obstacle.Reason, obstacle.Message)
	}
	return condition(rebootv1.RebootAllowedCondition, metav1.ConditionTrue, rebootv1.AllowedReason, "")
}

// found is BootUpToDate where no request speaks for it.
func found(state detect.State, message string) metav1.Condition {
	status, reason := metav1.ConditionUnknown, rebootv1.DetectionOffReason
	switch state {
	case detect.UpToDate:
		status, reason = metav1.ConditionTrue, rebootv1.UpToDateReason
	case detect.Needed:
		status, reason = metav1.ConditionFalse, rebootv1.RebootRequiredReason
	case detect.Stale:
		reason = rebootv1.ProbeStaleReason
	case detect.Failed:
		reason = rebootv1.ProbeFailedReason
	case detect.Off:
	}
	return condition(rebootv1.BootUpToDateCondition, status, reason, message)
}

func inServiceTrue() metav1.Condition {
	return condition(rebootv1.InServiceCondition, metav1.ConditionTrue, rebootv1.InServiceReason, "")
}

var reasonForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

// condition is one that the API server takes, even if the reason comes from an annotation that someone has edited.
func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	const maxReasonBytes = 1024
	if len(reason) > maxReasonBytes || !reasonForm.MatchString(reason) {
		reason = kind
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: prose.Message(message)}
}
