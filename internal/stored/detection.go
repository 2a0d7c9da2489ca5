package stored

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rebootv1 "github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/api/v1alpha1"
)

// Detection is what is known of whether a Machine's present boot needs to end. All of it is about BootID.
type Detection struct {
	BootID string `json:"bootID"`
	// BootedAt is measured by a probe, or else estimated.
	BootedAt time.Time   `json:"bootedAt,omitzero"`
	Probe    ProbeResult `json:"probe,omitzero"`
	// NeededSince is when the need was first seen, and so the time of its trigger. Need says what was found.
	NeededSince time.Time `json:"neededSince,omitzero"`
	Need        string    `json:"need,omitempty"`
}

// ProbeResult is the outcome of one probe pod. Its times are by the manager's clock.
type ProbeResult struct {
	At time.Time `json:"at"`
	// Checks is a digest of what was looked for, and Pod the UID of the pod that looked.
	Checks string `json:"checks"`
	Pod    string `json:"pod,omitempty"`
	// Need is Yes, No or Unknown, and Message says why.
	Need    string `json:"need"`
	Message string `json:"message,omitempty"`
	// Busy names a package manager that was at work.
	Busy string `json:"busy,omitempty"`
	// Stamp differs whenever the files that show the need do, and ChangedAt is when they last did.
	Stamp     string    `json:"stamp,omitempty"`
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// RestlessSince is set while each probe has found them freshly changed.
	RestlessSince time.Time `json:"restlessSince,omitzero"`
	// Failures counts the probes in a row, up to this one, that gave no answer.
	Failures int `json:"failures,omitempty"`
}

// DetectionOf reads it from a Machine. A damaged one reads as none: all of it can be found out again.
func DetectionOf(m *clusterv1.Machine) (d Detection) {
	if text, found := m.Annotations[rebootv1.DetectionAnnotation]; found && !d.scan(text) {
		d, _ = read[Detection](m.Annotations, rebootv1.DetectionAnnotation)
	}
	return d
}

// WriteTo stores it on a Machine. The zero value removes the annotation.
func (d Detection) WriteTo(m *clusterv1.Machine) {
	writeUnless(d == (Detection{}), &m.ObjectMeta, rebootv1.DetectionAnnotation, d)
}

// Probe is what a probe pod was made for.
type Probe struct {
	Machine string `json:"machine"`
	BootID  string `json:"bootID"`
	Checks  string `json:"checks"`
	// StartedAt is by the manager's clock, which the workload cluster's need not match.
	StartedAt time.Time `json:"startedAt"`
}

// ProbeOf reads it from a pod. A damaged one is empty, and so matches no Machine.
func ProbeOf(pod *corev1.Pod) Probe {
	probe, _ := read[Probe](pod.Annotations, rebootv1.ProbeAnnotation)
	return probe
}

// Annotations returns it as a pod's annotations.
func (p Probe) Annotations() map[string]string {
	return asAnnotations(rebootv1.ProbeAnnotation, p)
}
