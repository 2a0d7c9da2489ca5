package marks

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/stored"
)

// ScaleDownDisabled keeps the cluster autoscaler from removing a Node on which it is "true".
const ScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// BorrowedBy names the request under way that has borrowed marks on the Node, if any.
func BorrowedBy(n *corev1.Node) string {
	if borrowed := stored.BorrowedOf(n); borrowed.Until.IsZero() {
		return borrowed.Reboot
	}
	return ""
}

// Borrow keeps the cluster autoscaler away from a Node and, with exclude, load balancers too.
func Borrow(n *corev1.Node, request string, exclude bool) {
	borrowed := stored.BorrowedOf(n)
	wasOver := !borrowed.Until.IsZero()
	borrowed.Reboot, borrowed.Until = request, time.Time{}
	if prior, present := n.Annotations[ScaleDownDisabled]; prior != "true" && (!borrowed.Protected || wasOver) {
		if borrowed.Protected, borrowed.Prior = true, nil; present {
			borrowed.Prior = &prior
		}
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, ScaleDownDisabled, "true")
	}
	if exclude && !metav1.HasLabel(n.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		borrowed.Excluded = true
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
	}
	borrowed.WriteTo(n)
}

// GiveBack undoes Borrow. The autoscaler is kept away until protectUntil, unless that is zero; a later
// GiveBack then ends it.
func GiveBack(n *corev1.Node, protectUntil time.Time) {
	borrowed := stored.BorrowedOf(n)
	if borrowed.Excluded {
		borrowed.Excluded = false
		delete(n.Labels, corev1.LabelNodeExcludeBalancers)
	}
	switch stillOurs := borrowed.Protected && n.Annotations[ScaleDownDisabled] == "true"; {
	case stillOurs && !protectUntil.IsZero():
		borrowed.Until = protectUntil.UTC()
		borrowed.WriteTo(n)
		return
	case stillOurs && borrowed.Prior != nil:
		n.Annotations[ScaleDownDisabled] = *borrowed.Prior
	case stillOurs:
		delete(n.Annotations, ScaleDownDisabled)
	}
	delete(n.Annotations, rebootv1.BorrowedAnnotation)
}
