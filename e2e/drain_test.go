package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("The drain", func() {
	It("is undone, and its slot passed on, when someone uncordons the Node or the time is up", func() {
		c := newCluster(withWorkers(3))
		uncordoned, stuck, free := c.w[0], c.w[1], c.w[2]
		policy := c.addPolicy(rebootv1.RebootPolicySpec{})
		unblock := c.blockDrain(uncordoned)
		c.blockDrain(stuck)
		records := c.queueUp(uncordoned, stuck, free)

		c.awaitPhase(records[0], rebootv1.PhaseDraining)
		c.uncordon(uncordoned)
		unblock()
		c.awaitWaiting(records[0], rebootv1.DrainBlockedReason, "uncordoned")

		Eventually(c.live(records[1])).Should(And(beIn(rebootv1.PhaseDraining), tell("blocker-"+stuck)))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = &rebootv1.Timeouts{DrainSeconds: new(int32(2))} })
		c.awaitWaiting(records[1], rebootv1.DrainBlockedReason, "did not finish", "blocker-"+stuck)
		Expect(records[1].Status.WaitingUntil).NotTo(BeNil())
		Eventually(c.eventsOn(records[1])).Should(ContainElement(HavePrefix("Warning Undone")))
		c.expectInService(uncordoned, stuck)

		c.awaitPhase(records[2], rebootv1.PhaseSucceeded)
		Expect(c.reboots()).To(Equal(onceEach(free)))
	})

	It("leaves the pods that Cluster API's drain leaves, and waits for a late pod and for volumes", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.create(&clusterv1.MachineDrainRule{ObjectMeta: c.named("skip"), Spec: clusterv1.MachineDrainRuleSpec{
			Drain: clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorSkip},
			Pods:  []clusterv1.MachineDrainRulePodSelector{{Selector: selectApp("ruled")}},
		}})
		unblock := c.blockDrain(name)
		agent := podOn("", "agent")
		c.create(&appsv1.DaemonSet{ObjectMeta: agent.ObjectMeta, Spec: appsv1.DaemonSetSpec{
			Selector: selectApp("agent"), Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: agent.Labels}, Spec: agent.Spec},
		}})
		static, labeled := podOn(name, "static"), podOn(name, "labeled")
		static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
		labeled.Labels[clusterv1.PodDrainLabel] = "skip"
		for _, pod := range []*corev1.Pod{static, labeled, podOn(name, "ruled")} {
			c.create(pod)
		}
		staying := []string{"agent", "labeled", "ruled", "static"}
		Eventually(c.appsOn).WithArguments(name).Should(ContainElements(staying))
		node := c.node(name)
		c.editStatus(node, func() {
			node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "kubernetes.io/csi/example.org^data"}}
		})

		record := c.request(name)
		c.awaitPhase(record, rebootv1.PhaseDraining)
		c.create(podOn(name, "late"))
		unblock()
		Eventually(c.live(record)).Should(tell("example.org^data"))
		Consistently(c.live(record)).Should(beIn(rebootv1.PhaseDraining))
		Expect(c.appsOn(name)).To(ConsistOf(staying))

		c.editStatus(node, func() { node.Status.VolumesAttached = nil })
		c.awaitRebooted(name)
		Expect(c.appsOn(name)).To(ContainElements(staying))
	})
})

var _ = Describe("A policy's settings", func() {
	It("choose the pods that leave and their grace period, set up the reboot pod, and can skip the drain", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		c.blockDrain(name)
		chosen := podOn(name, "chosen")
		c.create(chosen)
		Eventually(c.live(chosen)).Should(HaveField("Status.Phase", corev1.PodRunning))
		hostPod := rebootv1.HostPod{
			Image: "example.invalid/mirror/helper:v1", PriorityClassName: "system-cluster-critical",
			ImagePullSecrets: []corev1.LocalObjectReference{{Name: "mirror"}},
			Resources:        &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("48Mi")}},
		}
		policy := c.addPolicy(rebootv1.RebootPolicySpec{
			HostPod: &hostPod, Drain: &rebootv1.Drain{PodSelector: selectApp("chosen"), GracePeriodSeconds: new(int32(600))},
		})
		c.Configure(func(b *simnode.Behavior) { b.PodStopTime, b.HelperPods = time.Hour, simnode.Hold })

		record := c.request(name)
		Eventually(c.live(chosen)).Should(HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(600))))
		c.Configure(func(b *simnode.Behavior) { b.PodStopTime = 0 })
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(HaveLen(1))
		pod := c.pods(rebootv1.HostNamespace)[0].Spec
		Expect(pod.PriorityClassName).To(Equal(hostPod.PriorityClassName))
		Expect(pod.ImagePullSecrets).To(Equal(hostPod.ImagePullSecrets))
		Expect(pod.Containers[0].Image).To(Equal(hostPod.Image))
		Expect(pod.Containers[0].Resources.Requests.Memory().String()).To(Equal("48Mi"))
		c.Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Run })
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Expect(c.appsOn(name)).To(ConsistOf("blocker-" + name))

		By("skipping the drain")
		c.create(podOn(name, "chosen"))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Drain = &rebootv1.Drain{Skip: new(true)} })
		c.awaitPhase(c.request(name), rebootv1.PhaseSucceeded)
		Expect(c.appsOn(name)).To(ConsistOf("blocker-"+name, "chosen"))
		Expect(c.reboots()).To(HaveKeyWithValue(name, 2))
	})
})

// podOn is a pod that no controller would bring back, named and labeled for the app.
func podOn(node, app string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: app, Labels: selectApp(app).MatchLabels},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app"}}},
	}
}

func selectApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// appsOn names the app of each pod on the Node.
func (c *cluster) appsOn(node string) []string {
	var apps []string
	for _, pod := range c.pods(metav1.NamespaceDefault) {
		if pod.Spec.NodeName == node {
			apps = append(apps, pod.Labels["app"])
		}
	}
	return apps
}
