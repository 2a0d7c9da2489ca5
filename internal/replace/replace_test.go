package replace_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
)

var now = time.Date(2027, 3, 26, 2, 0, 0, 0, time.UTC)

// world applies steps to the facts, as the API servers would.
type world struct {
	replace.Facts
	remains replace.Remains
	actions []replace.Action
}

func nodeThatIs(status corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "old"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}},
	}
}

func deadWorker() *world {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "m1", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "set", Controller: new(true)},
	}}}
	machine.Spec.ProviderID, machine.Status.NodeRef.Name = "metal://1", "n1"
	machine.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: "example.org", Kind: "Server", Name: "s1"}
	marks.Replace(machine, "it is dead")
	return &world{Facts: replace.Facts{
		Now: now, Cluster: &clusterv1.Cluster{}, Name: "m1", Machine: machine,
		Owner: &metav1.PartialObjectMetadata{}, Node: nodeThatIs(corev1.ConditionUnknown),
	}}
}

func deadMember() *world {
	w := deadWorker()
	w.Machine.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	w.Machine.OwnerReferences[0].Kind, w.Owner = "SomeControlPlane", nil
	return w
}

// run takes steps until one waits or touches the workload cluster, and returns that.
func (w *world) run() replace.Step {
	GinkgoHelper()
	w.actions, w.Remains = nil, nil
	for range 10 {
		step := replace.Next(w.Facts)
		switch step.Action {
		case replace.Inspect:
			w.Remains = &w.remains
			continue
		case replace.WriteCluster:
			w.Cluster = step.Cluster
		case replace.WriteMachine, replace.WriteConditions:
			w.Machine = step.Machine
		case replace.DeleteMachine:
			w.Machine.DeletionTimestamp = &metav1.Time{Time: now}
		default:
			return step
		}
		w.actions = append(w.actions, step.Action)
	}
	Fail("the steps do not end")
	return replace.Step{}
}

func (w *world) set(kind string, status metav1.ConditionStatus) {
	meta.SetStatusCondition(&w.Machine.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: "Theirs"})
}

var _ = Describe("A worker", func() {
	It("is noted, freed from the drain of its dead node, and then deleted", func() {
		w := deadWorker()
		w.run()
		Expect(w.actions).To(Equal([]replace.Action{replace.WriteCluster, replace.WriteMachine, replace.DeleteMachine}))
		Expect(w.Cluster.Annotations[rebootv1.ReplacingAnnotation]).To(MatchJSON(
			`{"m1":{"nodeName":"n1","nodeUID":"old","providerID":"metal://1","infrastructure":{"apiGroup":"example.org","kind":"Server","name":"s1"}}}`))
		Expect(w.Machine.Annotations).To(And(HaveKey(clusterv1.ExcludeNodeDrainingAnnotation), HaveKey(clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation)))
	})

	It("is drained for as long as its kubelet reports", func() {
		w := deadWorker()
		for _, status := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown, corev1.ConditionTrue} {
			w.Node = nodeThatIs(status)
			w.run()
			Expect(w.Machine.DeletionTimestamp).NotTo(BeNil())
			Expect(metav1.HasAnnotation(w.Machine.ObjectMeta, clusterv1.ExcludeNodeDrainingAnnotation)).To(Equal(status == corev1.ConditionUnknown))
		}
	})

	It("is followed when its owner deletes it first", func() {
		w := deadWorker()
		w.Machine.DeletionTimestamp = &metav1.Time{Time: now}
		w.run()
		Expect(w.actions).To(Equal([]replace.Action{replace.WriteCluster, replace.WriteMachine}))
	})

	It("is kept if its Node is Ready again, unless a health check finds it unhealthy", func() {
		w := deadWorker()
		w.Node = nodeThatIs(corev1.ConditionTrue)
		w.run()
		Expect(w.Machine).To(And(HaveField("Annotations", BeEmpty()), HaveField("DeletionTimestamp", BeNil())))

		marks.Replace(w.Machine, "its disk is full")
		w.set(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse)
		w.run()
		Expect(w.actions).To(ContainElement(replace.DeleteMachine))
	})

	It("keeps only what others set if the mark goes just before the deletion", func() {
		w := deadWorker()
		theirs := map[string]string{clusterv1.ExcludeNodeDrainingAnnotation: "theirs"}
		w.Machine.Annotations[clusterv1.ExcludeNodeDrainingAnnotation] = "theirs"
		w.run()
		w.Machine.DeletionTimestamp = nil
		marks.Keep(w.Machine)
		w.run()
		Expect(w.Machine.Annotations).To(Equal(theirs))
		Expect(w.Cluster.Annotations).To(BeEmpty())
	})

	DescribeTable("is left as it is, and an event says why", func(change func(*world), why string) {
		w := deadWorker()
		change(w)
		Expect(w.run().Event).To(HaveField("Message", ContainSubstring(why)))
		Expect(w.actions).To(BeEmpty())
	},
		Entry("with no owner", func(w *world) { w.Machine.OwnerReferences = nil }, "nothing would replace it"),
		Entry("with an owner of another API", func(w *world) { w.Machine.OwnerReferences[0].APIVersion = "example.org/v1" }, "nothing would replace it"),
		Entry("with an owner that is gone", func(w *world) { w.Owner = nil }, "MachineSet set is gone"),
		Entry("with a paused owner", func(w *world) { w.Owner.Annotations = map[string]string{clusterv1.PausedAnnotation: ""} }, "set is paused"),
		Entry("under a hold", func(w *world) { w.KeepOff = "Held by the Node" }, "Held"),
		Entry("under someone's shield", func(w *world) { w.Machine.Annotations[clusterv1.MachineSkipRemediationAnnotation] = "" }, "skip-remediation"),
		Entry("while its Node cannot be read", func(w *world) { w.Node, w.Unreachable = nil, "no route" }, "no route"),
	)

	DescribeTable("is not written to", func(change func(*world)) {
		w := deadWorker()
		change(w)
		Expect(w.run().Action).To(Equal(replace.Wait))
		Expect(w.actions).To(BeEmpty())
	},
		Entry("in a paused Cluster", func(w *world) { w.Cluster.Spec.Paused = new(true) }),
		Entry("when paused", func(w *world) { w.Machine.Annotations[clusterv1.PausedAnnotation] = "" }),
		Entry("in a Cluster that is being deleted", func(w *world) { w.Cluster.DeletionTimestamp = &metav1.Time{Time: now} }),
	)
})

var _ = DescribeTable("A worker that a pass would delete", func(change func(*world), why string) {
	w := deadWorker()
	change(w)
	Expect(replace.NoSuccessor(w.Machine, w.Owner)).To(MatchRegexp(why))
},
	Entry("has a successor if its MachineSet is at work", func(*world) {}, "^$"),
	Entry("has none without an owner", func(w *world) { w.Machine.OwnerReferences, w.Owner = nil, nil }, "No MachineSet"),
	Entry("has none if that is being deleted", func(w *world) { w.Owner.DeletionTimestamp = &metav1.Time{Time: now} }, "set is gone or being deleted"),
)

var _ = Describe("A control-plane Machine", func() {
	It("is handed over once, and taken back with the mark", func() {
		w := deadMember()
		w.run()
		Expect(w.actions).To(Equal([]replace.Action{replace.WriteCluster, replace.WriteConditions}))
		Expect(w.Machine.Status.Conditions).To(And(HaveLen(2), HaveEach(HaveField("Status", metav1.ConditionFalse))))

		w.set(clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse)
		w.run()
		Expect(w.actions).To(BeEmpty())

		w.Node = nodeThatIs(corev1.ConditionTrue)
		w.run()
		Expect(w.Machine.Status.Conditions).To(BeEmpty())
		Expect(w.Cluster.Annotations).To(BeEmpty())
	})

	It("keeps a health check's own finding", func() {
		w := deadMember()
		w.set(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse)
		w.run()
		marks.Keep(w.Machine)
		w.run()
		Expect(w.Machine.Status.Conditions).To(ConsistOf(HaveField("Reason", "Theirs")))
	})

	It("is left wholly to the provider that deletes it", func() {
		w := deadMember()
		w.run()
		w.Machine.DeletionTimestamp = &metav1.Time{Time: now}
		w.run()
		Expect(w.actions).To(Equal([]replace.Action{replace.WriteCluster}))
		Expect(w.Cluster.Annotations).To(BeEmpty())
	})

	It("is not handed over if nothing owns it", func() {
		w := deadMember()
		w.Machine.OwnerReferences = nil
		Expect(w.run().Event.Message).To(ContainSubstring("No control-plane provider"))
		Expect(w.actions).To(BeEmpty())
	})
})
