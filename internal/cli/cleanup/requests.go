package cleanup

import (
	"context"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rolling"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// Requests end by their labels and annotations, which no webhook sees. The status follows, for those who read that.

func (c *cluster) cancelPasses(ctx context.Context) {
	for _, pass := range c.passes {
		ended := c.edit(ctx, c.management, pass, func() []string {
			if !pass.Phase().Finished() {
				*pass = *rolling.Cancelled(pass, time.Now())
			}
			return []string{"cancel it"}
		})
		if ended && pass.Status.Phase != pass.Phase() {
			c.editStatus(ctx, c.management, pass, func() []string {
				state, _ := stored.PassOf(pass)
				pass.Status = report.Pass(pass, state.Cause, state.Counts, time.Time{})
				return []string{"update its status"}
			})
		}
	}
}

func (c *cluster) finish(ctx context.Context, m *member, record *rebootv1.MachineReboot) {
	ended := c.edit(ctx, c.management, record, func() []string {
		words := saying(controllerutil.RemoveFinalizer(record, rebootv1.Finalizer), "remove finalizer "+rebootv1.Finalizer)
		if record.Phase().Finished() {
			return words
		}
		*record = *m.stranded(record).Cancelled()
		return append([]string{"cancel it"}, words...)
	})
	if ended && record.Status.Phase != record.Phase() && record.DeletionTimestamp.IsZero() {
		c.editStatus(ctx, c.management, record, func() []string {
			progress, _ := stored.ProgressOf(record)
			record.Status = report.Record(record, progress.Cause)
			return []string{"update its status"}
		})
	}
}

// giveUp is for the record of a Machine that is left. It stays, with its finalizer, since it tells the next run
// what the node was told. A manager that is installed before then sees that through, and tries nothing again.
func (c *cluster) giveUp(ctx context.Context, m *member, record *rebootv1.MachineReboot) {
	withdrawn := c.edit(ctx, c.management, record, func() []string {
		*record = *m.stranded(record).Withdrawn()
		return []string{"note that its order is withdrawn"}
	})
	switch {
	case !withdrawn || record.CancelRequested():
	case c.guarded:
		c.note(record, Kept, "the webhooks refuse to set its spec.cancel, so a manager that returns before the next run may carry it out")
	default:
		c.edit(ctx, c.management, record, func() []string {
			record.Spec.Cancel = true
			return []string{"set spec.cancel"}
		})
	}
}

func firstSentence(text string) string {
	first, _, _ := strings.Cut(text, ". ")
	return first
}
