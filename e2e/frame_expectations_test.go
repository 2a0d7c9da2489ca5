package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// What specs expect. The await functions wait; the matchers suit Eventually(c.live(object)).

// awaitPhase waits until the record shows the phase, and refreshes it. A short phase may pass unseen, so hold the
// reboot there with blockDrain or keepDown, or ask the journal.
func (c *cluster) awaitPhase(record *rebootv1.MachineReboot, phase rebootv1.Phase) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		if reached := read(c, record).Phase(); reached.Finished() && reached != phase {
			StopTrying(fmt.Sprintf("%s is %s, and can never be %s", record.Name, reached, phase)).Now()
		}
		g.Expect(record).To(beIn(phase))
	}).Should(Succeed())
	c.journal.awaitSeen(record)
}

// awaitWaiting waits until the record is Pending for the reason, with each phrase in its message, and refreshes it.
func (c *cluster) awaitWaiting(record *rebootv1.MachineReboot, reason string, phrases ...string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		if reached := read(c, record).Phase(); reached.Finished() {
			StopTrying(fmt.Sprintf("%s is %s, and did not wait as %s", record.Name, reached, reason)).Now()
		}
		g.Expect(record).To(And(beIn(rebootv1.PhasePending), waitAs(reason, phrases...)))
	}).Should(Succeed())
}

// awaitRebooted waits until these Machines, and no others, have been rebooted once and every record has finished.
func (c *cluster) awaitRebooted(machines ...string) {
	GinkgoHelper()
	for _, machine := range machines {
		Eventually(c.reboots).Should(HaveKey(machine))
	}
	Eventually(c.records).Should(HaveEach(beIn(rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled)))
	c.journal.awaitSeen(c.records()...)
	Expect(c.reboots()).To(Equal(onceEach(machines...)))
}

// expectNoStart watches for a while, and fails if anything starts meanwhile.
func (c *cluster) expectNoStart() {
	GinkgoHelper()
	Consistently(c.journal.started).Should(Equal(c.journal.started()), "the Machines that have started")
}

// beIn matches a record whose label and status agree on one of the phases.
func beIn(phases ...rebootv1.Phase) types.GomegaMatcher {
	return WithTransform(func(r *rebootv1.MachineReboot) rebootv1.Phase {
		if r.Phase() != r.Status.Phase {
			return r.Phase() + " by its label, but by its status " + r.Status.Phase
		}
		return r.Phase()
	}, BeElementOf(phases))
}

// waitAs matches a record, Machine or MachineDeployment with RebootAllowed=False.
func waitAs(reason string, phrases ...string) types.GomegaMatcher {
	return haveCondition(rebootv1.RebootAllowedCondition, metav1.ConditionFalse, reason, phrases...)
}

// beUnready matches an object of ours with Ready=False.
func beUnready(reason string, phrases ...string) types.GomegaMatcher {
	return haveCondition(rebootv1.ReadyCondition, metav1.ConditionFalse, reason, phrases...)
}

// tell is beUnready for any reason.
func tell(phrases ...string) types.GomegaMatcher { return beUnready("", phrases...) }

// haveCondition matches any reason if that is empty. Each phrase must be in the message.
func haveCondition(conditionType string, status metav1.ConditionStatus, reason string, phrases ...string) types.GomegaMatcher {
	start := fmt.Sprintf("%s=%s ", conditionType, status)
	if reason != "" {
		start += reason + ":"
	}
	return WithTransform(func(o client.Object) string { return conditionOf(o, conditionType) }, And(HavePrefix(start), say(phrases...)))
}

func lackCondition(conditionType string) types.GomegaMatcher {
	return WithTransform(func(o client.Object) string { return conditionOf(o, conditionType) }, BeEmpty())
}

// say matches a text that has each of the phrases.
func say(phrases ...string) types.GomegaMatcher {
	var each []types.GomegaMatcher
	for _, phrase := range phrases {
		each = append(each, ContainSubstring(phrase))
	}
	return And(each...)
}

// beRefused matches an error that has each of the phrases.
func beRefused(phrases ...string) types.GomegaMatcher {
	return And(HaveOccurred(), MatchError(say(phrases...)))
}

// beCordoned matches a Node. Negate it with NotTo or ShouldNot.
func beCordoned() types.GomegaMatcher {
	return WithTransform(func(n *corev1.Node) bool { return n.Spec.Unschedulable }, BeTrue())
}

// haveAnnotation takes the value as a string or a matcher.
func haveAnnotation(key string, value any) types.GomegaMatcher {
	return WithTransform(client.Object.GetAnnotations, HaveKeyWithValue(key, value))
}

func lackAnnotationKey(key string) types.GomegaMatcher {
	return WithTransform(client.Object.GetAnnotations, Not(HaveKey(key)))
}

// beShielded matches a Machine that has the product's own shield from health checks.
func beShielded() types.GomegaMatcher {
	return haveAnnotation(clusterv1.MachineSkipRemediationAnnotation, rebootv1.ShieldValue)
}

// conditionOf gives "Type=Status Reason: message", or "" if the object has no such condition.
func conditionOf(o client.Object, conditionType string) string {
	var conditions []metav1.Condition
	switch typed := o.(type) {
	case *rebootv1.MachineReboot:
		conditions = typed.Status.Conditions
	case *rebootv1.RollingReboot:
		conditions = typed.Status.Conditions
	case *rebootv1.RebootPolicy:
		conditions = typed.Status.Conditions
	case *rebootv1.HostProfile:
		conditions = typed.Status.Conditions
	case interface{ GetConditions() []metav1.Condition }:
		conditions = typed.GetConditions()
	default:
		Fail(fmt.Sprintf("a %T has no conditions that the frame can read", o))
	}
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
	}
	return ""
}
