package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A rollout that begins in mid-reboot", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.joinDeployment()
		w.policy().Verify = &rebootv1.Verify{SettleSeconds: new(int32(60))}
	})

	DescribeTable("is steered to the Machine, until that is back in service", func(write string) {
		w.runUntil(write)
		w.rolloutBegins()
		w.step()
		Expect(w.traces()).To(ContainElement("steer"))
		w.runUntil(succeeded)
		Expect(w.traces()).To(BeEmpty())
	}, after(shielded, draining, ordered, verifying, uncordoned))

	DescribeTable("is steered ahead of its change, and afterwards only if that was stored", func(happens bool) {
		w.runUntil(ordered)
		w.rolloutIsAnnounced()
		w.pass(20 * time.Second)
		Expect(w.traces()).To(ContainElement("steer"))
		if happens {
			w.rolloutBegins()
		}
		w.pass(20 * time.Second)
		Expect(slices.Contains(w.traces(), "steer")).To(Equal(happens))
	}, EntryDescription("stored: %t"), Entry(nil, true), Entry(nil, false))

	DescribeTable("is not what happens", func(event func()) {
		w.runUntil(ordered)
		event()
		w.settle()
		Expect(w.traces()).NotTo(ContainElement("steer"))
	},
		Entry("in a scale-down", func() { w.deployment.Spec.Replicas = new(int32(0)) }),
		Entry("under OnDelete", func() {
			w.deployment.Spec.Rollout.Strategy.Type = clusterv1.OnDeleteMachineDeploymentStrategyType
			w.rolloutBegins()
		}),
		Entry("once the change is reverted", func() {
			before := w.deployment.DeepCopy()
			w.rolloutBegins()
			w.settle()
			w.deployment = before
		}),
	)
})

var _ = Describe("The marks of other systems", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	autoscale := func() {
		w.joinDeployment()
		metav1.SetMetaDataAnnotation(&w.deployment.ObjectMeta, clusterv1.AutoscalerMaxSizeAnnotation, "9")
	}

	DescribeTable("give load balancers time before the order", func(balancers bool, given *int32, wait time.Duration) {
		w.baseline.LoadBalancers, w.policy().Drain = balancers, &rebootv1.Drain{LoadBalancerSeconds: given}
		w.pass(5 * time.Minute)
		Expect(w.progress().Attempt.IssuedAt).To(BeTemporally("~", dawn.Add(wait), time.Second))
	},
		Entry("none without any", false, nil, time.Duration(0)),
		Entry("30 seconds by default", true, nil, 30*time.Second),
		Entry("as the policy says", false, new(int32(90)), 90*time.Second),
		Entry("none if it says 0", true, new(int32(0)), time.Duration(0)),
	)

	DescribeTable("keep the autoscaler away after the uncordon", func(arrange func(), grace time.Duration) {
		arrange()
		w.runUntil(succeeded)
		Expect(w.traces()).To(ConsistOf("keep", "loan"))
		Expect(stored.BorrowedOf(w.node).Until).To(Equal(w.now.Add(grace)))
	},
		Entry("for 10 minutes in a group that it manages", autoscale, 10*time.Minute),
		Entry("as the policy says", func() { w.policy().Drain = &rebootv1.Drain{AutoscalerGraceSeconds: new(int32(60))} }, time.Minute),
	)

	DescribeTable("are as they were afterwards", func(value string) {
		w.node.Annotations, w.node.Labels = map[string]string{scaleDownDisabled: value}, map[string]string{"node.kubernetes.io/exclude-from-external-load-balancers": ""}
		before := w.node.ObjectMeta.DeepCopy()
		w.runUntil(draining)
		Expect(w.traces()).To(ContainElements("keep", "exclude"))
		w.runUntil(succeeded)
		Expect(w.node.ObjectMeta).To(Equal(*before))
	}, EntryDescription("scale-down-disabled: %s"), Entry(nil, "true"), Entry(nil, "false"))
})

var _ = Describe("A control-plane Machine", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		metav1.SetMetaDataLabel(&w.machine.ObjectMeta, clusterv1.MachineControlPlaneLabel, "")
		w.policy().AllowControlPlaneOutage, w.policy().Drain = new(true), &rebootv1.Drain{Skip: new(true)}
	})

	It("is not told to reboot if a fresh look finds another member down", func() {
		w.runUntil(draining)
		w.peerFault = "pod kube-system/etcd-cp2 is not Ready"
		w.settle()
		Expect(w.says()).To(HavePrefix("ControlPlaneUnsafe: " + w.peerFault))
		Expect(w.orders).To(BeEmpty())
	})

	It("has its order withdrawn when the control plane becomes unsafe", func() {
		w.runUntil(ordered)
		w.policy().AllowControlPlaneOutage = nil
		w.settle()
		Expect(w.pod).To(BeNil())
		Expect(w.traces()).To(ConsistOf(allMarks))
	})
})

var _ = Describe("A reboot pod that is stuck", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.runUntil(ordered)
		w.pod.Trouble = "the node cannot pull the image"
		w.settle()
		Expect(w.pod).NotTo(BeNil())
	})

	DescribeTable("is withdrawn, and the Node stays out of service", func(event func(*world)) {
		event(w)
		w.settle()
		Expect(w.traces()).To(ConsistOf(allMarks))
		Expect(w.says()).To(ContainSubstring("cannot pull the image"))
		w.unhold()
		w.pass(time.Minute)
		Expect(w.orders).To(HaveLen(1))
	},
		Entry("on a hold", (*world).hold),
		Entry("on a cancel", (*world).cancel),
		Entry("at its deadline, which the node's clock may not keep", func(w *world) { w.passTo(w.pod.Order.Deadline) }),
	)

	It("is waited for if someone's finalizer keeps it", func() {
		w.cancel()
		w.pod.Deleting = true
		w.settle()
		Expect(w.says()).To(ContainSubstring("finalizer"))
	})
})
