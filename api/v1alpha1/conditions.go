package v1alpha1

// Conditions on each Machine that a policy selects or a request names, and summed up on its
// MachineDeployment. True is good.
const (
	// BootUpToDateCondition is False while something asks for a reboot.
	BootUpToDateCondition = "BootUpToDate"

	// RebootAllowedCondition is False while a reboot must wait. It is present only while a reboot is
	// wanted, and on a MachineReboot only while that is Pending.
	RebootAllowedCondition = "RebootAllowed"

	// InServiceCondition is False while a reboot is under way or Failed; its reason is then the phase.
	InServiceCondition = "InService"
)

// KuredAbsentCondition is False on a Cluster in which kured still runs. It is removed once kured is gone.
const KuredAbsentCondition = "KuredAbsent"

// Reasons of KuredAbsent.
const (
	// KuredRunningReason comes with kured's DaemonSets in the message.
	KuredRunningReason = "KuredRunning"
	// KuredUnseenReason means that kured ran, and that the manager may no longer list the cluster's DaemonSets.
	KuredUnseenReason = "KuredUnseen"
)

// RebootReadyCondition is True on a drained Node that another agent is to reboot, under the method External.
// OrderAnnotation on the Node says which boot to end, and by when. Otherwise the condition is absent.
const RebootReadyCondition = "RebootReady"

// ReadyCondition is True on a MachineReboot or RollingReboot that has succeeded, and on a RebootPolicy that is valid.
const ReadyCondition = "Ready"

// Reasons of BootUpToDate.
const (
	// RebootRequiredReason comes with the trigger in the message.
	RebootRequiredReason = "RebootRequired"
	// DetectionOffReason means that nothing asks for a reboot, and nothing checks whether one is needed.
	DetectionOffReason = "DetectionOff"
	// ProbeStaleReason means that this boot has not been checked, or not lately.
	ProbeStaleReason = "ProbeStale"
	// ProbeFailedReason means that a check could not be made, or gave no clear answer.
	ProbeFailedReason = "ProbeFailed"
	// UpToDateReason means that a recent check found no need.
	UpToDateReason = "UpToDate"
)

// Reasons of conditions that are True.
const (
	// AllowedReason is the reason of RebootAllowed=True.
	AllowedReason = "Allowed"
	// InServiceReason is the reason of InService=True.
	InServiceReason = "InService"
	// ValidReason is the reason of Ready=True on a RebootPolicy.
	ValidReason = "Valid"
)

// Reasons of RebootAllowed=False. The first that applies is shown.
const (
	// PausedReason means that a policy is paused, or that Cluster API is for this Cluster or Machine.
	PausedReason = "Paused"
	// HeldReason means that a hold annotation applies.
	HeldReason = "Held"
	// InvalidPolicyReason means that a policy or annotation that may apply cannot be read.
	InvalidPolicyReason = "InvalidPolicy"
	// PolicyRemovedReason means that a policy that covered the request no longer does.
	PolicyRemovedReason = "PolicyRemoved"
	// ClusterUnreachableReason means that the workload cluster's API server does not answer.
	ClusterUnreachableReason = "ClusterUnreachable"
	// MachineNotReadyReason means that the Machine has no Node, is being deleted or remediated, or has
	// a kubelet that cannot run the method.
	MachineNotReadyReason = "MachineNotReady"
	// MethodUnavailableReason means that the method cannot reboot this node.
	MethodUnavailableReason = "MethodUnavailable"
	// TooManyFailuresReason means that trying has stopped until a person acts.
	TooManyFailuresReason = "TooManyFailures"
	// FrozenReason means that a freeze is in force.
	FrozenReason = "Frozen"
	// OutsideWindowReason means that the maintenance window is closed.
	OutsideWindowReason = "OutsideWindow"
	// RolloutInProgressReason means that the Machine's group is replacing Machines or scaling.
	RolloutInProgressReason = "RolloutInProgress"
	// ControlPlaneUnsafeReason means that the control plane cannot spare this Machine.
	ControlPlaneUnsafeReason = "ControlPlaneUnsafe"
	// GateClosedReason means that a gate of a policy is closed.
	GateClosedReason = "GateClosed"
	// DrainBlockedReason means that the last drain did not finish, or that another needs the same disruption.
	DrainBlockedReason = "DrainBlocked"
	// BudgetExhaustedReason means that no slot is free.
	BudgetExhaustedReason = "BudgetExhausted"
)

// WaitReasons returns the reasons of RebootAllowed=False, in order of precedence.
func WaitReasons() []string {
	return []string{
		PausedReason, HeldReason, InvalidPolicyReason, PolicyRemovedReason, ClusterUnreachableReason,
		MachineNotReadyReason, MethodUnavailableReason, TooManyFailuresReason, FrozenReason,
		OutsideWindowReason, RolloutInProgressReason, ControlPlaneUnsafeReason, GateClosedReason,
		DrainBlockedReason, BudgetExhaustedReason,
	}
}

// Reasons of a MachineReboot's Ready condition. Otherwise the reason is the phase or, while the
// request waits or is being undone, one of WaitReasons.
const (
	// BootTimeoutReason means that the node was not back and healthy within timeouts.bootSeconds.
	BootTimeoutReason = "BootTimeout"
	// NodeChecksFailedReason means that the new boot did not pass verify's checks of the Node in time.
	NodeChecksFailedReason = "NodeChecksFailed"
	// ClusterChecksFailedReason means that the evicted workloads were not ready again in time.
	ClusterChecksFailedReason = "ClusterChecksFailed"
	// HookFailedReason means that a postBoot or cleanup hook failed.
	HookFailedReason = "HookFailed"
	// WaitingForPodsReason means that the Node is cordoned, and pods that a gate protects are finishing.
	WaitingForPodsReason = "WaitingForPods"
	// PreDrainHookReason means that a preDrain Job or annotation holds the reboot.
	PreDrainHookReason = "PreDrainHook"
	// PostDrainHookReason means that a postDrain Job or annotation holds the reboot.
	PostDrainHookReason = "PostDrainHook"
	// PostBootHookReason means that a postBoot Job or annotation holds the reboot.
	PostBootHookReason = "PostBootHook"
	// CleanupHookReason means that a cleanup Job holds the reboot.
	CleanupHookReason = "CleanupHook"
	// MachineGoneReason means that the Machine was deleted.
	MachineGoneReason = "MachineGone"
	// ReplacedReason means that a RollingReboot deleted the Machine, for its MachineDeployment to replace.
	ReplacedReason = "Replaced"
	// SimulatedReason means that all was done but the reboot.
	SimulatedReason = "Simulated"
	// WithdrawnReason means that the trigger no longer asks for this reboot.
	WithdrawnReason = "Withdrawn"
)
