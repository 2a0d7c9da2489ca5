package controllers

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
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

// workloadTimeout leaves a step time to report that a cluster does not answer.
const workloadTimeout = 10 * time.Second

// scope is the facts for one step, and the means to take it. Its Record is nil if the record is gone, or is
// another manager's.
type scope struct {
	*env
	lifecycle.Facts
	// connecting means that it is too early to say anything.
	connecting bool
	// workload is uncached. It is set only for live facts, and only if the cluster is reachable.
	workload client.Client
	// pod and ordered carry the record's order, if anything but the Node does. host is the one that may be given it.
	pod           *corev1.Pod
	ordered, host *metal3.BareMetalHost
	// peers are the Nodes of the other control-plane Machines, for such a Machine.
	peers []string
}

// gather reads the record last, as lifecycle.Facts asks. The hint is an older copy that says what to read.
func (c *rebootController) gather(ctx context.Context, hint *rebootv1.MachineReboot, live bool) (*scope, error) {
	var reader client.Reader = c.client
	if live {
		reader = c.live
	}
	s := &scope{env: c.env}
	if err := s.readOwners(ctx, reader, hint); err != nil {
		return nil, err
	}

	objects := admission.Objects{Cluster: s.Cluster}
	if s.Cluster != nil {
		if !c.Workloads.Ours(s.Cluster) {
			return s, nil
		}
		if s.connecting = c.Workloads.Connecting(ctx, s.Cluster); s.connecting {
			return s, nil
		}
		var err error
		if objects, err = c.readCluster(ctx, s, hint, reader); err != nil {
			return nil, err
		}
		if err := s.readWorkload(ctx, hint, &objects, live); err != nil {
			s.Unreachable, s.Node, s.pod, objects.Nodes, objects.AllNodes = prose.Text(err.Error()), nil, nil, nil, false
		}
	}

	if err := s.readDelivery(ctx, hint, live); err != nil {
		return nil, err
	}
	if live && hint.Phase().UnderWay() {
		var err error
		if s.FleetStopped, err = c.Ledger.Stopped(ctx); err != nil {
			return nil, err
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

func (s *scope) readOwners(ctx context.Context, reader client.Reader, hint *rebootv1.MachineReboot) error {
	var err error
	if s.Machine, err = snapshot.Get[clusterv1.Machine](ctx, reader, hint.Namespace, hint.Spec.MachineName); err != nil {
		return err
	}
	name := hint.Labels[clusterv1.ClusterNameLabel]
	if s.Machine != nil {
		name = s.Machine.Spec.ClusterName
	}
	s.Cluster, err = snapshot.Get[clusterv1.Cluster](ctx, reader, hint.Namespace, name)
	return err
}

func (c *rebootController) readCluster(ctx context.Context, s *scope, hint *rebootv1.MachineReboot, reader client.Reader) (admission.Objects, error) {
	objects := admission.Objects{Cluster: s.Cluster}
	if err := c.watchWorkload(ctx, client.ObjectKeyFromObject(s.Cluster)); err != nil || s.Machine == nil {
		return objects, err
	}
	objects, err := c.snapshots(reader).Machine(ctx, s.Cluster, s.Machine)
	if err != nil {
		return objects, err
	}
	pass, err := snapshot.Get[rebootv1.RollingReboot](ctx, reader, hint.Namespace, stored.OriginOf(hint).Pass)
	if err != nil {
		return objects, err
	}
	if pass != nil {
		objects.Passes = []rebootv1.RollingReboot{*pass}
	}
	return objects, c.watches.onControlPlane(objects.ControlPlane, c.recordsBelow)
}

// readWorkload reads the Nodes of the Machines in objects, and the record's pod.
func (s *scope) readWorkload(ctx context.Context, hint *rebootv1.MachineReboot, objects *admission.Objects, live bool) error {
	ctx, cancel := context.WithTimeout(ctx, workloadTimeout)
	defer cancel()
	cluster := client.ObjectKeyFromObject(s.Cluster)
	reader, err := s.Workloads.Cached(ctx, cluster)
	if live {
		s.workload, err = s.Workloads.GetUncachedClient(ctx, cluster)
		reader = s.workload
	}
	if err != nil {
		return err
	}

	if s.Node, err = workload.Node(ctx, reader, s.nodeName(hint), s.Machine); err != nil {
		return err
	}
	objects.AllNodes = true
	for i := range objects.Machines {
		machine, node := &objects.Machines[i], s.Node
		if machine.Name != hint.Spec.MachineName {
			s.peers = append(s.peers, machine.Status.NodeRef.Name)
			if node, err = workload.Node(ctx, reader, machine.Status.NodeRef.Name, machine); err != nil {
				return err
			}
		}
		if node != nil {
			objects.Nodes = append(objects.Nodes, *node)
		}
	}

	s.pod, err = hostpod.Get(ctx, reader, lifecycle.PodName(hint.Name, hint.Spec.MachineName))
	return err
}

// nodeName falls back on the stored name, since a Machine loses its status in a move, and may be gone.
func (s *scope) nodeName(hint *rebootv1.MachineReboot) string {
	progress, _ := stored.ProgressOf(hint)
	if s.Machine == nil {
		return progress.Attempt.NodeName
	}
	return cmp.Or(s.Machine.Status.NodeRef.Name, progress.Attempt.NodeName)
}
