package webhooks_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

func right(verb, resource string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups: []string{rebootv1.Group, clusterv1.GroupVersion.Group}, Resources: []string{resource}, Verbs: []string{verb}, ResourceNames: names,
	}
}

// userWith returns a client for a user who may create and patch both kinds of request, and has the further rights.
func userWith(ctx context.Context, name string, rights ...rbacv1.PolicyRule) client.Client {
	GinkgoHelper()
	for _, resource := range []string{"machinereboots", "rollingreboots"} {
		rights = append(rights, right("create", resource), right("patch", resource))
	}
	Expect(user.Create(ctx, &rbacv1.Role{ObjectMeta: named(name), Rules: rights})).To(Succeed())
	Expect(user.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}},
	})).To(Succeed())
	Eventually(ctx, func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: name, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Group: rebootv1.Group, Resource: "rollingreboots"},
		}}
		err := user.Create(ctx, review)
		return review.Status.Allowed, err
	}).WithTimeout(patience).Should(BeTrue())

	own := rest.CopyConfig(config)
	own.Impersonate.UserName, own.WarningHandlerWithContext = name, &warnings
	c, err := client.New(own, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

// addFleet creates the Cluster demo with md-0, whose Machine w1 has a Node, and a control-plane Machine cp1.
func addFleet(ctx context.Context) {
	GinkgoHelper()
	demo, md := cluster(), deployment()
	demo.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "KubeadmControlPlane", Name: "plane"}
	md.Labels = map[string]string{clusterv1.ClusterNameLabel: "demo"}
	Expect(user.Create(ctx, demo)).To(Succeed())
	Expect(user.Create(ctx, md)).To(Succeed())
	for name, group := range map[string]string{"w1": clusterv1.MachineDeploymentNameLabel, "cp1": clusterv1.MachineControlPlaneLabel} {
		m := machine(name)
		m.Labels = map[string]string{clusterv1.ClusterNameLabel: "demo", group: "md-0", "name": name}
		Expect(user.Create(ctx, m)).To(Succeed())
		m.Status.NodeRef.Name, m.Status.NodeInfo = name, &corev1.NodeSystemInfo{BootID: "boot-1"}
		Expect(user.Status().Update(ctx, m)).To(Succeed())
		Eventually(cached.Get).WithArguments(ctx, client.ObjectKeyFromObject(m), m).WithTimeout(patience).Should(Succeed())
	}
}

// reportPending writes a status, as the manager does at once. Until then a RollingReboot's default one is not stored,
// and any write stores it.
func reportPending(ctx context.Context, o client.Object) {
	GinkgoHelper()
	Expect(user.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Pending"}}`)))).To(Succeed())
}

func lackRight(phrase string) OmegaMatcher {
	return And(MatchError(apierrors.IsForbidden, "Forbidden"), MatchError(ContainSubstring(phrase)))
}

// kind is one of the two kinds of request.
type kind struct {
	name, resource string
	// subject is the field that says what to reboot.
	subject string
	empty   func() client.Object
}

// manifest has the further fields of metadata and spec, as a person would type them.
func (k kind) manifest(metadata, spec string) []byte {
	return fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: fix, %s}, spec: {%s, %s}}",
		rebootv1.GroupVersion, k.name, namespace, metadata, k.subject, spec)
}

func (k kind) object(metadata, spec string) client.Object {
	GinkgoHelper()
	o := k.empty()
	Expect(yaml.UnmarshalStrict(k.manifest(metadata, spec), o)).To(Succeed())
	return o
}

const moved = "labels: {" + rebootv1.PhaseLabel + ": Pending}"

var (
	records = kind{"MachineReboot", "machinereboots", "machineName: w1", func() client.Object { return &rebootv1.MachineReboot{} }}
	passes  = kind{"RollingReboot", "rollingreboots", "target: {kind: md, name: md-0}", func() client.Object { return &rebootv1.RollingReboot{} }}
)

var _ = DescribeTableSubtree("Whoever writes", func(k, other kind) {
	requestedBy := func(name string) OmegaMatcher { return HaveField("Spec.RequestedBy", name) }
	overriddenBy := func(name string) OmegaMatcher { return HaveField("Spec.OverriddenBy", name) }
	BeforeEach(func(ctx SpecContext) { addFleet(ctx) })

	It("it first stays its requester, whatever anyone claims", func(ctx SpecContext) {
		o := k.object("", "requestedBy: ceo, overriddenBy: ceo")
		Expect(userWith(ctx, "dev", right("patch", k.resource+"/status")).Create(ctx, o)).To(Succeed())
		Expect(o).To(And(requestedBy("dev"), overriddenBy("")))
		for _, spec := range []string{`{"requestedBy": "ceo", "overriddenBy": "ceo"}`, `{"requestedBy": null}`} {
			Expect(user.Patch(ctx, o, setSpec(spec))).To(Succeed())
			Expect(o).To(And(requestedBy("dev"), overriddenBy("")))
		}
	})

	It("a moved one is believed about its requester only with the right to patch that kind's status", func(ctx SpecContext) {
		mover, dev := userWith(ctx, "mover", right("patch", k.resource+"/status")), userWith(ctx, "dev", right("patch", other.resource+"/status"))
		stored := func(c client.Client, spec string) (client.Object, error) {
			o := k.object(moved, spec)
			return o, c.Create(ctx, o, client.DryRunAll)
		}
		Expect(stored(mover, "requestedBy: ceo")).To(requestedBy("ceo"))
		Expect(stored(mover, "")).To(requestedBy("mover"))
		Expect(stored(dev, "requestedBy: ceo")).To(requestedBy("dev"))
	})

	It("an override needs the verb on machinereboots, and is named", func(ctx SpecContext) {
		dev := userWith(ctx, "dev", right(rebootv1.OverrideVerb, "rollingreboots"))
		first, second := userWith(ctx, "first", right(rebootv1.OverrideVerb, "machinereboots")), userWith(ctx, "second", right(rebootv1.OverrideVerb, "machinereboots"))
		for _, metadata := range []string{"", moved} {
			Expect(dev.Create(ctx, k.object(metadata, "override: [Window]"))).To(lackRight(`spec.override: user "dev" needs the RBAC verb "override" on machinereboots`))
		}
		o := k.object(moved, "override: [Window], overriddenBy: ceo")
		Expect(first.Create(ctx, o, client.DryRunAll)).To(Succeed())
		Expect(o).To(overriddenBy("first, restoring an override by ceo"))
		o = k.object("", "override: [Window], overriddenBy: ceo")
		Expect(first.Create(ctx, o)).To(Succeed())
		Expect(o).To(overriddenBy("first"))

		wider := setSpec(`{"override": ["Window", "Freeze"]}`)
		Expect(dev.Patch(ctx, o, wider)).To(lackRight("spec.override"))
		Expect(second.Patch(ctx, o, wider)).To(Succeed())
		Expect(dev.Patch(ctx, o, setSpec(`{"override": ["Freeze"]}`))).To(Succeed())
		Expect(o).To(And(overriddenBy("second"), requestedBy("first")))
	})

	It("is refused if a right cannot be reviewed", func(ctx SpecContext) {
		reviewsFail.Store(true)
		defer reviewsFail.Store(false)
		Expect(user.Create(ctx, k.object(moved, "requestedBy: ceo"))).To(MatchError(ContainSubstring("spec.requestedBy: asking whether")))
		Expect(user.Create(ctx, k.object("", "override: [Window]"))).To(MatchError(ContainSubstring("spec.override: asking whether")))
		Expect(user.Create(ctx, k.object("", ""))).To(Succeed())
	})

	It("the same manifest again by server-side apply changes nothing", func(ctx SpecContext) {
		apply := func(c client.Client) (client.Object, error) {
			o := k.object("", "")
			return o, c.Patch(ctx, o, client.RawPatch(types.ApplyPatchType, k.manifest("", "cancel: false, override: [Window], method: {type: Kexec}, requestedBy: ceo")),
				client.FieldOwner("gitops"))
		}
		first, err := apply(user)
		Expect(err).NotTo(HaveOccurred())
		reportPending(ctx, first)
		Expect(apply(user)).To(BeComparableTo(first))
		Expect(apply(userWith(ctx, "dev"))).To(BeComparableTo(first))
	})

	It("can change only metadata and status while the webhook is down", func(ctx SpecContext) {
		o := k.object("", "")
		whileDown(func() { Expect(user.Create(ctx, o)).To(MatchError(ContainSubstring("failed calling webhook"))) })
		Expect(user.Create(ctx, o)).To(Succeed())
		whileDown(func() {
			Expect(user.Patch(ctx, o, setSpec(`{"cancel": true}`))).To(MatchError(ContainSubstring("failed calling webhook")))
			Expect(user.Patch(ctx, o, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"team": "a"}}}`)))).To(Succeed())
			reportPending(ctx, o)
			Expect(user.Delete(ctx, o)).To(Succeed())
		})
	})

	DescribeTable("cannot change its method", func(ctx SpecContext, before, after string) {
		o := k.object("", before)
		Expect(user.Create(ctx, o)).To(Succeed())
		Expect(user.Patch(ctx, o, setSpec(after))).To(MatchError(MatchRegexp(`spec.method: .*cannot be changed`)))
	},
		Entry("by adding one", "", `{"method": {"type": "Kexec"}}`),
		Entry("to another", "method: {type: Signal}", `{"method": {"type": "Kexec"}}`),
		Entry("by removing it", "method: {type: Signal}", `{"method": null}`),
	)
},
	Entry("a MachineReboot", records, passes),
	Entry("a RollingReboot", passes, records),
)

var _ = Describe("A MachineReboot that is copied from a pass's", func() {
	It("loses its trigger, unless it carries on", func(ctx SpecContext) {
		addFleet(ctx)
		trigger := map[string]string{rebootv1.RollingRebootAnnotation: "fix", rebootv1.TriggeredAtAnnotation: "2027-01-01T00:00:00Z"}
		copied := func(metadata string) (client.Object, error) {
			o := records.object(metadata, "")
			o.SetAnnotations(labels.Merge(trigger, nil))
			o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{rebootv1.TriggerLabel: rebootv1.TriggerRollingReboot}))
			return o, user.Create(ctx, o, client.DryRunAll)
		}
		Expect(copied("")).To(And(
			HaveField("Labels", Not(HaveKey(rebootv1.TriggerLabel))),
			HaveField("Annotations", Not(Or(HaveKey(rebootv1.RollingRebootAnnotation), HaveKey(rebootv1.TriggeredAtAnnotation))))))
		Expect(copied(moved)).To(And(HaveField("Labels", HaveKey(rebootv1.TriggerLabel)), HaveField("Annotations", trigger)))
	})
})
