package checker_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
)

const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

var _ = Describe("No trace in other tools' keys", func() {
	BeforeEach(setStage)
	// reboot borrows both keys, and lets giveBack say what is left.
	reboot := func(name string, giveBack func(labels, annotations map[string]string)) {
		p := request(name).prepare()
		edit(p.node, func() {
			metav1.SetMetaDataLabel(&p.node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
			p.node.Annotations[scaleDownDisabled], p.node.Annotations[rebootv1.BorrowedAnnotation] = "true", "{}"
		})
		p.issue().comeBack()
		edit(p.node, func() { giveBack(p.node.Labels, p.node.Annotations) })
		p.cleanUp().enter(rebootv1.PhaseSucceeded)
	}
	keepFor := func(grace time.Duration) func(labels, annotations map[string]string) {
		return func(labels, annotations map[string]string) {
			delete(labels, corev1.LabelNodeExcludeBalancers)
			annotations[rebootv1.BorrowedAnnotation] = fmt.Sprintf(`{"until":%q}`, time.Now().Add(grace).Format(time.RFC3339))
		}
	}

	It("lets the autoscaler's annotation stay for its grace and no longer, and the load balancers' label not at all", func() {
		watch()
		reboot("w1", keepFor(time.Hour))
		reboot("w2", keepFor(-time.Minute))
		reboot("w3", func(_, annotations map[string]string) { keepFor(time.Hour)(nil, annotations) })
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w2", scaleDownDisabled), broken(checker.NoTrace, "w2", rebootv1.BorrowedAnnotation),
			broken(checker.NoTrace, "w3", corev1.LabelNodeExcludeBalancers)))
	})

	It("wants others' values back as they were", func() {
		annotate(node("w1"), scaleDownDisabled, "false")
		annotate(node("w2"), scaleDownDisabled, "false")
		watch()
		restore := func(value string) func(labels, annotations map[string]string) {
			return func(labels, annotations map[string]string) {
				delete(labels, corev1.LabelNodeExcludeBalancers)
				delete(annotations, rebootv1.BorrowedAnnotation)
				annotations[scaleDownDisabled] = value
			}
		}
		reboot("w1", restore("false"))
		reboot("w2", restore("true"))
		annotate(node("w3"), scaleDownDisabled, "true")
		Expect(verdict()).To(ConsistOf(broken(checker.NoTrace, "w2", `is "true", and was "false"`)))
	})

	It("is broken by our delete-machine or replace that stays, and by taking another's delete-machine", func() {
		annotate(machine("w1"), clusterv1.DeleteMachineAnnotation, rebootv1.ShieldValue)
		annotate(machine("w2"), rebootv1.ReplaceAnnotation, "played")
		annotate(machine("w3"), clusterv1.DeleteMachineAnnotation, "yes")
		annotate(machine("w4"), clusterv1.DeleteMachineAnnotation, "yes")
		watch()
		request("w3").start()
		annotate(machine("w3"), clusterv1.DeleteMachineAnnotation, rebootv1.ShieldValue)
		Expect(verdict()).To(ConsistOf(
			broken(checker.NoTrace, "w1", clusterv1.DeleteMachineAnnotation), broken(checker.NoTrace, "w2", rebootv1.ReplaceAnnotation),
			broken(checker.NoTrace, "w3", "else's delete-machine")))
	})

	It("allows a hook's Job and pod, on any Node, only while the Machine that they serve is under way", func() {
		DeferCleanup(func() {
			Expect(api.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace(namespace), client.PropagationPolicy(metav1.DeletePropagationBackground))).To(Succeed())
		})
		watch()
		p := request("w1").prepare()
		runHook("here", "w1", "w1")
		runHook("elsewhere", "w1", "w3")
		runHook("left", "w2", "w1")
		p.issue()
		Expect(verdict()).To(ConsistOf(broken(checker.NoTrace, "w2", "our Job left"), broken(checker.NoTrace, "w2", "our pod left")))
	})
})

func runHook(name, serving, on string) {
	runPod(name, on, func(p *corev1.Pod) {
		p.Labels[rebootv1.HostPodLabel], p.Labels[clusterv1.PodDrainLabel] = "hook", "skip"
		p.Spec.RestartPolicy = corev1.RestartPolicyNever
		p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "MACHINE_NAME", Value: serving}}
		job := &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: *p.Spec.DeepCopy()}}}
		job.Labels = map[string]string{rebootv1.HookOfLabel: "played"}
		create(job)
	})
}
