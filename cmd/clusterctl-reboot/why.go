package main

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/status"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
)

var oneMachine = target.Grammar{Kinds: machinesAndAbove.Bare, Bare: machinesAndAbove.Bare}

type whyOptions struct {
	scopeFlags
	nodes  workloadFlag
	output format
}

// explanation is the JSON output.
type explanation struct {
	// Machine is what the manager reports.
	Machine status.Machine `json:"machine"`
	// Supposed means that nothing asks for a reboot yet, so that the checks are those for a request made now.
	Supposed bool `json:"supposed"`
	// NodesNotRead says why not.
	NodesNotRead string    `json:"nodesNotRead,omitempty"`
	Forecast     *forecast `json:"forecast,omitempty"`
	plan.Explanation
}

func (a *app) whyCommand() *cobra.Command {
	o := &whyOptions{}
	cmd := &cobra.Command{
		Use:   "why MACHINE",
		Short: "Show every check on a Machine's reboot, and where each setting comes from",
		Long: `Show every check on a Machine's reboot, the restrictions that hold, and the policy that each setting comes from.

A check that only the manager can make in full is NotChecked, unless it fails.`,
		Example: a.examples("why md-0-x7k2p", "why node/worker-17 -A -o json"),
		RunE:    o.run,
	}
	o.addTargetsTo(a, cmd, oneMachine)
	o.nodes.addTo(cmd)
	o.output.addTo(cmd)
	return cmd
}

func (o *whyOptions) run(cmd *cobra.Command, args []string) error {
	if query, err := oneMachine.Parse(args, false); err != nil || len(query) > 1 {
		return cmp.Or(err, errors.New("name one Machine; status shows several"))
	}
	s, err := o.find(cmd, oneMachine, args)
	if err != nil {
		return err
	}
	t := s.targets[0]
	s.scope = target.Scope{Namespace: t.Namespace, ClusterName: t.Cluster}
	_, clusters, err := s.readClusters(cmd, o.nodes.Duration, nil)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, c := range clusters {
		for _, row := range c.Judge(now, assumedReboot) {
			if row.Machine.Name != t.Name {
				continue
			}
			e := explanation{status.MachineOf(row.Verdict, c.Reboots), row.Outcome == admission.None || plan.Deferred(row.Verdict), c.NoNodes, forecastOf(row), c.Explain(t.Name, now)}
			if o.output.structured() {
				return printStructured(cmd.OutOrStdout(), o.output, e)
			}
			return e.print(cmd.OutOrStdout())
		}
	}
	return s.none("Machine " + t.Name)
}

func (e explanation) print(w io.Writer) error {
	m := e.Machine
	head := [][]string{
		{"Machine:", m.Namespace + "/" + m.Name + " of Cluster " + m.Cluster},
		{"Policies:", cmp.Or(strings.Join(e.Policies, ", "), "none, so the defaults apply")},
		{"The manager says:", prose.Because(strings.TrimSpace(m.State+" "+m.Reason), m.Message)},
	}
	if m.Wanted != "" && m.Wanted != m.Message {
		head = append(head, []string{"Wanted:", m.Wanted})
	}
	if p := m.HostProfiles; p.Reason != "" {
		head = append(head, []string{"HostProfiles:", prose.Because(p.Reason, p.Message)})
	}
	if e.Forecast != nil {
		start := prose.Time(e.Forecast.Start)
		if e.Forecast.Assumed {
			start += ", if each reboot takes " + length(assumedReboot)
		}
		head = append(head, []string{"Expected start:", start})
	}
	if e.NodesNotRead != "" {
		head = append(head, []string{"Nodes not read:", e.NodesNotRead})
	}
	if e.Supposed {
		head = append(head, []string{"Checked for:", "a request made now, since nothing asks for a reboot yet"})
	}
	checks := [][]string{{"CHECK", "RESULT", "MESSAGE"}}
	for _, k := range e.Checks {
		message := k.Message
		if k.Reason != "" {
			message = k.Reason + ": " + message
		}
		if k.ByManager {
			message = "The manager says " + message
		}
		checks = append(checks, []string{k.Name, k.Result, display.Cell(message)})
	}
	return printTables(w, head, checks, entryRows("RESTRICTION", e.Restrictions), entryRows("SETTING", e.Settings))
}

// entryRows has the value last, since it can be long.
func entryRows(heading string, entries []rules.Entry) [][]string {
	rows := [][]string{{heading, "FROM", "VALUE"}}
	for _, entry := range entries {
		rows = append(rows, []string{entry.Name, entry.Origin, entry.Value})
	}
	return rows
}
