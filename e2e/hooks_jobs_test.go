package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// The vocabulary of hooks. A hook's name must be one word, and be used at one stage at a time.

// hookRunning is a hook whose one pod succeeds ("true"), fails ("false") or runs until endPod (any other command).
// It tolerates the cordon, so a cluster needs no second node for it.
func hookRunning(command, name string) rebootv1.Hook {
	hook := rebootv1.Hook{Name: name}
	hook.Template.Spec = batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers:  []corev1.Container{{Name: "hook", Image: "example.invalid/hook", Command: []string{command}}},
		Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}},
	}}}
	return hook
}

// hookIn finds the hook's name in that of its Job or pod.
func hookIn(name string) string {
	_, rest, _ := strings.Cut(name, "-")
	hook, _, _ := strings.Cut(rest, "-")
	return hook
}

// hooksEnded names the hook of each pod that the nodes have run to its end, well or not, in order.
func (c *cluster) hooksEnded() []string {
	var hooks []string
	for _, event := range c.Events(simnode.PodExited) {
		hooks = append(hooks, hookIn(event.Pod))
	}
	return hooks
}

// awaitHookPod waits until a pod of the hook runs.
func (c *cluster) awaitHookPod(hook string) *corev1.Pod {
	GinkgoHelper()
	var pod corev1.Pod
	Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(ContainElement(
		And(HaveField("Name", WithTransform(hookIn, Equal(hook))), HaveField("Status.Phase", corev1.PodRunning)), &pod))
	return &pod
}

// endPod makes a pod that is not restarted succeed.
func (c *cluster) endPod(pod *corev1.Pod) {
	GinkgoHelper()
	c.annotate(pod, simnode.ExitAnnotation, "0")
}

func (c *cluster) hookJobs() []batchv1.Job {
	GinkgoHelper()
	var list batchv1.JobList
	Expect(c.workload.List(ctx, &list)).To(Succeed())
	return list.Items
}

// deleteHookJob acts as an administrator does with kubectl.
func (c *cluster) deleteHookJob(hook string) {
	GinkgoHelper()
	var job batchv1.Job
	Expect(c.hookJobs()).To(ContainElement(HaveField("Name", WithTransform(hookIn, Equal(hook))), &job))
	c.delete(&job, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// expectNoHookLeft waits, since the garbage collector removes the pods.
func (c *cluster) expectNoHookLeft() {
	GinkgoHelper()
	Eventually(c.hookJobs).Should(BeEmpty())
	Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(BeEmpty())
}
