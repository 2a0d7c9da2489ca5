package helper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// maxNameBytes is how much of a program's name the kernel keeps.
const maxNameBytes = 15

// packageManager is a program that must not be cut off. The drivers come before the tools that they run over
// and over, so that the name given stays the same through one upgrade.
type packageManager struct {
	name string
	// locks means that it holds a write lock on a file while it changes anything, and may otherwise idle
	// for days, as unattended-upgrade-shutdown does. The others keep a PID file, which the kernel does not list.
	locks bool
}

var packageManagers = []packageManager{
	{"unattended-upgrades", true}, {"packagekitd", true}, {"aptitude", true}, {"apt", true}, {"apt-get", true},
	{"transactional-update", false}, {"tukit", false}, {"zypper", false},
	{"dnf-automatic", false}, {"dnf", false}, {"dnf-3", false}, {"dnf5", false}, {"microdnf", false}, {"tdnf", false},
	{"yum-cron", true}, {"yum", false},
	{"dpkg", true}, {"rpm", true},
}

// PackageManagerAtWork names one among the processes in a procfs, or gives "".
func PackageManagerAtWork(proc fs.FS) (string, error) {
	holders, lockErr := writeLockHolders(proc)
	entries, listErr := fs.ReadDir(proc, ".")
	if err := cmp.Or(lockErr, listErr); err != nil {
		return "", cannotTell(err)
	}
	first := len(packageManagers)
	for _, entry := range entries {
		pid := entry.Name()
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		name, err := hostProcessName(proc, pid)
		if err != nil {
			return "", cannotTell(err)
		}
		if i := slices.IndexFunc(packageManagers[:first], func(m packageManager) bool {
			return name == m.name[:min(len(m.name), maxNameBytes)] && (holders[pid] || !m.locks)
		}); i >= 0 {
			first = i
		}
	}
	if first == len(packageManagers) {
		return "", nil
	}
	return packageManagers[first].name, nil
}

func cannotTell(err error) error {
	return fmt.Errorf("cannot tell whether a package manager is at work: %w", hostfs.Cause(err))
}

// writeLockHolders reads lines such as "1: POSIX ADVISORY WRITE 812 08:01:1234 0 EOF". A waiter's line has
// an arrow in second place, and so does not match.
func writeLockHolders(proc fs.FS) (map[string]bool, error) {
	locks, err := fs.ReadFile(proc, "locks")
	holders := map[string]bool{}
	for line := range strings.Lines(string(locks)) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[3] == "WRITE" {
			holders[fields[4]] = true
		}
	}
	return holders, err
}

// hostProcessName gives "" for a process that has ended, and for one in a container, whose packages are its own.
func hostProcessName(proc fs.FS, pid string) (name string, err error) {
	status, err := fs.ReadFile(proc, pid+"/status")
	if hostfs.Absent(err) || errors.Is(err, syscall.ESRCH) {
		return "", nil
	}
	for line := range strings.Lines(string(status)) {
		switch key, value, _ := strings.Cut(line, ":"); {
		case key == "Name":
			name = strings.TrimSpace(value)
		case key == "State" && strings.HasPrefix(strings.TrimSpace(value), "Z"), key == "NSpid" && len(strings.Fields(value)) > 1:
			return "", nil
		}
	}
	return name, err
}
