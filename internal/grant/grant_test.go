package grant_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/grant"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func TestGrant(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Grant")
}

var now = time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)

func machine(name string) clusterv1.Machine {
	m := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1.MachineSpec{ClusterName: "demo"}}
	m.Status.NodeRef.Name = name
	m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
	return m
}

func granted(name string) clusterv1.Machine {
	m := machine(name)
	marks.Grant(&m, "reboot-"+name)
	return m
}

var _ = Describe("With one slot and a request for w1, the admitter", func() {
	var cached admission.Objects
	answers := func(live ...clusterv1.Machine) []grant.Answer {
		return grant.See(cached, live).Answers(now, func() time.Duration { return 3 * time.Second })
	}
	work := func() grant.Work { return grant.WorkFor(admission.Decide(cached, now)) }

	BeforeEach(func() {
		cached = admission.Objects{
			Cluster:  &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "demo"}},
			Machines: []clusterv1.Machine{machine("w1"), machine("w2")},
			Reboots:  []rebootv1.MachineReboot{{ObjectMeta: metav1.ObjectMeta{Name: "reboot-w1"}, Spec: rebootv1.MachineRebootSpec{MachineName: "w1"}}},
		}
	})

	It("first only labels the Machine, with the gates asked afresh", func() {
		Expect(work()).To(Equal(grant.Work{Any: true, FreshGates: true}))
		Expect(answers()).To(ConsistOf(And(HaveField("Record", BeNil()), HaveField("Machine", HaveValue(Equal(granted("w1")))))))
	})

	It("reads nothing while the request waits", func() {
		cached.Machines[1] = granted("w2")
		Expect(work()).To(BeZero())
	})

	It("gives no slot that another leader has taken, unless that is another cluster's", func() {
		taken := granted("w2")
		Expect(answers(taken)).To(BeEmpty())
		taken.Spec.ClusterName = "other"
		Expect(answers(taken)).To(HaveLen(1))
	})

	It("waits for its cache to show the label", func() {
		Expect(answers(granted("w1"))).To(BeEmpty())
	})

	It("turns down a request that had to start at once", func() {
		cached.Reboots[0].Spec.Start = rebootv1.StartImmediately
		Expect(answers(granted("w2"))).To(ConsistOf(And(HaveField("Record.Phase()", rebootv1.PhaseCancelled), HaveField("Machine", BeNil()))))
	})

	Context("once its cache shows the label,", func() {
		BeforeEach(func() { cached.Machines[0] = granted("w1") })

		It("reads the rules live, and confirms the grant", func() {
			Expect(work()).To(Equal(grant.Work{Any: true, LiveGrants: true, LiveRules: true}))
			Expect(answers(granted("w1"))).To(ConsistOf(And(HaveField("Record.Phase()", rebootv1.PhasePreparing), HaveField("Machine", BeNil()))))
		})

		It("steps back if the API server shows another grant", func() {
			all := answers(granted("w1"), granted("w2"))
			Expect(all).To(ConsistOf(HaveField("Record.Phase()", rebootv1.PhasePending)))
			Expect(stored.ProgressOf(all[0].Record)).To(HaveField("NotBefore", now.Add(3*time.Second)))
			Expect(marks.Granted(all[0].Machine)).To(BeFalse())
		})

		It("confirms no grant that has been taken back since", func() {
			Expect(answers()).To(BeEmpty())
		})

		It("takes no grant that its cache shows for a later one of the same request", func() {
			later := granted("w1")
			later.ResourceVersion = "2"
			Expect(answers(later)).To(BeEmpty())
		})

		It("writes nothing for a paused Cluster", func() {
			cached.Cluster.Spec.Paused = new(true)
			Expect(answers(granted("w1"))).To(BeEmpty())
		})
	})
})
