package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

var _ = Describe("The promise checker", func() {
	It("fails a run in which a node is rebooted behind the product's back", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.blockDrain(name)
		window, _ := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{window}})
		By("waiting until the window has been closed for longer than the checker's tolerance")
		time.Sleep(2 * checker.DefaultTolerance)

		c.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: rebootv1.HostNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
		}})
		Eventually(c.live(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "default"}})).ShouldNot(BeNil())
		rogue := rogueRebootPod(name, c.Node(name).BootID())
		c.create(rogue)
		Eventually(c.reboots).Should(Equal(onceEach(name)))
		Expect(client.IgnoreNotFound(c.workload.Delete(ctx, rogue, client.GracePeriodSeconds(0)))).To(Succeed())

		var broken []any
		for _, promise := range []checker.Promise{checker.Budget, checker.Window, checker.Once, checker.Drained, checker.NoHarm} {
			broken = append(broken, And(HaveField("Promise", promise), HaveField("Machine", name)))
		}
		c.expectViolations(ContainElements(broken...))
	})
})

// rogueRebootPod runs the real helper, as a faulty manager might.
func rogueRebootPod(node, bootID string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: rebootv1.HostNamespace, Name: "rogue", Labels: map[string]string{rebootv1.HostPodLabel: "reboot"}},
		Spec: corev1.PodSpec{
			NodeName: node, HostPID: true, RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "helper", Image: "example.invalid/helper", Command: []string{"/host-helper"},
				Args: []string{"reboot", "--boot-id=" + bootID, "--deadline=" + time.Now().Add(time.Hour).Format(time.RFC3339)},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(0)), Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"KILL"}},
					AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined},
					SELinuxOptions:  &corev1.SELinuxOptions{Type: "spc_t"},
				},
			}},
		},
	}
}
