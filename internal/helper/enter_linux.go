package helper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// enterNamespaces moves this thread into the namespaces in dir, which is that of a process in procfs.
func enterNamespaces(dir string) error {
	// The kernel refuses a mount namespace to a thread that shares its root directory with others.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	// The mount namespace comes last, since it changes what dir means.
	for _, name := range []string{"ipc", "uts", "net", "mnt"} {
		namespace, err := os.Open(filepath.Join(dir, name))
		if err == nil {
			err = errors.Join(unix.Setns(int(namespace.Fd()), 0), namespace.Close())
		}
		if err != nil {
			return fmt.Errorf("namespace %s: %w", name, hostfs.Cause(err))
		}
	}
	return nil
}
