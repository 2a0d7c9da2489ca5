package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("The methods that run in a pod", func() {
	It("reboot by Kexec, Logind and Command, and put a node back that has a blocking inhibitor or lacks the program", Label("slow"), func() {
		c := newCluster(withWorkers(4))
		kexec, logind, command, missing := c.w[0], c.w[1], c.w[2], c.w[3]
		// A kubelet would expand the last argument, and a shell split it.
		args := []string{"/opt/bin/restart-host", "--message", "patched $(HOSTNAME); bye"}
		c.installCommand(command, args[0], simnode.Command{Reboots: true})
		c.Node(logind).Configure(func(b *simnode.Behavior) { b.Inhibitor = "nightly-backup" })
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("4"), Method: &rebootv1.Method{Type: rebootv1.MethodCommand, Command: args}})
		impatient := c.policyFor(rebootv1.RebootPolicySpec{Timeouts: shortSignal()}, logind, missing)

		c.request(kexec, choosing(rebootv1.MethodKexec))
		c.request(command)
		inhibited, failing := c.request(logind, choosing(rebootv1.MethodLogind)), c.request(missing)

		c.awaitTakenBack(inhibited)
		c.awaitWaiting(inhibited, rebootv1.GateClosedReason, "inhibitor", "nightly-backup")
		c.awaitTakenBack(failing)
		c.awaitWaiting(failing, rebootv1.MethodUnavailableReason, args[0], "no such program")
		c.cancel(failing)
		Expect(c.Node(logind).Events(simnode.Signalled)).To(BeEmpty())

		By("releasing the inhibitor")
		c.Node(logind).Configure(func(b *simnode.Behavior) { b.Inhibitor = "" })
		c.editPolicy(impatient, func(spec *rebootv1.RebootPolicySpec) { spec.Timeouts = nil })
		c.skipBackOff(inhibited)

		c.awaitRebooted(kexec, logind, command)
		for name, method := range map[string]string{kexec: "Kexec", logind: "Logind", command: "Command"} {
			Expect(c.Node(name).Events(simnode.Signalled)).To(ConsistOf(HaveField("Method", method)))
			Expect(c.recordOf(name).Status.Method).To(Equal(method))
		}
		Expect(c.Events(simnode.Executed)).To(ConsistOf(HaveField("Args", Equal(args))))
	})

	It("do all but the reboot by Simulate on a node of kind, and say so", func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: md, Replicas: 2, Behavior: &simnode.Behavior{Container: simnode.Kind}}}})
		name := c.w[0]
		bootID := c.node(name).Status.NodeInfo.BootID
		c.runPinned("web", name, nil)
		web := &c.pods(metav1.NamespaceDefault)[0]
		c.Node(name).WriteFile(simnode.Sentinel, "")

		c.addPolicy(rebootv1.RebootPolicySpec{
			Detection: &rebootv1.Detection{SettleSeconds: new(int32(0))}, Method: &rebootv1.Method{Type: rebootv1.MethodSimulate},
		})

		first := c.recordOf(name)
		c.awaitPhase(first, rebootv1.PhaseSucceeded)
		Expect(c.Node(name).HasFile(simnode.Sentinel)).To(BeFalse())
		Expect(c.gone(web)()).To(BeTrue())
		c.awaitUpToDate(name)

		By("asking again")
		second := c.request(name)
		c.awaitPhase(second, rebootv1.PhaseSucceeded)
		c.awaitUpToDate(name)

		for _, record := range []*rebootv1.MachineReboot{first, second} {
			Expect(record).To(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.SimulatedReason))
			Expect(record.Status).To(And(HaveField("Simulated", true), HaveField("Method", "Simulate")))
		}
		Expect(c.Events(simnode.HelperRan)).To(And(HaveLen(2), HaveEach(HaveField("Outcome", "Simulated"))))
		Expect(c.Events(simnode.Signalled, simnode.WentDown)).To(BeEmpty())
		Expect(c.node(name).Status.NodeInfo.BootID).To(Equal(bootID))
		Expect(c.records()).To(HaveLen(2))
	})
})

func choosing(method rebootv1.MethodType) requestOption {
	return func(spec *rebootv1.MachineRebootSpec) { spec.Method = &rebootv1.MethodChoice{Type: method} }
}
