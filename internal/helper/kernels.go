package helper

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
)

// Where distributions put the parts of a kernel. The star is its release.
var (
	imagePaths  = []string{"/boot/vmlinuz-*", "/boot/vmlinux-*", "/boot/Image-*", "/boot/image-*", "/lib/modules/*/vmlinuz"}
	initrdPaths = []string{"/boot/initrd.img-*", "/boot/initramfs-*.img", "/boot/initrd-*"}
)

func checkKernel(h Host) finding {
	content, err := fs.ReadFile(h.Procfs(), "sys/kernel/osrelease")
	if err != nil {
		return failed(fmt.Errorf("cannot read the running kernel's release: %w", hostfs.Cause(err)))
	}
	running := strings.TrimSpace(string(content))
	newest, files, err := newestKernel(h.Files(), running)
	switch {
	case err != nil:
		return failed(err)
	case kernel.Compare(newest, running) > 0:
		return finding{need: Yes, message: fmt.Sprintf("kernel %s is installed and %s is running", newest, running), files: files}
	default:
		return finding{need: No, message: fmt.Sprintf("no installed kernel is newer than %s", running)}
	}
}

// newestKernel gives the newest one of the running flavour that could be booted, and its files.
func newestKernel(root fs.FS, running string) (string, []fs.FileInfo, error) {
	releases, err := releasesLike(root, running)
	if err != nil {
		return "", nil, err
	}
	// If this host boots with an initrd, a kernel without one is half installed.
	ownInitrd, _ := findPart(root, initrdPaths, running)
	for _, release := range releases {
		image, err := findPart(root, imagePaths, release)
		if err != nil {
			return "", nil, err
		}
		initrd, _ := findPart(root, initrdPaths, release)
		if image != nil && (initrd != nil || ownInitrd == nil) {
			// The image bears the time of its build; the other two are written by the installation.
			modules, err := find(root, "/lib/modules/"+release)
			return release, slices.DeleteFunc([]fs.FileInfo{image, initrd, modules}, func(f fs.FileInfo) bool { return f == nil }), err
		}
	}
	return "", nil, fmt.Errorf("found no installed kernel of the same flavour as %s in /boot and /lib/modules", running)
}

// releasesLike lists the releases of one flavour that have modules, newest first. A rescue kernel has none of its own.
func releasesLike(root fs.FS, running string) (releases []string, err error) {
	dir, err := resolve(root, "/lib/modules")
	var entries []fs.DirEntry
	if err == nil {
		entries, err = fs.ReadDir(root, dir)
	}
	if err != nil && !hostfs.Absent(err) {
		return nil, fmt.Errorf("cannot list /lib/modules: %w", hostfs.Cause(err))
	}
	for _, entry := range entries {
		if kernel.Check(entry.Name()) == nil && kernel.Flavour(entry.Name()) == kernel.Flavour(running) {
			releases = append(releases, entry.Name())
		}
	}
	slices.SortFunc(releases, func(a, b string) int { return kernel.Compare(b, a) })
	return releases, nil
}

// findPart gives the first of some files that has content. It fails only if it finds none, since only root
// may look into /boot on some hosts.
func findPart(root fs.FS, patterns []string, release string) (fs.FileInfo, error) {
	var failure error
	for _, pattern := range patterns {
		info, err := find(root, strings.Replace(pattern, "*", release, 1))
		if info != nil && info.Mode().IsRegular() && info.Size() > 0 {
			return info, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}
