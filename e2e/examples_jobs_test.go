package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
)

// What the samples do beyond a verdict. The command's tests give their verdicts, through plan.

var _ = Describe("The sample for", Label("slow"), func() {
	applySample := func(c *cluster, job string) {
		GinkgoHelper()
		text, err := os.ReadFile("../config/samples/jobs/" + job + ".yaml")
		Expect(err).NotTo(HaveOccurred())
		var policy rebootv1.RebootPolicy
		Expect(yaml.UnmarshalStrict(text, &policy)).To(Succeed())
		c.addPolicy(policy.Spec)
	}

	It("Ceph waits for HEALTH_OK, and sets noout on the host from before the drain until after the boot", func() {
		const rook = "rook-ceph"
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "storage", Replicas: 1}}})
		node := c.node(c.w[0])
		c.labelNode(node.Name, "topology.rook.io/rack", "a")
		var definition, ceph unstructured.Unstructured
		Expect(yaml.Unmarshal([]byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cephclusters.ceph.rook.io},
  spec: {group: ceph.rook.io, scope: Namespaced, names: {kind: CephCluster, plural: cephclusters},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`), &definition)).To(Succeed())
		Expect(yaml.Unmarshal([]byte(`{apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: main, namespace: rook-ceph},
  status: {ceph: {health: HEALTH_WARN}}}`), &ceph)).To(Succeed())
		c.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rook}})
		c.create(&definition)
		Eventually(func() error { return c.workload.Create(ctx, &ceph) }).Should(Succeed())
		applySample(c, "ceph")
		c.addPolicy(rebootv1.RebootPolicySpec{Priority: 1, Verify: &rebootv1.Verify{SettleSeconds: new(int32(0))}})
		runningHook := func() *corev1.Pod {
			GinkgoHelper()
			var pod corev1.Pod
			Eventually(c.pods).WithArguments(rook).Should(ContainElement(
				And(HaveField("Status.Phase", corev1.PodRunning), HaveField("Annotations", Not(HaveKey(simnode.ExitAnnotation)))), &pod))
			return &pod
		}

		record := c.request(node.Name)
		c.awaitWaiting(record, rebootv1.GateClosedReason, "false for CephCluster")
		c.edit(&ceph, func() {
			Expect(unstructured.SetNestedField(ceph.Object, "HEALTH_OK", "status", "ceph", "health")).To(Succeed())
		})

		hook := runningHook()
		Expect(cephArguments(hook)).To(HaveSuffix(" osd set-group noout " + node.Name + "\n"))
		Expect(c.node(node.Name)).NotTo(beCordoned())
		c.endPod(hook)

		hook = runningHook()
		Expect(cephArguments(hook)).To(HaveSuffix(" osd unset-group noout " + node.Name + "\n"))
		Expect(c.reboots()).To(Equal(onceEach(node.Name)))
		c.endPod(hook)
		c.awaitRebooted(node.Name)
	})

	It("GPU jobs lets a Job finish on the cordoned node, and keeps the cordon until the GPUs are back", func() {
		c := newCluster(lab.ClusterSpec{Workers: []lab.Workers{{Name: "gpu", Replicas: 1}}, Behavior: simnode.Behavior{GPUs: 8}})
		name := c.w[0]
		training := c.runTraining(name, "training", "sleep", corev1.PodRunning)
		c.edit(training, func() { training.Labels[batchv1.JobNameLabel] = "training" })
		c.Node(name).Configure(func(b *simnode.Behavior) { b.GPUDelay = 24 * time.Hour })
		c.Node(name).WriteOldFile(simnode.Sentinel, "", time.Hour)
		applySample(c, "gpu-jobs")

		record := c.recordOf(name)
		Eventually(c.live(record)).Should(beUnready(rebootv1.WaitingForPodsReason, "default/training"))
		Expect(c.node(name)).To(beCordoned())
		Expect(c.reboots()).To(BeEmpty())

		c.endPod(training)
		Eventually(c.live(record)).Should(tell(simnode.GPU + " is 0 and was 8"))
		Expect(c.node(name)).To(beCordoned())
		c.Node(name).Configure(func(b *simnode.Behavior) { b.GPUDelay = 0 })
		c.awaitRebooted(name)
	})
})

// cephArguments runs the pod's script with its variables, and with a ceph that prints what it is given.
func cephArguments(pod *corev1.Pod) string {
	GinkgoHelper()
	dir, container := GinkgoT().TempDir(), pod.Spec.Containers[0]
	Expect(os.WriteFile(filepath.Join(dir, "ceph"), []byte("#!/bin/sh\necho \"$@\"\n"), 0o700)).To(Succeed())
	script := exec.CommandContext(ctx, container.Command[0], container.Command[1:]...)
	script.Env = []string{"PATH=" + dir}
	for _, variable := range container.Env {
		script.Env = append(script.Env, variable.Name+"="+variable.Value)
	}
	output, err := script.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}
