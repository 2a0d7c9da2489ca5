package lab_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

func machineNames(ctx context.Context, c *lab.Cluster) []string {
	GinkgoHelper()
	machines, err := c.Machines(ctx)
	Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, machine := range machines {
		names = append(names, machine.Name)
	}
	return names
}

func nodeNames(ctx context.Context, c *lab.Cluster) []string {
	GinkgoHelper()
	var nodes corev1.NodeList
	Expect(c.Workload.Client.List(ctx, &nodes)).To(Succeed())
	var names []string
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
}

var _ = Describe("Cluster API in the lab", func() {
	It("scales, rolls out with a drain, and deletes a cluster", func(ctx SpecContext) {
		c := createCluster(ctx, lab.ClusterSpec{ControlPlane: 1, Workers: []lab.Workers{{Name: "md-0", Replicas: 1}}})
		Expect(c.Deploy(ctx, lab.App{Name: "web", Replicas: 1})).To(Succeed())
		cluster := &clusterv1.Cluster{}
		Expect(theLab.Management.Client.Get(ctx, c.Key(), cluster)).To(Succeed())
		Expect(cluster.Status.ControlPlane.AvailableReplicas).To(HaveValue(BeEquivalentTo(1)))
		old := machineNames(ctx, c)
		Expect(old).To(HaveLen(2))

		By("replacing every Machine and adding one")
		Expect(c.RollOut(ctx, "md-0")).To(Succeed())
		Expect(c.RollOut(ctx, c.ControlPlaneName())).To(Succeed())
		Expect(c.Scale(ctx, "md-0", 2)).To(Succeed())
		Expect(c.WaitSettled(ctx)).To(Succeed())
		fresh := machineNames(ctx, c)
		Expect(fresh).To(And(HaveLen(3), Not(ContainElement(BeElementOf(old)))))
		Expect(nodeNames(ctx, c)).To(Equal(fresh))
		Expect(c.Nodes()).To(HaveLen(3))
		var pods corev1.PodList
		Expect(c.Workload.Client.List(ctx, &pods)).To(Succeed())
		Expect(pods.Items).To(ConsistOf(HaveField("Spec.NodeName", BeElementOf(fresh))))

		By("deleting the Cluster")
		Expect(theLab.Management.Client.Delete(ctx, cluster)).To(Succeed())
		Eventually(func() error { return theLab.Management.Client.Get(ctx, c.Key(), cluster) }).Should(Satisfy(apierrors.IsNotFound))
		Expect(machineNames(ctx, c)).To(BeEmpty())
		Expect(c.Nodes()).To(BeEmpty())
	})

	It("replaces a worker and a control-plane Machine that have lost power", func(ctx SpecContext) {
		c := createCluster(ctx, lab.ClusterSpec{
			ControlPlane: 3, Workers: []lab.Workers{{Name: "md-0", Replicas: 2}}, HealthCheckTimeout: 5 * time.Second,
		})
		before := machineNames(ctx, c)
		worker, controlPlane := before[0], before[4]
		c.Node(worker).PowerOff()
		c.Node(controlPlane).PowerOff()

		Eventually(machineNames).WithArguments(ctx, c).ShouldNot(ContainElement(BeElementOf(worker, controlPlane)))
		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(machineNames(ctx, c)).To(And(HaveLen(5), ContainElements(before[1:4])))
		Expect(nodeNames(ctx, c)).To(Equal(machineNames(ctx, c)))

		By("removing the cluster")
		Expect(c.Remove(ctx)).To(Succeed())
		Expect(machineNames(ctx, c)).To(BeEmpty())
		Eventually(func() error {
			return theLab.Management.Client.Get(ctx, client.ObjectKey{Name: c.Namespace}, &corev1.Namespace{})
		}).Should(Satisfy(apierrors.IsNotFound))
	})

	It("takes a Machine whose kubelet it does not simulate", func(ctx SpecContext) {
		c := createCluster(ctx, lab.ClusterSpec{ExtraSANs: []string{"192.0.2.1"}})
		Expect(c.AddWorkers(ctx, lab.Workers{Name: "real", Replicas: 1, ExternalProviderID: "lab://test/guest"})).To(Succeed())
		kubeconfig, err := c.KubeletKubeconfig("guest", "https://"+c.APIServerAddress)
		Expect(err).NotTo(HaveOccurred())
		config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		config.ServerName = "192.0.2.1"

		outside, err := simnode.NewFleet(ctx, c.Name, config)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(outside.Stop)
		outside.Add(simnode.Spec{Name: "guest", KubeletVersion: lab.KubeletVersion})

		Expect(c.WaitSettled(ctx)).To(Succeed())
		Expect(c.Machines(ctx)).To(ConsistOf(HaveField("Status.NodeRef.Name", "guest")))
		Expect(c.Nodes()).To(BeEmpty())
	})

	It("passes an API server on with nothing of its last cluster, whose kubeconfig then opens nothing", func(ctx SpecContext) {
		first := createCluster(ctx, lab.ClusterSpec{})
		secret := &corev1.Secret{}
		Expect(theLab.Management.Client.Get(ctx, client.ObjectKey{Namespace: first.Namespace, Name: first.Name + "-kubeconfig"}, secret)).To(Succeed())
		config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
		Expect(err).NotTo(HaveOccurred())
		stale := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces()
		added := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "added", Finalizers: []string{"example.org/never"}}}
		Expect(stale.Create(ctx, added, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		Expect(stale.Patch(ctx, "default", types.MergePatchType, []byte(`{"metadata":{"labels":{"changed":""}}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		Expect(first.Remove(ctx)).To(Succeed())

		second := createCluster(ctx, lab.ClusterSpec{})
		Expect(second.APIServerAddress).To(Equal(first.APIServerAddress))
		var namespaces corev1.NamespaceList
		Expect(second.Workload.Client.List(ctx, &namespaces)).To(Succeed())
		Expect(namespaces.Items).To(And(HaveLen(4), HaveEach(HaveField("Labels", Not(HaveKey("changed"))))))
		_, err = stale.Create(ctx, added, metav1.CreateOptions{})
		Expect(err).To(Or(Satisfy(apierrors.IsForbidden), Satisfy(apierrors.IsUnauthorized)))
	})

	It("gives the manager and other users only the rights that RBAC grants", func(ctx SpecContext) {
		manager := kubernetes.NewForConfigOrDie(theLab.Manager.Config)
		_, err := manager.RbacV1().ClusterRoles().List(ctx, metav1.ListOptions{})
		Expect(err).To(MatchError(ContainSubstring(`"system:serviceaccount:capi-reboot-system:capi-reboot-manager" cannot list`)))

		stranger, err := theLab.Management.As("stranger")
		Expect(err).NotTo(HaveOccurred())
		Expect(stranger.Client.List(ctx, &clusterv1.MachineList{})).To(Satisfy(apierrors.IsForbidden))
	})

	It("sends the add-on's webhooks to the manager that is told to serve them", func(ctx SpecContext) {
		url := func() string {
			var configuration admissionv1.MutatingWebhookConfiguration
			Expect(theLab.Management.Client.Get(ctx, client.ObjectKey{Name: "capi-reboot-mutating-webhook-configuration"}, &configuration)).To(Succeed())
			return *configuration.Webhooks[0].ClientConfig.URL
		}
		first := url()
		second, err := theLab.NewManager(ctx, "second")
		Expect(err).NotTo(HaveOccurred())
		Expect(second.ServeWebhooks(ctx)).To(Succeed())
		Expect(url()).To(And(HavePrefix("https://127.0.0.1:"), HaveSuffix("/mutate-machinereboot"), Not(Equal(first))))
		Expect(theLab.Manager.ServeWebhooks(ctx)).To(Succeed())
		Expect(url()).To(Equal(first))
	})

	It("collects warnings", func(ctx SpecContext) {
		api, warnings, err := theLab.Management.WithWarnings()
		Expect(err).NotTo(HaveOccurred())
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "warned", Finalizers: []string{"example.org/a"}}}
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "1"}
		object.OwnerReferences = []metav1.OwnerReference{owner, owner}
		Expect(api.Client.Create(ctx, object, client.DryRunAll)).To(Succeed())
		Expect(warnings.Take()).To(ConsistOf(ContainSubstring("duplicate")))
		Expect(warnings.All()).To(BeEmpty())
	})

	It("refuses a name that Kubernetes would", func(ctx SpecContext) {
		_, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Name: "../Demo"})
		Expect(err).To(MatchError(ContainSubstring("ClusterSpec.Name")))
	})
})
