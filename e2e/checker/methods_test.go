package checker_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

// setObstacles gives w1 a closed window and w2 a pod, and leaves room in the budget for all.
func setObstacles() {
	addPolicy("room", limitTo("4"))
	annotate(machine("w1"), rebootv1.WindowAnnotation, windowFrom(time.Hour))
	runPod("web", "w2")
}

// orderPastObstacles also gives w3 an order before the point of no return.
func orderPastObstacles(give func(*play) *play, act string) {
	GinkgoHelper()
	give(request("w1").prepare().enter(rebootv1.PhaseRebooting))
	give(request("w2").prepare().enter(rebootv1.PhaseRebooting))
	give(request("w3").prepare())
	Expect(verdict()).To(ConsistOf(
		broken(checker.Window, "w1", "was cordoned"), broken(checker.Window, "w1", act),
		broken(checker.Drained, "w2", "/web"), broken(checker.Once, "w3", "no MachineReboot had passed")))
}

func silence(name string) {
	n := node(name)
	editStatus(n, func() { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
}

func (p *play) callAgent() *play {
	editStatus(p.node, func() {
		metav1.SetMetaDataAnnotation(&p.node.ObjectMeta, rebootv1.OrderAnnotation, p.order())
		p.node.Status.Conditions = append(p.node.Status.Conditions, corev1.NodeCondition{Type: rebootv1.RebootReadyCondition, Status: corev1.ConditionTrue})
	})
	return p
}

var _ = Describe("An order to another agent", func() {
	BeforeEach(setStage)

	It("is allowed on a drained Node, and on a silent one whose pods are terminating", func() {
		runPod("web", "w1", func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(30)) })
		silence("w1")
		watch()
		p := request("w1").prepare()
		evict("web")
		p.enter(rebootv1.PhaseRebooting).callAgent().comeBack()
		edit(p.node, func() { delete(p.node.Annotations, rebootv1.OrderAnnotation) })
		p.cleanUp().enter(rebootv1.PhaseSucceeded)
		Expect(verdict()).To(BeEmpty())
	})

	It("is judged as a pod is", func() {
		setObstacles()
		watch()
		orderPastObstacles((*play).callAgent, "was told to reboot")
	})

	It("must lapse before the window closes", func() {
		addPolicy("room", limitTo("4"))
		annotate(deployment(), rebootv1.WindowAnnotation, windowFrom(-time.Hour))
		watch()
		for name, lasts := range map[string]time.Duration{"w1": time.Minute, "w2": 2 * time.Hour} {
			p := request(name).prepare().enter(rebootv1.PhaseRebooting)
			p.deadline = time.Now().Add(lasts)
			p.callAgent()
		}
		Expect(verdict()).To(ConsistOf(broken(checker.Window, "w2", "deadline past the end")))
	})

	It("is bound by Quorum, and must not outlast the cordon", func() {
		addControlPlane("cp1", "cp2", "cp3")
		watch()
		p := request("cp1").prepare()
		cordonAsAdmin("cp2")
		letItSinkIn()
		p.enter(rebootv1.PhaseRebooting).callAgent().cleanUp().enter(rebootv1.PhaseCancelled)
		Expect(verdict()).To(ConsistOf(
			broken(checker.Quorum, "cp1", "cp2 was not healthy"), broken(checker.Drained, "cp1", "still had RebootReady"),
			broken(checker.NoTrace, "cp1", "condition RebootReady"), broken(checker.NoTrace, "cp1", rebootv1.OrderAnnotation)))
	})
})

const powerCycle = "reboot.metal3.io"

// host is unstructured since Metal3's types are no dependency.
func host(name string) *unstructured.Unstructured {
	h := &unstructured.Unstructured{}
	h.SetAPIVersion("metal3.io/v1alpha1")
	h.SetKind("BareMetalHost")
	h.SetNamespace(namespace)
	h.SetName("host-" + name)
	return h
}

func (p *play) markHost(annotations map[string]string) *play {
	h := host(p.machine.Name)
	edit(h, func() { h.SetAnnotations(annotations) })
	return p
}

func (p *play) askMetal3() *play {
	return p.markHost(map[string]string{powerCycle: "", rebootv1.OrderAnnotation: p.order()})
}

func (p *play) cyclePower() *play {
	return p.markHost(map[string]string{rebootv1.OrderAnnotation: p.order()})
}

var _ = Describe("An order to Metal3", Ordered, ContinueOnFailure, func() {
	BeforeEach(setStage)
	addHosts := func() {
		_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"testdata"}, ErrorIfPathMissing: true})
		Expect(err).NotTo(HaveOccurred())
		for _, name := range []string{"w1", "w2", "w3"} {
			create(host(name))
		}
	}

	It("is judged as a pod is, even if Metal3 is installed late", func() {
		setObstacles()
		watch()
		addHosts()
		letItSinkIn()
		orderPastObstacles((*play).askMetal3, "was told to reboot")
	})

	It("is allowed as a fallback, and again after one that was taken back; a person's own is not judged", func() {
		addHosts()
		watch()
		annotate(host("w2"), powerCycle, "")
		p := request("w1").prepare().issue().enter(rebootv1.PhaseDraining).enter(rebootv1.PhaseRebooting)
		p.askMetal3().markHost(nil).askMetal3().cyclePower()
		own := host("w1")
		Expect(watcher.ByHand(api).Patch(ctx, own, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"reboot.metal3.io":""}}}`)))).To(Succeed())
		p.cyclePower().comeBack().markHost(nil).cleanUp().enter(rebootv1.PhaseSucceeded)
		Expect(verdict()).To(BeEmpty())
	})

	It("may follow a signal that was ignored, but not one after which the node went silent", func() {
		addPolicy("room", limitTo("4"))
		addHosts()
		silence("w3")
		watch()
		ignored, booting, hung := request("w1").prepare().issue(), request("w2").prepare().issue(), request("w3").prepare()
		letItSinkIn()
		ignored.signal()
		booting.signal()
		silence("w2")
		letItSinkIn()
		ignored.askMetal3()
		booting.askMetal3()
		hung.enter(rebootv1.PhaseRebooting).askMetal3()
		Expect(verdict()).To(ConsistOf(broken(checker.Once, "w2", "silent after a signal")))
	})

	It("must not be carried out twice, come after the boot has ended, or outlast the cordon", func() {
		addPolicy("room", limitTo("4"))
		addHosts()
		watch()
		request("w1").prepare().enter(rebootv1.PhaseRebooting).askMetal3().cyclePower().askMetal3().cyclePower()
		late := request("w2").prepare().issue().comeBack()
		left := request("w3").prepare().enter(rebootv1.PhaseRebooting).askMetal3()
		letItSinkIn()
		late.askMetal3()
		left.cleanUp().enter(rebootv1.PhaseCancelled)
		Expect(verdict()).To(ConsistOf(
			broken(checker.Once, "w1", "power-cycled 2 times"), broken(checker.Once, "w2", "had already ended"),
			broken(checker.Drained, "w3", "still had "+powerCycle), broken(checker.NoTrace, "w3", "its BareMetalHost has our")))
	})
})

var _ = Describe("A simulated reboot", func() {
	BeforeEach(setStage)
	pinned := func(name, bootID string) func(*rebootv1.MachineReboot) {
		return func(r *rebootv1.MachineReboot) { r.Name, r.Spec.BootID = name, bootID }
	}
	simulate := func(p *play) *play {
		p.method = rebootv1.MethodSimulate
		return p.prepare().issue()
	}
	succeed := func(p *play, marked bool) {
		p.cleanUp().enter(rebootv1.PhaseSucceeded)
		editStatus(p.record, func() { p.record.Status.Simulated = marked })
	}

	It("ends one boot after another, for every record that names it", func() {
		annotate(machine("w2"), rebootv1.LastBootAnnotation, `{"bootID":"boot-1+simulated-1"}`)
		watch()
		succeed(simulate(request("w1")), true)
		rider := request("w1", pinned("rider", "boot-1+simulated-1"))
		succeed(simulate(request("w1", pinned("second", "boot-1+simulated-1"))), true)
		rider.enter(rebootv1.PhaseSucceeded)
		request("w1", pinned("real", "boot-1+simulated-2")).prepare().finish()
		request("w2").enter(rebootv1.PhaseSucceeded)
		Expect(verdict()).To(BeEmpty())
	})

	It("must be marked, must not signal, and ends no other boot", func() {
		watch()
		succeed(simulate(request("w1")), false)
		succeed(simulate(request("w2")).signal(), true)
		request("w2", pinned("next", "boot-1+simulated-1")).enter(rebootv1.PhaseSucceeded)
		succeed(request("w3").prepare().issue(), true)
		Expect(verdict()).To(ConsistOf(
			broken(checker.Once, "w1", "not marked as simulated"), broken(checker.NoHarm, "w2", "only to be simulated"),
			broken(checker.Once, "w2", "next succeeded while"), broken(checker.Once, "w3", "still showed the boot")))
	})
})
