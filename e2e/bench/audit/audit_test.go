package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/bench/audit"
)

func TestAudit(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Audit")
}

const (
	ours       = "manager/unknown capi-reboot-controller-manager (linux/amd64) cluster.x-k8s.io/unknown"
	clusterAPI = "cluster-api-v1.14.2/unknown cluster-api-controller-manager (linux/amd64) cluster.x-k8s.io/unknown"
	node       = `"resource":"nodes"`
)

func second(s int) time.Time { return time.Date(2027, 3, 1, 0, 0, s, 0, time.UTC) }

func line(at int, agent, verb, object string, code int) string {
	return fmt.Sprintf(`{"kind":"Event","stage":"ResponseComplete","requestURI":"/api/v1/nodes/a?dryRun=All","verb":%q,"userAgent":%q,"objectRef":{%s},`+
		`"responseStatus":{"code":%d},"requestReceivedTimestamp":"2027-03-01T00:00:%02[5]d.000000Z","stageTimestamp":"2027-03-01T00:00:%02[5]d.004500Z"}`+"\n",
		verb, agent, object, code, at)
}

var _ = Describe("Audit logs", func() {
	var logs *audit.Logs
	BeforeEach(func() { logs = &audit.Logs{} })
	// add returns what rewrites the log.
	add := func(server, content string) func(string) {
		path := filepath.Join(GinkgoT().TempDir(), "audit.log")
		write := func(content string) { Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed()) }
		write(content)
		logs.Add(server, path)
		return write
	}
	all := func() audit.Requests {
		requests, err := logs.Between(second(0), second(60))
		Expect(err).NotTo(HaveOccurred())
		return requests
	}

	DescribeTable("say how a request counts",
		func(server, verb, object string, want audit.Kind) {
			add(server, line(1, ours, verb, object, 200))
			Expect(all().Of(want)).To(HaveLen(1))
		},
		Entry(nil, "a", "patch", node, audit.Write),
		Entry(nil, "a", "delete", `"resource":"pods"`, audit.Write),
		Entry(nil, "a", "deletecollection", `"resource":"pods"`, audit.Write),
		Entry(nil, "a", "list", `"resource":"events"`, audit.Read),
		Entry(nil, "a", "create", `"resource":"pods","subresource":"eviction"`, audit.Eviction),
		Entry(nil, "a", "update", `"resource":"leases"`, audit.Write),
		Entry(nil, audit.Management, "update", `"resource":"leases"`, audit.Renewal),
		Entry(nil, audit.Management, "patch", `"resource":"events"`, audit.Event),
		Entry(nil, audit.Management, "create", `"resource":"subjectaccessreviews","apiGroup":"authorization.k8s.io"`, audit.Review),
	)

	It("count refused writes and those of an unknown agent, but not Cluster API's", func() {
		add("a", line(1, ours, "patch", node, 409)+line(2, "other", "patch", node, 200)+line(3, clusterAPI, "patch", node, 200))
		Expect(all().Of(audit.Write)).To(HaveLen(2))
		Expect(all().Refused()).To(ConsistOf(HaveField("Received", second(1))))
	})

	It("give a span of time from all servers in order, with its start and without its end", func() {
		add("a", line(1, ours, "get", node, 200)+line(3, ours, "get", node, 200))
		add("b", line(2, ours, "patch", node, 409)+line(4, ours, "get", node, 200))
		requests, err := logs.Between(second(2), second(4))
		Expect(err).NotTo(HaveOccurred())
		var out strings.Builder
		Expect(requests.Print(&out, second(2))).To(Succeed())
		Expect(out.String()).To(MatchRegexp(`WHAT\n0.0 +4.5 +b +409 +patch +nodes/a\?dryRun=All\n1000.0 +4.5 +a +200 +get +\S+\n$`))
	})

	It("take each line once, when it is whole", func() {
		content := line(1, ours, "patch", node, 200) + line(2, ours, "patch", node, 200)
		rewrite := add("a", content[:len(content)-20])
		Expect(all()).To(HaveLen(1))
		rewrite(content)
		Expect(all()).To(HaveLen(2))
	})

	It("fail on a line that cannot be read, which might be a write", func() {
		add("a", "{\n")
		Expect(logs.Between(second(0), second(60))).Error().To(MatchError(ContainSubstring("audit log of a")))
	})
})
