package stored

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Borrowed says which marks of other systems a reboot has set on a Node. It is kept on the Node, because one
// of them outlasts the reboot.
type Borrowed struct {
	Reboot string `json:"reboot"`
	// Excluded means that the load balancers' label is ours.
	Excluded bool `json:"excluded,omitempty"`
	// Protected means that the autoscaler's annotation is ours, and Prior is the value that it replaced.
	Protected bool    `json:"protected,omitempty"`
	Prior     *string `json:"prior,omitempty"`
	// Until is set once the reboot is over, and ends the protection.
	Until time.Time `json:"until,omitzero"`
}

// BorrowedOf reads what is borrowed on a Node, which may be nil. A damaged value claims nothing.
func BorrowedOf(node *corev1.Node) Borrowed {
	if node == nil {
		return Borrowed{}
	}
	borrowed, _ := read[Borrowed](node.Annotations, rebootv1.BorrowedAnnotation)
	return borrowed
}

// WriteTo stores it on a Node.
func (b Borrowed) WriteTo(node *corev1.Node) {
	write(&node.ObjectMeta, rebootv1.BorrowedAnnotation, b)
}
