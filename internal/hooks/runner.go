package hooks

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/apireply"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// stuckAfter is how long a Job's pods get to end, once it has timed out or been deleted. On a dead node they never do.
const stuckAfter = time.Minute

// ErrRefused marks a Job that the cluster will not take as it is.
var ErrRefused = errors.New("refused")

// Runner handles the Jobs of one record.
type Runner struct {
	// Workload must not be cached.
	Workload client.Client
	Subject  Subject
}

// List returns the record's Jobs, from all namespaces, in the order in which they are to run.
func (r Runner) List(ctx context.Context, now time.Time) ([]lifecycle.Job, error) {
	return r.ListLabelled(ctx, r.Subject.label(), now)
}

// ListLabelled is List for a record that may be gone, by the value of rebootv1.HookOfLabel on its Jobs.
func (r Runner) ListLabelled(ctx context.Context, label string, now time.Time) ([]lifecycle.Job, error) {
	var list batchv1.JobList
	if err := r.Workload.List(ctx, &list, client.MatchingLabels{rebootv1.HookOfLabel: label}); err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b batchv1.Job) int {
		return cmp.Or(cmp.Compare(stored.HookJobOf(&a.ObjectMeta).Order, stored.HookJobOf(&b.ObjectMeta).Order), cmp.Compare(a.Name, b.Name))
	})
	var jobs []lifecycle.Job
	for i := range list.Items {
		if job := &list.Items[i]; job.DeletionTimestamp.IsZero() || now.Sub(job.DeletionTimestamp.Time) < stuckAfter {
			jobs = append(jobs, describe(job, now))
		}
	}
	return jobs, nil
}

// Create creates a hook's Job.
func (r Runner) Create(ctx context.Context, hook rules.Hook, now time.Time) (lifecycle.Job, error) {
	job := Job(hook, r.Subject)
	err := r.Workload.Create(ctx, job)
	if apireply.Refused(err) || apierrors.IsNotFound(err) {
		return lifecycle.Job{}, refusal{err}
	}
	return describe(job, now), err
}

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

// Resume lets a suspended Job run. Its timeout counts from now.
func (r Runner) Resume(ctx context.Context, job lifecycle.Job) error {
	return r.Workload.Patch(ctx, Named(job), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"suspend":false}}`)))
}

// Delete deletes a Job. One that runs stays listed until its pods are gone.
func (r Runner) Delete(ctx context.Context, job lifecycle.Job) error {
	propagation := metav1.DeletePropagationBackground
	if job.State == lifecycle.JobRunning {
		propagation = metav1.DeletePropagationForeground
	}
	return client.IgnoreNotFound(r.Workload.Delete(ctx, Named(job), client.PropagationPolicy(propagation)))
}

// Named returns a Job that has only its namespace and name.
func Named(job lifecycle.Job) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
}

func describe(job *batchv1.Job, now time.Time) lifecycle.Job {
	hook := stored.HookJobOf(&job.ObjectMeta)
	state, message := stateOf(job, now)
	return lifecycle.Job{
		Namespace: job.Namespace, Name: job.Name, Hook: prose.Text(hook.Hook), Stage: rules.Stage(hook.Stage),
		State: state, Message: prose.Text(message), IgnoreFailure: hook.IgnoreFailure,
	}
}

func stateOf(job *batchv1.Job, now time.Time) (lifecycle.JobState, string) {
	if !job.DeletionTimestamp.IsZero() {
		return lifecycle.JobDeleting, ""
	}
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return lifecycle.JobSucceeded, ""
		case c.Type == batchv1.JobFailed:
			return lifecycle.JobFailed, cmp.Or(c.Message, c.Reason)
		}
	}
	timeout := time.Duration(ptr.Deref(job.Spec.ActiveDeadlineSeconds, defaultTimeoutSeconds)) * time.Second
	// A Job that some other controller manages or suspends may never start.
	started, cleanup := job.Status.StartTime, stored.HookJobOf(&job.ObjectMeta).Stage == string(rules.Cleanup)
	if started == nil && !cleanup && !job.CreationTimestamp.IsZero() {
		started = &job.CreationTimestamp
	}
	switch {
	case cleanup && ptr.Deref(job.Spec.Suspend, false):
		return lifecycle.JobSuspended, ""
	case started != nil && now.Sub(started.Time) > timeout+stuckAfter:
		return lifecycle.JobFailed, "it ran past its timeout, and has not ended"
	}
	return lifecycle.JobRunning, ""
}
