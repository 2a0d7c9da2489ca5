package cleanup

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// The command as a whole has its specs on the lab, in e2e/cleanup_test.go.
func TestCleanup(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cleanup")
}

var _ = Describe("The Node of a Machine", func() {
	const ours, theirs = "test://ours", "test://theirs"
	node := func(name, providerID string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
	}

	DescribeTable("is found", func(linked, want string, nodes ...*corev1.Node) {
		m := &member{machine: &clusterv1.Machine{
			Spec:   clusterv1.MachineSpec{ProviderID: ours},
			Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: linked}},
		}}
		(&cluster{nodes: nodes}).gather(m)
		Expect(m.node()).To(HaveField("Name", want))
	},
		Entry("by its provider ID after a move", "", "b", node("a", theirs), node("b", ours)),
		Entry("by its provider ID if another host has taken its name", "a", "b", node("a", theirs), node("b", ours)),
		Entry("by its name if it has no provider ID", "a", "a", node("a", ""), node("b", theirs)),
		Entry("by the link if it is the first of two with one provider ID", "a", "a", node("a", ours), node("b", ours)),
		Entry("by the link if it is the second of them", "b", "b", node("a", ours), node("b", ours)),
	)
})
