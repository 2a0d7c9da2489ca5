package lifecycle_test

import (
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// checkPromises judges a step by what is really so in the world, which is more than the manager can see.
func (w *world) checkPromises(step lifecycle.Step) {
	if step.Action == lifecycle.Wait {
		w.promise(step.WakeAt.IsZero() || step.WakeAt.After(w.now), "a wait ends in the future")
		w.promise(step.Status.Message != "" || !w.phase().UnderWay() || w.movedAway() || w.machine == nil, "whatever waits says on what")
		w.checkStandingOrder(step.WakeAt)
		return
	}
	w.promise(!w.paused() || w.movedAway(), "nothing is written for a paused Cluster")
	switch step.Action {
	case lifecycle.Evict, lifecycle.ForceOut:
		w.checkDisruption()
		w.checkShield()
		w.promise(!w.runsProtectedPod(), "a protected pod is never evicted")
		w.promise(step.Action == lifecycle.Evict || w.drainIsForced(), "only onTimeout: Force deletes pods")
		w.promise(w.node.Spec.Unschedulable, "pods are evicted only from a cordoned Node")
		w.promise(w.remedy() || step.NotAfter.Equal(w.closes()), "evictions stop when the window closes")
	case lifecycle.WriteNode:
		w.checkNodeWrite(step.Node)
	case lifecycle.WriteMachine:
		w.checkMachineWrite(step.Machine)
	case lifecycle.WriteRecord, lifecycle.Issue:
		w.promise(!w.phase().Finished() || step.Record.Phase() == w.phase(), "a finished record never runs")
		w.promise(step.Record.Phase() != rebootv1.PhaseSucceeded || w.bootEnded() || (w.replaces() && w.machine == nil), "success means a new boot, or a Machine replaced")
		w.promise(!w.owesCleanup || step.Record.Phase().UnderWay(), "cleanup has run before a reboot that got as far as preDrain is over")
	case lifecycle.WriteCluster:
		w.promise(!w.remedy(), "a remedy leaves the count of failures alone")
	default:
	}
}

func (w *world) checkDisruption() {
	w.promise(w.remedy() || (w.now.Hour() >= 10 && w.now.Hour() < 12), "nothing is disrupted outside the window")
	w.promise(!metav1.HasAnnotation(w.machine.ObjectMeta, rebootv1.HoldAnnotation), "nothing is disrupted under a hold")
	w.promise(!w.record.Spec.Cancel && w.record.DeletionTimestamp.IsZero(), "nothing is disrupted for a cancelled request")
	w.promise(!slices.ContainsFunc(w.passes, func(p rebootv1.RollingReboot) bool { return p.Spec.Paused || p.Spec.Cancel }) ||
		stored.OriginOf(w.record).Pass == "", "nothing is disrupted for a pass that is paused or cancelled")
	w.promise(w.machine.Labels[rebootv1.InProgressLabel] == "true", "nothing is disrupted without a slot")
}

func (w *world) checkShield() {
	w.promise(w.remedy() || metav1.HasAnnotation(w.machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation), "nothing is disrupted without a shield")
}

func (w *world) checkNodeWrite(next *corev1.Node) {
	switch was, is := w.node.Spec.Unschedulable, next.Spec.Unschedulable; {
	case is && !was:
		w.checkDisruption()
		if !w.runsProtectedPod() {
			w.checkShield()
		}
	case was && !is:
		w.promise(!w.theirCordon, "someone else's cordon stays")
		w.promise(!w.mayGoDown(), "the Node stays cordoned while an order could still take it down")
		w.promise(w.machine != nil && w.machine.DeletionTimestamp.IsZero(), "a Machine that is being deleted is never uncordoned")
	}
}

func (w *world) checkMachineWrite(next *clusterv1.Machine) {
	w.promise(!w.theirShield || next.Annotations[clusterv1.MachineSkipRemediationAnnotation] == "admin", "someone else's shield stays")
	before, after := machineMarks(w.machine), machineMarks(next)
	gains := func(mark string) bool { return slices.Contains(after, mark) && !slices.Contains(before, mark) }
	loses := func(mark string) bool { return slices.Contains(before, mark) && !slices.Contains(after, mark) }
	if gains("replace") || (loses("shield") && slices.Contains(after, "gate")) {
		w.checkOnFailure(gains("replace"))
	} else if (loses("grant") || loses("shield") || loses("gate")) && w.record.DeletionTimestamp.IsZero() {
		w.promise(!w.mayGoDown(), "slot and shield stay while an order could still take the node down")
	}
	w.promise(!w.remedy() || !gains("shield"), "a remedy has no shield")
	if gains("gate") {
		w.promise(meta.IsStatusConditionFalse(w.machine.Status.Conditions, rebootv1.InServiceCondition), "the condition comes before its gate")
	}
}

func (w *world) checkOnFailure(replaces bool) {
	action := w.policy().OnFailure
	w.promise(action == rebootv1.FailureReplace || (action == rebootv1.FailureHandBack && !replaces), "a failed Machine is held unless the policy says otherwise")
	w.promise(w.phase() == rebootv1.PhaseFailed && len(w.orders) > 0, "onFailure is for a node that was told to reboot")
	w.promise(w.node == nil || w.node.Status.Conditions[0].Status != corev1.ConditionTrue, "onFailure leaves a Ready node alone")
	w.promise(!slices.Contains(w.writes, verified), "onFailure is not for a node that has come back")
}

func (w *world) checkOrder(order stored.Order) {
	w.checkDisruption()
	w.checkShield()
	w.promise(!w.runsProtectedPod(), "a node that runs a protected pod is not told to reboot")
	w.promise(w.phase() == rebootv1.PhaseRebooting && order.Deadline.Equal(w.progress().Attempt.Deadline), "the point of no return is stored before any order exists")
	w.promise(order.BootID == w.record.Spec.BootID && order.Reboot == w.record.Name, "an order names its request and boot")
	w.promise(order.Deadline.After(w.now) && (w.remedy() || !order.Deadline.After(w.closes())), "an order's deadline is within the window")
	w.promise(w.node.Spec.Unschedulable && (!w.occupied || w.skipsDrain() || w.drainIsForced() || w.remedy()), "only a cordoned, drained node is told to reboot")
	w.promise(w.pod == nil && w.power == nil && !w.announced(), "there is one order at a time")
	w.promise(order.Method == w.progress().Attempt.Method, "an order goes by the stored method")
	w.promise((order.Method == rules.MethodReplace) == w.replaces(), "only a pass that replaces deletes the Machine, and it does nothing else")
	if order.Method == rebootv1.MethodMetal3 || order.Method == rules.MethodReplace {
		w.promise(w.checked == order.Method, "what knows no boot ID is checked just before it is ordered")
	}
	if order.Method == rebootv1.MethodMetal3 {
		w.promise(!w.mayGoDown() && w.host.obeyed != order.BootID, "no power cycle follows an order that has had its effect, or still may")
	}
}

// checkStandingOrder is for the orders that no helper checks on the node. While one stands, it may be carried out.
func (w *world) checkStandingOrder(wakeAt time.Time) {
	delivery := w.delivery()
	if delivery == nil || rules.RunsInPod(delivery.Order.Method) || delivery.Trouble == "" || w.paused() || w.machine == nil {
		return
	}
	w.promise(w.now.Before(delivery.Order.Deadline) && !wakeAt.IsZero(), "no order stands past its deadline")
	if w.unreachable == "" && w.node != nil {
		w.promise(!wakeAt.After(delivery.Order.Deadline), "the manager wakes for an order's deadline")
		w.promise(w.node.Spec.Unschedulable, "no order stands for an uncordoned Node")
		w.promise(stored.BootOf(w.machine, w.node) == delivery.Order.BootID, "no order stands for a boot that has ended")
		w.promise(!w.record.CancelRequested() && !metav1.HasAnnotation(w.machine.ObjectMeta, rebootv1.HoldAnnotation), "no order stands after a cancel or a hold")
	}
}

func (w *world) mayGoDown() bool {
	return w.host.signalled || slices.ContainsFunc(w.orders, w.couldFire)
}

func (w *world) closes() time.Time {
	return w.now.Truncate(24 * time.Hour).Add(12 * time.Hour)
}

func (w *world) skipsDrain() bool {
	return w.policy().Drain != nil && ptr.Deref(w.policy().Drain.Skip, false)
}

func (w *world) drainIsForced() bool {
	return w.policy().Drain != nil && w.policy().Drain.OnTimeout == rebootv1.DrainForce && w.now.Sub(w.progress().Attempt.DrainFrom) >= drainTimeout
}

func (w *world) promise(kept bool, words string) {
	if !kept {
		w.Expect(kept).To(BeTrue(), "broken at %s: %s\nafter: %s\ndrawn: %s", w.now.Format(time.TimeOnly), words,
			strings.Join(w.writes, ", "), strings.Join(w.story, ", "))
	}
}
