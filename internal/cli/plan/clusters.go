// Package plan judges objects, from files or a live cluster, as the manager would, and says what it could not check.
package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/admission"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/profile"
)

// Cluster is the part of the input that concerns one cluster.
type Cluster struct {
	admission.Objects
	// standIn means that the Cluster was not in the input, and has only its name.
	standIn bool
	// standInProfiles names the HostProfiles of which the same is true.
	standInProfiles []string
	drafts          []*profile.Profile
	// Live means that the objects are a management cluster's, now, so that the manager's conditions are current.
	Live bool
	// NoNodes says why the Nodes of a live cluster were not read.
	NoNodes string
}

// Split returns each cluster that has a Machine in the input, sorted by namespace and name.
func Split(set *manifest.Set) []*Cluster {
	clusters := map[types.NamespacedName]*Cluster{}
	for _, machine := range set.Machines {
		key := types.NamespacedName{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}
		if clusters[key] == nil {
			clusters[key] = newCluster(set, key)
		}
		clusters[key].Machines = append(clusters[key].Machines, machine)
	}
	nodes := map[string][]corev1.Node{}
	for _, node := range set.Nodes {
		nodes[node.Spec.ProviderID] = append(nodes[node.Spec.ProviderID], node)
	}
	for _, c := range clusters {
		c.takeNodes(nodes)
		c.takeControlPlane(set.Others)
		c.takePasses(set.Passes)
		c.takeProfiles(set.Profiles)
	}
	return slices.SortedFunc(maps.Values(clusters), func(a, b *Cluster) int {
		return cmp.Or(cmp.Compare(a.Cluster.Namespace, b.Cluster.Namespace), cmp.Compare(a.Cluster.Name, b.Cluster.Name))
	})
}

// Key names the Cluster.
func (c *Cluster) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Cluster.Namespace, Name: c.Cluster.Name}
}

// newCluster takes all of the namespace: Machines find their groups and records by name.
func newCluster(set *manifest.Set, key types.NamespacedName) *Cluster {
	c := &Cluster{Objects: admission.Objects{
		MachineDeployments: inNamespace(set.MachineDeployments, key.Namespace),
		MachinePools:       inNamespace(set.MachinePools, key.Namespace),
		Policies:           inNamespace(set.Policies, key.Namespace),
		Reboots:            inNamespace(set.Reboots, key.Namespace),
	}}
	if c.Cluster = admission.Named(inNamespace(set.Clusters, key.Namespace), key.Name); c.Cluster == nil {
		c.Cluster, c.standIn = &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}, true
	}
	return c
}

// takeNodes goes by provider ID. Two sites can use the same one, so it also heeds the note
// that Cluster API leaves on a Node of which cluster that belongs to.
func (c *Cluster) takeNodes(byProviderID map[string][]corev1.Node) {
	for _, machine := range c.Machines {
		if machine.Spec.ProviderID == "" {
			continue
		}
		for _, node := range byProviderID[machine.Spec.ProviderID] {
			name, namespace := node.Annotations[clusterv1.ClusterNameAnnotation], node.Annotations[clusterv1.ClusterNamespaceAnnotation]
			if (name == "" || name == c.Cluster.Name) && (namespace == "" || namespace == c.Cluster.Namespace) {
				c.Nodes = append(c.Nodes, node)
			}
		}
	}
}

func (c *Cluster) takeControlPlane(others []manifest.Other) {
	ref := c.controlPlaneRef()
	i := slices.IndexFunc(others, func(o manifest.Other) bool {
		return o.Namespace == c.Cluster.Namespace && o.Name == ref.Name && o.Kind == ref.Kind &&
			(ref.APIGroup == "" || o.GroupVersionKind().Group == ref.APIGroup)
	})
	if i < 0 {
		return
	}
	c.ControlPlane = &others[i].PartialObjectMetadata
	// Cluster API copies the size to the Cluster's status, which a file from Git lacks.
	if replicas := others[i].Replicas; replicas != nil {
		c.Cluster.Status.ControlPlane = &clusterv1.ClusterControlPlaneStatus{DesiredReplicas: replicas}
	}
}

// controlPlaneRef is the Cluster's or, failing that, what owns the control-plane Machines.
func (c *Cluster) controlPlaneRef() clusterv1.ContractVersionedObjectReference {
	if c.Cluster.Spec.ControlPlaneRef.Name != "" {
		return c.Cluster.Spec.ControlPlaneRef
	}
	for i := range c.Machines {
		if owner := metav1.GetControllerOfNoCopy(&c.Machines[i]); owner != nil && health.InControlPlane(&c.Machines[i]) {
			group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
			return clusterv1.ContractVersionedObjectReference{APIGroup: group, Kind: owner.Kind, Name: owner.Name}
		}
	}
	return clusterv1.ContractVersionedObjectReference{}
}

// Strays warns of objects that were given and can have no effect.
func Strays(set *manifest.Set, clusters []*Cluster) []string {
	namespaces, machines := map[string]bool{}, map[types.NamespacedName]bool{}
	for _, m := range set.Machines {
		namespaces[m.Namespace], machines[types.NamespacedName{Namespace: m.Namespace, Name: m.Name}] = true, true
	}
	var warnings []string
	for _, p := range set.Policies {
		if !namespaces[p.Namespace] {
			warnings = append(warnings, fmt.Sprintf("RebootPolicy %s/%s has no effect: the input has no Machine in its namespace", p.Namespace, p.Name))
		}
	}
	for _, r := range set.Reboots {
		if !r.Phase().Finished() && !machines[types.NamespacedName{Namespace: r.Namespace, Name: r.Spec.MachineName}] {
			warnings = append(warnings, fmt.Sprintf("MachineReboot %s/%s has no effect: the input has no Machine %q in its namespace", r.Namespace, r.Name, r.Spec.MachineName))
		}
	}
	for _, r := range set.Passes {
		taken := func(c *Cluster) bool {
			return c.Cluster.Namespace == r.Namespace && admission.Named(c.Passes, r.Name) != nil
		}
		if !r.Phase().Finished() && !slices.ContainsFunc(clusters, taken) {
			warnings = append(warnings, fmt.Sprintf("RollingReboot %s/%s has no effect: the input has no Machine of %s %q in its namespace",
				r.Namespace, r.Name, r.Spec.Target.Kind, r.Spec.Target.Name))
		}
	}
	for _, node := range set.Nodes {
		if node.Spec.ProviderID == "" {
			warnings = append(warnings, fmt.Sprintf("Node %s has no effect: it has no spec.providerID to match with a Machine's", node.Name))
		}
	}
	return warnings
}

// object is a pointer to a Kubernetes object of type T.
type object[T any] interface {
	*T
	metav1.Object
}

func inNamespace[T any, P object[T]](all []T, namespace string) []T {
	var found []T
	for i := range all {
		if P(&all[i]).GetNamespace() == namespace {
			found = append(found, all[i])
		}
	}
	return found
}
