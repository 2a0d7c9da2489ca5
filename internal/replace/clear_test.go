package replace_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Clearing a Node away", func() {
	var w *world

	BeforeEach(func() {
		w = deadWorker()
		w.run()
		w.remains = replace.Remains{InfrastructureGone: true, Leftovers: replace.Leftovers{
			Pods: make([]corev1.Pod, 1), Attachments: make([]storagev1.VolumeAttachment, 1), Node: w.Node,
		}}
		w.Machine, w.Node = nil, nil
	})

	It("takes pods and attachments, gives the driver time, and takes the Node last", func() {
		left := &w.remains.Leftovers
		Expect(w.run()).To(Equal(replace.Step{Action: replace.DeleteLeftovers, Leftovers: replace.Leftovers{Pods: left.Pods, Attachments: left.Attachments}}))

		left.Pods[0].Finalizers, left.Pods[0].DeletionGracePeriodSeconds = []string{"example.org/theirs"}, new(int64(0))
		left.Attachments[0].DeletionTimestamp = &metav1.Time{Time: now}
		w.Now = now.Add(29 * time.Second)
		Expect(w.run().Action).To(Equal(replace.Wait))
		w.Now = now.Add(30 * time.Second)
		Expect(w.run().Action).To(Equal(replace.ReleaseAttachments))

		left.Attachments = nil
		Expect(w.run()).To(Equal(replace.Step{Action: replace.DeleteLeftovers, Leftovers: replace.Leftovers{Node: left.Node}}))
		Expect(stored.ReplacingOf(w.Cluster)).To(HaveKey("m1"))

		left.Node = nil
		w.run()
		Expect(w.Cluster.Annotations).To(BeEmpty())
	})

	It("forces out a pod that is terminating, though its Node has gone", func() {
		w.remains.Node, w.remains.Pods[0].DeletionGracePeriodSeconds = nil, new(int64(30))
		Expect(w.run().Leftovers.Pods).To(HaveLen(1))
	})

	It("leaves all that bears the name of a newer Node", func() {
		w.remains.Node.UID = "new"
		Expect(w.run().Action).To(Equal(replace.Wait))
		Expect(w.Cluster.Annotations).To(BeEmpty())
	})

	DescribeTable("waits", func(change func()) {
		change()
		Expect(w.run().Action).To(Equal(replace.Wait))
		Expect(stored.ReplacingOf(w.Cluster)).To(HaveKey("m1"))
	},
		Entry("while the infrastructure exists", func() { w.remains.InfrastructureGone = false }),
		Entry("while something cannot be read", func() { w.remains.Problem = "forbidden" }),
		Entry("while the kubelet still reports", func() { w.remains.Node = nodeThatIs(corev1.ConditionFalse) }),
		Entry("while the Cluster is paused", func() { w.Cluster.Spec.Paused = new(true) }),
	)
})
