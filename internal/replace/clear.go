package replace

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/health"
)

// detachPatience is how long a CSI driver has to detach a volume in good order. Some never manage it once the
// server is gone.
const detachPatience = 30 * time.Second

// Remains is what is left of a Machine that has been deleted.
type Remains struct {
	// Problem says what could not be read. The rest then means nothing.
	Problem string
	// InfrastructureGone means that the API server has said so. Only then are the Leftovers read.
	InfrastructureGone bool
	// The Node must be read last. If it is then the old one, or none, no pod or attachment is a newer Node's.
	Leftovers
}

// Leftovers are the objects in the workload cluster that bear a Node's name.
type Leftovers struct {
	Pods        []corev1.Pod
	Attachments []storagev1.VolumeAttachment
	Node        *corev1.Node
}

// clear waits for proof that the server is gone. Until then its pods may still be writing to their volumes.
func (r replacement) clear() Step {
	switch remains := r.Remains; {
	case remains == nil:
		return Step{Action: Inspect}
	case remains.Problem != "":
		return r.wait(lookSoon).warn(reasonWaiting, "Nothing of Machine "+r.Name+" is cleared away yet: "+remains.Problem)
	case !remains.InfrastructureGone:
		return r.wait(lookSoon)
	case remains.Node != nil && remains.Node.UID != r.entry.NodeUID:
		return r.finish("Machine " + r.Name + " is gone. Node " + r.entry.NodeName + " is a newer one, and is left alone")
	case !health.KubeletSilent(remains.Node):
		// An infrastructure object can be removed by force while its server runs on.
		return r.wait(lookSoon).tell(reasonWaiting, "The infrastructure of Machine "+r.Name+" is gone; waiting for Node "+r.entry.NodeName+" to fall silent")
	}
	if step, busy := r.sweep(r.Remains.Leftovers); busy {
		return step
	}
	return r.finish("Machine " + r.Name + " is gone, and nothing of its Node is left")
}

// sweep takes the Node last, since a CSI driver looks it up to detach.
func (r replacement) sweep(left Leftovers) (Step, bool) {
	pods := slices.DeleteFunc(slices.Clone(left.Pods), forcedAlready)
	var fresh, overdue []storagev1.VolumeAttachment
	for _, attachment := range left.Attachments {
		switch deleted := attachment.DeletionTimestamp; {
		case deleted == nil:
			fresh = append(fresh, attachment)
		case !r.Now.Before(deleted.Add(detachPatience)):
			overdue = append(overdue, attachment)
		}
	}
	switch {
	case len(pods) > 0 || len(fresh) > 0:
		return Step{Action: DeleteLeftovers, Leftovers: Leftovers{Pods: pods, Attachments: fresh}}, true
	case len(overdue) > 0:
		return Step{Action: ReleaseAttachments, Leftovers: Leftovers{Attachments: overdue}}.
			warn(reasonReplacing, "Removed the finalizers of VolumeAttachments that their driver did not detach from Node "+r.entry.NodeName), true
	case len(left.Attachments) > 0:
		return r.wait(lookSoon), true
	case left.Node != nil && left.Node.DeletionTimestamp == nil:
		return Step{Action: DeleteLeftovers, Leftovers: Leftovers{Node: left.Node}}, true
	}
	return Step{}, false
}

// forcedAlready reports a pod that only its finalizers keep. Their controllers do not need the node.
func forcedAlready(pod corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0 && len(pod.Finalizers) > 0
}

// finish keeps the entry for as long as the Machine lasts, or it would be noted again.
func (r replacement) finish(message string) Step {
	if r.Machine != nil {
		return r.wait(lookLater)
	}
	return r.drop().tell(reasonReplaced, message)
}
