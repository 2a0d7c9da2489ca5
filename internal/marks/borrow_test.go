package marks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

const (
	scaleDown = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	exclude   = "node.kubernetes.io/exclude-from-external-load-balancers"
)

var _ = Describe("Borrowed marks", func() {
	type set = map[string]string
	var atOnce time.Time
	later := time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

	DescribeTable("leave the Node as they found it, through a grace period and a second reboot in it", func(labels, annotations set) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations}}
		before := node.DeepCopy()
		for _, request := range []string{"first", "second"} {
			marks.Borrow(node, request, false)
			Expect(node.Labels).To(Equal(before.Labels))
			marks.Borrow(node, request, true)
			Expect(node.Labels).To(HaveKey(exclude))
			Expect(marks.BorrowedBy(node)).To(Equal(request))
			marks.GiveBack(node, later)
			Expect(node.Labels).To(Equal(before.Labels))
			Expect(node.Annotations).To(HaveKeyWithValue(scaleDown, "true"))
			Expect(marks.BorrowedBy(node)).To(BeEmpty())
		}
		marks.GiveBack(node, atOnce)
		Expect(node).To(Equal(before))
	},
		Entry("with none", set{}, set{}),
		Entry("with someone else's", set{exclude: ""}, set{scaleDown: "true"}),
		Entry("with another value", set{}, set{scaleDown: "false"}),
		Entry("with an empty value", set{}, set{scaleDown: ""}),
	)

	It("leave a value that someone has set meanwhile", func() {
		node := &corev1.Node{}
		marks.Borrow(node, "mine", true)
		node.Annotations[scaleDown] = "false"
		marks.GiveBack(node, later)
		Expect(node.Annotations).To(Equal(set{scaleDown: "false"}))
	})

	It("are set again for the next reboot if someone has ended the grace period", func() {
		node := &corev1.Node{}
		marks.Borrow(node, "first", true)
		marks.GiveBack(node, later)
		node.Annotations[scaleDown] = "false"
		marks.Borrow(node, "second", true)
		Expect(node.Annotations).To(HaveKeyWithValue(scaleDown, "true"))
		marks.GiveBack(node, atOnce)
		Expect(node.Annotations).To(Equal(set{scaleDown: "false"}))
	})
})
