package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

// addPass adds a Pending pass, by default over the MachineDeployment, that says on what it waits.
func addPass(name string, spec rebootv1.RollingRebootSpec) *rebootv1.RollingReboot {
	if spec.Target.Kind == "" {
		spec.Target = rebootv1.RollingTarget{Kind: "MachineDeployment", Name: "md"}
	}
	pass := &rebootv1.RollingReboot{ObjectMeta: named(name), Spec: spec}
	pass.Labels = map[string]string{clusterv1.ClusterNameLabel: "c"}
	create(pass)
	explain(pass, rebootv1.QueuedReason, "Played by hand")
	return pass
}

func explain(pass *rebootv1.RollingReboot, reason, message string) {
	editStatus(pass, func() {
		pass.Status.Conditions = []metav1.Condition{{
			Type: rebootv1.ReadyCondition, Status: metav1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
		}}
	})
}

func setPhase(pass *rebootv1.RollingReboot, phase rebootv1.RollingPhase) *rebootv1.RollingReboot {
	edit(pass, func() { pass.Labels[rebootv1.PhaseLabel] = string(phase) })
	return pass
}

func runPass(name string, spec rebootv1.RollingRebootSpec) *rebootv1.RollingReboot {
	return setPhase(addPass(name, spec), rebootv1.RollingRunning)
}

func partOf(pass string) func(*rebootv1.MachineReboot) {
	return func(r *rebootv1.MachineReboot) {
		r.Labels[rebootv1.TriggerLabel] = rebootv1.TriggerRollingReboot
		r.Annotations = map[string]string{rebootv1.RollingRebootAnnotation: pass}
	}
}

func taintEarly(names ...string) {
	for _, name := range names {
		n := node(name)
		edit(n, func() {
			n.Spec.Taints = []corev1.Taint{{Key: rebootv1.PendingTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
		})
	}
}

var _ = Describe("A pass", func() {
	BeforeEach(setStage)

	It("lends its override to its own records, and to no others", func() {
		annotate(deployment(), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		runPass("urgent", rebootv1.RollingRebootSpec{Override: []rebootv1.Override{rebootv1.OverrideWindow, rebootv1.OverrideBudget}})
		watch()
		first, second := request("w1", partOf("urgent")).prepare(), request("w2", partOf("urgent")).prepare()
		request("w3").prepare()
		first.finish()
		second.finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", "whose limit is 1"), broken(checker.Window, "w3", "was cordoned")))
	})

	It("starts nothing while paused, cancelled or queued, nor a Machine that it does not ask for", func() {
		addMachines(map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}, "w5")
		addPolicy("room", limitTo("5"))
		runPass("paused", rebootv1.RollingRebootSpec{Paused: true})
		runPass("cancelled", rebootv1.RollingRebootSpec{Cancel: true})
		addPass("queued", rebootv1.RollingRebootSpec{})
		runPass("narrow", rebootv1.RollingRebootSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": "a"}}})
		runPass("old", rebootv1.RollingRebootSpec{BootedBefore: &metav1.Time{Time: time.Now().Add(-time.Hour)}})
		watch()
		for name, pass := range map[string]string{"w1": "paused", "w2": "cancelled", "w3": "queued", "w4": "narrow", "w5": "old"} {
			request(name, partOf(pass)).start()
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.Budget, "w1", "was paused"), broken(checker.Once, "w2", "was cancelled"), broken(checker.Once, "w3", "was Pending"),
			broken(checker.Once, "w4", "does not select it"), broken(checker.Once, "w5", "older than its Node")))
	})

	It("ends one boot of a Machine, and the next pass another", func() {
		first := runPass("first", rebootv1.RollingRebootSpec{})
		watch()
		request("w1", partOf("first")).prepare().finish()
		request("w2", partOf("first")).prepare().finish()
		request("w1", partOf("first")).prepare().finish()
		setPhase(first, rebootv1.RollingSucceeded)
		runPass("second", rebootv1.RollingRebootSpec{})
		request("w2", partOf("second")).prepare().finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", "RollingReboot first, which had already ended")))
	})

	It("runs beside a pass over another group, but not over its own", func() {
		watch()
		workers := runPass("workers", rebootv1.RollingRebootSpec{})
		runPass("plane", rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "KubeadmControlPlane", Name: "c"}})
		setPhase(runPass("again", rebootv1.RollingRebootSpec{}), rebootv1.RollingCancelled)
		setPhase(workers, rebootv1.RollingSucceeded)
		runPass("all", rebootv1.RollingRebootSpec{Target: rebootv1.RollingTarget{Kind: "Cluster", Name: "c"}})
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "RollingReboot again", "workers"), broken(checker.Budget, "RollingReboot all", "plane")))
	})

	It("starts no more than its canaries before the soak, though one that is skipped leaves its place", func() {
		addPolicy("room", limitTo("4"))
		runPass("p", rebootv1.RollingRebootSpec{Canary: &rebootv1.Canary{Count: 1, SoakSeconds: 600}})
		watch()
		request("w1", partOf("p")).prepare().cleanUp().enter(rebootv1.PhaseCancelled)
		pruned := request("w2", partOf("p")).prepare().finish()
		Expect(api.Delete(ctx, pruned.record)).To(Succeed())
		request("w3", partOf("p")).start()
		Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", "after [w2], before the 1 canaries")))
	})

	It("starts the rest together after the soak", func() {
		addPolicy("room", limitTo("4"))
		runPass("p", rebootv1.RollingRebootSpec{Canary: &rebootv1.Canary{Count: 1, SoakSeconds: 2}})
		watch()
		request("w1", partOf("p")).prepare().finish()
		letItSinkIn()
		request("w2", partOf("p")).start()
		request("w3", partOf("p")).start()
		Expect(verdict()).To(BeEmpty())
	})

	It("taints only Nodes that it has yet to take", func() {
		addControlPlane("cp1")
		runPass("p", rebootv1.RollingRebootSpec{})
		runPass("paused", rebootv1.RollingRebootSpec{Paused: true, Target: rebootv1.RollingTarget{Kind: "ControlPlane", Name: "c"}})
		watch()
		taintEarly("w1", "w2", "w3", "cp1")
		request("w1", partOf("p")).prepare().finish()
		request("w2", partOf("p")).prepare().issue()
		request("w3", partOf("p")).wait(rebootv1.BudgetExhaustedReason, "No slot is free")
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w1", "our taint"), broken(checker.NoTrace, "w2", "our taint"), broken(checker.NoTrace, "cp1", "our taint")))
	})

	It("gives a reason until it has finished", func() {
		watch()
		explain(addPass("silent", rebootv1.RollingRebootSpec{}), rebootv1.QueuedReason, "")
		explain(addPass("vague", rebootv1.RollingRebootSpec{}), rebootv1.ScheduledReason, "Later")
		explain(addPass("clear", rebootv1.RollingRebootSpec{}), rebootv1.ScheduledReason, "Begins at 2030-01-01T00:00:00Z")
		explain(setPhase(addPass("done", rebootv1.RollingRebootSpec{}), rebootv1.RollingCancelled), "Cancelled", "")
		Expect(verdict()).To(ConsistOf(broken(checker.AReason, "RollingReboot silent", "on what"), broken(checker.AReason, "RollingReboot vague", "until when")))
	})

	Context("that replaces", func() {
		BeforeEach(func() { runPass("p", rebootv1.RollingRebootSpec{Action: rebootv1.ActionReplace}) })
		drained := func(name string) *play { return request(name, partOf("p")).prepare() }
		replace := func(p *play) *play {
			Expect(api.Delete(ctx, p.enter(rebootv1.PhaseRebooting).machine)).To(Succeed())
			return p
		}

		It("may delete a drained Machine, but starts the next only once the replacement is there", func() {
			watch()
			replace(drained("w1")).enter(rebootv1.PhaseSucceeded)
			addMachines(map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}, "w5")
			replace(drained("w2")).enter(rebootv1.PhaseSucceeded)
			letItSinkIn()
			drained("w3")
			Expect(verdict()).To(ConsistOf(broken(checker.Budget, "w3", "2 of 4 were healthy")))
		})

		It("is judged at the deletion as at an order, unless a person or a scale-down deleted", func() {
			addMachines(map[string]string{clusterv1.MachineDeploymentNameLabel: "md"}, "w5")
			setObstacles()
			lingering := machine("w1")
			edit(lingering, func() { lingering.Finalizers = []string{clusterv1.MachineFinalizer} })
			watch()
			replace(drained("w1"))
			replace(drained("w2"))
			Expect(api.Delete(ctx, drained("w3").machine)).To(Succeed())
			Expect(watcher.ByHand(api).Delete(ctx, drained("w4").machine)).To(Succeed())
			surplus, md := drained("w5"), deployment()
			edit(md, func() { md.Spec.Replicas = new(int32(0)) })
			Expect(api.Delete(ctx, surplus.machine)).To(Succeed())
			Expect(verdict()).To(ConsistOf(
				broken(checker.Window, "w1", "was cordoned"), broken(checker.Window, "w1", "was deleted"),
				broken(checker.Drained, "w2", "/web"), broken(checker.Once, "w3", "no MachineReboot had passed")))
		})
	})
})
