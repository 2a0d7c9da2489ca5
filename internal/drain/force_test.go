package drain_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// beforeDelete lets a spec act between the list and the delete.
type beforeDelete struct {
	client.Client
	act func()
}

func (c beforeDelete) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	c.act()
	return c.Client.Delete(ctx, object, options...)
}

var _ = Describe("Force", func() {
	It("deletes a pod whatever its budget says, with its own grace period, and waits for it", func(ctx SpecContext) {
		pod := runPod(ctx, "db")
		protect(ctx, "quorum", "db")
		Expect(drainer.Evict(ctx)).To(ContainSubstring("cannot evict"))

		Expect(drainer.Force(ctx)).To(Equal("waiting for pod " + namespace + "/db to leave"))
		Expect(current(ctx, pod).DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(45)))
		remove(ctx, pod)
		Expect(drainer.Force(ctx)).To(BeEmpty())
	})

	DescribeTable("gives the drain's grace period",
		func(ctx SpecContext, given, expected int) {
			pod := runPod(ctx, "db")
			drainer.GracePeriodSeconds = new(int32(given))
			Expect(drainer.Force(ctx)).NotTo(BeEmpty())
			Expect(current(ctx, pod).DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(expected)))
		},
		Entry("if there is one", 7, 7),
		Entry("but never none", 0, 1),
	)

	It("takes the pods that are leaving, those let complete too, and no others", func(ctx SpecContext) {
		leaving := []*corev1.Pod{runPod(ctx, "web"), runPod(ctx, "batch", labelled(clusterv1.PodDrainLabel, "wait-completed"))}
		staying := []*corev1.Pod{runPod(ctx, "agent", labelled(clusterv1.PodDrainLabel, "skip")), runPod(ctx, "far", onNode("other"))}
		Expect(drainer.Leaving(ctx)).To(ConsistOf(HaveField("Name", "web"), HaveField("Name", "batch")))

		Expect(drainer.Force(ctx)).NotTo(BeEmpty())
		for i := range leaving {
			Expect(evicted(ctx, leaving[i])).To(BeTrue())
			Expect(evicted(ctx, staying[i])).To(BeFalse())
		}
	})

	It("spares a pod that has taken the name on another node", func(ctx SpecContext) {
		pod := runPod(ctx, "db-0")
		drainer.Workload = beforeDelete{admin, func() {
			remove(ctx, pod)
			runPod(ctx, "db-0", onNode("other"))
		}}
		Expect(drainer.Force(ctx)).Error().NotTo(HaveOccurred())
		Expect(current(ctx, pod)).To(And(HaveField("Spec.NodeName", "other"), HaveField("DeletionTimestamp", BeNil())))
	})
})
