package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = Describe("A topology that Cluster API has not copied to a group", func() {
	const deferUpgrade, holdSequence = clusterv1.ClusterTopologyDeferUpgradeAnnotation, clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation
	var (
		f                   *fleet
		earlier, own, later map[string]string
	)
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		earlier, own, later = map[string]string{}, map[string]string{}, map[string]string{}
		f.Cluster.Spec.Topology.Workers.MachineDeployments = []clusterv1.MachineDeploymentTopology{
			{Name: "earlier", Metadata: clusterv1.ObjectMeta{Annotations: earlier}},
			{Name: "own", Metadata: clusterv1.ObjectMeta{Annotations: own}},
			{Name: "later", Metadata: clusterv1.ObjectMeta{Annotations: later}},
		}
		metav1.SetMetaDataLabel(&f.md().ObjectMeta, clusterv1.ClusterTopologyMachineDeploymentNameLabel, "own")
	})

	DescribeTable("binds it, and no other", func(key, value, reason string) {
		f.request("md-1")
		earlier[key], later[key] = value, value
		Expect(f.verdict("md-1")).To(be(admission.Start))
		own[key] = value
		Expect(f.verdict("md-1")).To(waitAs(reason))
		Expect(f.md().Annotations).NotTo(HaveKey(key))
	},
		Entry(nil, rebootv1.HoldAnnotation, "incident", "Held"),
		Entry(nil, rebootv1.WindowAnnotation, "Sun", "OutsideWindow"),
		Entry(nil, rebootv1.MaxUnavailableAnnotation, "0", "BudgetExhausted"),
	)

	It("asks for reboots only if the copy will not come", func() {
		own[rebootv1.RequestedAtAnnotation] = anHourAgo.Format(time.RFC3339)
		Expect(f.verdict("md-1")).To(be(admission.None))
		own[deferUpgrade] = ""
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	DescribeTable("says whether an upgrade will replace its Machines", func(mark func(), outcome admission.Outcome) {
		m := f.machine("md-1")
		f.Cluster.Spec.Topology.Version, m.Spec.Version, m.Labels[clusterv1.ClusterTopologyOwnedLabel] = "v1.34.0", "v1.33.0", ""
		f.request("md-1")
		mark()
		Expect(f.verdict("md-1")).To(be(outcome))
	},
		Entry("deferred", func() { own[deferUpgrade] = "" }, admission.Start),
		Entry("holding the sequence", func() { own[holdSequence] = "" }, admission.Start),
		Entry("behind a group that holds the sequence", func() { earlier[holdSequence] = "" }, admission.Start),
		Entry("behind a group that is deferred", func() { earlier[deferUpgrade] = "" }, admission.Wait),
		Entry("ahead of a group that holds the sequence", func() { later[holdSequence] = "" }, admission.Wait),
	)
})
