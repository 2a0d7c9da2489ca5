package webhooks

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/gates"
)

// forbiddenURLs passes over those that were there before, so that such a policy can still be paused or mended.
// Their gates stay closed.
func forbiddenURLs(path *field.Path, before, after *rebootv1.Gates) field.ErrorList {
	if after == nil {
		return nil
	}
	var errs field.ErrorList
	for i, gate := range after.Prometheus {
		known := before != nil && slices.ContainsFunc(before.Prometheus, func(old rebootv1.PrometheusGate) bool { return old.URL == gate.URL })
		if gate.URL != "" && !known {
			errs = append(errs, field.Forbidden(path.Child("prometheus").Index(i).Child("url"), gates.URLsForbidden))
		}
	}
	return errs
}

func gateWarnings(path *field.Path, all *rebootv1.Gates) admission.Warnings {
	if all == nil {
		return nil
	}
	var warnings admission.Warnings
	for i, gate := range all.Pods {
		if len(gate.Selector.MatchLabels)+len(gate.Selector.MatchExpressions) == 0 {
			warnings = append(warnings, fmt.Sprintf("%s: it is empty and so matches every pod, a DaemonSet's too, which never finishes; give matchLabels",
				path.Child("pods").Index(i).Child("selector")))
		}
	}
	for i, gate := range all.Prometheus {
		if address, err := gates.ParseURL(gate.URL); err == nil && address.Scheme == "http" && gate.SecretRef != nil {
			warnings = append(warnings, fmt.Sprintf("%s: the credentials are sent unencrypted; use https://", path.Child("prometheus").Index(i).Child("url")))
		}
	}
	return warnings
}
