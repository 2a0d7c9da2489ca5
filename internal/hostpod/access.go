package hostpod

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/helper"
)

// unprivilegedUser owns nothing on a host. It is the image's own.
const unprivilegedUser = 65532

// confined is where every pod starts from. Each job adds what it needs.
func confined() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser:                new(int64(unprivilegedUser)),
		RunAsGroup:               new(int64(unprivilegedUser)),
		RunAsNonRoot:             new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		Privileged:               new(false),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		// container_t may neither signal init nor read the host's files. A node without SELinux ignores this.
		SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
	}
}

func allowSignal(spec *corev1.PodSpec) {
	// Runtimes add the CAP_ prefix themselves and ignore names that have it. Only root keeps it at exec.
	amongHostProcesses(spec).Capabilities.Add = []corev1.Capability{"KILL"}
}

// allowSystemBus needs no capability, as logind goes by the caller's user. It mounts all of /run because a
// missing socket would keep the pod from starting, and so from saying that it sent nothing. That gives
// nothing away: root on the system bus can start any unit.
func allowSystemBus(spec *corev1.PodSpec) {
	amongHostProcesses(spec)
	mountReadOnly(spec, "/run")
}

// allowCommand lets the helper enter the namespaces of PID 1.
func allowCommand(spec *corev1.PodSpec) {
	security := amongHostProcesses(spec)
	security.Privileged, security.AllowPrivilegeEscalation = new(true), new(true)
	security.Capabilities, security.SeccompProfile = nil, nil
	// The program counts toward the pod's memory, and dnf alone needs more than the helper's limit.
	spec.Containers[0].Resources.Limits = nil
}

// allowUpdate gives the host's network too, where the kubelet answers on loopback and no network plugin is needed.
func allowUpdate(spec *corev1.PodSpec) {
	allowCommand(spec)
	mount(spec, "/")
	spec.HostNetwork = true
}

// allowReading lets root read every file, whoever owns it, and ask systemd about units.
func allowReading(spec *corev1.PodSpec) {
	security := asRoot(spec)
	security.Capabilities.Add = []corev1.Capability{"DAC_READ_SEARCH"}
	// The runtime's profile has no rule for D-Bus.
	security.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	mountReadOnly(spec, "/")
}

// allowRemoving covers the files in directories that root owns.
func allowRemoving(spec *corev1.PodSpec) {
	asRoot(spec)
	mount(spec, "/")
}

// amongHostProcesses lets root see PID 1 and the package managers.
func amongHostProcesses(spec *corev1.PodSpec) *corev1.SecurityContext {
	spec.HostPID = true
	security := asRoot(spec)
	// The runtime's profile may signal only its own kind, and has no rule for D-Bus. Unconfined is also
	// the one value that a kubelet without AppArmor accepts.
	security.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	return security
}

func asRoot(spec *corev1.PodSpec) *corev1.SecurityContext {
	security := spec.Containers[0].SecurityContext
	security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = new(int64(0)), new(int64(0)), new(false)
	return security
}

func mountReadOnly(spec *corev1.PodSpec, dir string) {
	m := mount(spec, dir)
	// Plain readOnly does not reach the mounts below.
	m.ReadOnly, m.RecursiveReadOnly = true, new(corev1.RecursiveReadOnlyIfPossible)
}

// mount shows a directory of the host at its place under helper.HostRoot. The type keeps it from being created.
func mount(spec *corev1.PodSpec, dir string) *corev1.VolumeMount {
	const name = "host"
	source := &corev1.HostPathVolumeSource{Path: dir, Type: new(corev1.HostPathDirectory)}
	spec.Volumes = []corev1.Volume{{Name: name, VolumeSource: corev1.VolumeSource{HostPath: source}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: name, MountPath: path.Join(helper.HostRoot, dir)}}
	return &spec.Containers[0].VolumeMounts[0]
}
