package webhooks_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/webhooks"
)

var _ = Describe("A RebootPolicy's gates and hooks", func() {
	const (
		service = `"service": {"namespace": "monitoring", "name": "prometheus", "port": 9090`
		run     = `"containers": [{"name": "run", "image": "example.org/ceph:v19"`
	)
	prometheus := func(fields string) string { return `{"gates": {"prometheus": [{"name": "g", ` + fields + `}]}}` }
	url := func(url string) string { return prometheus(fmt.Sprintf(`"query": "up", "url": %q`, url)) }
	resources := func(apiVersion, kind, expression, more string) string {
		return fmt.Sprintf(`{"gates": {"resources": [{"name": "g", "apiVersion": %q, "kind": %q, "expression": %q%s}]}}`, apiVersion, kind, expression, more)
	}
	hook := func(fields string) string { return `{"hooks": {"cleanup": [{"name": "h", ` + fields + `}]}}` }
	pod := func(spec string) string { return hook(`"template": {"spec": {"template": {"spec": {` + spec + `}}}}`) }

	var p *rebootv1.RebootPolicy
	BeforeEach(func(ctx SpecContext) {
		p = policy("workers")
		Expect(user.Create(ctx, p)).To(Succeed())
	})

	DescribeTable("are accepted", func(ctx SpecContext, spec string) {
		Expect(user.Patch(ctx, p, setSpec(spec))).To(Succeed())
		Expect(warnings).To(BeEmpty())
	},
		EntryDescription("%[1]s"),
		Entry(nil, url(" HTTPS://Prometheus.example.org/prefix/\n")),
		Entry(nil, prometheus(service+`, "path": "/a/b.c/"}, "alerts": {"ignoreNames": ["Watchdog"], "labels": {"severity": "critical"}}`)),
		Entry(nil, resources("ceph.rook.io/v1", "CephCluster", `object.?status.ceph.health.orValue("") == "HEALTH_OK"`, "")),
		Entry(nil, pod(run+`, "resources": {"limits": {"cpu": 1}}}]`)),
	)

	DescribeTable("are refused and not stored, naming the field and the cure", func(ctx SpecContext, spec, path, cure string) {
		Expect(user.Patch(ctx, p, setSpec(spec))).To(SatisfyAll(MatchError(apierrors.IsInvalid, "Invalid"),
			MatchError(ContainSubstring(path+":")), MatchError(ContainSubstring(cure)), Not(MatchError(ContainSubstring("hunter2")))))
		Expect(user.Get(ctx, client.ObjectKeyFromObject(p), p)).To(Succeed())
		Expect(p.Generation).To(BeEquivalentTo(1))
	},
		EntryDescription("%[1]s"),
		Entry(nil, url("prometheus:9090"), "prometheus[0].url", "http://"),
		Entry(nil, url("https://admin:hunter2@example.org"), "prometheus[0].url", "secretRef"),
		Entry(nil, url("https://example.org/api/v1/"), "prometheus[0].url", "end before /api/v1"),
		Entry(nil, url("https://example.org/graph?g0.expr=up"), "prometheus[0].url", "PromQL in query"),
		Entry(nil, url("https://example.org:90900"), "prometheus[0].url", "65535"),
		Entry(nil, prometheus(`"query": " ", "url": "https://example.org"`), "prometheus[0].query", "one of query and alerts"),
		Entry(nil, prometheus(`"query": "up", "url": "https://example.org", "secretRef": {"name": "other/token"}`), "secretRef.name", "policy's namespace"),
		Entry(nil, prometheus(service+`}, "query": "up", "secretRef": {"name": "token"}`), "prometheus[0].secretRef", "passes no credentials"),
		Entry(nil, prometheus(service+`, "path": "a/../.."}, "query": "up"`), "service.path", "plain path"),
		Entry(nil, prometheus(service+`, "path": "%2e%2e"}, "query": "up"`), "service.path", "plain path"),
		Entry(nil, prometheus(`"service": {"namespace": "a", "name": "b.a.svc", "port": 1}, "query": "up"`), "service.name", "without its namespace"),
		Entry(nil, prometheus(service+`}, "alerts": {"names": ["Ceph.*"]}`), "alerts.names[0]", "not a pattern"),
		Entry(nil, prometheus(service+`}, "alerts": {"labels": {"severity": "warning|critical"}}`), "alerts.labels[severity]", "a gate for each"),
		Entry(nil, resources("v1", "Node", `object.spec.x = 1`, ""), "resources[0].expression", "line 1, column 15"),
		Entry(nil, resources("v1", "Node", `self.spec.x == 1`, ""), "resources[0].expression", "CEL over object"),
		Entry(nil, resources("v1", "Node", `object.status.phase`, ""), "resources[0].expression", "true or false"),
		Entry(nil, resources("ceph.rook.io", "CephCluster", "true", ""), "resources[0].apiVersion", "group and version"),
		Entry(nil, resources("core/v1", " SECRETS", "true", ""), "resources[0].kind", "may not read Secrets"),
		Entry(nil, resources("v1", "secrets.v1", "true", ""), "resources[0].kind", "group in apiVersion"),
		Entry(nil, resources("v1", "Pod", "true", `, "objectName": "ns/name"`), "resources[0].objectName", "name alone"),
		Entry(nil, resources("v1", "Pod", "true", `, "namespace": "Rook"`), "resources[0].namespace", "lower-case"),
		Entry(nil, resources("v1", "Pod", "true", `, "selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}`), "matchExpressions[0].values", "must be specified"),
		Entry(nil, pod(run+`, "comand": ["true"]}]`), "cleanup[0].template", `unknown field "spec.template.spec.containers[0].comand"`),
		Entry(nil, pod(run+`, "command": "true"}]`), "cleanup[0].template", "containers.command"),
		Entry(nil, pod(run+`, "resources": {"limits": {"cpu": "lots"}}}]`), "cleanup[0].template", "quantities"),
		Entry(nil, hook(`"template": {"spec": {"backoffLimit": 99999999999}}`), "cleanup[0].template", "backoffLimit"),
		Entry(nil, hook(`"template": {"spec": {`+run+`}]}}`), "cleanup[0].template", "cronjob.spec.jobTemplate"),
		Entry(nil, hook(`"template": {}`), "template.spec.template.spec.containers", "a name and an image"),
		Entry(nil, pod(`"containers": [{"name": "run"}]`), "containers[0].image", "not an image"),
		Entry(nil, pod(`"containers": [{"image": "busybox"}]`), "containers[0].name", "name of its own"),
		Entry(nil, pod(run+`}], "restartPolicy": "Always"`), "spec.restartPolicy", "Never or OnFailure"),
		Entry(nil, hook(`"namespace": "Rook", "template": {}`), "cleanup[0].namespace", "lower-case"),
		Entry(nil, hook(`"template": {"metadata": {"namespace": "rook"}}`), "template.metadata.namespace", "set spec.hooks.cleanup[0].namespace"),
	)

	DescribeTable("get a warning", func(ctx SpecContext, spec, warning string) {
		Expect(user.Patch(ctx, p, setSpec(spec))).To(Succeed())
		Expect(warnings).To(ConsistOf(ContainSubstring(warning)))
	},
		EntryDescription("%[1]s"),
		Entry(nil, `{"gates": {"pods": [{"selector": {}}]}}`, "spec.gates.pods[0].selector: it is empty"),
		Entry(nil, prometheus(`"query": "up", "url": "http://example.org", "secretRef": {"name": "token"}`), "unencrypted"),
	)

	It("may keep a url that has since been forbidden, but get no new one", func(ctx SpecContext) {
		strict := webhooks.RebootPolicy{Reader: user, ForbidURLs: true}
		Expect(user.Patch(ctx, p, setSpec(url("https://example.org")))).To(Succeed())
		Expect(strict.ValidateCreate(ctx, p)).Error().To(MatchError(ContainSubstring("prometheus[0].url: Forbidden")))
		changed := p.DeepCopy()
		changed.Spec.Paused = true
		Expect(strict.ValidateUpdate(ctx, p, changed)).Error().NotTo(HaveOccurred())
		changed.Spec.Gates.Prometheus[0].URL = "https://example.com"
		Expect(strict.ValidateUpdate(ctx, p, changed)).Error().To(MatchError(ContainSubstring("give service")))
	})
})
