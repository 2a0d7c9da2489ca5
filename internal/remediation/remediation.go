// Package remediation decides what is done next for a Machine that a health check has handed to a
// RebootRemediation: reboot it, wait, or have it replaced.
package remediation

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const (
	defaultMaxReboots         = 1
	defaultTimeoutSeconds     = 300
	defaultForgetAfterSeconds = 3600
)

// Facts is what is known of one Machine. Nothing in it is changed.
type Facts struct {
	Now     time.Time
	Cluster *clusterv1.Cluster
	Machine *clusterv1.Machine
	// Request is nil if there is none.
	Request *rebootv1.RebootRemediation
	// KeepOff is a pause, a hold or a policy that cannot be read.
	KeepOff admission.Obstacle
	// Unreachable says why the Machine's Node could not be read. Otherwise Node is nil if there is none.
	Unreachable string
	Node        *corev1.Node
	// Unwatched means that no running MachineHealthCheck has the Machine as a target.
	Unwatched bool
	// Record is the remedy for the Node's present boot, and Holder the record that holds the Machine's slot.
	// Either may be nil.
	Record, Holder *rebootv1.MachineReboot
}

// Action is the kind of a step.
type Action string

const (
	// Wait does nothing until something changes, or until WakeAt.
	Wait Action = "Wait"
	// WriteMachine stores Step.Machine, locked on the version in Facts.
	WriteMachine Action = "WriteMachine"
	// CreateRecord creates Step.Record.
	CreateRecord Action = "CreateRecord"
	// CancelHolder stores Step.Record, locked on the version of Facts.Holder.
	CancelHolder Action = "CancelHolder"
	// DeleteRecord deletes Step.Record, which has finished and whose name is needed again.
	DeleteRecord Action = "DeleteRecord"
)

// Step is the next thing to do.
type Step struct {
	Action  Action
	Machine *clusterv1.Machine
	Record  *rebootv1.MachineReboot
	// Status says what is waited on.
	Status stored.Cause
	WakeAt time.Time
	// Event is to be emitted once the action has succeeded.
	Event *lifecycle.Event
}

// remedy is Facts with the Machine's annotation read.
type remedy struct {
	Facts
	tried stored.Remediations
}

// Next returns the next step of a remediation.
func Next(f Facts) Step {
	tried, damage := stored.RemediationsOf(f.Machine)
	r := remedy{Facts: f, tried: tried}
	switch paused := admission.Paused(f.Cluster, f.Machine); {
	case paused != "":
		return wait(rebootv1.PausedReason, paused)
	case !f.Cluster.DeletionTimestamp.IsZero():
		return wait(rebootv1.MachineNotReadyReason, "The Cluster is being deleted")
	case !f.Machine.DeletionTimestamp.IsZero():
		return wait(rebootv1.ReplacingReason, "The Machine is being deleted")
	case damage != nil:
		return wait(rebootv1.InvalidPolicyReason, admission.UnknownPast(damage))
	case !tried.RecoveredAt.IsZero() && !f.Now.Before(r.forgetAt()):
		return r.remember(stored.Remediations{})
	case f.Unreachable != "":
		return r.standBy(rebootv1.ClusterUnreachableReason, "The Machine's Node cannot be read: "+f.Unreachable)
	case tried.Ending != "" && r.bootID() != "" && r.bootID() != tried.Ending:
		return r.remember(stored.Remediations{Reboots: tried.Reboots + 1, RebootedAt: f.Now.UTC(), ForgetAfterSeconds: tried.ForgetAfterSeconds})
	case r.recovered():
		return r.rest()
	case f.Request == nil || !health.AwaitsExternalRemediation(f.Machine):
		// A health check that finds its request already there does not mark the Machine again.
		return r.standBy(rebootv1.NotMarkedReason, "No MachineHealthCheck has marked the Machine. If this lasts, as after a move, "+
			"delete this RebootRemediation, and the health check starts over")
	case !tried.RecoveredAt.IsZero():
		tried.RecoveredAt = time.Time{}
		return r.remember(tried)
	}
	return r.treat()
}

// recovered does not take a status that a move has dropped for good news.
func (r remedy) recovered() bool {
	return meta.IsStatusConditionTrue(r.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) ||
		(r.Request == nil && !health.AwaitsExternalRemediation(r.Machine))
}

// rest lets the count age. A reboot that never started does not count; one under way still may.
func (r remedy) rest() Step {
	tried := r.tried
	tried.StuckSince = time.Time{}
	if r.Holder == nil {
		tried.Ending = ""
	}
	switch {
	case tried.Reboots == 0 && tried.Ending == "":
		tried = stored.Remediations{}
	case tried.RecoveredAt.IsZero():
		tried.RecoveredAt = r.Now.UTC()
	}
	if tried != r.tried {
		return r.remember(tried)
	}
	step := wait(rebootv1.NotMarkedReason, "The Machine has passed its health check")
	if !tried.RecoveredAt.IsZero() {
		step.WakeAt = r.forgetAt()
	}
	return step
}

func (r remedy) forgetAt() time.Time {
	return r.tried.RecoveredAt.Add(time.Duration(r.tried.ForgetAfterSeconds) * time.Second)
}

// standBy waits for something that is no fault of the Machine's, and so does not run its time down.
func (r remedy) standBy(reason, message string) Step {
	if tried := r.tried; !tried.StuckSince.IsZero() {
		tried.StuckSince = time.Time{}
		return r.remember(tried)
	}
	return wait(reason, message)
}

func (r remedy) remember(tried stored.Remediations) Step {
	machine := r.Machine.DeepCopy()
	tried.WriteTo(machine)
	return Step{Action: WriteMachine, Machine: machine}
}

func (r remedy) bootID() string {
	return stored.BootOf(r.Machine, r.Node)
}

func (r remedy) timeout() time.Duration {
	return time.Duration(ptr.Deref(r.Request.Spec.TimeoutSeconds, defaultTimeoutSeconds)) * time.Second
}

// deadline starts the timeout anew after a pause or an outage, through which the health check's mark went stale.
func (r remedy) deadline(from time.Time) time.Time {
	for _, c := range []*metav1.Condition{
		meta.FindStatusCondition(r.Machine.Status.Conditions, clusterv1.PausedCondition),
		meta.FindStatusCondition(r.Cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition),
	} {
		if c != nil && c.LastTransitionTime.After(from) {
			from = c.LastTransitionTime.Time
		}
	}
	return from.Add(r.timeout())
}

func wait(reason, message string) Step {
	return Step{Action: Wait, Status: stored.Cause{Reason: reason, Message: message}}
}

func (s Step) until(at time.Time) Step {
	s.WakeAt = at
	return s
}

// Status returns the status of a request that waits on a cause. The Machine may be nil.
func Status(request *rebootv1.RebootRemediation, machine *clusterv1.Machine, cause stored.Cause) rebootv1.RebootRemediationStatus {
	status := *request.Status.DeepCopy()
	if machine != nil {
		// Damage is reported through the cause.
		tried, _ := stored.RemediationsOf(machine)
		status.Reboots = tried.Reboots
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: rebootv1.ReadyCondition, Status: metav1.ConditionFalse,
		Reason: cause.Reason, Message: prose.Message(cause.Message), ObservedGeneration: request.Generation,
	})
	return status
}
