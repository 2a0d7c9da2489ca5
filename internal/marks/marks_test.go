package marks_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

const skipRemediation = clusterv1.MachineSkipRemediationAnnotation

var _ = Describe("Marks on a Machine", func() {
	var machine *clusterv1.Machine
	BeforeEach(func() { machine = &clusterv1.Machine{} })

	It("grant a slot to one request", func() {
		Expect(marks.Granted(machine)).To(BeFalse())
		marks.Grant(machine, "mine")
		Expect(machine.Labels).To(Equal(map[string]string{"reboot.cluster.x-k8s.io/in-progress": "true"}))
		Expect(machine.Annotations).To(Equal(map[string]string{"reboot.cluster.x-k8s.io/granted-to": "mine"}))
		Expect(marks.GrantedTo(machine, "mine")).To(BeTrue())
		Expect(marks.GrantedTo(machine, "other")).To(BeFalse())
	})

	It("still name their request once the label is gone, so that it can clean up", func() {
		marks.Grant(machine, "mine")
		machine.Labels = nil
		Expect(marks.GrantedTo(machine, "mine")).To(BeFalse())
		Expect(marks.Grantee(machine)).To(Equal("mine"))
	})

	It("shield once, however often they are set", func() {
		marks.Shield(machine)
		marks.Shield(machine)
		Expect(machine.Annotations).To(Equal(map[string]string{skipRemediation: "reboot.cluster.x-k8s.io"}))
		Expect(machine.Spec.ReadinessGates).To(ConsistOf(clusterv1.MachineReadinessGate{ConditionType: "InService"}))
		Expect(marks.Shielded(machine)).To(BeTrue())
	})

	DescribeTable("count half a shield as neither on nor off", func(remove func()) {
		marks.Shield(machine)
		remove()
		Expect(marks.Shielded(machine)).To(BeFalse())
		Expect(marks.Unshielded(machine)).To(BeFalse())
	},
		Entry("without the annotation", func() { machine.Annotations = nil }),
		Entry("without the gate", func() { machine.Spec.ReadinessGates = nil }),
	)

	It("keep the gate when the Machine is exposed to health checks", func() {
		marks.Shield(machine)
		marks.Expose(machine)
		Expect(machine.Annotations).To(BeEmpty())
		Expect(machine.Spec.ReadinessGates).To(HaveLen(1))
	})

	It("steer a rollout until they are released", func() {
		marks.Steer(machine, true)
		Expect(machine.Annotations).To(Equal(map[string]string{"cluster.x-k8s.io/delete-machine": "reboot.cluster.x-k8s.io"}))
		marks.Release(machine)
		Expect(machine.Annotations).To(BeEmpty())
	})

	It("steer ahead until a time, which goes with the mark", func() {
		until := time.Date(2027, 3, 1, 10, 30, 0, 0, time.UTC)
		Expect(marks.SteeredUntil(machine)).To(BeZero())
		marks.SteerAhead(machine, until.In(time.FixedZone("", 3600)))
		Expect(machine.Annotations).To(Equal(map[string]string{
			"cluster.x-k8s.io/delete-machine": "reboot.cluster.x-k8s.io", "reboot.cluster.x-k8s.io/steered-until": "2027-03-01T10:30:00Z",
		}))
		Expect(marks.SteeredUntil(machine)).To(Equal(until))
		marks.Release(machine)
		Expect(machine.Annotations).To(BeEmpty())
	})

	It("have a deletion skip the drain, and leave someone else's wish for that", func() {
		machine.Annotations = map[string]string{clusterv1.ExcludeNodeDrainingAnnotation: "admin"}
		marks.SkipDrain(machine, true)
		Expect(machine.Annotations).To(HaveKey(clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation))
		marks.SkipDrain(machine, false)
		Expect(machine.Annotations).To(Equal(map[string]string{clusterv1.ExcludeNodeDrainingAnnotation: "admin"}))
	})

	It("leave someone else's choice of the Machine to delete", func() {
		machine.Annotations = map[string]string{clusterv1.DeleteMachineAnnotation: ""}
		marks.Steer(machine, true)
		marks.Steer(machine, false)
		Expect(machine.Annotations).To(Equal(map[string]string{clusterv1.DeleteMachineAnnotation: ""}))
	})

	It("ask for a replacement with the first reason, and take that back", func() {
		marks.Shield(machine)
		marks.Replace(machine, "first")
		marks.Replace(machine, "second")
		Expect(machine.Annotations).To(Equal(map[string]string{"reboot.cluster.x-k8s.io/replace": "first"}))
		marks.Keep(machine)
		Expect(machine.Annotations).To(BeEmpty())
	})

	It("keep the slot when the shield is lifted", func() {
		marks.Grant(machine, "mine")
		marks.Shield(machine)
		marks.Unshield(machine)
		Expect(marks.Unshielded(machine)).To(BeTrue())
		Expect(marks.GrantedTo(machine, "mine")).To(BeTrue())
	})

	DescribeTable("leave the Machine as they found it", func(annotations map[string]string) {
		machine.Labels, machine.Annotations = map[string]string{"team": "a"}, annotations
		machine.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: "Theirs"}}
		before := machine.DeepCopy()
		marks.Grant(machine, "mine")
		marks.Shield(machine)
		Expect(marks.Shielded(machine)).To(BeTrue())
		marks.Release(machine)
		Expect(machine).To(Equal(before))
		Expect(marks.Unshielded(machine)).To(BeTrue())
	},
		Entry("with no shield", map[string]string{"note": "x"}),
		Entry("with someone else's shield", map[string]string{skipRemediation: "admin"}),
		Entry("with someone else's shield that has no value", map[string]string{skipRemediation: ""}),
	)
})

var _ = Describe("Marks on a Node", func() {
	var node *corev1.Node
	BeforeEach(func() {
		node = &corev1.Node{}
		marks.Cordon(node, "mine")
	})

	It("cordon it in a request's name", func() {
		Expect(node.Spec.Unschedulable).To(BeTrue())
		Expect(node.Annotations).To(Equal(map[string]string{"reboot.cluster.x-k8s.io/cordoned-by": "mine"}))
		Expect(marks.CordonedBy(node)).To(Equal("mine"))
		Expect(marks.CordonedBy(nil)).To(BeEmpty())
	})

	DescribeTable("are removed", func(remove func(*corev1.Node), cordoned bool) {
		remove(node)
		Expect(node.Annotations).To(BeEmpty())
		Expect(node.Spec.Unschedulable).To(Equal(cordoned))
	},
		Entry("with the cordon", marks.Uncordon, false),
		Entry("without the cordon", marks.Disown, true),
	)
})
