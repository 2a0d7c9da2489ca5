package cleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hooks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// readWorkload takes it as no fault that a cluster which has no nodes does not answer.
func (c *cluster) readWorkload(ctx context.Context) {
	err := c.connect(ctx)
	if err != nil && slices.ContainsFunc(c.members, func(m *member) bool { return m.machine.Spec.ProviderID != "" || m.machine.Status.NodeRef.IsDefined() }) {
		c.note(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.key.Name}}, Error,
			"its Nodes, pods and Jobs were not cleaned up: "+prose.Failure(err)+". Run again once the workload cluster can be read from here")
	}
}

func (c *cluster) connect(ctx context.Context) (err error) {
	if c.config, err = c.management.Workload(ctx, c.key, c.WorkloadTimeout); err != nil {
		return err
	}
	workload, err := client.New(c.config, client.Options{Scheme: c.management.Scheme()})
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := workload.List(ctx, &nodes); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := workload.List(ctx, &pods, client.InNamespace(rebootv1.HostNamespace), client.HasLabels{rebootv1.HostPodLabel}); err != nil {
		return err
	}
	// A hook's pods go with its Job.
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return metav1.GetControllerOfNoCopy(&pod) != nil })
	c.workload, c.nodes, c.pods = workload, pointers(nodes.Items), pointers(pods.Items)
	return nil
}

// cleanWorkload takes what belongs to no Machine, or may go although its Machine is left.
func (c *cluster) cleanWorkload(ctx context.Context) {
	owners, left := map[*corev1.Node]*member{}, map[string]bool{}
	for _, m := range c.members {
		for _, node := range m.nodes {
			owners[node] = m
		}
		if m.stays {
			left[marks.Grantee(m.machine)] = true
			for _, s := range m.unfinished() {
				left[s.Record.Name] = true
			}
		}
	}
	spared := slices.DeleteFunc(slices.Clone(c.pods), func(pod *corev1.Pod) bool { return !c.sparesPod(pod) })
	c.deleteOrders(ctx, spared)
	for _, pod := range c.pods {
		// An order that is still there could not be noted.
		if !slices.Contains(spared, pod) && !slices.ContainsFunc(c.members, func(m *member) bool { return slices.Contains(c.carriers(m), client.Object(pod)) }) {
			c.deletePod(ctx, pod)
		}
	}
	for _, node := range c.nodes {
		if m := owners[node]; m == nil && (marks.AnnouncedBy(node) == "" || c.unannounce(ctx, node)) {
			c.clearNode(ctx, node, "it has no Machine")
		} else if m != nil && m.stays {
			c.edit(ctx, c.workload, node, func() []string { return untaint(node) })
		}
	}
	c.cleanJobs(ctx, left)
	if !slices.ContainsFunc(c.changes, func(change Change) bool { return change.Result == Left || change.Result == Error }) {
		c.removeNamespace(ctx)
	}
}

// cleanJobs spares the Jobs of the requests that are left.
func (c *cluster) cleanJobs(ctx context.Context, left map[string]bool) {
	var jobs batchv1.JobList
	if err := c.workload.List(ctx, &jobs, client.HasLabels{rebootv1.HookOfLabel}); err != nil {
		c.outcome(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "*", Name: "*"}}, "list the hooks' Jobs", err)
		return
	}
	sample := map[string]*batchv1.Job{}
	for _, job := range pointers(jobs.Items) {
		if !left[stored.HookJobOf(&job.ObjectMeta).Reboot] {
			sample[job.Labels[rebootv1.HookOfLabel]] = job
		}
	}
	giveUp := time.Now().Add(c.HookTimeout)
	for _, label := range slices.Sorted(maps.Keys(sample)) {
		for c.windUp(ctx, label, sample[label], giveUp) {
			time.Sleep(lookEvery)
		}
	}
}

// windUp takes one step with the Jobs of one request, and reports whether more follow. Its cleanup hooks run before
// the Jobs go, since they undo what its preDrain hooks did.
func (c *cluster) windUp(ctx context.Context, label string, sample *batchv1.Job, giveUp time.Time) bool {
	runner := hooks.Runner{Workload: c.workload}
	jobs, err := runner.ListLabelled(ctx, label, time.Now())
	if err != nil {
		c.outcome(sample, "read it", err)
		return false
	}
	const runHook = "run this cleanup hook"
	switch step, failure := lifecycle.WindUp(jobs, time.Now()); {
	case !c.Apply && step.Action != "":
	case step.Action == lifecycle.DeleteJob:
		return c.do(hooks.Named(step.Job), "stop and delete it", func() error { return runner.Delete(ctx, step.Job) })
	case step.Action == lifecycle.ResumeJob:
		return c.do(hooks.Named(step.Job), runHook, func() error { return runner.Resume(ctx, step.Job) })
	case step.Action == lifecycle.Wait && time.Now().Before(giveUp):
		return true
	case step.Action == lifecycle.Wait && !c.Force:
		c.note(firstIn(jobs, lifecycle.JobRunning, lifecycle.JobDeleting), Left, fmt.Sprintf("it has not ended within --hook-timeout (%s). Run again once it has", c.HookTimeout))
		return false
	case failure != "" && !c.Force:
		c.note(firstIn(jobs, lifecycle.JobFailed), Left, failure)
		return false
	}
	for _, job := range jobs {
		if !c.Apply && job.State == lifecycle.JobSuspended && job.Stage == rules.Cleanup {
			c.changed(hooks.Named(job), runHook)
		}
		if job.State != lifecycle.JobDeleting {
			c.do(hooks.Named(job), "delete it", func() error { return runner.Delete(ctx, job) })
		}
	}
	return false
}

// firstIn needs one of the Jobs to be in one of the states.
func firstIn(jobs []lifecycle.Job, states ...lifecycle.JobState) *batchv1.Job {
	return hooks.Named(jobs[slices.IndexFunc(jobs, func(job lifecycle.Job) bool { return slices.Contains(states, job.State) })])
}
