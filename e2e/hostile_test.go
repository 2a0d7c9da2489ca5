package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose/prosetest"
)

var _ = Describe("A Node that reports control characters by the megabyte", func() {
	It("is shown in short, plain text, and its reboot goes on", func() {
		c := newCluster(withWorkers(1))
		name := c.w[0]
		junk := strings.ToValidUTF8(prosetest.Hostile(400<<10), "")
		node := c.node(name)
		c.annotate(node, rebootv1.HoldAnnotation, junk[:100<<10])
		c.editStatus(node, func() {
			node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: corev1.UniqueVolumeName(junk)}}
		})
		bePlain := HaveField("Status.Conditions", HaveEach(HaveField("Message", prosetest.BeOneLine(4096))))

		record := c.request(name)
		c.awaitWaiting(record, rebootv1.HeldReason, "%!s%n")
		Expect(read(c, record)).To(bePlain)

		c.unannotate(node, rebootv1.HoldAnnotation)
		Eventually(c.live(record)).Should(haveCondition(rebootv1.ReadyCondition, metav1.ConditionFalse, string(rebootv1.PhaseDraining), "to detach", "%!s%n"))
		Expect(read(c, record)).To(bePlain)
		Eventually(c.eventsOn(c.machine(name))).Should(HaveEach(prosetest.BeOneLine(1100)))

		c.editStatus(node, func() { node.Status.VolumesAttached = nil })
		c.awaitRebooted(name)
	})
})
