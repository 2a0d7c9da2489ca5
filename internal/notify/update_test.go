package notify_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var _ = Describe("An update in place", func() {
	DescribeTable("is not called a reboot", func(from, to rebootv1.Phase, cause string, event rebootv1.NotificationEvent, reason, text string) {
		before, after := record("w1", from), record("w1", to)
		for _, r := range []*rebootv1.MachineReboot{before, after} {
			if r.Phase() != rebootv1.PhasePending {
				stored.Progress{Cause: stored.Cause{Reason: cause}, Attempt: stored.Attempt{Action: rebootv1.HostRestart}}.WriteTo(r)
			}
		}
		notice, news := notify.OfChange(before, after, noon)
		Expect(news).To(BeTrue())
		Expect(notice).To(And(HaveField("Event", event), HaveField("Reason", reason), HaveField("Text", HavePrefix("prod/edge: the update of w1 "+text))))
	},
		EntryDescription("%[1]s to %[2]s as %[3]q"),
		Entry(nil, rebootv1.PhasePending, rebootv1.PhasePreparing, "", rebootv1.NotifyStarted, "Started", "has started"),
		Entry(nil, rebootv1.PhasePreparing, rebootv1.PhasePending, "", rebootv1.NotifyFinished, "Undone", "was undone"),
		Entry(nil, rebootv1.PhaseVerifying, rebootv1.PhaseSucceeded, "Updated", rebootv1.NotifyFinished, "Updated", "has succeeded"),
		Entry(nil, rebootv1.PhasePreparing, rebootv1.PhaseCancelled, "UpdateFailed", rebootv1.NotifyFailed, "UpdateFailed", "has failed"),
		Entry(nil, rebootv1.PhasePending, rebootv1.PhaseCancelled, "UpdateFailed", rebootv1.NotifyFailed, "UpdateFailed", "has failed"),
		Entry(nil, rebootv1.PhasePreparing, rebootv1.PhaseFailed, "UpdateFailed", rebootv1.NotifyFailed, "Failed", "has failed"),
		Entry(nil, rebootv1.PhaseFailed, rebootv1.PhaseCancelled, "UpdateFailed", rebootv1.NotifyFinished, "Cancelled", "was cancelled"),
	)

	It("that has no record is told of once if it fails, and otherwise not", func() {
		rolledBack := func(id, reboot string) stored.Result {
			return stored.Result{ID: id, Reboot: reboot, Outcome: hostspec.RolledBack, Message: "chrony.service is not active"}
		}
		machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "w1"}, Spec: clusterv1.MachineSpec{ClusterName: "edge"}}
		var told []notify.Notice
		for _, state := range []stored.HostState{
			{Update: &stored.Update{ID: "1"}},
			{Last: rolledBack("1", "")},
			{Last: rolledBack("1", ""), Update: &stored.Update{ID: "2"}},
			{Last: rolledBack("1", ""), Update: &stored.Update{ID: "2", Blamed: true}},
			{Last: rolledBack("2", "")},
			{Last: rolledBack("3", "w1-a")},
			{Last: stored.Result{ID: "4", Outcome: hostspec.NotApplied}},
			{Last: stored.Result{ID: "5", Outcome: hostspec.Applied}},
		} {
			before := machine.DeepCopy()
			state.WriteTo(machine)
			if notice, news := notify.OfUpdate(before, machine, noon); news {
				told = append(told, notice)
			}
		}
		Expect(told).To(HaveExactElements(
			notify.Notice{
				Event: rebootv1.NotifyFailed, At: noon, Namespace: "prod", Cluster: "edge", Machine: "w1", Reason: rebootv1.UpdateFailedReason,
				Text: "prod/edge: the update of w1 has failed: The host rolled the change back: chrony.service is not active",
			},
			HaveField("Text", ContainSubstring("no word")),
		))
	})
})
