package lab_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

var _ = Describe("A simulated node", Ordered, ContinueOnFailure, func() {
	var (
		c        *lab.Cluster
		node     *simnode.Node
		workload client.Client
		bootID   string
		signals  int
	)
	request := func() hostpod.Request {
		return hostpod.Request{
			Name: "reboot-" + rand.String(5), NodeName: node.Name, BootID: node.BootID(),
			Deadline: time.Now().Add(time.Hour), Options: rebootv1.HostPod{Image: "example.invalid/reboot"},
		}
	}
	// run creates the product's reboot pod, and returns a function that reads it.
	run := func(ctx context.Context, edit func(*corev1.Pod)) func() (*corev1.Pod, error) {
		GinkgoHelper()
		pod := hostpod.Pod(request())
		if edit != nil {
			edit(pod)
		}
		Expect(workload.Create(ctx, pod)).To(Succeed())
		return func() (*corev1.Pod, error) { return hostpod.Get(ctx, workload, pod.Name) }
	}
	by := func(method rebootv1.MethodType, command ...string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			r := request()
			r.Method, r.Command, r.Sentinels = method, command, []string{simnode.Sentinel}
			pod.Spec = hostpod.Pod(r).Spec
		}
	}
	probe := func(ctx context.Context, checks helper.Checks, edit func(*corev1.PodSpec)) (found helper.Report) {
		GinkgoHelper()
		r := hostpod.ProbeRequest{Name: "probe-" + rand.String(5), NodeName: node.Name, Checks: checks, Options: request().Options}
		if edit == nil {
			Expect(hostpod.CreateProbe(ctx, workload, r)).To(Succeed())
		} else {
			pod := hostpod.ProbePod(r)
			edit(&pod.Spec)
			Expect(workload.Create(ctx, pod)).To(Succeed())
		}
		Eventually(func() (reported bool, err error) {
			pod, err := hostpod.Get(ctx, workload, r.Name)
			found, reported = hostpod.ProbeReport(pod)
			return reported, err
		}).Should(BeTrue())
		return found
	}
	object := func(ctx context.Context) (*corev1.Node, error) {
		found := &corev1.Node{}
		return found, workload.Get(ctx, client.ObjectKey{Name: node.Name}, found)
	}
	patch := func(ctx context.Context, change string, subresources ...string) {
		GinkgoHelper()
		_, err := c.Workload.Clientset.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, []byte(change), metav1.PatchOptions{}, subresources...)
		Expect(err).NotTo(HaveOccurred())
	}
	newSignals := func() []simnode.Event { return node.Events(simnode.Signalled)[signals:] }
	haveCondition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) OmegaMatcher {
		return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", kind), HaveField("Status", status))))
	}
	beInBoot := func(id any) OmegaMatcher { return HaveField("Status.NodeInfo.BootID", id) }
	haveEnded := func(field string, value any) OmegaMatcher {
		return HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Terminated", And(Not(BeNil()), HaveField(field, value)))))
	}
	report := func(outcome helper.Outcome) OmegaMatcher {
		return haveEnded("Message", ContainSubstring(`"`+string(outcome)+`"`))
	}

	BeforeAll(func(ctx SpecContext) {
		c = createCluster(ctx, lab.ClusterSpec{Workers: []lab.Workers{{Name: "md-0", Replicas: 1}}})
		node, workload = c.Nodes()[0], c.Workload.Client
		// The namespace is not there yet.
		Expect(probe(ctx, helper.Checks{NewerKernel: true}, nil)).To(HaveField("Need", helper.No))
		Eventually(func() error { return hostpod.Check(ctx, workload, request()) }).Should(Succeed())
	})

	BeforeEach(func(ctx SpecContext) {
		node.Configure(func(b *simnode.Behavior) { *b = simnode.Behavior{BootTime: time.Millisecond} })
		Eventually(node.Up).Should(BeTrue())
		bootID, signals = node.BootID(), len(node.Events(simnode.Signalled))
		Eventually(object).WithContext(ctx).Should(And(beInBoot(bootID), haveCondition(corev1.NodeReady, corev1.ConditionTrue)))
	})

	It("goes through a reboot as a real one does", func(ctx SpecContext) {
		node.Configure(func(b *simnode.Behavior) { b.ShutdownDelay, b.BootTime, b.ReadyDelay = time.Hour, time.Hour, time.Hour })
		var upInHook atomic.Bool
		c.OnSignal(func(simnode.Event) { upInHook.Store(node.Up()) })
		pod := run(ctx, nil)
		Eventually(newSignals).Should(ConsistOf(And(HaveField("Signal", 39), HaveField("BootID", bootID))))
		Eventually(upInHook.Load).Should(BeTrue())
		Consistently(pod).Should(HaveField("Status.Phase", corev1.PodPending))
		Expect(node.Up()).To(BeTrue())

		node.Configure(func(b *simnode.Behavior) { b.ShutdownDelay = 0 })
		Eventually(node.Up).Should(BeFalse())
		Expect(object(ctx)).To(And(beInBoot(bootID), haveCondition(corev1.NodeReady, corev1.ConditionTrue)))

		node.Configure(func(b *simnode.Behavior) { b.BootTime = 0 })
		Eventually(object).WithContext(ctx).Should(And(beInBoot(Not(Equal(bootID))), haveCondition(corev1.NodeReady, corev1.ConditionFalse)))
		Eventually(pod).Should(And(HaveField("Status.Phase", corev1.PodFailed), haveEnded("ExitCode", int32(255))))
		Expect(newSignals()).To(HaveLen(1))
	})

	DescribeTable("is not signalled by a pod",
		func(ctx SpecContext, edit func(*corev1.PodSpec), outcome OmegaMatcher) {
			Eventually(run(ctx, func(pod *corev1.Pod) { edit(&pod.Spec) })).Should(outcome)
			Expect(newSignals()).To(BeEmpty())
			Expect(node.BootID()).To(Equal(bootID))
		},
		Entry("without hostPID", func(s *corev1.PodSpec) { s.HostPID = false }, report(helper.NotSystemd)),
		Entry("that is not root", func(s *corev1.PodSpec) { s.Containers[0].SecurityContext.RunAsUser = nil }, report(helper.Failed)),
		Entry("without KILL", func(s *corev1.PodSpec) { s.Containers[0].SecurityContext.Capabilities.Add = nil }, report(helper.Failed)),
		Entry("with a wrong path", func(s *corev1.PodSpec) { s.Containers[0].Command = []string{"/reboot"} }, haveEnded("Reason", "StartError")),
		Entry("for another boot", func(s *corev1.PodSpec) {
			s.Containers[0].Args = helper.RebootArgs("other", time.Now().Add(time.Hour))
		}, report(helper.OtherBoot)),
	)

	DescribeTable("stays in its boot",
		func(ctx SpecContext, behavior simnode.Behavior, outcome OmegaMatcher) {
			node.Configure(func(b *simnode.Behavior) { *b = behavior })
			Eventually(run(ctx, nil)).Should(outcome)
			Expect(node.Up()).To(BeTrue())
			Expect(node.BootID()).To(Equal(bootID))
		},
		Entry("with another PID 1", simnode.Behavior{InitName: "openrc"}, report(helper.NotSystemd)),
		Entry("with a clock past the deadline", simnode.Behavior{ClockOffset: 2 * time.Hour}, report(helper.Expired)),
		Entry("if it ignores the signal", simnode.Behavior{IgnoreSignal: true}, report(helper.Signalled)),
		Entry("if the helper cannot start", simnode.Behavior{HelperPods: simnode.FailStart}, haveEnded("Reason", "StartError")),
		Entry("on Windows", simnode.Behavior{Windows: true}, HaveField("Status.Reason", "PodOSNotSupported")),
	)

	DescribeTable("is rebooted by the method",
		func(ctx SpecContext, method rebootv1.MethodType, command ...string) {
			run(ctx, by(method, command...))
			Eventually(node.BootID).ShouldNot(Equal(bootID))
			Expect(newSignals()).To(ConsistOf(HaveField("Method", string(method))))
			if len(command) > 0 {
				Expect(node.Events(simnode.Executed)).To(ContainElement(HaveField("Args", command)))
			}
		},
		Entry(nil, rebootv1.MethodKexec),
		Entry(nil, rebootv1.MethodLogind),
		Entry(nil, rebootv1.MethodCommand, "systemctl", "reboot", "--message=$(HOSTNAME) $$"),
	)

	DescribeTable("is told nothing",
		func(ctx SpecContext, behavior simnode.Behavior, method rebootv1.MethodType, edit func(*corev1.Container), outcome helper.Outcome) {
			node.Configure(func(b *simnode.Behavior) { *b = behavior })
			node.WriteFile(simnode.Sentinel, "")
			DeferCleanup(node.RemoveFile, simnode.Sentinel)
			Eventually(run(ctx, func(pod *corev1.Pod) {
				if by(method, "reboot")(pod); edit != nil {
					edit(&pod.Spec.Containers[0])
				}
			})).Should(report(outcome))
			Expect(newSignals()).To(BeEmpty())
			Expect(node.HasFile(simnode.Sentinel)).To(Equal(outcome != helper.Simulated))
		},
		Entry("while a package manager is at work", simnode.Behavior{PackageManager: "dpkg"}, rebootv1.MethodSignal, nil, helper.Busy),
		Entry("through logind while it is inhibited", simnode.Behavior{Inhibitor: "backup"}, rebootv1.MethodLogind, nil, helper.Busy),
		Entry("through logind without its socket", simnode.Behavior{}, rebootv1.MethodLogind, func(c *corev1.Container) { c.VolumeMounts = nil }, helper.Failed),
		Entry("by a command without privilege", simnode.Behavior{}, rebootv1.MethodCommand, func(c *corev1.Container) { c.SecurityContext.Privileged = nil }, helper.Failed),
		Entry("by a command that fails", simnode.Behavior{Commands: map[string]simnode.Command{"reboot": {ExitCode: 1}}}, rebootv1.MethodCommand, nil, helper.Unconfirmed),
		Entry("by a simulation", simnode.Behavior{Container: simnode.Kind}, rebootv1.MethodSimulate, nil, helper.Simulated),
		Entry("by one that may not write", simnode.Behavior{}, rebootv1.MethodSimulate, func(c *corev1.Container) { c.VolumeMounts[0].ReadOnly = true }, helper.Failed),
	)

	It("shows a probe needs that a boot ends, and one that it does not", func(ctx SpecContext) {
		const newer = "6.1.0-28-amd64"
		checks := helper.Checks{Sentinels: []string{simnode.Sentinel}, NewerKernel: true, Command: []string{"needs-restarting"}, NeededExitCodes: []int32{1}}
		node.Configure(func(b *simnode.Behavior) {
			b.PackageManager, b.Commands = "dnf", map[string]simnode.Command{"needs-restarting": {ExitCode: 1, UntilReboot: true}}
		})
		node.InstallKernel(newer)
		node.WriteFile("/etc/needed", "")
		patch(ctx, `{"metadata":{"annotations":{"`+simnode.RebootRequiredAnnotation+`":"1"}}}`)
		Eventually(node.HasFile).WithArguments("/run/reboot-required").Should(BeTrue())
		Expect(probe(ctx, checks, nil)).To(And(HaveField("BootID", bootID), HaveField("Busy", "dnf"), HaveField("Message",
			simnode.Sentinel+" exists; kernel "+newer+" is installed and "+simnode.DefaultKernel+" is running; needs-restarting exited with 1")))
		Expect(probe(ctx, checks, func(s *corev1.PodSpec) { s.Containers[0].VolumeMounts = nil })).To(HaveField("Need", helper.Unknown))

		node.Reboot()
		Eventually(object).WithContext(ctx).Should(HaveField("Status.NodeInfo.KernelVersion", newer))
		Expect(probe(ctx, checks, nil)).To(HaveField("Need", helper.No))
		Expect(probe(ctx, helper.Checks{Sentinels: []string{"/etc/needed"}}, nil)).To(HaveField("Need", helper.Yes))
		Expect(node.Events(simnode.Probed)).To(HaveLen(5))
		Expect(node.Events(simnode.HelperRan)).NotTo(ContainElement(HaveField("Pod", HavePrefix("probe-"))))
	})

	It("runs a pod that it held back, and again after the boot", func(ctx SpecContext) {
		node.Configure(func(b *simnode.Behavior) { b.HelperPods, b.RerunHelper = simnode.FailPull, true })
		pod := run(ctx, nil)
		Eventually(pod).Should(WithTransform(hostpod.Trouble, ContainSubstring("cannot pull")))
		Expect(newSignals()).To(BeEmpty())

		node.Configure(func(b *simnode.Behavior) { b.HelperPods = simnode.Run })
		Eventually(pod).Should(report(helper.OtherBoot))
		Expect(newSignals()).To(HaveLen(1))
	})

	It("stays down while it is annotated never to boot", func(ctx SpecContext) {
		patch(ctx, `{"metadata":{"annotations":{"`+simnode.BootAnnotation+`":"never"}}}`)
		run(ctx, nil)
		Eventually(object).WithContext(ctx).Should(haveCondition(corev1.NodeReady, corev1.ConditionUnknown))
		Expect(node.Up()).To(BeFalse())

		patch(ctx, `{"metadata":{"annotations":null}}`)
		Eventually(object).WithContext(ctx).Should(And(beInBoot(Not(Equal(bootID))), haveCondition(corev1.NodeReady, corev1.ConditionTrue)))
	})

	It("keeps conditions that others set", func(ctx SpecContext) {
		patch(ctx, `{"status":{"conditions":[{"type":"CephRecovering","status":"True"}]}}`, "status")
		node.Reboot()
		Eventually(object).WithContext(ctx).Should(And(beInBoot(Not(Equal(bootID))), haveCondition("CephRecovering", corev1.ConditionTrue)))
	})

	It("registers again at boot if its Node was deleted", func(ctx SpecContext) {
		node.PowerOff()
		Expect(workload.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}})).To(Succeed())
		node.PowerOn()
		Eventually(object).WithContext(ctx).Should(beInBoot(Not(Equal(bootID))))
	})

	It("is subject to Pod Security admission", func(ctx SpecContext) {
		pod := hostpod.Pod(request())
		pod.Namespace = "default"
		Expect(workload.Create(ctx, pod)).To(MatchError(ContainSubstring(`violates PodSecurity "baseline`)))
	})

	It("reports a boot that the API server was not there for", func(ctx SpecContext) {
		c.StopAPIServer()
		_, err := object(ctx)
		Expect(err).To(HaveOccurred())
		node.Reboot()
		Eventually(node.BootID).ShouldNot(Equal(bootID))
		Expect(c.StartAPIServer(ctx)).To(Succeed())
		Eventually(object).WithContext(ctx).Should(beInBoot(node.BootID()))
	})
})
