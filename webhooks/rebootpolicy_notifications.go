package webhooks

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/notify"
)

func validateNotifications(path *field.Path, receivers []rebootv1.Notification) field.ErrorList {
	var errs field.ErrorList
	for i, receiver := range receivers {
		// The value is left out, since it may well be the URL itself.
		if len(validation.IsDNS1123Subdomain(receiver.SecretRef.Name)) > 0 {
			errs = append(errs, field.Invalid(path.Index(i).Child("secretRef", "name"), field.OmitValueType{},
				"must be the name of a Secret, in lower case, whose key "+rebootv1.NotificationURLKey+" holds the URL"))
		}
		if receiver.BlockedAfterSeconds != nil && !notify.Wants(receiver, rebootv1.NotifyBlocked) {
			errs = append(errs, field.Forbidden(path.Index(i).Child("blockedAfterSeconds"), "has no effect: add Blocked to events, or leave it out"))
		}
	}
	return errs
}

// notificationWarnings only warns, because a Secret may be applied, or moved, after its policy.
func (w RebootPolicy) notificationWarnings(ctx context.Context, path *field.Path, policy *rebootv1.RebootPolicy) admission.Warnings {
	if w.ForbidNotifications && len(policy.Spec.Notifications) > 0 {
		return admission.Warnings{path.String() + ": none are sent, because the manager runs with --forbid-notifications"}
	}
	var warnings admission.Warnings
	for i, receiver := range policy.Spec.Notifications {
		if _, err := notify.ReadReceiver(ctx, w.Reader, client.ObjectKey{Namespace: policy.Namespace, Name: receiver.SecretRef.Name}); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: nothing can be sent, because %s", path.Index(i).Child("secretRef"), err))
		}
	}
	return warnings
}
