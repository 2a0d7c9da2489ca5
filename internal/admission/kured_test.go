package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
)

var kuredLock = kured.Lock{DaemonSet: "kube-system/kured", Annotation: kured.LockAnnotation}

func (f *fleet) kuredHolds(node string) *kured.Holder {
	f.Kured.Holders = append(f.Kured.Holders, kured.Holder{Lock: kuredLock, Node: node})
	return &f.Kured.Holders[len(f.Kured.Holders)-1]
}

var _ = Describe("kured's lock", func() {
	var f *fleet
	BeforeEach(func() { f = newFleet().addControlPlane(3).addDeployment("md", 4).addDeployment("other", 1) })

	It("takes one slot of its holder's group, cordoned or not, and is named", func() {
		f.limit("2")
		trigger(f.md(), anHourAgo)
		f.kuredHolds("md-1")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
		f.node("md-1").Spec.Unschedulable = true
		Expect(f.starts()).To(Equal(machines{"md-2"}))
		Expect(f.verdict("md-3").Message).To(And(HaveSuffix("kured holds its lock for md-1"), Not(ContainSubstring("other causes"))))
	})

	It("counts as under way, so that not even a sick Machine starts", func() {
		f.kuredHolds("md-1")
		f.sicken("md-2")
		f.request("md-2")
		Expect(f.verdict("md-2")).To(waitAs("BudgetExhausted", "kured"))
	})

	It("is not a reboot of ours, and counts once beside one", func() {
		f.limit("2")
		f.kuredHolds("md-1")
		Expect(f.verdict("md-1")).To(be(admission.None))
		f.underWay("md-1", rebootv1.PhaseDraining)
		f.request("md-2")
		Expect(f.starts()).To(Equal(machines{"md-2"}))
		Expect(f.decide().Tally).To(And(HaveField("UnderWay", 1), HaveField("KuredOnly", 0)))
	})

	It("keeps all but remediation off its holder", func() {
		f.kuredHolds("md-1")
		f.request("md-1", rebootv1.OverrideBudget)
		Expect(f.verdict("md-1")).To(waitAs("BudgetExhausted", "kured holds its lock for this Machine"))
		Expect(f.failing("md-1")).To(HaveLen(1))
		f.Reboots = nil
		f.handOver("md-1")
		f.remedy("md-1")
		Expect(f.starts()).To(Equal(machines{"md-1"}))
	})

	It("has a grant stepped back that it overtook", func() {
		f.grant("md-2")
		f.kuredHolds("md-1")
		Expect(f.verdict("md-2")).To(waitAs("BudgetExhausted", "kured"))
	})

	It("takes the turn of other groups and the control plane, and a slot of the cluster", func() {
		f.kuredHolds("md-1")
		f.request("other-1")
		Expect(f.verdict("other-1")).To(waitAs("BudgetExhausted", "another's turn", "kured"))
		f.clusterLimit("2")
		Expect(f.starts()).To(Equal(machines{"other-1"}))
		f.kuredHolds("md-2")
		Expect(f.verdict("other-1")).To(waitAs("BudgetExhausted", "maxUnavailablePerCluster is 2", "kured holds its lock for md-1, md-2"))
		f.Reboots, f.Policies = nil, nil
		f.request("cp-1")
		Expect(f.verdict("cp-1")).To(waitAs("BudgetExhausted", "while workers do", "kured"))
	})

	It("takes the turn of other domains", func() {
		f = newFleet().addDeployment("md", 4)
		f.limit("100%")
		f.racks("x", "y")
		trigger(f.md(), anHourAgo)
		f.kuredHolds("md-2")
		Expect(f.starts()).To(Equal(machines{"md-4"}))
		Expect(f.verdict("md-1")).To(waitAs("BudgetExhausted", "one domain at a time", "kured"))
	})

	It("guards the quorum against an override, and until the point of no return", func() {
		f.kuredHolds("cp-1")
		f.request("cp-2", rebootv1.OverrideBudget)
		Expect(f.verdict("cp-2")).To(waitAs("ControlPlaneUnsafe", "cp-1 (holds kured's lock)"))
		record := f.underWay("cp-2", rebootv1.PhaseDraining)
		Expect(admission.Recheck(f.Objects, record, now).Obstacle.Message).To(ContainSubstring("kured"))
	})

	It("takes a slot of the fleet", func() {
		e := newManaged(admission.FleetLimits{MaxUnavailable: 1}, 2, "a", "b")
		e.clusters["a"].kuredHolds("md-1")
		Expect(e.begin()).To(BeEmpty())
		Expect(e.clusters["a"].decide().Tally).To(And(HaveField("Unavailable", 1), HaveField("KuredOnly", 1)))
	})

	It("ends with its TTL, and wakes then", func() {
		f.request("md-2")
		holder := f.kuredHolds("md-1")
		holder.Expires = now.Add(time.Minute)
		Expect(f.starts()).To(BeEmpty())
		Expect(f.decide().WakeAt).To(Equal(holder.Expires))
		holder.Expires = now
		Expect(f.starts()).To(Equal(machines{"md-2"}))
	})

	DescribeTable("stops every start but an override's, and is given no forecast,", func(lock func(), words string) {
		f.limit("100%")
		f.request("md-2")
		lock()
		Expect(f.verdict("md-2")).To(waitAs("BudgetExhausted", words, kured.LockAnnotation, "kube-system/kured"))
		Expect(f.decide().Forecast(time.Minute)).To(BeEmpty())
		f.request("md-3", rebootv1.OverrideBudget)
		Expect(f.starts()).To(Equal(machines{"md-3"}))
	},
		Entry("if it is no Machine's", func() { f.kuredHolds("manual") }, `held by "manual"`),
		Entry("if it cannot be read", func() { f.Kured.Unreadable = []kured.Lock{kuredLock} }, "cannot be read"),
	)
})
