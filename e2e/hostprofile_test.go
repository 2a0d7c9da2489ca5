package e2e_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/sources"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("A HostProfile's own object", func() {
	// It is paused, and so reaches no host.
	fromSecret := func(c *cluster) *rebootv1.HostProfile {
		return &rebootv1.HostProfile{ObjectMeta: c.named("token"), Spec: rebootv1.HostProfileSpec{Paused: true, Files: []rebootv1.HostFile{
			{Path: "/etc/token", ContentFrom: &rebootv1.FileSource{Secret: &rebootv1.KeyReference{Name: "token", Key: "k"}}},
		}}}
	}

	It("follows its Secret, frees a turn that nobody has, and goes once no Machine has it", func() {
		c := newCluster(withWorkers(1))
		p := fromSecret(c)
		c.create(p)
		Eventually(c.live(p)).Should(beUnready(rebootv1.InvalidProfileReason, "Secret token does not exist"))
		Expect(read(c, p).Finalizers).To(ConsistOf(rebootv1.RestoreFinalizer))

		secret := &corev1.Secret{ObjectMeta: c.named("token"), Data: map[string][]byte{"k": []byte("one")}}
		Expect(c.management.Create(ctx, secret)).To(Succeed())
		labels := c.labelsOf(secret)
		Eventually(c.live(p)).Should(beUnready(rebootv1.UpdatePendingReason, c.w[0], "paused"))
		Eventually(labels).Should(HaveKeyWithValue(sources.MoveLabel, rebootv1.ShieldValue))
		first := read(c, p).Status
		Expect(first).To(SatisfyAll(HaveField("Machines", BeEquivalentTo(len(c.machines()))), HaveField("UpToDateMachines", BeZero())))
		old := secret.DeepCopy()
		secret.Data["k"] = []byte("two")
		Expect(c.management.Patch(ctx, secret, client.MergeFrom(old))).To(Succeed())
		Eventually(c.live(p)).Should(HaveField("Status.Revision", SatisfyAll(Not(BeEmpty()), Not(Equal(first.Revision)))))

		c.edit(p, func() { stored.Rollout{Turn: "gone"}.WriteTo(p) })
		Eventually(c.live(p)).Should(HaveField("ObjectMeta.Annotations", Not(HaveKey(rebootv1.RolloutAnnotation))))

		By("having it on the Machines, with no Secret")
		c.edit(p, func() {
			p.Spec = rebootv1.HostProfileSpec{JitterSeconds: new(int32(0)), Kubelet: &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": "dense"}}}
		})
		Eventually(labels).Should(BeEmpty())
		Eventually(c.live(p)).Should(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.UpToDateReason))

		By("deleting it while it is paused")
		c.edit(p, func() { p.Spec.Paused = true })
		c.delete(p)
		Eventually(c.live(p)).Should(beUnready(rebootv1.RestoringReason, c.w[0], "paused"))
		c.edit(p, func() { p.Spec.Paused = false })
		Eventually(c.gone(p)).Should(BeTrue())
		Expect(c.node(c.w[0]).Labels).NotTo(HaveKey("tier"))
	})

	It("goes at once when it has been moved, and finds its Machines as they were when it returns", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		p := &rebootv1.HostProfile{ObjectMeta: c.named("tier"), Spec: rebootv1.HostProfileSpec{
			JitterSeconds: new(int32(0)), Kubelet: &rebootv1.HostKubelet{NodeLabels: map[string]string{"tier": "dense"}},
		}}
		restored := p.DeepCopy()
		c.create(p)
		Eventually(c.live(p)).Should(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.UpToDateReason))
		c.annotate(p, marks.DeleteForMove, "")
		c.delete(p)
		Eventually(c.gone(p)).Should(BeTrue())
		Expect(c.node(c.w[0]).Labels).To(HaveKey("tier"))

		revived := restored.DeepCopy()
		c.create(restored)
		Eventually(c.live(restored)).Should(haveCondition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.UpToDateReason))

		By("moving it in the middle of its deletion, which brings it back with no deletionTimestamp")
		c.edit(restored, func() { restored.Spec.Paused = true })
		c.delete(restored)
		Eventually(c.live(restored)).Should(HaveField("ObjectMeta.Annotations", HaveKeyWithValue(rebootv1.RolloutAnnotation, ContainSubstring("deleted"))))
		revived.Annotations, revived.Finalizers = read(c, restored).Annotations, []string{rebootv1.RestoreFinalizer}
		c.annotate(restored, marks.DeleteForMove, "")
		Eventually(c.gone(restored)).Should(BeTrue())
		Expect(c.management.Create(ctx, revived)).To(Succeed())
		Eventually(c.gone(revived)).Should(BeTrue())
		Expect(c.node(c.w[0]).Labels).NotTo(HaveKey("tier"))
	})

	It("is refused by a manager with profiles off, which reboots without the rights that they need", Label("slow"), func() {
		c := newCluster(withWorkers(1))
		p := fromSecret(c)
		c.create(p)
		Eventually(c.live(p)).Should(beUnready(rebootv1.InvalidProfileReason))

		stopManager()
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: theLab.Manager.Namespace + "-profile-sources"}}
		Expect(c.management.Get(ctx, client.ObjectKeyFromObject(binding), binding)).To(Succeed())
		Expect(c.management.Delete(ctx, binding)).To(Succeed())
		logged := logSize(theLab.Manager.Log)
		restartManager("--host-profiles=false")
		binding.ResourceVersion = ""
		DeferCleanup(func() { Expect(c.management.Create(ctx, binding)).To(Succeed()) })

		Eventually(c.live(p)).Should(beUnready(rebootv1.ProfilesOffReason))
		Expect(c.tryEdit(p, func() { p.Spec.Serial = true })).To(beRefused("--host-profiles=false"))
		c.request(c.w[0])
		c.awaitRebooted(c.w[0])
		c.delete(p)
		Eventually(c.gone(p)).Should(BeTrue())
		log, err := os.ReadFile(theLab.Manager.Log)
		Expect(string(log[logged:]), err).NotTo(ContainSubstring("is forbidden"))
	})
})
