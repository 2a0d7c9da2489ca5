package marks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A pass's taint", func() {
	It("is set once, only steers the scheduler, and goes without the others", func() {
		theirs := corev1.Taint{Key: "gpu", Effect: "PreferNoSchedule"}
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{theirs}}}
		Expect(marks.Tainted(node)).To(BeFalse())
		marks.Taint(node, true)
		marks.Taint(node, true)
		Expect(node.Spec.Taints).To(ConsistOf(theirs, corev1.Taint{Key: "reboot.cluster.x-k8s.io/pending", Effect: "PreferNoSchedule"}))
		Expect(marks.Tainted(node)).To(BeTrue())
		marks.Taint(node, false)
		Expect(node.Spec.Taints).To(ConsistOf(theirs))
	})

	It("is not on a Node that is gone", func() {
		Expect(marks.Tainted(nil)).To(BeFalse())
	})
})

var _ = Describe("An order for another agent", func() {
	It("is one condition and one annotation, which go together", func() {
		now, ready := time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC), corev1.NodeCondition{Type: "Ready", Status: "True"}
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}}
		order := stored.Order{Reboot: "mine", BootID: "boot-0", Deadline: now.Add(time.Hour)}
		marks.Announce(node, stored.Order{Reboot: "earlier"}, now)
		marks.Announce(node, order, now)
		Expect(node.Status.Conditions).To(ConsistOf(ready, And(
			HaveField("Type", BeEquivalentTo("RebootReady")), HaveField("Status", corev1.ConditionTrue),
			HaveField("Message", And(ContainSubstring("boot-0"), ContainSubstring("11:00:00Z"))),
		)))
		Expect(stored.OrderOf(node)).To(Equal(order))
		Expect(marks.AnnouncedBy(node)).To(Equal("mine"))

		marks.Unannounce(node)
		Expect(node.Status.Conditions).To(ConsistOf(ready))
		Expect(node.Annotations).To(BeEmpty())
	})

	It("is not on a Node that is gone", func() {
		Expect(marks.AnnouncedBy(nil)).To(BeEmpty())
	})
})
