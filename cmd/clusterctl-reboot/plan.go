package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

const dumpCommand = "kubectl get clusters,machinedeployments,machinepools,machines,rebootpolicies,machinereboots -o yaml"

type planOptions struct {
	files     []string
	namespace string
	at        timeFlag
	output    format
}

// planned is one element of the JSON output.
type planned struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Verdict   string `json:"verdict"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

func newPlanCommand(program string) *cobra.Command {
	var options planOptions
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show which Machines would start a reboot, and why the others wait",
		Long: `Show which Machines would start a reboot, and why the others wait.

It judges objects in files as the manager would, and talks to no cluster. Add the control plane and
the workload cluster's Nodes, Pods and PodDisruptionBudgets for a fuller answer. What is missing is
listed as not checked, and so is every prometheus and resources gate.`,
		Example: fmt.Sprintf(`  %[2]s | %[1]s plan -f -
  %[1]s plan -f objects.yaml -f nodes.yaml -f new-policy.yaml --at 2027-03-26T00:00:00Z -o json`, program, dumpCommand),
		RunE: options.run,
	}
	cmd.Flags().StringArrayVarP(&options.files, "filename", "f", nil, "a YAML or JSON file, a directory of them, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&options.namespace, "namespace", "n", "", "show only this namespace, and put objects that have none in it")
	cmd.Flags().Var(&options.at, "at", "the time to judge at, such as 2027-03-26T00:00:00Z")
	options.output.addTo(cmd)
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
	case len(o.files) == 0:
		return errors.New("give the objects with -f FILE, or -f - for standard input; `" + dumpCommand + "` writes them")
	}
	files, err := readFiles(o.files, cmd.InOrStdin())
	if err != nil {
		return err
	}
	set, err := manifest.Read(files, o.namespace)
	if err != nil {
		return err
	}
	clusters := splitByCluster(set)
	printWarnings(cmd.ErrOrStderr(), slices.Concat(set.Warnings, strays(set), placeWorkloads(set.Workloads, clusters)))
	verdicts := o.judge(clusters)
	switch {
	case len(set.Machines) == 0:
		return errors.New("the input has no Cluster API Machines to judge: add the output of `kubectl get machines.cluster.x-k8s.io -o yaml`")
	case len(verdicts) == 0:
		return fmt.Errorf("none of the Machines is in namespace %q: leave out --namespace to see them all", o.namespace)
	case o.output == formatJSON:
		return printPlanJSON(cmd.OutOrStdout(), verdicts)
	}
	return printPlanTable(cmd.OutOrStdout(), verdicts)
}

func (o *planOptions) judge(clusters map[types.NamespacedName]*cluster) []admission.Verdict {
	var verdicts []admission.Verdict
	now := o.at.time()
	for _, c := range clusters {
		if o.namespace == "" || o.namespace == c.Cluster.Namespace {
			verdicts = append(verdicts, c.judge(now)...)
		}
	}
	slices.SortFunc(verdicts, func(a, b admission.Verdict) int {
		return cmp.Or(cmp.Compare(a.Machine.Namespace, b.Machine.Namespace), cmp.Compare(a.Machine.Name, b.Machine.Name))
	})
	return verdicts
}

// messageOf says why a Machine waits or, if it does not, what asks for its reboot.
func messageOf(v admission.Verdict) string {
	return cmp.Or(v.Explain(), v.Wanted, "Nothing asks for a reboot")
}

func printPlanJSON(w io.Writer, verdicts []admission.Verdict) error {
	machines := make([]planned, len(verdicts))
	for i, v := range verdicts {
		machines[i] = planned{v.Machine.Namespace, v.Machine.Name, string(v.Outcome), v.Reason, messageOf(v)}
		if len(v.NotChecked) > 0 {
			machines[i].Message += "; not checked: " + strings.Join(v.NotChecked, ", ")
		}
	}
	return printJSON(w, map[string][]planned{"machines": machines})
}

func printPlanTable(w io.Writer, verdicts []admission.Verdict) error {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "MACHINE", "VERDICT", "REASON", "MESSAGE"}}
	var gaps []string
	for _, v := range verdicts {
		m := v.Machine
		rows = append(rows, []string{m.Namespace, m.Spec.ClusterName, m.Name, string(v.Outcome), cmp.Or(v.Reason, "-"), messageOf(v)})
		for _, gap := range v.NotChecked {
			gaps = append(gaps, fmt.Sprintf("In %s/%s, not checked: %s", m.Namespace, m.Spec.ClusterName, gap))
		}
	}
	if len(gaps) > 0 {
		rows = append(rows, nil)
	}
	slices.Sort(gaps)
	for _, gap := range slices.Compact(gaps) {
		rows = append(rows, []string{gap})
	}
	return printTable(w, rows)
}
