package e2e_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simnode"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

func beProtected() types.GomegaMatcher { return haveAnnotation(scaleDownDisabled, "true") }

func beExcluded() types.GomegaMatcher {
	return WithTransform(client.Object.GetLabels, HaveKey(corev1.LabelNodeExcludeBalancers))
}

// nodeHistory is the versions of one Node.
type nodeHistory []sighting[*corev1.Node]

// from drops the versions before the first that matches, of which there must be one.
func (h nodeHistory) from(matcher types.GomegaMatcher) nodeHistory {
	GinkgoHelper()
	i := slices.IndexFunc(h, func(v sighting[*corev1.Node]) bool {
		matches, _ := matcher.Match(v.object)
		return matches
	})
	Expect(i).To(BeNumerically(">=", 0), "no version of the Node matches")
	return h[i:]
}

var _ = Describe("The autoscaler and load balancers", func() {
	It("are kept from a node from its cordon on, for the times set, and find their earlier values again", func() {
		const drainTraffic, grace = 7 * time.Second, 8 * time.Second
		c := newCluster(withWorkers(2))
		c.addPolicy(rebootv1.RebootPolicySpec{MaxUnavailable: limit("2"), Drain: &rebootv1.Drain{
			LoadBalancerSeconds: new(int32(drainTraffic.Seconds())), AutoscalerGraceSeconds: new(int32(grace.Seconds())),
		}})
		annotated, labelled := c.node(c.w[0]), c.node(c.w[1])
		c.annotate(annotated, scaleDownDisabled, "false")
		c.labelNode(labelled.Name, corev1.LabelNodeExcludeBalancers, "storage")
		versions := versionsOf[*corev1.Node](c.workload, &corev1.NodeList{}, "")

		asked := time.Now()
		c.requestAll(c.deployment(md))
		c.awaitRebooted(c.w...)
		By("restarting the manager, which must remember the grace period")
		restartManager()
		Eventually(c.live(annotated)).Should(And(haveAnnotation(scaleDownDisabled, "false"), Not(beExcluded())))
		Eventually(c.live(labelled)).Should(HaveField("Annotations", Not(HaveKey(scaleDownDisabled))))
		Expect(read(c, labelled).Labels).To(HaveKeyWithValue(corev1.LabelNodeExcludeBalancers, "storage"))

		Expect(c.Events(simnode.Signalled)).To(HaveLen(2))
		for _, signal := range c.Events(simnode.Signalled) {
			var history nodeHistory
			Eventually(func() *corev1.Node {
				history = slices.DeleteFunc(versions(), func(v sighting[*corev1.Node]) bool { return v.object.Name != signal.Node })
				return history[len(history)-1].object
			}).ShouldNot(beProtected())
			cordoned := history.from(beCordoned())
			uncordoned := cordoned.from(Not(beCordoned()))
			for _, v := range cordoned[:len(cordoned)-len(uncordoned)] {
				Expect(v.object).To(And(beProtected(), beExcluded()))
			}
			// A watch may lag, so each wait is measured from a time that is surely before its start.
			Expect(signal.Time).To(BeTemporally(">", asked.Add(drainTraffic)))
			promised := stored.BorrowedOf(uncordoned[0].object).Until
			Expect(promised).To(BeTemporally(">=", signal.Time.Truncate(time.Second).Add(grace)))
			Expect(uncordoned.from(Not(beProtected()))[0].at).To(BeTemporally(">", promised))
		}
	})

	It("get their time without a policy, in a cluster that has them", Label("slow"), func() {
		spec := withWorkers(1)
		spec.Workers[0].Edit = func(d *clusterv1.MachineDeployment) {
			d.Annotations = map[string]string{clusterv1.AutoscalerMinSizeAnnotation: "0", clusterv1.AutoscalerMaxSizeAnnotation: "3"}
		}
		c := newCluster(spec)
		c.create(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "shop"},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 443}}},
		})
		record := c.request(c.w[0])
		Eventually(c.live(record)).Should(tell("load balancers until"))
		Expect(c.node(c.w[0])).To(And(beCordoned(), beProtected(), beExcluded()))

		By("cancelling, which gives the node its traffic back at once")
		c.cancel(record)
		c.awaitPhase(record, rebootv1.PhaseCancelled)
		Consistently(c.live(c.node(c.w[0]))).Should(And(Not(beCordoned()), beProtected(), Not(beExcluded())))
		Expect(c.reboots()).To(BeEmpty())
	})
})
