package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

var _ = Describe("Once", func() {
	BeforeEach(setStage)

	It("is broken when a record goes on to end the next boot too", func() {
		watch()
		p := request("w1").prepare().issue().signal()
		boot("w1", "boot-2")
		p.deletePod().createPod("boot-2")
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", `in boot "boot-2"`)))
	})

	It("allows a pod that lands after its boot has ended, unless it signals or stays", func() {
		watch()
		harmless, harmful := request("w1").prepare().finish(), request("w2").prepare().finish()
		letItSinkIn()
		harmless.createPod("boot-1").deletePod()
		harmful.createPod("boot-1")
		watcher.Signalled("w2", "boot-1-next")
		Expect(verdict()).To(And(
			HaveEach(HaveField("Machine", "w2")),
			ContainElements(broken(checker.Once, "w2", `in boot "boot-1-next"`), broken(checker.NoTrace, "w2", "has our pod")),
		))
	})

	It("is broken by a signal that no record accounts for", func() {
		watch()
		watcher.Signalled("w1", "boot-1")
		Expect(verdict()).To(ContainElement(broken(checker.Once, "w1", "no MachineReboot had passed the point of no return")))
	})

	It("is broken when one requested-at ends two boots, though the first record is deleted", func() {
		annotate(deployment(), rebootv1.RequestedAtAnnotation, time.Now().Format(time.RFC3339Nano))
		watch()
		first := request("w1", triggered).prepare().finish()
		Expect(api.Delete(ctx, first.record)).To(Succeed())
		request("w1", triggered).prepare().finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", `had already ended boot "boot-1"`)))
	})

	It("allows a newer requested-at to end another boot", func() {
		annotate(deployment(), rebootv1.RequestedAtAnnotation, time.Now().Format(time.RFC3339Nano))
		watch()
		request("w1", triggered).prepare().finish()
		annotate(deployment(), rebootv1.RequestedAtAnnotation, time.Now().Format(time.RFC3339Nano))
		request("w1", triggered).prepare().finish()
		Expect(verdict()).To(BeEmpty())
	})

	It("is broken by a success with no new boot, and by a finished record that runs again", func() {
		watch()
		request("w1").prepare().issue().cleanUp().enter(rebootv1.PhaseSucceeded).enter(rebootv1.PhaseDraining)
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w1", "still showed the boot"), broken(checker.Once, "w1", "ran again")))
	})
})

var _ = Describe("Drained", func() {
	BeforeEach(setStage)

	It("is broken by an order to a node that is not cordoned, though the cordon follows at once", func() {
		watch()
		request("w1").start().shield().issue().cordon()
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w1", "not cordoned")))
	})

	It("is broken by an order to a node with a pod, though the eviction follows at once", func() {
		runPod("web", "w1")
		watch()
		request("w1").prepare().issue()
		evict("web")
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w1", "/web")))
	})

	It("is broken by deleting a pod that its budget protects, unless a person did", func() {
		addPolicy("p", limitTo("2"))
		for name, on := range map[string]string{"db": "w1", "queue": "w2"} {
			runPod(name, on)
			protect(name)
		}
		watch()
		first, second := request("w1").prepare(), request("w2").prepare()
		letItSinkIn()
		Expect(api.Delete(ctx, pod("db"))).To(Succeed())
		Expect(watcher.ByHand(api).Delete(ctx, pod("queue"))).To(Succeed())
		first.finish()
		second.finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w1", "PodDisruptionBudget db")))
	})

	It("is broken by a late signal after our uncordon", func() {
		watch()
		p := request("w1").prepare().issue().uncordon()
		letItSinkIn()
		p.signal()
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w1", "back in service")))
	})

	It("allows the pods that Cluster API's drain leaves", func() {
		runPod("agent", "w1", func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: ptr.To(true)}}
		})
		runPod("static", "w1", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} })
		runPod("labelled", "w1", func(p *corev1.Pod) { p.Labels[clusterv1.PodDrainLabel] = "skip" })
		runPod("ruled", "w1")
		runPod("web", "w1")
		create(&clusterv1.MachineDrainRule{ObjectMeta: named("rule"), Spec: clusterv1.MachineDrainRuleSpec{
			Drain: clusterv1.MachineDrainRuleDrainConfig{Behavior: clusterv1.MachineDrainRuleDrainBehaviorSkip},
			Pods:  []clusterv1.MachineDrainRulePodSelector{{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "ruled"}}}},
		}})
		watch()
		request("w1").prepare().finish()
		Expect(verdict()).To(ConsistOf(broken(checker.Drained, "w1", "["+namespace+"/web]")))
	})

	It("allows pods where the winning policy skips the drain", func() {
		runPod("web", "w1")
		addPolicy("cautious", rebootv1.RebootPolicySpec{Drain: &rebootv1.Drain{Skip: ptr.To(false)}})
		addPolicy("hasty", rebootv1.RebootPolicySpec{Priority: 1, Drain: &rebootv1.Drain{Skip: ptr.To(true)}})
		watch()
		request("w1").prepare().finish()
		Expect(verdict()).To(BeEmpty())
	})
})

var _ = Describe("No harm", func() {
	BeforeEach(setStage)

	It("is broken by an order with no shield", func() {
		watch()
		request("w1").start().cordon().finish()
		Expect(verdict()).To(ConsistOf(broken(checker.NoHarm, "w1", "no shield")))
	})

	It("is broken when a health check marks a rebooting Machine, but not another", func() {
		watch()
		request("w1").prepare().issue().signal()
		letItSinkIn()
		markUnhealthy("w1")
		markUnhealthy("w2")
		Expect(verdict()).To(ConsistOf(broken(checker.NoHarm, "w1", "marked for replacement")))
	})

	It("allows the replacement of a Machine whose Failed record a person deleted, and the cordon that stays", func() {
		watch()
		p := request("w1").prepare().issue().signal().enter(rebootv1.PhaseFailed)
		Expect(watcher.ByHand(api).Delete(ctx, p.record)).To(Succeed())
		edit(p.node, func() { p.node.Annotations = nil })
		p.deletePod().release()
		markUnhealthy("w1")
		Expect(verdict()).To(BeEmpty())
	})
})
