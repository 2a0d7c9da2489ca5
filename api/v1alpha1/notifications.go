package v1alpha1

import corev1 "k8s.io/api/core/v1"

// NotificationURLKey is the key, in a notification's Secret, of the receiver's URL.
const NotificationURLKey = "url"

// Notification names one receiver, and what it is told. No reboot ever waits for it.
type Notification struct {
	// secretRef names a Secret in the policy's namespace. Its key url holds the URL of a Slack, Teams or
	// other webhook, or a shoutrrr URL of the service slack, teams or generic.
	// +required
	SecretRef corev1.LocalObjectReference `json:"secretRef"`

	// events are those to send. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to send all events"
	Events []NotificationEvent `json:"events,omitzero"`

	// blockedAfterSeconds is how long a Machine may wait for one reason, or stay in one phase, before Blocked
	// is sent. A closed window, a freeze, a pause, a hold and a queue that moves do not count. The default is 3600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	BlockedAfterSeconds *int32 `json:"blockedAfterSeconds,omitempty"`
}

// NotificationEvent is something that a receiver can be told.
// +kubebuilder:validation:Enum=Started;Finished;Failed;Blocked
type NotificationEvent string

const (
	// NotifyStarted is sent when a reboot takes its slot.
	NotifyStarted NotificationEvent = "Started"
	// NotifyFinished is sent when it gives the slot up: it has succeeded, was cancelled, or was undone and waits again.
	NotifyFinished NotificationEvent = "Finished"
	// NotifyFailed is sent when it becomes Failed.
	NotifyFailed NotificationEvent = "Failed"
	// NotifyBlocked is sent when Machines have made no progress for too long.
	NotifyBlocked NotificationEvent = "Blocked"
)
