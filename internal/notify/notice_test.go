package notify_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func record(machine string, phase rebootv1.Phase) *rebootv1.MachineReboot {
	if phase == "" {
		return nil
	}
	r := &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: machine + "-a", Labels: map[string]string{
			clusterv1.ClusterNameLabel: "edge", rebootv1.PhaseLabel: string(phase),
		}},
		Spec: rebootv1.MachineRebootSpec{MachineName: machine, Reason: "a new\nkernel"},
	}
	stored.Progress{Cause: stored.Cause{Message: "the cause"}}.WriteTo(r)
	return r
}

var _ = Describe("A change of phase", func() {
	const deleted rebootv1.Phase = ""

	DescribeTable("is told", func(before, after rebootv1.Phase, event rebootv1.NotificationEvent, reason, text string) {
		notice, news := notify.OfChange(record("w1", before), record("w1", after), noon)
		Expect(news).To(BeTrue())
		Expect(notice).To(Equal(notify.Notice{
			Event: event, At: noon, Namespace: "prod", Cluster: "edge", Machine: "w1", Reboot: "w1-a", Reason: reason, Text: "prod/edge: the reboot of w1 " + text,
		}))
	},
		EntryDescription("%[1]s to %[2]q"),
		Entry(nil, rebootv1.PhasePending, rebootv1.PhasePreparing, rebootv1.NotifyStarted, "Started", "has started: a new kernel"),
		Entry(nil, rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded, rebootv1.NotifyFinished, "Succeeded", "has succeeded: the cause"),
		Entry(nil, rebootv1.PhaseFailed, rebootv1.PhaseSucceeded, rebootv1.NotifyFinished, "Succeeded", "has succeeded: the cause"),
		Entry(nil, rebootv1.PhaseDraining, rebootv1.PhaseCancelled, rebootv1.NotifyFinished, "Cancelled", "was cancelled: the cause"),
		Entry(nil, rebootv1.PhaseDraining, rebootv1.PhasePending, rebootv1.NotifyFinished, "Undone", "was undone and waits again: the cause"),
		Entry(nil, rebootv1.PhaseFailed, deleted, rebootv1.NotifyFinished, "Deleted", "has ended: its record was deleted"),
		Entry(nil, rebootv1.PhaseRebooting, rebootv1.PhaseFailed, rebootv1.NotifyFailed, "Failed", "has failed: the cause"),
	)

	DescribeTable("is not told", func(before, after rebootv1.Phase) {
		_, news := notify.OfChange(record("w1", before), record("w1", after), noon)
		Expect(news).To(BeFalse())
	},
		EntryDescription("%[1]s to %[2]q"),
		Entry(nil, rebootv1.PhasePreparing, rebootv1.PhaseDraining),
		Entry(nil, rebootv1.PhaseFailed, rebootv1.PhaseFailed),
		Entry(nil, rebootv1.PhaseFailed, rebootv1.PhaseVerifying),
		Entry(nil, rebootv1.PhasePending, rebootv1.PhaseSucceeded),
		Entry(nil, rebootv1.PhasePending, rebootv1.PhaseCancelled),
		Entry(nil, rebootv1.PhasePending, deleted),
		Entry(nil, rebootv1.PhaseSucceeded, deleted),
	)
})
