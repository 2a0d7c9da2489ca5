package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

var _ = Describe("clusterctl-reboot plan", func() {
	It("gives, from dumps by kubectl, the verdicts, reasons and words of the live conditions", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{ControlPlane: 1, Workers: []lab.Workers{{Name: "md-a", Replicas: 2}, {Name: "md-b", Replicas: 13}}})
		failed, rebooting, idle := c.w[0], c.w[2], c.w[3]
		waiting := map[string]string{rebootv1.ControlPlaneUnsafeReason: c.cp[0], rebootv1.TooManyFailuresReason: c.w[1]}
		for i, reason := range []string{
			rebootv1.PausedReason, rebootv1.HeldReason, rebootv1.InvalidPolicyReason, rebootv1.PolicyRemovedReason,
			rebootv1.MachineNotReadyReason, rebootv1.MethodUnavailableReason, rebootv1.FrozenReason, rebootv1.OutsideWindowReason,
			rebootv1.RolloutInProgressReason, rebootv1.GateClosedReason, rebootv1.DrainBlockedReason,
		} {
			waiting[reason] = c.w[4+i]
		}
		Expect(c.AddMachine(ctx, "loner")).To(Succeed())
		waiting[rebootv1.BudgetExhaustedReason] = "loner"
		// A dump shows that the cluster answered, so there is no ClusterUnreachable to compare.
		Expect(waiting).To(HaveLen(len(rebootv1.WaitReasons()) - 1))

		By("setting an obstacle of each kind")
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%"), MaxUnavailablePerCluster: limit("100%")})
		c.shareLastDisruption(rebooting, waiting[rebootv1.DrainBlockedReason])
		c.obstruct(waiting)
		c.policyFor(rebootv1.RebootPolicySpec{MaxFailures: new(int32(1))}, failed, c.w[1])
		removed := c.policyFor(rebootv1.RebootPolicySpec{Paused: true}, waiting[rebootv1.PolicyRemovedReason])
		c.awaitWaiting(c.request(waiting[rebootv1.PolicyRemovedReason]), rebootv1.PausedReason)
		c.delete(removed)
		c.keepAllDown()
		c.keepNotReady(failed)
		doomed := c.request(failed)
		c.awaitPhase(c.request(rebooting), rebootv1.PhaseRebooting)
		c.failBoot(doomed)
		for reason, name := range waiting {
			if reason != rebootv1.PolicyRemovedReason {
				c.request(name)
			}
		}
		for reason, name := range waiting {
			c.awaitWaiting(c.recordOf(name), reason)
		}

		By("comparing")
		want := map[string]string{failed: "Rebooting Failed", rebooting: "Rebooting Rebooting", idle: "None "}
		for reason, name := range waiting {
			want[name] = "Wait " + reason
		}
		// Conditions follow the objects by a pass, so the two may differ for a moment.
		Eventually(func(g Gomega) {
			planned := c.runPlan()
			g.Expect(planned).To(HaveLen(len(want)))
			for name, row := range planned {
				g.Expect(row.Verdict+" "+row.Reason).To(Equal(want[name]), "%s: %s", name, row.Message)
				g.Expect(row.Message).NotTo(ContainSubstring("not checked"))
				expectSameAsLive(g, row, c.machine(name))
			}
		}).Should(Succeed())

		By("foretelling a start while the manager is down, which it then makes")
		stopManager()
		held := waiting[rebootv1.HeldReason]
		c.unannotate(c.node(held), rebootv1.HoldAnnotation)
		Expect(c.runPlan()).To(HaveKeyWithValue(held, HaveField("Verdict", "Start")))
		restartManager()
		c.awaitPhase(c.recordOf(held), rebootv1.PhaseRebooting)
		Expect(c.journal.started()).To(ConsistOf(failed, rebooting, held))
	})
})

type planRow struct{ Name, Verdict, Reason, Message string }

func expectSameAsLive(g Gomega, row planRow, machine *clusterv1.Machine) {
	switch allowed := meta.FindStatusCondition(machine.Status.Conditions, rebootv1.RebootAllowedCondition); row.Verdict {
	case "Wait":
		g.Expect(machine).To(waitAs(row.Reason))
		// The plan adds who holds the slots, which would make a condition change with every reboot.
		g.Expect(row.Message).To(HavePrefix(allowed.Message))
	case "Rebooting":
		g.Expect(machine).To(haveCondition(rebootv1.InServiceCondition, metav1.ConditionFalse, row.Reason))
	default:
		g.Expect(allowed).To(BeNil())
	}
}

// runPlan dumps both clusters as a user would, and returns the command's rows by Machine.
func (c *cluster) runPlan() map[string]planRow {
	GinkgoHelper()
	args := []string{"plan", "-o", "json"}
	for _, get := range [][]string{
		{"--kubeconfig", theLab.Management.Kubeconfig, "-n", c.Namespace, "clusters,labcontrolplanes,machinedeployments,machinepools,machines,rebootpolicies,machinereboots"},
		{"--kubeconfig", c.Workload.Kubeconfig, "-A", "nodes,pods,poddisruptionbudgets"},
	} {
		dir := GinkgoT().TempDir()
		dump := filepath.Join(dir, "dump.yaml")
		Expect(os.WriteFile(dump, outputOf(theLab.Kubectl, append([]string{"get", "-o", "yaml", "--cache-dir", dir}, get...)...), 0o600)).To(Succeed())
		args = append(args, "-f", dump)
	}
	plan := answerOf[struct{ Machines []planRow }](awaitCommand(startCommand(os.DevNull, args...)))
	rows := map[string]planRow{}
	for _, row := range plan.Machines {
		rows[row.Name] = row
	}
	return rows
}

// outputOf runs a program that must succeed without a warning.
func outputOf(program string, args ...string) []byte {
	GinkgoHelper()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &complaints
	output, err := command.Output()
	Expect(complaints.String()).To(BeEmpty())
	Expect(err).NotTo(HaveOccurred())
	return output
}

// obstruct gives the Machine of each reason that obstacle, where it needs no other reboot.
func (c *cluster) obstruct(by map[string]string) {
	GinkgoHelper()
	c.setSick(by[rebootv1.MachineNotReadyReason], true)
	c.Node(by[rebootv1.MethodUnavailableReason]).Configure(func(b *simnode.Behavior) { b.Windows = true })
	c.annotate(c.node(by[rebootv1.HeldReason]), rebootv1.HoldAnnotation, "a disk is being swapped")
	c.annotate(c.machine(by[rebootv1.RolloutInProgressReason]), clusterv1.DeleteMachineAnnotation, "yes")
	c.runPinned("training", by[rebootv1.GateClosedReason], nil)

	// Only while the webhook is down does a bad value get in.
	stopManager()
	c.annotate(c.machine(by[rebootv1.InvalidPolicyReason]), rebootv1.WindowAnnotation, "Someday")
	restartManager()
	c.awaitConnected()

	window, _ := closedWindow()
	for reason, spec := range map[string]rebootv1.RebootPolicySpec{
		rebootv1.PausedReason:          {Paused: true},
		rebootv1.FrozenReason:          {Freezes: []rebootv1.Freeze{freeze(-time.Hour, time.Hour)}},
		rebootv1.OutsideWindowReason:   {Windows: []string{window}},
		rebootv1.GateClosedReason:      {Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{{Selector: *selectApp("training")}}}},
		rebootv1.BudgetExhaustedReason: {MaxUnavailable: limit("0")},
	} {
		c.policyFor(spec, by[reason])
	}
}

// shareLastDisruption runs a pod on each of two nodes, under one budget that lets one of them go.
func (c *cluster) shareLastDisruption(one, other string) {
	GinkgoHelper()
	tier := map[string]string{"tier": "database"}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "database"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: limit("1"), Selector: &metav1.LabelSelector{MatchLabels: tier}},
	}
	c.create(budget)
	c.runPinned("primary", one, tier)
	c.runPinned("standby", other, tier)
	Eventually(func() int32 { return read(c, budget).Status.DisruptionsAllowed }).Should(BeEquivalentTo(1))
}

func (c *cluster) runPinned(app, node string, labels map[string]string) {
	GinkgoHelper()
	c.deploy(lab.App{Name: app, Replicas: 1, Edit: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		for key, value := range labels {
			pod.Labels[key] = value
		}
	}})
}
