package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// The phases that a reboot goes through if all is well, on each side of the point of no return.
var (
	undoable = []rebootv1.Phase{rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.PhaseDraining}
	issued   = []rebootv1.Phase{rebootv1.PhaseRebooting, rebootv1.PhaseVerifying}
)

// everyPhase has those in which a reboot can be held.
var everyPhase = slices.Concat(undoable, issued, []rebootv1.Phase{rebootv1.PhaseFailed})

// stage is a Cluster with one reboot held in each of some phases, so that one act meets them all.
// The reboots are asked for by requested-at on the MachineDeployment.
type stage struct {
	*cluster
	policy   *rebootv1.RebootPolicy
	held     map[rebootv1.Phase]*rebootv1.MachineReboot
	releases []func()
}

func newStage(rules rebootv1.RebootPolicySpec, phases ...rebootv1.Phase) *stage {
	GinkgoHelper()
	return newCluster(withWorkers(int32(len(phases)))).stage(rules, phases...)
}

// stage takes a Cluster that has a worker for each phase.
func (c *cluster) stage(rules rebootv1.RebootPolicySpec, phases ...rebootv1.Phase) *stage {
	GinkgoHelper()
	s := &stage{cluster: c, held: map[rebootv1.Phase]*rebootv1.MachineReboot{}}
	rules.MaxUnavailable = limit("100%")
	s.policy = s.addPolicy(rules)
	for i, phase := range phases {
		s.releases = append(s.releases, s.holdIn(phase, s.w[i]))
	}
	s.requestAll(s.deployment(md))
	for i, phase := range phases {
		s.held[phase] = s.recordOf(s.w[i])
		s.awaitHeld(phase, s.held[phase])
	}
	return s
}

func (s *stage) holdIn(phase rebootv1.Phase, machine string) (release func()) {
	GinkgoHelper()
	switch phase {
	case rebootv1.PhasePending:
		window, _ := closedWindow()
		s.annotate(s.machine(machine), rebootv1.WindowAnnotation, window)
		held := s.machine(machine)
		return func() {
			Expect(client.IgnoreNotFound(s.tryEdit(held, func() { delete(held.Annotations, rebootv1.WindowAnnotation) }))).To(Succeed())
		}
	case rebootv1.PhasePreparing:
		return s.lockCordon(machine)
	case rebootv1.PhaseDraining:
		return s.blockDrain(machine)
	case rebootv1.PhaseRebooting:
		return s.keepDown(machine)
	default:
		return s.keepNotReady(machine)
	}
}

// awaitHeld waits until the reboot has done all that it can in the phase.
func (s *stage) awaitHeld(phase rebootv1.Phase, record *rebootv1.MachineReboot) {
	GinkgoHelper()
	machine := s.machine(record.Spec.MachineName)
	switch phase {
	case rebootv1.PhasePending:
		s.awaitWaiting(record, rebootv1.OutsideWindowReason)
	case rebootv1.PhasePreparing:
		Eventually(s.live(record)).Should(tell(cordonLocked))
	case rebootv1.PhaseRebooting:
		Eventually(s.reboots).Should(HaveKey(machine.Name))
	case rebootv1.PhaseFailed:
		s.timeOutBoots(record)
	default:
	}
	s.awaitPhase(record, phase)
}

// release lets every reboot go on.
func (s *stage) release() {
	GinkgoHelper()
	for _, release := range s.releases {
		release()
	}
}

// machinesIn names the Machines that were held in the phases.
func (s *stage) machinesIn(phases ...rebootv1.Phase) []string {
	var names []string
	for _, phase := range phases {
		names = append(names, s.held[phase].Spec.MachineName)
	}
	return names
}

// expectStillHeld watches for a while, and fails if a reboot leaves one of these phases or loses its marks.
func (s *stage) expectStillHeld(phases ...rebootv1.Phase) {
	GinkgoHelper()
	Consistently(func(g Gomega) {
		for _, phase := range phases {
			record := read(s.cluster, s.held[phase])
			g.Expect(record).To(beIn(phase))
			if phase.UnderWay() {
				g.Expect(s.machine(record.Spec.MachineName)).To(And(beShielded(), holdASlot()))
			}
			if phase.UnderWay() && phase != rebootv1.PhasePreparing {
				g.Expect(s.node(record.Spec.MachineName)).To(beCordoned())
			}
		}
	}).Should(Succeed())
}

const cordonLocked = "the cordon of this Node may not change"

// lockCordon has the API server refuse to cordon or uncordon the Node, until unlock is called.
func (c *cluster) lockCordon(name string) (unlock func()) {
	GinkgoHelper()
	named := metav1.ObjectMeta{Name: "lock-" + name}
	c.create(&admissionregistrationv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionregistrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionregistrationv1.MatchResources{ResourceRules: []admissionregistrationv1.NamedRuleWithOperations{{
			ResourceNames: []string{name},
			RuleWithOperations: admissionregistrationv1.RuleWithOperations{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Update},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			},
		}}},
		Validations: []admissionregistrationv1.Validation{{
			Expression: "has(object.spec.unschedulable) == has(oldObject.spec.unschedulable)", Message: cordonLocked,
		}},
	}})
	binding := &admissionregistrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: named.Name, ValidationActions: []admissionregistrationv1.ValidationAction{admissionregistrationv1.Deny},
	}}
	c.create(binding)
	toggle := func() error {
		node := &corev1.Node{}
		if err := c.Workload.Client.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return client.IgnoreNotFound(err)
		}
		node.Spec.Unschedulable = !node.Spec.Unschedulable
		return c.Workload.Client.Update(ctx, node, client.DryRunAll)
	}
	Eventually(toggle).Should(beRefused(cordonLocked))
	return func() {
		GinkgoHelper()
		c.delete(binding)
		Eventually(toggle).Should(Succeed())
	}
}

// keepNotReady makes the Machine's next boot report its ID but not Ready, until release is called.
func (c *cluster) keepNotReady(machine string) (release func()) {
	node := c.Node(machine)
	node.Configure(func(b *simnode.Behavior) { b.BootTime, b.ReadyDelay = time.Millisecond, 24*time.Hour })
	return func() { node.Configure(func(b *simnode.Behavior) { b.ReadyDelay = 0 }) }
}

// timeOutBoots ends the boot timeout of reboots that keepNotReady holds, once each has its new boot. A timeout that
// was short from the start would race with the order.
func (c *cluster) timeOutBoots(records ...*rebootv1.MachineReboot) {
	GinkgoHelper()
	var machines []string
	for _, record := range records {
		c.awaitPhase(record, rebootv1.PhaseVerifying)
		machines = append(machines, record.Spec.MachineName)
	}
	c.addPolicy(rebootv1.RebootPolicySpec{
		MachineSelector: c.label("example.org/boot", "quick", machines...), Timeouts: &rebootv1.Timeouts{BootSeconds: new(int32(1))},
	})
}

// failBoot has a reboot that keepNotReady holds become Failed.
func (c *cluster) failBoot(record *rebootv1.MachineReboot) {
	GinkgoHelper()
	c.timeOutBoots(record)
	c.awaitPhase(record, rebootv1.PhaseFailed)
}

// keepShuttingDown makes the Machine stay Ready after the signal, until release is called.
func (c *cluster) keepShuttingDown(machine string) (release func()) {
	node := c.Node(machine)
	node.Configure(func(b *simnode.Behavior) { b.ShutdownDelay = 24 * time.Hour })
	return func() { node.Configure(func(b *simnode.Behavior) { b.ShutdownDelay = 0 }) }
}

// queueUp requests the Machines in turn, so that with one slot the first starts and the others wait in this order.
func (c *cluster) queueUp(machines ...string) []*rebootv1.MachineReboot {
	GinkgoHelper()
	records := []*rebootv1.MachineReboot{c.request(machines[0])}
	Eventually(c.journal.started).Should(ContainElement(machines[0]))
	for _, machine := range machines[1:] {
		record := c.request(machine)
		c.awaitWaiting(record, rebootv1.BudgetExhaustedReason)
		records = append(records, record)
	}
	return records
}

// expectInService fails unless nothing of a reboot is on the Machines and their Nodes.
func (c *cluster) expectInService(machines ...string) {
	GinkgoHelper()
	for _, name := range machines {
		Expect(c.machine(name)).To(beUnmarked())
		Expect(c.node(name)).To(And(Not(beCordoned()), Not(haveAnnotation(rebootv1.CordonedByAnnotation, Not(BeEmpty())))))
		Expect(c.pods(rebootv1.HostNamespace)).NotTo(ContainElement(HaveField("Spec.NodeName", name)))
	}
}

// beUnmarked matches a Machine with no slot, shield or readiness gate.
func beUnmarked() types.GomegaMatcher {
	return And(Not(holdASlot()), Not(beShielded()), HaveField("Spec.ReadinessGates", BeEmpty()))
}

func holdASlot() types.GomegaMatcher {
	return HaveField("Labels", HaveKey(rebootv1.InProgressLabel))
}
