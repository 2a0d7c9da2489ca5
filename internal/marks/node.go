package marks

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// CordonedBy names the request that cordoned the Node, if any.
func CordonedBy(n *corev1.Node) string {
	if n == nil {
		return ""
	}
	return n.Annotations[rebootv1.CordonedByAnnotation]
}

// MarkedBy names the request that has any mark on a Node, which may be nil.
func MarkedBy(n *corev1.Node) string {
	return cmp.Or(CordonedBy(n), BorrowedBy(n), AnnouncedBy(n))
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
