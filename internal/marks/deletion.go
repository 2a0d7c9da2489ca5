package marks

import clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

// SkipDrain has Cluster API delete the Machine without draining its Node or waiting for its volumes, or stops that.
func SkipDrain(m *clusterv1.Machine, skip bool) {
	claim(m, clusterv1.ExcludeNodeDrainingAnnotation, skip)
	claim(m, clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation, skip)
}

// DeleteForMove is clusterctl's mark on an object that now lives in another management cluster.
const DeleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"
