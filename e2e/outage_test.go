package e2e_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

var _ = Describe("A paused Cluster", func() {
	It("has nothing done or undone but the reason written, and goes on when it is resumed", func() {
		phases := []rebootv1.Phase{rebootv1.PhasePending, rebootv1.PhaseDraining, rebootv1.PhaseRebooting}
		s := newStage(rebootv1.RebootPolicySpec{}, phases...)
		object := s.object()
		s.edit(object, func() { object.Spec.Paused = new(true) })
		for _, record := range s.held {
			Eventually(s.live(record)).Should(beUnready(rebootv1.PausedReason))
		}

		By("opening the window, unblocking the drain, bringing a node back and asking anew")
		s.release()
		before := s.allButStatus()
		s.requestAll(s.deployment(md))
		down := s.held[rebootv1.PhaseRebooting]
		Eventually(s.live(s.node(down.Spec.MachineName))).Should(HaveField("Status.NodeInfo.BootID", Not(Equal(down.Spec.BootID))))
		s.expectStillHeld(phases...)
		Expect(s.allButStatus()).To(Equal(before))

		s.annotate(s.deployment(md), rebootv1.RequestedAtAnnotation, down.Annotations[rebootv1.TriggeredAtAnnotation])
		s.edit(object, func() { object.Spec.Paused = new(false) })
		s.awaitRebooted(s.w...)
	})
})

// allButStatus has a line for each record, worker Machine and pod, which changes with its spec or metadata.
func (c *cluster) allButStatus() []string {
	var objects []client.Object
	for _, record := range c.records() {
		objects = append(objects, record)
	}
	for _, name := range c.w {
		objects = append(objects, c.machine(name))
	}
	for _, pod := range c.pods(metav1.NamespaceAll) {
		objects = append(objects, &pod)
	}
	var lines []string
	for _, o := range objects {
		lines = append(lines, fmt.Sprint(o.GetName(), o.GetGeneration(), o.GetLabels(), o.GetAnnotations(), o.GetFinalizers(), o.GetDeletionTimestamp()))
	}
	return lines
}

var _ = Describe("A workload cluster whose API server is away", func() {
	It("has its requests wait as ClusterUnreachable and no reboot Failed, and all is finished when it returns", Label("slow"), func() {
		s := newStage(rebootv1.RebootPolicySpec{Timeouts: &rebootv1.Timeouts{SignalSeconds: new(int32(10))}},
			rebootv1.PhasePending, rebootv1.PhaseRebooting, rebootv1.PhaseVerifying)

		s.stopAPIServer()
		for _, record := range s.held {
			Eventually(s.live(record)).Should(beUnready(rebootv1.ClusterUnreachableReason))
		}

		By("opening the window, and letting every timeout pass")
		s.release()
		s.editPolicy(s.policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts.BootSeconds = new(int32(1)) })
		time.Sleep(time.Until(s.held[rebootv1.PhaseRebooting].Status.Deadline.Time))
		s.expectNoStart()
		s.awaitWaiting(s.held[rebootv1.PhasePending], rebootv1.ClusterUnreachableReason)
		for _, phase := range issued {
			Expect(read(s.cluster, s.held[phase])).To(beIn(phase))
			Expect(s.machine(s.held[phase].Spec.MachineName)).To(And(beShielded(), holdASlot()))
		}

		s.editPolicy(s.policy, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		s.startAPIServer()
		s.awaitRebooted(s.w...)
		Expect(s.journal.all()).NotTo(ContainElement(Satisfy(func(e entry) bool { return e.phase == rebootv1.PhaseFailed })))
	})
})
