package hooks_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hooks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

func newHook(stage rules.Stage, name string) rules.Hook {
	hook := rules.Hook{Hook: rebootv1.Hook{Name: name, Namespace: namespace}, Policy: "ceph", Stage: stage}
	hook.Template.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "example.invalid/hook"}}
	return hook
}

func create(ctx context.Context, hook rules.Hook) lifecycle.Job {
	GinkgoHelper()
	job, err := runner.Create(ctx, hook, time.Now())
	Expect(err).NotTo(HaveOccurred())
	return job
}

func objectOf(ctx context.Context, job lifecycle.Job) *batchv1.Job {
	GinkgoHelper()
	object := &batchv1.Job{}
	Expect(admin.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: job.Name}, object)).To(Succeed())
	return object
}

var _ = Describe("A hook's Job", func() {
	It("keeps the template's own metadata and variables, after ours, in every container", func(ctx SpecContext) {
		hook := newHook(rules.PreDrain, "set")
		own := corev1.EnvVar{Name: "HOST", Value: "$(NODE_NAME)"}
		pod := &hook.Template.Spec.Template
		hook.Template.Labels, pod.Labels = map[string]string{"team": "storage"}, map[string]string{"app": "ceph"}
		pod.Spec.Containers[0].Env = []corev1.EnvVar{own}
		pod.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "example.invalid/hook", Env: []corev1.EnvVar{own}}}
		before := hook.Template.DeepCopy()

		job := objectOf(ctx, create(ctx, hook))
		Expect(job.Labels).To(HaveKeyWithValue("team", "storage"))
		Expect(job.Spec.Template.Labels).To(And(HaveKeyWithValue("app", "ceph"), HaveKeyWithValue(clusterv1.PodDrainLabel, "skip")))
		env := []corev1.EnvVar{
			{Name: "NODE_NAME", Value: "node-1"}, {Name: "MACHINE_NAME", Value: "w1"}, {Name: "MACHINE_NAMESPACE", Value: namespace},
			{Name: "CLUSTER_NAME", Value: "prod"}, {Name: "REBOOT_NAME", Value: "request"}, {Name: "REBOOT_HOOK", Value: "preDrain"}, own,
		}
		Expect(job.Spec.Template.Spec.InitContainers[0].Env).To(Equal(env))
		Expect(job.Spec.Template.Spec.Containers[0].Env).To(Equal(env))
		Expect(&hook.Template).To(Equal(before), "the policy's template is shared, and must not change")
	})

	It("cannot be suspended, expired or given another timeout by its template", func(ctx SpecContext) {
		hook := newHook(rules.PostBoot, "probe")
		spec := &hook.Template.Spec
		spec.Suspend, spec.TTLSecondsAfterFinished, spec.ActiveDeadlineSeconds = new(true), new(int32(0)), new(int64(5))

		job := create(ctx, hook)
		Expect(job.State).To(Equal(lifecycle.JobRunning))
		Expect(objectOf(ctx, job).Spec).To(And(
			HaveField("TTLSecondsAfterFinished", BeNil()), HaveField("ActiveDeadlineSeconds", HaveValue(BeEquivalentTo(600)))))
	})

	It("is accepted with the longest names, and differs between policies and attempts", func(ctx SpecContext) {
		runner.Subject.Reboot, runner.Subject.Machine = strings.Repeat("r", 253), strings.Repeat("m", 253)
		hook := newHook(rules.PostDrain, strings.Repeat("h", 30))
		create(ctx, hook)
		hook.Policy = strings.Repeat("p", 253)
		create(ctx, hook)
		runner.Subject.StartedAt = runner.Subject.StartedAt.Add(time.Second)
		create(ctx, hook)
		Expect(runner.List(ctx, time.Now())).To(HaveLen(3))
	})

	DescribeTable("is refused, with the cause",
		func(ctx SpecContext, spoil func(*rules.Hook), cause string) {
			hook := newHook(rules.PreDrain, "set")
			spoil(&hook)
			_, err := runner.Create(ctx, hook, time.Now())
			Expect(err).To(And(MatchError(hooks.ErrRefused), MatchError(ContainSubstring(cause))))
		},
		Entry("in a namespace that is missing", func(h *rules.Hook) { h.Namespace = "rook-ceph" }, `"rook-ceph" not found`),
		Entry("without an image", func(h *rules.Hook) { h.Template.Spec.Template.Spec.Containers[0].Image = "" }, "image: Required"),
		Entry("without permission", func(*rules.Hook) { runner.Workload = stranger }, "forbidden"),
	)

	It("is not taken as refused when a second try finds it there", func(ctx SpecContext) {
		hook := newHook(rules.PreDrain, "set")
		create(ctx, hook)
		_, err := runner.Create(ctx, hook, time.Now())
		Expect(err).To(And(HaveOccurred(), Not(MatchError(hooks.ErrRefused))))
		Expect(runner.List(ctx, time.Now())).To(HaveLen(1))
	})
})

var _ = Describe("A record's Jobs", func() {
	inState := func(state lifecycle.JobState) OmegaMatcher { return ConsistOf(HaveField("State", state)) }

	It("are listed from all namespaces in the order of their hooks, without another record's", func(ctx SpecContext) {
		first, second := newHook(rules.Cleanup, "z"), newHook(rules.Cleanup, "a")
		second.Order, second.Namespace, second.FailurePolicy = 1, metav1.NamespaceDefault, rebootv1.HookIgnore
		create(ctx, second)
		create(ctx, first)
		ours := runner
		runner.Subject.Reboot = "another"
		create(ctx, first)

		Expect(ours.List(ctx, time.Now())).To(HaveExactElements(
			And(HaveField("Hook", first.ID()), HaveField("Stage", rules.Cleanup), HaveField("IgnoreFailure", false)),
			And(HaveField("Hook", second.ID()), HaveField("Namespace", metav1.NamespaceDefault), HaveField("IgnoreFailure", true)),
		))
	})

	It("are an error, not an empty list, if they cannot be read", func(ctx SpecContext) {
		runner.Workload = stranger
		Expect(runner.List(ctx, time.Now())).Error().To(MatchError(ContainSubstring("forbidden")))
	})

	It("wait for any time if they are for cleanup, until they are resumed", func(ctx SpecContext) {
		job := create(ctx, newHook(rules.Cleanup, "unset"))
		Expect(runner.List(ctx, time.Now().AddDate(0, 1, 0))).To(inState(lifecycle.JobSuspended))
		Expect(runner.Resume(ctx, job)).To(Succeed())
		Expect(runner.List(ctx, time.Now())).To(inState(lifecycle.JobRunning))
	})

	It("count as failed a minute after their timeout, if their pods never end", func(ctx SpecContext) {
		hook := newHook(rules.PreDrain, "set")
		hook.TimeoutSeconds = new(int32(30))
		job, started := objectOf(ctx, create(ctx, hook)), metav1.Now()
		job.Status.StartTime = &started
		Expect(admin.Status().Update(ctx, job)).To(Succeed())

		Expect(runner.List(ctx, started.Add(80*time.Second))).To(inState(lifecycle.JobRunning))
		Expect(runner.List(ctx, started.Add(100*time.Second))).To(inState(lifecycle.JobFailed))
	})

	It("count as failed then too if another controller keeps them from starting", func(ctx SpecContext) {
		job := objectOf(ctx, create(ctx, newHook(rules.PreDrain, "set")))
		job.Spec.Suspend = new(true)
		Expect(admin.Update(ctx, job)).To(Succeed())

		Expect(runner.List(ctx, time.Now())).To(inState(lifecycle.JobRunning))
		Expect(runner.List(ctx, time.Now().Add(12*time.Minute))).To(inState(lifecycle.JobFailed))
	})

	It("stay listed for a minute at most if they are deleted while they run", func(ctx SpecContext) {
		Expect(runner.Delete(ctx, create(ctx, newHook(rules.PreDrain, "set")))).To(Succeed())
		Expect(runner.List(ctx, time.Now())).To(inState(lifecycle.JobDeleting))
		Expect(runner.List(ctx, time.Now().Add(2*time.Minute))).To(BeEmpty())
	})

	It("go at once otherwise, and may be deleted twice", func(ctx SpecContext) {
		job := create(ctx, newHook(rules.Cleanup, "unset"))
		Expect(runner.Delete(ctx, job)).To(Succeed())
		Expect(runner.List(ctx, time.Now())).To(BeEmpty())
		Expect(runner.Delete(ctx, job)).To(Succeed())
	})
})
