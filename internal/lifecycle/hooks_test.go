package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
)

var _ = Describe("Hooks", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld(Default)
		w.addHooks()
	})
	// failAt lets all go well until a hook's Job has started, and fails that.
	failAt := func(hook string) {
		w.runUntil("run " + hook)
		w.jobsEnd(lifecycle.JobFailed)
		w.runHooks()
	}
	expectCleanedUp := func(phase rebootv1.Phase) {
		GinkgoHelper()
		w.runHooks()
		Expect(w.phase()).To(Equal(phase))
		Expect(w.hooksRun()).To(ContainElement("cleanup"))
		Expect(slices.Index(w.hooksRun(), "cleanup")).To(Equal(len(w.hooksRun())-1), "it runs once, and last")
	}

	It("each run at their point, and leave nothing", func() {
		w.runUntil(succeeded)
		Expect(slices.DeleteFunc(w.writesAfter(started), func(write string) bool { return write == "record" })).To(Equal([]string{
			shielded, "park cleanup", "run preDrain", cordoned, draining, evicted, "run postDrain", issued, ordered,
			verifying, "run postBoot", verified, retracted, uncordoned, "run cleanup",
			"delete cleanup", "delete preDrain", "delete postDrain", "delete postBoot", unshielded, released, succeeded,
		}))
		Expect(w.traces()).To(BeEmpty())
	})

	DescribeTable("hold the reboot while they run, and say so", func(hook, reason string) {
		w.runUntil("run " + hook)
		before := len(w.writes)
		w.pass(5 * time.Minute)
		Expect(w.writes).To(HaveLen(before))
		Expect(w.says()).To(And(HavePrefix(reason+": "), ContainSubstring("capi-reboot-host/"+hook)))
	}, EntryDescription("%s: %s"),
		Entry(nil, "preDrain", "PreDrainHook"), Entry(nil, "postDrain", "PostDrainHook"), Entry(nil, "postBoot", "PostBootHook"), Entry(nil, "cleanup", "CleanupHook"))

	It("of one point run one after another", func() {
		w.policy().Hooks.PreDrain = []rebootv1.Hook{{Name: "second-by-name"}, {Name: "first-by-name"}}
		w.pass(time.Minute)
		Expect(w.hooksRun()).To(Equal([]string{"second-by-name"}))
		w.runUntil(cordoned)
		Expect(w.hooksRun()).To(Equal([]string{"second-by-name", "first-by-name"}))
	})

	DescribeTable("undo the reboot if they fail before the signal, and run anew at the next try", func(hook string) {
		failAt(hook)
		expectCleanedUp(rebootv1.PhasePending)
		Expect(w.says()).To(ContainSubstring(hook + " hook"))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.orders).To(BeEmpty())
		w.writes, w.now = nil, w.progress().NotBefore
		w.runUntil(succeeded)
		Expect(w.hooksRun()).To(Equal([]string{"preDrain", "postDrain", "postBoot", "cleanup"}))
	}, EntryDescription("%s"), Entry(nil, "preDrain"), Entry(nil, "postDrain"))

	DescribeTable("make it Failed if they fail after the boot, until the Job is deleted", func(hook string, cordoned bool) {
		w.policy().OnFailure = rebootv1.FailureReplace
		failAt(hook)
		w.pass(5 * time.Minute)
		expectCleanedUp(rebootv1.PhaseFailed)
		Expect(w.says()).To(HavePrefix(rebootv1.HookFailedReason))
		Expect(w.traces()).To(ContainElements("grant", "shield"))
		Expect(w.node.Spec.Unschedulable).To(Equal(cordoned))
		Expect(w.failures()).To(Equal(1))
		w.deleteFailedJobs()
		w.runUntil(succeeded)
		Expect(w.traces()).To(BeEmpty())
	}, EntryDescription("%s, cordoned: %t"), Entry(nil, "postBoot", true), Entry(nil, "cleanup", false))

	It("fail with no more than a warning under Ignore", func() {
		hooks := w.policy().Hooks
		for _, stage := range [][]rebootv1.Hook{hooks.PreDrain, hooks.PostDrain, hooks.PostBoot, hooks.Cleanup} {
			stage[0].FailurePolicy = rebootv1.HookIgnore
		}
		for _, hook := range []string{"preDrain", "postDrain", "postBoot", "cleanup"} {
			w.runUntil("run " + hook)
			w.jobsEnd(lifecycle.JobFailed)
		}
		w.runUntil(succeeded)
		Expect(w.writes).NotTo(ContainElement(BeElementOf(undone, failed)))
		Expect(w.events).To(ContainElement(And(HaveField("Warning", true), HaveField("Message", ContainSubstring("cleanup hook")))))
	})

	It("do not begin if the cleanup's Job is refused", func() {
		w.jobRefusal = "exceeded quota"
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhasePending))
		Expect(w.says()).To(ContainSubstring("exceeded quota"))
		Expect(w.writes).NotTo(ContainElement(cordoned))
	})

	Describe("end with the cleanup", func() {
		for _, write := range []string{"run preDrain", cordoned, "run postDrain"} {
			DescribeTable("after "+write, func(event func(*world), phase rebootv1.Phase) {
				w.runUntil(write)
				event(w)
				expectCleanedUp(phase)
				Expect(w.jobs).To(BeEmpty())
			},
				Entry("on a hold", (*world).hold, rebootv1.PhasePending),
				Entry("when the window closes", func(w *world) { w.now = windowEnd }, rebootv1.PhasePending),
				Entry("when the policy is removed", func(w *world) { w.policies = nil }, rebootv1.PhasePending),
				Entry("on a cancel", (*world).cancel, rebootv1.PhaseCancelled),
				Entry("when the record is deleted", (*world).deleteRecord, rebootv1.PhaseCancelled),
				Entry("when the Machine is gone", func(w *world) { w.settle(); w.machine = nil }, rebootv1.PhaseCancelled),
				Entry("when the progress is lost", func(w *world) { w.record.Annotations[rebootv1.ProgressAnnotation] = "{"; w.cancel() }, rebootv1.PhaseCancelled),
			)
		}

		DescribeTable("past the point of no return", func(event func(*world), phase rebootv1.Phase) {
			w.runUntil(ordered)
			event(w)
			expectCleanedUp(phase)
		},
			Entry("when the order misfires", func(w *world) { w.helperDeclines("Expired"); w.passTo(w.pod.Order.Deadline) }, rebootv1.PhasePending),
			Entry("when the node stays down", (*world).staysDown, rebootv1.PhaseFailed),
			Entry("while the Machine is being deleted", (*world).deleteMachine, rebootv1.PhaseRebooting),
			Entry("after a move", func(w *world) { w.move(); w.reboots() }, rebootv1.PhaseSucceeded),
		)

		It("once the cluster can be reached again", func() {
			w.runUntil(cordoned)
			w.loseCluster()
			w.cancel()
			w.pass(time.Minute)
			w.unreachable = ""
			expectCleanedUp(rebootv1.PhaseCancelled)
		})

		It("but not if the reboot never got as far as preDrain", func() {
			w.runUntil(shielded)
			w.cancel()
			w.runHooks()
			Expect(w.phase()).To(Equal(rebootv1.PhaseCancelled))
			Expect(w.hooksRun()).To(BeEmpty())
		})

		It("whose failure in an undo keeps the slot, and not the other cleanups from running", func() {
			w.policy().Hooks.Cleanup = []rebootv1.Hook{{Name: "one"}, {Name: "two"}}
			w.runUntil(cordoned)
			w.cancel()
			failAt("one")
			Expect(w.hooksRun()).To(Equal([]string{"preDrain", "one", "two"}))
			Expect(w.says()).To(HavePrefix(rebootv1.HookFailedReason))
			Expect(w.traces()).To(ConsistOf("grant", "shield", "gate", "job"))
			w.deleteRecord()
			w.settle()
			Expect(w.traces()).To(BeEmpty())
		})
	})
})

var _ = DescribeTable("Another controller's annotation holds a reboot", func(prefix, reason, next string) {
	w := newWorld(Default)
	w.annotate(prefix+"db", "operator")
	w.annotate(prefix+"cache", "operator")
	w.pass(time.Minute)
	if w.pod != nil {
		w.reboots()
	}
	w.unannotate(prefix + "cache")
	w.pass(2 * bootTimeout)
	Expect(w.says()).To(And(HavePrefix(reason+": "), HaveSuffix(prefix+"db")))
	Expect(w.writes).NotTo(ContainElement(next))
	w.unannotate(prefix + "db")
	w.runUntil(succeeded)
},
	Entry("before the drain", rebootv1.PreDrainHookPrefix, "PreDrainHook", evicted),
	Entry("before the signal", rebootv1.PostDrainHookPrefix, "PostDrainHook", issued),
	Entry("before the uncordon", rebootv1.PostBootHookPrefix, "PostBootHook", uncordoned),
)

var _ = It("An annotation holds a reboot no longer than its window", func() {
	w := newWorld(Default)
	w.annotate(rebootv1.PostDrainHookPrefix+"db", "operator")
	w.passTo(windowEnd)
	Expect(w.phase()).To(Equal(rebootv1.PhasePending))
	Expect(w.traces()).To(BeEmpty())
})
