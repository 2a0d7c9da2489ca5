package controllers

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostpod"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/lifecycle"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/snapshot"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// cacheTimeout only ever ends a wait for a workload cluster's cache that is still filling.
const cacheTimeout = 5 * time.Millisecond

// scope is the facts for one step, and the means to take it. Its Record is nil if the record is gone, is
// another manager's, or it is too early to say anything.
type scope struct {
	*env
	lifecycle.Facts
	// retryAt is set if the workload cluster's connection or cache is not ready, which no event would announce.
	retryAt time.Time
	// onHost means that an order may be on a BareMetalHost. Those are not cached.
	onHost bool
	// workload is uncached. It is set only for live facts, and only if the cluster is reachable.
	workload client.Client
	// pod and ordered carry the record's order, if anything but the Node does. host is the one that may be given it.
	pod           *corev1.Pod
	ordered, host *metal3.BareMetalHost
	// peers are the Nodes of the other control-plane Machines, for such a Machine.
	peers []string
}

// gather reads the record last, as lifecycle.Facts asks. The hint is an older copy that says what to read. The
// scope is never nil.
func (c *rebootController) gather(ctx context.Context, hint *rebootv1.MachineReboot, live bool) (*scope, error) {
	var reader client.Reader = c.client
	if live {
		reader = c.live
	}
	s := &scope{env: c.env}
	var err error
	if s.Cluster, s.Machine, err = snapshot.Owners(ctx, reader, hint); err != nil {
		return s, err
	}

	var objects admission.Objects
	switch {
	case s.Cluster == nil:
	case !c.Workloads.Ours(s.Cluster):
		return s, nil
	case c.Workloads.Connecting(ctx, s.Cluster):
		s.retryAt = time.Now().Add(retrySoon)
		return s, nil
	default:
		if objects, err = c.readCluster(ctx, s, hint, reader, live); err != nil {
			return s, err
		}
	}

	if err := s.readDelivery(ctx, hint, live); err != nil {
		return s, err
	}
	if hint.Phase().UnderWay() {
		if s.FleetStopped, err = c.Ledger.Stopped(ctx); err != nil {
			return s, err
		}
	}

	record, err := snapshot.Get[rebootv1.MachineReboot](ctx, reader, hint.Namespace, hint.Name)
	if err != nil || record == nil || record.UID != hint.UID {
		return s, err
	}
	s.Record, s.Now = record, time.Now()
	s.Clearance = admission.Recheck(objects, record, s.Now)
	return s, nil
}

// readCluster reads both API servers at once. A workload cluster that cannot be read is a fact, and no error.
func (c *rebootController) readCluster(ctx context.Context, s *scope, hint *rebootv1.MachineReboot, reader client.Reader, live bool) (admission.Objects, error) {
	objects := admission.Objects{Cluster: s.Cluster}
	if err := c.watchWorkload(ctx, client.ObjectKeyFromObject(s.Cluster)); err != nil {
		return objects, err
	}
	var reads errgroup.Group
	var pass *rebootv1.RollingReboot
	if s.Machine != nil {
		reads.Go(snapshot.Into(ctx, reader, hint.Namespace, stored.OriginOf(hint).Pass, &pass))
		reads.Go(func() (err error) {
			objects, err = c.snapshots(reader).Machine(ctx, s.Cluster, s.Machine)
			return err
		})
	}
	unreachable := s.inWorkload(ctx, live, func(ctx context.Context, reader client.Reader) error { return s.readNodeAndPod(ctx, reader, hint) })
	if err := reads.Wait(); err != nil {
		return objects, err
	}
	if pass != nil {
		objects.Passes = []rebootv1.RollingReboot{*pass}
	}
	if unreachable == nil {
		unreachable = s.inWorkload(ctx, live, func(ctx context.Context, reader client.Reader) error { return s.addNodes(ctx, reader, &objects) })
	}
	if objects.AllNodes = unreachable == nil; !objects.AllNodes {
		s.Unreachable, s.Node, s.pod, objects.Nodes = prose.Text(unreachable.Error()), nil, nil, nil
	}
	return objects, c.watches.onControlPlane(objects.ControlPlane, c.recordsBelow)
}

// inWorkload runs some reads on the workload cluster's API server, or on its cache.
func (s *scope) inWorkload(ctx context.Context, live bool, read func(context.Context, client.Reader) error) (err error) {
	if live {
		ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
		defer cancel()
		if s.workload, err = s.Workloads.Live(ctx, s.Cluster); err != nil {
			return err
		}
		return read(ctx, s.workload)
	}
	cached, err := s.Workloads.Cached(ctx, client.ObjectKeyFromObject(s.Cluster))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	if err = read(ctx, cached); err != nil {
		s.retryAt = time.Now().Add(retrySoon)
	}
	return err
}

func (s *scope) readNodeAndPod(ctx context.Context, reader client.Reader, hint *rebootv1.MachineReboot) error {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		s.Node, err = workload.Node(ctx, reader, s.nodeName(hint), s.Machine)
		return err
	})
	reads.Go(func() (err error) {
		s.pod, err = hostpod.Get(ctx, reader, lifecycle.PodName(hint.Name, hint.Spec.MachineName))
		return err
	})
	return reads.Wait()
}

// addNodes gives the Machines in objects their Nodes: the record's own, and those of a control plane's other members.
func (s *scope) addNodes(ctx context.Context, reader client.Reader, objects *admission.Objects) (err error) {
	for i := range objects.Machines {
		machine, node := &objects.Machines[i], s.Node
		if machine.Name != s.Machine.Name {
			s.peers = append(s.peers, machine.Status.NodeRef.Name)
			if node, err = workload.Node(ctx, reader, machine.Status.NodeRef.Name, machine); err != nil {
				return err
			}
		}
		if node != nil {
			objects.Nodes = append(objects.Nodes, *node)
		}
	}
	return nil
}

// nodeName falls back on the stored name, since a Machine loses its status in a move, and may be gone.
func (s *scope) nodeName(hint *rebootv1.MachineReboot) string {
	progress, _ := stored.ProgressOf(hint)
	if s.Machine == nil {
		return progress.Attempt.NodeName
	}
	return cmp.Or(s.Machine.Status.NodeRef.Name, progress.Attempt.NodeName)
}
