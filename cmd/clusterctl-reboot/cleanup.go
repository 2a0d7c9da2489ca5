package main

import (
	"fmt"
	"path"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/cleanup"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

type cleanupOptions struct {
	scopeFlags
	output                       format
	yes, force, forget           bool
	workloadTimeout, hookTimeout durationFlag
}

func (a *app) cleanupCommand() *cobra.Command {
	o := &cleanupOptions{workloadTimeout: durationFlag{10 * time.Second}, hookTimeout: durationFlag{2 * time.Minute}}
	cmd := &cobra.Command{
		Use:   "cleanup [-A] [--yes]",
		Short: "Remove what an uninstalled manager has left",
		Long: `Remove what an uninstalled manager has left on Machines, Nodes and requests, and cancel the unfinished requests.
Without --yes it only lists what it would do. It refuses while a manager runs.

A Machine that may be rebooting or in mid-update, or on which either has failed, keeps its cordon and its shield from
health checks. It is listed as Left, with what to wait for, and the exit code is 5. Run the command again then.

What HostProfiles have put on hosts and Nodes stays. To have it put back, delete the profiles before you uninstall.`,
		Example: a.examples("cleanup -A", "cleanup -A --yes", "cleanup -n shop --cluster-name prod --yes --force"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.addTo(a, cmd)
	o.output.addTo(cmd, formatTable, formatJSON, formatYAML)
	flags := cmd.Flags()
	flags.BoolVarP(&o.yes, "yes", "y", false, "make the changes")
	flags.BoolVar(&o.force, "force", false, "also release what would be Left; a health check may then replace a Machine that is down")
	flags.BoolVar(&o.forget, "forget", false, "also remove each Machine's last boot, each Cluster's failures, and all that is noted of HostProfiles; a later install then obeys every requested-at anew")
	flags.Var(&o.workloadTimeout, "workload-timeout", "how long to wait for each answer of a workload cluster")
	flags.Var(&o.hookTimeout, "hook-timeout", "how long to wait for a workload cluster's cleanup hooks")
	new(dryRunFlag).addTo(cmd, "change nothing, as without --yes", dryRunClient)
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	return cmd
}

func (o *cleanupOptions) run(cmd *cobra.Command) error {
	if err := refuseEmpty(cmd, "namespace", "context", "kubeconfig"); err != nil {
		return err
	}
	s, err := o.connect(cmd)
	if err != nil {
		return err
	}
	changes, err := cleanup.Run(cmd.Context(), s.Cluster, cleanup.Options{
		Scope: s.scope, Apply: o.yes, Force: o.force, Forget: o.forget,
		WorkloadTimeout: o.workloadTimeout.Duration, HookTimeout: o.hookTimeout.Duration,
	})
	if err != nil {
		return err
	}
	if err := o.print(cmd, changes); err != nil {
		return err
	}

	names := map[cleanup.Result][]string{}
	for _, c := range changes {
		names[c.Result] = append(names[c.Result], string(c.Kind)+" "+c.Name)
	}
	switch {
	case len(names[cleanup.WouldChange]) > 0:
		display.Line(cmd.ErrOrStderr(), "Nothing was changed: add --yes to do this")
	case len(changes) == len(names[cleanup.Kept]):
		display.Line(cmd.ErrOrStderr(), "There is nothing to clean up "+s.scope.String())
	}
	if failed := names[cleanup.Error]; len(failed) > 0 {
		return fmt.Errorf("cleanup failed for %s: mend that, and run it again", prose.Names(failed))
	}
	if left := names[cleanup.Left]; len(left) > 0 {
		return ending{exitLeft, "Not safe to clean up yet: " + prose.Names(left) + ". Run again when their messages say, or add --force"}
	}
	return nil
}

func (o *cleanupOptions) print(cmd *cobra.Command, changes []cleanup.Change) error {
	if o.output.structured() {
		return printStructured(cmd.OutOrStdout(), o.output, map[string][]cleanup.Change{"changes": changes})
	}
	if len(changes) == 0 {
		return nil
	}
	rows := [][]string{{"RESULT", "CLUSTER", "OBJECT", "MESSAGE"}}
	for _, c := range changes {
		rows = append(rows, []string{string(c.Result), display.Cell(path.Join(c.Namespace, c.Cluster)), string(c.Kind) + " " + c.Name, c.Message})
	}
	return display.Table(cmd.OutOrStdout(), rows)
}
