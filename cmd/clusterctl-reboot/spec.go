package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/rules"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/selector"
)

// machinesAndAbove is the grammar of what can be rebooted, or held.
var machinesAndAbove = target.Grammar{
	Kinds: []target.Kind{target.Machine, target.Node, target.Deployment, target.Pool, target.ControlPlane, target.Cluster},
	Bare:  []target.Kind{target.Machine, target.Node},
	All:   []target.Kind{target.Cluster},
}

// specFlags are the fields of a MachineReboot and a RollingReboot.
type specFlags struct {
	reason, untilKernel                string
	override                           []string
	method                             choiceFlag[rebootv1.MethodType]
	order                              choiceFlag[rebootv1.RollingOrder]
	selector                           selectorFlag
	bootedBefore                       timeFlag
	canary, maxFailures                int32
	soak                               durationFlag
	immediately, replace, noEarlyTaint bool
}

// passOnly are the flags that have no meaning for one Machine.
var passOnly = []string{"until-kernel", "booted-before", "canary", "soak", "order", "max-failures", "replace", "no-early-taint"}

// addTo adds those that bear on when a Machine goes.
func (f *specFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.override, "override", nil, "restrictions to set aside, which needs the RBAC verb override: "+strings.Join(words(manifest.Overrides()), ", "))
	completeFlag(cmd, "override", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		choices := words(manifest.Overrides())
		for i := range choices {
			choices[i] = typed[:strings.LastIndex(typed, ",")+1] + choices[i]
		}
		return offer(choices, typed)
	})
	f.method.addTo(cmd, "method", "how to reboot, in place of the policies' method", manifest.Methods()...)
	f.order.addTo(cmd, "order", "which Machines of a group go first", manifest.Orders()...)
	flags.VarP(&f.selector, "selector", "l", "only the Machines with these labels")
	flags.StringVar(&f.untilKernel, "until-kernel", "", "only the Machines that run a kernel older than this, such as 6.1.0-28")
	flags.Var(&f.bootedBefore, "booted-before", "only the Machines that booted before this time; one in the future schedules the pass")
	flags.Int32Var(&f.canary, "canary", 0, "how many Machines go before the rest")
	flags.Var(&f.soak, "soak", "how long the canaries must stay healthy before the rest go, such as 30m")
	flags.BoolVar(&f.replace, "replace", false, "have each Machine replaced by its MachineDeployment, and not rebooted")
}

func (f *specFlags) check(cmd *cobra.Command) error {
	switch changed := cmd.Flags().Changed; {
	case changed("canary") && f.canary < 1:
		return errors.New("--canary must be at least 1: leave it out for none")
	case changed("soak") && f.canary == 0:
		return errors.New("--soak is the time for which canaries are watched: add --canary 1")
	case f.soak.Seconds() > math.MaxInt32:
		return errors.New("--soak is too long")
	case changed("max-failures") && f.maxFailures < 1:
		return errors.New("--max-failures must be at least 1")
	case changed("until-kernel") && strings.TrimSpace(f.untilKernel) == "":
		return errors.New("--until-kernel is empty: give a release such as 6.1.0-28, or leave it out to take every Machine")
	}
	_, err := f.overrides()
	return err
}

func (f *specFlags) overrides() ([]rebootv1.Override, error) {
	var overrides []rebootv1.Override
	for _, text := range f.override {
		override := rebootv1.Override(text)
		if err := manifest.OneOf("--override", &override, manifest.Overrides()...); err != nil {
			return nil, err
		}
		if !slices.Contains(overrides, override) {
			overrides = append(overrides, override)
		}
	}
	return overrides, nil
}

// draft returns the request for a target. A flag that it cannot carry is an error, since dropping one could reboot
// a Machine that the flag was to spare.
func (f *specFlags) draft(cmd *cobra.Command, t target.Target) (client.Object, error) {
	overrides, err := f.overrides()
	if err != nil {
		return nil, err
	}
	var method *rebootv1.MethodChoice
	if f.method.value != "" {
		method = &rebootv1.MethodChoice{Type: f.method.value}
	}
	const maxStem = 57
	meta := metav1.ObjectMeta{Namespace: t.Namespace, GenerateName: strings.TrimRight(t.Name[:min(len(t.Name), maxStem)], ".-") + "-"}
	if t.Kind != target.Machine {
		return f.pass(t, &rebootv1.RollingReboot{ObjectMeta: meta, Spec: rebootv1.RollingRebootSpec{Reason: f.reason, Override: overrides, Method: method}})
	}
	if i := slices.IndexFunc(passOnly, cmd.Flags().Changed); i >= 0 {
		return nil, fmt.Errorf("--%s is for a group, a control plane or a Cluster, and %s is none: ask for it apart", passOnly[i], t)
	}
	record := &rebootv1.MachineReboot{ObjectMeta: meta, Spec: rebootv1.MachineRebootSpec{MachineName: t.Name, Reason: f.reason, Override: overrides, Method: method}}
	if f.immediately {
		record.Spec.Start = rebootv1.StartImmediately
	}
	return record, nil
}

func (f *specFlags) pass(t target.Target, pass *rebootv1.RollingReboot) (client.Object, error) {
	if f.immediately {
		return nil, fmt.Errorf("--immediately is for single Machines, and those of %s take turns: leave it out, and see --override", t)
	}
	spec := &pass.Spec
	spec.Target = rebootv1.RollingTarget{Kind: string(t.Kind), Name: t.Name}
	spec.UntilKernel, spec.Order = strings.TrimSpace(f.untilKernel), f.order.value
	if f.replace {
		spec.Action = rebootv1.ActionReplace
	}
	if f.canary > 0 {
		spec.Canary = &rebootv1.Canary{Count: f.canary, SoakSeconds: int32(f.soak.Round(time.Second).Seconds())}
	}
	if f.maxFailures > 0 {
		spec.MaxFailures = &f.maxFailures
	}
	if f.noEarlyTaint {
		spec.EarlyTaint = new(false)
	}
	if at := f.bootedBefore.given; !at.IsZero() {
		spec.BootedBefore = &metav1.Time{Time: at}
	}
	if f.selector.Selector != nil {
		expressions, err := selector.Expressions(f.selector.String())
		if err != nil {
			return nil, fmt.Errorf("--selector does not suit a RollingReboot: %w", err)
		}
		spec.Selector = &metav1.LabelSelector{MatchExpressions: expressions}
	}
	if _, problems := rules.CompilePass(pass); len(problems) > 0 {
		return nil, fmt.Errorf("the RollingReboot for %s would be invalid: %w", t, problems.ToAggregate())
	}
	return pass, nil
}

// drafts returns the request for each target that has a Machine which the selector picks.
func (f *specFlags) drafts(cmd *cobra.Command, targets []target.Target, set *manifest.Set) (kept []target.Target, drafts []client.Object, err error) {
	for _, t := range targets {
		draft, err := f.draft(cmd, t)
		if err != nil {
			return nil, nil, err
		}
		picked := f.selector.Selector == nil
		for i := 0; i < len(set.Machines) && !picked; i++ {
			picked = t.Covers(&set.Machines[i]) && f.selector.selects(set.Machines[i].Labels)
		}
		if picked {
			kept, drafts = append(kept, t), append(drafts, draft)
		}
	}
	if len(drafts) == 0 {
		return nil, nil, fmt.Errorf("--selector %s matches no Machine of the targets: see `kubectl get machines --show-labels`", &f.selector)
	}
	return kept, drafts, nil
}
