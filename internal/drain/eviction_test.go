package drain_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
)

// unprivileged connects as a user, named after the spec's namespace, who has no rights yet.
func unprivileged() client.Client {
	GinkgoHelper()
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = namespace
	c, err := client.New(config, client.Options{Scheme: admin.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func grant(ctx context.Context, verb string, resources ...string) {
	GinkgoHelper()
	name := metav1.ObjectMeta{Name: namespace + "-" + verb}
	Expect(admin.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: resources, Verbs: []string{verb}},
	}})).To(Succeed())
	Expect(admin.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: namespace}},
	})).To(Succeed())
}

// beforeEviction runs a step between the drain's list and its eviction.
func beforeEviction(step func()) client.Client {
	return interceptor.NewClient(admin, interceptor.Funcs{
		SubResourceCreate: func(ctx context.Context, c client.Client, name string, pod, body client.Object, opts ...client.SubResourceCreateOption) error {
			step()
			return c.SubResource(name).Create(ctx, pod, body, opts...)
		},
	})
}

var _ = Describe("Evictions that fail", func() {
	It("names the pod and its budget, in words that stay the same, and goes on when allowed", func(ctx SpecContext) {
		db, web := runPod(ctx, "db"), runPod(ctx, "web")
		budget := protect(ctx, "db-quorum", "db")
		blocked := fmt.Sprintf("cannot evict pod %[1]s/db: PodDisruptionBudget %[1]s/db-quorum allows no disruption now", namespace)
		Expect(drainer.Evict(ctx)).To(Equal(blocked))
		Expect(evicted(ctx, web)).To(BeTrue(), "one refusal must not hold up other pods")

		setHealthy(ctx, budget, 2)
		remove(ctx, web)
		Expect(drainer.Evict(ctx)).To(Equal(blocked))
		Expect(evicted(ctx, db)).To(BeFalse())

		setHealthy(ctx, budget, 4)
		Expect(drainer.Evict(ctx)).To(HavePrefix("waiting for"))
		Expect(evicted(ctx, db)).To(BeTrue())
	})

	It("is not drained while evictions are forbidden, and tries again", func(ctx SpecContext) {
		a, b := runPod(ctx, "a"), runPod(ctx, "b")
		drainer.Workload = unprivileged()
		grant(ctx, "list", "pods", "namespaces")
		Eventually(ctx, drainer.Evict).WithTimeout(rbacDelay).Should(SatisfyAll(
			HavePrefix("cannot evict pods %[1]s/a, %[1]s/b: the API server answered 403: ", namespace),
			ContainSubstring("pods/eviction")))
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("a", "b")}))

		grant(ctx, "create", "pods/eviction")
		Eventually(ctx, drainer.Evict).WithTimeout(rbacDelay).Should(HavePrefix("waiting for"))
		Expect(evicted(ctx, a) && evicted(ctx, b)).To(BeTrue())
	})

	It("is not drained after a server error, and tries again", func(ctx SpecContext) {
		db := runPod(ctx, "db")
		protect(ctx, "one", "db")
		second := protect(ctx, "two", "db")
		Expect(drainer.Evict(ctx)).To(SatisfyAll(ContainSubstring("answered 500"), ContainSubstring("more than one PodDisruptionBudget")))
		Expect(drainer.Remaining(ctx)).To(Equal(drain.Remaining{Pods: qualified("db")}))

		Expect(admin.DeleteAllOf(ctx, second, client.InNamespace(namespace))).To(Succeed())
		Expect(drainer.Evict(ctx)).To(HavePrefix("waiting for"))
		Expect(evicted(ctx, db)).To(BeTrue())
	})

	It("gives an error, not an empty node, when it cannot list the pods", func(ctx SpecContext) {
		drainer.Workload = unprivileged()
		Expect(drainer.Remaining(ctx)).Error().To(MatchError(apierrors.IsForbidden, "Forbidden"))
		Expect(drainer.Evict(ctx)).Error().To(MatchError(apierrors.IsForbidden, "Forbidden"))
	})

	It("spares a pod of the same name that has appeared on another node", func(ctx SpecContext) {
		old := runPod(ctx, "db-0")
		var successor *corev1.Pod
		drainer.Workload = beforeEviction(func() {
			remove(ctx, old)
			successor = runPod(ctx, "db-0", onNode("w2"))
		})
		Expect(drainer.Evict(ctx)).To(ContainSubstring("changed meanwhile"))
		Expect(evicted(ctx, successor)).To(BeFalse())
		Expect(drainer.Evict(ctx)).To(BeEmpty())
	})

	It("evicts nothing once its context has ended", func(specCtx SpecContext) {
		a, b := runPod(specCtx, "a"), runPod(specCtx, "b")
		ctx, cancel := context.WithCancel(specCtx)
		defer cancel()
		drainer.Workload = beforeEviction(cancel)
		Expect(drainer.Evict(ctx)).To(HavePrefix("cannot evict"))
		Expect(evicted(specCtx, a) || evicted(specCtx, b)).To(BeFalse())
	})

	It("keeps the message short, however many pods and budgets hold the drain", func(ctx SpecContext) {
		for _, app := range []string{"a", "b", "c", "d"} {
			protect(ctx, app, app)
			for i := range 5 {
				runPod(ctx, fmt.Sprint(app, i), labelled("app", app))
			}
		}
		Expect(drainer.Evict(ctx)).To(SatisfyAll(
			HavePrefix("cannot evict pods %[1]s/a0, %[1]s/a1, %[1]s/a2 and others: ", namespace),
			HaveSuffix("%s/c allows no disruption now; other evictions failed too", namespace)))
	})
})

// The API server's authorizer learns of a new binding through a watch.
const rbacDelay = 30 * time.Second
