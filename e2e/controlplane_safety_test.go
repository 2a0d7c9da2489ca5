package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

func allowingOutage() rebootv1.RebootPolicySpec {
	return rebootv1.RebootPolicySpec{AllowControlPlaneOutage: new(true)}
}

// sickEtcdPod is the mirror of a static pod, as kubeadm makes it, that runs but is not Ready.
func sickEtcdPod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: "etcd-" + node,
			Labels:      map[string]string{"tier": "control-plane", "component": "etcd"},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "hash", simnode.ReadyAnnotation: simnode.Never},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "etcd", Image: "example.invalid/etcd"}}},
	}
}

var _ = Describe("A control-plane Machine", func() {
	It("waits while another's etcd member or component is sick, though every Node is Ready", func() {
		c := newCluster(withControlPlane(3, 0))
		wanted, other := c.cp[0], c.cp[1]
		conditions := []string{"EtcdMemberHealthy", "EtcdPodHealthy", "APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy"}
		c.setMachineCondition(other, conditions[0], metav1.ConditionUnknown, 0)
		for _, condition := range conditions[1:] {
			c.setMachineCondition(other, condition, metav1.ConditionFalse, 0)
		}
		etcd := sickEtcdPod(other)
		c.create(etcd)
		Eventually(c.dryRun(wanted, immediately)).Should(beRefused(rebootv1.ControlPlaneUnsafeReason))

		record := c.request(wanted, overriding(rebootv1.OverrideBudget, rebootv1.OverrideGates))
		for _, condition := range conditions {
			c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, other, condition)
			Expect(c.journal.started()).To(BeEmpty())
			c.setMachineCondition(other, condition, metav1.ConditionTrue, 0)
		}

		By("leaving only the pod to show it, as before the provider's next look")
		c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, etcd.Name)
		Expect(c.journal.phases(record)).NotTo(ContainElement(rebootv1.PhaseRebooting))
		Expect(c.node(wanted)).NotTo(beCordoned())

		// A new request need not sit out the back-off.
		c.cancel(record)
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		c.unannotate(etcd, simnode.ReadyAnnotation)
		Eventually(c.live(etcd)).Should(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Ready", true))))
		c.request(wanted)
		c.awaitRebooted(wanted)
	})

	It("is put back in service when a rollout of the control plane begins, and none starts during it", func() {
		c := newCluster(withControlPlane(3, 0))
		for _, name := range c.cp {
			c.annotate(c.machine(name), holdDeletion, "")
		}
		draining, next := c.cp[2], c.cp[1]
		unblock := c.blockDrain(draining)
		record := c.request(draining)
		c.awaitPhase(record, rebootv1.PhaseDraining)

		Expect(c.RollOut(ctx, c.ControlPlaneName())).To(Succeed())
		c.awaitWaiting(record, rebootv1.RolloutInProgressReason, "control plane")
		Expect(c.node(draining)).NotTo(beCordoned())
		unblock()
		c.awaitWaiting(c.request(next, overriding(rebootv1.OverrideBudget, rebootv1.OverrideGates)), rebootv1.RolloutInProgressReason, "control plane")
		c.expectNoStart()
		Expect(c.journal.started()).To(Equal([]string{draining}))
		Expect(c.reboots()).To(BeEmpty())
	})
})

var _ = Describe("A control plane that cannot lose a member", func() {
	It("has its two Machines rebooted one after the other once the outage is allowed", Label("slow"), func() {
		c := newCluster(withControlPlane(2, 0))
		c.requestAll(c.controlPlane())
		c.awaitWaiting(c.recordOf(c.cp[0]), rebootv1.ControlPlaneUnsafeReason, "allowControlPlaneOutage")

		c.addPolicy(allowingOutage())
		c.awaitRebooted(c.cp...)
		Expect(c.journal.mostAtOnce()).To(Equal(1))
	})

	It("needs drain.skip as well on the only node, and has an outage longer than bootSeconds waited out", Label("slow"), func() {
		const bootTimeout = 10 * time.Second
		c := newCluster(withControlPlane(1, 0))
		only := c.cp[0]
		c.blockDrain(only)
		record := c.request(only)
		c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, "allowControlPlaneOutage")
		policy := c.addPolicy(allowingOutage())
		c.awaitWaiting(record, rebootv1.ControlPlaneUnsafeReason, "drain.skip")
		Expect(c.journal.started()).To(BeEmpty())

		By("taking the API server down with the node")
		release, down := c.keepDown(only), make(chan struct{})
		c.OnSignal(func(simnode.Event) {
			c.stopAPIServer()
			close(down)
		})
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Drain, spec.Timeouts = &rebootv1.Drain{Skip: new(true)}, &rebootv1.Timeouts{BootSeconds: new(int32(bootTimeout.Seconds()))}
		})
		Eventually(down).Should(BeClosed())
		c.awaitPhase(record, rebootv1.PhaseRebooting)
		Consistently(c.live(record)).WithTimeout(bootTimeout + 2*time.Second).Should(beIn(rebootv1.PhaseRebooting))
		Eventually(c.live(record)).Should(beUnready(rebootv1.ClusterUnreachableReason))
		Expect(c.machine(only)).To(beShielded())

		release()
		c.startAPIServer()
		c.awaitRebooted(only)
		Expect(c.journal.phases(record)).NotTo(ContainElement(rebootv1.PhaseFailed))
		Expect(c.node(only)).NotTo(beCordoned())
	})
})
