package webhooks

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

// uptimeWarnings catches "3m" written for three months.
func uptimeWarnings(policy *rules.Policy) admission.Warnings {
	if policy.MaxUptime == 0 || policy.MaxUptime >= 24*time.Hour {
		return nil
	}
	return admission.Warnings{fmt.Sprintf(
		"spec.detection.maxUptime: a Machine needs a reboot %s after each boot; m means minutes, so give months in days, such as 90d", policy.MaxUptime)}
}

func methodWarnings(method *rebootv1.Method) admission.Warnings {
	if method == nil {
		return nil
	}
	var warnings admission.Warnings
	if len(method.Command) > 0 && method.Type != rebootv1.MethodCommand {
		warnings = append(warnings, "spec.method.command: it runs only where a request or another policy chooses the method Command; set type: Command to use it")
	}
	if method.Type == rebootv1.MethodSimulate {
		warnings = append(warnings, "spec.method.type: Simulate drains nodes and clears their sentinel files, but reboots none; use it only for nodes that are containers")
	}
	return warnings
}
