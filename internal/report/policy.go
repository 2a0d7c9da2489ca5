package report

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// Policy returns the status of a policy that selects so many Machines, and when time alone next changes it.
func Policy(policy *rules.Policy, machines int32, now time.Time) (rebootv1.RebootPolicyStatus, time.Time) {
	status := rebootv1.RebootPolicyStatus{
		Conditions:         policy.Status.DeepCopy().Conditions,
		ObservedGeneration: policy.Generation,
		Machines:           &machines,
	}
	if len(policy.Errors) > 0 {
		message := prose.Text(policy.Errors.ToAggregate().Error())
		set(&status.Conditions, condition(rebootv1.ReadyCondition, metav1.ConditionFalse, rebootv1.InvalidPolicyReason, message), policy.Generation)
		return status, time.Time{}
	}

	next, opens := policy.Calendar().Next(now)
	message := ""
	if !opens {
		message = "Its windows never open, because all are frozen"
	}
	set(&status.Conditions, condition(rebootv1.ReadyCondition, metav1.ConditionTrue, rebootv1.ValidReason, message), policy.Generation)
	if opens && (!next.Start.IsZero() || !next.End.IsZero()) {
		status.Window = &rebootv1.Period{Start: optionalTime(next.Start), End: optionalTime(next.End)}
	}
	return status, next.End
}
