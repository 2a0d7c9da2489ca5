package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Detection with no pod", func() {
	It("reboots for a Node's condition, past a gate on that condition, and for a label, an annotation and maxUptime", Label("slow"), func() {
		const deadlock, key, month = "KernelDeadlock", "example.org/reboot-needed", 30 * 24 * time.Hour
		c := newCluster(withWorkers(6))
		stuck, labelled, annotated, old, content := c.w[:2], c.w[2], c.w[3], c.w[4], c.w[5]
		hostPods := versionsOf[*corev1.Pod](c.workload, &corev1.PodList{}, rebootv1.HostNamespace)
		for _, name := range stuck {
			c.setNodeCondition(name, deadlock, corev1.ConditionTrue, time.Hour)
		}
		c.labelNode(labelled, key, "true")
		c.labelNode(content, key, "false")
		c.annotate(c.node(annotated), key, "Now")

		c.addPolicy(rebootv1.RebootPolicySpec{
			MaxUnavailable: limit("3"),
			Gates:          &rebootv1.Gates{UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: deadlock, Status: corev1.ConditionTrue}}},
			Detection: &rebootv1.Detection{
				NodeConditions: []rebootv1.NodeConditionMatch{{Type: deadlock}}, MaxUptime: "30d",
				NodeLabels: []rebootv1.KeyMatch{{Key: key}}, NodeAnnotations: []rebootv1.KeyMatch{{Key: key, Value: "now"}},
			},
		})
		c.awaitUpToDate(old, content)
		// The last seconds of the month are real, so the manager must wake by itself.
		c.editDetection(old, func(d *stored.Detection) { d.BootedAt = time.Now().Add(2*time.Second - month) })

		c.awaitRebooted(stuck[0], stuck[1], labelled, annotated, old)
		Expect(c.recordOf(stuck[0]).Spec.Reason).To(say("condition " + deadlock))
		Expect(c.recordOf(labelled).Spec.Reason).To(say("label " + key))
		Expect(c.recordOf(annotated).Spec.Reason).To(say("annotation " + key))
		Expect(c.recordOf(old).Spec.Reason).To(say("maxUptime"))

		By("clearing the signs, as their agents would after the boot")
		for _, name := range stuck {
			c.setNodeCondition(name, deadlock, corev1.ConditionFalse, 0)
		}
		c.labelNode(labelled, key, "false")
		c.unannotate(c.node(annotated), key)
		c.awaitUpToDate(c.w...)
		Expect(c.records()).To(HaveLen(5))
		Expect(hostPods()).NotTo(BeEmpty())
		for _, seen := range hostPods() {
			Expect(seen.object.Labels).To(HaveKeyWithValue(rebootv1.HostPodLabel, rebootv1.HostPodReboot))
		}
	})
})

var _ = Describe("A detected need", func() {
	It("cancels its request when it goes away, and once cancelled asks again only for something new", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		relieved, refused, waiting := c.w[0], c.w[1], c.w[2]
		for _, name := range c.w {
			c.Node(name).WriteFile(simnode.Sentinel, "")
		}
		policy := c.addPolicy(rebootv1.RebootPolicySpec{
			MaxUnavailable: limit("3"), Freezes: []rebootv1.Freeze{freeze(-time.Hour, time.Hour)},
			Detection: &rebootv1.Detection{IntervalSeconds: new(int32(2)), SettleSeconds: new(int32(0))},
		})
		withdrawn, cancelled := c.recordOf(relieved), c.recordOf(refused)

		c.Node(relieved).RemoveFile(simnode.Sentinel)
		c.cancel(cancelled)

		c.awaitPhase(withdrawn, rebootv1.PhaseCancelled)
		Expect(withdrawn).To(beUnready(rebootv1.WithdrawnReason))
		c.awaitUpToDate(relieved)
		c.awaitPhase(cancelled, rebootv1.PhaseCancelled)

		By("losing the record and the manager, and lifting the freeze")
		c.delete(cancelled)
		restartManager()
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Freezes = nil })
		c.awaitRebooted(waiting)
		Expect(c.records()).NotTo(ContainElement(HaveField("Spec.MachineName", refused)))
		Expect(c.machine(refused)).To(needReboot("cancelled", simnode.Sentinel))

		By("having another package ask")
		c.Node(refused).WriteFile(simnode.Sentinel+".pkgs", "libssl3\n")
		c.awaitRebooted(waiting, refused)
	})
})

func (c *cluster) labelNode(name, key, value string) {
	GinkgoHelper()
	node := c.node(name)
	c.edit(node, func() { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) })
}
