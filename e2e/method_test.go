package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("A node that the signal cannot reboot", func() {
	It("waits as MethodUnavailable if it runs Windows or is a container, and holds up no other", func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{
			{Name: "docker", Replicas: 1, Behavior: &simnode.Behavior{Container: simnode.Docker}},
			{Name: "kind", Replicas: 1, Behavior: &simnode.Behavior{Container: simnode.Kind}},
			{Name: "linux", Replicas: 1},
			{Name: "windows", Replicas: 1, Behavior: &simnode.Behavior{Windows: true}},
		}})
		docker, kind, linux, windows := c.w[0], c.w[1], c.w[2], c.w[3]

		c.requestAll(c.object())

		c.awaitWaiting(c.recordOf(docker), rebootv1.MethodUnavailableReason, "container")
		c.awaitWaiting(c.recordOf(kind), rebootv1.MethodUnavailableReason, "container")
		c.awaitWaiting(c.recordOf(windows), rebootv1.MethodUnavailableReason, "indows")
		c.awaitPhase(c.recordOf(linux), rebootv1.PhaseSucceeded)
		Expect(c.journal.started()).To(Equal([]string{linux}))
	})

	It("waits as MethodUnavailable, undrained, if the reboot pod would be refused", func() {
		c := newCluster(withWorkers(1))
		c.deploy(lab.App{Name: "web", Replicas: 1})
		web := c.pods(metav1.NamespaceDefault)[0]
		c.addPolicy(rebootv1.RebootPolicySpec{HostPod: &rebootv1.HostPod{PriorityClassName: "no-such-class"}})

		record := c.request(c.w[0])

		c.awaitWaiting(record, rebootv1.MethodUnavailableReason, "no-such-class")
		Expect(c.journal.phases(record)).NotTo(ContainElement(rebootv1.PhaseDraining))
		Expect(c.node(c.w[0])).NotTo(beCordoned())
		Expect(read(c, &web).DeletionTimestamp).To(BeNil())
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
	})
})

var _ = Describe("A cluster that enforces the restricted Pod Security level", func() {
	It("still has its nodes rebooted", func() {
		spec := withWorkers(1)
		spec.PodSecurity = "restricted"
		c := newCluster(spec)

		c.request(c.w[0])

		c.awaitRebooted(c.w[0])
	})
})
