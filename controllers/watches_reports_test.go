package controllers

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/event"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

// What the controllers do is tested on the lab. These are only the functions that need no server.
func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Controllers")
}

var _ = Describe("The admitter may overlook for a moment", func() {
	set := func(condition string) func(*clusterv1.Machine) {
		return func(m *clusterv1.Machine) {
			meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionFalse})
		}
	}

	DescribeTable("on a Machine", func(granted bool, change func(*clusterv1.Machine), overlooked bool) {
		old := &clusterv1.Machine{}
		old.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineAvailableCondition, Status: metav1.ConditionTrue}}
		if granted {
			marks.Grant(old, "request")
		}
		machine := old.DeepCopy()
		change(machine)
		Expect(onlyReports(event.UpdateEvent{ObjectOld: old, ObjectNew: machine})).To(Equal(overlooked))
	},
		Entry("our own condition", false, set(rebootv1.RebootAllowedCondition), true),
		Entry("but not while it holds a slot", true, set(rebootv1.RebootAllowedCondition), false),
		Entry("nor another's condition", false, set(clusterv1.MachineAvailableCondition), false),
		Entry("nor a new boot", false, func(m *clusterv1.Machine) { m.Status.NodeInfo = &corev1.NodeSystemInfo{BootID: "2"} }, false),
		Entry("nor its release", true, marks.Release, false),
	)

	DescribeTable("on a record", func(change func(*rebootv1.MachineReboot), overlooked bool) {
		record := &rebootv1.MachineReboot{}
		change(record)
		Expect(onlyReports(event.UpdateEvent{ObjectOld: &rebootv1.MachineReboot{}, ObjectNew: record})).To(Equal(overlooked))
	},
		Entry("its status", func(r *rebootv1.MachineReboot) { r.Status.Phase = rebootv1.PhasePending }, true),
		Entry("but not its phase", func(r *rebootv1.MachineReboot) { r.Labels = map[string]string{rebootv1.PhaseLabel: "Succeeded"} }, false),
		Entry("nor its spec", func(r *rebootv1.MachineReboot) { r.Generation++ }, false),
	)
})
