package drain_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
)

func static(pod *corev1.Pod) {
	pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
}

func ofDaemonSet(ctx context.Context) podOption {
	GinkgoHelper()
	selected := map[string]string{"app": "agent"}
	set := &appsv1.DaemonSet{ObjectMeta: named("agent"), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selected},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selected},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
		},
	}}
	Expect(admin.Create(ctx, set)).To(Succeed())
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	}
}

func addRule(ctx context.Context, app string, config clusterv1.MachineDrainRuleDrainConfig) {
	GinkgoHelper()
	Expect(admin.Create(ctx, &clusterv1.MachineDrainRule{ObjectMeta: named(app), Spec: clusterv1.MachineDrainRuleSpec{
		Drain: config,
		Pods:  []clusterv1.MachineDrainRulePodSelector{{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}},
	}})).To(Succeed())
}

var _ = Describe("Which pods leave", func() {
	It("is drained only once the evicted pods are gone", func(ctx SpecContext) {
		web, db := runPod(ctx, "web"), runPod(ctx, "db")
		elsewhere := runPod(ctx, "elsewhere", onNode("w2"))
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("db", "web")}))
		Expect(evicted(ctx, web)).To(BeFalse(), "Remaining must not write")

		Expect(drainer.Evict(ctx)).To(Equal(fmt.Sprintf("waiting for pods %[1]s/db, %[1]s/web to leave", namespace)))
		Expect(evicted(ctx, web)).To(BeTrue())
		Expect(evicted(ctx, elsewhere)).To(BeFalse())
		remove(ctx, web)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("db")}))

		remove(ctx, db)
		Expect(drainer.Evict(ctx)).To(BeEmpty())
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})

	DescribeTable("the grace period", func(ctx SpecContext, given *int32, want int) {
		pod := runPod(ctx, "web")
		drainer.GracePeriodSeconds = given
		Expect(drainer.Evict(ctx)).NotTo(BeEmpty())
		Expect(current(ctx, pod).DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(want)))
	},
		Entry("is the pod's own by default", nil, 45),
		Entry("can be set", ptr.To[int32](7), 7),
		Entry("is never zero", ptr.To[int32](0), 1),
	)

	It("leaves DaemonSet, static, skipped and unselected pods", func(ctx SpecContext) {
		addRule(ctx, "by-rule", clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorSkip})
		drainer.PodSelector = mustSelect("app != unselected")
		staying := []*corev1.Pod{
			runPod(ctx, "agent", ofDaemonSet(ctx)),
			runPod(ctx, "etcd", static),
			runPod(ctx, "by-label", labelled(clusterv1.PodDrainLabel, "skip")),
			runPod(ctx, "by-rule"),
			runPod(ctx, "unselected"),
		}
		runPod(ctx, "web")

		Expect(drainer.Evict(ctx)).To(Equal("waiting for pod " + namespace + "/web to leave"))
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("web")}))
		for _, pod := range staying {
			Expect(evicted(ctx, pod)).To(BeFalse(), pod.Name)
		}
	})

	It("keeps the order of MachineDrainRules", func(ctx SpecContext) {
		addRule(ctx, "storage", clusterv1.MachineDrainRuleDrainConfig{
			Behavior: clusterv1.MachineDrainRuleDrainBehaviorDrain, Order: ptr.To[int32](100),
		})
		web, storage := runPod(ctx, "web"), runPod(ctx, "storage")
		for range 2 {
			Expect(drainer.Evict(ctx)).To(ContainSubstring("/web"))
			Expect(evicted(ctx, storage)).To(BeFalse())
		}
		remove(ctx, web)
		Expect(drainer.Evict(ctx)).To(ContainSubstring("/storage"))
		Expect(evicted(ctx, storage)).To(BeTrue())
	})

	DescribeTable("waits for a wait-completed pod only until it has finished", func(ctx SpecContext, phase corev1.PodPhase) {
		job := runPod(ctx, "backup", labelled(clusterv1.PodDrainLabel, "wait-completed"))
		Expect(drainer.Evict(ctx)).To(Equal("waiting for pod " + namespace + "/backup to complete"))
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("backup")}))

		stop(ctx, job, phase)
		Expect(drainer.Evict(ctx)).To(BeEmpty())
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
		Expect(evicted(ctx, job)).To(BeFalse())
	}, Entry(nil, corev1.PodSucceeded), Entry(nil, corev1.PodFailed))

	It("waits for an evicted pod until its kubelet has let go, but not for its finalizers", func(ctx SpecContext) {
		pod := runPod(ctx, "db-0", func(pod *corev1.Pod) { pod.Finalizers = []string{"example.org/keep"} })
		Expect(drainer.Evict(ctx)).NotTo(BeEmpty())
		stop(ctx, pod, corev1.PodSucceeded)
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("db-0")}))

		remove(ctx, pod)
		Expect(evicted(ctx, pod)).To(BeTrue(), "the finalizer keeps the object")
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})

	It("finds a pod behind a whole page of unselected ones", func(ctx SpecContext) {
		for i := range 101 {
			runPod(ctx, fmt.Sprintf("a-%03d", i))
		}
		runPod(ctx, "web")
		drainer.PodSelector = mustSelect("app = web")
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("web")}))
	})

	It("is never drained by a pod that keeps returning, until a rule skips it", func(ctx SpecContext) {
		pod := runPod(ctx, "tolerant")
		for range 3 {
			Expect(drainer.Evict(ctx)).To(ContainSubstring("/tolerant"))
			Expect(evicted(ctx, pod)).To(BeTrue())
			remove(ctx, pod)
			pod = runPod(ctx, "tolerant")
			Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("tolerant")}))
		}
		addRule(ctx, "tolerant", clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorSkip})
		Expect(drainer.Remaining(ctx)).To(Satisfy(drain.Remaining.Empty))
	})
})

func mustSelect(text string) labels.Selector {
	GinkgoHelper()
	selector, err := labels.Parse(text)
	Expect(err).NotTo(HaveOccurred())
	return selector
}
