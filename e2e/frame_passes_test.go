package e2e_test

import (
	"fmt"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// Asking for passes, and following them.

// tally is short for the counts in a RollingReboot's status.
type tally = rebootv1.RollingCounts

// draftPass is a RollingReboot that has not been sent. Its target is md unless the spec names one.
func (c *cluster) draftPass(spec rebootv1.RollingRebootSpec) *rebootv1.RollingReboot {
	if spec.Target.Kind == "" {
		spec.Target = rebootv1.RollingTarget{Kind: "MachineDeployment", Name: md}
	}
	return &rebootv1.RollingReboot{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: "pass-"}, Spec: spec}
}

// roll creates a RollingReboot.
func (c *cluster) roll(spec rebootv1.RollingRebootSpec) *rebootv1.RollingReboot {
	GinkgoHelper()
	pass := c.draftPass(spec)
	c.create(pass)
	return pass
}

// whole is the target of a pass over the whole Cluster.
func (c *cluster) whole() rebootv1.RollingTarget {
	return rebootv1.RollingTarget{Kind: "Cluster", Name: c.Name}
}

// awaitPass waits until the label, the status and the three conditions agree on the phase for the pass's present
// generation, and the matchers hold. It refreshes the pass.
func (c *cluster) awaitPass(pass *rebootv1.RollingReboot, phase rebootv1.RollingPhase, matchers ...types.GomegaMatcher) {
	GinkgoHelper()
	holds := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}
	Eventually(func(g Gomega) {
		if reached := read(c, pass).Phase(); reached.Finished() && reached != phase {
			StopTrying(fmt.Sprintf("%s is %s, and can never be %s", pass.Name, reached, phase)).Now()
		}
		g.Expect(pass.Labels).To(HaveKeyWithValue(rebootv1.PhaseLabel, string(phase)))
		g.Expect(pass.Status).To(And(HaveField("Phase", phase), HaveField("ObservedGeneration", pass.Generation)))
		g.Expect(pass.Status.Conditions).To(HaveEach(HaveField("ObservedGeneration", pass.Generation)))
		g.Expect(pass).To(And(
			haveCondition(rebootv1.ReadyCondition, holds[phase == rebootv1.RollingSucceeded], ""),
			haveCondition(rebootv1.ReconcilingCondition, holds[!phase.Finished()], ""),
			haveCondition(rebootv1.StalledCondition, holds[phase == rebootv1.RollingFailed || phase == rebootv1.RollingCancelled], ""),
			And(matchers...)))
	}).Should(Succeed())
}

// counting matches a RollingReboot with these counts and this percentage.
func counting(counts tally, percent int32) types.GomegaMatcher {
	return And(HaveField("Status.Machines", HaveValue(Equal(counts))), HaveField("Status.Percent", HaveValue(Equal(percent))))
}

// tainted names the Nodes that have the early taint.
func (c *cluster) tainted() []string {
	GinkgoHelper()
	var nodes corev1.NodeList
	Expect(c.workload.List(ctx, &nodes)).To(Succeed())
	var names []string
	for _, node := range nodes.Items {
		if slices.Contains(node.Spec.Taints, corev1.Taint{Key: rebootv1.PendingTaint, Effect: corev1.TaintEffectPreferNoSchedule}) {
			names = append(names, node.Name)
		}
	}
	return names
}

// keepSecondDown is keepDown for whichever node is the second to be told to reboot. Its release waits for that.
func (c *cluster) keepSecondDown() (release func()) {
	var signals atomic.Int32
	releases := make(chan func(), 1)
	c.OnSignal(func(e simnode.Event) {
		if signals.Add(1) == 2 {
			releases <- c.keepDown(e.Node)
		}
	})
	return func() {
		GinkgoHelper()
		var held func()
		Eventually(releases).Should(Receive(&held))
		held()
	}
}

// notStarted names those of the first Machines that have never started.
func (c *cluster) notStarted() []string {
	return allBut(slices.Concat(c.cp, c.w), c.journal.started()...)
}

// newcomers names the Machines that the Cluster did not begin with.
func (c *cluster) newcomers() []string {
	GinkgoHelper()
	var names []string
	for _, machine := range c.machines() {
		if !slices.Contains(slices.Concat(c.cp, c.w), machine.Name) {
			names = append(names, machine.Name)
		}
	}
	return names
}
