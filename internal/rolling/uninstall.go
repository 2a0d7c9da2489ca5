package rolling

import (
	"time"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Cancelled returns as finished a pass that no manager will carry on.
func Cancelled(old *rebootv1.RollingReboot, now time.Time) *rebootv1.RollingReboot {
	state, _ := stored.PassOf(old)
	state.Cause = stored.Cause{Reason: string(rebootv1.RollingCancelled), Message: "The add-on was uninstalled"}
	state.FinishedAt, state.Counts = now.UTC(), old.Status.Machines
	return advance(old, rebootv1.RollingCancelled, state)
}
