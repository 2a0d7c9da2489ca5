package survey_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/survey"
)

func runPod(ctx context.Context, meta metav1.ObjectMeta, node string, ready corev1.ConditionStatus) {
	GinkgoHelper()
	pod := &corev1.Pod{ObjectMeta: meta, Spec: *template.Spec.DeepCopy()}
	pod.Spec.NodeName = node
	Expect(admin.Create(ctx, pod)).To(Succeed())
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
	Expect(admin.Status().Update(ctx, pod)).To(Succeed())
}

var _ = Describe("A cluster", func() {
	It("has load balancers only with a Service of that type", func(ctx SpecContext) {
		for _, kind := range []corev1.ServiceType{corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer} {
			Expect(admin.Create(ctx, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "web-"},
				Spec:       corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}},
			})).To(Succeed())
			Expect(survey.HasLoadBalancers(ctx, admin)).To(Equal(kind == corev1.ServiceTypeLoadBalancer))
		}
	})

	It("lists one Node's pods from all namespaces", func(ctx SpecContext) {
		runPod(ctx, metav1.ObjectMeta{Namespace: namespace, Name: "here"}, "w1", corev1.ConditionTrue)
		runPod(ctx, metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "here-too"}, "w1", corev1.ConditionFalse)
		runPod(ctx, metav1.ObjectMeta{Namespace: namespace, Name: "elsewhere"}, "w2", corev1.ConditionTrue)
		Expect(survey.PodsOn(ctx, admin, "w1")).To(ConsistOf(HaveField("Name", "here"), HaveField("Name", "here-too")))
	})

	It("names the control plane's static pods that are not Ready, on the given Nodes only", func(ctx SpecContext) {
		component := func(name string, static bool) metav1.ObjectMeta {
			meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: map[string]string{"tier": "control-plane"}}
			if static {
				meta.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
			}
			return meta
		}
		runPod(ctx, component("etcd-cp1", true), "cp1", corev1.ConditionFalse)
		runPod(ctx, component("etcd-cp2", true), "cp2", corev1.ConditionTrue)
		runPod(ctx, component("add-on", false), "cp2", corev1.ConditionFalse)

		Expect(survey.ControlPlane(ctx, admin, []string{"cp2", "cp3"})).To(BeEmpty())
		Expect(survey.ControlPlane(ctx, admin, []string{"cp1", "cp2"})).To(HaveSuffix("not Ready: etcd-cp1"))
	})

	It("gives an error for what cannot be read", func(ctx SpecContext) {
		forbidden := MatchError(ContainSubstring("forbidden"))
		Expect(survey.HasLoadBalancers(ctx, stranger)).Error().To(forbidden)
		Expect(survey.PodsOn(ctx, stranger, "w1")).Error().To(forbidden)
		Expect(survey.ControlPlane(ctx, stranger, []string{"cp1"})).Error().To(forbidden)
	})
})
