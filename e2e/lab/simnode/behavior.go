// Package simnode simulates machines with their kubelets against a real API server.
//
// Nothing here knows of reboot requests. A node reboots when a test says so, or when the host
// helper's real code, run from a pod's real spec, asks the simulated host for it. Probes run
// the same way, against the files that Node.WriteFile and Node.InstallKernel put there. The pods of
// HostProfiles change a directory and a simulated systemd, which Node.ConfigFile and Node.Starts show.
package simnode

import "time"

const (
	// BootAnnotation on a Node, with the value Never, keeps it from booting once it is down.
	// It comes back when the annotation is removed.
	BootAnnotation = "lab.reboot.cluster.x-k8s.io/boot"
	// ReadyAnnotation on a Pod, with the value Never, makes it run without being Ready.
	ReadyAnnotation = "lab.reboot.cluster.x-k8s.io/ready"
	// Never is the value of BootAnnotation and ReadyAnnotation.
	Never = "never"

	// RebootRequiredAnnotation on a Node makes Sentinel appear on its host, once for each value.
	RebootRequiredAnnotation = "lab.reboot.cluster.x-k8s.io/reboot-required"
	// Sentinel is the file by which Debian asks for a reboot.
	Sentinel = "/var/run/reboot-required"
	// DefaultKernel is the release that a node has installed and runs at first.
	DefaultKernel = "6.1.0-27-amd64"

	// ExitAnnotation on a running Pod that is not restarted, such as a Job's, ends it with that exit code.
	// Without it, such a Pod ends only if its command is "true" or "false".
	ExitAnnotation = "lab.reboot.cluster.x-k8s.io/exit"

	// GPU is the extended resource of a node that has Behavior.GPUs.
	GPU = "lab.reboot.cluster.x-k8s.io/gpu"

	// DefaultBootTime is too short for the node controller to notice, like a fast real reboot.
	DefaultBootTime = 2 * time.Second
)

// Behavior says how a node acts. The zero value is a healthy Linux machine with systemd.
// A change applies at once, also to a shutdown or boot that is under way.
type Behavior struct {
	// ShutdownDelay is how long it stays Ready, in the same boot, after being told to reboot.
	ShutdownDelay time.Duration
	// BootTime is how long it is silent between two boots. Zero means DefaultBootTime.
	BootTime time.Duration
	// ReadyDelay is how long it reports a new boot ID with Ready False.
	ReadyDelay time.Duration
	// NotReady makes the kubelet report Ready False. It still runs helper pods.
	NotReady bool
	// RegisterWhileUp makes it register as soon as its Node object is missing.
	// Otherwise it does so only at boot, as a real kubelet does.
	RegisterWhileUp bool

	// GPUs is how many its device plugin offers. After a boot there are none for GPUDelay.
	GPUs     int64
	GPUDelay time.Duration

	// InitName is the name of PID 1. Empty means systemd.
	InitName string
	// Windows makes it report that operating system, and reject Linux pods.
	Windows bool
	// Container makes it a node of kind or of the Docker provider. Set it before the Machine is
	// made, as it decides the provider ID.
	Container Container
	// ClockOffset is added to the clock that the helper reads, and to the times of files written from now on.
	ClockOffset time.Duration
	// IgnoreSignal makes the host take a request to reboot, by any method, and do nothing.
	IgnoreSignal bool
	// BootKernel is the release that it boots from now on, like a boot loader that is stuck on one entry.
	// Empty means the newest that is installed.
	BootKernel string

	// PackageManager is the name of a process on the host that holds a lock, such as dpkg, apt-get or dnf.
	// Probes report it as Busy, and reboot pods decline, until it is set back to "". A boot does not end it.
	PackageManager string
	// Inhibitor is who holds a logind lock that blocks the shutdown. Only the method Logind heeds it.
	Inhibitor string
	// Commands are the host's programs, by the first argument exactly as the policy gives it. Beside these
	// there are only "reboot" and "systemctl", of which "systemctl reboot" reboots. Any other is missing.
	// Assign a new map to change it.
	Commands map[string]Command

	// HelperPods says what the kubelet does with the helper's pods that have not run yet.
	HelperPods HelperPods
	// RerunHelper makes the kubelet forget, at boot, that it ran a helper pod, and run it again.
	RerunHelper bool

	// Images are those that a profile's files can come from, by reference. Any other cannot be pulled.
	// Assign a new map to change it.
	Images map[string]Image
	// KillApplyAfter is a path. A helper that applies a profile is killed as soon as the host has that file.
	KillApplyAfter string

	// PodStartTime and PodStopTime are how long other pods take to run and to go away.
	PodStartTime, PodStopTime time.Duration
}

// Command is a program on the host.
type Command struct {
	// ExitCode is what it exits with.
	ExitCode int
	// UntilReboot makes it exit with 0 in every boot after the one in which it was first run, as
	// needs-restarting does.
	UntilReboot bool
	// Reboots makes it tell the host to reboot, whatever its exit code.
	Reboots bool
}

// Image has the content of an OCI image's files, by path.
type Image map[string]string

// Container names a tool whose nodes are containers.
type Container string

// The tools whose provider IDs a node can have.
const (
	Kind   Container = "kind"
	Docker Container = "docker"
)

// HelperPods is a way to treat the host helper's pods.
type HelperPods string

const (
	// Run runs them. It is the default.
	Run HelperPods = ""
	// Hold leaves them Pending and not yet run, until the behavior changes.
	Hold HelperPods = "Hold"
	// FailPull is Hold with the container waiting as ImagePullBackOff.
	FailPull HelperPods = "FailPull"
	// FailStart ends them as Failed with a StartError.
	FailStart HelperPods = "FailStart"
)

func (b Behavior) providerID(cluster, node string) string {
	switch b.Container {
	case Kind:
		return "kind://docker/" + cluster + "/" + node
	case Docker:
		return "docker:////" + node
	default:
		return "lab://" + cluster + "/" + node
	}
}

func (b Behavior) operatingSystem() string {
	if b.Windows {
		return "windows"
	}
	return "linux"
}
