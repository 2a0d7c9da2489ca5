package disk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostapply/layout"
	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/hostfs"
)

// chunkBytes bounds the dirty pages, which count toward the pod's memory limit and cannot be reclaimed at once.
const chunkBytes = 8 << 20

// Source opens a file's content.
type Source func() (io.ReadCloser, error)

// Bytes is content in memory.
func Bytes(content []byte) Source {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
}

// File is the content of a file, by this process's name for it.
func File(name string) Source {
	return func() (io.ReadCloser, error) { return Open(name) }
}

// Write puts a small file of root's.
func (d Disk) Write(ctx context.Context, file string, mode uint32, content []byte) error {
	return d.Put(ctx, file, Entry{Digest: Digest(content), Mode: mode}, Bytes(content))
}

// Put makes a path hold an entry, in one step that outlasts a power cut. It creates missing directories.
// No step is taken once ctx has ended.
func (d Disk) Put(ctx context.Context, file string, e Entry, content Source) error {
	if !e.Exists() {
		return d.Remove(ctx, file)
	}
	if err := d.MakeDir(ctx, path.Dir(file), 0o755); err != nil {
		return err
	}
	temp := path.Join(path.Dir(file), layout.TempName)
	if err := d.Remove(ctx, temp); err != nil {
		return err
	}
	name, err := d.name(file)
	if err != nil {
		return err
	}
	tempName := filepath.Join(filepath.Dir(name), layout.TempName)
	if e.Link != "" {
		if err = os.Symlink(e.Link, tempName); err == nil {
			err = d.Owners.Chown(tempName, e.UID, e.GID)
		}
	} else {
		err = d.create(tempName, e, content)
	}
	if ended := ctx.Err(); ended != nil {
		return ended
	}
	if err == nil {
		err = os.Rename(tempName, name)
	}
	if err != nil {
		_ = os.Remove(tempName) // A full disk needs the room back.
		return failure("write", file, err)
	}
	return failure("write", file, syncDir(filepath.Dir(name)))
}

func (d Disk) create(name string, e Entry, content Source) (err error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	digest, err := Copy(f, content)
	if err != nil {
		return err
	}
	if digest != e.Digest {
		return errors.New("its content changed meanwhile")
	}
	// A change of owner clears the set-ID bits and the capabilities, so it comes first.
	if err := d.Owners.Chown(name, e.UID, e.GID); err != nil {
		return err
	}
	for key, value := range e.Attributes {
		_ = unix.Setxattr(name, key, value, 0) // The file is of more use without one than not at all.
	}
	if err := unix.Chmod(name, e.Mode); err != nil {
		return err
	}
	return f.Sync()
}

// Copy streams content of any size in little memory, and gives its digest.
func Copy(to *os.File, content Source) (string, error) {
	from, err := content()
	if err != nil {
		return "", err
	}
	defer func() { _ = from.Close() }()
	hash := sha256.New()
	for {
		switch _, err := io.CopyN(io.MultiWriter(to, hash), from, chunkBytes); {
		case errors.Is(err, io.EOF):
			return hex.EncodeToString(hash.Sum(nil)), nil
		case err != nil:
			return "", err
		}
		if err := to.Sync(); err != nil {
			return "", err
		}
	}
}

// Remove deletes a file, a link or an empty directory, if it is there.
func (d Disk) Remove(ctx context.Context, file string) error {
	name, err := d.name(file)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(name); hostfs.Absent(err) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err = os.Remove(name); err == nil {
		err = syncDir(filepath.Dir(name))
	}
	return failure("remove", file, err)
}

// MakeDir creates a directory and those above it, if they are missing.
func (d Disk) MakeDir(ctx context.Context, dir string, mode uint32) error {
	missing, _, err := d.Missing(dir)
	if err != nil {
		return err
	}
	for i, each := range missing {
		if err := ctx.Err(); err != nil {
			return err
		}
		name, perm := filepath.Join(d.Root, each), uint32(0o755)
		if i == len(missing)-1 {
			perm = mode
		}
		if err = unix.Mkdir(name, perm); err == nil {
			err = errors.Join(unix.Chmod(name, perm), syncDir(filepath.Dir(name)))
		}
		if err != nil {
			return failure("create", each, err)
		}
	}
	return nil
}

// Missing lists the directories that it takes to have one, from the top, and gives the one that is there above them.
func (d Disk) Missing(dir string) (missing []string, existing string, err error) {
	if existing, err = d.Follow(dir); err != nil {
		return nil, "", err
	}
	for {
		switch info, err := os.Stat(filepath.Join(d.Root, existing)); {
		case err == nil && info.IsDir():
			return missing, existing, nil
		case err == nil:
			return nil, "", failure("write in", existing, syscall.ENOTDIR)
		case !hostfs.Absent(err) || existing == "/":
			return nil, "", failure("read", existing, err)
		}
		missing, existing = append([]string{existing}, missing...), path.Dir(existing)
	}
}

// Writable fails for a directory that is, for example, mounted read-only.
func (d Disk) Writable(dir string) error {
	name, err := d.Name(dir)
	if err != nil {
		return err
	}
	return failure("write in", dir, unix.Access(name, unix.W_OK))
}

// SyncTree makes what another program has done in a directory, and in those just below it, outlast a power cut.
func (d Disk) SyncTree(dir string) error {
	name, err := d.Name(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, syncDir(filepath.Join(name, entry.Name())))
		}
	}
	return failure("write", dir, errors.Join(err, syncDir(name)))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func attributes(name string) map[string][]byte {
	// That is the kernel's limit for the list, and for each value.
	buffer := make([]byte, 64<<10)
	n, err := unix.Listxattr(name, buffer)
	if err != nil || n == 0 {
		return nil
	}
	found := map[string][]byte{}
	for key := range bytes.SplitSeq(bytes.Clone(buffer[:n-1]), []byte{0}) {
		if n, err := unix.Getxattr(name, string(key), buffer); err == nil {
			found[string(key)] = bytes.Clone(buffer[:n])
		}
	}
	return found
}

// RemoveDir removes a directory if it is one, and is empty.
func (d Disk) RemoveDir(ctx context.Context, dir string) error {
	name, err := d.name(dir)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := unix.Rmdir(name); !hostfs.Absent(err) && !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EBUSY) {
		return failure("remove", dir, err)
	}
	return nil
}
