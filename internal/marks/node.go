package marks

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// CordonedBy names the request that cordoned the Node, if any.
func CordonedBy(n *corev1.Node) string {
	if n == nil {
		return ""
	}
	return n.Annotations[rebootv1.CordonedByAnnotation]
}

// Cordon cordons a schedulable Node for a request. The cordon and its owner go in one write.
func Cordon(n *corev1.Node, request string) {
	n.Spec.Unschedulable = true
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, rebootv1.CordonedByAnnotation, request)
}

// Uncordon undoes Cordon.
func Uncordon(n *corev1.Node) {
	n.Spec.Unschedulable = false
	Disown(n)
}

// Disown leaves the cordon in place, as someone else's.
func Disown(n *corev1.Node) {
	delete(n.Annotations, rebootv1.CordonedByAnnotation)
}

// Tainted reports whether a Node, which may be nil, has a pass's taint.
func Tainted(n *corev1.Node) bool {
	return n != nil && slices.ContainsFunc(n.Spec.Taints, isOurTaint)
}

// Taint has the scheduler prefer other Nodes, or stops that.
func Taint(n *corev1.Node, wanted bool) {
	if n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, isOurTaint); wanted {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: rebootv1.PendingTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
}

func isOurTaint(taint corev1.Taint) bool {
	return taint.Key == rebootv1.PendingTaint
}

// Announce tells another agent to reboot the Node. It is for the status subresource, which takes annotations too.
func Announce(n *corev1.Node, order stored.Order, now time.Time) {
	Unannounce(n)
	order.WriteTo(&n.ObjectMeta)
	n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
		Type: rebootv1.RebootReadyCondition, Status: corev1.ConditionTrue, Reason: "Drained",
		Message:           "Boot " + order.BootID + " may be ended until " + prose.Time(order.Deadline),
		LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	})
}

// AnnouncedBy names the request whose order is on a Node, which may be nil.
func AnnouncedBy(n *corev1.Node) string {
	if n == nil {
		return ""
	}
	return stored.OrderOf(n).Reboot
}

// Unannounce undoes Announce.
func Unannounce(n *corev1.Node) {
	delete(n.Annotations, rebootv1.OrderAnnotation)
	n.Status.Conditions = slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == rebootv1.RebootReadyCondition })
}
