package e2e_test

import (
	"context"
	"net"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tunnel"
)

// tunnelTo stands in for a pod network: whatever pod the API server asks for, it gets this loopback address.
func tunnelTo(address string) (socket string) {
	GinkgoHelper()
	t, err := tunnel.Open(func(context.Context, string) (net.Conn, error) { return net.Dial("tcp", address) })
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(t.Close)
	return t.Socket
}

// exposePod makes a Service with one ready pod behind it. The pod's address is only ever a name for the tunnel.
func (c *cluster) exposePod(service rebootv1.ServiceReference) {
	GinkgoHelper()
	const address = "192.0.2.1"
	meta := metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "main", Image: "none"}}}}
	Eventually(func() error { return c.workload.Create(ctx, pod) }).Should(Succeed())
	pod.Status.PodIP, pod.Status.PodIPs = address, []corev1.PodIP{{IP: address}}
	Expect(c.workload.Status().Update(ctx, pod)).To(Succeed())

	Expect(c.workload.Create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: service.Port}}}})).To(Succeed())
	//nolint:staticcheck // The Service proxy of Kubernetes 1.34 reads Endpoints.
	Expect(c.workload.Create(ctx, &corev1.Endpoints{ObjectMeta: meta, Subsets: []corev1.EndpointSubset{{
		Addresses: []corev1.EndpointAddress{{IP: address, TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}}},
		Ports:     []corev1.EndpointPort{{Port: service.Port}},
	}}})).To(Succeed())
}

var _ = Describe("A prometheus gate with a Service", func() {
	It("asks a real Prometheus through the workload cluster's API server", Label("slow"), func() {
		server := prometheustest.Start(ctx, prometheus.Spec{Rules: []string{`{alert: DiskFull, expr: "vector(1)"}`}})
		spec := withWorkers(1)
		spec.PodTunnel = tunnelTo(server.Address)
		c := newCluster(spec)
		service := rebootv1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: "prometheus", Port: 9090}
		c.exposePod(service)

		policy := c.addPolicy(askingPrometheus(rebootv1.PrometheusGate{Service: &service, Alerts: &rebootv1.AlertSelector{}}))
		record := c.request(c.w[0])
		c.awaitWaiting(record, rebootv1.GateClosedReason, "firing: DiskFull")

		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			*spec = askingPrometheus(rebootv1.PrometheusGate{Service: &service, Query: `count(ALERTS{alertname="DiskFull"}) == bool 1`})
		})
		c.awaitRebooted(c.w[0])
	})
})
