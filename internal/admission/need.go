package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/detect"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// needSurvived keeps a need that reboots do not cure from looping. Other triggers may still reboot the Machine.
func needSurvived(_ *cluster, r *Request) Obstacle {
	switch need := &r.member.need; {
	case r.Origin.Kind != rebootv1.TriggerDetection:
	case need.Stopped():
		return Obstacle{Message: fmt.Sprintf("The need is still there, or back, after %d reboots, so no more are tried; mend its cause, or set the annotation %s on the Machine to the present time",
			need.Attempts, rebootv1.FailuresAcknowledgedAtAnnotation)}
	case !need.RetryAt.IsZero():
		return Obstacle{Until: need.RetryAt, Message: fmt.Sprintf("The need is still there, or back, after reboot %d of at most %d; the next is not before %s",
			need.Attempts, detect.MaxAttempts, prose.Time(need.RetryAt))}
	}
	return Obstacle{}
}

// hostUnquiet goes by the last probe. The reboot pod looks for a package manager once more.
func hostUnquiet(_ *cluster, r *Request) Obstacle {
	switch need := &r.member.need; {
	case r.Origin.Kind == rebootv1.TriggerDetection && need.State != detect.Needed:
		return Obstacle{Message: need.Words()}
	case r.remedy || r.overridden.gates:
		return Obstacle{}
	default:
		return Obstacle{Message: need.Unquiet, Until: need.QuietAt}
	}
}

// awaitsCure reports whether a condition of the Node is one that asks for its reboot, which may still come.
func (m *member) awaitsCure(condition corev1.NodeCondition) bool {
	if m.need.State == detect.Off || !detect.Asks(m.rules.Settings.Detection, condition) {
		return false
	}
	return (m.need.Stands() && !m.need.Stopped()) || (m.underWay && !m.failed()) ||
		slices.ContainsFunc(m.requests, func(r *Request) bool { return r.Origin.Kind != rebootv1.TriggerDetection })
}
