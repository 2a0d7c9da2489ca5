// Package layout says where the files of a host's update are, on the host and in its pod, and names its commands.
package layout

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strings"
)

// On the host.
const (
	// StateDir holds the journal and the old files.
	StateDir = "/var/lib/capi-reboot"
	// HelperCopy is what GuardService runs.
	HelperCopy = StateDir + "/host-helper"

	// UnitDir is where units are written.
	UnitDir = "/etc/systemd/system"
	// GuardTimer starts GuardService, which finishes or rolls back an update whose helper is gone.
	GuardTimer   = guard + ".timer"
	GuardService = guard + ".service"
	guard        = "capi-reboot-guard"

	// KubeletDropIn holds the extra arguments. Its name sorts last.
	KubeletDropIn = UnitDir + "/kubelet.service.d/zzzz-capi-reboot.conf"
	// TempName is that of a file, in any directory, while it is being written.
	TempName = ".capi-reboot.tmp"
)

// In the pod. The images that files come from are unlikely to have anything here.
const (
	// OrderFile is mounted from the Secret.
	OrderFile = "/.capi-reboot/order/order.json"
	// SharedHelper is the copy of the helper that runs in those images.
	SharedHelper = "/.capi-reboot/bin/host-helper"
	// FetchDir takes the files that it copies out.
	FetchDir = "/.capi-reboot/files"
)

// MaxFileBytes limits a file from an image, and a file of the host's that is replaced.
const MaxFileBytes = 512 << 20

// Command is the helper's first argument. The second is a hostspec.Job, or one of the others here.
const (
	Command = "profile"
	// Share copies the helper to SharedHelper.
	Share = "share"
	// Fetch takes pairs of arguments: a path on the host, and that of its file in this container.
	Fetch = "fetch"
	// Guard is what GuardService runs.
	Guard = "guard"
)

// Fetched is where the pod keeps the file for a path on the host.
func Fetched(hostPath string) string {
	sum := sha256.Sum256([]byte(hostPath))
	return path.Join(FetchDir, hex.EncodeToString(sum[:16]))
}

// ReservedPath says why no profile may write a clean, absolute path, or gives "" if one may.
func ReservedPath(file string) string {
	within := func(dir string) bool { return file == dir || strings.HasPrefix(file, dir+"/") }
	switch {
	case within(StateDir), strings.HasPrefix(StateDir, file+"/"):
		return "the host keeps the state of its updates in " + StateDir
	case within("/proc"), within("/sys"), within("/dev"):
		return "/proc, /sys and /dev hold no regular files; for a sysctl, write a file in /etc/sysctl.d"
	case within(KubeletDropIn):
		return "that drop-in is written from kubelet.extraArgs"
	case path.Base(file) == TempName:
		return "that name is used for files that are being written"
	case strings.Contains(file, "/systemd/") && strings.Contains(file, "/"+guard+"."):
		return "the units " + guard + ".* roll a failed update back"
	default:
		return ""
	}
}

// UnitTypes is a regular expression for the types of unit that a profile may have. Devices and scopes have no files.
const UnitTypes = "service|socket|timer|path|mount|automount|swap|target|slice"

// ReservedUnit reports whether a unit is one of those that roll an update back.
func ReservedUnit(name string) bool { return strings.HasPrefix(name, guard+".") }
