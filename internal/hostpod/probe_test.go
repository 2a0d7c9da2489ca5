package hostpod_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

func probeRequest(name string, command ...string) hostpod.ProbeRequest {
	return hostpod.ProbeRequest{
		Name: name, NodeName: "w1", Timeout: 2 * time.Minute,
		Checks: helper.Checks{Sentinels: []string{"/run/reboot-needed"}, Command: command, NeededExitCodes: []int32{1}},
		Options: rebootv1.HostPod{
			Image: "example.org/reboot:v1", PriorityClassName: "high",
			Resources: &corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}},
		},
	}
}

var _ = Describe("ProbePod", func() {
	It("can only read the host, and displaces nothing", func() {
		pod := hostpod.ProbePod(probeRequest("p"))
		Expect(pod.Labels).To(Equal(map[string]string{rebootv1.HostPodLabel: "probe", "cluster.x-k8s.io/drain": "skip"}))
		Expect(accessOf(pod)).To(Equal(access{mount: "/ read-only"}))
		Expect(pod.Spec).To(And(HaveField("PriorityClassName", ""), HaveField("AutomountServiceAccountToken", HaveValue(BeFalse()))))
		Expect(pod.Spec.Containers[0].Resources.Requests).To(And(HaveLen(2), HaveEach(Satisfy(func(q resource.Quantity) bool { return q.IsZero() }))))
	})

	It("is privileged for a command, which has time to report and no memory limit", func() {
		pod := hostpod.ProbePod(probeRequest("p", "needs-restarting", "-r"))
		Expect(accessOf(pod)).To(Equal(access{hostPID: true, root: true, privileged: true, mount: "/ read-only"}))
		Expect(pod.Spec.Containers[0].Resources.Limits).To(BeEmpty())
		Expect(pod.Spec.Containers[0].Args).To(Equal([]string{
			"probe", "--sentinel=/run/reboot-needed", "--needed-exit-code=1", "--timeout=1m30s", "--", "needs-restarting", "-r",
		}))
	})
})

var _ = Describe("A probe pod's status", func() {
	It("gives the report, which is no trouble and no word on a reboot", func() {
		report := helper.Report{BootID: "boot-1", Need: helper.Yes, Message: "why", Busy: "dpkg", UptimeSeconds: 5, Stamp: "x", AgeSeconds: -1}
		pod := ended(0, "Completed", report.Encode())
		found, reported := hostpod.ProbeReport(pod)
		Expect(reported).To(BeTrue())
		Expect(found).To(Equal(report))
		Expect(hostpod.ProbeTrouble(pod)).To(BeEmpty())
		_, spoke := hostpod.Word(pod)
		Expect(spoke).To(BeFalse())
	})

	DescribeTable("without a report",
		func(pod *corev1.Pod, trouble string) {
			_, reported := hostpod.ProbeReport(pod)
			Expect(reported).To(BeFalse())
			Expect(hostpod.ProbeTrouble(pod)).To(Equal(trouble))
		},
		Entry("no pod", (*corev1.Pod)(nil), ""),
		Entry("being created", waiting("ContainerCreating", ""), ""),
		Entry("not pulled", waiting("ErrImagePull", "dial tcp"), "the node cannot pull the image example.org/reboot:v1; check the image and imagePullSecrets"),
		Entry("not created", waiting("CreateContainerError", "container 4f2a"), "the probe pod cannot start: CreateContainerError: see the pod's events"),
		Entry("rejected", failed("OutOfpods", "used: 111"), "the kubelet rejected or ended the probe pod: OutOfpods"),
		Entry("lost in a reboot", ended(255, "Unknown", ""), "the probe ended with exit code 255 and no report: Unknown"),
		Entry("silent", ended(0, "Completed", `{"need":"Maybe"}`), "the probe ended with exit code 0 and no report: Completed"),
		Entry("from an old image", ended(1, "Error", helper.Result{Outcome: helper.Failed}.Encode()),
			"the helper in the image example.org/reboot:v1 cannot probe; use the manager's version"),
	)
})
