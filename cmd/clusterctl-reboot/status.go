package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/status"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

type statusOptions struct {
	scopeFlags
	selector selectorFlag
	output   format
}

var statusGrammar = target.Grammar{Kinds: machinesAndAbove.Kinds, Bare: machinesAndAbove.Bare}

func (a *app) statusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:   "status [MACHINE | KIND/NAME]...",
		Short: "Show what needs a reboot, what is under way, what waits and why, and what no policy covers",
		Long: `Show what needs a reboot, what is under way, what waits and why, what no policy covers, which Machines lack
their HostProfiles, and the RollingReboots that are unfinished or ended in the last day. The reasons are the manager's own.

Machines with nothing to report are listed only with -o wide, or if targets are named.`,
		Example: a.examples("status", "status -A --cluster-selector env=prod", "status md/md-0 -o wide"),
		RunE:    o.run,
	}
	o.addTargetsTo(a, cmd, statusGrammar)
	o.output.addTo(cmd)
	cmd.Flags().VarP(&o.selector, "selector", "l", "only the Machines with these labels")
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command, args []string) error {
	var query target.Query
	var err error
	if len(args) > 0 {
		if query, err = statusGrammar.Parse(args, true); err != nil {
			return err
		}
	}
	s, err := o.connect(cmd)
	if err != nil {
		return err
	}
	set, clusters, err := s.readClusters(cmd, 0, nil)
	if err != nil {
		return err
	}
	targets, err := query.Resolve(set, s.scope)
	if err != nil {
		return err
	}
	meant := func(is func(target.Target) bool) bool { return len(query) == 0 || slices.ContainsFunc(targets, is) }
	report := status.Of(clusters, set.Passes, func(m *clusterv1.Machine) bool {
		return o.selector.selects(m.Labels) && meant(func(t target.Target) bool { return t.Covers(m) })
	}, time.Now())
	report.Passes = slices.DeleteFunc(report.Passes, func(p status.Pass) bool {
		return !meant(func(t target.Target) bool { return t.Namespace == p.Namespace && t.Cluster == p.Cluster })
	})
	if len(report.Machines) == 0 {
		display.Warnings(cmd.ErrOrStderr(), s.none("such Machine").Error())
	}
	if o.output.structured() {
		return printStructured(cmd.OutOrStdout(), o.output, report)
	}
	return printTables(cmd.OutOrStdout(), clusterRows(report), o.machineRows(report, len(query) > 0),
		o.profileRows(report, len(query) > 0), o.passRows(report), noteRows(report))
}

func clusterRows(report status.Report) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "MACHINES", "UP-TO-DATE", "NEEDED", "WAITING", "UNDER-WAY", "FAILED", "UNKNOWN", "UNCHECKED", "NO-POLICY"}}
	for _, c := range report.Clusters {
		row := []string{c.Namespace, c.Name, strconv.Itoa(c.Machines)}
		for _, state := range []string{status.UpToDate, status.Needed, status.Waiting, status.UnderWay, status.Failed, status.Unknown, status.Unchecked} {
			row = append(row, strconv.Itoa(c.States[state]))
		}
		rows = append(rows, append(row, strconv.Itoa(len(c.Uncovered))))
	}
	return rows
}

func (o *statusOptions) machineRows(report status.Report, all bool) [][]string {
	rows := [][]string{slices.Concat([]string{"NAMESPACE", "CLUSTER", "MACHINE", "STATE", "REASON", "UNTIL"},
		o.output.wide("GROUP", "NODE", "KERNEL", "POLICIES", "REQUESTS"), []string{"MESSAGE"})}
	for _, m := range report.Machines {
		if m.Quiet() && !all && o.output.chosen != formatWide {
			continue
		}
		rows = append(rows, slices.Concat([]string{m.Namespace, m.Cluster, m.Name, m.State, m.Reason, display.Time(m.Until)},
			o.output.wide(display.Cell(m.Group), display.Cell(m.Node), display.Cell(m.Kernel),
				display.Cell(strings.Join(m.Policies, ",")), display.Cell(strings.Join(m.Requests, ","))),
			[]string{m.Message}))
	}
	return rows
}

func (o *statusOptions) profileRows(report status.Report, all bool) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "MACHINE", "HOSTPROFILES", "MESSAGE"}}
	for _, m := range report.Machines {
		if p := m.HostProfiles; p.Reason != "" && (!p.Quiet() || all || o.output.chosen == formatWide) {
			rows = append(rows, []string{m.Namespace, m.Cluster, m.Name, p.Reason, p.Message})
		}
	}
	return rows
}

func (o *statusOptions) passRows(report status.Report) [][]string {
	rows := [][]string{slices.Concat([]string{"NAMESPACE", "ROLLINGREBOOT", "TARGET", "PHASE", "DONE", "REASON", "FINISH"},
		o.output.wide("FAILED", "SKIPPED", "REQUESTER"), []string{"MESSAGE"})}
	for _, p := range report.Passes {
		done, failed, skipped := "-", "-", "-"
		if n := p.Machines; n != nil {
			done, failed, skipped = fmt.Sprintf("%d/%d", n.Done, n.Total), fmt.Sprint(n.Failed), fmt.Sprint(n.Skipped)
		}
		rows = append(rows, slices.Concat(
			[]string{p.Namespace, p.Name, p.Target.Kind + "/" + p.Target.Name, string(p.Phase), done, p.Reason, timeCell(p.EstimatedFinish)},
			o.output.wide(failed, skipped, display.Cell(p.RequestedBy)), []string{display.Cell(p.Message)}))
	}
	return rows
}

func noteRows(report status.Report) [][]string {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "NOTE"}}
	for _, c := range report.Clusters {
		if len(c.Uncovered) > 0 {
			rows = append(rows, []string{c.Namespace, c.Name, "No policy covers " + prose.Names(c.Uncovered)})
		}
		if c.Kured != "" {
			rows = append(rows, []string{c.Namespace, c.Name, c.Kured})
		}
		for _, hold := range c.Holds {
			rows = append(rows, []string{c.Namespace, c.Name, hold})
		}
	}
	return rows
}
