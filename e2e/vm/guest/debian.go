package guest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// debianPackages and what they depend on make up the guest. With apparmor,
// containerd confines every container that does not ask otherwise, as on most
// real nodes.
var debianPackages = []string{
	"base-files", "base-passwd", "dash", "coreutils", "util-linux", "mount", "libc-bin",
	"systemd", "systemd-sysv", "dbus", "kmod", "iproute2", "apparmor", "dpkg", "kexec-tools",
	"containerd", "runc", "containernetworking-plugins", "linux-image-cloud-amd64",
}

// debianTree gives a directory that holds the unpacked packages, and builds it
// unless the cache has it. No package script runs, so it needs no root.
func debianTree(ctx context.Context, cache string, progress io.Writer) (string, error) {
	key := sha256.Sum256([]byte(strings.Join(debianPackages, " ")))
	tree := filepath.Join(cache, fmt.Sprintf("debian-%x", key[:4]))
	if _, err := os.Stat(tree); err == nil {
		return tree, nil
	}
	work, err := os.MkdirTemp(cache, "download-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()

	fmt.Fprintln(progress, "Downloading and unpacking the guest's Debian packages, once, into", tree)
	debs, err := download(ctx, work)
	if err != nil {
		return "", err
	}
	root := filepath.Join(work, "root")
	if err := unpack(ctx, debs, root); err != nil {
		return "", err
	}
	if err := configure(ctx, root); err != nil {
		return "", err
	}
	return tree, os.Rename(root, tree)
}

// download uses the host's package lists, but an empty list of what is
// installed, so that apt fetches every dependency.
func download(ctx context.Context, dir string) ([]string, error) {
	status := filepath.Join(dir, "status")
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "archives/partial"), 0o755), os.WriteFile(status, nil, 0o644)); err != nil {
		return nil, err
	}
	args := []string{
		"install", "--download-only", "--yes", "--quiet", "--no-install-recommends",
		"-o", "Dir::State::status=" + status,
		"-o", "Dir::State::extended_states=" + filepath.Join(dir, "extended_states"),
		"-o", "Dir::Cache=" + dir,
		"-o", "Debug::NoLocking=true",
	}
	if err := run(ctx, "apt-get", append(args, debianPackages...)...); err != nil {
		return nil, fmt.Errorf("the guest comes from the apt sources of an amd64 Debian 12 host; if this is one, run `sudo apt-get update`: %w", err)
	}
	return matching(filepath.Join(dir, "archives"), "*.deb")
}

func unpack(ctx context.Context, debs []string, root string) error {
	// Packages ship files under both /lib and /usr/lib, and expect them to be one place.
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		if err := errors.Join(os.MkdirAll(filepath.Join(root, "usr", dir), 0o755), os.Symlink("usr/"+dir, filepath.Join(root, dir))); err != nil {
			return err
		}
	}
	const extract = `dpkg-deb --fsys-tarfile "$1" | tar -x -C "$2" --keep-directory-symlink --no-same-owner --exclude=./usr/share/doc --exclude=./usr/share/locale --exclude=./usr/share/man`
	for _, deb := range debs {
		if err := run(ctx, "bash", "-o", "pipefail", "-c", extract, "extract", deb, root); err != nil {
			return err
		}
	}
	// This evens out the user's umask, and leaves no setuid program on the host.
	return run(ctx, "chmod", "-R", "u+rwX,go+rX,ug-s", root)
}

// configure does the little that the guest needs of the packages' scripts.
func configure(ctx context.Context, root string) error {
	for _, file := range []string{"passwd", "group"} {
		if err := run(ctx, "cp", filepath.Join(root, "usr/share/base-passwd", file+".master"), filepath.Join(root, "etc", file)); err != nil {
			return err
		}
	}
	// As on every Debian host, the link is absolute, which a probe must resolve inside the host's root.
	varRun := filepath.Join(root, "var/run")
	if err := errors.Join(os.RemoveAll(varRun), os.Symlink("/run", varRun)); err != nil {
		return err
	}
	kernel, err := kernelIn(root)
	if err != nil {
		return err
	}
	return run(ctx, "depmod", "-b", root, strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-"))
}

func kernelIn(root string) (string, error) {
	kernels, err := matching(filepath.Join(root, "boot"), "vmlinuz-*")
	if err != nil {
		return "", err
	}
	return kernels[0], nil
}

// matching lists the files of dir that match, and fails if there are none.
func matching(dir, pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	if err != nil || len(names) == 0 {
		return nil, errors.Join(fmt.Errorf("%s holds no %s", dir, pattern), err)
	}
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names, nil
}
