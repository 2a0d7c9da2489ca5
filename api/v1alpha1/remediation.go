package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Reasons of a RebootRemediation's Ready condition, beside WaitReasons. It is never True: the health check
// deletes the request of a Machine that has recovered.
const (
	// NotMarkedReason means that no health check holds the Machine to be unhealthy.
	NotMarkedReason = "NotMarked"
	// RebootingReason means that a reboot of the Machine is under way, or about to start.
	RebootingReason = "Rebooting"
	// WaitingForHealthReason means that the node has rebooted, and has time left to pass its health check.
	WaitingForHealthReason = "WaitingForHealth"
	// ReplacingReason means that no more reboots are tried, and the Machine is to be replaced.
	ReplacingReason = "Replacing"
	// NotReplaceableReason means the same, but the Machine has no owner that would replace it.
	NotReplaceableReason = "NotReplaceable"
)

// RebootRemediationSpec says how long reboots are tried on an unhealthy Machine before it is replaced.
type RebootRemediationSpec struct {
	// maxReboots is the most reboots that are tried. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10
	MaxReboots *int32 `json:"maxReboots,omitempty"`

	// method takes the place of the policies' method. Metal3 can reboot a node that is hung.
	// +optional
	Method *MethodChoice `json:"method,omitempty"`

	// timeoutSeconds is how long the Machine has to become healthy after a reboot, and how long a Machine that
	// cannot be rebooted is waited for. The default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`

	// forgetAfterSeconds is how long reboots count toward maxReboots once the Machine has recovered, so that
	// one which keeps falling sick is replaced. The default is 3600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ForgetAfterSeconds *int32 `json:"forgetAfterSeconds,omitempty"`
}

// RebootRemediationStatus says how far a remediation has come.
type RebootRemediationStatus struct {
	// conditions holds Ready, which says what is being done or waited on.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// reboots is how many count toward maxReboots, those of earlier requests included.
	// +optional
	Reboots int32 `json:"reboots,omitempty"`
}

// RebootRemediation is created by a MachineHealthCheck for the unhealthy Machine of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rebootremediations,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Reboots",type=integer,JSONPath=`.status.reboots`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type RebootRemediation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is copied from the template.
	// +optional
	Spec RebootRemediationSpec `json:"spec,omitempty"`

	// status says how far the remediation has come.
	// +optional
	Status RebootRemediationStatus `json:"status,omitempty,omitzero"`
}

// RebootRemediationList is a list of RebootRemediations.
//
// +kubebuilder:object:root=true
type RebootRemediationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RebootRemediation `json:"items"`
}

// RebootRemediationTemplateSpec holds what each RebootRemediation is made from.
type RebootRemediationTemplateSpec struct {
	// template is the RebootRemediation.
	// +optional
	// +kubebuilder:default={}
	Template RebootRemediationTemplateResource `json:"template"`
}

// RebootRemediationTemplateResource is a RebootRemediation without a name.
type RebootRemediationTemplateResource struct {
	// spec is the RebootRemediation's spec.
	// +optional
	// +kubebuilder:default={}
	Spec RebootRemediationSpec `json:"spec"`
}

// RebootRemediationTemplate has a MachineHealthCheck try a reboot before it replaces a Machine. Name it in the
// health check's spec.remediation.templateRef.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=rebootremediationtemplates,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move-hierarchy="
type RebootRemediationTemplate struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the template.
	// +optional
	// +kubebuilder:default={}
	Spec RebootRemediationTemplateSpec `json:"spec"`
}

// RebootRemediationTemplateList is a list of RebootRemediationTemplates.
//
// +kubebuilder:object:root=true
type RebootRemediationTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RebootRemediationTemplate `json:"items"`
}
