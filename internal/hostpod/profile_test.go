package hostpod_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func profileRequest(job hostspec.Job, id string) hostpod.ProfileRequest {
	r := hostpod.ProfileRequest{
		Name: "profile-1", NodeName: "w1", Job: stored.ProfileJob{Machine: "m1", Job: job, ID: id},
		Options: rebootv1.HostPod{Image: "example.org/reboot:v1"},
	}
	if job == hostspec.Apply {
		r.Order = &hostspec.Order{ID: id, Fetch: []string{"/bin/$(A)", "/bin/b"}, Bundle: hostspec.Bundle{Files: []hostspec.File{
			{Path: "/bin/$(A)", Image: &hostspec.ImageFile{Reference: "example.org/tools", Path: "/a"}},
			{Path: "/bin/b", Image: &hostspec.ImageFile{Reference: "example.org/tools", Path: "/b"}},
			{Path: "/bin/c", Image: &hostspec.ImageFile{Reference: "example.org/unchanged", Path: "/c"}},
			{Path: "/etc/token", Content: []byte("s3cret")},
		}}}
	}
	return r
}

var _ = Describe("A profile's pod", func() {
	It("runs only the helper, unprivileged, in the images that it needs", func() {
		pod := hostpod.ProfilePod(profileRequest(hostspec.Apply, "u1"))
		Expect(json.Marshal(pod)).NotTo(Or(ContainSubstring("s3cret"), ContainSubstring("czNjcmV0")))
		Expect(pod.Spec.InitContainers).To(HaveLen(2))
		Expect(pod.Spec.InitContainers).To(HaveEach(And(
			HaveField("SecurityContext.Privileged", HaveValue(BeFalse())), HaveField("SecurityContext.RunAsNonRoot", HaveValue(BeTrue())),
			HaveField("VolumeMounts", HaveEach(HaveField("Name", BeElementOf("helper", "files")))),
		)))
		Expect(pod.Spec.InitContainers[1]).To(And(HaveField("Image", "example.org/tools"), HaveField("Command", ConsistOf(layout.SharedHelper)),
			HaveField("Args", HaveExactElements("profile", "fetch", "/bin/$$(A)", "/a", "/bin/b", "/b"))))
		Expect(pod.Spec.Containers[0].Args).To(HaveExactElements("profile", "apply", "--id=u1", "--report-bytes=4096"))
		Expect(pod.Spec.HostNetwork).To(BeTrue())
	})

	It("may only read when it looks for drift", func() {
		pod := hostpod.ProfilePod(profileRequest(hostspec.Probe, ""))
		Expect(pod.Labels).To(HaveKeyWithValue(rebootv1.HostPodLabel, rebootv1.HostPodDrift))
		Expect(pod.Spec).To(And(HaveField("HostPID", false), HaveField("HostNetwork", false), HaveField("PriorityClassName", "")))
		Expect(pod.Spec.Containers[0].SecurityContext.Privileged).To(HaveValue(BeFalse()))
		Expect(pod.Spec.Containers[0].VolumeMounts).To(ConsistOf(HaveField("ReadOnly", true)))
	})

	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	}
	ended := func(code int32, reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}}
	}
	states := func(fetch, helper corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{
			InitContainerStatuses: []corev1.ContainerStatus{{Name: "fetch-0", State: fetch}},
			ContainerStatuses:     []corev1.ContainerStatus{{Name: "host-helper", State: helper}},
		}
	}
	done, initializing := ended(0, "Completed", ""), waiting("PodInitializing")
	lost := states(waiting("ImagePullBackOff"), initializing)
	lost.ContainerStatuses[0].LastTerminationState = ended(255, "Unknown", "")
	evicted := states(done, ended(137, "ContainerStatusUnknown", ""))
	evicted.Phase, evicted.Reason = corev1.PodFailed, "Evicted"

	DescribeTable("shows its trouble", func(status corev1.PodStatus, text string, neverRan bool) {
		pod := hostpod.ProfilePod(profileRequest(hostspec.Apply, "u1"))
		pod.Status = status
		gotText, gotNeverRan := hostpod.ProfileTrouble(pod)
		Expect(gotText).To(Equal(text))
		Expect(gotNeverRan).To(Equal(neverRan))
	},
		Entry("none while it starts", states(initializing, initializing), "", false),
		Entry("none with a report", states(done, ended(1, "Error", `{"profileOutcome":"Unknown"}`)), "", false),
		Entry("a pull", states(waiting("ErrImagePull"), initializing),
			"the node cannot pull the image example.org/tools; check the image and imagePullSecrets", true),
		Entry("a missing file", states(ended(1, "Error", `{"profileOutcome":"Refused","message":"cannot copy /a"}`), initializing),
			"cannot copy /a, in the image example.org/tools", true),
		Entry("a rejection", corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}, "the kubelet rejected or ended the profile pod: OutOfpods", true),
		Entry("an old helper", states(done, ended(1, "Error", `{"outcome":"Failed"}`)),
			"the helper in the image example.org/reboot:v1 knows no profiles; use the manager's version", true),
		Entry("an eviction, which proves nothing", evicted, "the helper ended with exit code 137 and no report: ContainerStatusUnknown", false),
		Entry("no proof once the helper has run", lost, "", false),
	)

	It("is created with its Secret, and deleted with it", func(ctx SpecContext) {
		c, err := client.New(startStrictServer(ctx).Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		secrets := func() []corev1.Secret {
			var list corev1.SecretList
			Expect(c.List(ctx, &list, client.InNamespace(rebootv1.HostNamespace))).To(Succeed())
			return list.Items
		}
		remove := func() {
			pod, err := hostpod.Get(ctx, c, "profile-1")
			Expect(err).NotTo(HaveOccurred())
			Expect(hostpod.DeleteProfile(ctx, c, pod)).To(Succeed())
			Expect(hostpod.Get(ctx, c, "profile-1")).To(BeNil())
			Expect(secrets()).To(BeEmpty())
		}
		r := profileRequest(hostspec.Apply, "u1")
		// The admission plugins learn of the new ServiceAccount in their own time.
		Eventually(func() error { return hostpod.CreateProfile(ctx, c, profileRequest(hostspec.Probe, "")) }).Should(Succeed())
		Expect(hostpod.CreateProfile(ctx, c, r)).To(Succeed())
		Expect(secrets()).To(BeEmpty(), "the pod is another job's")
		remove()

		By("making up for a crash between the two")
		pod := hostpod.ProfilePod(r)
		Expect(c.Create(ctx, pod)).To(Succeed())
		Expect(hostpod.CreateProfile(ctx, c, r)).To(Succeed())
		Expect(secrets()).To(ConsistOf(And(HaveField("OwnerReferences", ConsistOf(HaveField("UID", pod.UID))),
			HaveField("Name", pod.Spec.Volumes[1].Secret.SecretName), HaveField("Data", HaveKeyWithValue("order.json", ContainSubstring("czNjcmV0"))))))

		By("taking a refusal for proof only if the pod is not there")
		refused := r
		refused.Options.PriorityClassName = "none"
		Expect(hostpod.CreateProfile(ctx, c, refused)).To(Succeed())
		remove()
		Expect(hostpod.CreateProfile(ctx, c, refused)).To(MatchError(hostpod.ErrRefused))
		r.Order.Bundle.Files[3].Content = make([]byte, 1<<20)
		Expect(hostpod.CreateProfile(ctx, c, r)).To(And(MatchError(hostpod.ErrRefused), MatchError(ContainSubstring("422 Invalid for an order of"))))
		remove()
	})
})
