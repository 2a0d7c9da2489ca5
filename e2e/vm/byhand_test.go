package vm_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

var image = rebootv1.HostPod{Image: scratch.DefaultTag}

func rebootPodSpecs(w *world) {
	BeforeAll(func(ctx SpecContext) {
		Expect(hostpod.Check(ctx, w.cluster.Workload.Client, hostpod.Request{Name: "check", Options: image})).To(Succeed())
	})

	It("is not rebooted by a pod that is late or lacks a privilege", func(ctx SpecContext) {
		late, apart, confined := w.rebootPod(hostpod.Request{}), w.rebootPod(hostpod.Request{}), w.rebootPod(hostpod.Request{})
		late.Spec.Containers[0].Args = helper.RebootArgs(w.lastBoot(), began)
		apart.Spec.HostPID = false
		// This shows that the guest enforces AppArmor, so that the product's pod got past it.
		confined.Spec.Containers[0].SecurityContext.AppArmorProfile = nil

		w.runPods(ctx, late, apart, confined)
		Expect(wordOf(late)).To(report(helper.Expired, "has passed"))
		Expect(wordOf(apart)).To(report(helper.Failed, "lacks hostPID"))
		Expect(wordOf(confined)).To(report(helper.Failed, "permission denied"))
	})

	It("is not rebooted through logind while root blocks the shutdown", func(ctx SpecContext) {
		DeferCleanup(w.inhibit(ctx, "block"))
		Expect(w.runHelper(ctx, w.rebootPod(hostpod.Request{Method: rebootv1.MethodLogind}))).To(report(helper.Busy, "inhibitor of backup"))
	})

	It("loses its sentinel to a simulated reboot", func(ctx SpecContext) {
		w.sh(ctx, "touch /run/simulated /run/simulated.pkgs")
		pod := w.rebootPod(hostpod.Request{Method: rebootv1.MethodSimulate, Sentinels: []string{"/var/run/simulated"}})
		Expect(w.runHelper(ctx, pod)).To(report(helper.Simulated, w.lastBoot()))
		Expect(w.sh(ctx, "ls /run")).NotTo(ContainSubstring("simulated"))
	})
}

func probePodSpecs(w *world) {
	It("is probed by a user who is not root, and by a command on the host", func(ctx SpecContext) {
		w.sh(ctx, "mkdir -m 700 /run/private; touch /run/private/flag")
		private := probePod(helper.Checks{Sentinels: []string{"/run/private/flag"}})
		command := probePod(helper.Checks{NeededExitCodes: []int32{7}, Command: []string{
			"sh", "-c", `printf '%s|' "$(id -u)" "$(uname -n)" "$@" >/run/private/seen; exit 7`, "sh", "$(HOSTNAME)", "$$", "--timeout=1s", "",
		}})

		w.runPods(ctx, private, command)
		Expect(reportOf(private)).To(answer(helper.Unknown, "cannot look for /run/private/flag: permission denied"))
		Expect(reportOf(command)).To(And(answer(helper.Yes, "sh exited with 7"),
			HaveField("BootID", w.lastBoot()), HaveField("UptimeSeconds", BeNumerically(">", 0)), HaveField("Busy", "")))
		Expect(w.sh(ctx, "cat /run/private/seen")).To(Equal("0|" + nodeName + "|$(HOSTNAME)|$$|--timeout=1s||"))
	})

	It("shows both kinds of pod that dpkg holds its lock", func(ctx SpecContext) {
		DeferCleanup(w.keepRunning(ctx, "sleep infinity | dpkg --set-selections", "lslocks", "/var/lib/dpkg/lock"))
		probe, reboot := probePod(helper.Checks{NewerKernel: true}), w.rebootPod(hostpod.Request{})

		w.runPods(ctx, probe, reboot)
		Expect(reportOf(probe)).To(And(answer(helper.No, "no installed kernel is newer than "+w.sh(ctx, "uname -r")), HaveField("Busy", "dpkg")))
		Expect(wordOf(reboot)).To(report(helper.Busy, "dpkg is at work"))
	})
}

// rebootPod completes a request to end the present boot.
func (w *world) rebootPod(r hostpod.Request) *corev1.Pod {
	r.NodeName, r.BootID, r.Deadline, r.Options = nodeName, w.lastBoot(), time.Now().Add(time.Hour), image
	return hostpod.Pod(r)
}

func probePod(checks helper.Checks) *corev1.Pod {
	return hostpod.ProbePod(hostpod.ProbeRequest{NodeName: nodeName, Checks: checks, Timeout: patience, Options: image})
}

// runPods runs pods, fills in how they ended, and deletes them. Under emulation, one at a time is quickest.
func (w *world) runPods(ctx context.Context, pods ...*corev1.Pod) {
	GinkgoHelper()
	workload := w.cluster.Workload.Client
	for _, pod := range pods {
		// Without our labels, the manager does not take it for a pod that it left behind.
		pod.GenerateName, pod.Labels = "by-hand-", nil
		Expect(workload.Create(ctx, pod)).To(Succeed())
		w.eventually(ctx, func(g Gomega) {
			g.Expect(workload.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
			g.Expect(pod.Status.ContainerStatuses).To(ConsistOf(HaveField("State.Terminated", Not(BeNil()))))
		})
		Expect(hostpod.Delete(ctx, workload, pod)).To(Succeed())
		say("The helper reports %s", pod.Status.ContainerStatuses[0].State.Terminated.Message)
	}
}

func (w *world) runHelper(ctx context.Context, pod *corev1.Pod) helper.Result {
	GinkgoHelper()
	w.runPods(ctx, pod)
	return wordOf(pod)
}

func wordOf(pod *corev1.Pod) helper.Result {
	GinkgoHelper()
	word, spoke := hostpod.Word(pod)
	Expect(spoke).To(BeTrue(), "the helper has not reported. %s", hostpod.Trouble(pod))
	return word
}

func reportOf(pod *corev1.Pod) helper.Report {
	GinkgoHelper()
	found, reported := hostpod.ProbeReport(pod)
	Expect(reported).To(BeTrue(), "the probe has not reported. %s", hostpod.ProbeTrouble(pod))
	return found
}

func report(outcome helper.Outcome, message string) OmegaMatcher {
	return And(HaveField("Outcome", outcome), HaveField("Message", ContainSubstring(message)))
}

func answer(need helper.Answer, message string) OmegaMatcher {
	return And(HaveField("Need", need), HaveField("Message", message))
}
