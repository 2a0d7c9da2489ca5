package e2e_test

import (
	"slices"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("Twenty Immediately requests at once", func() {
	It("start exactly as many reboots as the limit, and the rest are refused or Cancelled", func() {
		const requests, slots = 20, 3
		c := newCluster(withWorkers(requests))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit(strconv.Itoa(slots))})
		release := c.keepAllDown()

		answers := make([]error, requests)
		var sending sync.WaitGroup
		for i, name := range c.w {
			sending.Go(func() { answers[i] = c.management.Create(ctx, c.draft(name, immediately)) })
		}
		sending.Wait()

		refusals := slices.DeleteFunc(answers, func(err error) bool { return err == nil })
		for _, err := range refusals {
			Expect(err).To(beRefused(rebootv1.BudgetExhaustedReason))
		}
		Eventually(c.records).Should(And(
			HaveLen(requests-len(refusals)), HaveEach(beIn(rebootv1.PhaseRebooting, rebootv1.PhaseCancelled))))
		c.journal.awaitSeen(c.records()...)
		started := c.journal.started()
		Expect(started).To(HaveLen(slots))

		By("freeing the slots, which revives none of the losers")
		release()
		c.awaitRebooted(started...)
		c.expectNoStart()
	})
})
