package lab_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

var _ = Describe("Metal3 in the lab", func() {
	It("power-cycles a hung node once for the plain annotation, and holds one off for a suffixed one", func(ctx SpecContext) {
		c := createCluster(ctx, lab.ClusterSpec{Workers: []lab.Workers{{Name: "md-0", Replicas: 1, Metal3: true}}})
		management, node := theLab.Management.Client, c.Nodes()[0]
		machines, err := c.Machines(ctx)
		Expect(err).NotTo(HaveOccurred())
		host, err := metal3.Hosts{Client: management, Live: management}.Of(ctx, &machines[0])
		Expect(err).NotTo(HaveOccurred())
		live := func() (*metal3.BareMetalHost, error) {
			return host, management.Get(ctx, client.ObjectKeyFromObject(host), host)
		}
		annotate := func(keys ...string) {
			from := client.MergeFrom(host.DeepCopy())
			host.Annotations = nil
			for _, key := range keys {
				metav1.SetMetaDataAnnotation(&host.ObjectMeta, key, "")
			}
			Expect(management.Patch(ctx, host, from)).To(Succeed())
		}

		node.PowerOff()
		annotate(provider.RebootAnnotation)
		Eventually(node.Up).Should(BeTrue())
		Eventually(live).Should(And(HaveField("Annotations", BeEmpty()), HaveField("Status.PoweredOn", true)))

		annotate(provider.RebootAnnotation, provider.RebootAnnotation+"/fence")
		Eventually(live).Should(And(HaveField("Annotations", HaveLen(1)), HaveField("Status.PoweredOn", false)))
		Consistently(node.Up).WithTimeout(simnode.DefaultBootTime * 3 / 2).Should(BeFalse())
		annotate()
		Eventually(node.Up).Should(BeTrue())
		Expect(node.Events(simnode.Booted)).To(HaveLen(2))
	})
})
