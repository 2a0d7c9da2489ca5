package e2e_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

type commandHistory struct {
	Reboots []struct {
		Machine, Trigger, RequestedBy, Result, KernelBefore, KernelAfter string
		Simulated                                                        bool
		StartedAt, IssuedAt, BootedAt, FinishedAt                        time.Time
	}
}

var _ = Describe("The command", func() {
	It("waits for a reboot, exits by its result, and lists it afterwards", Label("slow"), func() {
		c := newCluster(withWorkers(2))
		good, bad := c.w[0], c.w[1]

		By("being interrupted, timing out, and seeing a cancel")
		Expect(c.command("hold", good)).To(printAll("held"))
		waiting := c.startCommand("request", good, "--wait")
		Eventually(waiting).Should(gbytes.Say(`Pending \(Held\)`))
		Expect(awaitCommand(waiting.Interrupt())).To(exitWith(130, "Nothing is cancelled"))
		first := c.recordOf(good)
		Expect(first.CancelRequested()).To(BeFalse())
		Expect(c.command("wait", first.Name, "--timeout", "1s")).To(exitWith(4, "Timed out after 1s"))
		waiting = c.startCommand("wait", good)
		Eventually(waiting).Should(gbytes.Say("Pending"))
		Expect(c.command("cancel", "machinereboot", first.Name)).To(printAll("cancelled"))
		Expect(awaitCommand(waiting)).To(exitWith(3, "1 cancelled"))
		Expect(c.command("release", good)).To(printAll("released"))

		By("succeeding, although a cancel comes too late")
		c.Node(good).InstallKernel(patchedKernel)
		release := c.keepDown(good)
		waiting = c.startCommand("request", good, "--wait", "-o", "json")
		Eventually(waiting.Err).Should(gbytes.Say(good + " Rebooting"))
		Eventually(c.reboots).Should(HaveKey(good))
		Eventually(func() commandRun { return c.command("status") }).Should(printAll("UnderWay"))
		Expect(c.command("cancel", good)).To(printAll("past the point of no return"))
		release()
		Expect(answerOf[rebootv1.MachineReboot](awaitCommand(waiting)).Status.Phase).To(Equal(rebootv1.PhaseSucceeded))

		By("failing")
		mend := c.keepNotReady(bad)
		waiting = c.startCommand("request", bad, "--wait")
		c.timeOutBoots(c.recordOf(bad))
		Expect(awaitCommand(waiting)).To(And(exitWith(2, "1 failed"), HaveField("Stdout", say("Failed (BootTimeout)"))))

		By("listing them")
		reboots := answerOf[commandHistory](c.command("history", "-o", "json")).Reboots
		Expect(reboots).To(ConsistOf(HaveField("Result", "Cancelled"), HaveField("Result", "Failed"), And(
			HaveField("Result", "Succeeded"), HaveField("Machine", good), HaveField("Trigger", "request"), HaveField("RequestedBy", Not(BeEmpty())),
			HaveField("KernelBefore", simnode.DefaultKernel), HaveField("KernelAfter", patchedKernel), HaveField("Simulated", false),
			HaveField("StartedAt", Not(BeZero())), HaveField("IssuedAt", Not(BeZero())), HaveField("BootedAt", Not(BeZero())), HaveField("FinishedAt", Not(BeZero())))))
		Expect(c.command("history", good, "--limit", "1", "-o", "wide")).To(And(
			printAll(simnode.DefaultKernel+"->"+patchedKernel, "Signal"), HaveField("Stdout", Not(ContainSubstring("Cancelled")))))
		mend()
		c.awaitRebooted(good, bad)
	})

	It("holds, rolls and watches a fleet", Label("slow"), func() {
		spec := withWorkers(2)
		spec.Labels = map[string]string{"fleet": "command"}
		a, b := newCluster(spec), newCluster(spec)
		fleet := func(args ...string) []string { return append(args, "-A", "--cluster-selector", "fleet=command") }

		By("holding what it may, and leaving a hold that was set on purpose")
		a.grant("oncall", "", []string{"get", "list"}, "clusters")
		a.grant("oncall", a.Namespace, []string{"patch"}, "clusters")
		Eventually(func() commandRun { return fleetCommand(fleet("hold", "--reason", "incident", "--as", "oncall")...) }).Should(And(
			exitWith(1, "failed for 1 of 2: "+b.Namespace), HaveField("Stdout", say(a.Namespace, "incident"))))
		b.annotate(b.object(), rebootv1.HoldAnnotation, "audit")
		Expect(fleetCommand(fleet("hold", "--reason", "incident")...)).To(printAll("already held", "keeps the hold that it has: audit"))

		By("asking for all, on a watch that is cut every few seconds")
		waiting := startCommand(theLab.Management.Kubeconfig, fleet("request", "clusters", "--wait", "--request-timeout", "5s", "--reason", "urgent")...)
		Eventually(waiting).Should(gbytes.Say(`Running \(Held\)`))
		Expect(fleetCommand(fleet("request", "clusters", "--dry-run")...)).To(exitWith(0, "already has RollingReboot"))
		Expect(fleetCommand(fleet("pause")...)).To(printAll(a.Namespace, b.Namespace, "paused"))
		Expect(fleetCommand(fleet("release")...)).To(printAll("released from the hold", "set on purpose"))
		Expect(a.object().Annotations).NotTo(HaveKey(rebootv1.HoldAnnotation))
		Expect(b.object()).To(haveAnnotation(rebootv1.HoldAnnotation, "audit"))
		Eventually(func() commandRun { return fleetCommand(fleet("status")...) }).Should(printAll("Cluster/"+a.Name, "0/2", "The pass is paused", "audit"))
		Expect(fleetCommand(fleet("release", "--force")...)).To(printAll("released from the hold: audit"))
		Expect(fleetCommand(fleet("resume")...)).To(printAll("resumed"))
		Expect(awaitCommand(waiting)).To(And(printAll("2 of 2 Machines are done", "Done: 2 succeeded"), HaveField("Stdout", MatchRegexp(`  Machine \S+ Succeeded`))))
		a.awaitRebooted(a.w...)
		b.awaitRebooted(b.w...)
		Expect(answerOf[commandHistory](fleetCommand(fleet("history", "-o", "json")...)).Reboots).To(And(HaveLen(4), HaveEach(HaveField("Trigger", "rolling-reboot"))))

		By("cancelling a pass by its target")
		waiting = a.startCommand("request", "md/"+md, "--booted-before", inMessages(time.Now().Add(time.Hour)), "--wait")
		Eventually(waiting).Should(gbytes.Say("Scheduled"))
		Expect(a.command("cancel", "md/"+md)).To(printAll("cancelled"))
		Expect(awaitCommand(waiting)).To(exitWith(3, "1 cancelled"))
	})

	// A workload cluster stands in, since it lacks the CRDs and other specs do not need it. The spec plays the manager.
	It("names missing CRDs, and waits through a restart of the API server", Label("slow"), func() {
		c := newCluster(lab.ClusterSpec{})
		Expect(awaitCommand(startCommand(c.Workload.Kubeconfig, "status"))).To(exitWith(1, "lacks Cluster API", "--context"))
		Expect(awaitCommand(startCommand(c.Workload.Kubeconfig, "history"))).To(exitWith(1, "CRDs are not installed", "clusterctl init --addon reboot"))
		Expect(envtest.InstallCRDs(c.Workload.Config, envtest.CRDInstallOptions{
			Paths: []string{"../config/crd/bases"}, ErrorIfPathMissing: true, MaxTime: patience,
		})).Error().NotTo(HaveOccurred())
		pass := &rebootv1.RollingReboot{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "fix"},
			Spec:       rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "Cluster", Name: "prod"}},
		}
		Eventually(func() error { return c.workload.Create(ctx, pass) }).Should(Succeed())

		waiting := startCommand(c.Workload.Kubeconfig, "wait", "rollingreboot/fix")
		Eventually(waiting).Should(gbytes.Say("Pending"))
		c.stopAPIServer()
		Eventually(waiting).Should(gbytes.Say("Out of touch"))
		Expect(awaitCommand(startCommand(c.Workload.Kubeconfig, "status"))).To(exitWith(1, "does not answer"))
		c.startAPIServer()
		failed := pass.DeepCopy()
		failed.Status.Phase = rebootv1.RollingFailed
		Eventually(func() error { return c.workload.Status().Patch(ctx, failed, client.MergeFrom(pass)) }).Should(Succeed())
		Expect(awaitCommand(waiting)).To(exitWith(2, "1 failed"))
	})
})
