package lifecycle

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// TriggerRecordName is the same for each Machine and trigger, so that a second create of it fails.
func TriggerRecordName(machine string, trigger stored.Origin) string {
	return recordName(machine, trigger.String())
}

func recordName(machine, cause string) string {
	const longestPrefix = 200
	prefix := strings.TrimRight(machine[:min(len(machine), longestPrefix)], "-.")
	return prefix + "-" + stored.Digest(machine, cause)
}

// PodName is the same for each attempt of a request, so that it has at most one pod, which can always be found. It
// also labels an order on a BareMetalHost.
func PodName(record, machine string) string {
	return "reboot-" + stored.Digest(record, machine)
}

// NewTriggerRecord returns the record with which a trigger asks for a boot to end. It queues from the
// trigger's time, wherever the manager was then.
func NewTriggerRecord(cluster *clusterv1.Cluster, request *admission.Request, bootID string) *rebootv1.MachineReboot {
	const longestReason = 512
	machine := request.Machine.Name
	record := newRecord(cluster, TriggerRecordName(machine, request.Origin), machine, bootID)
	reason, requestedBy := request.Wording()
	record.Spec.Reason, record.Spec.RequestedBy = fmt.Sprintf("%.*s", longestReason, reason), requestedBy
	request.Origin.WriteTo(record)
	stored.Progress{KernelBefore: request.Kernel()}.WriteTo(record)
	Enrol(record, cluster, request.Policies, request.QueuedAt)
	SetPhase(record, rebootv1.PhasePending)
	return record
}

// NewRemedyRecord returns the record with which a RebootRemediation asks for a boot of a sick Machine to end.
func NewRemedyRecord(cluster *clusterv1.Cluster, machine, bootID string, now time.Time) *rebootv1.MachineReboot {
	record := newRecord(cluster, recordName(machine, bootID), machine, bootID)
	record.Spec.Reason = "A MachineHealthCheck has found the Machine unhealthy"
	stored.Origin{Kind: rebootv1.TriggerRemediation}.WriteTo(record)
	Enrol(record, cluster, nil, now)
	SetPhase(record, rebootv1.PhasePending)
	return record
}

// NewStandIn returns a cancelled record for marks whose own was deleted by force. It undoes them, or sees the
// reboot through if it finds an order. If one of the triggers made the lost record, it counts as cancelled.
func NewStandIn(cluster *clusterv1.Cluster, name, machine, bootID string, triggers []stored.Origin, now time.Time) *rebootv1.MachineReboot {
	record := newRecord(cluster, name, machine, bootID)
	record.Spec.Cancel, record.Spec.Reason = true, "Stands in for a record that was removed while under way"
	for _, origin := range triggers {
		if TriggerRecordName(machine, origin) == name {
			origin.WriteTo(record)
		}
	}
	Enrol(record, cluster, nil, now)
	SetPhase(record, rebootv1.PhaseDraining)
	return record
}

func newRecord(cluster *clusterv1.Cluster, name, machine, bootID string) *rebootv1.MachineReboot {
	return &rebootv1.MachineReboot{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name},
		Spec:       rebootv1.MachineRebootSpec{MachineName: machine, BootID: bootID},
	}
}

// AnswerOf returns what a trigger's finished record had noted on its Machine, for a Machine that has lost the note.
// It reports false if the record ended without answering its trigger.
func AnswerOf(record *rebootv1.MachineReboot) (stored.LastBoot, bool) {
	origin := stored.OriginOf(record)
	progress, _ := stored.ProgressOf(record)
	if record.Phase() == rebootv1.PhaseSucceeded && origin.Kind != rebootv1.TriggerHostProfile {
		return stored.LastBoot{BootID: progress.NewBootID, After: origin.At}, !origin.At.IsZero()
	}
	return origin.Cancellation(), record.Spec.Cancel && !origin.At.IsZero()
}
