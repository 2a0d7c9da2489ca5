package follow

import (
	"cmp"
	"fmt"
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Result is how a request has ended. Of several, the greatest counts.
type Result int

// The results.
const (
	Succeeded Result = iota
	Cancelled
	Unfinished
	Failed
)

// state is what is shown of one object.
type state struct {
	phase, reason, message string
	result                 Result
}

const notSeen = "The manager has yet to report on it"

// stateOfReboot goes by status, and not by the label, which is written before the words that go with it.
func stateOfReboot(r *rebootv1.MachineReboot) state {
	ready := plan.Ready(r.Status.Conditions)
	s := state{string(cmp.Or(r.Status.Phase, rebootv1.PhasePending)), ready.Reason, ready.Message, Unfinished}
	switch progress, _ := stored.ProgressOf(r); {
	case r.Status.Phase == rebootv1.PhaseSucceeded:
		s.result = Succeeded
	// The host has rolled the change back, and nobody has cancelled it.
	case r.Status.Phase == rebootv1.PhaseCancelled && ready.Reason == rebootv1.UpdateFailedReason:
		s.result = Failed
	case r.Status.Phase == rebootv1.PhaseCancelled:
		s.result = Cancelled
	// Either could last for ever.
	case r.Status.Phase == rebootv1.PhaseFailed, r.Status.Phase == rebootv1.PhasePending && progress.GaveUp && !r.CancelRequested():
		s.result = Failed
	case r.Status.Phase == "":
		s.message = notSeen
	}
	return s
}

func stateOfPass(r *rebootv1.RollingReboot) state {
	ready := plan.Ready(r.Status.Conditions)
	s := state{string(cmp.Or(r.Status.Phase, rebootv1.RollingPending)), ready.Reason, ready.Message, Unfinished}
	switch r.Status.Phase {
	case rebootv1.RollingSucceeded:
		s.result = Succeeded
	case rebootv1.RollingCancelled:
		s.result = Cancelled
	case rebootv1.RollingFailed:
		s.result = Failed
	case "":
		s.message = notSeen
	}
	if finish := r.Status.EstimatedFinish; finish != nil && s.result == Unfinished {
		s.message += "; expected to finish at " + prose.Time(finish.Time)
	}
	return s
}

func (s state) String() string {
	text := s.phase
	if s.reason != "" && s.reason != s.phase {
		text += " (" + s.reason + ")"
	}
	return prose.Because(text, s.message)
}

// tally sums up several requests.
func tally(results []Result) string {
	counts := map[Result]int{}
	for _, result := range results {
		counts[result]++
	}
	var parts []string
	for result, word := range []string{Succeeded: "succeeded", Cancelled: "cancelled", Unfinished: "unfinished", Failed: "failed"} {
		if n := counts[Result(result)]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, word))
		}
	}
	return strings.Join(parts, ", ")
}
