package lifecycle

import (
	"slices"
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// JobList is the hooks' Jobs of one record. Those of cleanup hooks are in the order in which they are to run.
type JobList struct {
	Finding
	Items []Job
	// Refused says, by the hook's ID, why its Job could not be created just now.
	Refused map[string]string
}

// Job is what a hook's Job shows. It holds all that is needed to finish it, since its policy may be gone.
type Job struct {
	Namespace, Name string
	// Hook is the ID of its hook.
	Hook  string
	Stage rules.Stage
	State JobState
	// Message says why it failed.
	Message       string
	IgnoreFailure bool
}

// JobState is how far a Job has come.
type JobState string

// The states of a Job. One that has run past its timeout is JobFailed.
const (
	JobSuspended JobState = "Suspended"
	JobRunning   JobState = "Running"
	JobSucceeded JobState = "Succeeded"
	JobFailed    JobState = "Failed"
	JobDeleting  JobState = "Deleting"
)

var hookReasons = map[rules.Stage]string{
	rules.PreDrain: rebootv1.PreDrainHookReason, rules.PostDrain: rebootv1.PostDrainHookReason,
	rules.PostBoot: rebootv1.PostBootHookReason, rules.Cleanup: rebootv1.CleanupHookReason,
}

var hookPrefixes = map[rules.Stage]string{
	rules.PreDrain: rebootv1.PreDrainHookPrefix, rules.PostDrain: rebootv1.PostDrainHookPrefix, rules.PostBoot: rebootv1.PostBootHookPrefix,
}

// hookRun is where a stage's hooks stand: busy with a step, failed, or neither and so done.
type hookRun struct {
	step    Step
	busy    bool
	failure string
}

func busyWith(step Step) hookRun {
	return hookRun{step: step, busy: true}
}

// preDrainHooks first leaves the cleanup Jobs in the workload cluster, suspended. There they outlast the policy,
// a move and the Machine, and nobody who may only edit the record can change what they run.
func (r reboot) preDrainHooks() (Step, bool) {
	for _, hook := range r.Clearance.Settings.Hooks[rules.Cleanup] {
		if _, run := r.ensureJob(hook); run.busy || run.failure != "" {
			return r.beforeTheSignal(run)
		}
	}
	return r.beforeTheSignal(r.runHooks(rules.PreDrain))
}

func (r reboot) postDrainHooks() (Step, bool) {
	return r.beforeTheSignal(r.runHooks(rules.PostDrain))
}

func (r reboot) beforeTheSignal(run hookRun) (Step, bool) {
	if run.failure != "" {
		return r.undo(stored.Cause{Reason: rebootv1.GateClosedReason, Message: run.failure}, fault), true
	}
	run.step.WakeAt = rules.Earliest(run.step.WakeAt, r.Clearance.OpenUntil)
	return run.step, run.busy
}

// runHooks runs a stage's Jobs one by one, and then waits for other controllers' annotations.
func (r reboot) runHooks(stage rules.Stage) hookRun {
	for _, hook := range r.Clearance.Settings.Hooks[stage] {
		job, run := r.ensureJob(hook)
		if !run.busy && run.failure == "" {
			run = r.await(job)
		}
		if run.busy || (run.failure != "" && hook.FailurePolicy != rebootv1.HookIgnore) {
			return run
		}
	}
	var holders []string
	for key := range r.Machine.Annotations {
		if strings.HasPrefix(key, hookPrefixes[stage]) {
			holders = append(holders, key)
		}
	}
	if len(holders) > 0 {
		return busyWith(r.waitAs(hookReasons[stage], "Waiting for these annotations to be removed from the Machine: "+prose.Names(holders)))
	}
	return hookRun{}
}

// listJobs is busy until the Jobs are known.
func (r reboot) listJobs() hookRun {
	switch {
	case r.Jobs == nil:
		return busyWith(Step{Action: ListJobs})
	case r.Jobs.Problem != "":
		return busyWith(r.wait("The hooks' Jobs cannot be read: " + r.Jobs.Problem).until(r.Now.Add(RetryUnreachable)))
	}
	return hookRun{}
}

func (r reboot) ensureJob(hook rules.Hook) (Job, hookRun) {
	if !r.progress.Attempt.Hooked {
		r.progress.Attempt.Hooked = true
		return Job{}, busyWith(r.save(r.phase))
	}
	if run := r.listJobs(); run.busy {
		return Job{}, run
	}
	if i := slices.IndexFunc(r.Jobs.Items, func(job Job) bool { return job.Hook == hook.ID() && job.Namespace == hook.Namespace }); i >= 0 {
		return r.Jobs.Items[i], hookRun{}
	}
	if refusal, refused := r.Jobs.Refused[hook.ID()]; refused {
		return Job{}, hookRun{failure: "The Job of the " + hook.ID() + " was refused: " + refusal}
	}
	return Job{}, busyWith(Step{Action: CreateJob, Hook: hook})
}

func (r reboot) await(job Job) hookRun {
	name := "Job " + job.Namespace + "/" + job.Name + " of the " + job.Hook
	switch job.State {
	case JobSucceeded:
		return hookRun{}
	case JobFailed:
		return hookRun{failure: prose.Because(name+" failed", job.Message)}
	default:
		return busyWith(r.waitAs(hookReasons[job.Stage], "Waiting for "+name).until(r.lookAgain(r.progress.Attempt.StartedAt)))
	}
}

// cleanUp stops the other hooks, so that none acts after it, and runs the cleanup Jobs. One that fails does not
// keep the rest from running.
func (r reboot) cleanUp() hookRun {
	if !r.progress.Attempt.Hooked {
		return hookRun{}
	}
	if run := r.listJobs(); run.busy {
		return run
	}
	for _, job := range r.Jobs.Items {
		switch {
		case job.Stage == rules.Cleanup:
		case job.State == JobDeleting:
			return r.await(job)
		case job.State == JobRunning || job.State == JobSuspended:
			return busyWith(Step{Action: DeleteJob, Job: job})
		}
	}
	var result hookRun
	for _, job := range r.Jobs.Items {
		if job.Stage != rules.Cleanup || job.State == JobDeleting {
			continue
		}
		if job.State == JobSuspended {
			return busyWith(Step{Action: ResumeJob, Job: job})
		}
		if run := r.await(job); run.busy {
			return run
		} else if run.failure != "" && !job.IgnoreFailure && result.failure == "" {
			result.failure = run.failure + ". Clean up by hand, and delete that Job to go on"
		}
	}
	return result
}

// clearJobs deletes the Jobs once cleanUp is done with them. An event is all that is left of a failed one.
func (r reboot) clearJobs() (Step, bool) {
	if r.Jobs != nil {
		for _, job := range r.Jobs.Items {
			switch step := (Step{Action: DeleteJob, Job: job}); job.State {
			case JobDeleting:
			case JobFailed:
				return step.warn(rebootv1.HookFailedReason, r.await(job).failure), true
			default:
				return step, true
			}
		}
	}
	return Step{}, false
}
