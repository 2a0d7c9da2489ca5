package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
)

// cordonExporter serves what kube-state-metrics would say of the cluster's cordons, and returns its address.
func (c *cluster) cordonExporter() string {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var nodes corev1.NodeList
		if err := c.workload.List(r.Context(), &nodes); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
		for _, node := range nodes.Items {
			fmt.Fprintf(w, "kube_node_spec_unschedulable{node=%q} %d\n", node.Name, map[bool]int{true: 1}[node.Spec.Unschedulable])
		}
	}))
	DeferCleanup(exporter.Close)
	return exporter.Listener.Addr().String()
}

func askingPrometheus(gate rebootv1.PrometheusGate) rebootv1.RebootPolicySpec {
	gate.Name = "monitoring"
	return rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Prometheus: []rebootv1.PrometheusGate{gate}}}
}

var _ = Describe("A prometheus gate", func() {
	It("lets a reboot finish under the alert that its own cordon raises, and without Prometheus", func() {
		c := newCluster(withWorkers(2))
		first, second := c.w[0], c.w[1]
		server := prometheustest.Start(ctx, prometheus.Spec{Targets: []string{c.cordonExporter()}, Rules: []string{
			// The last value outlives a scrape that times out.
			`{alert: NodeCordoned, expr: "last_over_time(kube_node_spec_unschedulable[1h]) == 1", labels: {severity: critical}}`,
			`{alert: Pending, expr: "vector(1)", for: 1h, labels: {severity: critical}}`,
			`{alert: Watchdog, expr: "vector(1)", labels: {severity: none}}`,
		}})
		spec := askingPrometheus(rebootv1.PrometheusGate{
			URL: "http://" + server.Address, Alerts: &rebootv1.AlertSelector{Labels: map[string]string{"severity": "critical"}},
		})
		spec.MaxUnavailable = limit("2")
		policy := c.addPolicy(spec)

		By("starting in spite of a pending alert, and one with other labels")
		releaseFirst, releaseSecond := c.keepDown(first), c.keepDown(second)
		c.awaitPhase(c.request(first), rebootv1.PhaseRebooting)
		Eventually(c.dryRun(second, immediately)).Should(beRefused("firing: NodeCordoned"))
		record := c.request(second)
		c.awaitWaiting(record, rebootv1.GateClosedReason, "gate monitoring", policy.Name, "firing: NodeCordoned")

		By("handing the first node back, which ends the alert")
		releaseFirst()
		c.awaitPhase(record, rebootv1.PhaseRebooting)

		By("losing Prometheus while the second is down")
		server.Stop()
		releaseSecond()
		c.awaitRebooted(first, second)
		Expect(c.node(second)).NotTo(beCordoned())
		c.awaitWaiting(c.request(first), rebootv1.GateClosedReason, "Prometheus is unreachable")
	})

	It("logs in with a Secret of the policy's namespace, once that is meant for its URL", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		server := prometheustest.Start(ctx, prometheus.Spec{
			Web: `basic_auth_users: {reboot: "$2b$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy"}`,
		})
		url := "http://" + server.Address
		secret := &corev1.Secret{ObjectMeta: c.named("metrics"), StringData: map[string]string{"username": "reboot", "password": "open sesame"}}
		Expect(c.management.Create(ctx, secret)).To(Succeed())
		c.addPolicy(askingPrometheus(rebootv1.PrometheusGate{URL: url, Query: "vector(1)", SecretRef: &corev1.LocalObjectReference{Name: secret.Name}}))
		c.awaitWaiting(c.request(c.w[0]), rebootv1.GateClosedReason, rebootv1.PrometheusURLAnnotation)

		secret.Annotations = map[string]string{rebootv1.PrometheusURLAnnotation: url}
		Expect(c.management.Update(ctx, secret)).To(Succeed())
		c.awaitRebooted(c.w[0])
	})

	It("delays no other cluster while its Prometheus hangs", Label("slow"), func() {
		stuck, free := newCluster(withWorkers(1)), newCluster(withWorkers(1))
		var asked atomic.Int32
		hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			asked.Add(1)
			<-r.Context().Done()
		}))
		DeferCleanup(func() {
			_ = hanging.Listener.Close()
			hanging.CloseClientConnections()
		})
		// With one worker for all clusters, a question that held it would hold up the other cluster.
		restartManager("--cluster-concurrency=1")
		stuck.awaitConnected()
		policy := stuck.addPolicy(askingPrometheus(rebootv1.PrometheusGate{URL: hanging.URL, Alerts: &rebootv1.AlertSelector{}, TimeoutSeconds: new(int32(30))}))
		stuck.requestAll(stuck.machine(stuck.w[0]))
		Eventually(asked.Load).ShouldNot(BeZero())

		free.request(free.w[0])
		Eventually(free.journal.started).ShouldNot(BeEmpty())
		record := stuck.recordOf(stuck.w[0])
		Expect(record).NotTo(waitAs(rebootv1.GateClosedReason, "no answer in time"), "the first question should still be open")
		free.awaitRebooted(free.w[0])

		stuck.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Gates.Prometheus[0].TimeoutSeconds = new(int32(1)) })
		hanging.CloseClientConnections()
		stuck.awaitWaiting(record, rebootv1.GateClosedReason, "Prometheus gave no answer in time")
		Expect(stuck.reboots()).To(BeEmpty())
	})

	It("may use only the Service proxy under --forbid-prometheus-urls", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
		DeferCleanup(server.Close)
		byURL := askingPrometheus(rebootv1.PrometheusGate{URL: server.URL, Query: "up"})
		policy := c.addPolicy(byURL)
		restartManager("--forbid-prometheus-urls")

		Expect(c.management.Create(ctx, &rebootv1.RebootPolicy{ObjectMeta: c.named("new"), Spec: byURL})).To(beRefused("prometheus[0].url", "give service"))
		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.GateClosedReason, "--forbid-prometheus-urls")
		Expect(asked.Load()).To(BeZero())

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			*spec = askingPrometheus(rebootv1.PrometheusGate{Query: "up", Service: &rebootv1.ServiceReference{Namespace: "default", Name: "prometheus", Port: 9090}})
		})
		c.awaitWaiting(record, rebootv1.GateClosedReason, "unreachable", `services "prometheus" not found`)
	})
})

var _ = Describe("A resources gate", func() {
	It("follows a custom resource, and stops no reboot that has started", func() {
		c := newCluster(withWorkers(1))
		c.addPolicy(rebootv1.RebootPolicySpec{Gates: &rebootv1.Gates{Resources: []rebootv1.ResourceGate{{
			Name: "ceph", APIVersion: "storage.example.org/v1", Kind: "CephCluster", Expression: `object.status.health == "HEALTH_OK"`,
		}}}})
		release := c.keepDown(c.w[0])
		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.GateClosedReason, "resources gate ceph", "no kind CephCluster")

		var definition, ceph unstructured.Unstructured
		Expect(yaml.Unmarshal([]byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cephclusters.storage.example.org},
  spec: {group: storage.example.org, scope: Cluster, names: {kind: CephCluster, plural: cephclusters},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`), &definition)).To(Succeed())
		Expect(yaml.Unmarshal([]byte(`{apiVersion: storage.example.org/v1, kind: CephCluster, metadata: {name: main}, status: {health: HEALTH_WARN}}`), &ceph)).To(Succeed())
		c.create(&definition)
		Eventually(func() error { return c.workload.Create(ctx, &ceph) }).Should(Succeed())
		c.awaitWaiting(record, rebootv1.GateClosedReason, "false for CephCluster main")

		setHealth := func(health string) {
			c.edit(&ceph, func() { Expect(unstructured.SetNestedField(ceph.Object, health, "status", "health")).To(Succeed()) })
		}
		setHealth("HEALTH_OK")
		c.awaitPhase(record, rebootv1.PhaseRebooting)
		setHealth("HEALTH_ERR")
		release()
		c.awaitRebooted(c.w[0])
		Expect(c.node(c.w[0])).NotTo(beCordoned())
	})
})
