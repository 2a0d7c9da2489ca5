package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A MachineHealthCheck with a RebootRemediationTemplate", func() {
	It("waits for a hold, then cures a Machine by a reboot outside the window, with no shield, and forgets it", func() {
		c := newRemediatedCluster(rebootv1.RebootRemediationSpec{ForgetAfterSeconds: new(int32(3))})
		machine := c.machine(c.w[0])
		request := &rebootv1.RebootRemediation{ObjectMeta: c.named(machine.Name)}
		window, _ := closedWindow()
		c.addPolicy(rebootv1.RebootPolicySpec{Windows: []string{window}, Gates: &rebootv1.Gates{
			UnhealthyNodeConditions: []rebootv1.UnhealthyNodeCondition{{Type: "Ready", Status: corev1.ConditionFalse}},
		}})
		c.annotate(machine, rebootv1.HoldAnnotation, "looking into it")

		c.setSick(machine.Name, true)
		Eventually(c.live(request)).Should(standAt(0, rebootv1.HeldReason, "looking into it"))
		Expect(c.records()).To(BeEmpty())

		boot := c.keepDown(machine.Name)
		c.unannotate(machine, rebootv1.HoldAnnotation)
		Eventually(c.reboots).Should(HaveKey(machine.Name))
		Eventually(c.live(request)).Should(standAt(0, rebootv1.RebootingReason))
		Expect(read(c, machine)).NotTo(beShielded())
		c.setSick(machine.Name, false)
		boot()

		c.awaitRebooted(machine.Name)
		Eventually(c.gone(request)).Should(BeTrue())
		Eventually(c.live(machine)).Should(And(lackAnnotationKey(rebootv1.RemediationsAnnotation),
			haveCondition(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue, "")))
		c.expectInService(machine.Name)
	})

	It("has a Machine drained and replaced after maxReboots, counted across a recovery and a restart", Label("slow"), func() {
		c := newRemediatedCluster(rebootv1.RebootRemediationSpec{MaxReboots: new(int32(2)), TimeoutSeconds: new(int32(30))})
		machine := c.machine(c.w[0])
		request := &rebootv1.RebootRemediation{ObjectMeta: c.named(machine.Name)}
		releaseInfrastructure := c.holdInfrastructure(machine)

		By("rebooting once to no avail, and once more")
		c.setSick(machine.Name, true)
		Eventually(c.live(request)).Should(standAt(1, rebootv1.WaitingForHealthReason))
		Eventually(c.reboots).Should(HaveKeyWithValue(machine.Name, 2))
		c.setSick(machine.Name, false)
		Eventually(c.gone(request)).Should(BeTrue())
		Eventually(c.records).Should(ConsistOf(beIn(rebootv1.PhaseCancelled), beIn(rebootv1.PhaseSucceeded)))
		c.expectInService(machine.Name)

		By("falling sick again")
		restartManager()
		c.setSick(machine.Name, true)
		Eventually(c.live(machine)).Should(beWaitingForInfrastructure())
		Expect(read(c, machine)).To(And(haveAnnotation(rebootv1.ReplaceAnnotation, say("maxReboots")), lackAnnotationKey(clusterv1.ExcludeNodeDrainingAnnotation)))
		Expect(machine.Status.Deletion.NodeDrainStartTime.IsZero()).To(BeFalse())
		Eventually(c.live(request)).Should(standAt(2, rebootv1.ReplacingReason))
		Expect(c.Events(simnode.Signalled)).To(HaveLen(2))

		releaseInfrastructure()
		Eventually(c.live(c.object())).Should(lackAnnotationKey(rebootv1.ReplacingAnnotation))
		Eventually(c.machines).Should(ConsistOf(HaveField("Name", Not(Equal(machine.Name)))))
	})

	It("has a Machine with a dead kubelet replaced, and leaves a newer Node of the same name alone", Label("slow"), func() {
		c := newRemediatedCluster(rebootv1.RebootRemediationSpec{TimeoutSeconds: new(int32(3))})
		machine := c.machine(c.w[0])
		releaseInfrastructure := c.holdInfrastructure(machine)

		c.Node(machine.Name).PowerOff()
		Eventually(c.live(machine)).Should(beWaitingForInfrastructure())
		Expect(read(c, machine)).To(haveAnnotation(rebootv1.ReplaceAnnotation, say("could not be rebooted", "kubelet")))
		Expect(c.journal.started()).To(BeEmpty())

		By("using the host again while the manager is down")
		stopManager()
		releaseInfrastructure()
		Eventually(c.gone(machine)).Should(BeTrue())
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machine.Name}, Spec: corev1.NodeSpec{ProviderID: machine.Spec.ProviderID}}
		pod := podOn(node.Name, "newer")
		c.create(node)
		c.create(pod)
		attachment := c.attachVolume("newer", node.Name)
		Expect(stored.ReplacingOf(c.object())).To(HaveKey(machine.Name))

		restartManager()
		Eventually(c.live(c.object())).Should(lackAnnotationKey(rebootv1.ReplacingAnnotation))
		for _, object := range []client.Object{node, pod, attachment} {
			Expect(read(c, object).GetDeletionTimestamp()).To(BeNil())
		}
	})
})

// newRemediatedCluster has one worker, whose health check uses a template with this spec.
func newRemediatedCluster(remediation rebootv1.RebootRemediationSpec) *cluster {
	GinkgoHelper()
	spec := withWorkers(1)
	spec.HealthCheckTimeout = time.Second
	c := newCluster(spec)
	template := &rebootv1.RebootRemediationTemplate{ObjectMeta: c.named("reboot-first")}
	template.Spec.Template.Spec = remediation
	c.create(template)
	check := &clusterv1.MachineHealthCheck{ObjectMeta: c.named(c.Name)}
	c.edit(check, func() {
		check.Spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{
			APIVersion: rebootv1.GroupVersion.String(), Kind: "RebootRemediationTemplate", Name: template.Name,
		}
	})
	edited := check.Generation
	Eventually(func() int64 { return read(c, check).Status.ObservedGeneration }).Should(BeNumerically(">=", edited))
	return c
}

// setSick has a kubelet that still runs pods report that it is not Ready, in this boot and later ones.
func (c *cluster) setSick(machine string, sick bool) {
	c.Node(machine).Configure(func(b *simnode.Behavior) { b.NotReady = sick })
}

// standAt matches a RebootRemediation by its count of reboots and its reason.
func standAt(reboots int32, reason string, phrases ...string) types.GomegaMatcher {
	return And(HaveField("Status.Reboots", reboots),
		HaveField("Status.Conditions", ConsistOf(And(HaveField("Reason", reason), HaveField("Message", say(phrases...))))))
}
