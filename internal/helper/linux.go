package helper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// machinePIDNamespace names the kernel's first PID namespace, whose inode
// number is a constant (PROC_PID_INIT_INO).
const machinePIDNamespace = "pid:[4026531836]"

// Linux is the real machine, as seen from a pod.
type Linux struct {
	// Proc is where procfs is mounted.
	Proc string
	// Root is where the host's files are mounted.
	Root string
}

// Procfs implements Host.
func (l Linux) Procfs() fs.FS { return os.DirFS(l.Proc) }

// Files implements Host.
func (l Linux) Files() fs.FS { return os.DirFS(l.Root) }

// Remove implements Host.
func (l Linux) Remove(name string) error { return os.Remove(filepath.Join(l.Root, name)) }

// BootID implements Host.
func (l Linux) BootID() (string, error) {
	id, err := os.ReadFile(filepath.Join(l.Proc, "sys/kernel/random/boot_id"))
	return string(id), err
}

// InitName implements Host. It fails where PID 1 belongs to a container: the
// systemd of a kind node would obey the signal, and the boot ID never change.
func (l Linux) InitName() (string, error) {
	namespace, err := os.Readlink(filepath.Join(l.Proc, "self/ns/pid"))
	if err != nil {
		return "", err
	}
	if namespace != machinePIDNamespace {
		return "", errors.New("the machine's own PID 1 is out of sight: the node is a container, or the pod lacks hostPID")
	}
	name, err := os.ReadFile(filepath.Join(l.Proc, "1/comm"))
	return string(name), err
}

// Now implements Host.
func (Linux) Now() time.Time { return time.Now() }

// SignalInit implements Host.
func (Linux) SignalInit(signal int) error {
	process, err := os.FindProcess(1)
	if err != nil {
		return err
	}
	err = process.Signal(syscall.Signal(signal))
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; look for an AppArmor or SELinux denial in the node's audit log", err)
	}
	return err
}
