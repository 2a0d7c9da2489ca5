package metal3

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	pausedAnnotation   = "baremetalhost.metal3.io/paused"
	detachedAnnotation = "baremetalhost.metal3.io/detached"

	// powerError stays on a host until its power next changes, so it must not stand in the way of that.
	powerError = "power management error"
)

// obstacle finishes a sentence on why the host cannot be power-cycled for a Machine now. It is empty if it can.
//
// spec.disablePowerOff is none: the operator then has the BMC reset the host instead.
func (h *BareMetalHost) obstacle(machine *clusterv1.Machine) string {
	state, others := h.Status.Provisioning.State, h.rebootAnnotations()
	switch {
	case !h.consumedBy(machine):
		return fmt.Sprintf("is not this Machine's: its spec.consumerRef does not name %s %s; correct that, or the %s's annotation %s",
			MachineKind, machine.Spec.InfrastructureRef.Name, MachineKind, hostAnnotation)
	case !h.DeletionTimestamp.IsZero():
		return "is being deleted; replace the Machine"
	case metav1.HasAnnotation(h.ObjectMeta, pausedAnnotation):
		return "is paused; remove its annotation " + pausedAnnotation
	case metav1.HasAnnotation(h.ObjectMeta, detachedAnnotation):
		return "is detached; remove its annotation " + detachedAnnotation
	case state != "provisioned" && state != "externally provisioned":
		return fmt.Sprintf("is in state %q; wait until it is provisioned", prose.Text(state))
	case !h.Spec.Online:
		return "is meant to be off; set its spec.online to true"
	case h.Labels[rebootv1.OrderOfLabel] != "":
		return "carries another request's order; wait for that to end, or if it is gone, remove the host's label " + rebootv1.OrderOfLabel
	case len(others) > 0:
		return fmt.Sprintf("is being rebooted or held off by someone else; wait until %s is gone from its annotations", prose.Names(others))
	case h.Status.OperationalStatus == "servicing":
		return "is having its firmware serviced; wait until that is over"
	case h.Status.ErrorType != "" && h.Status.ErrorType != powerError:
		return fmt.Sprintf("reports the error %q; mend what its status.errorMessage says", prose.Text(h.Status.ErrorType))
	case !h.Status.PoweredOn:
		// The operator would drop the annotation and do nothing for it.
		return "is off; wait until the Bare Metal Operator has switched it on"
	}
	return ""
}

func (h *BareMetalHost) consumedBy(machine *clusterv1.Machine) bool {
	consumer, ref := h.Spec.ConsumerRef, machine.Spec.InfrastructureRef
	return consumer.GroupVersionKind().GroupKind() == ref.GroupKind() && consumer.Namespace == machine.Namespace && consumer.Name == ref.Name
}

func (h *BareMetalHost) rebootAnnotations() []string {
	var keys []string
	for key := range h.Annotations {
		if key == rebootAnnotation || strings.HasPrefix(key, rebootAnnotation+"/") {
			keys = append(keys, key)
		}
	}
	return keys
}
