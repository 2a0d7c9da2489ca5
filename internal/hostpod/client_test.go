package hostpod_test

import (
	"cmp"
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

// traffic notes a client's writes and the warnings that it gets.
type traffic struct {
	next             http.RoundTripper
	writes, warnings []string
}

func (t *traffic) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
		t.writes = append(t.writes, r.Method+" "+r.URL.Path)
	}
	return t.next.RoundTrip(r)
}

func (t *traffic) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	t.warnings = append(t.warnings, text)
}

var _ = Describe("In a cluster that enforces restricted Pod Security", Ordered, func() {
	var (
		c    client.Client
		seen = &traffic{}
	)

	BeforeAll(func(ctx SpecContext) {
		config := rest.CopyConfig(startStrictServer(ctx).Config)
		config.WarningHandlerWithContext = seen
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			seen.next = next
			return seen
		})
		var err error
		c, err = client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
	})

	BeforeEach(func() { seen.writes, seen.warnings = nil, nil })

	It("refuses the pod in an ordinary namespace", func(ctx SpecContext) {
		pod := hostpod.Pod(request("stray"))
		pod.Namespace = "default"
		Expect(c.Create(ctx, pod)).To(MatchError(ContainSubstring(`serviceaccount "default" not found`)))
		Expect(c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "default"}})).To(Succeed())
		Eventually(func() error { return c.Create(ctx, pod) }).Should(MatchError(ContainSubstring("violates PodSecurity")))
	})

	It("passes the first check, with no warning and no pod", func(ctx SpecContext) {
		Expect(hostpod.Check(ctx, c, request("first"))).To(Succeed())
		Expect(seen.warnings).To(BeEmpty())
		Expect(seen.writes).To(HaveLen(2))
		Expect(hostpod.Get(ctx, c, "first")).To(BeNil())
	})

	It("accepts the pod of each method", func(ctx SpecContext) {
		for _, method := range []rebootv1.MethodType{rebootv1.MethodKexec, rebootv1.MethodLogind, rebootv1.MethodCommand, rebootv1.MethodSimulate} {
			Expect(hostpod.Check(ctx, c, requestBy(method))).To(Succeed())
		}
		Expect(seen.warnings).To(BeEmpty())
	})

	It("creates a probe with one request, however often it is asked", func(ctx SpecContext) {
		Expect(hostpod.CreateProbe(ctx, c, probeRequest("probe", "true"))).To(Succeed())
		Expect(seen.writes).To(HaveLen(1))
		Expect(hostpod.CreateProbe(ctx, c, probeRequest("probe", "true"))).To(Succeed())
		Expect(hostpod.Get(ctx, c, "probe")).To(HaveField("Spec.Priority", HaveValue(BeZero())))
	})

	It("makes the ServiceAccount that a probe lacks", func(ctx SpecContext) {
		Expect(c.Delete(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "default"}})).To(Succeed())
		// Admission reads ServiceAccounts from a cache.
		Eventually(func() error { return c.Create(ctx, hostpod.ProbePod(probeRequest("lacking")), client.DryRunAll) }).ShouldNot(Succeed())
		Expect(hostpod.CreateProbe(ctx, c, probeRequest("lacking"))).To(Succeed())
		Expect(seen.warnings).To(BeEmpty())
	})

	It("writes nothing in a later check", func(ctx SpecContext) {
		Expect(hostpod.Check(ctx, c, request("second"))).To(Succeed())
		Expect(seen.writes).To(BeEmpty())
	})

	It("creates one pod with no token, however often it is asked", func(ctx SpecContext) {
		Expect(hostpod.Create(ctx, c, request("twice"))).To(Succeed())
		pod, err := hostpod.Get(ctx, c, "twice")
		Expect(err).NotTo(HaveOccurred())
		Expect(pod.Spec.Volumes).To(BeEmpty())
		Expect(pod.Spec.Priority).To(HaveValue(BeEquivalentTo(2000001000)))
		Expect(pod.Spec.Tolerations).To(Equal([]corev1.Toleration{{Operator: corev1.TolerationOpExists}}))

		Expect(hostpod.Check(ctx, c, request("twice"))).To(Succeed())
		Expect(hostpod.Create(ctx, c, request("twice"))).To(Succeed())
		Expect(hostpod.Get(ctx, c, "twice")).To(HaveField("UID", pod.UID))
	})

	It("deletes a pod that no kubelet answers for, and spares its successor", func(ctx SpecContext) {
		Expect(hostpod.Create(ctx, c, request("again"))).To(Succeed())
		old, err := hostpod.Get(ctx, c, "again")
		Expect(err).NotTo(HaveOccurred())
		Expect(hostpod.Delete(ctx, c, old)).To(Succeed())
		Expect(hostpod.Get(ctx, c, "again")).To(BeNil())
		Expect(hostpod.Delete(ctx, c, old)).To(Succeed())

		Expect(hostpod.Create(ctx, c, request("again"))).To(Succeed())
		Expect(hostpod.Delete(ctx, c, old)).To(Succeed())
		Expect(hostpod.Get(ctx, c, "again")).To(HaveField("DeletionTimestamp", BeNil()))
	})

	It("names the setting when the priority class does not exist", func(ctx SpecContext) {
		r := request("priority")
		r.Options.PriorityClassName = "absent"
		Expect(hostpod.Check(ctx, c, r)).To(MatchError(And(ContainSubstring("priorityClassName"), ContainSubstring("absent"))))
	})

	DescribeTable("leaves someone else's namespace as it is, and gives the command",
		func(ctx SpecContext, labels map[string]string) {
			namespace := &corev1.Namespace{}
			Expect(c.Get(ctx, client.ObjectKey{Name: rebootv1.HostNamespace}, namespace)).To(Succeed())
			namespace.Labels = labels
			Expect(c.Update(ctx, namespace)).To(Succeed())
			seen.writes = nil

			// Admission reads namespaces from a cache.
			Eventually(func() error { return hostpod.Check(ctx, c, request("strict")) }).Should(MatchError(And(
				ContainSubstring("kubectl label --overwrite namespace capi-reboot-host pod-security.kubernetes.io/enforce=privileged"),
				ContainSubstring(`violates PodSecurity "`+cmp.Or(labels["pod-security.kubernetes.io/enforce"], "restricted")),
			)))
			Expect(seen.writes).To(BeEmpty())
		},
		Entry("with a stricter label", map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}),
		Entry("with no label", map[string]string{}),
	)
})
