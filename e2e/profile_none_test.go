package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// recordAllShown returns a function that gives, as text, every version since this call of all that people who may
// read no Secret can see, and the manager's log.
func (c *cluster) recordAllShown() func() string {
	var feeds []func() []sighting[client.Object]
	for _, list := range []client.ObjectList{
		&rebootv1.HostProfileList{}, &rebootv1.MachineRebootList{}, &clusterv1.MachineList{}, &clusterv1.MachineDeploymentList{}, &corev1.EventList{},
	} {
		feeds = append(feeds, versionsOf[client.Object](c.management, list, c.Namespace))
	}
	for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.NodeList{}, &corev1.EventList{}, &corev1.ConfigMapList{}} {
		feeds = append(feeds, versionsOf[client.Object](c.workload, list, ""))
	}
	return func() string {
		GinkgoHelper()
		shown, err := os.ReadFile(theLab.Manager.Log)
		Expect(err).NotTo(HaveOccurred())
		for _, feed := range feeds {
			for _, version := range feed() {
				text, err := json.Marshal(version.object)
				Expect(err).NotTo(HaveOccurred())
				shown = append(shown, text...)
			}
		}
		return string(shown)
	}
}

var _ = Describe("A HostProfile whose action is None", Label("slow"), func() {
	It("goes to one Machine and then to all, or serially, in no window, but under every pause, hold and freeze", func() {
		c := newCluster(withWorkers(4))
		window, _ := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{window}})
		release := c.holdHelpers(c.w...)
		profile := c.addProfile("motd", writing("one", rebootv1.HostNone))
		letOneGo := func() {
			GinkgoHelper()
			Eventually(c.withUpdatePod).Should(HaveLen(1))
			only := c.withUpdatePod()
			Consistently(c.withUpdatePod).WithTimeout(2 * time.Second).Should(Equal(only))
			c.holdHelpers(only...)()
			Eventually(c.withUpdatePod).ShouldNot(ContainElement(only[0]))
		}
		letOneGo()
		Eventually(c.withUpdatePod).Should(HaveLen(3))
		release()
		c.awaitProfiled(profile, c.w...)
		Expect(c.contentOn(c.w...)()).To(HaveEach("one"))

		By("asking for one at a time")
		release = c.holdHelpers(c.w...)
		c.editProfile(profile, func(spec *profileSpec) { spec.Serial, spec.Files[0].Content = true, new("two") })
		letOneGo()
		letOneGo()
		release()
		c.awaitProfiled(profile, c.w...)
		Expect(c.contentOn(c.w...)()).To(HaveEach("two"))

		By("pausing the profile")
		c.editProfile(profile, func(spec *profileSpec) { spec.Serial, spec.Paused, spec.Files[0].Content = false, true, new("three") })
		c.awaitLacking(c.w, rebootv1.UpdatePendingReason, "paused")

		By("pausing, holding and freezing one Machine each instead")
		paused, held, frozen, free := c.w[0], c.w[1], c.w[2], c.w[3]
		c.annotate(c.machine(paused), clusterv1.PausedAnnotation, "")
		c.annotate(c.node(held), rebootv1.HoldAnnotation, "being debugged")
		sale := freeze(-time.Hour, time.Hour)
		policy := c.policyFor(rebootv1.RebootPolicySpec{Freezes: []rebootv1.Freeze{sale}}, frozen)
		c.editProfile(profile, func(spec *profileSpec) { spec.Paused = false })
		Eventually(c.contentOn(free)).Should(HaveEach("three"))
		c.awaitLacking([]string{paused}, rebootv1.UpdatePendingReason, "paused")
		c.awaitLacking([]string{held}, rebootv1.UpdatePendingReason, "being debugged")
		c.awaitLacking([]string{frozen}, rebootv1.UpdatePendingReason, inMessages(sale.Until.Time))
		Consistently(c.contentOn(paused, held, frozen)).Should(HaveEach("two"))

		By("lifting those, and letting the freeze run out")
		c.unannotate(c.machine(paused), clusterv1.PausedAnnotation)
		c.unannotate(c.node(held), rebootv1.HoldAnnotation)
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Freezes[0] = freeze(-time.Hour, 4*time.Second) })
		c.awaitProfiled(profile, c.w...)
		Expect(c.contentOn(c.w...)()).To(HaveEach("three"))
		Expect(c.applies()).To(And(HaveLen(4), HaveEach(3)))
		Expect(c.journal.all()).To(BeEmpty())
	})

	It("follows its Secret and shows its content nowhere, and reports drift, which retry-at repairs", func() {
		const first, second = "first-hunter2-secret", "second-hunter3-secret"
		restartManager("-v=6")
		c := newCluster(withWorkers(2))
		shown := c.recordAllShown()
		secret, spec := c.addSecretFile("token", first)
		spec.DriftCheckSeconds = new(int32(10))
		spec.Kubelet = &rebootv1.HostKubelet{NodeLabels: map[string]string{"example.org/tier": "dense"}}
		profile := c.addProfile("token", spec)
		c.awaitProfiled(profile, c.w...)
		Expect(c.configFile(c.w[0], settingsFile)).To(Equal(simnode.File{Content: first, Mode: 0o600}))

		By("changing the Secret")
		before := profile.Status.Revision
		c.editSecretFile(secret, second)
		Eventually(c.live(profile)).Should(HaveField("Status.Revision", Not(BeElementOf("", before))))
		c.awaitProfiled(profile, c.w...)
		Expect(c.contentOn(c.w...)()).To(HaveEach(second))

		By("changing one host and the other's Node by hand")
		Expect(c.Node(c.w[0]).WriteConfigFile(settingsFile, "edited")).To(Succeed())
		c.labelNode(c.w[1], "example.org/tier", "edited")
		c.awaitLacking(c.w[:1], rebootv1.DriftedReason, settingsFile)
		c.awaitLacking(c.w[1:], rebootv1.DriftedReason, "example.org/tier")
		Eventually(c.live(profile)).Should(And(beUnready(rebootv1.DriftedReason), HaveField("Status.UpToDateMachines", BeZero())))
		Consistently(c.contentOn(c.w[0])).Should(HaveEach("edited"))
		Expect(c.node(c.w[1]).Labels).To(HaveKeyWithValue("example.org/tier", "edited"))

		c.retry(profile)
		c.awaitProfiled(profile, c.w...)
		Expect(c.contentOn(c.w...)()).To(HaveEach(second))
		Expect(c.node(c.w[1]).Labels).To(HaveKeyWithValue("example.org/tier", "dense"))
		Expect(c.applies()).To(Equal(map[string]int{c.w[0]: 3, c.w[1]: 2}))

		By("losing the Secret")
		Expect(c.management.Delete(ctx, secret)).To(Succeed())
		Eventually(c.live(profile)).Should(beUnready(rebootv1.InvalidProfileReason, "token"))
		c.awaitLacking(c.w, rebootv1.InvalidProfileReason, "token")
		Expect(c.contentOn(c.w...)()).To(HaveEach(second))

		all := shown()
		Expect(strings.Contains(all, rebootv1.ProfileJobAnnotation)).To(BeTrue(), "the pods are among what is searched")
		for _, content := range []string{first, second} {
			for _, form := range []string{content, base64.StdEncoding.EncodeToString([]byte(content))} {
				Expect(strings.Contains(all, form)).To(BeFalse(), "%s is shown", form)
			}
		}
	})
})
