package webhooks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A Cluster's topology under EnforceWindows", func() {
	var (
		c     *clusterv1.Cluster
		rules *rebootv1.RebootPolicy
		opens time.Time
	)
	group := func() *clusterv1.MachineDeploymentTopology { return &c.Spec.Topology.Workers.MachineDeployments[0] }
	variables := []clusterv1.ClusterVariable{{Name: "size", Value: apiextensionsv1.JSON{Raw: []byte(`"large"`)}}}
	warnOfRollout := func() OmegaMatcher {
		return ConsistOf(haveAll("spec.topology", "rollout of MachineDeployment md-0", "next window opens at "+opens.Format(time.RFC3339)))
	}

	BeforeEach(func(ctx SpecContext) {
		var window string
		window, opens = laterWindow()
		c, rules = cluster(), enforcing(window)
		rules.Spec.MaxUnavailable = new(intstr.FromInt32(2))
		md := deployment()
		md.Labels = map[string]string{clusterv1.ClusterNameLabel: c.Name, clusterv1.ClusterTopologyMachineDeploymentNameLabel: group().Name}
		md.Spec.Template.Spec.Version = version
		for _, object := range []client.Object{c, rules, md} {
			Expect(user.Create(ctx, object)).To(Succeed())
		}
		warnings = nil
	})

	DescribeTable("is edited outside the window with a warning, and inside it with none", func(ctx SpecContext, edit func()) {
		edit()
		Expect(user.Update(ctx, c.DeepCopy(), client.DryRunAll)).To(Succeed())
		Expect(warnings).To(warnOfRollout())

		rules.Spec.Windows = nil
		Expect(user.Update(ctx, rules)).To(Succeed())
		warnings = nil
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(BeEmpty())
	},
		Entry("version", func() { c.Spec.Topology.Version = "v1.35.0" }),
		Entry("class", func() { c.Spec.Topology.ClassRef.Name = "next" }),
		Entry("variables", func() { c.Spec.Topology.Variables = variables }),
		Entry("a group's class", func() { group().Class = "gpu" }),
		Entry("a group's failure domain", func() { group().FailureDomain = "b" }),
		Entry("a group's variables", func() { group().Variables.Overrides = variables }),
		Entry("a group's rollout.after, now", func() { group().Rollout.After = metav1.Now() }),
		Entry("a group's rollout.after, later", func() { group().Rollout.After = metav1.NewTime(opens.Add(-time.Hour)) }),
	)

	It("gets no warning for another group, or for a rollout.after in the window", func(ctx SpecContext) {
		c.Spec.Topology.Workers.MachineDeployments[1].Class = "gpu"
		group().Rollout.After = metav1.NewTime(opens)
		Expect(callsDuring(func() { Expect(user.Update(ctx, c)).To(Succeed()) })).To(BeEquivalentTo(1))
		Expect(warnings).To(BeEmpty())
	})

	It("gets the warning for a deferred upgrade when that is let go", func(ctx SpecContext) {
		c.Spec.Topology.Version, group().Metadata.Annotations = "v1.35.0", annotations{clusterv1.ClusterTopologyDeferUpgradeAnnotation: ""}
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(BeEmpty())

		group().Metadata.Annotations = nil
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(warnOfRollout())
	})

	It("gets none for an upgrade that an earlier group's hold-upgrade-sequence puts off", func(ctx SpecContext) {
		first := clusterv1.MachineDeploymentTopology{Class: "worker", Name: "first"}
		first.Metadata.Annotations = annotations{clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation: ""}
		c.Spec.Topology.Version, c.Spec.Topology.Workers.MachineDeployments = "v1.35.0", []clusterv1.MachineDeploymentTopology{first, *group()}
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(BeEmpty())
	})

	It("is judged by a window that the same edit writes", func(ctx SpecContext) {
		window := rules.Spec.Windows[0]
		rules.Spec.Windows = nil
		Expect(user.Update(ctx, rules)).To(Succeed())
		c.Spec.Topology.Version, group().Metadata.Annotations = "v1.35.0", annotations{rebootv1.WindowAnnotation: window}
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(warnOfRollout())
	})

	It("gets a warning for a maxUnavailable above the policy's", func(ctx SpecContext) {
		group().Rollout.Strategy.Type = clusterv1.RollingUpdateMachineDeploymentStrategyType
		group().Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(3))
		Expect(user.Update(ctx, c)).To(Succeed())
		Expect(warnings).To(ConsistOf(haveAll("machineDeployments[0].rollout.strategy.rollingUpdate.maxUnavailable", "3 is above", "RebootPolicy enforcing")))
	})

	It("is scaled and paused without the webhook", func(ctx SpecContext) {
		group().Replicas, c.Spec.Paused = new(int32(9)), new(true)
		Expect(callsDuring(func() { Expect(user.Update(ctx, c)).To(Succeed()) })).To(BeZero())
	})
})
