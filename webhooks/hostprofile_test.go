package webhooks_test

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks"
)

var _ = Describe("A HostProfile", func() {
	const (
		motd       = `"files": [{"path": "/etc/motd", "content": "hello"}]`
		fromSecret = `{"files": [{"path": "/etc/token", "contentFrom": {"secret": {"name": "token", "key": "k"}}}]}`
	)
	hostProfile := func(name, spec string) *rebootv1.HostProfile {
		GinkgoHelper()
		p := &rebootv1.HostProfile{ObjectMeta: named(name)}
		Expect(yaml.UnmarshalStrict([]byte(spec), &p.Spec)).To(Succeed())
		return p
	}
	annotate := func(key, value string) client.Patch {
		return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value))
	}
	invalid := func(pattern string) OmegaMatcher {
		return SatisfyAll(MatchError(apierrors.IsInvalid, "Invalid"), MatchError(MatchRegexp(pattern)))
	}

	var p *rebootv1.HostProfile
	BeforeEach(func(ctx SpecContext) {
		p = hostProfile("base", `{"machineSelector": {"matchLabels": {"rack": "a"}}, `+motd+`}`)
		p.Finalizers = []string{rebootv1.RestoreFinalizer}
		Expect(user.Create(ctx, p)).To(Succeed())
	})

	It("is accepted as the samples have it, with no warning", func(ctx SpecContext) {
		for file, objects := range map[string][]client.Object{
			"hostprofile.yaml":       {&rebootv1.HostProfile{}},
			"hostprofile-agent.yaml": {&corev1.Secret{}, &corev1.ConfigMap{}, &rebootv1.HostProfile{}},
		} {
			text, err := os.ReadFile("../config/samples/" + file)
			Expect(err).NotTo(HaveOccurred())
			for i, document := range strings.Split(string(text), "\n---\n") {
				Expect(yaml.UnmarshalStrict([]byte(document), objects[i])).To(Succeed())
				objects[i].SetNamespace(namespace)
				Expect(user.Create(ctx, objects[i])).To(Succeed())
			}
		}
		Expect(warnings).To(BeEmpty())
	})

	DescribeTable("is refused, naming the field and the cure", func(ctx SpecContext, spec, refusal string) {
		Expect(user.Patch(ctx, p, setSpec(spec))).To(invalid(refusal))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `{"kubelet": {"config": {"maxpods": 200}}}`, `spec.kubelet.config.maxpods: .*write maxPods`),
		Entry(nil, `{"kubelet": {"taints": [{"key": "a", "efect": "NoSchedule"}]}}`, `spec.kubelet.taints\[0\]: .*key, value and effect`),
		Entry(nil, `{"files": [{"path": "etc/a", "content": ""}], "units": [{"name": "a"}]}`, `spec.files\[0\].path: .*absolute.*spec.units\[0\].name`),
		Entry(nil, `{"files": [{"path": "/a", "content": "", "mode": 420}]}`, `spec.files\[0\].mode.*string`),
		Entry(nil, `{"paused": true, "files": [{"path": "/a"}]}`, `spec.files\[0\].content: Required`),
	)

	It("is refused if it claims what another does, unless no Machine can match both or the other is deleted", func(ctx SpecContext) {
		Expect(user.Create(ctx, hostProfile("all", `{`+motd+`}`))).To(invalid(`spec.files\[0\].path: .*HostProfile base claims the path /etc/motd.*different values of one label`))
		other := hostProfile("other", `{"machineSelector": {"matchLabels": {"rack": "b"}}, `+motd+`}`)
		Expect(user.Create(ctx, other)).To(Succeed())
		Expect(user.Patch(ctx, other, setSpec(`{"serial": true}`))).To(Succeed())
		Expect(user.Patch(ctx, other, setSpec(`{"machineSelector": null}`))).To(invalid("HostProfile base"))
		Expect(user.Delete(ctx, p)).To(Succeed())
		Expect(user.Patch(ctx, other, setSpec(`{"machineSelector": null}`))).To(Succeed())
	})

	It("is accepted with a warning while its source is missing", func(ctx SpecContext) {
		Expect(user.Patch(ctx, p, setSpec(fromSecret))).To(Succeed())
		Expect(user.Create(ctx, &corev1.Secret{ObjectMeta: named("token")})).To(Succeed())
		Expect(user.Patch(ctx, p, setSpec(`{"serial": true}`))).To(Succeed())
		Expect(warnings).To(begin("spec.files[0].contentFrom.secret: Secret token does not exist", "spec.files[0].contentFrom.secret: Secret token has no key k"))
	})

	It("may refer only to what its writer may get, though any writer may pause it", func(ctx SpecContext) {
		get := func(resource, name string) rbacv1.PolicyRule {
			return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"get"}, ResourceNames: []string{name}}
		}
		reader := userWith(ctx, "reader", right("patch", "hostprofiles"), get("secrets", "token"))
		other := userWith(ctx, "other", right("patch", "hostprofiles"), get("secrets", "another"), get("configmaps", "token"))
		forbidden := func(resource string) OmegaMatcher {
			return SatisfyAll(MatchError(apierrors.IsForbidden, "Forbidden"), MatchError(MatchRegexp(`spec.files\[0\].contentFrom.* "get" on `+resource+`.* token`)))
		}
		Expect(other.Patch(ctx, p, setSpec(fromSecret))).To(forbidden("secrets"))
		Expect(warnings).To(BeEmpty(), "whether it exists is not theirs to know")
		Expect(reader.Patch(ctx, p, setSpec(strings.Replace(fromSecret, "secret", "configMap", 1)))).To(forbidden("configmaps"))
		Expect(reader.Patch(ctx, p, setSpec(fromSecret))).To(Succeed())
		Expect(other.Patch(ctx, p, setSpec(`{"machineSelector": null}`))).To(forbidden("secrets"))
		Expect(other.Patch(ctx, p, setSpec(`{"paused": true}`))).To(Succeed())

		reviewsFail.Store(true)
		defer reviewsFail.Store(false)
		Expect(reader.Patch(ctx, p, setSpec(`{"serial": true}`))).To(MatchError(apierrors.IsInternalError, "InternalError"))
	})

	It("is refused a retry-at that is no time, and warned of one that does nothing", func(ctx SpecContext) {
		Expect(user.Patch(ctx, p, annotate(rebootv1.RetryAtAnnotation, "now"))).To(invalid(`retry-at\]: .*date -u`))
		Expect(user.Patch(ctx, p, annotate(rebootv1.RetryAtAnnotation, " 2020-03-01 12:00 utc\r\n"))).To(Succeed())
		Expect(warnings).To(BeEmpty())
		Expect(user.Patch(ctx, p, annotate(rebootv1.RetryAtAnnotation, "2999-01-01T00:00:00Z"))).To(Succeed())
		Expect(warnings).To(ConsistOf(ContainSubstring("is in the future")))
		for _, key := range []string{"retry-at", "reboot.cluster.k8s.io/Retry-At", rebootv1.KeyPrefix + "retry_at", rebootv1.HoldAnnotation} {
			warnings = nil
			Expect(user.Patch(ctx, p, annotate(key, "x"))).To(Succeed())
			Expect(warnings).To(begin("metadata.annotations[" + key + "]: is ignored"))
		}
	})

	It("needs the webhook only to be created, or to have its spec or retry-at changed", func(ctx SpecContext) {
		Expect(user.Patch(ctx, p, annotate(rebootv1.RetryAtAnnotation, "2020-01-01T00:00:00Z"))).To(Succeed())
		whileDown(func() {
			Expect([]error{
				user.Create(ctx, hostProfile("other", "{}")),
				user.Patch(ctx, p, setSpec(`{"serial": true}`)),
				user.Patch(ctx, p, annotate(rebootv1.RetryAtAnnotation, "2021-01-01T00:00:00Z")),
			}).To(HaveEach(MatchError(ContainSubstring("failed calling webhook"))))
			Expect(user.Patch(ctx, p, annotate(rebootv1.RolloutAnnotation, "{}"))).To(Succeed())
			Expect(user.Status().Update(ctx, p)).To(Succeed())
			Expect(user.Delete(ctx, p)).To(Succeed())
			Expect(user.Patch(ctx, p, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))).To(Succeed())
			Expect(user.Get(ctx, client.ObjectKeyFromObject(p), p)).To(MatchError(apierrors.IsNotFound, "NotFound"))
		})
	})

	It("can only be paused or resumed while profiles are off", func(ctx SpecContext) {
		off, changed := webhooks.HostProfile{Off: true}, p.DeepCopy()
		Expect(off.ValidateCreate(ctx, hostProfile("empty", "{}"))).Error().To(invalid("--host-profiles=false"))
		changed.Spec.Paused = true
		Expect(off.ValidateUpdate(ctx, p, changed)).To(BeEmpty())
		changed.Spec.Serial = true
		Expect(off.ValidateUpdate(ctx, p, changed)).Error().To(invalid("--host-profiles=false"))
	})
})
