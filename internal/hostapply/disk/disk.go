// Package disk reads and writes a host's files from outside its root, each atomically and durably.
package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// maxReadMiB keeps a file that is read whole well within the pod's memory.
const maxReadMiB = 16

// Owners sets and reads who owns a file.
type Owners interface {
	Chown(name string, uid, gid int) error
	Owner(info fs.FileInfo) (uid, gid int)
}

// Disk is a host's files. Its methods take paths as the host has them, and follow links as the host would.
type Disk struct {
	Root   string
	Owners Owners
}

// Entry is what is at a path: a regular file, a symbolic link or, if it is zero, nothing.
type Entry struct {
	// Digest is the SHA-256 of a file's content.
	Digest string `json:"sha256,omitempty"`
	Link   string `json:"link,omitempty"`
	// Mode is as chmod takes it.
	Mode uint32 `json:"mode,omitempty"`
	UID  int    `json:"uid,omitempty"`
	GID  int    `json:"gid,omitempty"`
	// Attributes are the extended ones, such as an SELinux label or an access list.
	Attributes map[string][]byte `json:"xattrs,omitempty"`
}

// Exists reports whether it is a file or a link.
func (e Entry) Exists() bool { return e.Digest != "" || e.Link != "" }

// Same leaves the attributes out, which the host may set by itself.
func (e Entry) Same(other Entry) bool {
	return e.Digest == other.Digest && e.Link == other.Link && e.Mode == other.Mode && e.UID == other.UID && e.GID == other.GID
}

// Digest is that of some content.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Follow resolves every link in a path.
func (d Disk) Follow(file string) (string, error) {
	name, err := d.Name(file)
	if err == nil {
		name, err = filepath.Rel(d.Root, name)
	}
	return path.Join("/", name), err
}

// Place resolves the links in a path's directories, but not the path itself.
func (d Disk) Place(file string) (string, error) {
	dir, err := d.Follow(path.Dir(file))
	return path.Join(dir, path.Base(file)), err
}

// Name is what this process calls the file that a path leads to.
func (d Disk) Name(file string) (string, error) {
	name, err := securejoin.SecureJoin(d.Root, file)
	return name, failure("resolve", file, err)
}

// name is Name for a path that may itself be a link.
func (d Disk) name(file string) (string, error) {
	dir, err := d.Name(path.Dir(file))
	return filepath.Join(dir, path.Base(file)), err
}

// Read gives a small file's content. Opening a pipe would block, so it takes only regular files.
func (d Disk) Read(file string) ([]byte, error) {
	name, err := d.Name(file)
	if err != nil {
		return nil, err
	}
	f, err := Open(name)
	if err != nil {
		return nil, failure("read", file, err)
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, maxReadMiB<<20+1))
	if len(content) > maxReadMiB<<20 {
		return nil, fmt.Errorf("cannot read %s: it is larger than %d MiB; shorten it", file, maxReadMiB)
	}
	return content, failure("read", file, err)
}

// List gives the entries of a directory, of which one that is missing has none.
func (d Disk) List(dir string) ([]fs.DirEntry, error) {
	name, err := d.Name(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(name)
	if hostfs.Absent(err) {
		return nil, nil
	}
	return entries, failure("list", dir, err)
}

// Has reports whether anything is at a path.
func (d Disk) Has(file string) bool {
	name, err := d.name(file)
	if err == nil {
		_, err = os.Lstat(name)
	}
	return err == nil
}

// Look describes what is at a path. It fails for a directory or a device.
func (d Disk) Look(file string) (Entry, error) {
	name, err := d.name(file)
	if err != nil {
		return Entry{}, err
	}
	info, err := os.Lstat(name)
	if hostfs.Absent(err) {
		return Entry{}, nil
	} else if err != nil {
		return Entry{}, failure("read", file, err)
	}
	var e Entry
	e.UID, e.GID = d.Owners.Owner(info)
	if info.Mode()&fs.ModeSymlink != 0 {
		e.Link, err = os.Readlink(name)
		return e, failure("read", file, err)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		e.Mode = uint32(stat.Mode & 0o7777) //nolint:unconvert // It is narrower on other systems.
	}
	e.Attributes = attributes(name)
	e.Digest, err = DigestOf(name)
	return e, failure("read", file, err)
}

// ErrUnfit is in the error for something that is not a regular file, or is too large.
var ErrUnfit = fmt.Errorf("it is not a regular file of at most %d MiB", layout.MaxFileBytes>>20)

// Open opens a regular file by this process's name for it.
func Open(name string) (*os.File, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > layout.MaxFileBytes {
		return nil, ErrUnfit
	}
	return os.Open(name)
}

// DigestOf is that of a file, by this process's name for it.
func DigestOf(name string) (string, error) {
	f, err := Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// failure names the path as the host has it, in place of this process's name.
func failure(verb, file string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, file, hostfs.Cause(err))
}
