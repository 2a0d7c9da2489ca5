package remediation

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/replace"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// treat covers a Machine that is marked, and has a request.
func (r remedy) treat() Step {
	if step, barred := r.barred(); barred {
		return step
	}
	if deadline := r.deadline(r.tried.RebootedAt); r.tried.Reboots > 0 && r.Now.Before(deadline) {
		return wait(rebootv1.WaitingForHealthReason, "The node has rebooted, and has until "+prose.Time(deadline)+" to pass its health check").until(deadline)
	}
	switch limit := ptr.Deref(r.Request.Spec.MaxReboots, defaultMaxReboots); {
	case r.Holder != nil && r.Holder.Phase() == rebootv1.PhaseFailed:
		return r.replace("It is unhealthy, and MachineReboot " + r.Holder.Name + " has failed")
	case r.Holder != nil && !r.returned():
		return wait(rebootv1.RebootingReason, causeOf(r.Holder).Message)
	case r.tried.Reboots >= limit:
		return r.replace(fmt.Sprintf("It is unhealthy, and has had the reboots that maxReboots allows (%d)", limit))
	case r.Holder != nil && !r.Holder.CancelRequested():
		// It would wait for a healthy Node until the boot timeout, and keep the next reboot from starting.
		record := r.Holder.DeepCopy()
		record.Spec.Cancel = true
		return Step{Action: CancelHolder, Record: record}
	case r.Holder != nil:
		return wait(rebootv1.RebootingReason, causeOf(r.Holder).Message)
	case r.bootID() == "":
		return r.stuck(stored.Cause{Reason: rebootv1.MachineNotReadyReason, Message: "The Machine has no Node that reports a boot ID"})
	}
	return r.reboot()
}

// barred returns a step if the Machine is to be neither rebooted nor replaced by us.
func (r remedy) barred() (Step, bool) {
	switch conditions := r.Machine.Status.Conditions; {
	case r.KeepOff.Blocks():
		return r.standBy(r.KeepOff.Reason, r.KeepOff.Message), true
	case metav1.HasAnnotation(r.Machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation):
		return r.standBy(rebootv1.HeldReason, "The Machine has the annotation "+clusterv1.MachineSkipRemediationAnnotation), true
	case meta.IsStatusConditionTrue(conditions, clusterv1.PausedCondition):
		return r.standBy(rebootv1.PausedReason, "Cluster API has yet to resume the Machine"), true
	case meta.IsStatusConditionFalse(r.Cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition):
		return r.standBy(rebootv1.ClusterUnreachableReason, "Cluster API does not reach the workload cluster, so its health check is out of date"), true
	case replace.Wanted(r.Machine) && replace.Irreplaceable(r.Machine) != "":
		return wait(rebootv1.NotReplaceableReason, replace.Irreplaceable(r.Machine)), true
	case health.BeingReplaced(r.Machine):
		return wait(rebootv1.ReplacingReason, prose.Because("The Machine is to be replaced", r.Machine.Annotations[rebootv1.ReplaceAnnotation])), true
	}
	return Step{}, false
}

// returned reports whether the slot is held by a remedy whose reboot is over, and has been counted.
func (r remedy) returned() bool {
	return stored.ForRemediation(r.Holder) && r.bootID() != "" && r.bootID() != r.Holder.Spec.BootID
}

// reboot writes down which boot is to end, then asks for that, then follows the request through the queue.
func (r remedy) reboot() Step {
	tried := r.tried
	tried.Ending, tried.ForgetAfterSeconds = r.bootID(), ptr.Deref(r.Request.Spec.ForgetAfterSeconds, defaultForgetAfterSeconds)
	switch {
	case tried != r.tried:
		return r.remember(tried)
	case r.Record == nil:
		record := lifecycle.NewRemedyRecord(r.Cluster, r.Machine.Name, r.bootID(), r.Now)
		record.Spec.Method = r.Request.Spec.Method
		return Step{Action: CreateRecord, Record: record}
	case r.Record.Spec.Cancel:
		return r.standBy(string(rebootv1.PhaseCancelled), "MachineReboot "+r.Record.Name+" was cancelled; delete it to let remediation go on")
	case r.Record.Phase().Finished() && r.Record.DeletionTimestamp.IsZero():
		// The Machine recovered before its turn came, and has fallen sick again in the same boot.
		return Step{Action: DeleteRecord, Record: r.Record}
	}
	switch cause := causeOf(r.Record); {
	case r.Record.Phase() != rebootv1.PhasePending || cause.Reason == string(rebootv1.PhasePending):
		return wait(rebootv1.RebootingReason, cause.Message)
	case cause.Reason == rebootv1.MachineNotReadyReason, cause.Reason == rebootv1.MethodUnavailableReason, cause.Reason == rebootv1.TooManyFailuresReason,
		// A control plane's rollout may be waiting for this very Machine.
		cause.Reason == rebootv1.RolloutInProgressReason:
		return r.stuck(cause)
	default:
		return r.standBy(cause.Reason, cause.Message)
	}
}

// stuck gives a Machine that cannot be rebooted a while to mend, or to become fit for it.
func (r remedy) stuck(cause stored.Cause) Step {
	if tried := r.tried; tried.StuckSince.IsZero() {
		tried.StuckSince = r.Now.UTC()
		return r.remember(tried)
	}
	if deadline := r.deadline(r.tried.StuckSince); r.Now.Before(deadline) {
		return wait(cause.Reason, cause.Message+". If that lasts until "+prose.Time(deadline)+", the Machine is replaced").until(deadline)
	}
	return r.replace(fmt.Sprintf("It is unhealthy, and could not be rebooted for %s. %s", r.timeout(), cause.Message))
}

// replace does not go by a mark that nobody would lift: on a Ready Node it may be from before the cure.
func (r remedy) replace(why string) Step {
	if info := r.Machine.Status.NodeInfo; health.NodeReady(r.Node) && (r.Unwatched || (info != nil && info.BootID != r.Node.Status.NodeInfo.BootID)) {
		return r.standBy(rebootv1.NotMarkedReason, "The Node is Ready, and no MachineHealthCheck has judged its present boot; check that one selects the Machine and is not paused")
	}
	tried := r.tried
	tried.StuckSince = time.Time{}
	step := r.remember(tried)
	marks.Replace(step.Machine, why)
	step.Event = &lifecycle.Event{Warning: true, Reason: "NoCure", Message: "Asked for the Machine to be replaced. " + why}
	return step
}

// causeOf gives what a record says that it is doing, or waiting on.
func causeOf(record *rebootv1.MachineReboot) stored.Cause {
	cause := stored.Cause{Reason: string(record.Phase()), Message: "MachineReboot " + record.Name + " is " + string(record.Phase())}
	if ready := meta.FindStatusCondition(record.Status.Conditions, rebootv1.ReadyCondition); ready != nil && record.Status.Phase == record.Phase() {
		cause.Reason, cause.Message = ready.Reason, prose.Because(cause.Message, ready.Message)
	}
	return cause
}
