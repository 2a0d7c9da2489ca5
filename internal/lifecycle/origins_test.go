package lifecycle_test

import (
	"slices"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const needLabel = "example.org/needs-reboot"

// triggered makes the record one that a requested-at annotation asked for.
func (w *world) triggered() time.Time {
	at := dawn.Add(-time.Minute)
	w.annotate(rebootv1.RequestedAtAnnotation, at.Format(time.RFC3339))
	w.recordTrigger(rebootv1.TriggerRequestedAt)
	return at
}

// detected makes the record one that a label on the Node asked for.
func (w *world) detected() {
	w.policy().Detection = &rebootv1.Detection{NodeLabels: []rebootv1.KeyMatch{{Key: needLabel}}}
	metav1.SetMetaDataLabel(&w.node.ObjectMeta, needLabel, "true")
	w.detectorActs()
	w.recordTrigger(rebootv1.TriggerDetection)
}

func (w *world) needGoes() {
	if w.node != nil && metav1.HasLabel(w.node.ObjectMeta, needLabel) {
		delete(w.node.Labels, needLabel)
		w.detectorActs()
	}
}

func (w *world) detectorActs() {
	if w.machine == nil || w.unreachable != "" || w.paused() {
		return
	}
	subject := detect.Subject{Machine: w.machine, Node: w.node, Rules: w.decideWithoutRecords().Verdicts[0].Rules, Now: w.now}
	if step := detect.Next(subject, nil); step.Action == detect.WriteMachine {
		w.machine = step.Machine
	}
}

// rolled makes the record one that a running RollingReboot asked for. Its time is that of the other triggers.
func (w *world) rolled(action rebootv1.RollingAction) {
	w.joinDeployment()
	pass := rebootv1.RollingReboot{
		ObjectMeta: metav1.ObjectMeta{Name: "patch", Labels: map[string]string{rebootv1.PhaseLabel: string(rebootv1.RollingRunning)}},
		Spec: rebootv1.RollingRebootSpec{
			Target: rebootv1.RollingTarget{Kind: "MachineDeployment", Name: "md"}, Action: action,
			BootedBefore: new(metav1.NewTime(dawn.Add(-time.Minute))), MaxFailures: new(int32(2)), RequestedBy: "operator",
		},
	}
	stored.Pass{StartedAt: w.now}.WriteTo(&pass)
	w.passes = []rebootv1.RollingReboot{pass}
	w.recordTrigger(rebootv1.TriggerRollingReboot)
}

func (w *world) editPass(edit func(*rebootv1.RollingRebootSpec)) {
	for i := range w.passes {
		edit(&w.passes[i].Spec)
	}
}

func (w *world) pausePass()  { w.editPass(func(s *rebootv1.RollingRebootSpec) { s.Paused = true }) }
func (w *world) resumePass() { w.editPass(func(s *rebootv1.RollingRebootSpec) { s.Paused = false }) }
func (w *world) cancelPass() { w.editPass(func(s *rebootv1.RollingRebootSpec) { s.Cancel = true }) }
func (w *world) losePass()   { w.passes = nil }

func (w *world) replaces() bool {
	return len(w.passes) > 0 && w.passes[0].Spec.Action == rebootv1.ActionReplace
}

// recordTrigger plays the requester: the world's record becomes the one that a trigger of this kind asks for.
func (w *world) recordTrigger(kind string) {
	requests := w.decideWithoutRecords().Requests
	i := slices.IndexFunc(requests, func(r *admission.Request) bool { return r.Origin.Kind == kind && r.Recordable() })
	w.Expect(i).NotTo(Equal(-1), "no %s trigger asks", kind)
	w.begin(lifecycle.NewTriggerRecord(w.cluster, requests[i], stored.BootOf(w.machine, w.node)))
}

// ask makes the record a person's request for a boot to end.
func (w *world) ask(name, bootID string) {
	w.begin(&rebootv1.MachineReboot{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: rebootv1.MachineRebootSpec{MachineName: "w1", BootID: bootID}})
}

// begin starts the transcript anew, for another record.
func (w *world) begin(record *rebootv1.MachineReboot) {
	w.record, w.writes = record, nil
	w.record.CreationTimestamp = metav1.NewTime(w.now)
}

// sickly makes the record the remedy for a Machine that a health check has handed over.
func (w *world) sickly() {
	w.setCondition(clusterv1.MachineHealthCheckSucceededCondition, false)
	w.setCondition(clusterv1.MachineExternallyRemediatedCondition, false)
	w.begin(lifecycle.NewRemedyRecord(w.cluster, "w1", oldBoot, w.now))
}

func (w *world) recovers() {
	if w.machine != nil {
		w.setCondition(clusterv1.MachineHealthCheckSucceededCondition, true)
	}
}

func (w *world) remedy() bool {
	return w.record.Labels[rebootv1.TriggerLabel] == rebootv1.TriggerRemediation
}

// outcomeWithoutRecords is what admission would do with the Machine if all records were pruned.
func (w *world) outcomeWithoutRecords() admission.Outcome {
	return w.decideWithoutRecords().Verdicts[0].Outcome
}

// stillAsking names the kinds of trigger that would then ask for a reboot.
func (w *world) stillAsking() []string {
	requests := w.decideWithoutRecords().Requests
	kinds := make([]string, len(requests))
	for i, r := range requests {
		kinds[i] = r.Origin.Kind
	}
	return kinds
}

func (w *world) decideWithoutRecords() admission.Decision {
	o := w.objects()
	o.Reboots = nil
	return admission.Decide(o, w.now)
}
