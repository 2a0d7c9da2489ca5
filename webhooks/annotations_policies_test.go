package webhooks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A requested-at that a policy will make wait", func() {
	var (
		rules *rebootv1.RebootPolicy
		opens time.Time
	)
	ofCluster := func(key, name string) map[string]string {
		return map[string]string{clusterv1.ClusterNameLabel: "demo", key: name}
	}

	BeforeEach(func(ctx SpecContext) {
		var window string
		window, opens = laterWindow()
		rules = policy("weekly", window)
		plane, worker, pooled, member := controlPlane(), machine("w1"), machine("p1"), machine("cp1")
		plane.Labels, worker.Labels = ofCluster("tier", "control"), members
		pooled.Labels, member.Labels = ofCluster(clusterv1.MachinePoolNameLabel, pool().Name), ofCluster(clusterv1.MachineControlPlaneNameLabel, plane.Name)
		for _, object := range []client.Object{cluster(), deployment(), pool(), plane, worker, pooled, member, rules} {
			Expect(user.Create(ctx, object)).To(Succeed())
		}
		warnings = nil
	})

	DescribeTable("names the next window", func(ctx SpecContext, build func() client.Object) {
		Expect(annotate(ctx, user, build(), requestedAt, past)).To(Succeed())
		Expect(warnings).To(ConsistOf(haveAll(requestedAt, rebootv1.OutsideWindowReason, "RebootPolicy weekly", "opens at "+opens.Format(time.RFC3339))))
	},
		Entry("on a Machine", func() client.Object { return machine("w1") }),
		Entry("on a MachineDeployment", func() client.Object { return deployment() }),
		Entry("on a MachinePool", func() client.Object { return pool() }),
		Entry("on a control plane", func() client.Object { return controlPlane() }),
		Entry("on a Cluster", func() client.Object { return cluster() }),
	)

	It("gives one time for the policy's window and the annotation's together", func(ctx SpecContext) {
		md := deployment()
		md.Annotations = annotations{rebootv1.WindowAnnotation: opens.Format("Mon") + " 05:00-06:00", requestedAt: past}
		Expect(user.Patch(ctx, md, client.MergeFrom(deployment()))).To(Succeed())
		Expect(warnings).To(ConsistOf(HaveSuffix("opens at " + opens.Add(5*time.Hour).Format(time.RFC3339))))
	})

	DescribeTable("says what else the policy does", func(ctx SpecContext, edit func(*rebootv1.RebootPolicySpec), said OmegaMatcher) {
		edit(&rules.Spec)
		Expect(user.Update(ctx, rules)).To(Succeed())
		warnings = nil
		Expect(annotate(ctx, user, deployment(), requestedAt, past)).To(Succeed())
		Expect(warnings).To(said)
	},
		Entry("a pause", func(spec *rebootv1.RebootPolicySpec) { spec.Paused = true }, ConsistOf(HaveSuffix("RebootPolicy weekly is paused"))),
		Entry("a freeze", func(spec *rebootv1.RebootPolicySpec) {
			spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(time.Now().Add(-time.Hour)), Until: metav1.NewTime(opens)}}
		}, ConsistOf(ContainSubstring("Frozen by RebootPolicy weekly"))),
		Entry("nothing, in the window", func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{"daily"} }, BeEmpty()),
		Entry("nothing, if it selects other Machines", func(spec *rebootv1.RebootPolicySpec) {
			spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{clusterv1.MachinePoolNameLabel: "pool-0"}}
		}, BeEmpty()),
	)
})
