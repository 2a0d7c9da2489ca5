package lifecycle

import (
	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// unlinked reports whether the Node is there and the Machine does not show it, because a move or a restore has
// dropped its status. What the Machine lacks meanwhile says nothing of the node.
func (r reboot) unlinked() bool {
	return r.Node != nil && !r.Machine.Status.NodeRef.IsDefined()
}

// stoppedAsUnlinked leaves a hold and the like to undo the reboot as they always do.
func (r reboot) stoppedAsUnlinked() bool {
	return r.unlinked() && r.Clearance.Obstacle.Reason == rebootv1.MachineNotReadyReason
}

func (r reboot) waitForLink() Step {
	return r.wait("Waiting for Cluster API to find the Machine's Node again")
}
