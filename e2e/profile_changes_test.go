package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// createUnjudged has the webhook miss a profile, as it does one of two that are written at once.
func (c *cluster) createUnjudged(profile *rebootv1.HostProfile) {
	GinkgoHelper()
	const unjudged = "example.org/unjudged"
	for _, o := range ourWebhooks() {
		if config, validates := o.(*admissionv1.ValidatingWebhookConfiguration); validates {
			for i := range config.Webhooks {
				if strings.Contains(config.Webhooks[i].Name, "hostprofile") {
					config.Webhooks[i].ObjectSelector = &metav1.LabelSelector{
						MatchExpressions: []metav1.LabelSelectorRequirement{{Key: unjudged, Operator: metav1.LabelSelectorOpDoesNotExist}},
					}
				}
			}
			Expect(c.management.Update(ctx, config)).To(Succeed())
		}
	}
	profile.Labels = map[string]string{unjudged: ""}
	Eventually(func() error { return c.management.Create(ctx, profile) }).Should(Succeed())
}

var _ = Describe("The changes of a HostProfile", Label("slow"), func() {
	It("restart a unit with no cordon, set labels and taints with no pod, drain for NoExecute, and are taken back", func() {
		const unit = "agent.service"
		c := newCluster(withWorkers(2))
		restarted, tainted := c.w[0], c.w[1]
		cordoned := c.nodesEver(beCordoned())
		c.runPinned("web", restarted, nil)
		web := &c.pods(metav1.NamespaceDefault)[0]

		spec := writing("one", "")
		spec.Units = []rebootv1.HostUnit{{
			Name: unit, Enabled: new(true), RestartOn: []string{settingsFile},
			Content: "[Service]\nExecStart=/usr/bin/agent\n[Install]\nWantedBy=multi-user.target\n",
		}}
		agent := c.addProfile("agent", spec, restarted)
		c.awaitProfiled(agent, restarted)
		record := c.recordOf(restarted)
		Expect(record.Status.Action).To(BeEquivalentTo("Restart"))
		Eventually(c.journal.phases).WithArguments(record).Should(Equal([]rebootv1.Phase{
			rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded,
		}))
		started := c.Node(restarted).Starts(unit)
		c.rewriteFile(agent, "two")
		c.awaitProfiled(agent, restarted)
		Expect(c.Node(restarted).Starts(unit)).To(Equal(started + 1))
		Expect(c.Node(restarted).Starts("kubelet.service")).To(Equal(1))
		Expect(read(c, web).DeletionTimestamp).To(BeNil())

		By("setting a label over the Node's own, and taints in both forms")
		c.labelNode(tainted, "example.org/tier", "own")
		marks := c.addProfile("marks", profileSpec{Kubelet: &rebootv1.HostKubelet{
			NodeLabels: map[string]string{"example.org/tier": "dense", "example.org/gpu": "true"},
			Taints:     []apiextensionsv1.JSON{rawJSON(`"gpu=true:NoSchedule"`), rawJSON(`{"key":"slow","effect":"PreferNoSchedule"}`)},
		}}, tainted)
		c.awaitProfiled(marks, tainted)
		taints := func() (texts []string) {
			for _, taint := range c.node(tainted).Spec.Taints {
				if taint.Key != corev1.TaintNodeUnschedulable {
					texts = append(texts, taint.ToString())
				}
			}
			return texts
		}
		Expect(c.node(tainted).Labels).To(And(HaveKeyWithValue("example.org/tier", "dense"), HaveKeyWithValue("example.org/gpu", "true")))
		Expect(taints()).To(ConsistOf("gpu=true:NoSchedule", "slow:PreferNoSchedule"))
		Expect(c.journal.started()).NotTo(ContainElement(tainted))

		By("dropping them")
		c.editProfile(marks, func(spec *profileSpec) {
			spec.Kubelet.NodeLabels, spec.Kubelet.Taints = nil, spec.Kubelet.Taints[1:]
		})
		c.awaitProfiled(marks, tainted)
		Expect(c.node(tainted).Labels).To(And(HaveKeyWithValue("example.org/tier", "own"), Not(HaveKey("example.org/gpu"))))
		Expect(taints()).To(ConsistOf("slow:PreferNoSchedule"))
		Expect(cordoned()).To(BeEmpty())

		By("adding a taint that evicts, on a node with a pod that may not go")
		unblock := c.blockDrain(tainted)
		c.editProfile(marks, func(spec *profileSpec) {
			spec.Kubelet.Taints = append(spec.Kubelet.Taints, rawJSON(`"reserved:NoExecute"`))
		})
		c.awaitPhase(c.recordOf(tainted), rebootv1.PhaseDraining)
		Consistently(taints).ShouldNot(ContainElement("reserved:NoExecute"))
		// Its pod could not come back under the taint, which the check of workloads would wait for.
		unblock()
		c.delete(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "blocker-" + tainted}})
		c.awaitProfiled(marks, tainted)
		Expect(taints()).To(ContainElement("reserved:NoExecute"))

		By("deleting one profile, and deselecting the other's Machine")
		c.delete(marks)
		machine := c.machine(restarted)
		c.edit(machine, func() { delete(machine.Labels, profileLabel) })
		Eventually(c.gone(marks)).Should(BeTrue())
		Expect(taints()).NotTo(ContainElement(BeElementOf("reserved:NoExecute", "slow:PreferNoSchedule")))
		c.awaitProfiled(agent)
		Expect(c.contentOn(restarted)()).To(HaveEach(absent))
		_, unitStays := c.Node(restarted).ConfigFile("/etc/systemd/system/" + unit)
		Expect(unitStays).To(BeFalse())
		Expect(c.applies()).To(Equal(map[string]int{restarted: 3}))
		Expect(cordoned()).To(Equal([]string{tainted}))
		Expect(c.reboots()).To(BeEmpty())
	})

	It("are put back by a deletion but not by a forced one, and wait while two profiles claim one path", func() {
		c := newCluster(withWorkers(3))
		restored, forced, contested := c.w[0], c.w[1], c.w[2]
		Expect(c.Node(restored).WriteConfigFile(settingsFile, "original")).To(Succeed())
		original := c.configFile(restored, settingsFile)
		spec := writing("ours", rebootv1.HostDrain)
		spec.Files[0].Mode = "0640"
		orderly := c.addProfile("orderly", spec, restored)
		lost := c.addProfile("lost", writing("ours", rebootv1.HostNone), forced)
		first := c.addProfile("first", writing("first", rebootv1.HostNone), contested)
		c.awaitProfiled(orderly, restored)
		c.awaitProfiled(lost, forced)
		c.awaitProfiled(first, contested)
		Expect(c.configFile(restored, settingsFile)).To(And(HaveField("Content", "ours"), HaveField("Mode", BeEquivalentTo(0o640))))

		By("deleting a profile outside its Machine's window")
		window, _ := closedWindow()
		c.annotate(c.machine(restored), rebootv1.WindowAnnotation, window)
		c.delete(orderly)
		Eventually(c.live(orderly)).Should(beUnready(rebootv1.RestoringReason))
		Eventually(c.live(c.machine(restored))).Should(waitAs(rebootv1.OutsideWindowReason))

		By("removing another by force")
		c.editProfile(lost, func(spec *profileSpec) { spec.Paused = true })
		c.delete(lost)
		c.edit(lost, func() { lost.Finalizers = nil })
		c.awaitLacking([]string{forced}, rebootv1.ProfileMissingReason, lost.Name)

		By("claiming a path twice, which only a profile that the webhook misses can")
		second := c.draftProfile("second", writing("second", rebootv1.HostNone))
		second.Spec.MachineSelector = first.Spec.MachineSelector
		Expect(c.management.Create(ctx, second.DeepCopy())).To(beRefused(first.Name, settingsFile))
		c.createUnjudged(second)
		c.awaitLacking([]string{contested}, rebootv1.ProfileConflictReason, first.Name, second.Name, settingsFile)
		Eventually(c.live(second)).Should(beUnready(rebootv1.ProfileConflictReason))
		Consistently(c.contentOn(c.w...)).Should(Equal([]string{"ours", "ours", "first"}))
		Expect(c.applies()).To(Equal(onceEach(c.w...)))

		By("opening the window, and deleting the first of the two")
		c.unannotate(c.machine(restored), rebootv1.WindowAnnotation)
		c.delete(first)
		Eventually(c.gone(orderly)).Should(BeTrue())
		Expect(c.configFile(restored, settingsFile)).To(Equal(original))
		Eventually(c.live(c.machine(restored))).Should(lackCondition(rebootv1.HostProfileUpToDateCondition))
		Eventually(c.gone(first)).Should(BeTrue())
		c.awaitProfiled(second, contested)
		Expect(c.contentOn(forced, contested)()).To(Equal([]string{"ours", "second"}))
	})
})
