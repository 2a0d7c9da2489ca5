package survey_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/survey"
)

var (
	selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "any"}}
	template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/app"}}},
	}
)

func controller(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: "uid", Controller: new(true)}}
}

func podOf(apiVersion, kind, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, OwnerReferences: controller(apiVersion, kind, name)}}
}

// run creates a workload of the kind, with so many of its pods wanted and ready.
func run(ctx context.Context, kind, name string, wanted, ready int32, owners ...metav1.OwnerReference) {
	GinkgoHelper()
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, OwnerReferences: owners}
	deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &wanted, Selector: selector.DeepCopy(), Template: *template.DeepCopy()}}
	replicaSet := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: &wanted, Selector: selector.DeepCopy(), Template: *template.DeepCopy()}}
	statefulSet := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &wanted, Selector: selector.DeepCopy(), Template: *template.DeepCopy()}}
	object := map[string]client.Object{"Deployment": deployment, "ReplicaSet": replicaSet, "StatefulSet": statefulSet}[kind]
	Expect(admin.Create(ctx, object)).To(Succeed())

	deployment.Status = appsv1.DeploymentStatus{Replicas: wanted, ReadyReplicas: ready}
	replicaSet.Status = appsv1.ReplicaSetStatus{Replicas: wanted, ReadyReplicas: ready}
	statefulSet.Status = appsv1.StatefulSetStatus{Replicas: wanted, ReadyReplicas: ready}
	Expect(admin.Status().Update(ctx, object)).To(Succeed())
}

func workload(kind, name string, ready int32) stored.Workload {
	return stored.Workload{Kind: kind, Namespace: namespace, Name: name, Ready: ready}
}

var _ = Describe("The workloads behind a node's pods", func() {
	It("are each found once, with a Deployment in place of its ReplicaSets", func(ctx SpecContext) {
		run(ctx, "Deployment", "web", 5, 4)
		run(ctx, "ReplicaSet", "web-old", 2, 2, controller("apps/v1", "Deployment", "web")...)
		run(ctx, "ReplicaSet", "web-new", 3, 2, controller("apps/v1", "Deployment", "web")...)
		run(ctx, "ReplicaSet", "canary", 1, 1, controller("argoproj.io/v1alpha1", "Rollout", "canary")...)
		run(ctx, "StatefulSet", "web", 3, 3)

		Expect(survey.Workloads(ctx, admin, []*corev1.Pod{
			podOf("apps/v1", "ReplicaSet", "web-old"), podOf("apps/v1", "ReplicaSet", "web-new"), podOf("apps/v1", "ReplicaSet", "canary"),
			podOf("apps/v1", "StatefulSet", "web"), podOf("apps/v1", "StatefulSet", "web"),
		})).To(ConsistOf(workload("Deployment", "web", 4), workload("ReplicaSet", "canary", 1), workload("StatefulSet", "web", 3)))
	})

	It("leave out what cannot be waited for", func(ctx SpecContext) {
		run(ctx, "StatefulSet", "db", 3, 3)
		run(ctx, "StatefulSet", "crashing", 3, 0)

		Expect(survey.Workloads(ctx, admin, []*corev1.Pod{
			{}, podOf("batch/v1", "Job", "db"), podOf("apps.kruise.io/v1beta1", "StatefulSet", "db"),
			podOf("apps/v1", "StatefulSet", "crashing"), podOf("apps/v1", "ReplicaSet", "deleted"),
		})).To(BeEmpty())
	})

	DescribeTable("that had three pods ready",
		func(ctx SpecContext, kind string, wanted, ready int, lack string) {
			run(ctx, kind, "app", int32(wanted), int32(ready))
			if lack != "" {
				lack = kind + " " + namespace + "/app has " + lack + " pods ready"
			}
			Expect(survey.NotReady(ctx, admin, []stored.Workload{workload(kind, "app", 3)})).To(Equal(lack))
		},
		Entry("are short with two", "StatefulSet", 3, 2, "2 of 3"),
		Entry("are back with three, although more are wanted", "Deployment", 9, 3, ""),
		Entry("are back with all that are wanted after a scale-in", "ReplicaSet", 1, 1, ""),
		Entry("are short of those otherwise", "ReplicaSet", 2, 1, "1 of 2"),
	)

	It("are not waited for once deleted", func(ctx SpecContext) {
		Expect(survey.NotReady(ctx, admin, []stored.Workload{workload("Deployment", "deleted", 3)})).To(BeEmpty())
	})

	It("are an error if they cannot be read", func(ctx SpecContext) {
		forbidden := MatchError(ContainSubstring("forbidden"))
		Expect(survey.Workloads(ctx, stranger, []*corev1.Pod{podOf("apps/v1", "StatefulSet", "db")})).Error().To(forbidden)
		Expect(survey.NotReady(ctx, stranger, []stored.Workload{workload("StatefulSet", "db", 3)})).Error().To(forbidden)
	})
})
