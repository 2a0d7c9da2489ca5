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

const announcedReason = "Drained"

// Announce tells another agent to reboot the Node. It is for the status subresource, which takes annotations too.
func Announce(n *corev1.Node, order stored.Order, now time.Time) {
	Unannounce(n)
	order.WriteTo(&n.ObjectMeta)
	n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
		Type: rebootv1.RebootReadyCondition, Status: corev1.ConditionTrue, Reason: announcedReason,
		Message:           "Boot " + order.BootID + " may be ended until " + prose.Time(order.Deadline),
		LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	})
}

// AnnouncedBy names the request whose order is on a Node, which may be nil.
func AnnouncedBy(n *corev1.Node) string {
	if n == nil {
		return ""
	}
	owner := stored.OrderOf(n).Reboot
	// An agent may remove the annotation alone, and the condition must not stay for that.
	if owner == "" && slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == rebootv1.RebootReadyCondition && c.Reason == announcedReason
	}) {
		return BorrowedBy(n)
	}
	return owner
}

// Unannounce undoes Announce.
func Unannounce(n *corev1.Node) {
	delete(n.Annotations, rebootv1.OrderAnnotation)
	n.Status.Conditions = slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == rebootv1.RebootReadyCondition })
}
