package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

const (
	nodeChecksTimeout    = 15 * time.Minute
	clusterChecksTimeout = 30 * time.Minute
)

var _ = Describe("After the boot", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.policy().OnFailure = rebootv1.FailureReplace
		w.baseline.Workloads = webShop
		w.offerGPUs("8")
	})
	bootWith := func(trouble func()) {
		w.runUntil(ordered)
		w.reboots()
		trouble()
		w.settle()
	}
	// expectToFail waits out a timeout, and then long enough for onFailure to act if it were to.
	expectToFail := func(timeout time.Duration, reason, words string) {
		GinkgoHelper()
		w.pass(timeout - time.Second)
		Expect(w.says()).To(And(HavePrefix("Verifying: "), ContainSubstring(words)))
		w.pass(time.Second)
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		w.now = w.now.Add(time.Hour)
		w.settle()
		Expect(w.says()).To(And(HavePrefix(reason+": "), ContainSubstring(words)))
		Expect(w.failures()).To(Equal(1))
	}

	DescribeTable("the Node stays cordoned, and is Failed but never replaced, until", func(arrange, trouble, mend func(), words string) {
		arrange()
		bootWith(trouble)
		expectToFail(nodeChecksTimeout, rebootv1.NodeChecksFailedReason, words)
		Expect(w.traces()).To(ContainElements(allMarks))
		mend()
		w.pass(time.Minute)
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	},
		Entry("all its GPUs are back", func() {}, func() { w.offerGPUs("7") }, func() { w.offerGPUs("8") }, gpu+" is 7 and was 8"),
		Entry("its huge pages are back",
			func() { w.node.Status.Allocatable["hugepages-2Mi"] = resource.MustParse("1Gi") },
			func() { delete(w.node.Status.Allocatable, "hugepages-2Mi") },
			func() { w.node.Status.Allocatable["hugepages-2Mi"] = resource.MustParse("1024Mi") }, "hugepages-2Mi"),
		Entry("it has a condition, in any letter case",
			func() {
				w.policy().Verify = &rebootv1.Verify{NodeConditions: []rebootv1.NodeConditionRequirement{{Type: "storageready", Status: "True"}}}
			}, func() {}, func() {
				w.node.Status.Conditions = append(w.node.Status.Conditions, corev1.NodeCondition{Type: "StorageReady", Status: "True"})
			}, "storageready is not True"),
		Entry("its etcd member is healthy", func() {},
			func() { w.setCondition("EtcdMemberHealthy", false) }, func() { w.setCondition("EtcdMemberHealthy", true) }, "EtcdMemberHealthy"),
	)

	It("the Node is uncordoned, and the slot kept, until the evicted workloads are ready", func() {
		bootWith(func() { w.workloadFault = "Deployment shop/web has 1 of 2 ready" })
		expectToFail(clusterChecksTimeout, rebootv1.ClusterChecksFailedReason, "shop/web")
		Expect(w.traces()).To(ConsistOf("grant", "shield", "gate"))
		w.workloadFault = ""
		w.pass(time.Minute)
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	})

	It("the slot is kept for the settling time", func() {
		w.policy().Verify = &rebootv1.Verify{SettleSeconds: new(int32(120))}
		bootWith(func() {})
		w.pass(119 * time.Second)
		Expect(w.traces()).To(ConsistOf("grant", "shield", "gate"))
		w.pass(time.Second)
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	})

	It("the shield stays while another readiness gate that the reboot closed is closed", func() {
		w.machine.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: "Theirs"}}
		bootWith(func() { w.setCondition("Theirs", false) })
		Expect(w.traces()).To(ConsistOf("grant", "shield", "gate"))
		w.setCondition("Theirs", true)
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	})

	DescribeTable("nothing is waited for", func(arrange, trouble func()) {
		arrange()
		bootWith(trouble)
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
	},
		Entry("if the new kernel leaves less memory",
			func() { w.node.Status.Allocatable["memory"] = resource.MustParse("64Gi") },
			func() { w.node.Status.Allocatable["memory"] = resource.MustParse("63Gi") }),
		Entry("if the policy turns the checks off",
			func() { w.policy().Verify = &rebootv1.Verify{Allocatable: new(false), Workloads: new(false)} },
			func() { w.offerGPUs("0"); w.workloadFault = "down" }),
	)

	DescribeTable("a node that came back and then goes quiet is not replaced", func(trouble func()) {
		bootWith(trouble)
		w.now = w.now.Add(2 * bootTimeout)
		w.nodeGoesQuiet()
		w.pass(10 * time.Minute)
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		Expect(w.traces()).To(And(ContainElement("shield"), Not(ContainElement("replace"))))
	},
		Entry("in its node checks", func() { w.offerGPUs("0") }),
		Entry("in a postBoot hold", func() { w.annotate(rebootv1.PostBootHookPrefix+"db", "") }),
		Entry("in its cluster checks", func() { w.workloadFault = "down" }),
	)

	It("a first look after a long outage of the API server fails nothing", func() {
		w.runUntil(ordered)
		w.loseCluster()
		w.reboots()
		w.settle()
		w.now, w.unreachable, w.clusterAPILags = w.now.Add(2*bootTimeout), "", true
		w.pass(30 * time.Second)
		w.clusterAPILags = false
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(failed))
	})

	It("the record says how long it took from the start of the drain", func() {
		w.runUntil(draining)
		from := w.now
		w.runUntil(ordered)
		w.pass(4 * time.Minute)
		w.runUntil(succeeded)
		w.settle()
		Expect(w.record.Status.DurationSeconds).To(HaveValue(BeNumerically("~", w.now.Sub(from).Seconds(), 1)))
	})

	It("the record gives no time if the manager was away for the boot, since that would hold up the group's next reboots", func() {
		w.runUntil(ordered)
		w.reboots()
		w.now = w.now.Add(9 * time.Hour)
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.record.Status.DurationSeconds).To(BeNil())
	})
})
