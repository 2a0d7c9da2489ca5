package guest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const qemu = "qemu-system-x86_64"

// toolPackages maps each program that the host needs to its Debian package.
var toolPackages = map[string]string{
	qemu:       "qemu-system-x86",
	"mke2fs":   "e2fsprogs",
	"debugfs":  "e2fsprogs",
	"depmod":   "kmod",
	"apt-get":  "apt",
	"dpkg-deb": "dpkg",
}

// CheckHost names the packages to install if the host lacks a program.
func CheckHost() error {
	var packages []string
	for tool, pkg := range toolPackages {
		if _, err := exec.LookPath(toolPath(tool)); err != nil {
			packages = append(packages, pkg)
		}
	}
	if len(packages) == 0 {
		return nil
	}
	slices.Sort(packages)
	return fmt.Errorf("the guest needs an amd64 Debian 12 host, and programs that are missing here; run: sudo apt-get update && sudo apt-get install %s",
		strings.Join(slices.Compact(packages), " "))
}

// toolPath also looks in the sbin directories, which Debian leaves off an ordinary user's PATH.
func toolPath(tool string) string {
	for _, candidate := range []string{tool, filepath.Join("/usr/sbin", tool), filepath.Join("/sbin", tool)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return tool
}

func run(ctx context.Context, tool string, args ...string) error {
	if out, err := exec.CommandContext(ctx, toolPath(tool), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, out)
	}
	return nil
}
