package notify_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func waiting(name, reason string) *clusterv1.Machine {
	return &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}},
		Status: clusterv1.MachineStatus{Conditions: []metav1.Condition{
			{Type: rebootv1.RebootAllowedCondition, Status: metav1.ConditionFalse, Reason: reason, Message: "because"},
		}},
	}
}

func receiver(secret string, events ...rebootv1.NotificationEvent) rebootv1.Notification {
	return rebootv1.Notification{SecretRef: corev1.LocalObjectReference{Name: secret}, Events: events}
}

var _ = Describe("Machines that stand still", func() {
	var (
		stalls *notify.Stalls
		state  notify.ClusterState
	)
	addPolicy := func(spec rebootv1.RebootPolicySpec) {
		policy, errs := rules.Compile(&rebootv1.RebootPolicy{Spec: spec})
		Expect(errs).To(BeEmpty())
		state.Policies = append(state.Policies, policy)
	}
	look := func(minutes int, machines ...*clusterv1.Machine) []notify.Letter {
		state.Machines = machines
		return stalls.Look(state, noon.Add(time.Duration(minutes)*time.Minute))
	}
	underWay := func(name string, phase rebootv1.Phase, reason string) *clusterv1.Machine {
		r, machine := record(name, phase), &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}}
		r.Status.Conditions = []metav1.Condition{{Type: rebootv1.ReadyCondition, Reason: reason, Message: "waiting for a hook"}}
		marks.Grant(machine, r.Name)
		state.Reboots = []*rebootv1.MachineReboot{r}
		return machine
	}

	BeforeEach(func() {
		stalls, state = &notify.Stalls{}, notify.ClusterState{Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "edge"}}}
		addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{receiver("chat"), receiver("failures", rebootv1.NotifyFailed)}})
	})

	It("are told of together after an hour, once, and again only if the cause comes back", func() {
		var gated []*clusterv1.Machine
		for i := range 2000 {
			gated = append(gated, waiting(fmt.Sprintf("w%04d", i), rebootv1.GateClosedReason))
		}
		Expect(look(0, gated...)).To(BeEmpty())
		Expect(look(59, gated...)).To(BeEmpty())
		Expect(look(60, gated...)).To(ConsistOf(SatisfyAll(HaveField("Secret", "chat"), HaveField("Reason", "GateClosed"), HaveField("Text",
			"prod/edge: the reboot of w0000, w0001, w0002, w0003, w0004 and 1995 more has been blocked since 2027-03-01T12:00:00Z (GateClosed): because"))))
		Expect(look(600, gated[1:]...)).To(BeEmpty())

		Expect(look(601)).To(BeEmpty())
		Expect(look(602, gated...)).To(BeEmpty())
		Expect(look(662, gated...)).To(HaveLen(1))
	})

	DescribeTable("are not blocked by what people intend, and time spent so does not count", func(reason string) {
		look(0, waiting("w1", reason))
		Expect(look(600, waiting("w1", reason))).To(BeEmpty())
		Expect(look(601, waiting("w1", rebootv1.GateClosedReason))).To(BeEmpty())
		Expect(look(661, waiting("w1", rebootv1.GateClosedReason))).To(HaveLen(1))
	}, Entry(nil, rebootv1.OutsideWindowReason), Entry(nil, rebootv1.FrozenReason), Entry(nil, rebootv1.PausedReason), Entry(nil, rebootv1.HeldReason))

	It("are not blocked by a queue that moves, but by one that has stopped", func() {
		last := waiting("last", rebootv1.BudgetExhaustedReason)
		for turn := range 10 {
			Expect(look(turn*30, last, underWay(fmt.Sprint("w", turn), rebootv1.PhaseRebooting, ""))).To(BeEmpty())
		}
		Expect(look(330, last, underWay("w9", rebootv1.PhaseFailed, ""))).To(ConsistOf(HaveField("Text", ContainSubstring("of last has been blocked"))))
		Expect(look(600, last, underWay("w9", rebootv1.PhaseFailed, ""))).To(BeEmpty())
	})

	It("are blocked in a phase, unless their Cluster is paused", func() {
		look(0, underWay("w1", rebootv1.PhasePreparing, ""))
		Expect(look(50, underWay("w1", rebootv1.PhaseDraining, ""))).To(BeEmpty())
		Expect(look(100, underWay("w1", rebootv1.PhaseDraining, ""))).To(BeEmpty())
		Expect(look(110, underWay("w1", rebootv1.PhaseDraining, ""))).To(ConsistOf(HaveField("Text", HaveSuffix("(Draining): waiting for a hook"))))

		look(111, underWay("w1", rebootv1.PhaseVerifying, rebootv1.PausedReason))
		Expect(look(600, underWay("w1", rebootv1.PhaseVerifying, rebootv1.PausedReason))).To(BeEmpty())
	})

	It("are told of to each policy's receivers in their own time, and to a shared one once", func() {
		eager := receiver("pager", rebootv1.NotifyBlocked)
		eager.BlockedAfterSeconds = new(int32(60))
		addPolicy(rebootv1.RebootPolicySpec{
			MachineSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "w2"}}, Notifications: []rebootv1.Notification{eager, receiver("chat")},
		})
		both := []*clusterv1.Machine{waiting("w1", rebootv1.GateClosedReason), waiting("w2", rebootv1.GateClosedReason)}
		look(0, both...)
		Expect(look(1, both...)).To(ConsistOf(SatisfyAll(HaveField("Secret", "pager"), HaveField("Text", ContainSubstring("of w2 has")))))
		Expect(look(60, both...)).To(ConsistOf(SatisfyAll(HaveField("Secret", "chat"), HaveField("Text", ContainSubstring("of w1, w2 has")))))
	})

	It("do not call an update in place a reboot", func() {
		updating := func(name string) *clusterv1.Machine {
			machine := waiting(name, rebootv1.GateClosedReason)
			stored.HostState{Wanted: &stored.Wanted{Action: rebootv1.HostRestart}}.WriteTo(machine)
			return machine
		}
		state.Policies = nil
		addPolicy(rebootv1.RebootPolicySpec{Notifications: []rebootv1.Notification{receiver("chat")}})
		look(0, updating("w1"))
		Expect(look(60, updating("w1"))).To(ConsistOf(HaveField("Text", ContainSubstring("the update of w1 has"))))

		look(61)
		state.Reboots = []*rebootv1.MachineReboot{record("w2", rebootv1.PhasePending)}
		look(62, updating("w1"), updating("w2"))
		Expect(look(122, updating("w1"), updating("w2"))).To(ConsistOf(HaveField("Text", ContainSubstring("the reboot or update of w1"))))
	})
})
