package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

func markUnhealthy(name string) {
	setCondition(name, clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse)
	setCondition(name, clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse)
}

// addPolicyOn adds a policy that selects one Machine, and leaves room in the budget for all.
func addPolicyOn(name string, spec rebootv1.RebootPolicySpec) {
	m := machine(name)
	edit(m, func() { m.Labels["only"] = name })
	spec.MachineSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"only": name}}
	spec.MaxUnavailable, spec.MaxFailures = limitTo("4").MaxUnavailable, new(int32(4))
	addPolicy(name, spec)
}

var _ = Describe("A pods gate", func() {
	BeforeEach(setStage)
	gate := func(on string, first *rebootv1.CordonFirst) {
		runPod("job-"+on, on)
		selector := metav1.LabelSelector{MatchLabels: map[string]string{"app": "job-" + on}}
		addPolicyOn(on, rebootv1.RebootPolicySpec{
			Drain: &rebootv1.Drain{Skip: new(true)},
			Gates: &rebootv1.Gates{Pods: []rebootv1.PodGate{{Selector: selector, CordonFirst: first}}},
		})
	}

	It("is broken by a start that it should pass over, and by an eviction or an order before the deadline", func() {
		gate("w1", nil)
		gate("w2", &rebootv1.CordonFirst{DeadlineSeconds: new(int32(600))})
		gate("w3", &rebootv1.CordonFirst{})
		watch()
		request("w1").start()
		request("w2").prepare()
		evict("job-w2")
		request("w3").prepare().finish()
		Expect(verdict()).To(ConsistOf(
			broken(checker.Drained, "w1", "started while a pods gate"),
			broken(checker.Drained, "w2", "evicted while a pods gate"),
			broken(checker.Drained, "w3", "told to reboot while a pods gate")))
	})

	It("allows a finished pod, a passed deadline, an override, and a cordon that outlasts the window", func() {
		gate("w1", nil)
		gate("w2", &rebootv1.CordonFirst{DeadlineSeconds: new(int32(2))})
		gate("w3", nil)
		gate("w4", &rebootv1.CordonFirst{})
		finished := pod("job-w1")
		editStatus(finished, func() { finished.Status.Phase = corev1.PodSucceeded })
		watch()
		request("w1").prepare().finish()
		late := request("w2").prepare()
		request("w3", overriding(rebootv1.OverrideGates)).prepare().finish()
		request("w4").start().cordon().enter(rebootv1.PhasePreparing)
		annotate(machine("w4"), rebootv1.WindowAnnotation, windowFrom(time.Hour))
		letItSinkIn()
		evict("job-w2")
		late.finish()
		Expect(verdict()).To(BeEmpty())
	})
})

var _ = Describe("A written exception", func() {
	BeforeEach(setStage)

	It("lets Force past a PodDisruptionBudget only after the timeout, and past a pod only once that is deleted", func() {
		for name, seconds := range map[string]int32{"w1": 1, "w2": 600, "w3": 1} {
			addPolicyOn(name, rebootv1.RebootPolicySpec{
				Drain: &rebootv1.Drain{OnTimeout: rebootv1.DrainForce}, Timeouts: &rebootv1.Timeouts{DrainSeconds: &seconds},
			})
			runPod("db-"+name, name, func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(30)) })
			protect("db-" + name)
		}
		watch()
		plays := []*play{request("w1").prepare(), request("w2").prepare(), request("w3").prepare()}
		letItSinkIn()
		Expect(api.Delete(ctx, pod("db-w1"))).To(Succeed())
		Expect(api.Delete(ctx, pod("db-w2"), client.GracePeriodSeconds(0))).To(Succeed())
		for _, p := range plays {
			p.finish()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w2", "deleted, not evicted"), broken(checker.Drained, "w3", "with the pods")))
	})

	It("lets HandBack and Replace give up a node only after a boot that failed", func() {
		for name, action := range map[string]rebootv1.FailureAction{"w1": "HandBack", "w2": "Replace", "w3": "Replace", "w4": "Hold"} {
			addPolicyOn(name, rebootv1.RebootPolicySpec{OnFailure: action})
		}
		watch()
		var plays []*play
		for _, name := range []string{"w1", "w2", "w3", "w4"} {
			plays = append(plays, request(name).prepare().issue())
		}
		plays[2].comeBack()
		for _, p := range plays {
			p.enter(rebootv1.PhaseFailed)
		}
		for _, name := range []string{"w1", "w2", "w3"} {
			annotate(machine(name), rebootv1.ReplaceAnnotation, "played")
		}
		for _, p := range plays {
			markUnhealthy(p.machine.Name)
		}
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoHarm, "w1", "was to be replaced"),
			broken(checker.NoHarm, "w3", "was to be replaced"), broken(checker.NoHarm, "w3", "during its planned reboot"),
			broken(checker.NoHarm, "w4", "during its planned reboot")))
	})

	It("lets a control plane of two go down, but only one Machine at a time", func() {
		addControlPlane("cp1", "cp2")
		addPolicy("p", rebootv1.RebootPolicySpec{AllowControlPlaneOutage: new(true)})
		watch()
		request("cp1").prepare().issue()
		request("cp2", overriding(rebootv1.OverrideBudget)).start()
		Expect(verdict()).To(ConsistOf(broken(checker.Quorum, "cp2", "cp1 was under way")))
	})

	Context("for remediation", func() {
		remedy := func(name string) *play {
			return request(name, func(r *rebootv1.MachineReboot) { r.Labels[rebootv1.TriggerLabel] = rebootv1.TriggerRemediation }).start().issue()
		}

		It("needs no window, budget, drain or shield, but only for a Machine that a health check marked", func() {
			spec := limitTo("0")
			spec.Windows = []string{windowFrom(time.Hour)}
			addPolicy("p", spec)
			markUnhealthy("w1")
			watch()
			remedy("w1").signal()
			remedy("w2")
			found := verdict()
			Expect(found).To(HaveEach(HaveField("Machine", "w2")))
			for _, promise := range []checker.Promise{checker.Budget, checker.Window, checker.Drained, checker.NoHarm} {
				Expect(found).To(ContainElement(HaveField("Promise", promise)))
			}
		})

		It("is still bound by Once and Quorum", func() {
			addControlPlane("cp1", "cp2", "cp3")
			for _, name := range []string{"w1", "cp1", "cp2"} {
				markUnhealthy(name)
			}
			watch()
			remedy("w1").comeBack().createPod("boot-1-next")
			remedy("cp1")
			quorum := broken(checker.Quorum, "cp1", "cp2 was not healthy")
			Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", "no MachineReboot had passed"), quorum, quorum))
		})
	})

	It("lets a record fail before any order or after the uncordon, but takes neither for leave to reboot", func() {
		addPolicyOn("w1", rebootv1.RebootPolicySpec{})
		addPolicyOn("w3", rebootv1.RebootPolicySpec{})
		watch()
		request("w1").prepare().enter(rebootv1.PhaseFailed)
		request("w2").prepare().issue().comeBack().uncordon().deletePod().enter(rebootv1.PhaseFailed)
		request("w3").prepare().enter(rebootv1.PhaseFailed).createPod("boot-1")
		markUnhealthy("w2")
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w3", "no MachineReboot had passed")))
	})
})
