package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
)

var _ = Describe("clusterctl-reboot with a HostProfile", Label("slow"), func() {
	It("shows its updates, and cleans up around the hosts that are in mid-update", func() {
		c := newCluster(withWorkers(3))
		done, slow, lost := c.w[0], c.w[1], c.w[2]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		release := c.holdHelpers(slow, lost)
		secret, spec := c.addSecretFile("settings", "one")
		spec.MinimumAction, spec.Kubelet = rebootv1.HostDrain, &rebootv1.HostKubelet{NodeLabels: map[string]string{"example.org/tier": "dense"}}
		profile := c.addProfile("dense", spec, c.w...)
		c.awaitPhase(c.recordOf(done), rebootv1.PhaseSucceeded)
		secretLabels := c.labelsOf(secret)
		Eventually(c.withUpdatePod).Should(ConsistOf(slow, lost))
		Eventually(c.orders).Should(HaveLen(2))
		Eventually(secretLabels).Should(HaveKey(sources.MoveLabel))

		By("showing that no boot ends")
		c.awaitLacking([]string{slow}, rebootv1.UpdatingReason)
		Expect(c.command("status").Stdout).To(And(MatchRegexp(slow+` +UnderWay .* Update in place: `), MatchRegexp(slow+` +Updating +A change of HostProfile dense`)))
		Expect(c.command("why", slow).Stdout).To(MatchRegexp(`HostProfiles: +Updating`))
		Expect(c.command("plan").Stdout).To(And(MatchRegexp(slow+` +Rebooting .* Update in place: `), Not(ContainSubstring("not checked: pause"))))
		Expect(c.command("history").Stdout).To(MatchRegexp(done + ` +Succeeded\(in-place\) +host-profile`))

		By("leaving the Machines whose hosts have given no word")
		c.uninstall()
		c.loseHelperPods(lost)
		Expect(c.cleanUp(5)).To(And(
			listAs("Left", "Machine", slow, "once its pod has ended"), listAs("Left", "Machine", lost, "Only a person"),
			listAs("Kept", "Cluster", c.Name, done, "delete the profiles")))
		for _, name := range []string{slow, lost} {
			Expect(c.machine(name)).To(And(beShielded(), holdASlot()))
			Expect(c.node(name)).To(beCordoned())
		}
		Expect(c.withUpdatePod()).To(ConsistOf(slow))
		Expect(c.orders()).To(HaveLen(1))
		Expect(read(c, profile).Finalizers).To(BeEmpty())
		Expect(secretLabels()).To(BeEmpty())
		Expect(c.machine(done)).To(And(lackCondition(rebootv1.HostProfileUpToDateCondition), HaveField("Annotations", HaveKey(rebootv1.HostProfileAnnotation))))

		By("releasing the one whose pod then reports")
		release()
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(ConsistOf(HaveField("Status.Phase", corev1.PodSucceeded)))
		Expect(c.cleanUp(5)).To(And(listAs("Changed", "Node", slow, "uncordon it"), listAs("Left", "Machine", lost)))
		Expect(c.machine(slow)).To(beUnmarked())
		Expect(c.orders()).To(BeEmpty())

		By("forgetting all by force, with the hosts and labels as they are")
		c.cleanUp(0, "--force", "--forget")
		for _, name := range c.w {
			Expect(c.machine(name)).To(And(beUnmarked(), HaveField("Annotations", Not(HaveKey(rebootv1.HostProfileAnnotation)))))
			Expect(c.node(name)).To(And(Not(beCordoned()), HaveField("Annotations", Not(HaveKey(rebootv1.ProfileMarksAnnotation)))))
		}
		Expect(read(c, profile).Annotations).To(BeEmpty())
		Expect(c.node(done).Labels).To(HaveKeyWithValue("example.org/tier", "dense"))
		Expect(c.contentOn(c.w...)()).To(Equal([]string{"one", "one", absent}))
		Expect(c.reboots()).To(BeEmpty())
		Expect(c.cleanUp(0)).To(BeEmpty())
		c.delete(profile)
	})
})
