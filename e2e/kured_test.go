package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
)

// kuredWith is a DaemonSet that looks like kured's. The lab runs no containers, so the specs write its lock.
func kuredWith(args ...string) *appsv1.DaemonSet {
	labels := map[string]string{"app": "patcher"}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "patcher"},
		Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "main", Image: "example.invalid/kured:1.23.0", Args: append([]string{"--ds-namespace=default", "--ds-name=patcher"}, args...),
			}}},
		}},
	}
}

func (c *cluster) lockKured(ds *appsv1.DaemonSet, format string, args ...any) {
	GinkgoHelper()
	c.annotate(ds, "weave.works/kured-node-lock", fmt.Sprintf(format, args...))
}

// importKured returns the policy that the command prints, not yet created.
func (c *cluster) importKured(args ...string) *rebootv1.RebootPolicy {
	GinkgoHelper()
	ds, file := kuredWith(args...), filepath.Join(GinkgoT().TempDir(), "kured.yaml")
	ds.APIVersion, ds.Kind = "apps/v1", "DaemonSet"
	text, err := yaml.Marshal(ds)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(file, text, 0o600)).To(Succeed())
	ran, policy := c.command("import", "kured", "-f", file, "--cluster-name", c.Name), &rebootv1.RebootPolicy{}
	Expect(ran).To(printAll("kind: RebootPolicy"))
	Expect(yaml.UnmarshalStrict([]byte(ran.Stdout), policy)).To(Succeed())
	return policy
}

var _ = Describe("Coming from kured", func() {
	It("reports kured, waits for its lock, and then reboots under the imported policy", func() {
		c := newCluster(withWorkers(2))
		holder, next := c.w[0], c.w[1]

		By("importing policies that the webhook accepts")
		Expect(c.management.Create(ctx, c.importKured(
			"--reboot-days=sat", "--start-time=10pm", "--end-time=4:00", "--time-zone=CET", "--concurrency=3", "--period=10m",
			"--reboot-sentinel-command=sh -c '! needs-restarting -r'", "--drain-grace-period=0", "--drain-pod-selector=app!=csi",
			"--drain-timeout=5m", "--force-reboot", "--reboot-delay=90s", "--lock-release-delay=1m", "--blocking-pod-selector=job",
			"--prometheus-url=http://prometheus.monitoring.svc/p", "--alert-filter-regexp=^Watchdog$", "--notify-url=slack://token@channel",
		), client.DryRunAll)).To(Succeed())
		policy := c.importKured("--reboot-method=signal")
		c.create(policy)
		Eventually(c.live(policy)).Should(And(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, ""), HaveField("Status.Machines", HaveValue(BeEquivalentTo(2)))))

		By("reporting it")
		ds := kuredWith()
		Expect(c.workload.Create(ctx, ds)).To(Succeed())
		Eventually(c.live(c.object())).Should(haveCondition(rebootv1.KuredAbsentCondition, metav1.ConditionFalse, rebootv1.KuredRunningReason, "default/patcher"))
		Expect(c.command("status")).To(printAll("kured still runs"))

		By("counting its lock in the webhook, the manager and the command")
		c.lockKured(ds, `{"nodeID":%q,"metadata":{"unschedulable":false},"created":"2020-01-01T00:00:00Z","TTL":0}`, holder)
		Eventually(c.dryRun(next, immediately)).Should(beRefused("kured holds its lock for " + holder))
		record := c.request(next)
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason, "kured holds its lock for "+holder)
		Expect(c.command("why", holder, "--workload-timeout", "1m")).To(printAll("kured holds its lock for this Machine"))
		c.lockKured(ds, `{"nodeID":"manual"}`)
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason, `held by "manual"`)

		By("starting when the lock runs out, with no further change")
		created := time.Now().Truncate(time.Second)
		c.lockKured(ds, `{"maxOwners":2,"locks":[{"nodeID":%q,"created":%q,"TTL":%d}]}`, holder, inMessages(created), 3*time.Second)
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(record.Status.StartedAt.Time).To(BeTemporally(">=", created.Add(3*time.Second)))
		Expect(c.reboots()).To(Equal(onceEach(next)))

		By("dropping the condition once kured has no pods")
		c.edit(ds, func() { ds.Spec.Template.Spec.NodeSelector = map[string]string{"kured": "off"} })
		Eventually(c.live(c.object())).Should(lackCondition(rebootv1.KuredAbsentCondition))
		events, err := c.eventsOn(c.object())()
		Expect(err).NotTo(HaveOccurred())
		Expect(slices.DeleteFunc(events, func(e string) bool { return !strings.Contains(e, "kured") })).To(ConsistOf(HavePrefix("Warning KuredRunning")))
	})

	It("closes the imported gate on just the alerts that block kured", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		server := prometheustest.Start(ctx, prometheus.Spec{Rules: []string{
			`{alert: DiskFilling, expr: "vector(1)", for: 1h}`, `{alert: Watchdog, expr: "vector(1)"}`,
		}})
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		for _, each := range []struct {
			flags  string
			closed bool
		}{
			{"", true},
			{"--alert-filter-regexp=dog|^Disk", false},
			{"--alert-filter-regexp=dog", true},
			{"--alert-filter-regexp=dog --alert-firing-only", false},
			{`--alert-filter-regexp=\wFill --alert-filter-match-only`, true},
			{"--alert-filter-regexp=^Fill --alert-filter-match-only", false},
		} {
			By("with " + each.flags)
			query := c.importKured(append(strings.Fields(each.flags), "--prometheus-url=http://prometheus")...).Spec.Gates.Prometheus[0].Query
			c.editPolicy(policy, func(s *rebootv1.RebootPolicySpec) {
				*s = askingPrometheus(rebootv1.PrometheusGate{URL: "http://" + server.Address, Query: query})
			})
			if each.closed {
				Eventually(c.dryRun(c.w[0], immediately)).Should(beRefused(rebootv1.GateClosedReason))
			} else {
				Eventually(c.dryRun(c.w[0], immediately)).Should(Succeed())
			}
		}
	})

	It("goes on in a cluster that will not list its DaemonSets, and counts the lock again once it does", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		ds := kuredWith()
		Expect(c.workload.Create(ctx, ds)).To(Succeed())
		Eventually(c.live(c.object())).Should(haveCondition(rebootv1.KuredAbsentCondition, metav1.ConditionFalse, ""))

		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "narrow"}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"", "policy", "batch", "storage.k8s.io"}, Resources: []string{"*"}, Verbs: []string{"*"}},
			{APIGroups: []string{"apps"}, Resources: []string{"*"}, Verbs: []string{"get"}},
			{NonResourceURLs: []string{"*"}, Verbs: []string{"get"}},
		}}
		Expect(c.workload.Create(ctx, role)).To(Succeed())
		Expect(c.workload.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role.Name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
		})).To(Succeed())
		c.editKubeconfig(func(config *clientcmdapi.Config) {
			for _, user := range config.AuthInfos {
				user.Impersonate = role.Name
			}
		})
		restartManager()

		Eventually(c.live(c.object())).Should(haveCondition(rebootv1.KuredAbsentCondition, metav1.ConditionUnknown, rebootv1.KuredUnseenReason))
		record := c.request(c.w[0])
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(c.command("plan", "--if-requested", c.w[1], "--workload-timeout", "1m")).To(printAll("kured's lock (the DaemonSets cannot be listed"))

		c.lockKured(ds, `{"nodeID":%q}`, c.w[0])
		role.Rules[1].Verbs = []string{"get", "list", "watch"}
		Expect(c.workload.Update(ctx, role)).To(Succeed())
		Eventually(c.dryRun(c.w[1], immediately)).Should(beRefused("kured holds its lock"))
	})
})
