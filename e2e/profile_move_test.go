package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("clusterctl move", Label("slow"), func() {
	It("carries HostProfiles with their Secrets, one of them in mid-rollout, and applies nothing twice", func() {
		target := newDestination()
		c := newCluster(withWorkers(4))
		settled, rolling := c.w[0], c.w[1:]
		_, spec := c.addSecretFile("settled", "settled-token")
		done := c.addProfile("settled", spec, settled)
		c.awaitProfiled(done, settled)

		By("holding a rollout with one Machine done, one being updated and one waiting")
		release := c.holdHelpers(rolling...)
		_, spec = c.addSecretFile("rolling", "rolling-token")
		spec.MinimumAction = rebootv1.HostDrain
		midway := c.addProfile("rolling", spec, rolling...)
		Eventually(c.withUpdatePod).Should(HaveLen(1))
		first := c.withUpdatePod()[0]
		c.holdHelpers(first)()
		Eventually(c.withUpdatePod).Should(ConsistOf(Not(Equal(first))))
		Eventually(c.orders).Should(HaveLen(1))
		revisions := []string{done.Status.Revision, read(c, midway).Status.Revision}

		By("moving")
		c.moveTo(target)
		done, midway = &rebootv1.HostProfile{ObjectMeta: c.named(done.Name)}, &rebootv1.HostProfile{ObjectMeta: c.named(midway.Name)}
		c.awaitProfiled(done, settled)
		release()
		c.awaitProfiled(midway, rolling...)
		Expect([]string{done.Status.Revision, midway.Status.Revision}).To(Equal(revisions))
		Consistently(c.applies).Should(Equal(onceEach(c.w...)))
		Expect(c.contentOn(c.w...)()).To(Equal([]string{"settled-token", "rolling-token", "rolling-token", "rolling-token"}))
		Expect(c.journal.started()).To(HaveLen(1))

		By("changing a Secret that has moved, and then deleting its profile")
		c.editSecretFile(&corev1.Secret{ObjectMeta: c.named("settled")}, "rotated")
		Eventually(c.contentOn(settled)).Should(HaveEach("rotated"))
		c.delete(done)
		Eventually(c.gone(done)).Should(BeTrue())
		Expect(c.contentOn(settled)()).To(HaveEach(absent))
	})
})
