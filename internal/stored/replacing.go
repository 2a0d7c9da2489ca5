package stored

import (
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Replacing holds the replacements that are under way, by Machine. It is kept on the Cluster, so that no
// finalizer of ours need hold up a Machine's deletion.
type Replacing map[string]Replacement

// Replacement is written before a Machine is deleted or handed over.
type Replacement struct {
	// HandedOver means a control-plane Machine that its provider is asked to remediate. Nothing else is then set.
	HandedOver bool   `json:"handedOver,omitempty"`
	NodeName   string `json:"nodeName,omitempty"`
	// NodeUID tells the Node from a newer one. Name and provider ID do not: a host that is used again keeps both.
	NodeUID        types.UID                                  `json:"nodeUID,omitempty"`
	ProviderID     string                                     `json:"providerID,omitempty"`
	Infrastructure clusterv1.ContractVersionedObjectReference `json:"infrastructure,omitzero"`
}

// ReplacingOf reads a Cluster's replacements. A damaged value reads as none, and so clears nothing away.
func ReplacingOf(cluster *clusterv1.Cluster) Replacing {
	replacing, _ := read[Replacing](cluster.Annotations, rebootv1.ReplacingAnnotation)
	return replacing
}

// NoteReplacement adds or renews a Machine's entry.
func NoteReplacement(cluster *clusterv1.Cluster, machine string, replacement Replacement) {
	replacing := ReplacingOf(cluster)
	if replacing == nil {
		replacing = Replacing{}
	}
	replacing[machine] = replacement
	write(&cluster.ObjectMeta, rebootv1.ReplacingAnnotation, replacing)
}

// DropReplacement removes a Machine's entry, and with the last one the annotation.
func DropReplacement(cluster *clusterv1.Cluster, machine string) {
	replacing := ReplacingOf(cluster)
	delete(replacing, machine)
	writeUnless(len(replacing) == 0, &cluster.ObjectMeta, rebootv1.ReplacingAnnotation, replacing)
}
