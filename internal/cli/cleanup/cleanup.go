// Package cleanup removes what an uninstalled manager has left. Each write rests on what is stored, and the marks
// that explain a node's state go last, so a run may stop anywhere and the next one finishes.
package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/management"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/metal3"
)

// Options say what is cleaned up, and how far.
type Options struct {
	Scope target.Scope
	// Apply makes the changes. Otherwise they are only listed.
	Apply bool
	// Force also takes what would be Left.
	Force bool
	// Forget also removes what keeps a later install from repeating reboots.
	Forget bool
	// WorkloadTimeout bounds each request to a workload cluster, and HookTimeout the wait for its hooks.
	WorkloadTimeout, HookTimeout time.Duration
}

func (o Options) everywhere() bool { return o.Scope.AllClusters() && o.Scope.Namespace == "" }

// Run cleans up, unless a manager still runs. An error means that nothing was changed.
func Run(ctx context.Context, c *management.Cluster, o Options) ([]Change, error) {
	install, err := findInstall(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := install.checkStopped(ctx); err != nil {
		return nil, err
	}
	found, err := read(ctx, c, o.Scope)
	if err != nil {
		return nil, err
	}
	clusters := found.split(c, o)
	if len(clusters) == 0 && !o.everywhere() && (!o.Scope.AllClusters() || len(found.Profiles) == 0) {
		return nil, fmt.Errorf("there is no Cluster %s: check -n and --context, or clean up everywhere with -A alone", o.Scope)
	}
	if err := install.checkSilent(ctx, found.Clusters); err != nil {
		return nil, err
	}

	// The webhooks go first, since they refuse every change to a request's spec.
	shared := &journal{Options: o}
	install.removeWebhooks(ctx, shared)
	guarded := slices.ContainsFunc(shared.changes, func(change Change) bool { return change.Result == Kept || change.Result == Error })
	for _, host := range found.hosts {
		if o.Scope.AllClusters() && !slices.ContainsFunc(clusters, func(c *cluster) bool { return c.hasHost(host) }) {
			shared.retract(ctx, c, host)
		}
	}
	management.Each(len(clusters), func(i int) {
		clusters[i].guarded = guarded
		clusters[i].clean(ctx)
	})
	shared.releaseProfiles(ctx, c, found)
	changes := append([]Change{}, shared.changes...)
	for _, cluster := range clusters {
		changes = append(changes, cluster.changes...)
	}
	return changes, nil
}

// objects are those of the management cluster.
type objects struct {
	manifest.Set
	// hosts carry an order.
	hosts  []*metal3.BareMetalHost
	checks []clusterv1.MachineHealthCheck
	// sources are those of HostProfiles.
	sources []client.Object
}

// unserved reports a kind whose CRD is not there, or has just gone.
func unserved(err error) bool {
	return meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
}

// read takes our kinds one by one, since each CRD goes as soon as its last object has.
func read(ctx context.Context, c *management.Cluster, scope target.Scope) (*objects, error) {
	set, noClusterAPI := c.Read(ctx, scope, target.Cluster, target.Machine, target.Deployment)
	if noClusterAPI != nil && !unserved(noClusterAPI) {
		return nil, noClusterAPI
	}
	found := &objects{Set: *set}
	for _, kind := range []target.Kind{target.MachineReboot, target.RollingReboot, management.Policies, management.Profiles} {
		switch set, err := c.Read(ctx, scope, kind); {
		case err == nil:
			found.Reboots, found.Passes = append(found.Reboots, set.Reboots...), append(found.Passes, set.Passes...)
			found.Policies, found.Profiles = append(found.Policies, set.Policies...), append(found.Profiles, set.Profiles...)
		case !unserved(err):
			return nil, err
		}
	}
	if noClusterAPI != nil && len(found.Reboots)+len(found.Passes)+len(found.Profiles) == 0 {
		return nil, noClusterAPI
	}

	var hosts metal3.BareMetalHostList
	if err := c.List(ctx, &hosts, client.InNamespace(scope.Namespace), client.HasLabels{rebootv1.OrderOfLabel}); err != nil && !unserved(err) {
		return nil, management.Cure(err)
	}
	found.hosts = pointers(hosts.Items)
	var checks clusterv1.MachineHealthCheckList
	if err := c.List(ctx, &checks, client.InNamespace(scope.Namespace)); err != nil && !unserved(err) {
		return nil, management.Cure(err)
	}
	found.checks = checks.Items
	var err error
	found.sources, err = readSources(ctx, c, scope.Namespace)
	return found, err
}

// split sorts the objects by Cluster, also where that is gone.
func (found *objects) split(c *management.Cluster, o Options) []*cluster {
	clusters := map[client.ObjectKey]*cluster{}
	of := func(namespace, name string) *cluster {
		key := client.ObjectKey{Namespace: namespace, Name: name}
		if clusters[key] == nil {
			clusters[key] = &cluster{journal: journal{Options: o, key: key}, management: c, found: found}
		}
		return clusters[key]
	}
	for _, object := range pointers(found.Clusters) {
		of(object.Namespace, object.Name).object = object
	}
	clusterOf := map[client.ObjectKey]string{}
	for _, machine := range pointers(found.Machines) {
		c := of(machine.Namespace, machine.Spec.ClusterName)
		c.members = append(c.members, &member{machine: machine})
		clusterOf[client.ObjectKeyFromObject(machine)] = machine.Spec.ClusterName
	}
	for _, deployment := range pointers(found.MachineDeployments) {
		c := of(deployment.Namespace, deployment.Spec.ClusterName)
		c.deployments = append(c.deployments, deployment)
	}
	for _, record := range pointers(found.Reboots) {
		c := of(record.Namespace, cmp.Or(clusterOf[client.ObjectKey{Namespace: record.Namespace, Name: record.Spec.MachineName}], target.OfReboot(record).Cluster))
		c.records = append(c.records, record)
	}
	for _, pass := range pointers(found.Passes) {
		c := of(pass.Namespace, target.OfPass(pass).Cluster)
		c.passes = append(c.passes, pass)
	}
	return slices.SortedFunc(maps.Values(clusters), func(a, b *cluster) int { return cmp.Compare(a.key.String(), b.key.String()) })
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
