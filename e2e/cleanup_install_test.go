package e2e_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/labtest"
)

var _ = Describe("clusterctl-reboot cleanup, by what is left of the install,", Label("slow"), func() {
	It("refuses for a Deployment, a leader or a lack of rights, and keeps the webhooks of one that is scaled down", func() {
		c := newCluster(withWorkers(1))
		DeferCleanup(c.reinstall)
		restartManager(electing...)
		Eventually(c.command).WithArguments("cleanup").Should(exitWith(1, "is renewing the Lease"))
		stopManager()
		Expect(c.command("cleanup", "--as", "nobody")).To(exitWith(1, "cannot tell whether a manager still runs"))
		Expect(c.cleanUp(0)).To(listAs("Kept", "ValidatingWebhookConfiguration", "capi-reboot", "-A"))
		Expect(fleetCommand("cleanup", "-n", "absent")).To(exitWith(1, "there is no Cluster in namespace absent"))

		ours := map[string]string{clusterv1.ProviderNameLabel: "addon-reboot"}
		deployment := &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "manager", Labels: ours},
			Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: ours}, Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: ours},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "example.invalid/manager"}}},
			}},
		}
		Expect(c.management.Create(ctx, deployment)).To(Succeed())
		DeferCleanup(func() { Expect(c.management.Delete(ctx, deployment)).To(Succeed()) })
		Expect(c.command("cleanup", "--yes")).To(exitWith(1, "Deployment "+c.Namespace+"/manager", "clusterctl delete"))
		scaledDown := deployment.DeepCopy()
		scaledDown.Spec.Replicas = new(int32(0))
		Expect(c.management.Patch(ctx, scaledDown, client.MergeFrom(deployment))).To(Succeed())
		Expect(fleetCommand("cleanup", "-A", "--yes")).To(printAll("only scaled down"))
		Expect(ourWebhooks()).To(HaveLen(2))
	})

	// The other specs need the CRDs, and so does the checker, so this one has a lab of its own.
	It("lets Terminating CRDs go, and finishes from the marks alone once they are gone", func() {
		own := labtest.Start(ctx, lab.Options{ClusterAPIFlags: []string{lab.Unthrottled}})
		created, err := own.CreateCluster(ctx, withWorkers(2))
		Expect(err).NotTo(HaveOccurred())
		c := &cluster{Cluster: created, management: own.Management.Client, workload: created.Workload.Client, journal: keepJournal(own, created.Namespace)}
		for _, machine := range c.machines() {
			c.w = append(c.w, machine.Name)
		}
		draining, rebooting := c.w[0], c.w[1]
		run := func(flags ...string) commandRun {
			return awaitCommand(startCommand(own.Management.Kubeconfig, append([]string{"cleanup", "-A", "--yes", "-o", "json"}, flags...)...))
		}
		ourCRDs := func() (found []client.Object) {
			list := &metav1.PartialObjectMetadataList{}
			list.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
			Expect(c.management.List(ctx, list)).To(Succeed())
			for i := range list.Items {
				if strings.HasSuffix(list.Items[i].Name, "."+rebootv1.Group) {
					found = append(found, &list.Items[i])
				}
			}
			return found
		}
		c.blockDrain(draining)
		boot := c.keepShuttingDown(rebooting)
		expectAsBefore := c.remember()
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("100%")})
		c.requestAll(c.deployment(md))
		c.awaitPhase(c.recordOf(draining), rebootv1.PhaseDraining)
		Eventually(c.pods).WithArguments(rebootv1.HostNamespace).Should(HaveLen(1))
		Eventually(c.live(c.machine(rebooting))).Should(haveCondition(rebootv1.InServiceCondition, metav1.ConditionFalse, "Rebooting"))
		own.Manager.Kill()

		By("removing one record by force, and then the CRDs")
		lost := c.recordOf(rebooting)
		c.edit(lost, func() { lost.Finalizers = nil })
		c.delete(lost)
		for _, crd := range ourCRDs() {
			Expect(c.management.Delete(ctx, crd)).To(Succeed())
		}
		Eventually(ourCRDs).Should(ConsistOf(HaveField("Name", HavePrefix("machinereboots."))))
		Expect(linesOf(5, run())).To(listAs("Left", "Machine", rebooting, "old boot"))
		expectAsBefore(draining)
		Eventually(ourCRDs).Should(BeEmpty())
		Expect(c.pods(rebootv1.HostNamespace)).To(BeEmpty())
		Expect(linesOf(5, run())).To(And(HaveLen(1), listAs("Left", "Machine", rebooting, "old boot")))
		Expect(c.node(rebooting)).To(beCordoned())

		boot()
		Eventually(run).WithPolling(time.Second).Should(exitWith(0))
		expectAsBefore(c.w...)
		Expect(c.reboots()).To(Equal(onceEach(rebooting)))

		By("forgetting the last boots only when told to")
		Expect(c.machines()).To(HaveEach(HaveField("Annotations", HaveKey(rebootv1.LastBootAnnotation))))
		Expect(linesOf(0, run("--forget"))).To(HaveLen(2))
		Expect(c.machines()).To(HaveEach(HaveField("Annotations", Not(HaveKey(rebootv1.LastBootAnnotation)))))
	})
})
