package estate

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	profileName = "dense"
	week        = 7 * 24 * time.Hour
)

// earlier returns a time in the half hour before some time ago, which differs from Machine to Machine to the nanosecond.
func earlier(machine *clusterv1.Machine, ago time.Duration) time.Time {
	at := Now.Add(-ago)
	return at.Add(-stored.Jitter(30*time.Minute, machine.Name, at) - stored.Jitter(time.Second-1, string(machine.UID), at))
}

func runningPass() rebootv1.RollingReboot {
	began := Now.Add(-time.Hour)
	pass := rebootv1.RollingReboot{ObjectMeta: metadata("RollingReboot", "march", began)}
	pass.Spec.Target.Kind, pass.Spec.Target.Name = "Cluster", clusterName
	pass.Labels[rebootv1.PhaseLabel] = string(rebootv1.RollingRunning)
	stored.Pass{QueuedAt: began, StartedAt: began}.WriteTo(&pass)
	return pass
}

// addPast gives a Machine what earlier reboots, probes and updates have left.
func (b *builder) addPast(machine *clusterv1.Machine) {
	boot, bootedAt := machine.Status.NodeInfo.BootID, earlier(machine, week)
	stored.LastBoot{BootID: boot, After: bootedAt.Add(-time.Minute)}.WriteTo(machine)
	stored.Detection{BootID: boot, BootedAt: bootedAt.Truncate(time.Second), Probe: stored.ProbeResult{
		At: earlier(machine, time.Minute), Checks: b.rules.Settings.Detection.Digest, Pod: uuid("probe", machine.Name),
		Need: string(helper.No), Message: "no sentinel file exists",
	}}.WriteTo(machine)
	if b.Profiles {
		applyProfile(machine)
	}
	for i := range b.History {
		at := earlier(machine, time.Duration(i+1)*week)
		record := b.addRecord(machine, stored.Origin{Kind: rebootv1.TriggerDetection, At: at}, rebootv1.PhaseSucceeded)
		record.Spec.BootID, record.Finalizers = uuid("old boot", record.Name), nil
		progress, _ := stored.ProgressOf(record)
		progress.Attempt = stored.Attempt{NodeName: machine.Name, StartedAt: at, DrainFrom: at, IssuedAt: at, Deadline: at, BootedAt: at, VerifiedAt: at}
		progress.FinishedAt, progress.NewBootID, progress.TookSeconds = at.Add(5*time.Minute), boot, 300
		progress.WriteTo(record)
		record.Status = report.Record(record, stored.Cause{Reason: string(rebootv1.PhaseSucceeded)})
	}
}

func applyProfile(machine *clusterv1.Machine) {
	revision, items := stored.Digest(profileName), map[string]stored.Item{}
	for i := range 4 {
		key := fmt.Sprintf("%s/etc/sysctl.d/9%d-dense.conf", hostspec.FileKey, i)
		items[key] = stored.Item{Profile: profileName, Value: stored.Digest(key), Action: rebootv1.HostReboot}
	}
	at, revisions := earlier(machine, week), map[string]string{profileName: revision}
	stored.HostState{
		Applied: stored.Manifest{Checksum: revision, Host: revision, Revisions: revisions, Items: items},
		Last: stored.Result{ID: stored.Digest(machine.Name), BootID: uuid("old boot", machine.Name), Checksum: revision, Changed: revisions,
			Since: at, Outcome: hostspec.Applied, At: at},
		Drift: stored.Drift{CheckedAt: earlier(machine, time.Minute)},
	}.WriteTo(machine)
}

// addRequest returns a Pending record, which holds until the next is added.
func (b *builder) addRequest(machine *clusterv1.Machine) *rebootv1.MachineReboot {
	if b.Rolling {
		pass := b.objects.Passes[0]
		return b.addRecord(machine, stored.Origin{Kind: rebootv1.TriggerRollingReboot, At: pass.CreationTimestamp.Time, Pass: pass.Name}, rebootv1.PhasePending)
	}
	known := stored.DetectionOf(machine)
	known.NeededSince, known.Need = earlier(machine, 2*time.Hour), "/var/run/reboot-required exists"
	known.Probe.Need, known.Probe.Message = string(helper.Yes), known.Need
	known.Probe.Stamp, known.Probe.ChangedAt = stored.Digest(machine.Name), earlier(machine, 3*time.Hour)
	known.WriteTo(machine)
	return b.addRecord(machine, stored.Origin{Kind: rebootv1.TriggerDetection, At: known.NeededSince}, rebootv1.PhasePending)
}

func (b *builder) addRecord(machine *clusterv1.Machine, origin stored.Origin, phase rebootv1.Phase) *rebootv1.MachineReboot {
	record := rebootv1.MachineReboot{
		ObjectMeta: metadata("MachineReboot", lifecycle.TriggerRecordName(machine.Name, origin), origin.At),
		Spec: rebootv1.MachineRebootSpec{MachineName: machine.Name, BootID: machine.Status.NodeInfo.BootID, Start: rebootv1.StartWhenAllowed,
			Reason: "A reboot is needed: /var/run/reboot-required exists", RequestedBy: "system:serviceaccount:capi-reboot-system:capi-reboot-manager"},
	}
	origin.WriteTo(&record)
	stored.Progress{KernelBefore: machine.Status.NodeInfo.KernelVersion}.WriteTo(&record)
	lifecycle.Enrol(&record, b.objects.Cluster, b.rules.PolicyNames, origin.At)
	lifecycle.SetPhase(&record, phase)
	b.objects.Reboots = append(b.objects.Reboots, record)
	return &b.objects.Reboots[len(b.objects.Reboots)-1]
}

func drain(record *rebootv1.MachineReboot, machine *clusterv1.Machine, node *corev1.Node) {
	progress, _ := stored.ProgressOf(record)
	progress.Attempt = stored.Attempt{NodeName: node.Name, StartedAt: Now.Add(-time.Minute), DrainFrom: Now.Add(-time.Minute)}
	progress.WriteTo(record)
	lifecycle.SetPhase(record, rebootv1.PhaseDraining)
	marks.Grant(machine, record.Name)
	marks.Shield(machine)
	marks.Cordon(node, record.Name)
}
