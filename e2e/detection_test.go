package e2e_test

import (
	"fmt"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	patchedKernel   = "6.1.0-28-amd64"
	needsRestarting = "needs-restarting"
)

var _ = Describe("Detection by a probe", func() {
	It("needs only detection: {} to reboot once for a sentinel, looks before a window or freeze ends, and leaves nothing behind", func() {
		c := newCluster(withWorkers(2))
		patched, other := c.w[0], c.w[1]
		policy := c.addPolicy(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{}})
		c.awaitUpToDate(patched, other)
		Eventually(c.live(c.deployment(md))).Should(beUpToDate())

		By("finding the sentinel an hour later")
		release := c.keepDown(patched)
		c.Node(patched).WriteOldFile(simnode.Sentinel, "", 10*time.Minute)
		c.Node(patched).WriteOldFile(simnode.Sentinel+".pkgs", "libc6\nlinux-base\n", 10*time.Minute)
		c.backdateProbe(patched, time.Hour)
		record := c.recordOf(patched)
		Expect(record.Spec.Reason).To(say(simnode.Sentinel, "libc6", "linux-base"))
		Eventually(c.live(c.machine(patched))).Should(needReboot(simnode.Sentinel, "libc6", "linux-base"))
		Eventually(c.live(c.deployment(md))).Should(needReboot("1 of 2"))
		release()
		c.awaitRebooted(patched)
		c.awaitUpToDate(patched, other)
		Eventually(c.live(c.deployment(md))).Should(beUpToDate())

		By("not probing early while the opening is far off")
		farOff, _ := closedWindow()
		c.annotate(c.machine(patched), rebootv1.WindowAnnotation, farOff)
		c.backdateProbe(patched, 30*time.Minute)
		c.backdateProbe(other, 30*time.Minute)
		Consistently(c.probes).Should(Equal(map[string]int{patched: 3, other: 1}))

		By("probing once when it is near")
		c.annotate(c.machine(patched), rebootv1.WindowAnnotation, dailyWindow(time.Now().Add(5*time.Minute), time.Now().Add(time.Hour)))
		Eventually(c.probes).Should(Equal(map[string]int{patched: 4, other: 1}))
		c.editPolicy(policy, func(spec *rebootv1.RebootPolicySpec) {
			spec.Freezes = []rebootv1.Freeze{freeze(-time.Hour, 5*time.Minute)}
		})
		Eventually(c.probes).Should(Equal(map[string]int{patched: 4, other: 2}))
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(BeEmpty())

		By("deleting the policy")
		c.delete(policy)
		for _, name := range c.w {
			Eventually(c.live(c.machine(name))).Should(And(lackAnnotationKey(rebootv1.DetectionAnnotation), Not(beUpToDate())))
		}
		Expect(c.records()).To(HaveLen(1))
		Expect(c.reboots()).To(Equal(onceEach(patched)))
	})

	It("reboots for a newer kernel and for a host command's exit code, and keeps the story on the record", Label("slow"), func() {
		c := newCluster(withWorkers(3))
		behind, asking, current := c.w[0], c.w[1], c.w[2]
		c.Node(behind).InstallKernel(patchedKernel)
		c.Node(current).InstallKernel("6.1.0-9-amd64")
		c.installCommand(asking, needsRestarting, simnode.Command{ExitCode: 1, UntilReboot: true})

		c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{NewerKernel: new(true), SettleSeconds: new(int32(0))}}, behind, current)
		c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{Command: askingTheHost()}}, asking)

		c.awaitRebooted(behind, asking)
		c.awaitUpToDate(c.w...)
		Expect(c.recordOf(asking).Spec.Reason).To(say(needsRestarting + " exited with 1"))
		Expect(c.Events(simnode.Executed)).To(HaveEach(And(HaveField("Node", asking), HaveField("Args", Equal(askingTheHost().Args)))))

		record := c.recordOf(behind)
		status := record.Status
		Expect(record.Spec.Reason).To(say(patchedKernel, simnode.DefaultKernel))
		Expect(record.Spec.RequestedBy).To(HavePrefix("system:serviceaccount:" + theLab.Manager.Namespace + ":"))
		Expect(status).To(And(HaveField("Trigger", rebootv1.TriggerDetection), HaveField("Method", "Signal"), HaveField("Simulated", false),
			HaveField("KernelBefore", simnode.DefaultKernel), HaveField("KernelAfter", patchedKernel)))
		before := record.CreationTimestamp.Time
		for i, step := range []*metav1.Time{status.StartedAt, status.DrainingAt, status.IssuedAt, status.BootedAt, status.VerifiedAt, status.FinishedAt} {
			Expect(step).To(HaveValue(HaveField("Time", BeTemporally(">=", before))), "step %d", i+1)
			before = step.Time
		}
	})

	It("keeps to --probes-per-minute, and passes over no node", Label("slow"), func() {
		const burst, pause = 10, 5 * time.Second
		restartManager(fmt.Sprintf("--probes-per-minute=%d", time.Minute/pause))
		c := newCluster(withWorkers(4))
		began := time.Now()

		c.addPolicy(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{IntervalSeconds: new(int32(1))}})

		Eventually(func() int { return len(c.Events(simnode.Probed)) }).Should(BeNumerically(">=", burst+2))
		// A slow machine only makes them later.
		for i, probe := range c.Events(simnode.Probed)[burst:] {
			Expect(probe.Time).To(BeTemporally(">=", began.Add(time.Duration(i+1)*pause)))
		}
		c.awaitUpToDate(c.w...)
	})

	It("only shows what it finds under DetectOnly, in conditions and metrics", func() {
		c := newCluster(withWorkers(5))
		patched, current, broken, silent := c.w[0], c.w[1], c.w[2], c.w[3]
		c.Node(patched).WriteOldFile(simnode.Sentinel, "", time.Hour)
		c.Node(broken).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.FailStart })
		c.Node(silent).Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Hold })
		metrics := scrapeMetrics()
		series := func(name, label string, value int64) string {
			return fmt.Sprintf("capi_reboot_%s{cluster=%q,namespace=%q%s} %g", name, c.Name, c.Namespace, label, float64(value))
		}

		policy := c.policyFor(rebootv1.RebootPolicySpec{Detection: &rebootv1.Detection{Mode: rebootv1.DetectOnly}}, patched, current, broken, silent)

		Eventually(c.live(c.machine(patched))).Should(needReboot("DetectOnly", simnode.Sentinel))
		Eventually(c.live(c.machine(silent))).Should(haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionUnknown, rebootv1.ProbeStaleReason))
		Eventually(c.live(c.deployment(md))).Should(needReboot("1 of 5"))
		lines := []string{series("oldest_need_timestamp_seconds", "", stored.DetectionOf(c.machine(patched)).NeededSince.Unix())}
		for _, state := range []string{"reboot_required", "up_to_date", "probe_failed", "probe_stale", "unchecked"} {
			lines = append(lines, series("machines", fmt.Sprintf(",state=%q", state), 1))
		}
		for _, result := range []string{"yes", "no", "unknown"} {
			lines = append(lines, series("probes_total", fmt.Sprintf(",result=%q", result), 1))
		}
		Eventually(metrics).Should(ContainElements(lines))
		Consistently(c.records).Should(BeEmpty())

		By("deleting the policy while a probe waits to run")
		Expect(c.pods(rebootv1.HostNamespace)).To(ConsistOf(HaveField("Spec.NodeName", silent)))
		c.delete(policy)
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(BeEmpty())
		Eventually(metrics).Should(And(ContainElement(series("machines", `,state="unchecked"`, 5)), Not(ContainElement(lines[0]))))
	})
})

func askingTheHost() *rebootv1.DetectionCommand {
	return &rebootv1.DetectionCommand{Args: []string{needsRestarting, "-r"}, NeededExitCodes: []int32{1}}
}

// installCommand makes this the one program of the Machine's host, beside the built-in ones.
func (c *cluster) installCommand(machine, program string, command simnode.Command) {
	c.Node(machine).Configure(func(b *simnode.Behavior) { b.Commands = map[string]simnode.Command{program: command} })
}

// probes counts those that have run on each simulated node.
func (c *cluster) probes() map[string]int { return countByNode(c.Events(simnode.Probed)) }

// editDetection changes what the manager has noted on a Machine, which is how specs let hours pass.
func (c *cluster) editDetection(name string, change func(*stored.Detection)) {
	GinkgoHelper()
	machine := c.machine(name)
	Eventually(c.live(machine)).ShouldNot(lackAnnotationKey(rebootv1.DetectionAnnotation))
	c.edit(machine, func() {
		detection := stored.DetectionOf(machine)
		change(&detection)
		detection.WriteTo(machine)
	})
}

func (c *cluster) backdateProbe(machine string, by time.Duration) {
	GinkgoHelper()
	c.editDetection(machine, func(d *stored.Detection) { d.Probe.At = d.Probe.At.Add(-by) })
}

func (c *cluster) awaitUpToDate(machines ...string) {
	GinkgoHelper()
	for _, name := range machines {
		Eventually(c.live(c.machine(name))).Should(beUpToDate(), name)
	}
}

// beUpToDate and needReboot match a Machine or a MachineDeployment.
func beUpToDate() types.GomegaMatcher {
	return haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionTrue, rebootv1.UpToDateReason)
}

func needReboot(phrases ...string) types.GomegaMatcher {
	return haveCondition(rebootv1.BootUpToDateCondition, metav1.ConditionFalse, rebootv1.RebootRequiredReason, phrases...)
}

// scrapeMetrics returns a function that gives the lines of the add-on's own metrics.
func scrapeMetrics() func() []string {
	GinkgoHelper()
	token := tokenOf("fleet-scraper", rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}})
	return metricsAt(theLab.Manager.DiagnosticsAddress, token)
}

// metricsAt is scrapeMetrics for any manager and token.
func metricsAt(address, token string) func() []string {
	return func() []string {
		return regexp.MustCompile(`(?m)^capi_reboot_.*`).FindAllString(fetch("https://"+address+"/metrics", token).Body, -1)
	}
}
