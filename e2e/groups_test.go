package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("A Cluster with two MachineDeployments", func() {
	var c *cluster
	var app, storage string

	BeforeEach(func() {
		c = newCluster(lab.ClusterSpec{
			Labels:  map[string]string{"env": "test"},
			Workers: []lab.Workers{{Name: "apps", Replicas: 1}, {Name: "storage", Replicas: 1}},
		})
		app, storage = c.w[0], c.w[1]
	})

	It("has one of them rebooted at a time", func() {
		release := c.keepDown(app)
		c.requestAll(c.deployment("apps"))
		c.awaitPhase(c.recordOf(app), rebootv1.PhaseRebooting)
		Expect(c.records()).To(HaveLen(1))

		c.requestAll(c.deployment("storage"))
		c.awaitWaiting(c.recordOf(storage), rebootv1.BudgetExhaustedReason, "One group")
		Eventually(c.live(c.deployment("storage"))).Should(waitAs(rebootv1.BudgetExhaustedReason, app))

		release()
		c.awaitRebooted(app, storage)
	})

	It("is restricted only where a policy's selectors reach", Label("slow"), func() {
		labelled := func(key, value string) *metav1.LabelSelector {
			return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
		}
		elsewhere := c.addPolicy(rebootv1.RebootPolicySpec{Paused: true, ClusterSelector: labelled("env", "prod")})
		here := c.addPolicy(rebootv1.RebootPolicySpec{
			Paused: true, ClusterSelector: labelled("env", "test"), MachineSelector: labelled(clusterv1.MachineDeploymentNameLabel, "storage"),
		})

		c.requestAll(c.object())

		c.awaitPhase(c.recordOf(app), rebootv1.PhaseSucceeded)
		c.awaitWaiting(c.recordOf(storage), rebootv1.PausedReason, here.Name)
		Expect(read(c, here).Status.Machines).To(HaveValue(BeEquivalentTo(1)))
		Expect(read(c, elsewhere).Status.Machines).To(HaveValue(BeZero()))
	})
})
