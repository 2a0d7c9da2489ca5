package v1alpha1

// MethodType names a way to reboot a node.
// +kubebuilder:validation:Enum=Signal;Kexec;Logind;Command;External;Metal3;Simulate
type MethodType string

const (
	// MethodSignal asks the node's systemd for an orderly reboot, with a signal from a pod.
	MethodSignal MethodType = "Signal"
	// MethodKexec asks it likewise for an orderly kexec, which skips the firmware.
	MethodKexec MethodType = "Kexec"
	// MethodLogind asks logind over D-Bus, which honours inhibitors such as the kubelet's graceful shutdown.
	MethodLogind MethodType = "Logind"
	// MethodCommand runs a program on the host.
	MethodCommand MethodType = "Command"
	// MethodExternal sets RebootReadyCondition on the drained Node, and leaves the reboot to another agent.
	MethodExternal MethodType = "External"
	// MethodMetal3 has the Machine's BareMetalHost power-cycled. It needs nothing of the node.
	MethodMetal3 MethodType = "Metal3"
	// MethodSimulate does everything but the reboot, for nodes that are containers.
	MethodSimulate MethodType = "Simulate"
)

// Method says how a node is rebooted.
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'Command' || has(self.command)",message="type Command needs command, such as [systemctl, reboot]",fieldPath=".command"
type Method struct {
	// type is the method. Signal, the default, asks the node's systemd for an orderly reboot, and Kexec for
	// one that skips the firmware. Logind asks over D-Bus, and honours inhibitors. Command runs command.
	// External sets the Node condition RebootReady for another agent. Metal3 power-cycles the BareMetalHost.
	// Simulate does all but the reboot, for nodes that are containers.
	// +optional
	Type MethodType `json:"type,omitempty"`

	// command is the program and arguments of the method Command. It runs on the host as root, from a
	// privileged pod, with no shell. It must reboot at once: nothing holds a later reboot to the window.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=1024
	Command []string `json:"command,omitempty"`

	// fallback is used, on the node that is still drained, once it is certain that the method has had no
	// effect. Remediation uses it at once on a node whose kubelet is silent. Absent, there is none.
	// +optional
	Fallback FallbackType `json:"fallback,omitempty"`

	// powerOff says how Metal3 switches the host off. Soft, the default, asks the operating system first, and
	// cuts the power if that fails. Hard cuts it at once.
	// +optional
	PowerOff PowerOffMode `json:"powerOff,omitempty"`
}

// FallbackType names a method that can follow another.
// +kubebuilder:validation:Enum=None;Metal3
type FallbackType string

// The fallbacks, from the most cautious.
const (
	FallbackNone   FallbackType = "None"
	FallbackMetal3 FallbackType = "Metal3"
)

// PowerOffMode says how a host is switched off.
// +kubebuilder:validation:Enum=Soft;Hard
type PowerOffMode string

// The modes, from the most cautious.
const (
	PowerOffSoft PowerOffMode = "Soft"
	PowerOffHard PowerOffMode = "Hard"
)

// MethodChoice takes the place of the policies' method type. It has no command, since whoever may ask for a
// reboot is not thereby root on the node.
type MethodChoice struct {
	// type is the method. Command runs the command of a policy. Simulate is taken only for a node of kind or
	// of the Docker provider, or where the policies simulate too.
	// +required
	Type MethodType `json:"type"`
}
