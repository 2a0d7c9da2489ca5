package stored

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Remediations is what remediation has tried on a Machine lately. It is kept on the Machine, because a health
// check deletes its request at each recovery.
type Remediations struct {
	// Reboots counts the boots that have ended, and RebootedAt is when the last new one was seen.
	Reboots    int32     `json:"reboots,omitempty"`
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
	// Ending is written before a record asks for this boot to end. It is counted once it has.
	Ending string `json:"ending,omitempty"`
	// StuckSince is when it was first found that the Machine cannot be rebooted.
	StuckSince time.Time `json:"stuckSince,omitzero"`
	// RecoveredAt is set while the Machine is healthy. ForgetAfterSeconds is copied from the request, which is gone by then.
	RecoveredAt        time.Time `json:"recoveredAt,omitzero"`
	ForgetAfterSeconds int32     `json:"forgetAfterSeconds,omitempty"`
}

// RemediationsOf reads what has been tried on a Machine.
func RemediationsOf(m *clusterv1.Machine) (Remediations, error) {
	return read[Remediations](m.Annotations, rebootv1.RemediationsAnnotation)
}

// WriteTo stores it on a Machine. The zero value removes the annotation.
func (r Remediations) WriteTo(m *clusterv1.Machine) {
	writeUnless(r == (Remediations{}), &m.ObjectMeta, rebootv1.RemediationsAnnotation, r)
}
