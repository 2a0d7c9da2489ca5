package stored

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Order is what a reboot pod was made for.
type Order struct {
	Reboot   string    `json:"reboot"`
	BootID   string    `json:"bootID"`
	Deadline time.Time `json:"deadline"`
	// Repeat means that an earlier pod may have had the same order. This one's word that it did not
	// signal then proves nothing.
	Repeat bool `json:"repeat,omitempty"`
}

// OrderOf reads a pod's order. A damaged one is empty, and so matches no request.
func OrderOf(pod *corev1.Pod) Order {
	order, _ := read[Order](pod.Annotations, rebootv1.OrderAnnotation)
	return order
}

// Annotations returns the order as a pod's annotations.
func (o Order) Annotations() map[string]string {
	var meta metav1.ObjectMeta
	write(&meta, rebootv1.OrderAnnotation, o)
	return meta.Annotations
}
