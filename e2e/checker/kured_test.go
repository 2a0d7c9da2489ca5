package checker_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

func runKured(name, lock string) {
	labels := map[string]string{"name": name}
	ds := &appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "c", Image: "example.invalid/kured:1.23.0", Args: []string{"--ds-namespace=" + namespace, "--ds-name=" + name},
		}}}},
	}}
	ds.Annotations = map[string]string{"weave.works/kured-node-lock": lock}
	create(ds)
	editStatus(ds, func() { ds.Status.DesiredNumberScheduled = 4 })
	DeferCleanup(func() { Expect(api.Delete(ctx, ds)).To(Succeed()) })
}

var _ = Describe("kured's lock", func() {
	BeforeEach(setStage)

	It("takes a slot until it expires, and keeps even an override off its holder", func() {
		addPolicy("p", limitTo("2"))
		runKured("kured", `{"maxOwners":2,"locks":[{"nodeID":"w4"},{"nodeID":"w1","created":"2020-01-01T00:00:00Z","TTL":60000000000}]}`)
		watch()
		request("w1").start()
		request("w2").start()
		request("w4", overriding(rebootv1.OverrideBudget)).start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w2", "[w2 w1 w4] were under way"), broken(checker.Budget, "w4", "held kured's lock")))
	})

	It("takes every slot if it is no Machine's", func() {
		runKured("kured", `{"nodeID":"manual"}`)
		watch()
		request("w1").start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w1", "held for no Machine")))
	})
})
