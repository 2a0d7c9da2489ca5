package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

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
	case pass.Spec.Paused && paused:
		return unchanged, "is already paused", nil
	case !pass.Spec.Paused && !paused:
		return unchanged, "is not paused", nil
	}
	if err = s.Patch(ctx, pass, setSpec("paused", paused)); paused {
		return changed, "paused" + s.issued(ctx, pass), err
	}
	return changed, "resumed", err
}
