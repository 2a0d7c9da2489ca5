package vm_test

import (
	"context"
	"slices"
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
		boots    []string
	)

	BeforeAll(func(ctx SpecContext) {
		Expect(guest.CheckHost()).To(Succeed())
		w.startLab(ctx, lab.Options{ManagerFlags: []string{"--host-helper-image=" + scratch.DefaultTag}},
			lab.ClusterSpec{ControlPlane: 1, PodSecurity: "restricted", ExtraSANs: []string{guest.APIServerIP}})
		w.join(ctx, guest.Options{Images: []scratch.Image{scratch.Product(scratch.DefaultTag, guest.Architecture)}})
		say("The Machine is Available; starting a pod on it")
		Expect(w.cluster.Deploy(ctx, lab.App{Name: "app", Replicas: 1, Edit: runOnGuest})).To(Succeed())
		promises = w.watchPromises(ctx)
		pods = watchPods(ctx, w.cluster.Workload.Client, nodeName)
	}, NodeTimeout(25*time.Minute))

	JustAfterEach(func() {
		if CurrentSpecReport().Failed() {
			w.explainFailure()
		}
	})

	It("gets one new kernel boot ID when its MachineDeployment is annotated", func(ctx SpecContext) {
		Expect(w.guest.BootIDs()).To(HaveLen(1))
		w.expectOneReboot(ctx, func() { w.requestReboot(ctx) })
		boots = w.boots()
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
		Expect(events[:2]).To(evictOneAndThenOrderTheReboot())
		Expect(events[2:]).To(ConsistOf(podChange(watch.Added, "default"), podChange(watch.Deleted, rebootv1.HostNamespace)))

		evicted := events[0].Pod
		Expect(evicted.Status.Conditions).To(ContainElement(HaveField("Reason", "EvictionByEvictionAPI")))
		Expect(evicted.Status.ContainerStatuses).To(ConsistOf(HaveField("State.Terminated.Reason", "Completed")))
		say("Pod %s was evicted and had exited before %s was created", evicted.Name, events[1].Pod.Name)
	})

	policySpecs(&w)

	Context("given HostProfiles", Label("profiles"), func() {
		JustAfterEach(func(ctx SpecContext) {
			if CurrentSpecReport().Failed() {
				w.explainUpdate(ctx)
			}
		})

		inPlaceSpecs(&w)
		Context("that stop the kubelet from starting", Label("slow"), func() { rollBackSpecs(&w) })
		Context("that need a reboot", Label("slow"), func() { bootSpecs(&w) })
	})

	It("saw no promise broken", Label("profiles"), func(ctx SpecContext) {
		Expect(promises.Finish(ctx)).To(BeEmpty())
	})

	// From here on the test creates pods itself, which the checker would blame on the product.
	Context("given pods made by hand", func() {
		var records []rebootv1.MachineReboot
		BeforeAll(func(ctx SpecContext) { boots, records = w.boots(), w.records(ctx, Default) })

		It("is not rebooted by the product's first pod, run again", func(ctx SpecContext) {
			pod := w.rebootPod(hostpod.Request{})
			pod.Spec.Containers = pods.all()[1].Pod.Spec.Containers
			Expect(w.runHelper(ctx, pod)).To(report(helper.OtherBoot, "the node is in boot"))
		})

		rebootPodSpecs(&w)
		probePodSpecs(&w)

		It("is still in the same boot, with the annotation left in place", func(ctx SpecContext) {
			Expect(w.guest.Err()).To(Succeed())
			Expect(w.guest.BootIDs()).To(Equal(boots))
			Expect(w.records(ctx, Default)).To(HaveLen(len(records)))
		})
	})
})

func (w *world) requestReboot(ctx context.Context) {
	md := &clusterv1.MachineDeployment{}
	Expect(w.lab.Management.Client.Get(ctx, client.ObjectKey{Namespace: w.cluster.Namespace, Name: deployment}, md)).To(Succeed())
	now := time.Now().UTC().Format(time.RFC3339)
	say("Annotating MachineDeployment %s with %s=%s", deployment, rebootv1.RequestedAtAnnotation, now)
	w.edit(ctx, md, func() { metav1.SetMetaDataAnnotation(&md.ObjectMeta, rebootv1.RequestedAtAnnotation, now) })
}

func (w *world) records(ctx context.Context, g Gomega) []rebootv1.MachineReboot {
	var records rebootv1.MachineRebootList
	g.Expect(w.lab.Management.Client.List(ctx, &records, client.InNamespace(w.cluster.Namespace))).To(Succeed())
	return records.Items
}

// boots are the kernel's boot IDs, as read from the serial port.
func (w *world) boots() []string {
	GinkgoHelper()
	boots, err := w.guest.BootIDs()
	Expect(err).NotTo(HaveOccurred())
	return boots
}

func (w *world) lastBoot() string {
	boots := w.boots()
	return boots[len(boots)-1]
}

func (w *world) console() string {
	GinkgoHelper()
	console, err := w.guest.Console()
	Expect(err).NotTo(HaveOccurred())
	return console
}

// expectOneReboot checks that ask leads to one more MachineReboot, which succeeds, and one more boot.
func (w *world) expectOneReboot(ctx context.Context, ask func()) rebootv1.MachineReboot {
	GinkgoHelper()
	before := w.boots()
	record := w.expectRecord(ctx, rebootv1.PhaseSucceeded, ask)
	say("Boot IDs on the serial port: %v", w.boots())
	Expect(record.Spec.BootID).To(Equal(before[len(before)-1]))
	Expect(record.Status.NewBootID).NotTo(BeElementOf(before))
	Expect(w.boots()).To(Equal(append(before, record.Status.NewBootID)))
	return record
}

// expectRecord checks that ask leads to one more MachineReboot of the guest, and how that ends.
func (w *world) expectRecord(ctx context.Context, end rebootv1.Phase, ask func()) (record rebootv1.MachineReboot) {
	GinkgoHelper()
	machine, before := w.machine(ctx, Default).Name, w.records(ctx, Default)
	ask()
	w.eventually(ctx, func(g Gomega) {
		records := slices.DeleteFunc(w.records(ctx, g), func(r rebootv1.MachineReboot) bool {
			return r.Spec.MachineName != machine || slices.ContainsFunc(before, func(old rebootv1.MachineReboot) bool { return old.UID == r.UID })
		})
		g.Expect(records).To(HaveLen(1))
		if records[0].Status.Phase != record.Status.Phase {
			say("MachineReboot %s is %s", records[0].Name, records[0].Status.Phase)
		}
		record = records[0]
		g.Expect(record.Status.Phase).To(BeElementOf(rebootv1.PhaseSucceeded, rebootv1.PhaseCancelled, rebootv1.PhaseFailed),
			"conditions: %v", record.Status.Conditions)
	})
	Expect(record.Status.Phase).To(Equal(end), "conditions: %v", record.Status.Conditions)
	return record
}
