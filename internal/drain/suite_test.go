package drain_test

import (
	"context"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/apiserver"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/drain"
)

// One API server is both clusters. It has no controllers and no kubelet, so an evicted pod stays
// terminating until a spec removes it.
var (
	server *apiserver.Server
	admin  client.WithWatch

	// Each spec gets a namespace, a Node of the same name, and a Drainer for that Node.
	namespace string
	drainer   drain.Drainer
)

func TestDrain(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Drain")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(GinkgoLogr)
	clusterAPI, err := workspace.ClusterAPI(ctx)
	Expect(err).NotTo(HaveOccurred())
	server, err = apiserver.Start(ctx,
		filepath.Join(clusterAPI.Dir, "core/config/crd/bases/cluster.x-k8s.io_machinedrainrules.yaml"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)

	scheme := runtime.NewScheme()
	Expect(clientgoscheme.AddToScheme(scheme)).To(Succeed())
	Expect(clusterv1.AddToScheme(scheme)).To(Succeed())
	admin, err = client.NewWithWatch(server.Config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func(ctx SpecContext) {
	var err error
	namespace, err = apiserver.NewNamespace(ctx, admin)
	Expect(err).NotTo(HaveOccurred())
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	Expect(admin.Create(ctx, node)).To(Succeed())
	drainer = drain.Drainer{
		Management: admin,
		Workload:   admin,
		Cluster:    &clusterv1.Cluster{ObjectMeta: named("cluster")},
		Machine:    &clusterv1.Machine{ObjectMeta: named("w1")},
		Node:       node,
	}
})

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// qualified puts the spec's namespace before each name.
func qualified(names ...string) []string {
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = namespace + "/" + name
	}
	return full
}

type podOption func(*corev1.Pod)

func labelled(key, value string) podOption {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

func onNode(name string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = name }
}

// runPod creates a Ready pod on the spec's Node, labelled app=name.
func runPod(ctx context.Context, name string, options ...podOption) *corev1.Pod {
	GinkgoHelper()
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		NodeName:                      drainer.Node.Name,
		Containers:                    []corev1.Container{{Name: "main", Image: "main"}},
		TerminationGracePeriodSeconds: ptr.To[int64](45),
	}}
	pod.Labels = map[string]string{"app": name}
	for _, option := range options {
		option(pod)
	}
	Expect(admin.Create(ctx, pod)).To(Succeed())
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod.Status.Phase = corev1.PodRunning
	Expect(admin.Status().Update(ctx, pod)).To(Succeed())
	return pod
}

func current(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	now := &corev1.Pod{}
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(pod), now)).To(Succeed())
	return now
}

func evicted(ctx context.Context, pod *corev1.Pod) bool {
	GinkgoHelper()
	return current(ctx, pod).DeletionTimestamp != nil
}

func stop(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) {
	GinkgoHelper()
	pod = current(ctx, pod)
	pod.Status.Phase = phase
	Expect(admin.Status().Update(ctx, pod)).To(Succeed())
}

// remove does what a kubelet does once a pod's containers have stopped.
func remove(ctx context.Context, pod *corev1.Pod) {
	GinkgoHelper()
	Expect(admin.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
}

// protect creates a PodDisruptionBudget for app that allows no disruption.
func protect(ctx context.Context, name, app string) *policyv1.PodDisruptionBudget {
	GinkgoHelper()
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(name), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: ptr.To(intstr.FromInt32(3)),
		Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
	}}
	Expect(admin.Create(ctx, budget)).To(Succeed())
	setHealthy(ctx, budget, 3)
	return budget
}

func setHealthy(ctx context.Context, budget *policyv1.PodDisruptionBudget, healthy int32) {
	GinkgoHelper()
	budget.Status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation,
		DesiredHealthy:     3, CurrentHealthy: healthy, ExpectedPods: 4,
		DisruptionsAllowed: max(0, healthy-3),
	}
	Expect(admin.Status().Update(ctx, budget)).To(Succeed())
}
