package lifecycle

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostspec"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Stranded is an unfinished request that no manager will carry on. Machine and Node are nil if there is none.
type Stranded struct {
	Now     time.Time
	Record  *rebootv1.MachineReboot
	Machine *clusterv1.Machine
	Node    *corev1.Node
	Pod     UpdatePod
}

func (s Stranded) reboot() reboot {
	progress, _ := stored.ProgressOf(s.Record)
	return reboot{Facts: Facts{Now: s.Now, Record: s.Record, Machine: s.Machine, Node: s.Node}, phase: s.Record.Phase(), progress: progress}
}

// Doubt says why the Machine must keep its cordon and shield, and what would end that. It is empty if no update
// of the host is open or has failed, and the node was never told to reboot, is back, or has outlived its order by
// the boot timeout.
func (s Stranded) Doubt(bootTimeout time.Duration) string {
	if s.Machine == nil || !s.Machine.DeletionTimestamp.IsZero() {
		return ""
	}
	return cmp.Or(s.updateDoubt(), s.recordDoubt(bootTimeout))
}

func (s Stranded) recordDoubt(bootTimeout time.Duration) string {
	r := s.reboot()
	attempt := r.progress.Attempt
	outlived := attempt.Deadline.Add(bootTimeout)
	work, done := "reboot", "it has rebooted"
	if r.endsNoBoot() && !r.rebooted() {
		work, done = "update", "its host has been updated"
	}
	switch {
	case !r.pastReturn():
		return ""
	case r.phase == rebootv1.PhaseFailed && attempt.Failure != stored.FailureBoot:
		return prose.Because("its "+work+" has failed", r.progress.Cause.Reason) + askAPerson
	case r.rebooted() || r.updatedInPlace():
		if missing := cmp.Or(r.bootFault(), health.SickComponent(s.Machine), r.gateFault()); missing != "" {
			return done + ", but " + missing + ". Run again once it is healthy"
		}
		return ""
	case s.Record.Spec.BootID == "" || attempt.Deadline.IsZero():
		return "it may have been told to reboot, and its record of that is lost. Only a person can tell whether it is over"
	case !health.NodeReady(s.Node):
		return "it was told to reboot, and is not back. Run again once its Node is Ready"
	case s.Now.After(outlived) && health.Heartbeat(s.Node).After(outlived):
		return ""
	}
	return "it may have been told to reboot, and still shows the old boot. Run again once it is back or, if it stays up, after its first heartbeat past " +
		prose.Time(outlived)
}

// pastReturn reports whether the node may have been told to reboot, or has had its update.
func (r reboot) pastReturn() bool {
	attempt := r.progress.Attempt
	return r.progress.Issued(r.phase) && attempt.Undo == "" && !r.replacing() && attempt.Method != rebootv1.MethodSimulate
}

// TakenOver reports whether a person has taken the node over, so that its cordon stays.
func (s Stranded) TakenOver() bool {
	return s.reboot().progress.Attempt.Undo == stored.UndoKeepCordon
}

// Answer notes on the Machine that the request's trigger was served or cancelled, so that it asks no later manager.
func (s Stranded) Answer(machine *clusterv1.Machine) {
	if r := s.reboot(); r.rebooted() {
		r.noteBoot(machine)
	} else {
		r.noteCancel(machine)
	}
}

// Cancelled returns the record as finished.
func (s Stranded) Cancelled() *rebootv1.MachineReboot {
	r := s.reboot()
	cause := stored.Cause{Reason: string(rebootv1.PhaseCancelled), Message: "The add-on was uninstalled"}
	switch {
	case r.rebooted():
		r.progress.NewBootID = r.bootID()
		cause.Message += ". The node has rebooted, but its policy's checks and postBoot hooks may not have run"
	case r.updatedInPlace():
		cause.Message += ". The host has been updated, but its policy's checks and postBoot hooks may not have run"
	case r.pastReturn() && !r.endsNoBoot():
		cause.Message += " after the node may have been told to reboot"
	}
	return r.cancel(cause).Record
}

// Withdrawn returns the record as one whose order no later manager delivers again.
func (s Stranded) Withdrawn() *rebootv1.MachineReboot {
	r := s.reboot()
	if r.phase != rebootv1.PhaseRebooting || r.progress.Attempt.Withdrawn != "" {
		return s.Record.DeepCopy()
	}
	return r.withdraw("the add-on was uninstalled", true).Record
}

// Presumed returns a record, not to be stored, of what a Machine itself shows of a reboot whose record is lost or
// out of date. It is nil unless that is past the point of no return, or has to do with an update.
func Presumed(machine *clusterv1.Machine, recordLost bool) *rebootv1.MachineReboot {
	order, phase := stored.OrderOf(machine), rebootv1.PhasePending
	progress := stored.Progress{Attempt: stored.Attempt{Method: order.Method, Deadline: order.Deadline}}
	if c := meta.FindStatusCondition(machine.Status.Conditions, rebootv1.InServiceCondition); c != nil && recordLost && marks.Granted(machine) {
		// The old boot still ran when the Machine left service.
		phase, progress.Attempt.StartedAt, progress.Attempt.IssuedAt = rebootv1.Phase(c.Reason), c.LastTransitionTime.Time, c.LastTransitionTime.Time
	}
	state, damage := stored.HostStateOf(machine)
	updated := updatedInSlot(machine, state)
	if updated && state.Last.Outcome == hostspec.Applied && phase.Issued() {
		// Whether a boot was part of it shows in the boot ID.
		order.BootID, progress.Attempt.UpdatedAt = cmp.Or(order.BootID, state.Last.BootID), state.Last.At
	}
	switch {
	case phase == rebootv1.PhaseVerifying:
		// But for an update in place, that phase is proof of a new boot, whichever the old one was.
		order.BootID = cmp.Or(order.BootID, "ended")
	case phase.Issued():
	case metav1.HasAnnotation(machine.ObjectMeta, rebootv1.OrderAnnotation):
		phase = rebootv1.PhaseRebooting
	case recordLost && marks.Granted(machine) && (updated || state.Update != nil || damage != nil):
		phase = rebootv1.PhasePreparing
	default:
		return nil
	}
	return advance(&rebootv1.MachineReboot{Spec: rebootv1.MachineRebootSpec{MachineName: machine.Name, BootID: order.BootID}}, phase, progress)
}

// WindUp returns what the Jobs of a stranded request need before they may be deleted: DeleteJob, ResumeJob or Wait.
// If they need nothing, the step is empty, and failure names a cleanup hook that has failed.
func WindUp(jobs []Job, now time.Time) (step Step, failure string) {
	r := reboot{Facts: Facts{Now: now, Answers: Answers{Jobs: &JobList{Items: jobs}}}}
	r.progress.Attempt.Hooked = true
	run := r.cleanUp()
	return run.step, run.failure
}
