package webhooks_test

import (
	"bytes"
	"context"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// pass has a spec as a person would type it.
func pass(name, spec string) *rebootv1.RollingReboot {
	GinkgoHelper()
	p := &rebootv1.RollingReboot{ObjectMeta: named(name)}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec)).To(Succeed())
	return p
}

// addRunning creates a pass as a move would. It is deleted afterwards, since it counts towards maxPasses.
func addRunning(ctx context.Context, name, spec string) *rebootv1.RollingReboot {
	GinkgoHelper()
	p := pass(name, spec)
	p.Labels = map[string]string{rebootv1.PhaseLabel: string(rebootv1.RollingRunning), clusterv1.ClusterNameLabel: "demo"}
	p.Annotations = map[string]string{rebootv1.PassAnnotation: `{"failures":["w1"]}`}
	Expect(user.Create(ctx, p)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) error { return user.Delete(ctx, p) })
	return p
}

// begin matches warnings that have these beginnings, and no others.
func begin(prefixes ...string) OmegaMatcher {
	var each []OmegaMatcher
	for _, prefix := range prefixes {
		each = append(each, HavePrefix(prefix))
	}
	return ConsistOf(each)
}

var _ = Describe("A RollingReboot", func() {
	const (
		workers = "target: {kind: MachineDeployment, name: md-0}, "
		whole   = "target: {kind: Cluster, name: demo}, "
	)
	BeforeEach(func(ctx SpecContext) { addFleet(ctx) })

	It("gets the time of its creation and a clean slate", func(ctx SpecContext) {
		p := pass("fix", workers)
		p.Annotations = map[string]string{rebootv1.PassAnnotation: `{"soaked":true}`, "team": "a"}
		before := time.Now().Truncate(time.Second)
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(p.Spec.BootedBefore.Time).To(And(BeTemporally(">=", before), BeTemporally("<=", time.Now())))
		Expect(p.Annotations).To(Equal(map[string]string{"team": "a"}))
		Expect(p.Status.ObservedGeneration).To(BeEquivalentTo(-1))
	})

	It("keeps its time and its state through a move, and a replacement by a manifest without them", func(ctx SpecContext) {
		p := addRunning(ctx, "fix", "target: {kind: md, name: not-moved-yet}, bootedBefore: '2020-01-01T00:00:00Z'")
		Expect(p.Annotations).To(HaveKey(rebootv1.PassAnnotation))
		Expect(warnings).To(BeEmpty())

		again := pass("fix", "target: {kind: md, name: not-moved-yet}, paused: true")
		again.ResourceVersion = p.ResourceVersion
		Expect(user.Update(ctx, again)).To(Succeed())
		Expect(again.Spec.BootedBefore.Time).To(BeTemporally("==", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)))
		Expect(again).To(And(HaveField("Spec.Paused", true), HaveField("Labels", p.Labels), HaveField("Annotations", p.Annotations)))
	})

	It("is not changed by applying a time of another zone again", func(ctx SpecContext) {
		manifest := client.RawPatch(types.ApplyPatchType, passes.manifest("", "bootedBefore: '2020-01-01T01:00:00.5+01:00', selector: {}"))
		first, second := pass("fix", ""), pass("fix", "")
		Expect(user.Patch(ctx, first, manifest, client.FieldOwner("gitops"))).To(Succeed())
		reportPending(ctx, first)
		Expect(user.Patch(ctx, second, manifest, client.FieldOwner("gitops"))).To(Succeed())
		Expect(second).To(BeComparableTo(first))
	})

	It("needs the right to delete Machines for Replace, and to override more than a MachineReboot of its name", func(ctx SpecContext) {
		dev := userWith(ctx, "dev", right("delete", "machines", "fix"), right(rebootv1.OverrideVerb, "machinereboots", "fix"))
		for _, metadata := range []string{"", moved} {
			Expect(dev.Create(ctx, passes.object(metadata, "action: Replace"))).To(lackRight(`spec.action: user "dev" needs the RBAC verb "delete" on machines`))
		}
		Expect(dev.Create(ctx, passes.object("", "override: [Window]"))).To(lackRight("spec.override"))
		Expect(dev.Create(ctx, records.object("", "override: [Window]"))).To(Succeed())

		p := pass("fix", workers+"action: Replace")
		Expect(userWith(ctx, "owner", right("delete", "machines")).Create(ctx, p)).To(Succeed())
		Expect(dev.Patch(ctx, p, setSpec(`{"cancel": true}`))).To(Succeed())
	})

	DescribeTable("is refused, naming the field and the cure", func(ctx SpecContext, spec, path, cure string) {
		Expect(user.Create(ctx, pass("fix", spec))).To(SatisfyAll(
			MatchError(apierrors.IsInvalid, "Invalid"), MatchError(ContainSubstring(path+":")), MatchError(ContainSubstring(cure))))
	},
		EntryDescription("%[1]s"),
		Entry(nil, "target: {kind: Machine, name: w1}", "spec.target.kind", "create a MachineReboot"),
		Entry(nil, "target: {kind: Cluster, name: shop/demo}", "spec.target.name", "same namespace"),
		Entry(nil, "target: {kind: ControlPlane, name: demo}, action: Replace", "spec.action", "their own provider"),
		Entry(nil, workers+"action: Replace, method: {type: Kexec}", "spec.method", "leave one of them out"),
		Entry(nil, workers+"untilKernel: latest", "spec.untilKernel", "such as"),
		Entry(nil, workers+"selector: {matchExpressions: [{key: rack, operator: In}]}", "spec.selector", "can't be empty"),
		Entry(nil, workers+"order: Random", "spec.order", "Oldest"),
		Entry(nil, workers+"canary: {count: 0}", "spec.canary.count", "greater than or equal to 1"),
	)

	DescribeTable("cannot be changed in what it asks for", func(ctx SpecContext, before, change, path string) {
		p := pass("fix", workers+before)
		Expect(user.Create(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(`{"paused": true, "order": "Oldest", "canary": {"count": 1}, "maxFailures": 2, "earlyTaint": false}`))).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(change))).To(MatchError(MatchRegexp(path + `: .*create another RollingReboot`)))
	},
		EntryDescription("from {%[1]s} to %[2]s"),
		Entry(nil, "", `{"target": {"name": "md-1"}}`, "spec.target"),
		Entry(nil, "", `{"action": "Replace"}`, "spec.action"),
		Entry(nil, "action: Replace", `{"action": null}`, "spec.action"),
		Entry(nil, "", `{"bootedBefore": "2020-01-01T00:00:00Z"}`, "spec.bootedBefore"),
		Entry(nil, "", `{"untilKernel": "6.1"}`, "spec.untilKernel"),
		Entry(nil, "untilKernel: '6.1'", `{"untilKernel": "6.2"}`, "spec.untilKernel"),
		Entry(nil, "untilKernel: '6.1'", `{"untilKernel": null}`, "spec.untilKernel"),
		Entry(nil, "", `{"selector": {"matchLabels": {"rack": "a"}}}`, "spec.selector"),
		Entry(nil, "selector: {matchLabels: {rack: a}}", `{"selector": {"matchLabels": {"rack": "b"}}}`, "spec.selector"),
		Entry(nil, "selector: {matchLabels: {rack: a}}", `{"selector": null}`, "spec.selector"),
		Entry(nil, "cancel: true", `{"cancel": false}`, "spec.cancel"),
	)

	DescribeTable("gets warnings", func(ctx SpecContext, spec string, expected []string) {
		Expect(user.Create(ctx, pass("fix", spec))).To(Succeed())
		Expect(warnings).To(begin(expected...))
	},
		EntryDescription("%[1]s: %[2]q"),
		Entry(nil, "target: {kind: ' machinedeployments ', name: MD-0}", nil),
		Entry(nil, "target: {kind: KubeadmControlPlane, name: plane}", nil),
		Entry(nil, whole+"selector: {matchLabels: {name: w1}}, action: Replace", nil),
		Entry(nil, workers+"action: Replace", nil),
		Entry(nil, "target: {kind: MachinePool, name: md-0}", []string{"spec.target: MachinePool md-0 or its Cluster does not exist"}),
		Entry(nil, workers+"selector: {matchLabels: {name: cp1}}", []string{"spec.selector: it matches no Machine of MachineDeployment md-0"}),
		Entry(nil, workers+"bootedBefore: '2999-01-01T00:00:00Z'", []string{"spec.bootedBefore: the pass does not begin until 2999-01-01T00:00:00Z"}),
		Entry(nil, whole+"action: Replace", []string{"spec.action: Replace takes only Machines of MachineDeployments, and leaves these as they are: cp1"}),
	)

	It("is warned of passes that go first, on its group or within the manager's limit", func(ctx SpecContext) {
		warningsFor := func(spec string) warningList {
			warnings = nil
			Expect(user.Create(ctx, pass("a-later-one", spec), client.DryRunAll)).To(Succeed())
			return warnings
		}
		const plane = "target: {kind: ControlPlane, name: demo}"
		addRunning(ctx, "first", workers)
		Expect(warningsFor(plane)).To(BeEmpty())
		Expect(warningsFor(whole)).To(ConsistOf(MatchRegexp(`^The pass will wait \(Queued\): .*first$`)))

		addRunning(ctx, "second", "target: {kind: MachinePool, name: pool-0}")
		Expect(warningsFor(plane)).To(ConsistOf(ContainSubstring("--max-rolling-reboots is 2")))
	})
})

var _ = DescribeTable("A sample is accepted with no warning", func(ctx SpecContext, file string, o client.Object) {
	addFleet(ctx)
	text, err := os.ReadFile("../config/samples/" + file)
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.UnmarshalStrict(bytes.ReplaceAll(text, []byte("name: prod"), []byte("name: demo")), o)).To(Succeed())
	o.SetNamespace(namespace)
	Expect(user.Create(ctx, o)).To(Succeed())
	Expect(warnings).To(BeEmpty())
},
	EntryDescription("%[1]s"),
	Entry(nil, "detection.yaml", &rebootv1.RebootPolicy{}),
	Entry(nil, "rollingreboot.yaml", &rebootv1.RollingReboot{}),
)
