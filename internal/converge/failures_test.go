package converge_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("An update that goes wrong", func() {
	var w *world
	var first, second *host
	BeforeEach(func() {
		w = newWorld(Default, 2)
		first, second = w.hosts[0], w.hosts[1]
	})
	expectStopped := func() {
		GinkgoHelper()
		Expect(first.says()).To(HavePrefix(rebootv1.UpdateFailedReason))
		Expect(second.says()).To(HavePrefix("RevisionStopped: This change of HostProfile base has failed on Machine w0"))
		Expect([]int{len(first.orders), len(second.orders), second.drains}).To(Equal([]int{1, 0, 0}))
	}
	actions := []TableEntry{
		Entry("None", rebootv1.HostNone), Entry("Restart", rebootv1.HostRestart), Entry("Drain", rebootv1.HostDrain), Entry("Reboot", rebootv1.HostReboot),
	}

	DescribeTable("stops its revision until retry-at, or a new one", func(action rebootv1.HostAction) {
		w.set(poison, action)
		w.pass(soon)
		expectStopped()
		w.expectNoTrace()
		w.retry()
		w.pass(soon)
		Expect(len(first.orders) + len(second.orders)).To(Equal(2))
		w.set("mended", action)
		w.pass(soon)
		Expect(w.contents()).To(HaveEach("mended"))
	}, actions)

	DescribeTable("stops its revision if the node falls silent, and goes on once that is back", func(action rebootv1.HostAction) {
		w.set(fatal, action)
		w.pass(time.Hour)
		expectStopped()
		if first.down = false; action != rebootv1.HostNone {
			Expect(w.outcomes(first)).To(ConsistOf(HavePrefix("Failed/")))
		}
		w.pass(soon)
		Expect(first.says()).To(ContainSubstring("rolled the change back: the network was down"))
		w.expectNoTrace()
	}, actions)

	DescribeTable("is asked about, and then tried anew, if its pod was lost", func(action rebootv1.HostAction) {
		w.crashAtSend = true
		w.set("one", action)
		w.pass(soon)
		Expect(w.contents()).To(HaveEach("one"))
		Expect(first.orders).To(HaveLen(1))
	}, actions)

	DescribeTable("goes on within seconds, in the same pod, if that was left without its order", func(action rebootv1.HostAction) {
		w.crashAtSecret = true
		w.set("one", action)
		w.pass(time.Minute)
		Expect(first.content()).To(Equal("one"))
		Expect(first.orders).To(HaveLen(1))
	}, actions)

	DescribeTable("leaves such a pod without it, if the profile has changed meanwhile", func(action rebootv1.HostAction) {
		w.crashAtSecret = true
		w.set("one", action)
		w.reach(first, stored.UpdateSent)
		w.set("two", action)
		w.pass(time.Minute)
		Expect(first.order).To(BeNil())
		w.pass(time.Hour)
		Expect(w.contents()).To(HaveEach("two"))
		w.expectNoTrace()
	}, actions)

	DescribeTable("leaves such a pod without it, once a freeze has begun", func(action rebootv1.HostAction) {
		w.crashAtSecret = true
		w.set("one", action)
		w.reach(first, stored.UpdateSent)
		w.policy.Spec.Freezes = []rebootv1.Freeze{{From: metav1.NewTime(w.now), Until: metav1.NewTime(w.now.Add(time.Hour))}}
		w.pass(time.Minute)
		Expect(first.order).To(BeNil())
		Expect(first.content()).NotTo(Equal("one"))
	}, actions)

	It("leaves such a pod without it, if someone has uncordoned the Node", func() {
		w.crashAtSecret = true
		w.set("one", rebootv1.HostDrain)
		w.reach(first, stored.UpdateSent)
		first.node.Spec.Unschedulable = false
		w.pass(time.Minute)
		Expect(first.order).To(BeNil())
		Expect(first.content()).NotTo(Equal("one"))
	})

	DescribeTable("is not made again if only its report was lost", func(action rebootv1.HostAction) {
		w.set("one", action)
		Expect(w.runUntil(soon, func() bool { return first.pod != nil && first.pod.Ended })).To(BeTrue())
		first.pod.Report = nil
		w.pass(soon)
		Expect(w.contents()).To(HaveEach("one"))
		Expect(first.orders).To(HaveLen(1))
	}, actions)

	It("says that the boot which began with it should end, and does not end it", func() {
		w.set(poison, rebootv1.HostReboot)
		w.pass(time.Hour)
		Expect(first.boots).To(Equal(1))
		Expect(w.outcomes(first)).To(ConsistOf("Cancelled/UpdateFailed"))
		Expect(first.says(rebootv1.BootUpToDateCondition)).To(HavePrefix("RebootRequired: This boot began with a HostProfile"))
		first.boot()
		w.pass(time.Minute)
		Expect(first.says(rebootv1.BootUpToDateCondition)).To(HavePrefix(rebootv1.DetectionOffReason))
	})

	It("keeps the slot and the cordon of a host that is not well afterwards, until a person takes over", func() {
		w.set(lasting, rebootv1.HostDrain)
		w.pass(soon)
		expectStopped()
		Expect(w.outcomes(first)).To(ConsistOf("Failed/UpdateFailed"))
		w.records[0].DeletionTimestamp = &metav1.Time{Time: w.now}
		w.pass(soon)
		Expect(first.machine.Labels).NotTo(HaveKey(rebootv1.InProgressLabel))
		Expect(first.node.Spec.Unschedulable).To(BeTrue())
	})

	It("stops its revision if the host takes it and the Node then fails its checks", func() {
		w.policy.Spec.Verify = &rebootv1.Verify{NodeConditions: []rebootv1.NodeConditionRequirement{{Type: "GPUReady", Status: "True"}}}
		w.set("one", rebootv1.HostRestart)
		w.pass(time.Hour)
		Expect(w.outcomes(first)).To(ConsistOf("Failed/NodeChecksFailed"))
		Expect(second.says()).To(HavePrefix(rebootv1.RevisionStoppedReason))
	})

	It("stops its revision if the image cannot be pulled", func() {
		first.unpullable = true
		w.set("one", rebootv1.HostDrain)
		w.pass(soon)
		expectStopped()
		Expect(first.says()).To(ContainSubstring("cannot pull"))
		w.expectNoTrace()
	})

	It("stops its revision if the pod is refused", func() {
		w.refusal = "violates PodSecurity"
		w.set("one", rebootv1.HostNone)
		w.pass(soon)
		Expect(first.says()).To(ContainSubstring("the host is untouched: violates PodSecurity"))
		Expect(second.says()).To(HavePrefix(rebootv1.RevisionStoppedReason))
	})

	It("does not keep the reboot that took it along from happening", func() {
		w.set(poison, rebootv1.HostRestart)
		w.requestReboot(first)
		w.pass(soon)
		expectStopped()
		Expect(first.boots).To(Equal(1))
	})

	It("puts the old files back if the reboot that it was staged for is undone", func() {
		w.set("one", rebootv1.HostReboot)
		w.reach(first, stored.UpdateSent)
		first.machine.Annotations[rebootv1.HoldAnnotation] = "wait"
		w.pass(soon)
		Expect([]int{len(first.orders), first.boots}).To(Equal([]int{1, 0}))
		w.expectNoTrace()
	})

	It("is not asked for again after a person's cancel, until retry-at", func() {
		w.now = dawn.Add(-time.Hour)
		w.set("one", rebootv1.HostDrain)
		w.retry()
		w.pass(time.Minute)
		w.records[0].Spec.Cancel = true
		w.pass(time.Hour)
		Expect(first.says()).To(ContainSubstring("was cancelled"))
		Expect(w.contents()).To(Equal([]string{"", "one"}))
		w.retry()
		w.pass(soon)
		Expect(w.contents()).To(HaveEach("one"))
	})

	It("stays cancelled through a time in which the profile cannot be read", func() {
		w.now = dawn.Add(-time.Hour)
		w.set("one", rebootv1.HostReboot)
		w.pass(time.Minute)
		w.records[0].Spec.Cancel = true
		for _, mode := range []string{"", "rwx", ""} {
			w.profile("base").Spec.Files[0].Mode = mode
			w.pass(time.Minute)
		}
		w.pass(time.Hour)
		Expect([]int{first.boots, second.boots}).To(Equal([]int{0, 1}))
	})

	It("costs one boot on a host that forgets what was staged", func() {
		first.forgetful = true
		w.set("one", rebootv1.HostReboot)
		w.pass(time.Hour)
		expectStopped()
		Expect(first.boots).To(Equal(1))
	})

	It("gives up on a host that stays busy, and goes on with the others", func() {
		first.busy = true
		w.set("one", rebootv1.HostDrain)
		w.pass(50 * time.Hour)
		Expect(first.says()).To(HavePrefix("UpdateFailed: The change was not made"))
		Expect(first.drains).To(Equal(6))
		Expect(w.contents()).To(Equal([]string{"", "one"}))
	})

	It("fails, so that a person can take over, if profiles are switched off meanwhile", func() {
		w.set("one", rebootv1.HostDrain)
		w.reach(first, stored.UpdateSent)
		w.off = true
		w.pass(soon)
		Expect(w.outcomes(first)).To(ConsistOf("Failed/UpdateFailed"))
		Expect(first.says()).To(HavePrefix(rebootv1.ProfilesOffReason))
	})

	It("remembers the host's part if only the Node's is refused", func() {
		w.nodeRefusal = "denied by a policy"
		w.set("one", rebootv1.HostDrain).Spec.Kubelet = &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": "dense"}}
		w.pass(soon)
		Expect(second.says()).To(ContainSubstring("labels and taints were refused: denied by a policy"))
		w.expectNoTrace()
		w.profile("base").DeletionTimestamp = &metav1.Time{Time: w.now}
		w.pass(soon)
		Expect(w.profiles).To(BeEmpty())
		Expect(first.bundle).To(BeZero())
	})

	It("lets a mended revision past a first Machine that stays silent, and lets that one be rebooted", func() {
		w.set(fatal, rebootv1.HostNone)
		w.pass(time.Hour)
		w.set("mended", rebootv1.HostNone)
		w.policy.Spec.Method = &rebootv1.Method{Type: rebootv1.MethodExternal}
		w.requestReboot(first)
		w.pass(time.Minute)
		Expect(second.content()).To(Equal("mended"))
		Expect(w.outcomes(first)).To(ConsistOf(HavePrefix("Rebooting/")))
	})

	It("keeps the shield after a roll-back until the Node is healthy again", func() {
		w.set(poison, rebootv1.HostDrain)
		Expect(w.runUntil(soon, func() bool { return first.pod != nil && first.pod.Ended })).To(BeTrue())
		first.down = true
		w.pass(soon)
		Expect(marks.Shielded(first.machine) && first.node.Spec.Unschedulable).To(BeTrue())
		first.down = false
		w.pass(time.Minute)
		w.expectNoTrace()
	})

	It("spares a profile that has worked, when it comes together with one that fails", func() {
		w.profile("good").Spec.Files = []rebootv1.HostFile{{Path: "/etc/motd", Content: new("hello")}}
		w.pass(soon)
		w.set(poison, rebootv1.HostNone).Spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "w2"}}
		late := w.addHost()
		w.pass(soon)
		w.set("mended", rebootv1.HostNone)
		w.pass(soon)
		Expect(late.content()).To(Equal("mended"))
	})
})
