package lifecycle_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/marks"
)

const (
	deleteForMove     = "clusterctl.cluster.x-k8s.io/delete-for-move"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// kubeletReports posts Ready, and registers the Node if it is missing. A host that is going down posts nothing.
func (w *world) kubeletReports() {
	if w.host.signalled {
		return
	}
	if w.node == nil {
		w.node = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node-1", CreationTimestamp: metav1.NewTime(w.now)},
			Spec:       corev1.NodeSpec{ProviderID: "test://w1"},
			Status:     corev1.NodeStatus{Conditions: make([]corev1.NodeCondition, 1)},
		}
	}
	w.node.Status.NodeInfo.BootID, w.node.Status.NodeInfo.KernelVersion = w.host.bootID(), w.host.kernel()
	w.node.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(w.now)}
}

func (w *world) nodeGoesQuiet() {
	if w.node != nil {
		w.node.Status.Conditions[0].Status = corev1.ConditionUnknown
	}
}

func (w *world) nodeIsDeleted() {
	w.node, w.theirCordon = nil, false
}

// clusterAPIActs copies the Node's state to the Machine, and judges its readiness gates.
func (w *world) clusterAPIActs() {
	if w.machine == nil || w.clusterAPILags || w.unreachable != "" {
		return
	}
	healthy := w.node != nil && w.node.Status.Conditions[0].Status == corev1.ConditionTrue
	if w.node != nil {
		w.machine.Status.NodeRef.Name, w.machine.Status.NodeInfo = w.node.Name, w.node.Status.NodeInfo.DeepCopy()
	}
	w.setCondition(clusterv1.MachineNodeHealthyCondition, healthy)
	w.setCondition(clusterv1.MachineAvailableCondition, healthy && !slices.Contains(machineMarks(w.machine), "gate"))
}

func (w *world) setCondition(kind string, isTrue bool) {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: w.machine.Generation, LastTransitionTime: metav1.NewTime(w.now)}
	if isTrue {
		c.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&w.machine.Status.Conditions, c)
}

// theyCordon leaves out a Node that still bears our claim, where nothing could tell their cordon from ours.
func (w *world) theyCordon() {
	if w.node != nil && len(nodeMarks(w.node)) == 0 {
		w.node.Spec.Unschedulable, w.theirCordon = true, true
	}
}

// theyUncordon also lets pods land.
func (w *world) theyUncordon() {
	if w.node != nil {
		w.node.Spec.Unschedulable, w.theirCordon, w.occupied = false, false, true
	}
}

func (w *world) theyShield() {
	w.annotate(clusterv1.MachineSkipRemediationAnnotation, "admin")
	w.theirShield = true
}

func (w *world) theyUnshield() {
	w.unannotate(clusterv1.MachineSkipRemediationAnnotation)
	w.theirShield = false
}

func (w *world) annotate(key, value string) {
	if w.machine != nil {
		metav1.SetMetaDataAnnotation(&w.machine.ObjectMeta, key, value)
	}
}

func (w *world) unannotate(key string) {
	if w.machine != nil {
		delete(w.machine.Annotations, key)
	}
}

func (w *world) hold()         { w.annotate(rebootv1.HoldAnnotation, "incident") }
func (w *world) unhold()       { w.unannotate(rebootv1.HoldAnnotation) }
func (w *world) pause()        { w.cluster.Spec.Paused = new(true) }
func (w *world) unpause()      { w.cluster.Spec.Paused = nil }
func (w *world) cancel()       { w.record.Spec.Cancel = true }
func (w *world) deleteRecord() { w.record.DeletionTimestamp = new(metav1.NewTime(w.now)) }
func (w *world) loseCluster()  { w.unreachable = "connection refused" }
func (w *world) blockDrain()   { w.drainBlocker = "pod shop/db is held by its disruption budget" }

func (w *world) deleteMachine() {
	if w.machine != nil {
		w.machine.DeletionTimestamp = new(metav1.NewTime(w.now))
	}
}

func (w *world) deletionEnds() {
	if w.machine != nil && !w.machine.DeletionTimestamp.IsZero() {
		w.machine = nil
	}
}

// move is what a move or a restore does to objects: no status, and new UIDs and ages.
func (w *world) move() {
	w.cluster.UID += "-moved"
	w.record.Status, w.record.CreationTimestamp = rebootv1.MachineRebootStatus{}, metav1.NewTime(w.now)
	if w.machine != nil {
		w.machine.Status, w.machine.CreationTimestamp = clusterv1.MachineStatus{}, metav1.NewTime(w.now)
	}
}

func (w *world) movedAway() bool {
	return metav1.HasAnnotation(w.record.ObjectMeta, deleteForMove)
}

func (w *world) joinDeployment() {
	w.deployment = &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "md"}}
	w.deployment.Spec.Template.Spec.Version = "v1.33.0"
	metav1.SetMetaDataLabel(&w.machine.ObjectMeta, clusterv1.MachineDeploymentNameLabel, "md")
}

func (w *world) rolloutBegins() {
	if w.deployment != nil {
		w.deployment.Spec.Template.Spec.Version = "v1.34.0"
	}
}

// rolloutIsAnnounced is the webhook, which sees a change to the MachineDeployment that may never be stored.
func (w *world) rolloutIsAnnounced() {
	if w.machine != nil && marks.Granted(w.machine) && marks.Shielded(w.machine) {
		marks.SteerAhead(w.machine, w.now.Add(30*time.Second))
	}
}

// policy is the world's one policy.
func (w *world) policy() *rebootv1.RebootPolicySpec {
	return &w.policies[0].Spec
}
