package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

const requestsHelp = `Name a MachineReboot or a RollingReboot;
a Machine, for its unfinished MachineReboots; or a group, control plane or Cluster, for its unfinished
RollingReboots. --all is every unfinished request of the namespace, and -A of the fleet.`

var (
	groupKinds = []target.Kind{target.Deployment, target.Pool, target.ControlPlane, target.Cluster}

	anyRequests = target.Grammar{
		Kinds: slices.Concat([]target.Kind{target.MachineReboot, target.RollingReboot, target.Machine, target.Node}, groupKinds),
		Bare:  []target.Kind{target.MachineReboot, target.RollingReboot, target.Machine, target.Node},
		All:   []target.Kind{target.RollingReboot, target.MachineReboot},
	}
	passesOnly = target.Grammar{
		Kinds: slices.Concat([]target.Kind{target.RollingReboot}, groupKinds),
		Bare:  []target.Kind{target.RollingReboot},
		All:   []target.Kind{target.RollingReboot},
	}
)

// findRequests is find, but the set holds the requests of the targets that are no requests themselves.
func (f *scopeFlags) findRequests(cmd *cobra.Command, grammar target.Grammar, args []string) (selection, error) {
	s, err := f.find(cmd, grammar, args)
	if err != nil {
		return s, err
	}
	var kinds []target.Kind
	for _, t := range s.targets {
		if t.Kind == target.Machine {
			kinds = append(kinds, target.MachineReboot)
		} else if slices.Contains(groupKinds, t.Kind) {
			kinds = append(kinds, target.RollingReboot)
		}
	}
	s.set, err = s.Read(cmd.Context(), s.scope, kinds...)
	return s, err
}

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

func (a *app) pauseCommand(paused bool) *cobra.Command {
	o := &changeOptions{}
	verb, short := "resume", "Let paused RollingReboots go on"
	if paused {
		verb, short = "pause", "Pause RollingReboots, and undo what is not past the point of no return"
	}
	cmd := &cobra.Command{
		Use:     verb + " (NAME | KIND/NAME)... | --all | -A",
		Short:   short,
		Long:    short + ".\n\nName them, or their targets. --all is every unfinished one of the namespace, and -A of the fleet.",
		Example: a.examples(verb+" md-0-7xk2p", verb+" cluster/prod", verb+" -A"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.changeRequests(cmd, passesOnly, args, func(ctx context.Context, s session, t target.Target) (string, string, error) {
				return s.setPaused(ctx, t, paused)
			})
		},
	}
	o.addTo(a, cmd, passesOnly)
	return cmd
}

func (o *changeOptions) changeRequests(cmd *cobra.Command, grammar target.Grammar, args []string,
	do func(context.Context, session, target.Target) (result, message string, err error),
) error {
	s, err := o.findRequests(cmd, grammar, args)
	if err != nil {
		return err
	}
	requests, idle := target.Requests(s.targets, s.set)
	if !s.sweeping {
		warnOfIdle(cmd, idle)
	} else if len(requests) == 0 {
		display.Line(cmd.ErrOrStderr(), fmt.Sprintf("There is nothing to %s %s", cmd.Name(), s.scope))
	}
	return o.report(cmd, changeEach(requests, func(t target.Target) (string, string, error) {
		return do(management.About(cmd.Context(), t), s.session, t)
	}))
}

// warnOfIdle keeps anyone from taking a group without a pass for one in which nothing reboots.
func warnOfIdle(cmd *cobra.Command, idle []target.Target) {
	warnings := make([]string, len(idle))
	for i, t := range idle {
		warnings[i] = t.String() + " has no unfinished RollingReboot of its own. Its Machines may reboot for other requests, which status shows and hold stops"
		if t.Kind == target.Machine {
			warnings[i] = t.String() + " has no unfinished MachineReboot"
		}
	}
	display.Warnings(cmd.ErrOrStderr(), warnings...)
}

func keyOf(t target.Target) client.ObjectKey {
	return client.ObjectKey{Namespace: t.Namespace, Name: t.Name}
}

func setSpec(field string, value bool) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {%q: %t}}`, field, value))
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
	progress, _ := stored.ProgressOf(record)
	switch phase, machine := record.Phase(), record.Spec.MachineName; {
	case phase.Finished():
		message = "is already " + string(phase)
	case phase == rebootv1.PhaseFailed && progress.Attempt.Failure != stored.FailureDrain:
		message = "is past the point of no return, and Failed: it keeps its slot until Machine " + machine + " returns, or you delete the MachineReboot"
	case phase == rebootv1.PhaseVerifying && progress.Attempt.Action != "":
		message = "is past the point of no return: Machine " + machine + " has been updated in place, and keeps the change"
	case phase.Issued() && progress.Attempt.Failure != stored.FailureDrain:
		message = "is past the point of no return: the reboot of Machine " + machine + " is seen through, and not tried again"
	case stored.OriginOf(record).Kind == rebootv1.TriggerHostProfile:
		message = "cancelled: unless it has reached the host, Machine " + machine + " gets this change only once " + rebootv1.RetryAtAnnotation + " is set on its HostProfile"
	case stored.OriginOf(record).Pass != "":
		message = "cancelled: RollingReboot " + stored.OriginOf(record).Pass + " skips Machine " + machine + ", and goes on"
	default:
		message = "cancelled: it will not reboot Machine " + machine
	}
	return result, message, err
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

func (s session) setPaused(ctx context.Context, t target.Target, paused bool) (result, message string, err error) {
	pass := &rebootv1.RollingReboot{}
	switch err := s.Get(ctx, keyOf(t), pass); {
	case err != nil:
		return "", "", err
	case pass.Phase().Finished() && paused:
		return unchanged, "is already " + string(pass.Phase()), nil
	case pass.Phase().Finished():
		return "", "", fmt.Errorf("it is %s, and cannot go on: ask anew with request", pass.Phase())
	case pass.CancelRequested():
		return unchanged, "is being cancelled, and does not go on" + s.issued(ctx, pass), nil
	case pass.Spec.Paused == paused:
		return unchanged, map[bool]string{true: "is already paused", false: "is not paused"}[paused], nil
	}
	if err = s.Patch(ctx, pass, setSpec("paused", paused)); paused {
		return changed, "paused" + s.issued(ctx, pass), err
	}
	return changed, "resumed", err
}

// issued words the reboots of a pass that can no longer be stopped.
func (s session) issued(ctx context.Context, pass *rebootv1.RollingReboot) string {
	set, err := s.Read(ctx, target.Scope{Namespace: pass.Namespace, ClusterName: target.OfPass(pass).Cluster}, target.MachineReboot)
	if err != nil {
		return "; any reboot that is past the point of no return is seen through"
	}
	var machines []string
	for _, record := range set.Reboots {
		if stored.OriginOf(&record).Pass == pass.Name && record.Phase().Issued() {
			machines = append(machines, record.Spec.MachineName)
		}
	}
	if len(machines) == 0 {
		return ""
	}
	return "; past the point of no return, and seen through: " + prose.Names(machines)
}
