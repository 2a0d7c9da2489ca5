package lifecycle_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// The writes of an untroubled reboot.
const (
	enrolled   = "record Pending"
	granted    = "machine +grant"
	started    = "record Preparing"
	shielded   = "machine +gate +shield"
	cordoned   = "node +claim +cordon +exclude +keep +loan"
	draining   = "record Draining"
	evicted    = "evict"
	issued     = "record Rebooting"
	ordered    = "order"
	verifying  = "record Verifying"
	verified   = "record verified"
	retracted  = "retract"
	uncordoned = "node -claim -cordon -exclude -keep -loan"
	unshielded = "machine -gate -shield"
	released   = "machine -grant"
	succeeded  = "record Succeeded"
)

// The writes of other paths.
const (
	cordonedBare = "node +claim +cordon +keep +loan"
	undone       = "record undo"
	failed       = "record Failed"
	counted      = "cluster failures=1"
	exposed      = "machine -shield"
	replaced     = "machine -shield +replace"
)

var (
	beforeNoReturn = []string{enrolled, granted, started, shielded, cordoned, draining, evicted}
	pastNoReturn   = []string{ordered, verifying, verified, retracted, uncordoned, unshielded, released}
	allMarks       = []string{"grant", "shield", "gate", "cordon", "claim", "exclude", "keep", "loan"}
)

// after makes a table's entries for the moments after some writes.
func after(writes ...string) []TableEntry {
	entries := make([]TableEntry, len(writes))
	for i, write := range writes {
		entries[i] = Entry("after "+write, write)
	}
	return entries
}

var _ = Describe("A reboot", func() {
	var w *world
	BeforeEach(func() { w = newWorld(Default) })

	It("makes its writes in order, and leaves nothing", func() {
		w.runUntil(succeeded)
		w.settle()
		Expect(w.writes).To(Equal([]string{
			enrolled, granted, started, shielded, cordoned, draining, evicted, issued, ordered,
			verifying, verified, retracted, uncordoned, unshielded, released, succeeded,
		}))
		Expect(w.traces()).To(BeEmpty())
		Expect(w.record.Finalizers).To(BeEmpty())
		Expect(w.record.Status.NewBootID).To(Equal("boot-1"))
		Expect(w.events).To(HaveExactElements(
			HaveField("Reason", "Draining"), HaveField("Reason", "Rebooting"), HaveField("Reason", "Verifying"), HaveField("Reason", "Succeeded")))
		Expect(w.events).To(HaveEach(HaveField("Warning", false)))
	})

	It("belongs to its Cluster, and remembers its policies", func() {
		w.runUntil(enrolled)
		Expect(w.record.Labels).To(HaveKeyWithValue(clusterv1.ClusterNameLabel, "demo"))
		Expect(w.record.OwnerReferences).To(ConsistOf(HaveField("UID", w.cluster.UID)))
		Expect(w.record.Finalizers).To(ConsistOf(rebootv1.Finalizer))
		Expect(w.progress().Policies).To(ConsistOf("mornings"))
	})

	It("leaves someone else's cordon, shield and readiness gate", func() {
		theirs := clusterv1.MachineReadinessGate{ConditionType: "Theirs"}
		w.machine.Spec.ReadinessGates = append(w.machine.Spec.ReadinessGates, theirs)
		w.theyCordon()
		w.theyShield()
		w.runUntil(succeeded)
		Expect(w.traces()).To(ConsistOf("cordon"))
		Expect(w.machine.Annotations).To(HaveKeyWithValue(clusterv1.MachineSkipRemediationAnnotation, "admin"))
		Expect(w.machine.Spec.ReadinessGates).To(ConsistOf(theirs))
	})

	It("evicts nothing if the policy skips the drain", func() {
		w.policies[0].Spec.Drain = &rebootv1.Drain{Skip: new(true)}
		w.runUntil(succeeded)
		Expect(w.writes).To(ContainElement(cordoned))
		Expect(w.writes).NotTo(ContainElement(evicted))
	})

	It("keeps the cordon through a refusal that passes, and says what it waits on", func() {
		w.blockDrain()
		w.pass(2 * time.Minute)
		Expect(w.says()).To(Equal("Draining: " + w.drainBlocker))
		w.drainBlocker = ""
		w.pass(time.Minute)
		Expect(w.writesAfter(draining)).To(Equal([]string{evicted, issued, ordered}))
	})

	It("gives the order no longer than the window", func() {
		w.now = windowEnd.Add(-time.Minute)
		w.runUntil(ordered)
		Expect(w.pod.Order.Deadline).To(Equal(windowEnd))
	})

	It("answers its trigger for good, whatever becomes of the record", func() {
		w.triggered()
		Expect(w.outcomeWithoutRecords()).To(Equal(admission.Start))
		w.runUntil(succeeded)
		Expect(w.outcomeWithoutRecords()).To(Equal(admission.None))
		w.annotate(rebootv1.RequestedAtAnnotation, w.now.Format(time.RFC3339))
		Expect(w.outcomeWithoutRecords()).To(Equal(admission.Start))
	})

	DescribeTable("needs no order if the boot ends by itself", func(write string) {
		w.runUntil(write)
		w.now = w.now.Add(time.Minute)
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.orders).To(BeEmpty())
		Expect(w.traces()).To(BeEmpty())
	}, after(beforeNoReturn...))

	Describe("is done only when", func() {
		BeforeEach(func() {
			w.runUntil(ordered)
			w.helperRuns()
			w.pass(time.Minute)
		})
		expectStillOut := func(words string) {
			GinkgoHelper()
			w.settle()
			Expect(w.says()).To(ContainSubstring(words))
			Expect(w.traces()).To(ContainElements(allMarks))
		}

		It("the boot ID changes, however Ready the Node looks", func() {
			w.pass(10 * time.Minute)
			expectStillOut("for a new boot")
		})

		It("Ready comes from the new boot", func() {
			w.hostBoots()
			w.node.Status.NodeInfo.BootID = w.host.bootID()
			expectStillOut("has not reported Ready")
			w.kubeletReports()
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		})

		It("the Machine shows the new boot too", func() {
			w.clusterAPILags = true
			w.hostBoots()
			w.kubeletReports()
			expectStillOut("does not show the new boot ID")
			w.machine.Status.NodeInfo.BootID = w.host.bootID()
			w.setCondition(clusterv1.MachineNodeHealthyCondition, false)
			expectStillOut("NodeHealthy")
		})

		It("Cluster API has judged the Machine without our gate", func() {
			w.hostBoots()
			w.kubeletReports()
			w.runUntil(unshielded)
			w.clusterAPILags = true
			w.pass(time.Hour)
			Expect(w.traces()).To(ConsistOf("grant"))
			w.clusterAPILags = false
			w.settle()
			Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		})
	})

	DescribeTable("is seen through past the point of no return", func(event func(*world)) {
		w.runUntil(ordered)
		w.helperRuns()
		event(w)
		w.pass(time.Minute)
		Expect(w.traces()).To(ContainElements("grant", "shield", "gate"))
		w.hostBoots()
		w.kubeletReports()
		w.settle()
		Expect(w.phase()).To(Equal(rebootv1.PhaseSucceeded))
		Expect(w.traces()).To(BeEmpty())
	},
		Entry("under a hold", (*world).hold),
		Entry("after a cancel", (*world).cancel),
		Entry("after its record is deleted", (*world).deleteRecord),
		Entry("outside the window", func(w *world) { w.policies[0].Spec.Windows = []string{"01:00-02:00"} }),
		Entry("without its policy", func(w *world) { w.policies = nil }),
		Entry("with a budget of 0", func(w *world) { w.policies[0].Spec.MaxUnavailable = new(intstr.FromInt32(0)) }),
		Entry("if its pod dies", func(w *world) { w.pod.Trouble = "exit code 143" }),
		Entry("if its pod is deleted", func(w *world) { w.pod = nil }),
		Entry("if the Node is deleted and registers again", (*world).nodeIsDeleted),
		Entry("if its progress is damaged", func(w *world) { w.record.Annotations[rebootv1.ProgressAnnotation] = "{" }),
	)
})

func requestedAt(at time.Time) stored.Origin {
	return stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: at}
}

var _ = Describe("Names", func() {
	It("stay the same across releases, so that a new manager finds what the old one made", func() {
		Expect(lifecycle.TriggerRecordName("w1", requestedAt(dawn))).To(Equal("w1-5c7253334e"))
		Expect(lifecycle.PodName("request", "w1")).To(Equal("reboot-13809da473"))
	})

	It("go by a trigger's instant, not its zone", func() {
		Expect(lifecycle.TriggerRecordName("w1", requestedAt(dawn.In(time.FixedZone("", 3600))))).To(Equal(lifecycle.TriggerRecordName("w1", requestedAt(dawn))))
		Expect(lifecycle.TriggerRecordName("w1", requestedAt(dawn.Add(time.Millisecond)))).NotTo(Equal(lifecycle.TriggerRecordName("w1", requestedAt(dawn))))
	})

	It("are valid and distinct for the longest Machine names", func() {
		long := strings.Repeat("a.", 126)
		name := lifecycle.TriggerRecordName(long+"x", requestedAt(dawn))
		Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty())
		Expect(name).NotTo(Equal(lifecycle.TriggerRecordName(long+"y", requestedAt(dawn))))
	})
})
