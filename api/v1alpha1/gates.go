package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GateScope says which Machines a condition gate looks at.
// +kubebuilder:validation:Enum=Group;Cluster
type GateScope string

const (
	// GateScopeGroup is the group of the Machine that would reboot.
	GateScopeGroup GateScope = "Group"
	// GateScopeCluster is its whole cluster.
	GateScopeCluster GateScope = "Cluster"
)

// Gates keep a reboot from starting while something is wrong.
type Gates struct {
	// scope says on which Machines a matching condition closes the gate: any of the same Group, which is
	// the default, or any of the Cluster.
	// +optional
	Scope GateScope `json:"scope,omitempty"`

	// unhealthyNodeConditions close the gate while one of them matches on a Node in scope.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	UnhealthyNodeConditions []UnhealthyNodeCondition `json:"unhealthyNodeConditions,omitempty"`

	// unhealthyMachineConditions close the gate while one of them matches on a Machine in scope.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	UnhealthyMachineConditions []UnhealthyMachineCondition `json:"unhealthyMachineConditions,omitempty"`

	// pods keep a node from rebooting while a pod that one of them matches runs on it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Pods []PodGate `json:"pods,omitempty"`

	// prometheus gates close on a query's result or on firing alerts, and when there is no clear answer.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Prometheus []PrometheusGate `json:"prometheus,omitempty"`

	// resources gates are open only while an expression holds for objects in the workload cluster.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Resources []ResourceGate `json:"resources,omitempty"`
}

// UnhealthyNodeCondition matches a condition of a Node, as in a MachineHealthCheck.
type UnhealthyNodeCondition struct {
	// type is the type of the condition, in any letter case. A Node without it does not match.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// status is the status that counts as unhealthy.
	// +required
	// +kubebuilder:validation:Enum="True";"False";"Unknown"
	Status corev1.ConditionStatus `json:"status"`

	// timeoutSeconds is how long the status must have lasted before it matches. Absent, it matches at once.
	// +optional
	// +kubebuilder:validation:Minimum=0
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// UnhealthyMachineCondition matches a condition of a Machine, as in a MachineHealthCheck.
type UnhealthyMachineCondition struct {
	// type is the type of the condition, in any letter case. A Machine without it does not match.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:XValidation:rule="!(self.lowerAscii() in ['rebootallowed', 'bootuptodate'])",message="a waiting reboot sets this condition itself, so the gate would never open"
	Type string `json:"type"`

	// status is the status that counts as unhealthy.
	// +required
	// +kubebuilder:validation:Enum="True";"False";"Unknown"
	Status metav1.ConditionStatus `json:"status"`

	// timeoutSeconds is how long the status must have lasted before it matches. Absent, it matches at once.
	// +optional
	// +kubebuilder:validation:Minimum=0
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`
}

// PodGate protects pods from a reboot. Pods that have succeeded or failed never match.
type PodGate struct {
	// selector selects the pods by their labels.
	// +required
	Selector metav1.LabelSelector `json:"selector"`

	// namespaces limits the gate to pods in these. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	Namespaces []string `json:"namespaces,omitempty"`

	// cordonFirst admits and cordons the node, so that no new pods land while these finish. The node takes a
	// slot and keeps its cordon from one window to the next. Absent, the node is passed over.
	// +optional
	CordonFirst *CordonFirst `json:"cordonFirst,omitempty"`
}

// CordonFirst says how long pods may take to finish on a cordoned node.
type CordonFirst struct {
	// deadlineSeconds counts from the node's admission. After it the pods are evicted like any other.
	// Absent, they may take any time.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DeadlineSeconds *int32 `json:"deadlineSeconds,omitempty"`
}
