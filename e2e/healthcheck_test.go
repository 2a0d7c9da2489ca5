package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A MachineHealthCheck whose timeout is shorter than the boot", func() {
	It("replaces no Machine that is rebooted on request, but one with the same outage unasked", func() {
		spec := withWorkers(2)
		spec.HealthCheckTimeout = 2 * time.Second
		c := newCluster(spec)
		planned, unplanned := c.w[0], c.w[1]
		release := c.keepDown(planned)
		c.keepDown(unplanned)
		victim := c.machine(unplanned)

		record := c.request(planned)
		Eventually(c.reboots).Should(HaveKey(planned))
		Eventually(c.live(c.machine(planned))).Should(haveCondition(clusterv1.MachineNodeReadyCondition, metav1.ConditionUnknown, ""))

		By("seeing the health check replace a Machine that went down later")
		c.Node(unplanned).Reboot()
		Eventually(c.gone(victim)).Should(BeTrue())
		Expect(c.machine(planned)).To(And(beShielded(), HaveField("DeletionTimestamp", BeNil())))

		By("bringing the planned one back, under the health check again")
		release()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		check := &clusterv1.MachineHealthCheck{ObjectMeta: c.named(c.Name)}
		Eventually(func() []string { return read(c, check).Status.Targets }).Should(ContainElement(planned))
		Consistently(c.live(c.machine(planned))).Should(And(
			Not(beShielded()), haveCondition(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue, "")))
	})
})

var _ = Describe("An administrator's shield and cordon", func() {
	It("are still there after the reboot", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.annotate(c.machine(name), clusterv1.MachineSkipRemediationAnnotation, "ticket 4711")
		c.cordon(name)

		c.request(name)
		c.awaitRebooted(name)

		Expect(c.machine(name)).To(haveAnnotation(clusterv1.MachineSkipRemediationAnnotation, "ticket 4711"))
		Expect(c.node(name)).To(beCordoned())
	})
})
