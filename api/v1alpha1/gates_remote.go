package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PrometheusURLAnnotation is on a Secret, and holds the url of the gates that may use it. Without it, whoever can
// write a policy could have any Secret of the namespace sent to a server of their own.
const PrometheusURLAnnotation = KeyPrefix + "prometheus-url"

// PrometheusGate asks a Prometheus whether reboots are safe.
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.service)",message="give exactly one of url and service"
// +kubebuilder:validation:XValidation:rule="has(self.query) != has(self.alerts)",message="give exactly one of query and alerts"
type PrometheusGate struct {
	// name names the gate in messages.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// url is where the manager reaches Prometheus, without /api/v1. The manager can be told to forbid it.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`

	// service is a Prometheus in the workload cluster, reached through that cluster's API server.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// secretRef names a Secret in the policy's namespace with any of the keys token, username and password,
	// ca.crt, and tls.crt and tls.key. Its annotation reboot.cluster.x-k8s.io/prometheus-url must be this
	// gate's url. It cannot go with service, since an API server passes on no credentials.
	// +optional
	SecretRef *corev1.LocalObjectReference `json:"secretRef,omitempty"`

	// query is PromQL that says whether it is safe. The gate is open only if the result has at least one
	// sample and none is 0 or NaN, so a metric that has gone missing closes it.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query,omitempty"`

	// alerts closes the gate while a matching alert is firing. Pending alerts never do, and Alertmanager's
	// silences are not seen. It is also closed while a rule that it selects is missing or not evaluated.
	// +optional
	Alerts *AlertSelector `json:"alerts,omitempty"`

	// timeoutSeconds is how long an answer may take. The default is 5.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=30
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// ServiceReference names a port of a Service in the workload cluster.
type ServiceReference struct {
	// namespace is the Service's namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the Service's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// port is the number of the Service's port.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// scheme is http, the default, or https.
	// +optional
	// +kubebuilder:validation:Enum=http;https
	Scheme string `json:"scheme,omitempty"`

	// path is Prometheus' route prefix, if it has one.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Path string `json:"path,omitempty"`
}

// AlertSelector selects alerts, in any letter case. Empty, it selects all.
type AlertSelector struct {
	// names are the alerts that count. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	Names []string `json:"names,omitempty"`

	// ignoreNames are alerts that never count, such as Watchdog.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	IgnoreNames []string `json:"ignoreNames,omitempty"`

	// labels are those that an alert must have, with these values, to count.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`
}

// ResourceGate is open only while an expression is true for every object that it selects in the workload
// cluster. No object, an error and too high a cost all close it.
// +kubebuilder:validation:XValidation:rule="!(has(self.objectName) && has(self.selector))",message="give objectName or selector, not both"
type ResourceGate struct {
	// name names the gate in messages.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// apiVersion is that of the objects, such as ceph.rook.io/v1.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// kind is that of the objects, such as CephCluster. Secrets are refused.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// namespace is that of the objects. Absent means all.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// objectName selects one object by name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ObjectName string `json:"objectName,omitempty"`

	// selector selects objects by their labels. With neither it nor objectName, all are selected.
	// More than 1000 close the gate.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// expression is CEL over the variable object, true when it is safe to reboot:
	// object.status.ceph.health == "HEALTH_OK".
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Expression string `json:"expression"`
}
