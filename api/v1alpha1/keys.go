package v1alpha1

// KeyPrefix starts every label, annotation and finalizer of this API.
const KeyPrefix = Group + "/"

// Annotations that people set. The manager never edits them.
const (
	// RequestedAtAnnotation is a time. Once it has passed, each Machine whose Node has not joined or
	// been rebooted since is rebooted. It is read on a Machine, MachineDeployment, MachinePool,
	// control plane and Cluster.
	RequestedAtAnnotation = KeyPrefix + "requested-at"

	// HoldAnnotation stops starts and undoes what is not past the point of no return. Its value is any
	// text, shown as the reason. It is read where RequestedAtAnnotation is, and on a Node.
	HoldAnnotation = KeyPrefix + "hold"

	// WindowAnnotation lists maintenance windows, separated by ";". It is read where
	// RequestedAtAnnotation is.
	WindowAnnotation = KeyPrefix + "window"

	// MaxUnavailableAnnotation is a count or a percentage. It is read on a MachineDeployment and a
	// MachinePool, and ignored elsewhere.
	MaxUnavailableAnnotation = KeyPrefix + "max-unavailable"

	// FailuresAcknowledgedAtAnnotation is a time. Once it has passed, failures before it no longer count
	// toward maxFailures. It is read where RequestedAtAnnotation is.
	FailuresAcknowledgedAtAnnotation = KeyPrefix + "failures-acknowledged-at"
)

// Prefixes of annotations with which other controllers hold a Machine's reboot at one point, until they
// remove them. The rest of the key names the hook, and the value its owner.
const (
	PreDrainHookPrefix  = "pre-drain.hook." + KeyPrefix
	PostDrainHookPrefix = "post-drain.hook." + KeyPrefix
	PostBootHookPrefix  = "post-boot.hook." + KeyPrefix
)

// Labels and annotations that the manager sets.
const (
	// InProgressLabel is "true" on a Machine that holds a slot of the budget.
	InProgressLabel = KeyPrefix + "in-progress"

	// GrantedToAnnotation, beside InProgressLabel, names the MachineReboot that the slot is for.
	GrantedToAnnotation = KeyPrefix + "granted-to"

	// LastBootAnnotation is JSON on a Machine: what is known of its current boot, and the last
	// trigger that was cancelled.
	LastBootAnnotation = KeyPrefix + "last-boot"

	// DetectionAnnotation is JSON on a Machine: when its boot began, what its last probe found, and since when
	// it needs a reboot.
	DetectionAnnotation = KeyPrefix + "detection"

	// PendingTaint is the key of the PreferNoSchedule taint on Nodes that a RollingReboot has yet to take.
	PendingTaint = KeyPrefix + "pending"

	// CordonedByAnnotation is on a Node for as long as its cordon is the manager's. It names the
	// MachineReboot.
	CordonedByAnnotation = KeyPrefix + "cordoned-by"

	// BorrowedAnnotation is JSON on a Node: which of the autoscaler's and load balancers' marks are the
	// manager's, what they replaced, and until when they stay.
	BorrowedAnnotation = KeyPrefix + "borrowed"

	// SteeredUntilAnnotation is a time, on a Machine under way whose MachineDeployment is about to be changed.
	// Until then it is the first to be deleted, whether or not the rollout shows yet.
	SteeredUntilAnnotation = KeyPrefix + "steered-until"

	// FailuresAnnotation is JSON on a Cluster: the failures in a row of each of its groups.
	FailuresAnnotation = KeyPrefix + "failures"

	// ReplaceAnnotation is on a Machine that the manager has decided to have replaced, and says why.
	ReplaceAnnotation = KeyPrefix + "replace"

	// ReplacingAnnotation is JSON on a Cluster: the deleted Machines whose Nodes are still to be cleared away.
	ReplacingAnnotation = KeyPrefix + "replacing"

	// RemediationsAnnotation is JSON on a Machine: the reboots that remediation has tried on it lately.
	RemediationsAnnotation = KeyPrefix + "remediations"

	// PhaseLabel holds the phase of a MachineReboot or a RollingReboot. Unlike status, it survives a move or a restore.
	PhaseLabel = KeyPrefix + "phase"

	// ProgressAnnotation is JSON on a MachineReboot: what the manager needs to carry on after a
	// restart, a move or a restore.
	ProgressAnnotation = KeyPrefix + "progress"

	// PassAnnotation is the same for a RollingReboot.
	PassAnnotation = KeyPrefix + "pass"

	// TriggerLabel is on each MachineReboot that the manager created, and says what asked for it.
	TriggerLabel = KeyPrefix + "trigger"

	// TriggeredAtAnnotation, beside TriggerLabel, is the time that the trigger gave.
	TriggeredAtAnnotation = KeyPrefix + "triggered-at"

	// RollingRebootAnnotation, beside TriggerLabel, names the RollingReboot that a MachineReboot is part of.
	RollingRebootAnnotation = KeyPrefix + "rolling-reboot"

	// HostPodLabel is on each pod that the manager runs on a node, and names the pod's job.
	HostPodLabel = KeyPrefix + "host-pod"

	// HookOfLabel is on each hook's Job, and stands for its MachineReboot.
	HookOfLabel = KeyPrefix + "hook-of"

	// HookAnnotation is JSON on a hook's Job: which hook it is, and what its failure does.
	HookAnnotation = KeyPrefix + "hook"

	// OrderAnnotation is JSON on a reboot pod, on a Node beside RebootReadyCondition, or on a BareMetalHost: the
	// request, boot and deadline that it serves.
	OrderAnnotation = KeyPrefix + "order"

	// OrderOfLabel is beside OrderAnnotation on a BareMetalHost, and stands for its MachineReboot.
	OrderOfLabel = KeyPrefix + "order-of"

	// ProbeAnnotation is JSON on a probe pod: the Machine, boot and checks that it serves.
	ProbeAnnotation = KeyPrefix + "probe"
)

const (
	// TriggerRequestedAt is the value of TriggerLabel for RequestedAtAnnotation.
	TriggerRequestedAt = "requested-at"

	// TriggerRemediation is the value of TriggerLabel for a RebootRemediation.
	TriggerRemediation = "remediation"

	// TriggerDetection is the value of TriggerLabel for a need that a policy's detection found.
	TriggerDetection = "detection"

	// TriggerRollingReboot is the value of TriggerLabel for a RollingReboot.
	TriggerRollingReboot = "rolling-reboot"

	// TriggerRequest stands in status for a person's own record, which has no TriggerLabel.
	TriggerRequest = "request"

	// HostPodReboot is the value of HostPodLabel on a reboot pod.
	HostPodReboot = "reboot"

	// HostPodProbe is its value on a probe pod.
	HostPodProbe = "probe"

	// ShieldValue marks one of Cluster API's annotations on a Machine, such as skip-remediation, as the manager's.
	ShieldValue = Group

	// Finalizer keeps an unfinished MachineReboot until what it did is undone.
	Finalizer = KeyPrefix + "undo"

	// HostNamespace is the namespace, in a workload cluster, of the pods that run on nodes.
	HostNamespace = "capi-reboot-host"

	// OverrideVerb is the RBAC verb on machinereboots that spec.override needs.
	OverrideVerb = "override"
)

// UserAnnotations returns the annotations that people set.
func UserAnnotations() []string {
	return []string{RequestedAtAnnotation, HoldAnnotation, WindowAnnotation, MaxUnavailableAnnotation, FailuresAcknowledgedAtAnnotation}
}

// ManagerAnnotations returns the annotations that the manager sets.
func ManagerAnnotations() []string {
	return []string{
		GrantedToAnnotation, LastBootAnnotation, CordonedByAnnotation, ProgressAnnotation, TriggeredAtAnnotation, OrderAnnotation,
		BorrowedAnnotation, FailuresAnnotation, ReplaceAnnotation, ReplacingAnnotation, RemediationsAnnotation, HookAnnotation,
		SteeredUntilAnnotation, DetectionAnnotation, PassAnnotation, RollingRebootAnnotation, ProbeAnnotation,
		HostProfileAnnotation, RolloutAnnotation, ProfileMarksAnnotation, ProfileJobAnnotation,
	}
}
