package lifecycle_test

import (
	"slices"
	"strings"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// hookJobs is the hooks' Jobs in the workload cluster. Each is named for its hook.
type hookJobs struct {
	jobs       []lifecycle.Job
	jobRefusal string
	// owesCleanup lasts from the start of a preDrain Job until a cleanup Job has started after it.
	owesCleanup bool
}

// addHooks gives the policy one hook at each stage, named for the stage.
func (w *world) addHooks() {
	w.policy().Hooks = &rebootv1.Hooks{
		PreDrain: []rebootv1.Hook{{Name: "preDrain"}}, PostDrain: []rebootv1.Hook{{Name: "postDrain"}},
		PostBoot: []rebootv1.Hook{{Name: "postBoot"}}, Cleanup: []rebootv1.Hook{{Name: "cleanup"}},
	}
}

func (w *world) createJob(list *lifecycle.JobList, hook rules.Hook) {
	if w.jobRefusal != "" {
		list.Refused[hook.ID()] = w.jobRefusal
		return
	}
	job := lifecycle.Job{
		Namespace: hook.Namespace, Name: hook.Name, Hook: hook.ID(), Stage: hook.Stage,
		State: lifecycle.JobRunning, IgnoreFailure: hook.FailurePolicy == rebootv1.HookIgnore,
	}
	write := "run " + job.Name
	switch hook.Stage {
	case rules.PreDrain:
		w.checkDisruption()
		w.owesCleanup = len(w.policy().Hooks.Cleanup) > 0
	case rules.PostDrain:
		w.checkDisruption()
		w.promise(!w.occupied || w.drainIsForced() || w.remedy(), "postDrain runs on a drained node")
	case rules.PostBoot:
		w.promise(w.bootEnded(), "postBoot runs on a new boot")
	case rules.Cleanup:
		job.State, write = lifecycle.JobSuspended, "park "+job.Name
	}
	w.promise(w.progress().Attempt.Hooked, "the record knows of a Job before it exists")
	w.jobs, list.Items, w.writes = append(w.jobs, job), append(list.Items, job), append(w.writes, write)
}

func (w *world) resumeJob(job lifecycle.Job) {
	w.promise(!slices.ContainsFunc(w.jobs, func(j lifecycle.Job) bool { return j.State == lifecycle.JobRunning || j.State == lifecycle.JobDeleting }),
		"cleanup runs alone, so that nothing acts after it")
	w.jobs[slices.Index(w.jobs, job)].State = lifecycle.JobRunning
	w.owesCleanup, w.writes = false, append(w.writes, "run "+job.Name)
}

// deleteJob leaves a Job that runs until its pods have ended.
func (w *world) deleteJob(job lifecycle.Job) {
	i := slices.Index(w.jobs, job)
	if job.State == lifecycle.JobRunning {
		w.promise(job.Stage != rules.Cleanup, "a cleanup is not cut short")
		w.jobs[i].State, w.writes = lifecycle.JobDeleting, append(w.writes, "stop "+job.Name)
		return
	}
	w.jobs, w.writes = slices.Delete(w.jobs, i, i+1), append(w.writes, "delete "+job.Name)
}

// jobsEnd ends the pods of all Jobs, and reports whether there were any.
func (w *world) jobsEnd(state lifecycle.JobState) bool {
	before := slices.Clone(w.jobs)
	w.jobs = slices.DeleteFunc(w.jobs, func(job lifecycle.Job) bool { return job.State == lifecycle.JobDeleting })
	for i := range w.jobs {
		if job := &w.jobs[i]; job.State == lifecycle.JobRunning {
			job.State, job.Message = state, "its pod ended"
		}
	}
	return !slices.Equal(before, w.jobs)
}

// runHooks has the manager go on for as long as only Jobs hold it up. They all succeed.
func (w *world) runHooks() {
	for w.settle(); w.jobsEnd(lifecycle.JobSucceeded); {
		w.settle()
	}
}

func (w *world) deleteFailedJobs() {
	w.jobs = slices.DeleteFunc(w.jobs, func(job lifecycle.Job) bool { return job.State == lifecycle.JobFailed })
}

// hooksRun names the Jobs that have started, in order.
func (w *world) hooksRun() []string {
	var names []string
	for _, write := range w.writes {
		if name, ran := strings.CutPrefix(write, "run "); ran {
			names = append(names, name)
		}
	}
	return names
}
