package e2e_test

import (
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/clusterctl"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
)

// Moving a Cluster from this process's lab to a second one, with the real clusterctl.

var prepareSource = sync.OnceValue(func() error { return clusterctl.Prepare(ctx, theLab) })

// destination is a second management cluster.
type destination struct {
	*lab.Lab
	clusterctl *clusterctl.Clusterctl
}

// newDestination goes before newCluster, since it must outlast the Cluster. Its Cluster API is throttled as in
// production, so that the status which a move drops is slow to return.
func newDestination() *destination {
	GinkgoHelper()
	second := labtest.Start(ctx, lab.Options{ClusterAPIFlags: []string{lab.Topology}})
	showLogOnFailure(second)
	Expect(prepareSource()).To(Succeed())
	Expect(clusterctl.Prepare(ctx, second)).To(Succeed())
	ctl, err := clusterctl.New(ctx, GinkgoWriter, GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	return &destination{Lab: second, clusterctl: ctl}
}

// run runs clusterctl against the first lab.
func (d *destination) run(args ...string) {
	GinkgoHelper()
	_, err := d.clusterctl.Run(ctx, theLab, args...)
	Expect(err).NotTo(HaveOccurred())
}

// expectArrival points the frame at the destination, with a fresh journal. The checker judges both sides as one.
// loseSource removes what the first lab still has, as the end of the spec does.
func (c *cluster) expectArrival(d *destination) (loseSource func()) {
	GinkgoHelper()
	clearSource, err := c.HandOver(d.Lab)
	Expect(err).NotTo(HaveOccurred())
	loseSource = func() { Expect(clearSource(ctx)).To(Succeed()) }
	DeferCleanup(loseSource)
	Expect(c.checker.FollowMove(ctx, d.Management.Config)).To(Succeed())
	c.management, c.journal = c.checker.ByHand(d.Management.Client), keepJournal(d.Lab, c.Namespace)
	return loseSource
}

// moveTo moves the Cluster, and fails if anything of it or of ours is left behind.
func (c *cluster) moveTo(d *destination) {
	GinkgoHelper()
	c.expectArrival(d)
	d.run("move", "-n", c.Namespace, "--to-kubeconfig", d.Management.Kubeconfig)
	for _, list := range []client.ObjectList{
		&clusterv1.ClusterList{}, &clusterv1.MachineList{}, &rebootv1.RebootPolicyList{}, &rebootv1.MachineRebootList{}, &rebootv1.RollingRebootList{},
		&rebootv1.HostProfileList{},
	} {
		Eventually(func() (int, error) {
			err := theLab.Management.Client.List(ctx, list, client.InNamespace(c.Namespace))
			return meta.LenList(list), err
		}).Should(BeZero(), "the %T of the source", list)
	}
}
