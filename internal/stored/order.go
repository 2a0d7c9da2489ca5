package stored

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

// Order tells a node to end a boot. A pod, a Node or a BareMetalHost carries it.
type Order struct {
	Reboot   string    `json:"reboot"`
	BootID   string    `json:"bootID"`
	Deadline time.Time `json:"deadline"`
	// Method is absent for Signal.
	Method rebootv1.MethodType `json:"method,omitempty"`
	// Repeat means that an earlier pod may have had the same order. This one's word that it did not
	// signal then proves nothing.
	Repeat bool `json:"repeat,omitempty"`
}

// OrderOf reads an object's order. A damaged one is empty, and so matches no request.
func OrderOf(carrier metav1.Object) Order {
	order, _ := read[Order](carrier.GetAnnotations(), rebootv1.OrderAnnotation)
	// It comes from the workload cluster, and may be copied into a record.
	order.Method = rebootv1.MethodType(prose.Text(string(order.Method)))
	return order
}

// Annotations returns the order as annotations.
func (o Order) Annotations() map[string]string {
	return asAnnotations(rebootv1.OrderAnnotation, o)
}

// WriteTo stores the order on an object.
func (o Order) WriteTo(carrier *metav1.ObjectMeta) {
	write(carrier, rebootv1.OrderAnnotation, o)
}
