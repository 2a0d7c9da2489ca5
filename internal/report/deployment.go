package report

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Deployment sums up the verdicts on one MachineDeployment's Machines. There are no conditions if nothing
// concerns any of them.
func Deployment(verdicts []*admission.Verdict) []metav1.Condition {
	return append(sumReboots(verdicts), sumProfiles(verdicts)...)
}

func sumReboots(verdicts []*admission.Verdict) []metav1.Condition {
	if !slices.ContainsFunc(verdicts, func(v *admission.Verdict) bool { return v.Concerned }) {
		return nil
	}
	if !slices.ContainsFunc(verdicts, func(v *admission.Verdict) bool { return v.Outcome != admission.None }) {
		return []metav1.Condition{sumBoots(verdicts), inServiceTrue()}
	}
	return []metav1.Condition{sumBoots(verdicts), sumAllowed(verdicts), sumInService(verdicts)}
}

// sumBoots is True only if it is for every Machine.
func sumBoots(verdicts []*admission.Verdict) metav1.Condition {
	machines := map[detect.State][]string{}
	for _, v := range verdicts {
		machines[v.State()] = append(machines[v.State()], v.Machine.Name)
	}
	switch {
	case len(machines[detect.Needed]) > 0:
		return found(detect.Needed, fmt.Sprintf("%d of %d Machines to reboot", len(machines[detect.Needed]), len(verdicts)))
	case len(machines[detect.Failed]) > 0:
		return found(detect.Failed, "These Machines could not be checked: "+prose.Names(machines[detect.Failed]))
	case len(machines[detect.Stale]) > 0:
		return found(detect.Stale, "Some Machines have not been checked lately")
	case len(machines[detect.Off]) == len(verdicts):
		return found(detect.Off, detect.Finding{}.Words())
	case len(machines[detect.Off]) > 0:
		return found(detect.Off, "Nothing checks these Machines: "+prose.Names(machines[detect.Off]))
	}
	return found(detect.UpToDate, "No Machine needs a reboot")
}

// sumAllowed has one line for each reason, with the words of the first Machine that waits for it.
func sumAllowed(verdicts []*admission.Verdict) metav1.Condition {
	waiting := map[string][]string{}
	words := map[string]string{}
	for _, v := range verdicts {
		if v.Outcome != admission.Wait {
			continue
		}
		if len(waiting[v.Reason]) == 0 {
			words[v.Reason] = v.Explain()
		}
		waiting[v.Reason] = append(waiting[v.Reason], v.Machine.Name)
	}
	reasons := slices.DeleteFunc(rebootv1.WaitReasons(), func(reason string) bool { return len(waiting[reason]) == 0 })
	if len(reasons) == 0 {
		return allowed(admission.Start, admission.Obstacle{})
	}
	lines := make([]string, len(reasons))
	for i, reason := range reasons {
		lines[i] = fmt.Sprintf("* %s: %s", prose.Names(waiting[reason]), words[reason])
	}
	return allowed(admission.Wait, admission.Obstacle{Reason: reasons[0], Message: strings.Join(lines, "\n")})
}

// sumInService says Failed if any Machine is, and otherwise Rebooting for every phase, so that it is written
// once for a reboot and not once for a step.
func sumInService(verdicts []*admission.Verdict) metav1.Condition {
	var failed, underWay []string
	for _, v := range verdicts {
		switch v.Phase {
		case "":
		case rebootv1.PhaseFailed:
			failed = append(failed, v.Machine.Name)
		default:
			underWay = append(underWay, v.Machine.Name)
		}
	}
	reason, message := rebootv1.PhaseFailed, "Failed: "+prose.Names(failed)
	switch {
	case len(failed)+len(underWay) == 0:
		return inServiceTrue()
	case len(failed) == 0:
		reason, message = rebootv1.PhaseRebooting, "Out of service: "+prose.Names(underWay)
	case len(underWay) > 0:
		message += "; also out of service: " + prose.Names(underWay)
	}
	return condition(rebootv1.InServiceCondition, metav1.ConditionFalse, string(reason), message)
}
