package report

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// estimateSlack keeps an estimate that only creeps along with the clock from being written again and again.
const estimateSlack = time.Minute

// Pass returns the status of a RollingReboot that is doing, or waiting on, what cause says. The counts may be nil,
// and the estimated finish zero.
func Pass(pass *rebootv1.RollingReboot, cause stored.Cause, counts *rebootv1.RollingCounts, finish time.Time) rebootv1.RollingRebootStatus {
	// Damage is reported through the cause.
	state, _ := stored.PassOf(pass)
	status := rebootv1.RollingRebootStatus{
		Conditions:         pass.Status.DeepCopy().Conditions,
		ObservedGeneration: pass.Generation,
		Phase:              pass.Phase(),
		Machines:           counts,
		EstimatedFinish:    optionalTime(finish),
		StartedAt:          optionalTime(state.StartedAt),
		FinishedAt:         optionalTime(state.FinishedAt),
	}
	if old := pass.Status.EstimatedFinish; old != nil && !finish.IsZero() && finish.Sub(old.Time).Abs() < estimateSlack &&
		ptr.Equal(counts, pass.Status.Machines) {
		status.EstimatedFinish = old
	}
	switch {
	case counts != nil && counts.Total > 0:
		status.Percent = new(100 * (counts.Done + counts.Skipped) / counts.Total)
	case status.Phase == rebootv1.RollingSucceeded:
		status.Percent = new(int32(100))
	}
	for _, c := range []struct {
		kind  string
		holds bool
	}{
		{rebootv1.ReadyCondition, status.Phase == rebootv1.RollingSucceeded},
		{rebootv1.ReconcilingCondition, !status.Phase.Finished()},
		{rebootv1.StalledCondition, status.Phase == rebootv1.RollingFailed || status.Phase == rebootv1.RollingCancelled},
	} {
		truth, message := metav1.ConditionTrue, cause.Message
		if !c.holds {
			truth = metav1.ConditionFalse
		}
		if !c.holds && c.kind != rebootv1.ReadyCondition {
			message = ""
		}
		set(&status.Conditions, condition(c.kind, truth, cmp.Or(cause.Reason, string(status.Phase)), message), pass.Generation)
	}
	return status
}
