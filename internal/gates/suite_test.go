package gates_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
)

// One real API server is both the management cluster and the workload cluster.
var (
	ctx    = context.Background()
	config *rest.Config
	admin  client.Client
	// plain is the URL of a real Prometheus that asks for no credentials.
	plain string

	namespace string
	checker   *gates.Checker
)

func TestGates(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Gates")
}

var _ = BeforeSuite(func() {
	plain = "http://" + prometheustest.Start(ctx, prometheus.Spec{Rules: []string{
		`{alert: Watchdog, expr: "vector(1)", labels: {severity: none}}`,
		`{alert: CephDegraded, expr: "vector(time())", labels: {severity: critical, team: storage}}`,
		`{alert: DiskFilling, expr: "vector(1)", for: 1h, labels: {severity: warning}}`,
		`{alert: Quiet, expr: "vector(1) > 2", labels: {severity: warning}}`,
		`{alert: Broken, expr: 'label_replace(vector(1), "severity", "a", "", "") or vector(1)', labels: {severity: info}}`,
	}}).Address
	server, err := apiserver.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	config = server.Config
	admin, err = client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func() {
	var err error
	namespace, err = apiserver.NewNamespace(ctx, admin)
	Expect(err).NotTo(HaveOccurred())
	checker = &gates.Checker{Secrets: admin, Workloads: reachedBy{config}}
})

type reachedBy struct{ config *rest.Config }

func (r reachedBy) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return r.config, nil
}

func serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	return server.URL
}

// check judges the gates, given as YAML, of a policy named nightly.
func check(text string) string {
	GinkgoHelper()
	policy := &rebootv1.RebootPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "nightly"}}
	Expect(yaml.UnmarshalStrict([]byte(text), &policy.Spec.Gates)).To(Succeed())
	return checker.Check(ctx, client.ObjectKey{Namespace: namespace, Name: "prod"}, policy)
}

// ask judges one prometheus gate.
func ask(url, fields string) string {
	GinkgoHelper()
	return check(`prometheus: [{name: g, url: "` + url + `", ` + fields + `}]`)
}

// closedBy matches the message of the gate g with that cause, or an open gate if the cause is empty.
func closedBy(cause string) OmegaMatcher {
	if cause == "" {
		return BeEmpty()
	}
	return And(ContainSubstring(" gate g of RebootPolicy nightly is closed, because "), ContainSubstring(cause))
}
