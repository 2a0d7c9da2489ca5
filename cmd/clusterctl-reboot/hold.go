package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/display"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/plan"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/locked"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/topology"
)

// sweepMark begins the reason of a hold that was set on all at once, so that a release of all can tell it from the rest.
const sweepMark = "[all] "

type holdOptions struct {
	changeOptions
	reason string
	force  bool
	nodes  workloadFlag
}

func (a *app) holdCommand() *cobra.Command {
	o := &holdOptions{}
	cmd := &cobra.Command{
		Use:   "hold (MACHINE | KIND/NAME)... | --all | -A",
		Short: "Stop reboots until they are released",
		Long: `Stop reboots of a Machine, a group, a control plane or a Cluster, and undo those that are not past the point
of no return. --all holds each Cluster of the namespace, and -A of the fleet. A hold that is already there is kept.`,
		Example: a.examples("hold md/md-0 --reason 'Ceph is rebalancing'", "hold -A --reason 'incident 4711'"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args, o.hold, false) },
	}
	o.addTo(a, cmd, machinesAndAbove)
	cmd.Flags().StringVar(&o.reason, "reason", "", "why, for whoever finds the reboots held")
	cmd.Flags().BoolVar(&o.force, "overwrite", false, "replace a hold that has another reason")
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	o := &holdOptions{}
	cmd := &cobra.Command{
		Use:   "release (MACHINE | KIND/NAME)... | --all | -A",
		Short: "Lift holds",
		Long: `Lift the hold on a Machine, a group, a control plane or a Cluster, and say what still holds its Machines.
--all and -A lift only the holds that hold --all or hold -A has set, on each Cluster or on each of a KIND.`,
		Example: a.examples("release md/md-0", "release -A"),
		PreRunE: func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "reason") },
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args, o.release, true) },
	}
	o.addTo(a, cmd, machinesAndAbove)
	o.nodes.addTo(cmd)
	cmd.Flags().StringVar(&o.reason, "reason", "", "lift only holds with this reason")
	cmd.Flags().BoolVar(&o.force, "force", false, "with --all or -A, also lift their holds that were set by name; those below them stay")
	return cmd
}

// holdEdit changes an object's hold in memory.
type holdEdit func(object *metav1.ObjectMeta, sweeping bool) (result, message string, err error)

func (o *holdOptions) run(cmd *cobra.Command, args []string, edit holdEdit, releasing bool) error {
	o.reason = prose.Text(o.reason)
	s, err := o.find(cmd, machinesAndAbove, args)
	if err != nil {
		return err
	}
	if len(s.targets) == 0 {
		return s.none("target")
	}
	changes := changeEach(s.targets, func(t target.Target) (string, string, error) {
		return s.editHold(management.About(cmd.Context(), t), t, edit)
	})
	if releasing {
		o.noteOtherHolds(cmd, s, changes)
	}
	return o.report(cmd, changes)
}

// editHold locks its write on what it read, so that a hold which someone sets meanwhile is never lost.
func (s selection) editHold(ctx context.Context, t target.Target, edit holdEdit) (result, message string, err error) {
	err = retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		old, err := s.Metadata(ctx, t)
		if err != nil {
			return err
		}
		edited := old.DeepCopy()
		if result, message, err = edit(&edited.ObjectMeta, s.sweeping); err != nil || result != changed {
			return err
		}
		return s.Patch(ctx, edited, locked.On(old))
	})
	return result, message, err
}

func (o *holdOptions) hold(object *metav1.ObjectMeta, sweeping bool) (result, message string, err error) {
	reason := cmp.Or(o.reason, "since "+prose.Time(time.Now()))
	if sweeping {
		reason = sweepMark + reason
	}
	old, held := object.Annotations[rebootv1.HoldAnnotation]
	// A hold by name must outlast the release of all, so it takes the place of such a hold.
	outranks := !sweeping && strings.HasPrefix(old, sweepMark)
	switch message = "held: " + reason; {
	case !held:
	case old == reason:
		return unchanged, prose.Because("is already held", old), nil
	case o.force || outranks:
		message += fmt.Sprintf(" (this replaces the hold %q)", prose.Text(old))
	case sweeping || o.reason == "":
		return kept, prose.Because("keeps the hold that it has", old), nil
	default:
		return "", "", fmt.Errorf("it is already held for another reason, %q: --overwrite replaces that", prose.Text(old))
	}
	metav1.SetMetaDataAnnotation(object, rebootv1.HoldAnnotation, reason)
	return changed, message, nil
}

func (o *holdOptions) release(object *metav1.ObjectMeta, sweeping bool) (result, message string, err error) {
	switch old, held := object.Annotations[rebootv1.HoldAnnotation]; {
	case !held:
		return unchanged, "has no hold of its own", nil
	case o.reason != "" && prose.Text(strings.TrimPrefix(old, sweepMark)) != strings.TrimPrefix(o.reason, sweepMark):
		return kept, prose.Because("stays held, for another reason", old), nil
	case sweeping && !o.force && !strings.HasPrefix(old, sweepMark):
		return kept, prose.Because("stays held, since its hold was set on purpose (release it by name, or add --force)", old), nil
	case topology.Restored(object, rebootv1.HoldAnnotation):
		return "", "", fmt.Errorf("its hold is a copy that Cluster API would put back: remove %s from the Cluster's spec.topology, "+
			"the ClusterClass or the template, wherever it is written", rebootv1.HoldAnnotation)
	default:
		delete(object.Annotations, rebootv1.HoldAnnotation)
		return changed, prose.Because("released from the hold", old), nil
	}
}

// noteOtherHolds adds what still stops the Machines of each target, above it or below.
func (o *holdOptions) noteOtherHolds(cmd *cobra.Command, s selection, changes []change) {
	const maxNotes = 10
	within := func(c *plan.Cluster, t target.Target) bool {
		return c.Key() == client.ObjectKey{Namespace: t.Namespace, Name: t.Cluster}
	}
	_, clusters, err := s.readClusters(cmd, o.nodes.Duration, func(c *plan.Cluster) bool {
		return slices.ContainsFunc(s.targets, func(t target.Target) bool { return within(c, t) })
	})
	if err != nil {
		display.Warnings(cmd.ErrOrStderr(), "other holds were not checked: "+err.Error())
	}
	for _, c := range clusters {
		for i := range changes {
			change := &changes[i]
			if !within(c, change.Target) || change.Result == kept || change.Result == errored {
				continue
			}
			holds := c.Holds(change.Covers, time.Now())
			for i, hold := range holds {
				holds[i] = "Still in the way: " + hold
			}
			change.Notes = append(change.Notes, display.First(holds, maxNotes)...)
			if c.NoNodes != "" {
				change.Notes = append(change.Notes, "Holds on Nodes were not checked: "+c.NoNodes)
			}
		}
	}
}
