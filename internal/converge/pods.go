package converge

import (
	"cmp"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	// betweenPods keeps a helper that ends with no answer from being run again and again at once.
	betweenPods = 15 * time.Second
	// podStarts is time for a pod to start and for its kubelet to say so.
	podStarts = time.Minute
	// podStalls is longer than most pods take, which spares a look at their Secrets.
	podStalls = 10 * time.Second
)

// PodName is the same for all jobs on a Machine, so that it has at most one pod.
func PodName(machine string) string {
	return "profile-" + stored.Digest(machine)
}

// follow waits for the host's word. An order is never sent twice: if its pod is lost, another only asks what
// became of it.
func (m machine) follow(asking hostspec.Job) Step {
	update, pod := m.State.Update, m.Pod
	applying := pod != nil && pod.Job == hostspec.Apply && asking == hostspec.Settle
	switch {
	case pod != nil && (pod.ID != update.ID || (pod.Job != asking && !applying)):
		return Step{Action: DeletePod}
	case pod != nil && pod.Report != nil && answers(asking, pod.Report.Outcome):
		return m.answered(*pod.Report)
	case m.silent():
		return m.blameSilence()
	case pod == nil && m.Node == nil:
		return Step{Action: Wait, At: m.future(update.Overdue)}
	case pod == nil:
		return Step{Action: CreatePod, Job: m.job(asking)}
	}
	if trouble := troubleOf(pod); trouble != "" && trouble != update.Trouble {
		update.Trouble = trouble
		return m.save()
	}
	if applying {
		return m.followApply()
	}
	if again := pod.StartedAt.Add(betweenPods); pod.Ended && m.Now.Before(again) {
		return Step{Action: Wait, At: again}
	} else if pod.Ended {
		return Step{Action: DeletePod}
	}
	return m.waitForWord()
}

func (m machine) followApply() Step {
	update, pod := m.State.Update, m.Pod
	switch late := update.Deadline.Add(podStarts); {
	case pod.Ended && pod.NeverRan && update.Fault == "":
		// A kubelet that has just been restarted can say this of a pod that did run, so the host is asked as well.
		update.Fault = cmp.Or(pod.Trouble, "the pod could not start")
		return m.save()
	case pod.Ended:
		return Step{Action: DeletePod}
	case pod.Running:
		return m.waitForWord()
	case m.Now.Before(update.Deadline) && pod.NoOrder:
		return m.supply()
	case m.Now.Before(update.Deadline):
		return Step{Action: Wait, At: rules.Earliest(update.Deadline, m.future(pod.StartedAt.Add(podStalls)))}
	case pod.NeverRan && health.NodeReady(m.Node):
		return m.end(hostspec.Report{Outcome: hostspec.Refused, Message: pod.Trouble})
	case m.Now.Before(late):
		return Step{Action: Wait, At: late}
	default:
		return Step{Action: DeletePod}
	}
}

func (m machine) waitForWord() Step {
	return Step{Action: Wait, At: cmp.Or(m.future(m.State.Update.Overdue), m.future(m.Pod.StartedAt.Add(podStarts)))}
}

// future returns a time if it has yet to come, and otherwise zero.
func (m machine) future(at time.Time) time.Time {
	if at.After(m.Now) {
		return at
	}
	return time.Time{}
}

// silent reports whether the word is overdue. After a pause or a move it is late through no fault of the host's, so
// a pod must have had its chance.
func (m machine) silent() bool {
	update, pod := m.State.Update, m.Pod
	if update.Blamed || m.Now.Before(update.Overdue) {
		return false
	}
	if pod == nil || update.Step == stored.UpdateMarking {
		return update.Trouble != "" || (m.Node == nil && m.Machine.Status.NodeRef.IsDefined())
	}
	if pod.Job == hostspec.Apply {
		return pod.Running && !pod.Ended
	}
	return pod.Ended || !m.Now.Before(pod.StartedAt.Add(podStarts))
}

// answers reports whether an outcome settles what a job asks.
func answers(asking hostspec.Job, outcome hostspec.Outcome) bool {
	return outcome != hostspec.Unknown && outcome != hostspec.Probed && (outcome != hostspec.Staged || asking == hostspec.Settle)
}

func troubleOf(pod *Pod) string {
	if pod.Report != nil {
		return prose.Text(pod.Report.Message)
	}
	return pod.Trouble
}

func (m machine) answered(report hostspec.Report) Step {
	update := m.State.Update
	switch update.Trouble = ""; {
	case report.Outcome == hostspec.Staged:
		update.Step = stored.UpdateStaged
		return m.save()
	case report.Outcome == hostspec.Applied:
		update.Step, update.Fault, m.State.Lost = stored.UpdateMarking, "", false
		m.noteProbe(report)
		return m.save()
	case update.Step == stored.UpdateConfirming && !report.Outcome.Failed():
		// To try again would reboot the node again and again.
		return m.end(hostspec.Report{Outcome: hostspec.RolledBack, Message: prose.Because("what was staged did not outlast the boot", report.Message)})
	case report.Outcome == hostspec.NotApplied && update.Fault != "":
		return m.end(hostspec.Report{Outcome: hostspec.Refused, Message: update.Fault})
	}
	return m.end(report)
}

// Refused returns the Machine, which must be as it is stored now, with the reason why a pod was not accepted.
func Refused(f Facts, job stored.ProfileJob, why string) *clusterv1.Machine {
	f.State, _ = stored.HostStateOf(f.Machine)
	m := machine{f}
	switch update := m.State.Update; {
	case update == nil:
		m.State.Drift.CheckedAt, m.State.Drift.Problem = m.Now.UTC(), why
	case job.Job == hostspec.Apply:
		update.Step, update.Trouble = stored.UpdateRefused, why
	default:
		update.Trouble = why
	}
	return m.save().Machine
}
