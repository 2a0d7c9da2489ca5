package gates_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
)

const (
	always  = `query: "vector(1)"`
	success = `{"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}`
)

var _ = Describe("A prometheus gate", func() {
	DescribeTable("judges a real Prometheus, in the same words each time", func(fields, cause string) {
		Eventually(ask).WithArguments(plain, `query: "count(ALERTS) == 3"`).Should(BeEmpty())
		Eventually(ask).WithArguments(plain, `alerts: {names: [Quiet, DiskFilling]}`).Should(BeEmpty())
		first := ask(plain, fields)
		Expect(first).To(closedBy(cause))
		Expect(ask(" "+strings.ToUpper(plain)+"/ ", fields)).To(Equal(first))
	},
		EntryDescription("%[1]s"),
		Entry(nil, always, ""),
		Entry(nil, `query: "2 > bool 1"`, ""),
		Entry(nil, `query: "vector(0)"`, "gives 0 or NaN"),
		Entry(nil, `query: "0 / 0"`, "gives 0 or NaN"),
		Entry(nil, `query: 'vector(time()) or label_replace(vector(0), "osd", "a&b", "", "")'`, `0 or NaN for {osd="a&b"}`),
		Entry(nil, `query: ceph_health_status`, "no answer that can be used: the query's result is empty"),
		Entry(nil, `query: "ALERTS[1m]"`, "min_over_time"),
		Entry(nil, `query: "sum("`, "parse error"),
		Entry(nil, `query: "ALERTS + on() ALERTS"`, "HTTP 422"),
		Entry(nil, `alerts: {}`, "these alerts are firing: CephDegraded, Watchdog"),
		Entry(nil, `alerts: {names: [" cephdegraded"]}`, "firing: CephDegraded"),
		Entry(nil, `alerts: {labels: {Severity: Critical, team: storage}}`, "firing: CephDegraded"),
		Entry(nil, `alerts: {labels: {severity: critical, team: web}}`, "no alerting rule that the gate selects"),
		Entry(nil, `alerts: {labels: {severity: critical, pool: fast}}`, ""),
		Entry("a pending alert does not count", `alerts: {labels: {severity: warning}}`, ""),
		Entry(nil, `alerts: {ignoreNames: [Watchdog, CephDegraded, Broken]}`, ""),
		Entry(nil, `alerts: {names: [Quiet, CephDegarded]}`, "no matching alerting rule named CephDegarded"),
		Entry(nil, `alerts: {names: [Broken]}`, "have failed, or have not run yet: Broken"),
	)

	It("is closed by a Prometheus with no rules, at the wrong prefix, and once it is down", func() {
		server := prometheustest.Start(ctx, prometheus.Spec{Flags: []string{"--web.route-prefix=/prom"}})
		address := "http://" + server.Address
		Expect(ask(address+"/prom", always)).To(BeEmpty())
		Expect(ask(address+"/prom", "alerts: {}")).To(closedBy("no alerting rule"))
		Expect(ask(address, always)).To(closedBy("unreachable: HTTP 404"))
		server.Stop()
		Expect(ask(address, "alerts: {}")).To(And(closedBy("Prometheus is unreachable: connection refused"), Not(ContainSubstring("firing"))))
	})

	DescribeTable("is closed by a reply that is", func(body, cause string) {
		address := serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		Expect(ask(address, always+", timeoutSeconds: 30")).To(closedBy(cause))
		Expect(ask(address, "alerts: {}, timeoutSeconds: 30")).To(closedBy(cause))
	},
		Entry("empty", "", "the reply is empty"),
		Entry("a login page", "<html>Sign in</html>", "malformed"),
		Entry("cut short", success[:50], "malformed"),
		Entry("without a status", strings.Replace(success, "status", "state", 1), "malformed"),
		Entry("without data", `{"status": "success", "data": {}}`, "malformed"),
		Entry("full of nulls", `{"status": "success", "data": {"resultType": "vector", "result": [null],
			"groups": [{"rules": [{"type": "alerting", "alerts": [null]}]}]}}`, "malformed"),
		Entry("partial", `{"warnings": ["a store is down"], `+success[1:], "may be partial"),
		Entry("too large", success+strings.Repeat(" ", 16<<20), "larger than 16 MiB"),
		Entry("more than a line of text", `{"status": "error", "errorType": "bad_data", "error": "a\n\u001b%s"}`, "question: a %s"),
	)

	It("is closed by an answer that stalls", func() {
		address := serve(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		Expect(ask(address, "alerts: {}, timeoutSeconds: 1")).To(closedBy("Prometheus gave no answer in time"))
	})

	It("asks all gates at once, and lists the first few in order", func() {
		var arrived sync.WaitGroup
		arrived.Add(5)
		address := serve(func(http.ResponseWriter, *http.Request) {
			arrived.Done()
			arrived.Wait()
		})
		text := "prometheus:"
		for _, name := range "edcba" {
			text += fmt.Sprintf("\n- {name: %c, url: %q, query: up, timeoutSeconds: 30}", name, address)
		}
		Expect(check(text)).To(MatchRegexp(`^The prometheus gate a [^.]*empty\. [^.]* gate b [^.]*empty\. [^.]* gate c [^.]*empty\. Its other closed gates number 2$`))
	})

	It("is closed where URLs are forbidden", func() {
		checker.ForbidURLs = true
		Expect(ask(plain, always)).To(closedBy("--forbid-prometheus-urls"))
	})

	Describe("on a Service", func() {
		through := func(more string) string {
			return check(fmt.Sprintf(`prometheus: [{name: g, %s, service: {namespace: %s, name: prom, port: 9090%s}}]`, always, namespace, more))
		}

		It("gives a real API server's cause", func() {
			Expect(through("")).To(closedBy(`unreachable: services "prom" not found`))
			name := metav1.ObjectMeta{Namespace: namespace, Name: "prom"}
			Expect(admin.Create(ctx, &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "web", Port: 9090}}}})).To(Succeed())
			Expect(admin.Create(ctx, &corev1.Endpoints{ObjectMeta: name})).To(Succeed()) //nolint:staticcheck // The proxy still reads this kind.
			Expect(through("")).To(closedBy("unreachable: no endpoints available"))

			By("seeing why the next spec needs a stand-in")
			Expect(admin.Create(ctx, &discoveryv1.EndpointSlice{
				ObjectMeta: name, AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"127.0.0.1"}}},
			})).To(MatchError(ContainSubstring("loopback")))
		})

		It("reaches a real Prometheus through a stand-in for the proxy, and stays below the proxy's path", func() {
			target, err := url.Parse(plain)
			Expect(err).NotTo(HaveOccurred())
			proxy := http.StripPrefix("/k8s/api/v1/namespaces/"+namespace+"/services/https:prom:9090/proxy/a/b", httputil.NewSingleHostReverseProxy(target))
			seen := make(chan string, 10)
			address := serve(func(w http.ResponseWriter, r *http.Request) {
				seen <- r.Header.Get("Authorization")
				proxy.ServeHTTP(w, r)
			})
			checker.Workloads, checker.ForbidURLs = reachedBy{&rest.Config{Host: address + "/k8s", BearerToken: "admin"}}, true
			Expect(through(", scheme: https, path: a/b/")).To(BeEmpty())
			Expect(seen).To(Receive(Equal("Bearer admin")))

			for _, path := range []string{"../..", "/a/../../secrets", "%2e%2e", "a?b"} {
				Expect(through(fmt.Sprintf(", path: %q", path))).To(closedBy("service.path"))
			}
			Expect(seen).NotTo(Receive())

			By("sending the cluster's credentials to no url, even its own")
			checker.ForbidURLs = false
			Expect(ask(address, always)).To(closedBy("HTTP 404"))
			Expect(seen).To(Receive(BeEmpty()))
		})
	})
})
