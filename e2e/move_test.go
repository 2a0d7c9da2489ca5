package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/prometheus/prometheustest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var movable = map[string]string{clusterctlv1.ClusterctlMoveLabel: ""}

// gateWithSecret returns an open gate, and the Secret that it names, which it has created.
func (c *cluster) gateWithSecret(url, name string, labels map[string]string) (rebootv1.PrometheusGate, *corev1.Secret) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: c.named(name), StringData: map[string]string{"token": name}}
	secret.Labels, secret.Annotations = labels, annotations{rebootv1.PrometheusURLAnnotation: url}
	Expect(c.management.Create(ctx, secret.DeepCopy())).To(Succeed())
	return rebootv1.PrometheusGate{Name: name, URL: url, Query: "vector(1)", SecretRef: &corev1.LocalObjectReference{Name: name}}, secret
}

var _ = Describe("clusterctl move", func() {
	It("carries policies, a pass and a reboot in each phase to a second management cluster, which finishes them", Label("slow"), func() {
		target := newDestination()
		spec := withWorkers(5)
		spec.Behavior.BootTime = time.Millisecond
		s := &stage{cluster: newCluster(spec), held: map[rebootv1.Phase]*rebootv1.MachineReboot{}}
		failed, pending, draining, rebooting, finished := s.w[0], s.w[1], s.w[2], s.w[3], s.w[4]

		server := prometheustest.Start(ctx, prometheus.Spec{})
		labelled, _ := s.gateWithSecret("http://"+server.Address, "labelled", movable)
		unlabelled, leftBehind := s.gateWithSecret("http://"+server.Address, "unlabelled", nil)
		chat, chatted := s.addReceiver("chat", accept)
		Expect(s.management.Patch(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "chat", Labels: movable}}, client.Merge)).To(Succeed())
		policy := s.addPolicy(rebootv1.RebootPolicySpec{
			MaxUnavailable: limit("100%"), Notifications: []rebootv1.Notification{chat},
			Gates: &rebootv1.Gates{Prometheus: []rebootv1.PrometheusGate{labelled, unlabelled}},
		})

		By("failing one request, which has an override")
		alice, err := theLab.Management.As("alice", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		mend := s.keepNotReady(failed)
		s.held[rebootv1.PhaseFailed] = s.draft(failed, overriding(rebootv1.OverrideWindow))
		Expect(alice.Client.Create(ctx, s.held[rebootv1.PhaseFailed])).To(Succeed())
		open, unblock, boot := s.holdIn(rebootv1.PhasePending, pending), s.blockDrain(draining), s.keepDown(rebooting)
		s.awaitHeld(rebootv1.PhaseFailed, s.held[rebootv1.PhaseFailed])

		By("holding a pass over the others")
		pass := s.roll(rebootv1.RollingRebootSpec{BootedBefore: new(metav1.NewTime(awaitNextSecond())), Selector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "example.org/boot", Operator: metav1.LabelSelectorOpDoesNotExist}},
		}})
		for phase, machine := range map[rebootv1.Phase]string{
			rebootv1.PhasePending: pending, rebootv1.PhaseDraining: draining, rebootv1.PhaseRebooting: rebooting, rebootv1.PhaseSucceeded: finished,
		} {
			s.held[phase] = s.recordOf(machine)
			s.awaitHeld(phase, s.held[phase])
		}
		midway := counting(tally{Total: 4, Waiting: 1, UnderWay: 2, Done: 1}, 25)
		s.awaitPass(pass, rebootv1.RollingRunning, midway)
		Eventually(chatted).Should(ContainElement(And(HaveField("Event", "Finished"), HaveField("Machine", finished))))

		By("moving")
		s.moveTo(target)
		arrived := &rebootv1.RebootPolicy{ObjectMeta: s.named(policy.Name)}
		Expect(read(s.cluster, arrived)).To(And(HaveField("Spec", policy.Spec), HaveField("UID", Not(Equal(policy.UID)))))
		Eventually(s.machines).Should(HaveEach(HaveField("Status.NodeRef.Name", Not(BeEmpty()))))
		s.awaitWaiting(s.held[rebootv1.PhasePending].DeepCopy(), rebootv1.OutsideWindowReason)
		s.awaitPass(pass, rebootv1.RollingRunning, midway)
		for phase, before := range s.held {
			after := &rebootv1.MachineReboot{ObjectMeta: s.named(before.Name)}
			s.awaitPhase(after, phase)
			Expect(after.Status).To(And(HaveField("StartedAt", before.Status.StartedAt), HaveField("FinishedAt", before.Status.FinishedAt)))
			Expect(s.journal.phases(after)).To(Equal([]rebootv1.Phase{phase}))
		}
		Expect(read(s.cluster, s.held[rebootv1.PhaseFailed]).Spec).To(And(
			HaveField("RequestedBy", "alice"), HaveField("OverriddenBy", "lab-admin, restoring an override by alice")))

		By("letting all go on, but for the one that has yet to pass a gate whose Secret had no label")
		for _, release := range []func(){mend, open, unblock, boot} {
			release()
		}
		s.awaitWaiting(s.recordOf(pending), rebootv1.GateClosedReason, "Secret unlabelled does not exist")
		Expect(s.management.Create(ctx, leftBehind)).To(Succeed())
		s.awaitRebooted(s.w...)
		s.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 4, Done: 4}, 100))
		s.expectInService(s.w...)
		Expect(s.journal.started()).To(Equal([]string{pending}))
		Expect(s.Events(simnode.Signalled)).To(HaveLen(len(s.w)))
		for _, event := range []string{"Started", "Finished"} {
			Eventually(func() (machines []string) {
				for _, n := range chatted() {
					if n.Event == event && n.Machine != "" {
						machines = append(machines, n.Machine)
					}
				}
				return machines
			}).Should(ConsistOf(s.w), "each is told once as %s, by one side or the other", event)
		}
	})

	It("meets a pass at full speed over a Cluster that is built from a ClusterClass, in its control plane", Label("slow"), func() {
		target := newDestination()
		c := newCluster(fromClass(3, lab.Workers{Name: md, Replicas: 3}))
		everyMachine := slices.Concat(c.cp, c.w)
		pass := c.roll(rebootv1.RollingRebootSpec{Target: c.whole(), BootedBefore: new(metav1.NewTime(awaitNextSecond()))})
		Eventually(c.journal.started).WithPolling(10 * time.Millisecond).Should(ContainElement(BeElementOf(c.cp)))

		c.moveTo(target)

		c.awaitRebooted(everyMachine...)
		c.awaitPass(pass, rebootv1.RollingSucceeded, counting(tally{Total: 6, Done: 6}, 100))
		c.expectInService(everyMachine...)
		Expect(c.newcomers()).To(BeEmpty())
	})

	It("restores a backup that is older than the reboots in it, and repeats none", Label("slow"), func() {
		target := newDestination()
		s := newStage(rebootv1.RebootPolicySpec{}, rebootv1.PhasePending, rebootv1.PhaseDraining, rebootv1.PhaseRebooting)
		backup := GinkgoT().TempDir()
		target.run("move", "-n", s.Namespace, "--to-directory", backup)
		s.release()
		s.awaitRebooted(s.w...)

		By("losing the first management cluster, and restoring in the second")
		s.expectArrival(target)()
		target.run("move", "-n", s.Namespace, "--from-directory", backup, "--to-kubeconfig", target.Management.Kubeconfig)

		Expect(s.records()).To(HaveLen(len(s.w)))
		Eventually(s.records).Should(HaveEach(beIn(rebootv1.PhaseSucceeded)))
		s.expectInService(s.w...)
		Consistently(s.reboots).Should(Equal(onceEach(s.w...)))
		Expect(s.journal.started()).To(BeEmpty())
	})
})
