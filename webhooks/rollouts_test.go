package webhooks_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	newVersion = `{"spec":{"template":{"spec":{"version":"v1.35.0"}}}}`
	pause      = `{"spec":{"paused":true}}`
	unpause    = `{"spec":{"paused":false}}`
)

var members = map[string]string{clusterv1.ClusterNameLabel: "demo", clusterv1.MachineDeploymentNameLabel: "md-0"}

// laterWindow is a weekly window of one day, and its next start, which is more than two days away.
func laterWindow() (string, time.Time) {
	opens := time.Now().UTC().AddDate(0, 0, 3).Truncate(24 * time.Hour)
	return opens.Format("Mon"), opens
}

func enforcing(windows ...string) *rebootv1.RebootPolicy {
	p := policy("enforcing", windows...)
	p.Spec.Rollouts = rebootv1.RolloutsEnforceWindows
	return p
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func rolloutAfter(at time.Time) string {
	return `{"spec":{"rollout":{"after":"` + at.Format(time.RFC3339) + `"}}}`
}

func haveAll(phrases ...string) OmegaMatcher {
	var each []OmegaMatcher
	for _, phrase := range phrases {
		each = append(each, ContainSubstring(phrase))
	}
	return SatisfyAll(each...)
}

func beForbidden(path string, phrases ...string) OmegaMatcher {
	return SatisfyAll(MatchError(apierrors.IsInvalid, "Invalid"), MatchError(haveAll(append(phrases, path+": Forbidden")...)))
}

var _ = Describe("A MachineDeployment under EnforceWindows", func() {
	var (
		md    *clusterv1.MachineDeployment
		set   *clusterv1.MachineSet
		rules *rebootv1.RebootPolicy
		opens time.Time
	)
	change := func(ctx context.Context, patch string, opts ...client.PatchOption) error {
		return user.Patch(ctx, md, merge(patch), opts...)
	}
	editRules := func(ctx context.Context, edit func(*rebootv1.RebootPolicySpec)) {
		GinkgoHelper()
		edit(&rules.Spec)
		Expect(user.Update(ctx, rules)).To(Succeed())
	}

	BeforeEach(func(ctx SpecContext) {
		var window string
		window, opens = laterWindow()
		rules, md, set = enforcing(window), deployment(), machineSet()
		rules.Spec.MaxUnavailable = new(intstr.FromInt32(2))
		md.Spec.Replicas, md.Spec.Template.Labels = new(int32(4)), selected
		set.Spec.Replicas, set.Labels = new(int32(4)), members
		for _, object := range []client.Object{cluster(), rules, md, set} {
			Expect(user.Create(ctx, object)).To(Succeed())
		}
		warnings = nil
	})

	DescribeTable("is refused a new template outside the window, and told the next", func(ctx SpecContext, spec string) {
		patch := `{"spec":{"template":{"spec":` + spec + `}}}`
		refused := beForbidden("spec.template.spec", "RebootPolicy enforcing", "next window opens at "+opens.Format(time.RFC3339), "spec.paused")
		Expect(change(ctx, patch, client.DryRunAll)).To(refused)
		Expect(change(ctx, patch)).To(refused)

		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{"daily"} })
		Expect(change(ctx, patch)).To(Succeed())
	},
		EntryDescription("%s"),
		Entry(nil, `{"version":"v1.35.0"}`),
		Entry(nil, `{"failureDomain":"b"}`),
		Entry(nil, `{"infrastructureRef":{"name":"larger"}}`),
		Entry(nil, `{"bootstrap":{"dataSecretName":"other"}}`),
	)

	DescribeTable("never reaches the webhook with what replaces no Machine", func(ctx SpecContext, patch string) {
		Expect(callsDuring(func() { Expect(change(ctx, patch)).To(Succeed()) })).To(BeZero())
	},
		EntryDescription("%s"),
		Entry(nil, `{"spec":{"replicas":40}}`),
		Entry(nil, `{"spec":{"template":{"metadata":{"labels":{"a":"b"}},"spec":{"minReadySeconds":5}}}}`),
		Entry(nil, `{"metadata":{"finalizers":["example.org/wait"]}}`),
		Entry(nil, `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`),
	)

	It("is refused a rollout in a freeze, also one of another policy", func(ctx SpecContext) {
		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = nil })
		sale := policy("sale")
		sale.Spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(time.Now().Add(-time.Hour)), Until: metav1.NewTime(opens), Reason: "50% off"}}
		Expect(user.Create(ctx, sale)).To(Succeed())
		Expect(change(ctx, newVersion)).To(beForbidden("spec.template.spec", "Frozen by RebootPolicy sale", "50% off", "opens at "+opens.Format(time.RFC3339)))
	})

	It("is refused a rollout while its window cannot be read", func(ctx SpecContext) {
		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = nil })
		whileDown(func() { Expect(annotate(ctx, user, md, rebootv1.WindowAnnotation, "Someday")).To(Succeed()) })
		Expect(change(ctx, newVersion)).To(beForbidden("spec.template.spec", rebootv1.WindowAnnotation, "cannot be read"))
	})

	It("is bound only by a policy that enforces, and that selects its Machines or its template", func(ctx SpecContext) {
		try := func() error { return user.Patch(ctx, md.DeepCopy(), merge(newVersion), client.DryRunAll) }
		selecting := func(labels map[string]string) {
			editRules(ctx, func(spec *rebootv1.RebootPolicySpec) {
				spec.MachineSelector = &metav1.LabelSelector{MatchLabels: labels}
			})
		}
		for _, labels := range []map[string]string{selected, members} {
			selecting(labels)
			Expect(try()).To(beForbidden("spec.template.spec"))
		}
		selecting(map[string]string{"disk": "ceph"})
		Expect(try()).To(Succeed())

		m := machine("w1")
		m.Labels = map[string]string{"disk": "ceph", clusterv1.ClusterNameLabel: "demo", clusterv1.MachineDeploymentNameLabel: "md-0"}
		Expect(user.Create(ctx, m)).To(Succeed())
		Expect(try()).To(beForbidden("spec.template.spec"))

		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) {
			spec.ClusterSelector = &metav1.LabelSelector{MatchLabels: selected}
		})
		Expect(try()).To(Succeed())
		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) { spec.ClusterSelector, spec.Rollouts = nil, "" })
		Expect(try()).To(Succeed())
	})

	It("is told when the windows of all its Machines are open", func(ctx SpecContext) {
		for name, window := range map[string]string{"w1": "03:00-06:00", "w2": "05:00-07:00"} {
			m := machine(name)
			m.Labels, m.Annotations = members, annotations{rebootv1.WindowAnnotation: window}
			Expect(user.Create(ctx, m)).To(Succeed())
		}
		Expect(change(ctx, newVersion)).To(beForbidden("spec.template.spec", "all the Machines at "+opens.Add(5*time.Hour).Format(time.RFC3339)))
	})

	It("has rollout.after judged at its own time", func(ctx SpecContext) {
		Expect(change(ctx, rolloutAfter(opens.Add(-time.Second)))).To(beForbidden("spec.rollout.after", "opens at "+opens.Format(time.RFC3339)))
		Expect(change(ctx, rolloutAfter(opens))).To(Succeed())

		By("giving a time that has passed: before the MachineSet was made, and after")
		Expect(change(ctx, rolloutAfter(set.CreationTimestamp.Add(-time.Hour)))).To(Succeed())
		later := set.CreationTimestamp.Add(time.Second)
		time.Sleep(time.Until(later))
		Expect(change(ctx, rolloutAfter(later))).To(beForbidden("spec.rollout.after", "rollout now"))

		By("opening the window for now, but not for then")
		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) {
			spec.Windows, spec.Freezes = nil, []rebootv1.Freeze{{From: metav1.NewTime(opens), Until: metav1.NewTime(opens.Add(time.Hour))}}
		})
		Expect(change(ctx, rolloutAfter(opens))).To(beForbidden("spec.rollout.after", "Frozen"))
	})

	DescribeTable("may be changed while it replaces nothing, but not let go with a rollout pending", func(ctx SpecContext, path, hold, release string) {
		for _, patch := range []string{hold, release, hold, newVersion} {
			Expect(change(ctx, patch)).To(Succeed())
		}
		Expect(change(ctx, release)).To(beForbidden(path, "rollout now"))

		By("taking the change back, and scheduling a rollout outside the window")
		Expect(change(ctx, `{"spec":{"template":{"spec":{"version":null}}}}`)).To(Succeed())
		Expect(change(ctx, rolloutAfter(opens.Add(-time.Hour)))).To(Succeed())
		Expect(change(ctx, release)).To(beForbidden("spec.rollout.after"))
		Expect(change(ctx, rolloutAfter(opens))).To(Succeed())
		Expect(change(ctx, release)).To(Succeed())
	},
		EntryDescription("by %[1]s"),
		Entry(nil, "spec.paused", pause, unpause),
		Entry(nil, "metadata.annotations[cluster.x-k8s.io/paused]",
			`{"metadata":{"annotations":{"cluster.x-k8s.io/paused":""}}}`, `{"metadata":{"annotations":null}}`),
		Entry(nil, "spec.rollout.strategy.type",
			`{"spec":{"rollout":{"strategy":{"type":"OnDelete"}}}}`, `{"spec":{"rollout":{"strategy":{"type":"RollingUpdate"}}}}`),
	)

	It("may be slowed, scaled and paused in a rollout that has outlasted its window", func(ctx SpecContext) {
		whileDown(func() { Expect(change(ctx, newVersion)).To(Succeed()) })
		for _, patch := range []string{maxUnavailable(`1`), `{"spec":{"replicas":2}}`, pause} {
			Expect(change(ctx, patch)).To(Succeed())
		}
	})

	It("may get a new template while it has no Machines", func(ctx SpecContext) {
		Expect(change(ctx, `{"spec":{"replicas":0}}`)).To(Succeed())
		Expect(user.Patch(ctx, set, merge(`{"spec":{"replicas":0}}`))).To(Succeed())
		Expect(change(ctx, `{"spec":{"replicas":3,"template":{"spec":{"version":"v1.35.0"}}}}`)).To(Succeed())
	})

	It("is refused a new template before Cluster API has made its first MachineSet", func(ctx SpecContext) {
		Expect(user.Delete(ctx, set)).To(Succeed())
		Expect(change(ctx, newVersion)).To(beForbidden("spec.template.spec"))
	})

	DescribeTable("has its maxUnavailable held to the policy's, with 4 replicas", func(ctx SpecContext, limit, most, above string) {
		editRules(ctx, func(spec *rebootv1.RebootPolicySpec) { spec.MaxUnavailable = new(intstr.Parse(limit)) })
		Expect(change(ctx, maxUnavailable(most))).To(Succeed())
		Expect(change(ctx, maxUnavailable(above))).To(
			beForbidden("spec.rollout.strategy.rollingUpdate.maxUnavailable", "maxUnavailable of "+limit+" in RebootPolicy enforcing"))
	},
		EntryDescription("%s allows %s and not %s"),
		Entry(nil, "2", `2`, `3`),
		Entry(nil, "2", `"74%"`, `"75%"`),
		Entry(nil, "50%", `2`, `3`),
		Entry(nil, "25%", `"25%"`, `"30%"`),
		Entry(nil, "0", `0`, `1`),
	)

	It("is scaled even where a percentage then passes the policy's limit, and is not blamed for that later", func(ctx SpecContext) {
		Expect(change(ctx, maxUnavailable(`"50%"`))).To(Succeed())
		Expect(change(ctx, `{"spec":{"replicas":10}}`)).To(Succeed())
		scale := &autoscalingv1.Scale{ObjectMeta: named(md.Name), Spec: autoscalingv1.ScaleSpec{Replicas: 20}}
		Expect(user.SubResource("scale").Update(ctx, md, client.WithSubResourceBody(scale))).To(Succeed())
		Expect(change(ctx, `{"spec":{"replicas":30,"paused":true}}`)).To(Succeed())
	})

	It("is created with any maxUnavailable", func(ctx SpecContext) {
		other := deployment()
		other.Name, other.Spec.Rollout.Strategy.Type = "md-1", clusterv1.RollingUpdateMachineDeploymentStrategyType
		other.Spec.Rollout.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(9))
		Expect(callsDuring(func() { Expect(user.Create(ctx, other)).To(Succeed()) })).To(BeZero())
	})

	It("lets the topology controller's writes pass with no call but the one that steers, and its dry runs with none", func(ctx SpecContext) {
		apply := client.RawPatch(types.ApplyPatchType, []byte(`{"apiVersion":"cluster.x-k8s.io/v1beta2","kind":"MachineDeployment",`+newVersion[1:]))
		Expect(user.Patch(ctx, md, apply, client.FieldOwner("gitops"), client.ForceOwnership)).To(beForbidden("spec.template.spec"))
		Expect(callsDuring(func() {
			Expect(user.Patch(ctx, md, apply, client.FieldOwner("capi-topology"), client.ForceOwnership, client.DryRunAll)).To(Succeed())
		})).To(BeZero())
		Expect(callsDuring(func() {
			Expect(user.Patch(ctx, md, apply, client.FieldOwner("capi-topology"), client.ForceOwnership)).To(Succeed())
		})).To(BeEquivalentTo(1))
	})

	It("is written over by a move, but not rolled out by clusterctl", func(ctx SpecContext) {
		clusterctl := connect("clusterctl")
		md.Spec.Template.Spec.Version = "v1.35.0"
		Expect(clusterctl.Update(ctx, md)).To(beForbidden("spec.template.spec"))

		Expect(user.Patch(ctx, cluster(), merge(pause))).To(Succeed())
		Expect(user.Update(ctx, md)).To(beForbidden("spec.template.spec"))
		Expect(clusterctl.Update(ctx, md)).To(Succeed())
	})
})

func maxUnavailable(value string) string {
	return `{"spec":{"rollout":{"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":` + value + `}}}}}`
}
