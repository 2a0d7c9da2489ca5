// Package hostfs reads the errors of a host's files, as a program meets them that sees the host from a pod.
package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Absent reports whether an error says that there is no such file.
func Absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// Cause drops the file's name from an error, since that is not the host's name for it, or holds a PID.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
