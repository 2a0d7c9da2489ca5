package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

const (
	dumpCommand = "kubectl get clusters,machinedeployments,machinepools,machines,rebootpolicies,machinereboots,rollingreboots,hostprofiles -o yaml"
	// assumedReboot stands for the length of a reboot until one has been timed.
	assumedReboot = 10 * time.Minute
)

type planOptions struct {
	scopeFlags
	files       filesFlag
	ifRequested []string
	spec        specFlags
	at          timeFlag
	assume      durationFlag
	forecast    bool
	nodes       workloadFlag
	output      format
}

func (a *app) planCommand() *cobra.Command {
	o := &planOptions{assume: durationFlag{assumedReboot}}
	cmd := &cobra.Command{
		Use:   "plan [-f FILE]",
		Short: "Show which Machines would start a reboot, why the others wait, and when each is expected to go",
		Long: `Show which Machines would start a reboot, why the others wait, and in which window each is expected to go.

It judges as the manager would, and changes nothing. With -f it reads files and talks to no cluster: add the
control plane and the workload cluster's Nodes, Pods and PodDisruptionBudgets for a fuller answer. What it
cannot see is listed as not checked. With --if-requested, it takes the flags of request.`,
		Example: a.examples("plan -A", "plan --if-requested cluster/prod --canary 1 --soak 1h",
			"plan -f objects.yaml -f nodes.yaml -f new-policy.yaml --at 2027-03-26T00:00:00Z -o json") +
			"\n  " + dumpCommand + " | " + a.program + " plan -f -",
		RunE: o.run,
	}
	o.addTo(a, cmd)
	o.spec.addTo(cmd)
	o.nodes.addTo(cmd)
	o.output.addTo(cmd)
	flags := cmd.Flags()
	flags.Lookup("namespace").Usage += "; with -f, show only this one, and put objects that have none in it"
	o.files.addTo(cmd)
	flags.StringSliceVar(&o.ifRequested, "if-requested", nil, "suppose a request for a MACHINE or KIND/NAME, or for all of a KIND, such as clusters; may be repeated")
	completeFlag(cmd, "if-requested", o.completeTargets(machinesAndAbove))
	flags.Var(&o.at, "at", "the time to judge at, such as 2027-03-26T00:00:00Z")
	flags.BoolVar(&o.forecast, "forecast", false, "say when each Machine is expected to go; on by default, except for -f with neither --if-requested nor --assume")
	flags.Var(&o.assume, "assume", "how long a reboot takes in a group that has timed none")
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: put -f before each file, and --if-requested before each target", args[0])
	}
	supposing := slices.Concat(passOnly, []string{"override", "method"})
	if i := slices.IndexFunc(supposing, cmd.Flags().Changed); i >= 0 && len(o.ifRequested) == 0 {
		return fmt.Errorf("--%s describes a request: add --if-requested and its target", supposing[i])
	}
	if err := o.spec.check(cmd); err != nil {
		return err
	}
	read := o.readFiles
	if len(o.files) == 0 {
		read = o.readLive
	}
	now := o.at.time()
	clusters, err := read(cmd, now)
	if err != nil {
		return err
	}
	var rows []plan.Row
	for _, c := range clusters {
		rows = append(rows, c.Judge(now, o.assume.Duration)...)
	}
	rows = slices.DeleteFunc(rows, func(r plan.Row) bool { return !o.spec.selector.selects(r.Machine.Labels) })
	if len(rows) == 0 {
		return fmt.Errorf("--selector %s matches no Machine: see `kubectl get machines --show-labels`", &o.spec.selector)
	}
	if !o.foretells(cmd) {
		for i := range rows {
			rows[i].Turn = admission.Turn{}
		}
	}
	slices.SortFunc(rows, func(a, b plan.Row) int {
		return cmp.Or(cmp.Compare(a.Machine.Namespace, b.Machine.Namespace), cmp.Compare(a.Machine.Name, b.Machine.Name))
	})
	if o.output.structured() {
		return printStructured(cmd.OutOrStdout(), o.output, map[string][]planned{"machines": plannedOf(rows)})
	}
	return display.Table(cmd.OutOrStdout(), o.table(rows))
}

// foretells leaves a plain plan -f with the fixed keys and columns that scripts compare.
func (o *planOptions) foretells(cmd *cobra.Command) bool {
	if cmd.Flags().Changed("forecast") {
		return o.forecast
	}
	return len(o.files) == 0 || len(o.ifRequested) > 0 || cmd.Flags().Changed("assume")
}

func (o *planOptions) readFiles(cmd *cobra.Command, now time.Time) ([]*plan.Cluster, error) {
	files, err := o.files.read(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	scope := o.scope("")
	set, err := manifest.Read(files, scope.Namespace)
	if err != nil {
		return nil, err
	}
	shown := manifest.Set{Clusters: slices.Clone(set.Clusters), Machines: slices.Clone(set.Machines),
		MachineDeployments: slices.Clone(set.MachineDeployments), MachinePools: slices.Clone(set.MachinePools)}
	scope.Narrow(&shown)
	if err := o.suppose(cmd, &shown, set, scope, now); err != nil {
		return nil, err
	}
	clusters := plan.Split(set)
	display.Warnings(cmd.ErrOrStderr(), slices.Concat(set.Warnings, plan.Strays(set, clusters),
		plan.PlaceWorkloads(set.Workloads, clusters), plan.PlaceKured(files, set, clusters))...)
	switch {
	case len(set.Machines) == 0:
		return nil, errors.New("the input has no Cluster API Machines to judge: add the output of `kubectl get machines.cluster.x-k8s.io -o yaml`")
	case len(shown.Machines) == 0 && scope.AllClusters():
		return nil, fmt.Errorf("none of the Machines is in namespace %q: leave out --namespace to see them all", scope.Namespace)
	case len(shown.Machines) == 0:
		return nil, fmt.Errorf("the input has no Machine %s", scope)
	}
	wanted := plan.Split(&shown)
	return slices.DeleteFunc(clusters, func(c *plan.Cluster) bool {
		return !slices.ContainsFunc(wanted, func(other *plan.Cluster) bool { return other.Key() == c.Key() })
	}), nil
}

func (o *planOptions) readLive(cmd *cobra.Command, now time.Time) ([]*plan.Cluster, error) {
	s, err := o.connect(cmd)
	if errors.Is(err, management.ErrNoKubeconfig) {
		return nil, fmt.Errorf("%w. Or give the objects with -f FILE, or -f - for standard input; `%s` writes them", err, dumpCommand)
	}
	if err != nil {
		return nil, err
	}
	set, err := s.ReadAll(cmd.Context(), s.scope)
	if err != nil {
		return nil, err
	}
	if len(set.Machines) == 0 {
		return nil, s.none("Machine")
	}
	if err := o.suppose(cmd, set, set, s.scope, now); err != nil {
		return nil, err
	}
	// The manager's verdict is for this moment, and for the requests that there are.
	if !o.at.given.IsZero() || len(o.spec.override) > 0 {
		for i := range set.Machines {
			meta.RemoveStatusCondition(&set.Machines[i].Status.Conditions, rebootv1.RebootAllowedCondition)
		}
	}
	display.Warnings(cmd.ErrOrStderr(), set.Warnings...)
	clusters := plan.Split(set)
	s.addNodes(cmd.Context(), clusters, o.nodes.Duration)
	return clusters, nil
}

// suppose adds to a set the requests of --if-requested, whose targets are among shown.
func (o *planOptions) suppose(cmd *cobra.Command, shown, set *manifest.Set, scope target.Scope, now time.Time) error {
	var query target.Query
	for _, text := range o.ifRequested {
		refs, err := machinesAndAbove.Parse([]string{text}, true)
		if err != nil {
			return fmt.Errorf("--if-requested: %w", err)
		}
		query = append(query, refs...)
	}
	targets, err := query.Resolve(shown, scope)
	if err != nil || len(targets) == 0 {
		return err
	}
	_, drafts, err := o.spec.drafts(cmd, targets, shown)
	for _, draft := range drafts {
		draft.SetName(draft.GetGenerateName() + "supposed")
		draft.SetCreationTimestamp(metav1.NewTime(now))
		switch request := draft.(type) {
		case *rebootv1.MachineReboot:
			set.Reboots = append(set.Reboots, *request)
		case *rebootv1.RollingReboot:
			set.Passes = append(set.Passes, *request)
		}
	}
	return err
}
