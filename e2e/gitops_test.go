package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
)

// inGit asks for one Machine's reboot in each way that there is. The times are as a person might spell them.
const inGit = `
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RebootPolicy
metadata: {name: all}
spec:
  maxUnavailablePerCluster: 100%%
  windows: [daily]
  freezes: [{from: "2020-12-24T00:00:00+01:00", until: "2020-12-27T00:00:00+01:00"}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: annotated
  annotations: {reboot.cluster.x-k8s.io/requested-at: %[1]q}
spec:
  clusterName: test
  replicas: 1
  template:
    spec:
      clusterName: test
      version: %[2]s
      bootstrap: {dataSecretName: bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: LabMachineTemplate, name: annotated}
---
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RollingReboot
metadata: {name: dated}
spec:
  target: {kind: MachineDeployment, name: dated}
  bootedBefore: %[1]q
---
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: RollingReboot
metadata: {name: undated}
spec:
  target: {kind: MachineDeployment, name: undated}
---
apiVersion: reboot.cluster.x-k8s.io/v1alpha1
kind: MachineReboot
metadata: {name: single}
spec:
  machineName: %[3]s
  override: [Window]
`

// kubectlWith runs the real kubectl, with no environment that could lead it elsewhere, and returns what it prints.
func kubectlWith(kubeconfig, home, input string, args ...string) string {
	GinkgoHelper()
	var complaints strings.Builder
	command := exec.CommandContext(ctx, theLab.Kubectl, args...)
	command.Env, command.Stdin, command.Stderr = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home}, strings.NewReader(input), &complaints
	output, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), complaints.String)
	return string(output)
}

// resourceVersions reads the objects afresh.
func (c *cluster) resourceVersions(objects []client.Object) map[string]string {
	GinkgoHelper()
	versions := map[string]string{}
	for _, o := range objects {
		versions[fmt.Sprintf("%T %s", o, o.GetName())] = read(c, o).GetResourceVersion()
	}
	return versions
}

var _ = Describe("Manifests that are applied again, server-side", func() {
	It("change nothing and reboot nothing, before, during and after the reboots that they ask for", Label("slow"), func() {
		var spec lab.ClusterSpec
		for _, name := range []string{"annotated", "dated", "single", "undated"} {
			spec.Workers = append(spec.Workers, lab.Workers{Name: name, Replicas: 1})
		}
		spec.Behavior.BootTime = time.Hour
		c := newCluster(spec)
		c.annotate(c.object(), rebootv1.HoldAnnotation, "")

		asked := awaitNextSecond().Add(time.Millisecond).In(time.FixedZone("", 2*60*60)).Format(time.RFC3339Nano)
		manifests, home := fmt.Sprintf(inGit, asked, lab.KubeletVersion, c.w[2]), GinkgoT().TempDir()
		// What it prints changes if a write changes a spec, or any field that the manifests hold.
		apply := func() string {
			GinkgoHelper()
			return kubectlWith(theLab.Management.Kubeconfig, home, manifests, "apply", "--server-side", "--field-manager=git", "-n", c.Namespace, "-f", "-",
				"--show-managed-fields", `-o=jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {.metadata.managedFields[?(@.manager=="git")]}{"\n"}{end}`)
		}
		first := apply()
		Expect(strings.Count(first, `"manager":"git"`)).To(Equal(5))
		dated, undated := &rebootv1.RollingReboot{ObjectMeta: c.named("dated")}, &rebootv1.RollingReboot{ObjectMeta: c.named("undated")}
		applied := []client.Object{
			&rebootv1.RebootPolicy{ObjectMeta: c.named("all")}, &clusterv1.MachineDeployment{ObjectMeta: c.named("annotated")},
			dated, undated, &rebootv1.MachineReboot{ObjectMeta: c.named("single")},
		}
		applyAgain := func() {
			GinkgoHelper()
			// It is tried until no controller happens to write meanwhile.
			Eventually(func(g Gomega) {
				before := c.resourceVersions(applied)
				Expect(apply()).To(Equal(first))
				g.Expect(c.resourceVersions(applied)).To(Equal(before))
			}).Should(Succeed())
		}

		By("waiting")
		for _, name := range c.w {
			c.awaitWaiting(c.recordOf(name), rebootv1.HeldReason)
		}
		applyAgain()

		By("rebooting")
		c.unannotate(c.object(), rebootv1.HoldAnnotation)
		Eventually(c.reboots).Should(Equal(onceEach(c.w...)))
		applyAgain()

		By("having finished")
		c.Configure(quickBoots)
		c.awaitRebooted(c.w...)
		c.awaitPass(dated, rebootv1.RollingSucceeded)
		c.awaitPass(undated, rebootv1.RollingSucceeded)
		applyAgain()
		Consistently(c.records).Should(And(HaveLen(len(c.w)), HaveEach(beIn(rebootv1.PhaseSucceeded))))
		Expect(c.journal.started()).To(ConsistOf(c.w))
	})
})
