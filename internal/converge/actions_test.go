package converge_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const soon = 10 * time.Minute

var _ = Describe("A change", func() {
	var w *world
	var first *host
	BeforeEach(func() {
		w = newWorld(Default, 3)
		first = w.hosts[0]
	})

	DescribeTable("costs no more than its action, and nor does its removal", func(action rebootv1.HostAction, drains, boots int, outcomes []string) {
		w.set("one", action)
		w.pass(soon)
		for _, h := range w.hosts {
			Expect(h.content()).To(Equal("one"))
			Expect(h.says()).To(HavePrefix("UpToDate: The Machine has HostProfile base"))
			Expect([]int{len(h.orders), h.drains, h.boots}).To(Equal([]int{1, drains, boots}))
			Expect(w.outcomes(h)).To(Equal(outcomes))
		}
		w.profile("base").DeletionTimestamp = &metav1.Time{Time: w.now}
		w.pass(soon)
		Expect(w.profiles).To(BeEmpty())
		for _, h := range w.hosts {
			Expect(h.bundle).To(BeZero())
			Expect(h.machine.Annotations).NotTo(HaveKey(rebootv1.HostProfileAnnotation))
			Expect([]int{len(h.orders), h.drains, h.boots}).To(Equal([]int{2, 2 * drains, 2 * boots}))
		}
		w.expectNoTrace()
	},
		Entry("None", rebootv1.HostNone, 0, 0, nil),
		Entry("Restart", rebootv1.HostRestart, 0, 0, []string{"Succeeded/Updated"}),
		Entry("Drain", rebootv1.HostDrain, 1, 0, []string{"Succeeded/Updated"}),
		Entry("Reboot", rebootv1.HostReboot, 1, 1, []string{"Succeeded/Succeeded"}),
	)

	DescribeTable("shares one drain and one boot with a reboot that was asked for later", func(action rebootv1.HostAction) {
		w.now = dawn.Add(-time.Hour)
		w.set("one", action)
		w.pass(time.Minute)
		Expect(first.says()).To(ContainSubstring("Outside the maintenance window"))
		w.requestReboot(first)
		w.pass(time.Hour)
		Expect(first.content()).To(Equal("one"))
		Expect([]int{first.drains, first.boots}).To(Equal([]int{1, 1}))
		Expect(w.outcomes(first)).To(ConsistOf("Succeeded/Updated", "Succeeded/Succeeded"))
	}, Entry("Restart", rebootv1.HostRestart), Entry("Drain", rebootv1.HostDrain), Entry("Reboot", rebootv1.HostReboot))

	It("is not taken along by a reboot that overrides the window", func() {
		w.now = dawn.Add(-2 * time.Hour)
		w.set("one", rebootv1.HostDrain)
		w.requestReboot(first, rebootv1.OverrideWindow)
		w.pass(soon)
		Expect([]int{len(first.orders), first.boots}).To(Equal([]int{0, 1}))
		w.pass(2 * time.Hour)
		Expect([]int{len(first.orders), first.boots}).To(Equal([]int{1, 1}))
	})

	It("in place neither needs a reboot nor answers a request for one", func() {
		w.set("one", rebootv1.HostRestart)
		w.reach(first, stored.UpdateSent)
		Expect(first.says(rebootv1.BootUpToDateCondition)).To(HavePrefix(rebootv1.DetectionOffReason))
		first.machine.Annotations[rebootv1.RequestedAtAnnotation] = dawn.Add(-time.Hour).Format(time.RFC3339)
		w.pass(soon)
		Expect(first.boots).To(Equal(1))
	})

	It("needs only what the items that differ need", func() {
		p := w.set("one", rebootv1.HostReboot)
		w.pass(soon)
		p.Spec.Files = append(p.Spec.Files, rebootv1.HostFile{Path: "/etc/motd", Content: new("hello")})
		w.pass(soon)
		p.Spec.MinimumAction = rebootv1.HostReboot
		w.pass(soon)
		Expect(first.says()).To(HavePrefix(rebootv1.UpToDateReason))
		Expect([]int{len(first.orders), first.drains, first.boots}).To(Equal([]int{2, 1, 1}))
	})

	It("takes back what an edit drops under the minimum that the same edit sets", func() {
		w.set("one", rebootv1.HostNone)
		w.pass(soon)
		w.profile("base").Spec = rebootv1.HostProfileSpec{MinimumAction: rebootv1.HostDrain}
		w.pass(soon)
		Expect([]int{len(first.bundle.Files), first.drains}).To(Equal([]int{0, 1}))
	})

	It("takes a slot for a static pod's file", func() {
		w.profile("base").Spec.Files = []rebootv1.HostFile{{Path: "/etc/kubernetes/manifests/etcd.yaml", Content: new("")}}
		w.pass(soon)
		Expect(w.outcomes(first)).To(ConsistOf("Succeeded/Updated"))
	})

	It("may leave a Node with fewer huge pages", func() {
		first.node.Status.Allocatable = corev1.ResourceList{"hugepages-2Mi": resource.MustParse("1Gi")}
		w.set("one", rebootv1.HostReboot)
		w.reach(first, stored.UpdateStaged)
		first.node.Status.Allocatable = nil
		w.pass(soon)
		Expect(w.outcomes(first)).To(ConsistOf("Succeeded/Succeeded"))
	})

	It("drains before it adds a NoExecute taint, and not to drop one, with no pod for either", func() {
		kubelet := &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": "dense"}, Taints: []apiextensionsv1.JSON{{Raw: []byte(`"gpu:NoExecute"`)}}}
		w.profile("base").Spec.Kubelet = kubelet
		Expect(w.runUntil(soon, func() bool { return len(first.node.Spec.Taints) > 0 })).To(BeTrue())
		Expect(first.occupied).To(BeFalse())
		w.pass(soon)
		w.profile("base").Spec.Kubelet.Taints = nil
		w.pass(soon)
		Expect(first.node.Spec.Taints).To(BeEmpty())
		Expect(first.node.Labels).To(HaveKeyWithValue("tier", "dense"))
		Expect([]int{len(first.orders), first.drains}).To(Equal([]int{0, 1}))
	})

	Context("with the action None", func() {
		It("goes to one Machine first, outside the window too, and then to the rest together", func() {
			w.now = dawn.Add(-time.Hour)
			w.set("one", rebootv1.HostNone).Spec.JitterSeconds = new(int32(0))
			Expect(w.runUntil(soon, func() bool { return first.content() != "" })).To(BeTrue())
			Expect(w.mostAtOnce).To(Equal(1))
			Expect(w.hosts[1].says()).To(HaveSuffix("goes to Machine w0 first"))
			w.pass(time.Second)
			Expect(w.mostAtOnce).To(Equal(2))
		})

		It("is spread over the jitter", func() {
			w.set("one", rebootv1.HostNone).Spec.JitterSeconds = new(int32(3000))
			w.pass(time.Second)
			Expect(w.hosts[1].says()).To(ContainSubstring("It is due at"))
			w.pass(3000 * time.Second)
			Expect(w.contents()).To(HaveEach("one"))
		})

		It("goes singly if asked", func() {
			w.set("one", rebootv1.HostNone).Spec.Serial = true
			w.pass(time.Second)
			Expect(w.contents()).To(HaveEach("one"))
			Expect(w.mostAtOnce).To(Equal(1))
		})

		It("goes singly over a control plane", func() {
			for _, h := range w.hosts {
				h.machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
			}
			w.set("one", rebootv1.HostNone).Spec.JitterSeconds = new(int32(0))
			w.pass(time.Second)
			Expect(w.contents()).To(HaveEach("one"))
			Expect(w.mostAtOnce).To(Equal(1))
		})

		It("is not proven for the others by a Machine that had less to change", func() {
			w.set("one", rebootv1.HostNone).Spec.JitterSeconds = new(int32(0))
			Expect(w.runUntil(soon, func() bool { return first.state().Applied.Host != "" && first.pod == nil })).To(BeTrue())
			w.profile("base").Spec.Kubelet = &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": "dense"}}
			w.pass(time.Second)
			Expect(w.contents()).To(HaveEach("one"))
			Expect(w.mostAtOnce).To(Equal(1))
		})

		It("passes over a Machine that is held", func() {
			first.machine.Annotations = map[string]string{rebootv1.HoldAnnotation: "backup"}
			w.set("one", rebootv1.HostNone)
			w.pass(soon)
			Expect(first.says()).To(HaveSuffix("Held by the annotation on the Machine: backup"))
			Expect(w.hosts[1].content()).To(Equal("one"))
		})

		DescribeTable("waits", func(bar func(), says string) {
			w.set("one", rebootv1.HostNone)
			bar()
			w.pass(soon)
			Expect(first.says()).To(ContainSubstring(says))
			Expect(w.mostAtOnce).To(BeZero())
		},
			Entry("for a paused policy", func() { w.policy.Spec.Paused = true }, "RebootPolicy mornings is paused"),
			Entry("for a paused profile", func() { w.profile("base").Spec.Paused = true }, "HostProfile base is paused"),
			Entry("for its finalizer", func() { w.profile("base").Finalizers = nil }, "finalizer"),
			Entry("for a freeze", func() {
				w.policy.Spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(dawn), Until: metav1.NewTime(dawn.Add(time.Hour))}}
			}, "Frozen by RebootPolicy mornings"),
			Entry("for a conflict to end", func() { w.profile("other").Spec.Files = w.profile("base").Spec.Files }, rebootv1.ProfileConflictReason),
		)
	})

	It("reports drift, and repairs it under its action only when asked", func() {
		w.set("one", rebootv1.HostDrain).Spec.DriftCheckSeconds = new(int32(300))
		w.pass(time.Minute)
		first.drift = []string{hostspec.FileKey + path}
		w.pass(soon)
		Expect(first.says()).To(HavePrefix("Drifted: These are no longer as they were made: file:" + path))
		Expect(first.orders).To(HaveLen(1))
		w.retry()
		w.pass(soon)
		Expect(first.says()).To(HavePrefix(rebootv1.UpToDateReason))
		Expect([]int{first.drains, w.hosts[1].drains}).To(Equal([]int{2, 1}))
	})

	It("leaves the hosts alone if the profile vanishes without a deletion", func() {
		w.set("one", rebootv1.HostNone)
		w.pass(soon)
		w.profiles = nil
		w.pass(soon)
		Expect(first.content()).To(Equal("one"))
		Expect(first.says()).To(HavePrefix(rebootv1.ProfileMissingReason))
	})

	It("takes the worst case once the host turns out to have something else", func() {
		p := w.set("one", rebootv1.HostDrain)
		w.pass(soon)
		first.bundle = hostspec.Bundle{}
		p.Spec.Files = append(p.Spec.Files, rebootv1.HostFile{Path: "/etc/motd", Content: new("hello")})
		w.pass(soon)
		Expect(first.content()).To(Equal("one"))
		Expect([]int{first.drains, w.hosts[1].drains}).To(Equal([]int{2, 1}))
	})

	It("ends no boot for what a host has already, as after a restore from an older backup", func() {
		w.set("one", rebootv1.HostReboot)
		w.pass(soon)
		delete(first.machine.Annotations, rebootv1.HostProfileAnnotation)
		w.pass(soon)
		Expect(first.says()).To(HavePrefix(rebootv1.UpToDateReason))
		Expect(first.boots).To(Equal(1))
	})
})
