package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

type requestOptions struct {
	waitOptions
	spec   specFlags
	dryRun dryRunFlag
	wait   bool
}

func (a *app) requestCommand() *cobra.Command {
	o := &requestOptions{}
	o.dryRun.value = dryRunNone
	cmd := &cobra.Command{
		Use:   "request (MACHINE | KIND/NAME)... | KIND NAME... | --all | KIND -A",
		Short: "Ask for reboots",
		Long: `Ask for reboots. Policies apply to them as to any other.

A Machine, by its own name or its Node's, gets a MachineReboot. A MachineDeployment (md/NAME), MachinePool
(mp/NAME), control plane (controlplane/NAME) or Cluster (cluster/NAME) gets a RollingReboot. So does each
Cluster of the namespace with --all, and of the fleet with "clusters -A".

` + exitCodesHelp,
		Example: a.examples(
			"request md-0-x7k2p --reason 'new firmware' --method Metal3 --wait",
			"request md/md-0 --canary 1 --soak 30m",
			"request clusters -A --until-kernel 6.1.0-28 --override Window,Freeze --reason CVE-2027-0001 --wait"),
		RunE: o.run,
	}
	o.addTo(a, cmd, machinesAndAbove)
	o.spec.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.spec.reason, "reason", "", "why, for conditions and history")
	flags.BoolVar(&o.spec.immediately, "immediately", false, "have a Machine's request refused unless it can start now")
	flags.Int32Var(&o.spec.maxFailures, "max-failures", 0, "how many Machines may fail before a pass stops (default 1)")
	flags.BoolVar(&o.spec.noEarlyTaint, "no-early-taint", false, "do not taint the Nodes that are still to go")
	flags.BoolVar(&o.wait, "wait", false, "show progress until the requests end, and exit by their result")
	o.dryRun.addTo(cmd, "create nothing; server also gets the webhooks' verdict", dryRunNone, dryRunClient, dryRunServer)
	return cmd
}

func (o *requestOptions) run(cmd *cobra.Command, args []string) error {
	switch err := o.spec.check(cmd); {
	case err != nil:
		return err
	case o.allNamespaces && len(args) == 0 && !o.all:
		// An unset variable in place of a name must not reboot everything.
		return errors.New("-A has no target: to reboot the whole fleet, write `request clusters -A`")
	case o.wait && o.dryRun.value != dryRunNone:
		return errors.New("--dry-run creates nothing to --wait for: leave one out")
	case !o.wait && cmd.Flags().Changed("timeout"):
		return errors.New("--timeout bounds --wait: add that, or use --request-timeout for the API server")
	case o.dryRun.value == dryRunClient && slices.Contains(args, dryRunServer):
		return errors.New("write --dry-run=server with its equals sign, or a Machine of that name as machine/server")
	}
	s, drafts, err := o.prepare(cmd, args)
	if err != nil {
		return err
	}
	made, objects := o.create(cmd, s, drafts)
	var refusal error
	if refused := len(drafts) - len(made); refused > 0 {
		refusal = fmt.Errorf("%d of %d requests could not be made", refused, len(drafts))
	}
	switch {
	case len(made) == 0:
		return refusal
	case o.wait:
		// The exit code is that of the wait, unless that went well.
		if err = o.follow(cmd, s, made); err != nil && refusal != nil {
			display.Error(cmd.ErrOrStderr(), refusal)
		}
	case o.output.structured():
		err = o.printObjects(cmd, s, objects)
	}
	return errors.Join(err, refusal)
}

func (o *requestOptions) prepare(cmd *cobra.Command, args []string) (s selection, drafts []client.Object, err error) {
	if s, err = o.find(cmd, machinesAndAbove, args); err != nil {
		return s, nil, err
	}
	if len(s.targets) == 0 {
		return s, nil, s.none("target")
	}
	if o.spec.selector.Selector != nil && len(s.set.Machines) == 0 {
		if s.set, err = s.Read(cmd.Context(), s.scope, target.Machine); err != nil {
			return s, nil, err
		}
	}
	named := s.targets
	if s.targets, drafts, err = o.spec.drafts(cmd, named, s.set); err != nil {
		return s, nil, err
	}
	var warnings []string
	for _, t := range named {
		if !s.sweeping && !slices.Contains(s.targets, t) {
			warnings = append(warnings, t.String()+" is left out: --selector matches no Machine of it")
		}
	}
	display.Warnings(cmd.ErrOrStderr(), slices.Concat(warnings, s.earlierPasses(cmd))...)
	return s, drafts, nil
}

// earlierPasses warns whoever runs the command twice. It is only advice, so it needs no right to list them.
func (s selection) earlierPasses(cmd *cobra.Command) (warnings []string) {
	if !slices.ContainsFunc(s.targets, func(t target.Target) bool { return t.Kind != target.Machine }) {
		return nil
	}
	set, _ := s.Read(cmd.Context(), s.scope, target.RollingReboot)
	for _, t := range s.targets {
		for i := range set.Passes {
			if pass := &set.Passes[i]; !pass.Phase().Finished() && t.Contains(pass) {
				warnings = append(warnings, fmt.Sprintf("%s already has RollingReboot %s, and this is a further one", t, pass.Name))
			}
		}
	}
	return warnings
}

// create goes on after a refusal, so that one broken Cluster does not hold up a fix for the rest.
func (o *requestOptions) create(cmd *cobra.Command, s selection, drafts []client.Object) (made []target.Target, objects []client.Object) {
	var options []client.CreateOption
	if o.dryRun.value == dryRunServer {
		options = append(options, client.DryRunAll)
	}
	for i, draft := range drafts {
		if o.dryRun.value != dryRunClient {
			if err := s.Create(management.About(cmd.Context(), s.targets[i]), draft, options...); err != nil {
				display.Error(cmd.ErrOrStderr(), fmt.Errorf("%s: %w", s.targets[i], management.Cure(err)))
				continue
			}
		}
		t := target.Target{Kind: kindOf(draft), Namespace: draft.GetNamespace(), Name: draft.GetName()}
		o.announce(cmd, t, s.targets[i])
		made, objects = append(made, t), append(objects, draft)
	}
	return made, objects
}

func (o *requestOptions) announce(cmd *cobra.Command, made, subject target.Target) {
	switch {
	case o.printName(cmd, made):
	case o.output.structured() && !o.wait:
	case o.dryRun.value != dryRunNone:
		display.Line(o.progress(cmd), fmt.Sprintf("%s would get a %s (%s dry run)", subject, made.Kind, o.dryRun.value))
	default:
		display.Line(o.progress(cmd), strings.Join([]string{made.String(), "created for", string(subject.Kind), subject.Name}, " "))
	}
}

func kindOf(request client.Object) target.Kind {
	if _, rolling := request.(*rebootv1.RollingReboot); rolling {
		return target.RollingReboot
	}
	return target.MachineReboot
}
