package vm_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/clusterctl"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/manifests"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/process"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/tunnel"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/vm/guest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/release/repository"
)

var _ = Describe("A release, installed by clusterctl in a cluster whose only node is the guest", Ordered, Label("slow", "release"), func() {
	var (
		w         world
		ctl       *clusterctl.Clusterctl
		release   repository.Written
		namespace string
	)

	BeforeAll(func(ctx SpecContext) {
		Expect(guest.CheckHost()).To(Succeed())
		var err error
		ctl, err = clusterctl.New(ctx, os.Stdout, GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		release, err = ctl.AddRelease(ctx, repository.Release{Images: []string{guest.Architecture}, Progress: os.Stdout})
		Expect(err).NotTo(HaveOccurred())
		w.manageItself(ctx, filepath.Join(release.Dir, repository.ImageFile(guest.Architecture)))
	}, NodeTimeout(25*time.Minute))

	JustAfterEach(func(ctx SpecContext) {
		if !CurrentSpecReport().Failed() {
			return
		}
		w.explainFailure()
		if namespace != "" {
			say("%s", w.sh(ctx, "tail -n 30 /var/log/pods/"+namespace+"_*/*/*.log"))
		}
	})

	It("runs both replicas from the release's image, and these serve the webhooks", func(ctx SpecContext) {
		say("Installing %s with clusterctl", release.Dir)
		Expect(clusterctl.Prepare(ctx, w.lab)).To(Succeed())
		Expect(ctl.Run(ctx, w.lab, "init", "--addon", "reboot")).Error().NotTo(HaveOccurred())
		installed, err := manifests.Installed(ctx, w.lab.Management.Client, repository.ProviderLabel)
		Expect(err).NotTo(HaveOccurred())
		namespace = installed.Deployment.Namespace
		Eventually(ctx, w.tryBadPolicy).WithTimeout(time.Minute).Should(MatchError(ContainSubstring("failed calling webhook")))

		w.issueCertificate(ctx, installed)
		Expect(w.awaitManagers(ctx, namespace)).To(HaveEach(HaveField("Spec.Containers", ConsistOf(HaveField("Image", release.Image)))))
		Expect(w.lab.Manager).To(BeNil(), "no manager runs on the host")
	})

	It("drains and reboots the node under itself once, and hands it back", func(ctx SpecContext) {
		Expect(w.cluster.Deploy(ctx, lab.App{Name: "app", Replicas: 1, Edit: runOnGuest})).To(Succeed())
		// The manager's PodDisruptionBudget would hold the drain of the only node.
		Expect(w.lab.Management.Client.Create(ctx, &rebootv1.RebootPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, Name: "only-node"},
			Spec: rebootv1.RebootPolicySpec{Drain: &rebootv1.Drain{
				PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}},
			}},
		})).To(Succeed())
		promises := w.watchPromises(ctx)
		pods := watchPods(ctx, w.cluster.Workload.Client, nodeName)
		managers := w.awaitManagers(ctx, namespace)
		leader := w.leader(ctx, namespace, managers)

		w.expectOneReboot(ctx, func() { w.requestReboot(ctx) })
		Expect(w.node(ctx, Default)).To(And(beReady(), HaveField("Spec.Unschedulable", false)))
		Expect(pods.all()[:2]).To(evictOneAndThenOrderTheReboot())
		Expect(pods.all()[1].Pod.Spec.Containers).To(ConsistOf(HaveField("Image", release.Image)))
		w.awaitManagers(ctx, namespace)
		Expect(w.leader(ctx, namespace, managers)).NotTo(Equal(leader), "a new process of the same pods has finished the reboot")
		Expect(promises.Finish(ctx)).To(BeEmpty())
	})
})

// manageItself makes the guest the one node of a management cluster that has no add-on yet.
func (w *world) manageItself(ctx context.Context, imageArchive string) {
	ports, free, err := process.ReservePorts(1)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(free)
	gateway := ports[0].Address()
	toGuest, err := tunnel.Open(func(ctx context.Context, address string) (net.Conn, error) {
		pod, err := w.endpoint(ctx, address)
		if err != nil {
			return nil, err
		}
		return guest.DialPod(ctx, gateway, pod)
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(toGuest.Close)

	// It has no control-plane Machine, since the scheduler would put a replica on that simulated node.
	w.startLab(ctx, lab.Options{NoAddon: true, ExtraSANs: []string{guest.APIServerIP, guest.ServiceIP}, PodTunnel: toGuest.Socket},
		lab.ClusterSpec{SelfManaged: true})
	w.join(ctx, guest.Options{Archives: []string{imageArchive}, Gateway: gateway})
}

// tryBadPolicy offers a window that only the webhook can tell is wrong.
func (w *world) tryBadPolicy(ctx context.Context) error {
	return w.lab.Management.Client.Create(ctx, &rebootv1.RebootPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, Name: "bad"},
		Spec:       rebootv1.RebootPolicySpec{Windows: []string{"Caturday 02:00-04:00 UTC"}},
	}, client.DryRunAll)
}

// awaitManagers waits until both replicas are Ready on the guest, and one of them refuses a request.
func (w *world) awaitManagers(ctx context.Context, namespace string) []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	w.eventually(ctx, func(g Gomega) {
		g.Expect(w.lab.Management.Client.List(ctx, &pods, client.InNamespace(namespace), onGuest)).To(Succeed())
		g.Expect(pods.Items).To(And(HaveLen(2), HaveEach(beReady())))
		g.Expect(w.tryBadPolicy(ctx)).To(MatchError(And(ContainSubstring("denied the request"), ContainSubstring("Caturday"))))
	})
	say("Both replicas are Ready on the guest, and the webhook has refused a bad policy")
	return pods.Items
}

// leader gives the identity of the process that holds the Lease, which must be in one of the pods.
func (w *world) leader(ctx context.Context, namespace string, pods []corev1.Pod) string {
	GinkgoHelper()
	var leases coordinationv1.LeaseList
	w.eventually(ctx, func(g Gomega) {
		g.Expect(w.lab.Management.Client.List(ctx, &leases, client.InNamespace(namespace))).To(Succeed())
		g.Expect(leases.Items).To(ConsistOf(HaveField("Spec.HolderIdentity", HaveValue(Or(HavePrefix(pods[0].Name+"_"), HavePrefix(pods[1].Name+"_"))))))
	})
	say("The leader is %s", *leases.Items[0].Spec.HolderIdentity)
	return *leases.Items[0].Spec.HolderIdentity
}
