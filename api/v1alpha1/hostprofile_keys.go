package v1alpha1

// RetryAtAnnotation is a time that people set on a HostProfile. Once it has passed, a revision that failed or was
// cancelled before it is tried again, and drift that was found before it is repaired.
const RetryAtAnnotation = KeyPrefix + "retry-at"

// What the manager sets for HostProfiles.
const (
	// HostProfileAnnotation is JSON on a Machine: what its host has been given, what it is to get, and the update
	// under way.
	HostProfileAnnotation = KeyPrefix + "host-profile"

	// RolloutAnnotation is JSON on a HostProfile: which revisions have worked or failed, and whose turn it is.
	RolloutAnnotation = KeyPrefix + "rollout"

	// ProfileMarksAnnotation is JSON on a Node: which labels and taints are a profile's, and what they replaced.
	ProfileMarksAnnotation = KeyPrefix + "profile-marks"

	// ProfileJobAnnotation is JSON on a pod that updates a host or looks for drift: its Machine and its job.
	ProfileJobAnnotation = KeyPrefix + "profile-job"

	// TriggerHostProfile is the value of TriggerLabel for a change of a HostProfile that needs a slot.
	TriggerHostProfile = "host-profile"

	// HostPodProfile is the value of HostPodLabel on a pod that updates a host, and on its Secret.
	HostPodProfile = "profile"

	// HostPodDrift is its value on a pod that looks for drift.
	HostPodDrift = "drift"

	// RestoreFinalizer keeps a HostProfile until its Machines are as they were.
	RestoreFinalizer = KeyPrefix + "restore"
)

// HostProfileUpToDateCondition is on each Machine that a HostProfile selects or has changed, and summed up on its
// MachineDeployment. It is False while the Machine's applied checksum is not the desired one.
const HostProfileUpToDateCondition = "HostProfileUpToDate"

// Reasons of HostProfileUpToDate, and of a HostProfile's Ready. Both are True with UpToDateReason.
const (
	// UpdatePendingReason means that a change waits; the message says on what.
	UpdatePendingReason = "UpdatePending"
	// UpdatingReason means that a change is being applied. A MachineReboot gives it too.
	UpdatingReason = "Updating"
	// UpdateFailedReason means that the change failed on this Machine. A MachineReboot gives it too.
	UpdateFailedReason = "UpdateFailed"
	// RevisionStoppedReason means that a revision has failed on some Machine, and so goes to no other.
	RevisionStoppedReason = "RevisionStopped"
	// DriftedReason means that the host or the Node is no longer as it was made.
	DriftedReason = "Drifted"
	// InvalidProfileReason means that a profile, or something that it refers to, cannot be read.
	InvalidProfileReason = "InvalidProfile"
	// ProfileConflictReason means that two profiles claim the same thing.
	ProfileConflictReason = "ProfileConflict"
	// ProfileMissingReason means that a profile which the Machine has was removed by force, or is yet to be restored.
	ProfileMissingReason = "ProfileMissing"
	// ProfilesOffReason means that the manager runs with HostProfiles switched off.
	ProfilesOffReason = "ProfilesOff"
	// RestoringReason means that a HostProfile is deleted, and waits for its Machines to be put back.
	RestoringReason = "Restoring"
)

// UpdatedReason is that of a MachineReboot which has applied a change with no reboot.
const UpdatedReason = "Updated"
