package v1alpha1

import batchv1 "k8s.io/api/batch/v1"

// Hooks run Jobs in the workload cluster. The Jobs of one point run one after another, in the order of the
// policies' names and then of the list.
type Hooks struct {
	// preDrain hooks run before any pod is evicted.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	PreDrain []Hook `json:"preDrain,omitempty"`

	// postDrain hooks run on a drained node, before it is told to reboot.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	PostDrain []Hook `json:"postDrain,omitempty"`

	// postBoot hooks run once the new boot has passed its node checks, before the uncordon.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	PostBoot []Hook `json:"postBoot,omitempty"`

	// cleanup hooks run whenever the reboot got as far as preDrain: at its end, on an undo, on a failure,
	// and even if this policy or the Machine is gone by then.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	Cleanup []Hook `json:"cleanup,omitempty"`
}

// Hook is one Job. Its containers get the environment variables NODE_NAME, MACHINE_NAME, MACHINE_NAMESPACE,
// CLUSTER_NAME, REBOOT_NAME and REBOOT_HOOK.
type Hook struct {
	// name names the hook in messages and in its Job's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// namespace is where the Job runs, in the workload cluster. The default is capi-reboot-host.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// template is the Job, as in a CronJob's jobTemplate. The webhook checks it.
	// +required
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Template batchv1.JobTemplateSpec `json:"template"`

	// timeoutSeconds is how long the Job may run before it counts as failed. The default is 600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds *int32 `json:"timeoutSeconds,omitempty"`

	// failurePolicy says what a failure does. With Fail, the default, a preDrain or postDrain hook undoes the
	// reboot, which is tried again later, and a postBoot or cleanup hook makes it Failed. With Ignore it goes on.
	// +optional
	FailurePolicy HookFailurePolicy `json:"failurePolicy,omitempty"`
}

// HookFailurePolicy names what a failed hook does.
// +kubebuilder:validation:Enum=Fail;Ignore
type HookFailurePolicy string

// The failure policies.
const (
	HookFail   HookFailurePolicy = "Fail"
	HookIgnore HookFailurePolicy = "Ignore"
)
