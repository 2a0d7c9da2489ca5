package main

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/report"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

var historyGrammar = target.Grammar{
	Kinds: []target.Kind{target.Machine, target.Node, target.MachineReboot, target.RollingReboot, target.Cluster},
	Bare:  []target.Kind{target.Machine, target.Node, target.RollingReboot},
}

type historyOptions struct {
	scopeFlags
	selector selectorFlag
	since    durationFlag
	limit    int
	output   format
}

// past is one element of the JSON output.
type past struct {
	Namespace     string `json:"namespace"`
	Cluster       string `json:"cluster"`
	Machine       string `json:"machine"`
	Name          string `json:"name"`
	Trigger       string `json:"trigger"`
	RollingReboot string `json:"rollingReboot,omitempty"`
	RequestedBy   string `json:"requestedBy,omitempty"`
	// RequestedFor is the reason that was given.
	RequestedFor string              `json:"requestedFor,omitempty"`
	Override     []rebootv1.Override `json:"override,omitempty"`
	Result       rebootv1.Phase      `json:"result"`
	Reason       string              `json:"reason"`
	Message      string              `json:"message"`
	Method       string              `json:"method,omitempty"`
	Simulated    bool                `json:"simulated"`
	// Action is Restart or Drain for an update in place.
	Action       rebootv1.HostAction `json:"action,omitempty"`
	KernelBefore string              `json:"kernelBefore,omitempty"`
	KernelAfter  string              `json:"kernelAfter,omitempty"`
	RequestedAt  metav1.Time         `json:"requestedAt"`
	StartedAt    *metav1.Time        `json:"startedAt,omitempty"`
	DrainingAt   *metav1.Time        `json:"drainingAt,omitempty"`
	IssuedAt     *metav1.Time        `json:"issuedAt,omitempty"`
	BootedAt     *metav1.Time        `json:"bootedAt,omitempty"`
	VerifiedAt   *metav1.Time        `json:"verifiedAt,omitempty"`
	FinishedAt   *metav1.Time        `json:"finishedAt,omitempty"`
}

func (a *app) historyCommand() *cobra.Command {
	o := &historyOptions{}
	cmd := &cobra.Command{
		Use:   "history [MACHINE | KIND/NAME]...",
		Short: "List the reboots that have finished or failed",
		Long: `List the reboots that have finished or failed, oldest first, as far as the manager has kept their records.
A Machine, Node or RollingReboot that is named need not exist any more.`,
		Example: a.examples("history", "history md-0-x7k2p -o wide", "history -A --since 7d -l "+rebootv1.TriggerLabel+"=detection"),
		RunE:    o.run,
	}
	o.addTargetsTo(a, cmd, historyGrammar)
	o.output.addTo(cmd)
	cmd.Flags().VarP(&o.selector, "selector", "l", "only the MachineReboots with these labels")
	cmd.Flags().Var(&o.since, "since", "only those of the last while, such as 7d")
	cmd.Flags().IntVar(&o.limit, "limit", 0, "only so many of the latest; 0 is all")
	return cmd
}

func (o *historyOptions) run(cmd *cobra.Command, args []string) (err error) {
	var query target.Query
	if o.limit < 0 {
		return errors.New("--limit must be 0, for all, or more")
	}
	if len(args) > 0 {
		if query, err = historyGrammar.Parse(args, false); err != nil {
			return err
		}
	}
	s, err := o.connect(cmd)
	if err != nil {
		return err
	}
	set, err := s.Read(cmd.Context(), s.scope, target.MachineReboot)
	if err != nil {
		return err
	}
	reboots := o.pick(set.Reboots, query)
	if len(reboots) == 0 {
		display.Warnings(cmd.ErrOrStderr(), s.none("record of such a reboot").Error())
	}
	if o.output.structured() {
		return printStructured(cmd.OutOrStdout(), o.output, map[string][]past{"reboots": reboots})
	}
	return printTables(cmd.OutOrStdout(), o.rows(reboots))
}

func (o *historyOptions) pick(records []rebootv1.MachineReboot, query target.Query) []past {
	reboots := []past{}
	for i := range records {
		record := &records[i]
		p, node := pastOf(record)
		names := map[target.Kind]string{
			target.Machine: p.Machine, target.Node: node, target.MachineReboot: p.Name, target.RollingReboot: p.RollingReboot, target.Cluster: p.Cluster,
		}
		named := len(query) == 0 || slices.ContainsFunc(query, func(ref target.Ref) bool {
			return slices.ContainsFunc(ref.Kinds, func(kind target.Kind) bool { return names[kind] == ref.Name })
		})
		over := p.Result.Finished() || p.Result == rebootv1.PhaseFailed
		if named && over && o.selector.selects(record.Labels) && (o.since.Duration == 0 || time.Since(p.when()) <= o.since.Duration) {
			reboots = append(reboots, p)
		}
	}
	slices.SortStableFunc(reboots, func(a, b past) int { return a.when().Compare(b.when()) })
	if o.limit > 0 {
		return reboots[max(len(reboots)-o.limit, 0):]
	}
	return reboots
}

// pastOf works the status out anew, as the manager does, since a move or a restore drops it.
func pastOf(record *rebootv1.MachineReboot) (p past, node string) {
	progress, _ := stored.ProgressOf(record)
	s := report.Record(record, progress.Cause)
	ready := plan.Ready(s.Conditions)
	return past{
		Namespace: record.Namespace, Cluster: target.OfReboot(record).Cluster, Machine: record.Spec.MachineName, Name: record.Name,
		Trigger: s.Trigger, RollingReboot: stored.OriginOf(record).Pass, RequestedBy: record.Spec.RequestedBy, RequestedFor: record.Spec.Reason,
		Override: record.Spec.Override, Result: s.Phase, Reason: ready.Reason, Message: ready.Message,
		Method: s.Method, Simulated: s.Simulated, Action: s.Action, KernelBefore: s.KernelBefore, KernelAfter: s.KernelAfter,
		RequestedAt: record.CreationTimestamp, StartedAt: s.StartedAt, DrainingAt: s.DrainingAt, IssuedAt: s.IssuedAt,
		BootedAt: s.BootedAt, VerifiedAt: s.VerifiedAt, FinishedAt: s.FinishedAt,
	}, s.NodeName
}

func (p past) when() time.Time {
	return ptr.Deref(cmp.Or(p.FinishedAt, p.IssuedAt, p.StartedAt), p.RequestedAt).Time
}

func (o *historyOptions) rows(reboots []past) [][]string {
	rows := [][]string{slices.Concat(
		[]string{"NAMESPACE", "CLUSTER", "MACHINE", "RESULT", "TRIGGER", "REQUESTER", "STARTED", "DRAIN", "BOOT", "VERIFY", "TOTAL", "KERNEL"},
		o.output.wide("FINISHED", "METHOD", "RECORD", "ROLLINGREBOOT", "MESSAGE"))}
	for _, p := range reboots {
		result, kernel := string(p.Result), p.KernelBefore
		switch {
		case p.Reason == rebootv1.UpdateFailedReason:
			result += "(update-failed)"
		case p.Action != "" || p.Reason == rebootv1.UpdatedReason:
			result += "(in-place)"
		case p.Simulated:
			result += "(simulated)"
		case p.Reason == rebootv1.ReplacedReason:
			result += "(replaced)"
		}
		if p.KernelAfter != "" && p.KernelAfter != p.KernelBefore {
			kernel += "->" + p.KernelAfter
		}
		rows = append(rows, slices.Concat([]string{
			p.Namespace, display.Cell(p.Cluster), p.Machine, result, p.Trigger, display.Cell(p.RequestedBy), timeCell(p.StartedAt),
			between(p.DrainingAt, p.IssuedAt), between(p.IssuedAt, p.BootedAt), between(p.BootedAt, p.FinishedAt), between(p.StartedAt, p.FinishedAt),
			display.Cell(kernel),
		}, o.output.wide(timeCell(p.FinishedAt), display.Cell(p.Method), p.Name, display.Cell(p.RollingReboot), display.Cell(p.Message))))
	}
	return rows
}

func between(from, to *metav1.Time) string {
	if from == nil || to == nil {
		return "-"
	}
	return to.Sub(from.Time).String()
}
