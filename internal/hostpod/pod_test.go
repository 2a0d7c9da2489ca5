package hostpod_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

// access is what a pod may do to its host.
type access struct {
	hostPID, root, privileged bool
	capabilities              []corev1.Capability
	mount                     string
}

func accessOf(pod *corev1.Pod) access {
	GinkgoHelper()
	container := pod.Spec.Containers[0]
	security := container.SecurityContext
	a := access{hostPID: pod.Spec.HostPID, root: *security.RunAsUser == 0, privileged: *security.Privileged}
	if !a.privileged {
		Expect(security.Capabilities.Drop).To(HaveExactElements(BeEquivalentTo("ALL")))
		a.capabilities = security.Capabilities.Add
	}
	for i, volume := range pod.Spec.Volumes {
		Expect(*volume.HostPath.Type).To(Equal(corev1.HostPathDirectory))
		if a.mount += volume.HostPath.Path; container.VolumeMounts[i].ReadOnly {
			a.mount += " read-only"
		}
	}
	return a
}

func requestBy(method rebootv1.MethodType) hostpod.Request {
	r := request(strings.ToLower(string(method)))
	r.Method, r.Command, r.Sentinels = method, []string{"-x", "$(HOME)", "$$"}, []string{"/run/reboot-needed"}
	return r
}

var _ = Describe("Pod", func() {
	It("runs the helper once on the node, out of the drain's way", func() {
		pod := hostpod.Pod(request("p"))
		Expect(pod.Labels).To(Equal(map[string]string{rebootv1.HostPodLabel: "reboot", "cluster.x-k8s.io/drain": "skip"}))
		Expect(pod.Spec.NodeName).To(Equal("w1"))
		Expect(pod.Spec.RestartPolicy).To(Equal(corev1.RestartPolicyNever))
		Expect(pod.Spec.Containers).To(ConsistOf(And(
			HaveField("Command", []string{"/host-helper"}),
			HaveField("Args", []string{"reboot", "--boot-id=boot-1", "--deadline=2027-03-01T04:00:00Z"}),
		)))
	})

	It("may signal PID 1 and do nothing else to the host", func() {
		spec := hostpod.Pod(request("p")).Spec
		Expect(spec).To(And(HaveField("HostPID", true), HaveField("HostNetwork", false), HaveField("HostIPC", false)))
		Expect(spec.Containers[0].SecurityContext).To(And(
			HaveField("RunAsUser", HaveValue(BeZero())),
			HaveField("Capabilities.Drop", HaveExactElements(BeEquivalentTo("ALL"))),
			HaveField("Capabilities.Add", HaveExactElements(BeEquivalentTo("KILL"))),
			HaveField("Privileged", HaveValue(BeFalse())),
			HaveField("AllowPrivilegeEscalation", HaveValue(BeFalse())),
			HaveField("ReadOnlyRootFilesystem", HaveValue(BeTrue())),
			HaveField("SeccompProfile.Type", corev1.SeccompProfileTypeRuntimeDefault),
			HaveField("AppArmorProfile.Type", corev1.AppArmorProfileTypeUnconfined),
			HaveField("SELinuxOptions.Type", "spc_t"),
		))
	})

	DescribeTable("has what its method needs",
		func(method rebootv1.MethodType, want access, args ...string) {
			pod := hostpod.Pod(requestBy(method))
			Expect(accessOf(pod)).To(Equal(want))
			Expect(pod.Spec.Containers[0].Args[3:]).To(HaveExactElements(args))
		},
		Entry(nil, rebootv1.MethodSignal, access{hostPID: true, root: true, capabilities: []corev1.Capability{"KILL"}}),
		Entry(nil, rebootv1.MethodKexec, access{hostPID: true, root: true, capabilities: []corev1.Capability{"KILL"}}, "--method=Kexec"),
		Entry(nil, rebootv1.MethodLogind, access{hostPID: true, root: true, mount: "/run read-only"}, "--method=Logind"),
		Entry(nil, rebootv1.MethodCommand, access{hostPID: true, root: true, privileged: true}, "--method=Command", "--", "-x", "$$(HOME)", "$$$$"),
		Entry(nil, rebootv1.MethodSimulate, access{root: true, mount: "/"}, "--method=Simulate", "--sentinel=/run/reboot-needed"),
		Entry(nil, rebootv1.MethodExternal, access{}, "--method=External"),
	)

	It("takes the user's settings, and shares no memory with them", func() {
		r := request("p")
		r.Annotations = map[string]string{"record": "a"}
		r.Options.PriorityClassName = "high"
		r.Options.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
		r.Options.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}
		pod := hostpod.Pod(r)
		clear(r.Annotations)
		clear(r.Options.ImagePullSecrets)
		clear(r.Options.Resources.Limits)

		Expect(pod.Annotations).To(HaveKeyWithValue("record", "a"))
		Expect(pod.Spec.PriorityClassName).To(Equal("high"))
		Expect(pod.Spec.ImagePullSecrets).To(ConsistOf(HaveField("Name", "pull")))
		Expect(pod.Spec.Containers[0].Image).To(Equal("example.org/reboot:v1"))
		Expect(pod.Spec.Containers[0].Resources).To(Equal(corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}))
	})
})

// podIn gives a pod whose helper is in a state, beside a sidecar that has failed.
func podIn(state corev1.ContainerState) *corev1.Pod {
	pod := hostpod.Pod(request("p"))
	sidecar := corev1.ContainerStateTerminated{ExitCode: 1, Message: helper.Result{Outcome: helper.Failed}.Encode()}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "a-sidecar", State: corev1.ContainerState{Terminated: &sidecar}},
		{Name: pod.Spec.Containers[0].Name, State: state},
	}
	return pod
}

func waiting(reason, message string) *corev1.Pod {
	return podIn(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
}

func ended(code int32, reason, message string) *corev1.Pod {
	return podIn(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}})
}

func failed(reason, message string) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: message}}
}

var _ = Describe("A pod's status", func() {
	It("gives the helper's word, which is no trouble", func() {
		result := helper.Result{Outcome: helper.Expired, Message: "late"}
		pod := ended(1, "Error", result.Encode())
		word, spoke := hostpod.Word(pod)
		Expect(spoke).To(BeTrue())
		Expect(word).To(Equal(result))
		Expect(hostpod.Trouble(pod)).To(BeEmpty())
	})

	const cannotPull = "the node cannot pull the image example.org/reboot:v1; check the image and imagePullSecrets"

	DescribeTable("without the helper's word",
		func(pod *corev1.Pod, trouble string) {
			_, spoke := hostpod.Word(pod)
			Expect(spoke).To(BeFalse())
			Expect(hostpod.Trouble(pod)).To(Equal(trouble))
		},
		Entry("no pod", (*corev1.Pod)(nil), ""),
		Entry("not yet seen by the kubelet", &corev1.Pod{}, ""),
		Entry("being created", waiting("ContainerCreating", ""), ""),
		Entry("lost in the reboot", ended(255, "Unknown", ""), ""),
		Entry("ended by the shutdown", ended(143, "Error", ""), ""),
		Entry("ended by the kubelet for the shutdown", failed("Terminated", "imminent node shutdown"), ""),
		Entry("a pull that failed", waiting("ErrImagePull", "dial tcp 192.0.2.1:443"), cannotPull),
		Entry("the pause between pulls", waiting("ImagePullBackOff", "Back-off pulling image"), cannotPull),
		Entry("a bad image name", waiting("InvalidImageName", "must be\nlowercase"), "the reboot pod cannot start: InvalidImageName: must be lowercase"),
		Entry("rejected", failed("OutOfpods", "no room"), "the kubelet rejected the reboot pod: OutOfpods: no room"),
		Entry("out of memory", ended(137, "OOMKilled", ""), "the helper ended with exit code 137 and no report: OOMKilled"),
		Entry("built for another architecture", ended(255, "Error", "exec format error\n"), "the helper ended with exit code 255 and no report: Error: exec format error"),
	)

	It("is cut short where the node says much", func() {
		Expect(len(hostpod.Trouble(ended(128, "StartError", strings.Repeat("é", 4000))))).To(BeNumerically("~", 300, 3))
	})
})
