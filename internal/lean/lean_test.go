package lean_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unsafe"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lean"
)

func TestLean(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lean")
}

func cached[T any](object *T) *T {
	GinkgoHelper()
	Expect(lean.Transform(object)).To(BeIdenticalTo(object))
	return object
}

func metadata() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: "a", Labels: map[string]string{strings.Clone("tier"): strings.Clone("dense")},
		Annotations: map[string]string{"long": strings.Repeat("x", 1000)}, Finalizers: []string{"example.org/keep"},
	}
}

var managed = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}

var _ = Describe("A cached", func() {
	It("Machine keeps all that is read or patched", func() {
		want := &clusterv1.Machine{ObjectMeta: metadata(), Spec: clusterv1.MachineSpec{ClusterName: "demo", Version: "v1.34.3"}}
		want.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "1", KernelVersion: "6.12"}
		want.Status.Conditions = []metav1.Condition{{Type: "Theirs", Status: metav1.ConditionFalse, Reason: "Why", Message: "In words"}}
		whole := want.DeepCopy()
		whole.ManagedFields, whole.Status.Deprecated = managed, &clusterv1.MachineDeprecatedStatus{}
		whole.Status.Addresses = clusterv1.MachineAddresses{{Address: "192.0.2.1"}}
		Expect(cached(whole)).To(Equal(want))
	})

	It("Node loses its images and the words of its conditions", func() {
		want := &corev1.Node{ObjectMeta: metadata(), Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu"}}}}
		want.Status.NodeInfo.BootID = "1"
		want.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: metav1.Now()}}
		whole := want.DeepCopy()
		whole.ManagedFields, whole.Status.Images = managed, []corev1.ContainerImage{{Names: []string{"pause"}}}
		whole.Status.Conditions[0].Message = "kubelet is posting ready status"
		Expect(cached(whole)).To(Equal(want))
	})

	It("object of another kind loses only its managed fields", func() {
		whole := &clusterv1.Cluster{ObjectMeta: metadata()}
		whole.ManagedFields = managed
		Expect(cached(whole)).To(Equal(&clusterv1.Cluster{ObjectMeta: metadata()}))
	})

	It("label shares its bytes with an equal one", func() {
		bytesOf := func(labels map[string]string) [2]*byte {
			return [...]*byte{unsafe.StringData(slices.Collect(maps.Keys(labels))[0]), unsafe.StringData(labels["tier"])}
		}
		first, second := &corev1.Node{ObjectMeta: metadata()}, &clusterv1.Machine{ObjectMeta: metadata()}
		Expect(bytesOf(first.Labels)).NotTo(BeIdenticalTo(bytesOf(second.Labels)))
		Expect(bytesOf(cached(first).Labels)).To(BeIdenticalTo(bytesOf(cached(second).Labels)))
	})
})
