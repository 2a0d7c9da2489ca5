package target

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/manifest"
)

// Scope is the Clusters that a command looks at. The zero value is all of them.
type Scope struct {
	Namespace, ClusterName string
	// Clusters is nil for all.
	Clusters labels.Selector
}

// AllClusters reports whether nothing but a namespace narrows it.
func (s Scope) AllClusters() bool { return s.ClusterName == "" && s.Clusters == nil }

// String completes a sentence such as "there is no Machine".
func (s Scope) String() string {
	text := "in any namespace"
	if s.Namespace != "" {
		text = "in namespace " + s.Namespace
	}
	if s.ClusterName != "" {
		text += " for --cluster-name " + s.ClusterName
	}
	if s.Clusters != nil {
		text += " for --cluster-selector " + s.Clusters.String()
	}
	return text
}

// Narrow drops what belongs to other Clusters. To go by their labels, it needs the Clusters to be in the set.
func (s Scope) Narrow(set *manifest.Set) {
	selected := map[types.NamespacedName]bool{}
	for _, c := range set.Clusters {
		selected[types.NamespacedName{Namespace: c.Namespace, Name: c.Name}] = s.Clusters == nil || s.Clusters.Matches(labels.Set(c.Labels))
	}
	outside := func(namespace, cluster string) bool {
		return (s.Namespace != "" && namespace != s.Namespace) || (s.ClusterName != "" && cluster != s.ClusterName) ||
			(s.Clusters != nil && !selected[types.NamespacedName{Namespace: namespace, Name: cluster}])
	}
	set.Clusters = slices.DeleteFunc(set.Clusters, func(c clusterv1.Cluster) bool { return outside(c.Namespace, c.Name) })
	set.Machines = slices.DeleteFunc(set.Machines, func(m clusterv1.Machine) bool { return outside(m.Namespace, m.Spec.ClusterName) })
	set.MachineDeployments = slices.DeleteFunc(set.MachineDeployments, func(md clusterv1.MachineDeployment) bool { return outside(md.Namespace, md.Spec.ClusterName) })
	set.MachinePools = slices.DeleteFunc(set.MachinePools, func(mp clusterv1.MachinePool) bool { return outside(mp.Namespace, mp.Spec.ClusterName) })
	set.Reboots = slices.DeleteFunc(set.Reboots, func(r rebootv1.MachineReboot) bool { return outside(r.Namespace, OfReboot(&r).Cluster) })
	set.Passes = slices.DeleteFunc(set.Passes, func(r rebootv1.RollingReboot) bool { return outside(r.Namespace, OfPass(&r).Cluster) })
}
