package main

import (
	"context"

	"github.com/spf13/cobra"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

func (a *app) cancelCommand() *cobra.Command {
	o := &changeOptions{}
	cmd := &cobra.Command{
		Use:   "cancel (NAME | KIND/NAME)... | --all | -A",
		Short: "Give requests up, and undo what can be undone",
		Long: "Give requests up for good, and undo what is not past the point of no return. " + requestsHelp + `

To stop reboots only for a while, use hold or pause.`,
		Example: a.examples("cancel md-0-x7k2p", "cancel rollingreboot/md-0-7xk2p", "cancel rollingreboots -A"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.changeRequests(cmd, anyRequests, args, func(ctx context.Context, s session, t target.Target) (string, string, error) {
				if t.Kind == target.RollingReboot {
					return s.cancelPass(ctx, t)
				}
				return s.cancelReboot(ctx, t)
			})
		},
	}
	o.addTo(a, cmd, anyRequests)
	return cmd
}

// cancelReboot goes by the answer to its write: the point of no return is a locked write too, so either came first.
func (s session) cancelReboot(ctx context.Context, t target.Target) (result, message string, err error) {
	record := &rebootv1.MachineReboot{}
	if err := s.Get(ctx, keyOf(t), record); err != nil {
		return "", "", err
	}
	if result = unchanged; !record.Phase().Finished() && !record.Spec.Cancel {
		result, err = changed, s.Patch(ctx, record, setSpec("cancel", true))
	}
	return result, afterCancel(record), err
}

// afterCancel says what becomes of a record that has been told to cancel.
func afterCancel(record *rebootv1.MachineReboot) string {
	progress, _ := stored.ProgressOf(record)
	const late = "is past the point of no return"
	switch phase, origin, machine := record.Phase(), stored.OriginOf(record), "Machine "+record.Spec.MachineName; {
	case phase.Finished():
		return "is already " + string(phase)
	case progress.Issued(phase) && phase == rebootv1.PhaseFailed:
		return late + ", and Failed: it keeps its slot until " + machine + " returns, or you delete the MachineReboot"
	case phase == rebootv1.PhaseVerifying && progress.Attempt.Action != "":
		return late + ": " + machine + " has been updated in place, and keeps the change"
	case progress.Issued(phase):
		return late + ": the reboot of " + machine + " is seen through, and not tried again"
	case origin.Kind == rebootv1.TriggerHostProfile:
		return "cancelled: unless it has reached the host, " + machine + " gets this change only once " + rebootv1.RetryAtAnnotation + " is set on its HostProfile"
	case origin.Pass != "":
		return "cancelled: RollingReboot " + origin.Pass + " skips " + machine + ", and goes on"
	default:
		return "cancelled: it will not reboot " + machine
	}
}

func (s session) cancelPass(ctx context.Context, t target.Target) (result, message string, err error) {
	pass := &rebootv1.RollingReboot{}
	switch err := s.Get(ctx, keyOf(t), pass); {
	case err != nil:
		return "", "", err
	case pass.Phase().Finished():
		return unchanged, "is already " + string(pass.Phase()), nil
	case pass.Spec.Cancel:
		return unchanged, "is already being cancelled" + s.issued(ctx, pass), nil
	}
	err = s.Patch(ctx, pass, setSpec("cancel", true))
	return changed, "cancelled" + s.issued(ctx, pass), err
}

// issued words the reboots of a pass that can no longer be stopped.
func (s session) issued(ctx context.Context, pass *rebootv1.RollingReboot) string {
	set, err := s.Read(ctx, target.Scope{Namespace: pass.Namespace, ClusterName: target.OfPass(pass).Cluster}, target.MachineReboot)
	if err != nil {
		return "; any reboot that is past the point of no return is seen through"
	}
	var machines []string
	for _, record := range set.Reboots {
		if progress, _ := stored.ProgressOf(&record); stored.OriginOf(&record).Pass == pass.Name && progress.Issued(record.Phase()) {
			machines = append(machines, record.Spec.MachineName)
		}
	}
	if len(machines) == 0 {
		return ""
	}
	return "; past the point of no return, and seen through: " + prose.Names(machines)
}
