// Package rolling decides what a RollingReboot does next. Admission asks for its Machines' reboots and holds them
// to its limits; this only moves it from phase to phase.
package rolling

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Facts is what is known of one pass that is not finished. Nothing in it is changed.
type Facts struct {
	Now     time.Time
	Cluster *clusterv1.Cluster
	Pass    *admission.Pass
	// Requests are those of the whole cluster.
	Requests    []*admission.Request
	Unreachable bool
	// Turn is nil until a step has asked for it.
	Turn *Turn
}

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until WakeAt.
	Wait Action = "Wait"
	// AskTurn asks for Facts.Turn.
	AskTurn Action = "AskTurn"
	// Write stores Step.Pass, locked on the version in Facts.
	Write Action = "Write"
)

// Step is the next thing to do.
type Step struct {
	Action Action
	Pass   *rebootv1.RollingReboot
	// Status says what is waited on.
	Status stored.Cause
	WakeAt time.Time
	// Event is to be emitted once the write has succeeded.
	Event *lifecycle.Event
}

// pass is Facts with a copy of the state, to be changed and saved.
type pass struct {
	Facts
	state stored.Pass
}

var cancelledByPerson = stored.Cause{Reason: string(rebootv1.RollingCancelled), Message: "The pass was cancelled"}

// Next returns the next step of a pass.
func Next(f Facts) Step {
	p := pass{Facts: f, state: f.Pass.State}
	switch paused := admission.Paused(f.Cluster, nil); {
	case paused != "":
		return wait(rebootv1.PausedReason, paused)
	case p.state.Ending != "":
		return p.stopping()
	case f.Pass.CancelRequested():
		return p.stop(rebootv1.RollingCancelled, cancelledByPerson)
	case f.Pass.Invalid != "":
		return wait(rebootv1.InvalidPolicyReason, f.Pass.Invalid)
	case f.Pass.Phase() == rebootv1.RollingPending:
		return p.pending()
	case f.Unreachable:
		return p.waitForCluster()
	}
	return p.running()
}

func (p pass) pending() Step {
	known := len(p.state.Policies)
	p.state.Remember(p.Pass.Policies)
	lost := rules.Lost(p.state.Policies, p.Pass.Policies)
	if len(p.state.Policies) > known {
		return p.save(rebootv1.RollingPending)
	}
	switch from := p.Pass.Origin().At; {
	case p.Pass.Spec.Paused:
		return wait(rebootv1.PausedReason, "The pass is paused")
	case len(lost) > 0:
		return wait(rebootv1.PolicyRemovedReason, "RebootPolicy "+prose.Names(lost)+" covered Machines of this pass and no longer does; restore the policy, or create the pass again")
	case from.After(p.Now):
		step := wait(rebootv1.ScheduledReason, "The pass begins at its bootedBefore, "+prose.Time(from))
		step.WakeAt = from
		return step
	case p.Unreachable:
		return p.waitForCluster()
	case p.Turn == nil:
		return Step{Action: AskTurn}
	case p.Turn.Ahead != "":
		return wait(rebootv1.QueuedReason, p.Turn.Ahead)
	}
	p.state.StartedAt = p.Now.UTC()
	return p.save(rebootv1.RollingRunning).tell(false, string(rebootv1.RollingRunning), "The pass over "+p.Pass.Target()+" has begun")
}

func (p pass) running() Step {
	survey, counts := p.Pass.Survey, p.Pass.Counts
	fresh := len(survey.Failures) > len(p.state.Failures)
	p.state.Failures = survey.Failures
	nothingLeft := counts.Waiting+counts.UnderWay == 0
	switch {
	case len(survey.Failures) >= p.Pass.MaxFailures() || (nothingLeft && counts.Failed > 0):
		message := "The pass has stopped, because these have failed: " + prose.Names(survey.Failures)
		if survey.FirstFailure != "" {
			message += ". " + survey.FirstFailure
		}
		return p.stop(rebootv1.RollingFailed, stored.Cause{Reason: rebootv1.TooManyFailuresReason, Message: message})
	case fresh:
		return p.save(rebootv1.RollingRunning).tell(true, "MachineFailed", "The pass goes on, although these have failed: "+prose.Names(survey.Failures))
	case nothingLeft && len(survey.Short) == 0 && !survey.Unsettled:
		return p.finish(rebootv1.RollingSucceeded, stored.Cause{Reason: string(rebootv1.RollingSucceeded), Message: p.tally()})
	}
	if step, busy := p.soak(); busy {
		return step
	}
	return p.waitForMachines()
}

// soak begins anew whenever a canary is not healthy.
func (p pass) soak() (Step, bool) {
	if !p.Pass.InCanaryStage() {
		return Step{}, false
	}
	tried, sick, soaking := p.Pass.Tried >= int(p.Pass.Spec.Canary.Count), p.Pass.Sick, !p.state.SoakFrom.IsZero()
	switch well := tried && len(sick) == 0 && (!p.Pass.Replaces() || len(p.Pass.Short) == 0); {
	case !well && soaking:
		p.state.SoakFrom = time.Time{}
		return p.save(rebootv1.RollingRunning), true
	case !well:
		return wait(rebootv1.SoakingReason, "The soak begins once these canaries are healthy: "+prose.Names(sick)), tried && len(sick) > 0
	case !soaking:
		p.state.SoakFrom = p.Now.UTC()
		return p.save(rebootv1.RollingRunning), true
	case p.Now.Before(p.Pass.SoakEnds()):
		step := wait(rebootv1.SoakingReason, "Watching the canaries until "+prose.Time(p.Pass.SoakEnds()))
		step.WakeAt = p.Pass.SoakEnds()
		return step, !p.Pass.Spec.Paused
	}
	p.state.Soaked = true
	return p.save(rebootv1.RollingRunning).tell(false, "Soaked", "The canaries have stayed healthy, and the rest may go"), true
}

// waitForMachines says what keeps them all, if none is going.
func (p pass) waitForMachines() Step {
	var first, follower *admission.Request
	going := p.Pass.Counts.UnderWay > 0
	for _, r := range p.Requests {
		if r.Origin.Pass != p.Pass.Name {
			continue
		}
		if going = going || r.Outcome == admission.Start; first == nil && r.Outcome == admission.Wait {
			first = r
		} else if r.Outcome == admission.Rebooting {
			follower = r
		}
	}
	switch short := p.Pass.Short; {
	case p.Pass.Spec.Paused:
		return wait(rebootv1.PausedReason, "The pass is paused. "+p.tally())
	case len(short) > 0 && (p.Pass.Replaces() || (first == nil && !going)):
		return wait(rebootv1.WaitingForReplacementReason, p.tally()+". Waiting for Machines of "+prose.Names(short))
	case first != nil && !going:
		return wait(first.Reason, p.tally()+". "+first.Machine.Name+" waits: "+first.Explain())
	case follower != nil && !going:
		return wait(rebootv1.BudgetExhaustedReason, p.tally()+". "+follower.Machine.Name+" waits for another request's reboot of it, which has failed")
	case p.Pass.Counts.Waiting > 0 && !going:
		return wait(rebootv1.MachineNotReadyReason, p.tally()+". Those still to go have no Node")
	}
	return wait(string(rebootv1.RollingRunning), p.tally())
}

func (p pass) tally() string {
	counts := p.Pass.Counts
	if counts.Total == 0 {
		return "No Machine of " + p.Pass.Target() + " is in the pass"
	}
	text := fmt.Sprintf("%d of %d Machines are done", counts.Done, counts.Total)
	if counts.Skipped > 0 {
		text += fmt.Sprintf(", and %d skipped", counts.Skipped)
	}
	return text
}

// stop writes down the intent, which withdraws the pass's requests and its taints.
func (p pass) stop(phase rebootv1.RollingPhase, cause stored.Cause) Step {
	if p.Pass.Phase() == rebootv1.RollingPending {
		return p.finish(phase, cause)
	}
	p.state.Ending, p.state.Cause = phase, cause
	return p.save(rebootv1.RollingRunning)
}

func (p pass) stopping() Step {
	switch {
	case p.Unreachable:
		return p.waitForCluster()
	case p.Pass.Unsettled:
		return wait(rebootv1.StoppingReason, p.state.Cause.Message+". Reboots that are under way are being undone, or seen through")
	}
	return p.finish(p.state.Ending, p.state.Cause)
}

func (p pass) finish(phase rebootv1.RollingPhase, cause stored.Cause) Step {
	p.state.Cause, p.state.FinishedAt, p.state.Counts = cause, p.Now.UTC(), new(p.Pass.Counts)
	return p.save(phase).tell(phase == rebootv1.RollingFailed, string(phase), cause.Message)
}

func (p pass) waitForCluster() Step {
	return wait(rebootv1.ClusterUnreachableReason, admission.Unreachable(p.Cluster))
}

func (p pass) save(phase rebootv1.RollingPhase) Step {
	return Step{Action: Write, Pass: advance(p.Pass.RollingReboot, phase, p.state)}
}

func advance(old *rebootv1.RollingReboot, phase rebootv1.RollingPhase, state stored.Pass) *rebootv1.RollingReboot {
	next := old.DeepCopy()
	metav1.SetMetaDataLabel(&next.ObjectMeta, rebootv1.PhaseLabel, string(phase))
	state.WriteTo(next)
	return next
}

func wait(reason, message string) Step {
	return Step{Action: Wait, Status: stored.Cause{Reason: reason, Message: message}}
}

func (s Step) tell(warning bool, reason, message string) Step {
	s.Event = &lifecycle.Event{Warning: warning, Reason: reason, Message: message}
	return s
}
