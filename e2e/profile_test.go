package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

var _ = Describe("A HostProfile", func() {
	It("rolls over a MachineDeployment within its budget and window, and reaches a Machine that is added later", func() {
		c := newCluster(withWorkers(3))
		c.deploy(lab.App{Name: "web", Replicas: 3, MinAvailable: 1})
		window, opens := closedWindow()
		policy := c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2"), Windows: []string{window}})
		spec := writing("dense", rebootv1.HostDrain)
		spec.MachineSelector = &c.deployment(md).Spec.Selector
		spec.Kubelet = &rebootv1.HostKubelet{Config: new(rawJSON(`{"maxPods":200}`)), NodeLabels: map[string]string{"example.org/tier": "dense"}}
		profile := c.addProfile("dense", spec)
		for _, name := range c.w {
			c.awaitWaiting(c.recordOf(name), rebootv1.OutsideWindowReason, inMessages(opens))
		}
		c.awaitLacking(c.w, rebootv1.UpdatePendingReason)
		Eventually(c.live(c.deployment(md))).Should(lackProfiles(""))
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())

		By("opening the window")
		release := c.holdHelpers(c.w...)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Windows = []string{openWindow()} })
		Eventually(c.withUpdatePod).Should(HaveLen(2))
		c.awaitWaiting(c.recordOf(allBut(c.w, c.withUpdatePod()...)[0]), rebootv1.BudgetExhaustedReason)
		release()
		c.awaitProfiled(profile, c.w...)

		By("adding a Machine")
		Expect(c.Scale(ctx, md, 4)).To(Succeed())
		Eventually(c.newcomers).Should(HaveLen(1))
		all := slices.Concat(c.w, c.newcomers())
		c.awaitProfiled(profile, all...)

		Eventually(c.live(c.deployment(md))).Should(haveProfiles())
		Expect(c.contentOn(all...)()).To(HaveEach("dense"))
		for _, name := range all {
			Expect(c.Node(name).Starts("kubelet.service")).To(Equal(2), "at its boot, and for the profile")
			Eventually(func() int64 { return c.node(name).Status.Capacity.Pods().Value() }).Should(BeEquivalentTo(200))
			Expect(c.node(name)).To(And(Not(beCordoned()), HaveField("Labels", HaveKeyWithValue("example.org/tier", "dense"))))
			Expect(c.recordOf(name)).To(And(
				haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.UpdatedReason), HaveField("Status.Action", BeEquivalentTo("Drain"))))
		}
		Expect(c.applies()).To(Equal(onceEach(all...)))
		Expect(c.reboots()).To(BeEmpty())
	})

	It("is rolled back where it stops the kubelet, and goes to no other Machine until it is mended", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		pods := versionsOf[*corev1.Pod](c.workload, &corev1.PodList{}, rebootv1.HostNamespace)
		profile := c.addProfile("flags", poisoned())
		Eventually(c.journal.started).Should(HaveLen(1))
		first := c.journal.started()[0]

		record := c.recordOf(first)
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Expect(record).To(beUnready(rebootv1.UpdateFailedReason))
		Expect(c.jobsOn(first)).To(Equal([]string{"apply RolledBack"}))
		c.awaitLacking([]string{first}, rebootv1.UpdateFailedReason, "kubelet")
		c.awaitLacking(allBut(c.w, first), rebootv1.RevisionStoppedReason, first)
		Eventually(c.live(profile)).Should(beUnready(rebootv1.RevisionStoppedReason, first))
		Consistently(c.journal.started).Should(Equal([]string{first}))
		for _, pod := range pods() {
			Expect(pod.object.Spec.NodeName).To(Equal(first))
		}
		c.expectInService(c.w...)

		By("mending the profile")
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		c.editProfile(profile, func(spec *profileSpec) { spec.Kubelet.ExtraArgs["resolv-conf"] = "/etc/resolv.conf" })
		c.awaitProfiled(profile, c.w...)
		Expect(c.reboots()).To(BeEmpty())
	})
})
