package lifecycle

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// TriggerRecordName is the same for each Machine and trigger, so that a second create of it fails.
func TriggerRecordName(machine string, trigger time.Time) string {
	return recordName(machine, trigger.UTC().Format(time.RFC3339Nano))
}

func recordName(machine, cause string) string {
	const longestPrefix = 200
	prefix := strings.TrimRight(machine[:min(len(machine), longestPrefix)], "-.")
	return prefix + "-" + digest(machine, cause)
}

// PodName is the same for each attempt of a request, so that it has at most one pod, which can always be found.
func PodName(record, machine string) string {
	return "reboot-" + digest(record, machine)
}

func digest(a, b string) string {
	sum := sha256.Sum256([]byte(a + "/" + b))
	return hex.EncodeToString(sum[:5])
}

// NewTriggerRecord returns the record with which a trigger asks for a boot to end. It queues from the
// trigger's time, wherever the manager was then.
func NewTriggerRecord(cluster *clusterv1.Cluster, machine, bootID string, trigger rules.Trigger, policies []string) *rebootv1.MachineReboot {
	record := newRecord(cluster, TriggerRecordName(machine, trigger.At), machine, bootID)
	record.Spec.Reason = "Requested at " + prose.Time(trigger.At) + " by the annotation on " + trigger.Source
	stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: trigger.At}.WriteTo(record)
	Enrol(record, cluster, policies, trigger.At)
	SetPhase(record, rebootv1.PhasePending)
	return record
}

// NewRemedyRecord returns the record with which a RebootRemediation asks for a boot of a sick Machine to end.
func NewRemedyRecord(cluster *clusterv1.Cluster, machine, bootID string, now time.Time) *rebootv1.MachineReboot {
	record := newRecord(cluster, recordName(machine, bootID), machine, bootID)
	record.Spec.Reason = "A MachineHealthCheck has found the Machine unhealthy"
	metav1.SetMetaDataLabel(&record.ObjectMeta, rebootv1.TriggerLabel, rebootv1.TriggerRemediation)
	Enrol(record, cluster, nil, now)
	SetPhase(record, rebootv1.PhasePending)
	return record
}

// NewStandIn returns a cancelled record for marks whose own was deleted by force. It undoes them, or sees the
// reboot through if it finds a pod.
func NewStandIn(cluster *clusterv1.Cluster, name, machine, bootID string, trigger, now time.Time) *rebootv1.MachineReboot {
	record := newRecord(cluster, name, machine, bootID)
	record.Spec.Cancel, record.Spec.Reason = true, "Stands in for a record that was removed while under way"
	if !trigger.IsZero() {
		stored.Origin{Kind: rebootv1.TriggerRequestedAt, At: trigger}.WriteTo(record)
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
	at, _ := stored.TriggerOf(record)
	progress, _ := stored.ProgressOf(record)
	if record.Phase() == rebootv1.PhaseSucceeded {
		return stored.LastBoot{BootID: progress.NewBootID, After: at}, !at.IsZero()
	}
	return stored.LastBoot{Cancelled: at}, record.Spec.Cancel && !at.IsZero()
}
