package helper

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// resolve turns a path on the host into a name in root. It follows links as the host would, so that
// /var/run -> /run does not lead to the container's /run.
func resolve(root fs.FS, hostPath string) (string, error) {
	resolved, err := securejoin.SecureJoinVFS("/", hostPath, links{root})
	return nameOf(resolved), err
}

func nameOf(absolute string) string { return path.Join(".", strings.TrimPrefix(absolute, "/")) }

type links struct{ root fs.FS }

func (l links) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(l.root, nameOf(name)) }
func (l links) Readlink(name string) (string, error)   { return fs.ReadLink(l.root, nameOf(name)) }

// find describes a file on the host, or gives nil if there is none.
func find(root fs.FS, hostPath string) (fs.FileInfo, error) {
	name, err := resolve(root, hostPath)
	var info fs.FileInfo
	if err == nil {
		info, err = fs.Stat(root, name)
	}
	switch {
	case hostfs.Absent(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot look for %s: %w", hostPath, hostfs.Cause(err))
	default:
		return info, nil
	}
}

// CheckMounted keeps an empty directory from passing for a host that has none of the files looked for. The error
// names the path at which root is mounted.
func CheckMounted(root fs.FS, at string) error {
	etc, err := find(root, "/etc")
	if err == nil && etc == nil {
		return fmt.Errorf("the host's files are not mounted at %s", at)
	}
	return err
}
