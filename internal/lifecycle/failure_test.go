package lifecycle_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// staysDown takes the node down for good, and waits until that is a failure.
func (w *world) staysDown() {
	w.runUntil(ordered)
	w.helperRuns()
	w.nodeGoesQuiet()
	w.pass(bootTimeout)
}

func (w *world) comesBack() {
	w.hostBoots()
	w.kubeletReports()
	w.settle()
}

var _ = Describe("onFailure", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.policy().OnFailure = rebootv1.FailureReplace
	})

	DescribeTable("keeps slot and cordon, and lets a node that returns go back in service", func(action rebootv1.FailureAction, writes ...string) {
		w.policy().OnFailure = action
		w.staysDown()
		w.pass(time.Hour)
		Expect(w.writesAfter(failed)).To(HaveExactElements(writes))
		Expect(w.traces()).To(ContainElements("grant", "gate", "cordon"))
		w.comesBack()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.record.Status.DurationSeconds).To(BeNil())
	},
		Entry("Hold", rebootv1.FailureHold),
		Entry("HandBack", rebootv1.FailureHandBack, exposed),
		Entry("Replace", rebootv1.FailureReplace, replaced),
	)

	DescribeTable("does nothing", func(event func(*world)) {
		w.staysDown()
		event(w)
		w.now = w.now.Add(time.Hour)
		w.settle()
		Expect(w.traces()).To(ConsistOf(allMarks))
	},
		Entry("under a hold", (*world).hold),
		Entry("under a paused policy", func(w *world) { w.policy().Paused = true }),
		Entry("under an unreadable window", func(w *world) { w.annotate(rebootv1.WindowAnnotation, "soon") }),
		Entry("while the cluster cannot be read", (*world).loseCluster),
		Entry("to a Node that looks Ready", func(w *world) { w.node.Status.Conditions[0].Status = "True" }),
	)

	It("holds a node that came back Ready but unverified, even if it is then switched off", func() {
		w.runUntil(ordered)
		w.clusterAPILags = true
		w.reboots()
		w.runUntil("record Verifying")
		w.now = w.now.Add(bootTimeout)
		w.runUntil(failed)
		w.nodeGoesQuiet()
		w.pass(time.Hour)
		Expect(w.progress().Attempt.Failure).To(Equal(stored.FailureCheck))
		Expect(w.traces()).To(And(ContainElements(allMarks), Not(ContainElement("replace"))))
	})

	It("does not act on the first look after an outage", func() {
		w.staysDown()
		w.loseCluster()
		w.pass(5 * time.Minute)
		w.unreachable = ""
		w.pass(10 * time.Second)
		Expect(w.traces()).To(ConsistOf(allMarks))
	})

	DescribeTable("takes Replace back", func(event func(*world)) {
		w.offerGPUs("8")
		w.staysDown()
		w.runUntil(replaced)
		event(w)
		w.settle()
		Expect(w.traces()).NotTo(ContainElement("replace"))
	},
		Entry("as soon as the node is back, whatever it lacks", func(w *world) { w.offerGPUs("0"); w.comesBack() }),
		Entry("if the node never went down", func(w *world) { w.host.signalled = false; w.kubeletReports() }),
		Entry("if a person takes over", (*world).deleteRecord),
	)
})

var _ = Describe("A group's failures", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })
	failedBefore := func(group string, machines ...string) {
		for _, machine := range machines {
			stored.AddFailure(w.cluster, group, stored.Failure{Machine: machine, At: dawn.Add(-time.Hour)})
		}
	}

	It("count a reboot once, through a crash, a move and a second kind of failure", func() {
		w.offerGPUs("8")
		w.runUntil(ordered)
		w.helperRuns()
		w.nodeGoesQuiet()
		w.now = w.now.Add(bootTimeout)
		w.runUntil(counted)
		w.now = w.now.Add(time.Minute)
		w.move()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		w.offerGPUs("0")
		w.comesBack()
		w.pass(nodeChecksTimeout)
		Expect(w.says()).To(HavePrefix(rebootv1.NodeChecksFailedReason))
		Expect(w.failures()).To(Equal(1))
	})

	DescribeTable("go on counting it", func(event func(*world)) {
		w.staysDown()
		event(w)
		w.settle()
		Expect(w.phase().Finished()).To(BeTrue())
		Expect(w.failures()).To(Equal(1))
	},
		Entry("once its Machine is replaced", func(w *world) { w.machine = nil }),
		Entry("once its record is deleted", (*world).deleteRecord),
		Entry("once its node has returned late", (*world).comesBack),
	)

	It("count a node that can never obey", func() {
		w.runUntil(ordered)
		w.helperDeclines("NotSystemd")
		w.pass(time.Hour)
		Expect(w.failures()).To(Equal(1))
	})

	It("end with a reboot of that group that goes well", func() {
		w.joinDeployment()
		failedBefore("MachineDeployment/md", "w2")
		failedBefore("MachineDeployment/other", "x1")
		w.runUntil(succeeded)
		Expect(stored.FailuresOf(w.cluster)).To(And(HaveLen(1), HaveKey("MachineDeployment/other")))
	})

	It("are not ended by a success while the fleet is stopped", func() {
		failedBefore("Other", "a")
		w.fleetStopped = true
		w.runUntil(succeeded)
		Expect(w.failures()).To(Equal(1))
	})

	It("are left to a person once they have stopped the group", func() {
		w.runUntil(ordered)
		failedBefore("Other", "w2", "w3")
		w.runUntil(succeeded)
		Expect(w.failures()).To(Equal(2))
	})

	It("do not end with a boot that was not ours", func() {
		failedBefore("Other", "w2")
		w.runUntil(draining)
		w.now = w.now.Add(time.Minute)
		w.comesBack()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.failures()).To(Equal(1))
	})
})

var _ = Describe("A remedy", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.now = windowEnd
		w.policy().OnFailure = rebootv1.FailureReplace
		w.sickly()
	})

	It("reboots outside the window, with no shield, and waits for no workload", func() {
		w.baseline.Workloads, w.workloadFault = webShop, "down"
		w.runUntil(succeeded)
		Expect(w.writes).To(ContainElements(cordoned, evicted, ordered))
		Expect(w.writes).NotTo(ContainElement(shielded))
		Expect(w.traces()).To(BeEmpty())
	})

	It("does not wait long for pods that a sick node cannot end", func() {
		w.unkillable = true
		w.pass(2 * time.Minute)
		Expect(w.orders).To(HaveLen(1))
	})

	DescribeTable("is withdrawn if the Machine recovers first", func(write string) {
		w.runUntil(write)
		w.recovers()
		w.settle()
		Expect(w.says()).To(HavePrefix(rebootv1.WithdrawnReason))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.orders).To(BeEmpty())
	}, after(granted, started, cordoned, evicted))

	It("is neither counted nor subject to onFailure", func() {
		w.staysDown()
		w.pass(time.Hour)
		Expect(w.phase()).To(Equal(rebootv1.PhaseFailed))
		Expect(w.failures()).To(BeZero())
		Expect(w.traces()).NotTo(ContainElement("replace"))
	})

	It("makes way for the next when it is cancelled on a boot that is no cure", func() {
		w.runUntil(ordered)
		w.reboots()
		w.node.Status.Conditions[0].Status = "False"
		w.settle()
		w.cancel()
		w.pass(time.Minute)
		Expect(w.phase().Finished()).To(BeTrue())
		Expect(w.traces()).To(BeEmpty())
	})
})
