package simnode

import (
	"context"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply"
)

const systemBus = "run/dbus/system_bus_socket"

// granted is a system as far as one pod's spec opens it.
type granted struct {
	hostapply.Host
	pod *corev1.Pod
}

func (g granted) SystemState(ctx context.Context) (string, error) {
	if mountOf(g.pod, systemBus) == nil {
		return "", syscall.ENOENT
	}
	return g.Host.SystemState(ctx)
}

func (g granted) Unit(ctx context.Context, name string) (hostapply.Unit, error) {
	if mountOf(g.pod, systemBus) == nil {
		return hostapply.Unit{}, syscall.ENOENT
	}
	return g.Host.Unit(ctx, name)
}

func (g granted) PackageManager() (string, error) {
	if !g.pod.Spec.HostPID {
		return "", nil
	}
	return g.Host.PackageManager()
}

func (g granted) CommandLine(pid uint32) ([]string, error) {
	if !g.pod.Spec.HostPID {
		return nil, syscall.ENOENT
	}
	return g.Host.CommandLine(pid)
}

func (g granted) Healthz(ctx context.Context, address string) error {
	if !g.pod.Spec.HostNetwork {
		return syscall.ECONNREFUSED
	}
	return g.Host.Healthz(ctx, address)
}

// Chown stands for every write, since the helper gives each file an owner before it puts that in place.
func (g granted) Chown(name string, uid, gid int) error {
	switch mount := mountOf(g.pod, "etc"); {
	case mount == nil || mount.ReadOnly:
		return syscall.EROFS
	case !isRoot(g.pod) || !isPrivileged(g.pod):
		return syscall.EPERM
	default:
		return g.Host.Chown(name, uid, gid)
	}
}
