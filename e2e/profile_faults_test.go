package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

func fromImage(reference string) profileSpec {
	from := &rebootv1.FileSource{Image: &rebootv1.ImageFile{Reference: reference, Path: "/bin/tool"}}
	return profileSpec{Files: []rebootv1.HostFile{{Path: settingsFile, Mode: "0755", ContentFrom: from}}}
}

func pinnedImage(name string) string {
	return "registry.example/" + name + "@sha256:" + strings.Repeat("ab", 32)
}

var _ = Describe("An update of a host", Label("slow"), func() {
	It("outlives its manager and its helper, and is not begun with the feature off", func() {
		c := newCluster(withWorkers(3))
		ranAlone, killed, lostPod := c.w[0], c.w[1], c.w[2]
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		c.Node(killed).Configure(func(b *simnode.Behavior) { b.KillApplyAfter = settingsFile })
		release := c.holdHelpers(c.w...)
		spec := writing("one", rebootv1.HostDrain)
		spec.Files = append(spec.Files, rebootv1.HostFile{Path: settingsFile + ".second", Content: new("second")})
		profile := c.addProfile("pair", spec)
		Eventually(c.withUpdatePod).Should(HaveLen(3))
		Eventually(c.orders).Should(HaveLen(3))

		By("running two pods and losing the third, while the manager is down")
		stopManager()
		c.loseHelperPods(lostPod)
		release()
		Eventually(c.applies).Should(Equal(onceEach(ranAlone, killed)))
		c.Node(killed).Configure(func(b *simnode.Behavior) { b.KillApplyAfter = "" })
		Expect(c.jobsOn(killed)).To(Equal([]string{"apply Killed"}))
		restartManager()
		for _, name := range []string{killed, lostPod} {
			record := c.recordOf(name)
			c.awaitPhase(record, rebootv1.PhasePending)
			Expect(c.contentOn(name)()).To(HaveEach(absent))
			c.skipBackOff(record)
		}

		c.awaitProfiled(profile, c.w...)
		Expect(c.jobsOn(ranAlone)).To(Equal([]string{"apply Applied"}))
		Expect(c.jobsOn(killed)).To(Equal([]string{"apply Killed", "settle NotApplied", "apply Applied"}))
		Expect(c.jobsOn(lostPod)).To(Equal([]string{"settle NotApplied", "apply Applied"}))
		Expect(c.contentOn(c.w...)()).To(HaveEach("one"))
		Expect(c.configFile(killed, settingsFile+".second").Content).To(Equal("second"))

		By("resuming a changed profile with the feature off")
		c.editProfile(profile, func(spec *profileSpec) { spec.Paused, spec.Files[0].Content = true, new("two") })
		c.awaitLacking(c.w, rebootv1.UpdatePendingReason, "paused")
		restartManager("--host-profiles=false")
		applied := c.applies()
		c.edit(profile, func() { profile.Spec.Paused = false })
		Eventually(c.live(profile)).Should(beUnready(rebootv1.ProfilesOffReason))
		c.awaitPhase(c.request(ranAlone), rebootv1.PhaseSucceeded)
		Expect(c.applies()).To(Equal(applied))
		Expect(c.contentOn(c.w...)()).To(HaveEach("one"))

		restartManager()
		Eventually(c.contentOn(c.w...)).Should(HaveEach("two"))
		c.awaitProfiled(profile, c.w...)
	})

	It("takes a file from an image, and stops at an image that lacks it or cannot be pulled, until retry-at", func() {
		c := newCluster(withWorkers(3))
		good, wrong, unpulled := c.w[0], c.w[1], c.w[2]
		tool := simnode.Image{"/bin/tool": "the tool"}
		c.Configure(func(b *simnode.Behavior) {
			b.Images = map[string]simnode.Image{pinnedImage("tools"): tool, pinnedImage("empty"): {}}
		})
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("3")})
		c.policyFor(rebootv1.RebootPolicySpec{Timeouts: shortSignal()}, wrong)
		impatient := c.policyFor(rebootv1.RebootPolicySpec{Timeouts: shortSignal()}, unpulled)
		tools := c.addProfile("tools", fromImage(pinnedImage("tools")), good)
		empty := c.addProfile("empty", fromImage(pinnedImage("empty")), wrong)
		spec := fromImage(pinnedImage("unpushed"))
		spec.MinimumAction = rebootv1.HostDrain
		unpushed := c.addProfile("unpushed", spec, unpulled)

		c.awaitProfiled(tools, good)
		Expect(c.configFile(good, settingsFile)).To(Equal(simnode.File{Content: "the tool", Mode: 0o755}))
		c.awaitLacking([]string{wrong}, rebootv1.UpdateFailedReason, "/bin/tool")
		c.awaitLacking([]string{unpulled}, rebootv1.UpdateFailedReason, "registry.example/unpushed")
		for _, stopped := range []*rebootv1.HostProfile{empty, unpushed} {
			Eventually(c.live(stopped)).Should(beUnready(rebootv1.RevisionStoppedReason))
		}
		c.awaitPhase(c.recordOf(unpulled), rebootv1.PhaseCancelled)
		Expect(c.node(unpulled)).NotTo(beCordoned())
		Expect(c.contentOn(wrong, unpulled)()).To(HaveEach(absent))

		By("pushing the image, and asking again")
		c.Configure(func(b *simnode.Behavior) { b.Images = map[string]simnode.Image{pinnedImage("unpushed"): tool} })
		c.editPolicy(impatient, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		c.retry(unpushed)
		c.awaitProfiled(unpushed, unpulled)
		Expect(c.contentOn(unpulled)()).To(HaveEach("the tool"))

		By("deleting the profile that never worked")
		c.delete(empty)
		Eventually(c.gone(empty)).Should(BeTrue())
	})
})

// orders lists the Secrets that the pods of profiles read.
func (c *cluster) orders() []corev1.Secret {
	GinkgoHelper()
	var list corev1.SecretList
	Expect(c.workload.List(ctx, &list, client.InNamespace(rebootv1.HostNamespace))).To(Succeed())
	return list.Items
}
