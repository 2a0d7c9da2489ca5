package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
)

var _ = Describe("A power cycle", func() {
	var f *fleet
	BeforeEach(func() {
		f = newFleet().addDeployment("md", 3)
		f.machine("md-1").Spec.InfrastructureRef.Kind = "Metal3Machine"
		trigger(f.machine("md-1"), anHourAgo)
	})

	It("reaches a silent node only if a person asks for that very one", func() {
		f.policy(spec{Method: &rebootv1.Method{Type: rebootv1.MethodMetal3}})
		f.node("md-1").Status.Conditions[0].Status = "Unknown"
		Expect(f.verdict("md-1")).To(waitAs(rebootv1.MachineNotReadyReason, "may be booting"))
		f.request("md-1")
		Expect(f.verdict("md-1")).To(be(admission.Start))
	})

	It("takes the Machine's word that its Node is Ready, if the Node is not given", func() {
		f.policy(spec{Method: &rebootv1.Method{Type: rebootv1.MethodMetal3}})
		f.withoutNodes()
		f.condition("md-1", "NodeReady", "True")
		Expect(f.verdict("md-1")).To(be(admission.Start))
		f.condition("md-1", "NodeReady", "Unknown")
		Expect(f.verdict("md-1")).To(waitAs(rebootv1.MachineNotReadyReason, "may be booting"))
	})

	It("goes before an older request for the same Machine, which it serves too", func() {
		record := f.request("md-1")
		record.Spec.Method, record.CreationTimestamp = &rebootv1.MethodChoice{Type: rebootv1.MethodMetal3}, metav1.NewTime(anHourAgo.Add(time.Minute))
		Expect(f.decide().Requests).To(HaveExactElements(
			And(HaveField("Record", Not(BeNil())), HaveField("Outcome", admission.Start)),
			HaveField("Outcome", admission.Rebooting)))
	})
})
