package stored

import (
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Origin is the trigger behind a request. It is zero for a person's own.
type Origin struct {
	// Kind is a value of rebootv1.TriggerLabel.
	Kind string
	// At is the time that the trigger gave. Remediation gives none.
	At time.Time
	// Pass names the RollingReboot, for that kind.
	Pass string
}

// OriginOf reads a record's trigger. One whose time cannot be read counts as none.
func OriginOf(r *rebootv1.MachineReboot) Origin {
	origin := Origin{Kind: r.Labels[rebootv1.TriggerLabel]}
	switch origin.Kind {
	case rebootv1.TriggerRemediation:
		return origin
	case rebootv1.TriggerRollingReboot:
		origin.Pass = r.Annotations[rebootv1.RollingRebootAnnotation]
	case rebootv1.TriggerRequestedAt, rebootv1.TriggerDetection, rebootv1.TriggerHostProfile:
	default:
		return Origin{}
	}
	var err error
	if origin.At, err = time.Parse(time.RFC3339Nano, r.Annotations[rebootv1.TriggeredAtAnnotation]); err != nil {
		return Origin{}
	}
	return origin
}

// WriteTo marks a record as made for the trigger.
func (o Origin) WriteTo(r *rebootv1.MachineReboot) {
	metav1.SetMetaDataLabel(&r.ObjectMeta, rebootv1.TriggerLabel, o.Kind)
	if !o.At.IsZero() {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, rebootv1.TriggeredAtAnnotation, o.At.UTC().Format(time.RFC3339Nano))
	}
	if o.Pass != "" {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, rebootv1.RollingRebootAnnotation, o.Pass)
	}
}

// String tells a trigger from all others. It goes into the names of records, and so must not change.
func (o Origin) String() string {
	at := o.At.UTC().Format(time.RFC3339Nano)
	if o.Kind == rebootv1.TriggerRequestedAt {
		return at
	}
	return path.Join(o.Kind, o.Pass, at)
}

// Cancellation returns what a Machine notes when a person cancels this trigger's request.
func (o Origin) Cancellation() LastBoot {
	switch o.Kind {
	case rebootv1.TriggerRequestedAt:
		return LastBoot{Cancelled: o.At}
	case rebootv1.TriggerDetection:
		return LastBoot{CancelledNeed: o.At}
	case rebootv1.TriggerRollingReboot:
		return LastBoot{Skipped: o.String()}
	case rebootv1.TriggerHostProfile:
		return LastBoot{CancelledProfile: o.At}
	}
	return LastBoot{}
}

// ForRemediation reports whether a record says that it was made for a RebootRemediation.
func ForRemediation(r *rebootv1.MachineReboot) bool {
	return r.Labels[rebootv1.TriggerLabel] == rebootv1.TriggerRemediation
}
