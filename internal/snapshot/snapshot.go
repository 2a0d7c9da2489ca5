// Package snapshot reads the objects that admission judges.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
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
	var passes rebootv1.RollingRebootList
	if err := errors.Join(listOf(ctx, r.Fleet, cluster, &machines, &reboots), listOf(ctx, r.Rules, cluster, &passes)); err != nil {
		return admission.Objects{}, err
	}
	o, err := r.above(ctx, cluster, machines.Items)
	o.Reboots, o.Passes = reboots.Items, passes.Items
	// A pass must see a group that has no Machine, as while its only one is being replaced.
	if err == nil && len(o.Passes) > 0 {
		var deployments clusterv1.MachineDeploymentList
		var pools clusterv1.MachinePoolList
		err = listOf(ctx, r.Rules, cluster, &deployments, &pools)
		o.MachineDeployments, o.MachinePools = deployments.Items, pools.Items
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
	if admission.InControlPlane(machine) {
		err := r.Fleet.List(ctx, &machines, client.InNamespace(cluster.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
		if err != nil {
			return admission.Objects{}, fmt.Errorf("listing the control-plane Machines: %w", err)
		}
	}
	o, err := r.above(ctx, cluster, admission.Overlay(machines.Items, *machine))
	if err == nil && admission.InControlPlane(machine) {
		// A cluster that does not answer is found out when its Nodes are read.
		o.Kured, _ = r.Workloads.Kured(ctx, client.ObjectKeyFromObject(cluster))
	}
	return o, err
}

// above reads the policies, the profiles and the owners of some Machines.
func (r Reader) above(ctx context.Context, cluster *clusterv1.Cluster, machines []clusterv1.Machine) (admission.Objects, error) {
	var policies rebootv1.RebootPolicyList
	if err := r.Rules.List(ctx, &policies, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return admission.Objects{}, fmt.Errorf("listing RebootPolicies: %w", err)
	}

	var deployments clusterv1.MachineDeploymentList
	var pools clusterv1.MachinePoolList
	var owners []client.ObjectList
	if some(machines, func(m *clusterv1.Machine) bool { return admission.DeploymentOf(m) != "" }) {
		owners = append(owners, &deployments)
	}
	if some(machines, func(m *clusterv1.Machine) bool { return admission.PoolOf(m) != "" }) {
		owners = append(owners, &pools)
	}
	if err := listOf(ctx, r.Rules, cluster, owners...); err != nil {
		return admission.Objects{}, err
	}

	o := admission.Objects{Cluster: cluster, Machines: machines, Policies: policies.Items, MachineDeployments: deployments.Items, MachinePools: pools.Items}
	if o.ProfilesOff = !r.Workloads.HostProfiles(); !o.ProfilesOff && some(machines, hasProfiles) {
		var err error
		if o.Profiles, err = Profiles(ctx, r.Rules, cluster.Namespace); err != nil {
			return admission.Objects{}, err
		}
	}
	if cluster.Spec.ControlPlaneRef.IsDefined() && some(machines, admission.InControlPlane) {
		var err error
		if o.ControlPlane, err = r.controlPlane(ctx, cluster); err != nil {
			o.ControlPlaneError = err.Error()
		}
	}
	return o, nil
}

func hasProfiles(machine *clusterv1.Machine) bool {
	return metav1.HasAnnotation(machine.ObjectMeta, rebootv1.HostProfileAnnotation)
}

// Profiles lists a namespace's HostProfiles.
func Profiles(ctx context.Context, reader client.Reader, namespace string) ([]rebootv1.HostProfile, error) {
	var profiles rebootv1.HostProfileList
	if err := reader.List(ctx, &profiles, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing HostProfiles: %w", err)
	}
	return profiles.Items, nil
}

// controlPlane reads only metadata, which every provider's kind has in the same form.
func (r Reader) controlPlane(ctx context.Context, cluster *clusterv1.Cluster) (*metav1.PartialObjectMetadata, error) {
	ref := cluster.Spec.ControlPlaneRef
	mapping, err := r.Mapper.RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, controlPlaneTimeout)
	defer cancel()
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	err = r.Rules.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, object)
	if apierrors.IsTimeout(err) {
		return nil, fmt.Errorf("the manager may lack the right to get, list and watch %s", mapping.Resource.GroupResource())
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	return object, nil
}

// Get reads an object, and gives nil if it does not exist.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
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
