// Package snapshot reads the objects that admission judges.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/converge"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/workload"
)

// controlPlaneTimeout bounds a cached read of a kind that the manager may have no right to watch.
const controlPlaneTimeout = 3 * time.Second

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines;machinedeployments;machinepools,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=*,verbs=get;list;watch
// +kubebuilder:rbac:groups=reboot.cluster.x-k8s.io,resources=rebootpolicies;machinereboots;rollingreboots;hostprofiles,verbs=get;list;watch

// Reader gathers objects. What it returns may be shared with a cache, and must not be changed.
type Reader struct {
	// Rules reads the few objects that restrict reboots: policies, RollingReboots and the Machines' owners.
	Rules client.Reader
	// Fleet reads the many: Machines and MachineReboots.
	Fleet     client.Reader
	Mapper    meta.RESTMapper
	Workloads *workload.Clusters
}

// Cluster reads everything about one cluster. Nodes and kured's lock come from the cache.
func (r Reader) Cluster(ctx context.Context, cluster *clusterv1.Cluster) (admission.Objects, error) {
	var machines clusterv1.MachineList
	var reboots rebootv1.MachineRebootList
	// In this order no Machine shows what follows from a start that its record does not show yet.
	if err := listOf(ctx, r.Fleet, cluster, &machines, &reboots); err != nil {
		return admission.Objects{}, err
	}
	var passes rebootv1.RollingRebootList
	var reads errgroup.Group
	reads.Go(func() error { return listOf(ctx, r.Rules, cluster, &passes) })
	o, err := r.above(ctx, cluster, machines.Items)
	err = errors.Join(err, reads.Wait())
	o.Reboots, o.Passes = reboots.Items, passes.Items
	// The cluster's limit, and a pass, must see a group that has no Machine, as while its only one is being replaced.
	if err == nil {
		err = r.readGroups(ctx, &o, o.MachineDeployments == nil, o.MachinePools == nil && len(o.Passes) > 0)
	}
	if err != nil || !r.Workloads.Ours(cluster) {
		return o, err
	}
	o.Nodes, err = r.Workloads.Nodes(ctx, client.ObjectKeyFromObject(cluster))
	if o.AllNodes = err == nil; o.AllNodes {
		o.Kured, err = r.Workloads.Kured(ctx, client.ObjectKeyFromObject(cluster))
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("The workload cluster cannot be read", "err", err)
	}
	o.Unreachable = err != nil
	return o, nil
}

// Machine reads what admission.Recheck needs for one Machine, apart from Nodes.
func (r Reader) Machine(ctx context.Context, cluster *clusterv1.Cluster, machine *clusterv1.Machine) (admission.Objects, error) {
	var machines clusterv1.MachineList
	if health.InControlPlane(machine) {
		err := r.Fleet.List(ctx, &machines, client.InNamespace(cluster.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
		if err != nil {
			return admission.Objects{}, fmt.Errorf("listing the control-plane Machines: %w", err)
		}
	}
	o, err := r.above(ctx, cluster, admission.Overlay(machines.Items, *machine))
	if err == nil && health.InControlPlane(machine) {
		// A cluster that does not answer is found out when its Nodes are read.
		o.Kured, _ = r.Workloads.Kured(ctx, client.ObjectKeyFromObject(cluster))
	}
	return o, err
}

// above reads the policies, the profiles and the owners of some Machines, all at once.
func (r Reader) above(ctx context.Context, cluster *clusterv1.Cluster, machines []clusterv1.Machine) (admission.Objects, error) {
	o := admission.Objects{Cluster: cluster, Machines: machines, ProfilesOff: !r.Workloads.HostProfiles()}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		o.Policies, err = Policies(ctx, r.Rules, cluster.Namespace)
		return err
	})
	reads.Go(func() error {
		return r.readGroups(ctx, &o,
			some(machines, func(m *clusterv1.Machine) bool { return admission.DeploymentOf(m) != "" }),
			some(machines, func(m *clusterv1.Machine) bool { return admission.PoolOf(m) != "" }))
	})
	if !o.ProfilesOff && some(machines, converge.Concerns) {
		reads.Go(func() (err error) {
			o.Profiles, err = Profiles(ctx, r.Rules, cluster.Namespace)
			return err
		})
	}
	if cluster.Spec.ControlPlaneRef.IsDefined() && some(machines, health.InControlPlane) {
		var err error
		if o.ControlPlane, err = r.controlPlane(ctx, cluster); err != nil {
			o.ControlPlaneError = err.Error()
		}
	}
	err := reads.Wait()
	return o, err
}

// readGroups adds a cluster's MachineDeployments, its MachinePools, or both.
func (r Reader) readGroups(ctx context.Context, o *admission.Objects, withDeployments, withPools bool) error {
	if withDeployments {
		var deployments clusterv1.MachineDeploymentList
		if err := listOf(ctx, r.Rules, o.Cluster, &deployments); err != nil {
			return err
		}
		o.MachineDeployments = deployments.Items
	}
	if !withPools {
		return nil
	}
	var pools clusterv1.MachinePoolList
	err := listOf(ctx, r.Rules, o.Cluster, &pools)
	o.MachinePools = pools.Items
	return err
}

// Policies lists a namespace's RebootPolicies.
func Policies(ctx context.Context, reader client.Reader, namespace string) ([]rebootv1.RebootPolicy, error) {
	var policies rebootv1.RebootPolicyList
	if err := reader.List(ctx, &policies, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing RebootPolicies: %w", err)
	}
	return policies.Items, nil
}

// Profiles lists a namespace's HostProfiles.
func Profiles(ctx context.Context, reader client.Reader, namespace string) ([]rebootv1.HostProfile, error) {
	var profiles rebootv1.HostProfileList
	if err := reader.List(ctx, &profiles, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing HostProfiles: %w", err)
	}
	return profiles.Items, nil
}

func (r Reader) controlPlane(ctx context.Context, cluster *clusterv1.Cluster) (*metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, controlPlaneTimeout)
	defer cancel()
	ref := cluster.Spec.ControlPlaneRef
	object, err := Metadata(ctx, r.Rules, r.Mapper, cluster.Namespace, ref)
	if apierrors.IsTimeout(err) {
		return nil, fmt.Errorf("the manager may lack the right to get, list and watch the kind %s", ref.GroupKind())
	}
	return object, err
}

func listOf(ctx context.Context, reader client.Reader, cluster *clusterv1.Cluster, lists ...client.ObjectList) error {
	for _, list := range lists {
		err := reader.List(ctx, list, client.InNamespace(cluster.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return fmt.Errorf("reading %T of Cluster %s: %w", list, cluster.Name, err)
		}
	}
	return nil
}

func some(machines []clusterv1.Machine, test func(*clusterv1.Machine) bool) bool {
	for i := range machines {
		if test(&machines[i]) {
			return true
		}
	}
	return false
}
