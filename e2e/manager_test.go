package e2e_test

import (
	"io"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// electing has the flags for leader election, with a Lease that is short but outlasts a busy machine's delays.
var electing = []string{"--leader-elect", "--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=1s"}

var _ = Describe("The manager's process", func() {
	It("looks after only the Clusters that --namespace or --watch-filter gives it", Label("slow"), func() {
		inNamespace := newCluster(withWorkers(1))
		spec := withWorkers(1)
		spec.Labels = map[string]string{clusterv1.WatchLabel: "blue"}
		labeled := newCluster(spec)

		restartManager("--namespace=" + inNamespace.Namespace)
		labeled.requestAll(labeled.deployment(md))
		inNamespace.requestAll(inNamespace.deployment(md))
		inNamespace.awaitRebooted(inNamespace.w...)
		Expect(labeled.records()).To(BeEmpty())
		Expect(labeled.machine(labeled.w[0])).To(lackCondition(rebootv1.BootUpToDateCondition))

		stopManager()
		inNamespace.requestAll(inNamespace.deployment(md))
		restartManager("--watch-filter=blue")
		labeled.awaitRebooted(labeled.w...)
		Expect(inNamespace.records()).To(HaveLen(1))
		inNamespace.unannotate(inNamespace.deployment(md), rebootv1.RequestedAtAnnotation)
	})

	It("as a standby gives the leader's verdicts, does no work, and takes over when the leader dies", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		restartManager(electing...)
		// Only a manager that reads the workload cluster can know of a hold on a Node.
		c.annotate(c.node(name), rebootv1.HoldAnnotation, "by the node")
		c.awaitWaiting(c.request(name), rebootv1.HeldReason)
		verdict := func() error {
			draft := c.draft(name, immediately)
			draft.Name = "question"
			return c.management.Create(ctx, draft, client.DryRunAll)
		}
		Eventually(verdict).Should(beRefused("by the node"))
		leaders := verdict().Error()

		DeferCleanup(func() {
			Expect(theLab.Manager.ServeWebhooks(ctx)).To(Succeed())
			Eventually(c.dryRun(name)).Should(Succeed())
		})
		standby := startManager("standby", append(electing, "--insecure-diagnostics")...)
		Expect(standby.ServeWebhooks(ctx)).To(Succeed())
		metrics := func() string { return fetch("http://"+standby.DiagnosticsAddress+"/metrics", "").Body }
		By("asking until the standby's metrics show that the questions go to it")
		Eventually(func(g Gomega) {
			g.Expect(verdict()).To(HaveOccurred())
			g.Expect(metrics()).To(MatchRegexp(`webhook_requests_total{code="200",webhook="/validate-machinereboot"} [1-9]`))
		}).Should(Succeed())
		Eventually(verdict).Should(MatchError(leaders))
		Expect(metrics()).NotTo(MatchRegexp(`reconcile_total{controller="admitter",result="\w+"} [1-9]`))

		stopManager()
		c.unannotate(c.node(name), rebootv1.HoldAnnotation)
		c.awaitRebooted(name)
		Expect(metrics()).To(MatchRegexp(`reconcile_total{controller="admitter",result="\w+"} [1-9]`))
	})

	It("answers probes from anyone, and gives metrics only to those whom RBAC allows", func() {
		manager := theLab.Manager
		for _, path := range []string{"/healthz", "/readyz"} {
			Expect(fetch("http://"+manager.HealthAddress+path, "").Status).To(Equal(http.StatusOK))
		}

		url := "https://" + manager.DiagnosticsAddress + "/metrics"
		Expect(fetch(url, "").Status).To(Equal(http.StatusUnauthorized))
		Expect(fetch(url, tokenOf("stranger")).Status).To(Equal(http.StatusForbidden))
		scraper := tokenOf("scraper", rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}})
		Eventually(fetch).WithArguments(url, scraper).Should(And(
			HaveField("Status", http.StatusOK), HaveField("Body", ContainSubstring("controller_runtime_reconcile_total"))))
	})
})

type answer struct {
	Status int
	Body   string
}

// fetch gets a page of the manager, anonymously if the token is empty.
func fetch(url, token string) answer {
	GinkgoHelper()
	// The diagnostics endpoint makes up a certificate at each start.
	web, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	Expect(err).NotTo(HaveOccurred())
	response, err := web.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(response.Body.Close()).To(Succeed()) }()
	body, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	return answer{Status: response.StatusCode, Body: string(body)}
}

// tokenOf makes a ServiceAccount with these rights in the management cluster, for the length of the spec.
func tokenOf(name string, rules ...rbacv1.PolicyRule) string {
	GinkgoHelper()
	for _, o := range lab.Account(name, rules...) {
		Expect(theLab.Management.Client.Create(ctx, o)).To(Succeed())
		DeferCleanup(func() { Expect(theLab.Management.Client.Delete(ctx, o)).To(Succeed()) })
	}
	return tokenFor(metav1.NamespaceDefault, name)
}

func tokenFor(namespace, account string) string {
	GinkgoHelper()
	config, err := theLab.Management.SignInAs(ctx, namespace, account)
	Expect(err).NotTo(HaveOccurred())
	return config.BearerToken
}
