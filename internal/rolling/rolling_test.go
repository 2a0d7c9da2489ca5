package rolling_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func says(phaseAndReason, words string) OmegaMatcher {
	return And(HavePrefix(phaseAndReason+": "), ContainSubstring(words))
}

var _ = Describe("A pass", func() {
	var w *world
	begin := func(size, limit int, s spec) {
		w = newWorld(Default, size, limit, s)
		Expect(w.rest()).To(HavePrefix("Running Running"))
	}

	It("takes each Machine in turn, and leaves no taint", func() {
		begin(2, 1, spec{})
		Expect(w.tainted()).To(ConsistOf("w1", "w2"))
		Expect(w.succeed("w1")).To(says("Running Running", "1 of 2"))
		Expect(w.tainted()).To(ConsistOf("w2"))
		Expect(w.succeed("w2")).To(says("Succeeded Succeeded", "2 of 2"))
		Expect(w.tainted()).To(BeEmpty())
		Expect(w.state()).To(And(HaveField("Counts", &counts{Total: 2, Done: 2}), HaveField("StartedAt", start.Add(time.Second)), HaveField("FinishedAt", w.now)))
		Expect(w.events).To(Equal([]string{"Running", "Succeeded"}))
	})

	DescribeTable("asks for nothing before it begins, and ends at once if cancelled then", func(arrange func(), reason, words string) {
		w = newWorld(Default, 2, 1, spec{})
		arrange()
		Expect(w.rest()).To(says("Pending "+reason, words))
		w.pass().Spec.Cancel = true
		Expect(w.rest()).To(HavePrefix("Cancelled Cancelled"))
		Expect(w.Reboots).To(BeEmpty())
	},
		Entry("before bootedBefore", func() { w.now = start.Add(-time.Minute) }, "Scheduled", "10:30:00Z"),
		Entry("while it is paused", func() { w.pass().Spec.Paused = true }, "Paused", "paused"),
		Entry("behind another", func() { w.ahead = "other goes first" }, "Queued", "other"),
		Entry("if it cannot be read", func() { w.pass().Spec.UntilKernel = "new" }, "InvalidPolicy", "untilKernel"),
	)

	It("wakes at its bootedBefore", func() {
		w = newWorld(Default, 1, 1, spec{})
		w.now = start.Add(-time.Minute)
		w.rest()
		Expect(w.waits.WakeAt).To(Equal(start))
	})

	It("writes nothing for a paused Cluster, not even a cancel", func() {
		begin(2, 1, spec{})
		w.Cluster.Spec.Paused, w.pass().Spec.Cancel = new(true), true
		before := w.pass().DeepCopy()
		Expect(w.rest()).To(says("Running Paused", "Cluster demo"))
		Expect(w.pass()).To(Equal(before))
	})

	It("says so if it has no Machine", func() {
		w = newWorld(Default, 2, 1, spec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"no": "such"}}})
		Expect(w.rest()).To(says("Succeeded Succeeded", "No Machine"))
	})

	It("says what keeps its Machines, if none can go", func() {
		begin(2, 1, spec{})
		w.Policies[0].Spec.Windows = []string{"Sun"}
		Expect(w.succeed("w1")).To(says("Running OutsideWindow", "w2 waits"))
	})

	It("pauses and resumes", func() {
		begin(2, 1, spec{})
		w.pass().Spec.Paused = true
		Expect(w.succeed("w1")).To(says("Running Paused", "1 of 2"))
		Expect(slices.Concat(w.tainted(), w.in("Preparing"))).To(BeEmpty())
		w.pass().Spec.Paused = false
		w.rest()
		Expect(w.tainted()).To(ConsistOf("w2"))
		Expect(w.succeed("w2")).To(HavePrefix("Succeeded"))
	})

	It("is Cancelled only once what was past the point of no return is through", func() {
		begin(3, 2, spec{})
		w.reach("Rebooting", "w1")
		w.pass().Spec.Cancel = true
		Expect(w.rest()).To(HavePrefix("Running Stopping"))
		Expect(w.in("Cancelled")).To(ConsistOf("w2", "w3"))
		Expect(w.tainted()).To(BeEmpty())
		Expect(w.succeed("w1")).To(HavePrefix("Cancelled Cancelled"))
		Expect(w.state().Counts).To(Equal(&counts{Total: 3, Done: 1, Waiting: 2}))
	})

	It("succeeds without a Machine that a person skipped", func() {
		begin(2, 1, spec{})
		w.reach("Cancelled", "w2")
		stored.AdvanceLastBoot(w.machine("w2"), stored.OriginOf(w.record("w2")).Cancellation())
		Expect(w.succeed("w1")).To(says("Succeeded Succeeded", "1 skipped"))
	})

	Describe("with failures", func() {
		It("stops at the first, names it, and undoes the rest", func() {
			begin(3, 2, spec{})
			w.reach("Failed", "w1")
			Expect(w.rest()).To(says("Failed TooManyFailures", "w1: It did not come back"))
			Expect(w.in("Cancelled")).To(ConsistOf("w2", "w3"))
			Expect(w.tainted()).To(BeEmpty())
			Expect(w.state().Counts).To(Equal(&counts{Total: 3, Failed: 1, Waiting: 2}))
		})

		It("still counts one that is not tried again, once its record is withdrawn", func() {
			begin(2, 1, spec{})
			stored.Progress{GaveUp: true, Cause: stored.Cause{Reason: "DrainBlocked", Message: "held"}}.WriteTo(w.record("w2"))
			Expect(w.rest()).To(HavePrefix("Failed"))
			Expect(w.state().Counts).To(Equal(&counts{Total: 2, Failed: 1, Waiting: 1}))
		})

		It("goes on below maxFailures, and is Failed if one still is at the end", func() {
			begin(3, 2, spec{MaxFailures: new(int32(2))})
			w.reach("Failed", "w1")
			Expect(w.succeed("w2")).To(HavePrefix("Running Running"))
			Expect(w.succeed("w3")).To(says("Failed TooManyFailures", "w1"))
			Expect(w.events).To(Equal([]string{"Running", "MachineFailed", "Failed"}))
		})

		It("remembers one that has recovered", func() {
			begin(3, 1, spec{MaxFailures: new(int32(2))})
			w.reach("Failed", "w1")
			w.rest()
			w.succeed("w1")
			w.reach("Failed", "w2")
			Expect(w.rest()).To(says("Failed TooManyFailures", "w1, w2"))
		})
	})

	Describe("with a canary", func() {
		BeforeEach(func() { begin(3, 3, spec{Canary: &rebootv1.Canary{Count: 1, SoakSeconds: 600}}) })

		It("lets the rest go once it has stayed healthy", func() {
			Expect(w.succeed("w1")).To(HavePrefix("Running Soaking"))
			Expect(w.waits.WakeAt).To(Equal(w.now.Add(10 * time.Minute)))
			w.now = w.waits.WakeAt.Add(-2 * time.Second)
			w.rest()
			Expect(w.in("Preparing")).To(BeEmpty())
			w.rest()
			Expect(w.in("Preparing")).To(ConsistOf("w2", "w3"))
		})

		It("begins the soak anew if it does not", func() {
			w.succeed("w1")
			w.link("w1", "False")
			w.now = w.now.Add(time.Hour)
			Expect(w.rest()).To(says("Running Soaking", "w1 (not Available)"))
			w.link("w1", "True")
			w.rest()
			Expect(w.waits.WakeAt).To(Equal(w.now.Add(10 * time.Minute)))
			Expect(w.in("Preparing")).To(BeEmpty())
		})
	})

	It("waits for each replacement, also the last", func() {
		begin(2, 1, spec{Action: "Replace"})
		Expect(w.succeed("w1")).To(says("Running WaitingForReplacement", "0 of 2"))
		Expect(w.in("Preparing")).To(BeEmpty())
		w.join()
		w.rest()
		w.succeed("w2")
		w.join()
		w.link("w4", "False")
		Expect(w.rest()).To(says("Running WaitingForReplacement", "1 of 2"))
		w.link("w4", "True")
		Expect(w.rest()).To(says("Succeeded Succeeded", "2 of 2"))
	})

	DescribeTable("does not succeed", func(hide func(), reason string) {
		w = newWorld(Default, 2, 1, spec{})
		hide()
		Expect(w.rest()).To(HavePrefix("Running " + reason))
	},
		Entry("while the Machines have yet to find their Nodes after a move", func() { w.now = start.Add(time.Hour); w.move() }, "MachineNotReady"),
		Entry("while the cluster does not answer after a move", func() {
			w.rest()
			w.now, w.Nodes, w.AllNodes, w.Unreachable = start.Add(time.Hour), nil, false, true
			w.move()
		}, "ClusterUnreachable"),
		Entry("before the workers are restored", func() { w.Machines = nil }, "Waiting"),
		Entry("before the control plane is restored", func() {
			w.pass().Spec.Target.Kind = "ControlPlane"
			w.Cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: new(int32(3))}
		}, ""),
		Entry("over a pool that has replicas and no Machines", func() {
			w.pass().Spec.Target = rebootv1.RollingTarget{Kind: "MachinePool", Name: "pool"}
			w.MachinePools = []clusterv1.MachinePool{{ObjectMeta: metav1.ObjectMeta{Name: "pool"}, Spec: clusterv1.MachinePoolSpec{Replicas: new(int32(3))}}}
		}, ""),
	)

	Describe("whose Machine another request reboots", func() {
		BeforeEach(func() {
			w = newWorld(Default, 1, 1, spec{})
			w.Reboots = []rebootv1.MachineReboot{{ObjectMeta: metav1.ObjectMeta{Name: "other"}, Spec: rebootv1.MachineRebootSpec{MachineName: "w1", BootID: "boot-0"}}}
			marks.Grant(w.machine("w1"), "other")
			w.reach("Rebooting", "w1")
			Expect(w.rest()).To(HavePrefix("Running Running"))
		})

		It("succeeds only once that is verified", func() {
			w.reach("Verifying", "w1")
			w.node("w1").Status.NodeInfo.BootID = "boot-1"
			stored.AdvanceLastBoot(w.machine("w1"), stored.LastBoot{After: start})
			lifecycle.SetPhase(&w.Reboots[1], rebootv1.PhaseSucceeded)
			Expect(w.rest()).To(HavePrefix("Running Running"))
			Expect(w.succeed("w1")).To(HavePrefix("Succeeded"))
		})

		It("names the Machine if that fails", func() {
			w.reach("Failed", "w1")
			Expect(w.rest()).To(ContainSubstring("w1"))
		})
	})
})
