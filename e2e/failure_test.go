package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/provider"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("Reboots that fail", func() {
	It("are handed back to the health check, and stop their group until they are acknowledged, though the Machines are gone", Label("slow"), func() {
		spec := withWorkers(3)
		spec.HealthCheckTimeout = 2 * time.Second
		c := newCluster(spec)
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2"), OnFailure: rebootv1.FailureHandBack})
		failing := []*clusterv1.Machine{c.machine(c.w[0]), c.machine(c.w[1])}
		for _, machine := range failing {
			c.keepNotReady(machine.Name)
		}
		c.timeOutBoots(c.request(c.w[0]), c.request(c.w[1]))
		for _, machine := range failing {
			Eventually(c.gone(machine)).Should(BeTrue())
			Eventually(c.eventsOn(machine)).Should(ContainElements(say("RebootHandBack"), say("MachineMarkedUnhealthy")))
			Expect(c.eventsOn(machine)()).NotTo(ContainElement(say("RebootReplac")))
		}
		Expect(c.WaitSettled(ctx)).To(Succeed())

		By("stopping the group")
		record := c.request(c.w[2])
		c.awaitWaiting(record, rebootv1.TooManyFailuresReason, c.w[0], c.w[1], rebootv1.FailuresAcknowledgedAtAnnotation, "MachineDeployment "+md)
		c.expectNoStart()

		By("resuming it")
		c.acknowledgeFailures(c.deployment(md))
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
	})

	It("stop other clusters at --fleet-max-failures", Label("slow"), func() {
		restartManager("--fleet-max-failures=1")
		first, second := newCluster(withWorkers(1)), newCluster(withWorkers(1))
		first.keepNotReady(first.w[0])
		first.failBoot(first.request(first.w[0]))

		Eventually(second.dryRun(second.w[0], immediately)).Should(beRefused(rebootv1.TooManyFailuresReason))
		record := second.request(second.w[0])
		second.awaitWaiting(record, rebootv1.TooManyFailuresReason, "--fleet-max-failures", first.Key().String(), rebootv1.FailuresAcknowledgedAtAnnotation)
		second.expectNoStart()

		first.acknowledgeFailures(first.object())
		second.awaitPhase(record, rebootv1.PhaseSucceeded)
	})
})

var _ = Describe("onFailure: Replace", func() {
	It("deletes a dead worker past its PodDisruptionBudget, and clears its Node away only once the infrastructure is gone", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		dead, other := c.w[0], c.w[1]
		machine, node := c.machine(dead), c.node(dead)
		plain, stuck, elsewhere := c.attachVolume("plain", dead), c.attachVolume("stuck", dead, "example.org/attacher"), c.attachVolume("elsewhere", other)
		// The driver's time to detach runs from here.
		c.delete(stuck)
		c.blockDrain(dead)
		pod := &c.pods(metav1.NamespaceDefault)[0]
		policy := c.addPolicy(rebootv1.RebootPolicySpec{OnFailure: rebootv1.FailureReplace, Drain: &rebootv1.Drain{Skip: new(true)}, Timeouts: shortBoot()})
		releaseInfrastructure := c.holdInfrastructure(machine)
		c.keepDown(dead)

		c.request(dead)
		Eventually(c.live(machine)).Should(beWaitingForInfrastructure())
		Expect(stored.ReplacingOf(c.object())).To(Equal(stored.Replacing{dead: {
			NodeName: dead, NodeUID: node.UID, ProviderID: machine.Spec.ProviderID, Infrastructure: machine.Spec.InfrastructureRef,
		}}))
		Expect(read(c, machine).Finalizers).To(ConsistOf(clusterv1.MachineFinalizer))

		By("losing the Machine, which proves nothing, and leaves the Node to us")
		c.edit(machine, func() { machine.Finalizers = nil })
		Eventually(c.gone(machine)).Should(BeTrue())
		for _, object := range []client.Object{pod, plain, node} {
			Consistently(c.live(object)).WithTimeout(time.Second).Should(HaveField("DeletionTimestamp", BeNil()))
		}
		Expect(c.gone(stuck)()).To(BeFalse())

		By("losing the infrastructure")
		releaseInfrastructure()
		Eventually(c.gone(node)).Should(BeTrue())
		// Kubernetes itself collects a pod only some time after its Node.
		for _, object := range []client.Object{pod, plain, stuck} {
			Expect(c.gone(object)()).To(BeTrue(), object.GetName())
		}
		Expect(read(c, elsewhere).DeletionTimestamp).To(BeNil())
		Eventually(c.live(c.object())).Should(lackAnnotationKey(rebootv1.ReplacingAnnotation))

		By("ending the row of failures with a success")
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(c.object()).To(haveAnnotation(rebootv1.FailuresAnnotation, say(dead)))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		c.awaitPhase(c.request(other), rebootv1.PhaseSucceeded)
		Expect(c.object()).To(lackAnnotationKey(rebootv1.FailuresAnnotation))
	})

	It("has a control-plane Machine replaced by its provider", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{ControlPlane: 3})
		machine := c.machine(c.cp[0])
		c.addPolicy(rebootv1.RebootPolicySpec{OnFailure: rebootv1.FailureReplace})
		c.keepNotReady(machine.Name)
		c.timeOutBoots(c.request(machine.Name))

		Eventually(c.gone(machine)).Should(BeTrue())
		Eventually(c.eventsOn(machine)).Should(ContainElement(say("RebootHandedOver")))
		Expect(c.eventsOn(machine)()).NotTo(ContainElement(say("Deleted the Machine")))
		Eventually(c.live(c.object())).Should(lackAnnotationKey(rebootv1.ReplacingAnnotation))
		Eventually(c.machines).Should(HaveLen(3))
	})

	It("never deletes a control-plane Machine that its provider keeps, and takes the hand-over back when the node returns", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{ControlPlane: 1})
		machine := c.machine(c.cp[0])
		c.addPolicy(rebootv1.RebootPolicySpec{
			OnFailure: rebootv1.FailureReplace, AllowControlPlaneOutage: new(true), Drain: &rebootv1.Drain{Skip: new(true)},
		})
		mend := c.keepNotReady(machine.Name)

		record := c.request(machine.Name)
		c.timeOutBoots(record)
		Eventually(c.live(machine)).Should(And(
			haveCondition(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse, "", record.Name),
			haveCondition(clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse, "")))
		Consistently(c.live(machine)).Should(HaveField("DeletionTimestamp", BeNil()))

		mend()
		c.awaitPhase(record, rebootv1.PhaseSucceeded)
		Eventually(c.live(machine)).Should(And(lackAnnotationKey(rebootv1.ReplaceAnnotation),
			lackCondition(clusterv1.MachineHealthCheckSucceededCondition), lackCondition(clusterv1.MachineOwnerRemediatedCondition)))
		Eventually(c.live(c.object())).Should(lackAnnotationKey(rebootv1.ReplacingAnnotation))
	})
})

// shortBoot is for a node that shows no new boot. That times out only after the deadline of its order, which no later
// edit moves. For any other, use timeOutBoots.
func shortBoot() *rebootv1.Timeouts {
	return &rebootv1.Timeouts{SignalSeconds: new(int32(8)), BootSeconds: new(int32(8))}
}

func (c *cluster) acknowledgeFailures(o client.Object) {
	GinkgoHelper()
	c.annotate(o, rebootv1.FailuresAcknowledgedAtAnnotation, inMessages(time.Now()))
}

// holdInfrastructure keeps a Machine's infrastructure object, as a provider does that has yet to destroy the server.
func (c *cluster) holdInfrastructure(machine *clusterv1.Machine) (release func()) {
	GinkgoHelper()
	const finalizer = "example.org/still-running"
	infrastructure := &provider.LabMachine{ObjectMeta: c.named(machine.Spec.InfrastructureRef.Name)}
	c.edit(infrastructure, func() { controllerutil.AddFinalizer(infrastructure, finalizer) })
	return func() {
		GinkgoHelper()
		c.edit(infrastructure, func() { controllerutil.RemoveFinalizer(infrastructure, finalizer) })
	}
}

// beWaitingForInfrastructure matches a Machine whose deletion is past the drain and the volumes.
func beWaitingForInfrastructure() types.GomegaMatcher {
	return haveCondition(clusterv1.MachineDeletingCondition, metav1.ConditionTrue, clusterv1.MachineDeletingWaitingForInfrastructureDeletionReason)
}

func (c *cluster) attachVolume(name, node string, finalizers ...string) *storagev1.VolumeAttachment {
	GinkgoHelper()
	attachment := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: finalizers},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: "csi.example.org", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name},
		},
	}
	c.create(attachment)
	return attachment
}
