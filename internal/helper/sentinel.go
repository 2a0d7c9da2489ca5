package helper

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/prose"
)

const (
	// PackagesSuffix names the file beside a sentinel in which Debian lists the packages that asked.
	PackagesSuffix   = ".pkgs"
	maxPackagesBytes = 64 << 10
)

func checkSentinel(root fs.FS, sentinel string) finding {
	info, err := find(root, sentinel)
	if err != nil {
		return failed(err)
	}
	if info == nil {
		return finding{need: No, message: sentinel + " does not exist"}
	}
	found := finding{need: Yes, message: sentinel + " exists", files: []fs.FileInfo{info}}
	// The list only adds detail, so the answer stands without it. Opening a pipe would block.
	if list, _ := find(root, sentinel+PackagesSuffix); list != nil && list.Mode().IsRegular() {
		found.files = append(found.files, list)
		if packages := readPackages(root, sentinel+PackagesSuffix); len(packages) > 0 {
			found.message += ", asked for by " + prose.Names(packages)
		}
	}
	return found
}

func readPackages(root fs.FS, list string) []string {
	name, err := resolve(root, list)
	if err != nil {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content, _ := io.ReadAll(io.LimitReader(file, maxPackagesBytes))
	return strings.Fields(string(content))
}

func clearSentinels(h Host, sentinels []string) error {
	for _, sentinel := range sentinels {
		if err := CheckMounted(h.Files(), HostRoot); err != nil {
			return err
		}
		for _, file := range []string{sentinel + PackagesSuffix, sentinel} {
			// Of a sentinel that is a link, the link goes, and not what it points to.
			dir, err := resolve(h.Files(), path.Dir(file))
			if err == nil {
				err = h.Remove(path.Join(dir, path.Base(file)))
			}
			if err != nil && !hostfs.Absent(err) {
				return fmt.Errorf("cannot remove %s: %w", file, hostfs.Cause(err))
			}
		}
	}
	return nil
}
