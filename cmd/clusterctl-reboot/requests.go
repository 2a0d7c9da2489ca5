package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

const requestsHelp = `Name a MachineReboot or a RollingReboot;
a Machine, for its unfinished MachineReboots; or a group, control plane or Cluster, for its unfinished
RollingReboots. --all is every unfinished request of the namespace, and -A of the fleet.`

var (
	groupKinds = []target.Kind{target.Deployment, target.Pool, target.ControlPlane, target.Cluster}

	anyRequests = target.Grammar{
		Kinds: slices.Concat([]target.Kind{target.MachineReboot, target.RollingReboot, target.Machine, target.Node}, groupKinds),
		Bare:  []target.Kind{target.MachineReboot, target.RollingReboot, target.Machine, target.Node},
		All:   []target.Kind{target.RollingReboot, target.MachineReboot},
	}
	passesOnly = target.Grammar{
		Kinds: slices.Concat([]target.Kind{target.RollingReboot}, groupKinds),
		Bare:  []target.Kind{target.RollingReboot},
		All:   []target.Kind{target.RollingReboot},
	}
)

// findRequests is find, but the set holds the requests of the targets that are no requests themselves.
func (f *scopeFlags) findRequests(cmd *cobra.Command, grammar target.Grammar, args []string) (selection, error) {
	s, err := f.find(cmd, grammar, args)
	if err != nil {
		return s, err
	}
	var kinds []target.Kind
	for _, t := range s.targets {
		if t.Kind == target.Machine {
			kinds = append(kinds, target.MachineReboot)
		} else if slices.Contains(groupKinds, t.Kind) {
			kinds = append(kinds, target.RollingReboot)
		}
	}
	s.set, err = s.Read(cmd.Context(), s.scope, kinds...)
	return s, err
}

func (o *changeOptions) changeRequests(cmd *cobra.Command, grammar target.Grammar, args []string,
	do func(context.Context, session, target.Target) (result, message string, err error),
) error {
	s, err := o.findRequests(cmd, grammar, args)
	if err != nil {
		return err
	}
	requests, idle := target.Requests(s.targets, s.set)
	if !s.sweeping {
		warnOfIdle(cmd, idle)
	} else if len(requests) == 0 {
		display.Line(cmd.ErrOrStderr(), fmt.Sprintf("There is nothing to %s %s", cmd.Name(), s.scope))
	}
	return o.report(cmd, changeEach(requests, func(t target.Target) (string, string, error) {
		return do(management.About(cmd.Context(), t), s.session, t)
	}))
}

// warnOfIdle keeps anyone from taking a group without a pass for one in which nothing reboots.
func warnOfIdle(cmd *cobra.Command, idle []target.Target) {
	warnings := make([]string, len(idle))
	for i, t := range idle {
		warnings[i] = t.String() + " has no unfinished RollingReboot of its own. Its Machines may reboot for other requests, which status shows and hold stops"
		if t.Kind == target.Machine {
			warnings[i] = t.String() + " has no unfinished MachineReboot"
		}
	}
	display.Warnings(cmd.ErrOrStderr(), warnings...)
}

func keyOf(t target.Target) client.ObjectKey {
	return client.ObjectKey{Namespace: t.Namespace, Name: t.Name}
}

func setSpec(field string, value bool) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {%q: %t}}`, field, value))
}
