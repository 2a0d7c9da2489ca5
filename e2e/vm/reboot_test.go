package vm_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/checker"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
)

var _ = Describe("A Debian guest", Ordered, func() {
	var (
		w        world
		promises *checker.Checker
		pods     *podLog
		// boots are the kernel's boot IDs, as read from the serial port.
		boots []string
	)

	BeforeAll(func(ctx SpecContext) {
		Expect(guest.CheckHost()).To(Succeed())
		w.startLab(ctx)
		w.join(ctx)
		say("The Machine is Available; starting a pod on it")
		Expect(w.cluster.Deploy(ctx, lab.App{Name: "app", Replicas: 1, Edit: runOnGuest})).To(Succeed())

		var err error
		promises, err = checker.Start(context.WithoutCancel(ctx), checker.Options{
			Management: w.lab.Management.Config,
			Workload:   w.cluster.Workload.Config,
			Namespace:  w.cluster.Namespace,
			Cluster:    w.cluster.Name,
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(promises.Stop)
		pods = watchPods(ctx, w.cluster.Workload.Client)
	}, NodeTimeout(25*time.Minute))

	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			w.explainFailure()
		}
	})

	It("gets one new kernel boot ID when its MachineDeployment is annotated", func(ctx SpecContext) {
		Expect(w.guest.BootIDs()).To(HaveLen(1))
		w.requestReboot(ctx)
		record := w.waitForSuccess(ctx)

		var err error
		boots, err = w.guest.BootIDs()
		Expect(err).NotTo(HaveOccurred())
		say("Boot IDs on the serial port: %v", boots)
		Expect(boots).To(HaveExactElements(record.Spec.BootID, record.Status.NewBootID))
		Expect(boots[1]).NotTo(Equal(boots[0]))
	})

	It("is Ready and uncordoned, and runs the workload again", func(ctx SpecContext) {
		Expect(w.node(ctx, Default)).To(And(beReady(),
			HaveField("Spec.Unschedulable", false), HaveField("Status.NodeInfo.BootID", boots[1])))
		w.eventually(ctx, func(g Gomega) {
			var all corev1.PodList
			g.Expect(w.cluster.Workload.Client.List(ctx, &all, onGuest)).To(Succeed())
			g.Expect(all.Items).To(ConsistOf(And(beReady(), HaveField("Labels", HaveKeyWithValue("app", "app")))))
		})
		say("The Node is Ready and uncordoned, the workload is back and no reboot pod is left")
	})

	It("had its pod evicted and stopped before the one reboot pod was created", func() {
		// The workload's return and the reboot pod's removal come in either order.
		Eventually(pods.all).WithTimeout(time.Minute).Should(HaveLen(4))
		events := pods.all()
		Expect(events[:2]).To(HaveExactElements(
			podChange(watch.Deleted, "default"), podChange(watch.Added, rebootv1.HostNamespace)))
		Expect(events[2:]).To(ConsistOf(podChange(watch.Added, "default"), podChange(watch.Deleted, rebootv1.HostNamespace)))

		evicted := events[0].Pod
		Expect(evicted.Status.Conditions).To(ContainElement(HaveField("Reason", "EvictionByEvictionAPI")))
		Expect(evicted.Status.ContainerStatuses).To(ConsistOf(HaveField("State.Terminated.Reason", "Completed")))
		say("Pod %s was evicted and had exited before %s was created", evicted.Name, events[1].Pod.Name)
	})

	It("saw no promise broken", func(ctx SpecContext) {
		Expect(promises.Finish(ctx)).To(BeEmpty())
	})

	// From here on the test creates pods itself, which the checker would blame on the product.
	DescribeTable("is not rebooted by a pod",
		func(ctx SpecContext, change func(*corev1.Pod), outcome helper.Outcome, message string) {
			pod := hostpod.Pod(hostpod.Request{
				Name: "by-hand", NodeName: nodeName, BootID: boots[1], Deadline: time.Now().Add(time.Hour),
				Options: rebootv1.HostPod{Image: scratch.DefaultTag},
			})
			change(pod)
			Expect(w.runHelper(ctx, pod)).To(And(HaveField("Outcome", outcome), HaveField("Message", ContainSubstring(message))))
		},
		Entry("that repeats the product's", func(pod *corev1.Pod) {
			pod.Spec.Containers = pods.all()[1].Pod.Spec.Containers
		}, helper.OtherBoot, "the node is in boot"),
		Entry("that is late", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Args = helper.RebootArgs(boots[1], began)
		}, helper.Expired, "has passed"),
		Entry("that has a PID namespace of its own", func(pod *corev1.Pod) {
			pod.Spec.HostPID = false
		}, helper.Failed, "lacks hostPID"),
		// This shows that the guest enforces AppArmor, so that the product's pod got past it.
		Entry("that has the runtime's AppArmor profile", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].SecurityContext.AppArmorProfile = nil
		}, helper.Failed, "permission denied"),
	)

	It("is still in its second boot, with the annotation left in place", func(ctx SpecContext) {
		Expect(w.guest.Err()).To(Succeed())
		Expect(w.guest.BootIDs()).To(Equal(boots))
		Expect(w.record(ctx, Default).Status.Phase).To(Equal(rebootv1.PhaseSucceeded))
	})
})

func (w *world) requestReboot(ctx context.Context) {
	management := w.lab.Management.Client
	md := &clusterv1.MachineDeployment{}
	Expect(management.Get(ctx, client.ObjectKey{Namespace: w.cluster.Namespace, Name: deployment}, md)).To(Succeed())
	patch := client.MergeFrom(md.DeepCopy())
	now := time.Now().UTC().Format(time.RFC3339)
	metav1.SetMetaDataAnnotation(&md.ObjectMeta, rebootv1.RequestedAtAnnotation, now)
	say("Annotating MachineDeployment %s with %s=%s", deployment, rebootv1.RequestedAtAnnotation, now)
	Expect(management.Patch(ctx, md, patch)).To(Succeed())
}

// record gives the one MachineReboot that there must be.
func (w *world) record(ctx context.Context, g Gomega) rebootv1.MachineReboot {
	var records rebootv1.MachineRebootList
	g.Expect(w.lab.Management.Client.List(ctx, &records, client.InNamespace(w.cluster.Namespace))).To(Succeed())
	g.Expect(records.Items).To(HaveLen(1))
	return records.Items[0]
}

func (w *world) waitForSuccess(ctx context.Context) (record rebootv1.MachineReboot) {
	w.eventually(ctx, func(g Gomega) {
		before := record.Status.Phase
		if record = w.record(ctx, g); record.Status.Phase != before {
			say("MachineReboot %s is %s", record.Name, record.Status.Phase)
		}
		g.Expect(record.Status.Phase).To(Equal(rebootv1.PhaseSucceeded), "conditions: %v", record.Status.Conditions)
	})
	return record
}

// runHelper creates a pod, waits for the helper's report and deletes the pod.
func (w *world) runHelper(ctx context.Context, pod *corev1.Pod) (word helper.Result) {
	workload := w.cluster.Workload.Client
	// Without our labels, the manager does not take it for a pod that it left behind.
	pod.Labels = nil
	Expect(workload.Create(ctx, pod)).To(Succeed())
	w.eventually(ctx, func(g Gomega) {
		g.Expect(workload.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
		var spoke bool
		word, spoke = hostpod.Word(pod)
		g.Expect(spoke).To(BeTrue(), "the helper has not reported. %s", hostpod.Trouble(pod))
	})
	Expect(hostpod.Delete(ctx, workload, pod)).To(Succeed())
	say("The helper reports %s: %s", word.Outcome, word.Message)
	return word
}
