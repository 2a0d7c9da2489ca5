package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kured/convert"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const dumpKured = "kubectl get daemonset kured -n kube-system -o yaml"

type importOptions struct {
	files                                   filesFlag
	name, namespace, clusterName, daemonSet string
	clusters, machines                      selectorFlag
	output                                  format
}

func (a *app) importCommand() *cobra.Command {
	o := &importOptions{}
	cmd := &cobra.Command{
		Use:   "kured -f FILE",
		Short: "Print a kured DaemonSet as a RebootPolicy",
		Long: `Print a kured DaemonSet as a RebootPolicy that opens at the same instants. It talks to no cluster.

What has no equal, and each place where the policy behaves otherwise, is listed on standard error. If the input
does not show a restriction, it is refused: add the ConfigMaps and Secrets that kured's variables come from.`,
		Example:           a.examples("import kured -f kured.yaml -n shop --cluster-name prod > policy.yaml") + "\n  " + dumpKured + " | " + a.program + " import kured -f -",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              o.run,
	}
	flags := cmd.Flags()
	o.files.addTo(cmd)
	flags.StringVar(&o.daemonSet, "daemonset", "", "the NAME or NAMESPACE/NAME of the one to import, if several run kured")
	flags.StringVar(&o.name, "name", "", "the policy's name; by default the DaemonSet's, after that of --cluster-name")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the policy's namespace, which must be its Clusters'; by default none is printed")
	flags.StringVar(&o.clusterName, "cluster-name", "", "select only the Cluster of this name")
	flags.Var(&o.clusters, "cluster-selector", "select only the Clusters with these labels, such as env=prod")
	flags.VarP(&o.machines, "selector", "l", "select the Machines with these labels, in the place of kured's choice of Nodes")
	o.output.addTo(cmd, formatYAML, formatJSON)

	parent := &cobra.Command{
		Use:   "import",
		Short: "Print another tool's settings as a RebootPolicy",
		RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("only kured can be imported: run `%s import kured -f FILE`", a.program)
		},
	}
	parent.AddCommand(cmd)
	return parent
}

func (o *importOptions) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: put -f before each file", args[0])
	}
	if len(o.files) == 0 {
		return errors.New("give kured's DaemonSet with -f FILE, or -f - for standard input; `" + dumpKured + "` writes it")
	}
	if err := errors.Join(refuseEmpty(cmd, "name", "namespace", "cluster-name", "daemonset"), o.tidyNames()); err != nil {
		return err
	}
	files, err := o.files.read(cmd.InOrStdin())
	if err != nil {
		return err
	}
	input, err := manifest.ReadDaemonSets(files...)
	if err != nil {
		return err
	}
	display.Warnings(cmd.ErrOrStderr(), input.Warnings...)
	ds, err := o.choose(input.Items)
	if err != nil {
		return err
	}
	if o.name == "" {
		o.name = strings.TrimPrefix(o.clusterName+"-"+target.Tidy(ds.Name), "-")
	}
	result, err := convert.DaemonSet(ds, convert.Options{
		Sources: input.Sources, Secret: o.name + "-notifications", MachinesChosen: o.machines.Selector != nil, Now: time.Now(),
	})
	if err != nil {
		return fmt.Errorf("DaemonSet %s: %w", kured.Name(ds), err)
	}
	policy, err := o.policy(result.Spec)
	if err != nil {
		return err
	}
	o.printNotes(cmd.ErrOrStderr(), result)
	return printStructured(cmd.OutOrStdout(), o.output, policy)
}

func (o *importOptions) tidyNames() error {
	tidy := func(flag string, name *string, check func(string) []string) error {
		*name = target.Tidy(*name)
		if problems := check(*name); *name != "" && len(problems) > 0 {
			return fmt.Errorf("--%s %q cannot be used: %s", flag, *name, problems[0])
		}
		return nil
	}
	return errors.Join(tidy("name", &o.name, validation.IsDNS1123Subdomain), tidy("namespace", &o.namespace, validation.IsDNS1123Label),
		tidy("cluster-name", &o.clusterName, validation.IsDNS1123Subdomain))
}

// choose never merges several: policies that select the same Machines would allow only what all of them do.
func (o *importOptions) choose(all []appsv1.DaemonSet) (*appsv1.DaemonSet, error) {
	all = slices.DeleteFunc(all, func(ds appsv1.DaemonSet) bool { return kured.Container(&ds) == nil })
	var names []string
	var chosen []*appsv1.DaemonSet
	for i := range all {
		ds, wanted := &all[i], target.Tidy(o.daemonSet)
		if names = append(names, kured.Name(ds)); wanted == "" || wanted == ds.Name || wanted == kured.Name(ds) {
			chosen = append(chosen, ds)
		}
	}
	switch {
	case len(all) == 0:
		return nil, errors.New("the input has no DaemonSet with kured's image or command: give what `" + dumpKured + "` or `helm template` writes")
	case len(chosen) != 1:
		return nil, fmt.Errorf("kured runs as %s: name one with --daemonset, and import each on its own", prose.Names(names))
	}
	return chosen[0], nil
}

func (o *importOptions) policy(spec rebootv1.RebootPolicySpec) (*rebootv1.RebootPolicy, error) {
	var clustersErr, machinesErr error
	if o.clusters.Selector != nil {
		spec.ClusterSelector, clustersErr = convert.Selector(o.clusters.String())
	}
	if o.machines.Selector != nil {
		spec.MachineSelector, machinesErr = convert.Selector(o.machines.String())
	}
	// Every Machine has its Cluster's name as a label, which the Cluster itself need not have.
	if o.clusterName != "" {
		spec.MachineSelector = cmp.Or(spec.MachineSelector, &metav1.LabelSelector{})
		convert.Require(spec.MachineSelector, clusterv1.ClusterNameLabel, metav1.LabelSelectorOpIn, o.clusterName)
	}
	return &rebootv1.RebootPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: rebootv1.GroupVersion.String(), Kind: "RebootPolicy"},
		ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: o.name}, Spec: spec,
	}, errors.Join(clustersErr, machinesErr)
}

func (o *importOptions) printNotes(w io.Writer, result convert.Result) {
	list := func(label string, notes []string) {
		for _, note := range notes {
			display.Line(w, label+": "+note)
		}
	}
	list("No equal", result.NoEqual)
	list("Differs", result.Differs)
	list("To do", result.ToDo)
	if o.clusterName == "" && o.clusters.Selector == nil {
		display.Warnings(w, "the policy selects every Cluster of its namespace, and reboots their Machines: narrow it with --cluster-name or --cluster-selector")
	}
}
