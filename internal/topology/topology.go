// Package topology reads what a Cluster's topology says of one of its groups.
//
// Cluster API copies a group's annotations from the topology a moment after they are written, and not at all while
// the group has an upgrade pending. A hold must bind all the same.
package topology

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Group is one group's entry in a topology. It is zero for a group that has none.
type Group struct {
	// Deferred means that a person has put off the group's upgrade.
	Deferred bool
	written  map[string]string
}

// ControlPlane returns the entry of a Cluster's control plane.
func ControlPlane(cluster *clusterv1.Cluster) Group {
	return Group{written: cluster.Spec.Topology.ControlPlane.Metadata.Annotations}
}

// Deployment returns the entry that a MachineDeployment is made from.
func Deployment(cluster *clusterv1.Cluster, deployment *clusterv1.MachineDeployment) Group {
	return find(cluster.Spec.Topology.Workers.MachineDeployments, deployment.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel],
		func(t *clusterv1.MachineDeploymentTopology) (string, map[string]string) {
			return t.Name, t.Metadata.Annotations
		})
}

// Pool returns the entry that a MachinePool is made from.
func Pool(cluster *clusterv1.Cluster, pool *clusterv1.MachinePool) Group {
	return find(cluster.Spec.Topology.Workers.MachinePools, pool.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel],
		func(t *clusterv1.MachinePoolTopology) (string, map[string]string) {
			return t.Name, t.Metadata.Annotations
		})
}

// find goes in order, since hold-upgrade-sequence also puts off every group after its own.
func find[T any](entries []T, wanted string, read func(*T) (name string, annotations map[string]string)) Group {
	sequenceHeld := false
	for i := range entries {
		name, annotations := read(&entries[i])
		_, holds := annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]
		_, defers := annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]
		if sequenceHeld = sequenceHeld || holds; name == wanted {
			return Group{Deferred: sequenceHeld || defers, written: annotations}
		}
	}
	return Group{}
}

// Over returns the group's own annotations with the entry's in place of them, and with defer-upgrade, which Cluster
// API never copies, if that applies. It does not change own.
func (g Group) Over(own map[string]string) map[string]string {
	if len(g.written) == 0 && !g.Deferred {
		return own
	}
	merged := map[string]string{}
	maps.Copy(merged, own)
	for _, key := range rebootv1.UserAnnotations() {
		// Where a request will be copied it is left to that, so that it cannot overtake a new window in the ClusterClass.
		if value, found := g.written[key]; found && (g.Deferred || key != rebootv1.RequestedAtAnnotation) {
			merged[key] = value
		}
	}
	if g.Deferred {
		merged[clusterv1.ClusterTopologyDeferUpgradeAnnotation] = ""
	}
	return merged
}

// Writers names the field managers that own an annotation anywhere in an object.
func Writers(object *metav1.ObjectMeta, key string) []string {
	var managers []string
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+key+`"`)) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// Copies reports whether a field manager is one of Cluster API's controllers, which hand annotations down.
func Copies(fieldManager string) bool {
	return strings.HasPrefix(fieldManager, "capi-") || fieldManager == "machinepool-controller"
}

// Restored reports whether Cluster API keeps an annotation on an object, and so puts it back if it is removed.
func Restored(object *metav1.ObjectMeta, key string) bool {
	return slices.ContainsFunc(Writers(object, key), Copies)
}
