package e2e_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("A RollingReboot over 20 nodes", Label("evictions"), func() {
	It("with earlyTaint evicts each pod at most 1.3 times on average", Label("slow"), func() {
		Expect(evictionsPerPod(true)).To(And(BeNumerically(">=", 1), BeNumerically("<=", 1.3)))
	})

	It("without earlyTaint gives the figure to compare that with", Label("measure"), func() {
		Expect(evictionsPerPod(false)).To(BeNumerically(">=", 1))
	})
})

// evictionsPerPod runs a pass, two nodes at a time, and divides its evictions by the replicas of the workload.
func evictionsPerPod(earlyTaint bool) float64 {
	GinkgoHelper()
	const nodes = 20
	spec := withWorkers(nodes)
	spec.Behavior.BootTime = time.Millisecond
	c := newCluster(spec)
	c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2")})
	replicas := c.deployShop()
	pods := versionsOf[*corev1.Pod](c.workload, &corev1.PodList{}, metav1.NamespaceDefault)

	pass := c.roll(rebootv1.RollingRebootSpec{EarlyTaint: &earlyTaint})
	// One wait for all would be too short on a busy machine.
	var sawTaint bool
	for before := range nodes {
		Eventually(func() int { return len(c.reboots()) }).Should(BeNumerically(">", before))
		sawTaint = sawTaint || len(c.tainted()) > 0
	}
	Expect(sawTaint).To(Equal(earlyTaint))
	c.awaitRebooted(c.w...)
	c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: nodes, Done: nodes}, 100))

	var evictions int
	Eventually(func(g Gomega) {
		seen, evicted := map[string]bool{}, map[string]bool{}
		for _, version := range pods() {
			if seen[version.object.Name] = true; wasEvicted(version.object) {
				evicted[version.object.Name] = true
			}
		}
		evictions = len(evicted)
		g.Expect(seen).To(HaveLen(replicas+evictions), "one new pod for each eviction, so that no move goes uncounted")
		g.Expect(c.pods(metav1.NamespaceDefault)).To(And(HaveLen(replicas), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
	}).Should(Succeed())
	average := float64(evictions) / float64(replicas)
	AddReportEntry(fmt.Sprintf("earlyTaint %t: %d evictions of %d pods, %.2f each", earlyTaint, evictions, replicas, average))
	return average
}

// wasEvicted goes by the condition that the API server sets when it grants an eviction.
func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

// deployShop runs 80 pods that ask for half of the 160 CPUs of 20 nodes, and returns their number. Only the
// scheduler's defaults spread them.
func (c *cluster) deployShop() (replicas int) {
	GinkgoHelper()
	for _, app := range []struct {
		name, cpu, memory string
		replicas          int32
	}{
		{"search", "2", "8Gi", 8},
		{"worker", "1500m", "4Gi", 12},
		{"api", "1", "2Gi", 24},
		{"cache", "1", "6Gi", 8},
		{"web", "500m", "1Gi", 28},
	} {
		replicas += int(app.replicas)
		c.deploy(lab.App{Name: app.name, Replicas: app.replicas, MinAvailable: app.replicas * 3 / 4, Edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints = nil
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse(app.cpu), corev1.ResourceMemory: resource.MustParse(app.memory),
			}
		}})
	}
	return replicas
}
