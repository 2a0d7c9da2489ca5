package drain_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A dead node", func() {
	BeforeEach(func() { drainer.NodeDead = true })

	It("is drained once its pods are evicted, though they and their volumes stay", func(ctx SpecContext) {
		const data = disk("data")
		data.create(ctx)
		data.attachTo(ctx, drainer.Node.Name)
		db := runPod(ctx, "db", data.mounted)
		Expect(drainer.Remaining(ctx)).To(HaveField("Pods", qualified("db")))

		Expect(drainer.Evict(ctx)).To(BeEmpty())
		Expect(current(ctx, db).DeletionGracePeriodSeconds).To(HaveValue(BeEquivalentTo(45)))
		Expect(drainer.Remaining(ctx)).To(BeZero())

		By("waiting again if the kubelet comes back")
		drainer.NodeDead = false
		Expect(drainer.Remaining(ctx)).To(HaveField("Pods", qualified("db")))
	})

	It("is held by a disruption budget until it is forced", func(ctx SpecContext) {
		db := runPod(ctx, "db")
		protect(ctx, "quorum", "db")
		Expect(drainer.Evict(ctx)).To(ContainSubstring("quorum allows no disruption"))
		Expect(evicted(ctx, db)).To(BeFalse())

		Expect(drainer.Force(ctx)).To(BeEmpty())
		Expect(evicted(ctx, db)).To(BeTrue())
	})
})
