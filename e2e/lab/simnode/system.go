package simnode

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/simhost"
)

const (
	// Poison is a word with which no unit starts: in its arguments, or in a file that one names. While the kubelet
	// is down the node reports nothing and runs no pod.
	Poison = simhost.Poison

	// pace is the real time that a second of the helper's waiting takes.
	pace = 50 * time.Millisecond
	// timerInterval is how often the host's timer fires while it is armed.
	timerInterval = 2 * time.Second
)

// File is a regular file.
type File struct {
	Content string
	Mode    fs.FileMode
}

// system is the part of a node that HostProfiles change: a real directory, and a simulated systemd with the kubelet
// among its units. It is made on first use, since most nodes never need one.
type system struct {
	*simhost.Host
	dir string

	// The rest belongs to the kubelet's goroutine. boot is nil between two boots.
	bootID  string
	boot    context.Context
	endBoot context.CancelFunc
	running sync.WaitGroup
}

// useSystem makes the node's system, unless it has one.
func (n *Node) useSystem() (*system, error) {
	n.making.Lock()
	defer n.making.Unlock()
	if sys := n.system.Load(); sys != nil {
		return sys, nil
	}
	dir, err := os.MkdirTemp(n.dir, n.Name+"-")
	if err != nil {
		return nil, err
	}
	sys := &system{dir: dir, bootID: n.BootID()}
	sys.Host, err = simhost.New(filepath.Join(dir, "host"), simhost.Options{
		BootID: sys.bootID, Pace: pace,
		Now:            func() time.Time { return n.snapshot().now() },
		PackageManager: func() string { return n.snapshot().PackageManager },
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	n.system.Store(sys)
	return sys, nil
}

// follow has the system go down and boot with its node.
func (sys *system) follow(ctx context.Context, s state) error {
	if !s.running() || s.bootID != sys.bootID {
		sys.halt()
	}
	if !s.running() || sys.boot != nil {
		return nil
	}
	if s.bootID != sys.bootID {
		if err := sys.Boot(s.bootID); err != nil {
			return err
		}
		sys.bootID = s.bootID
	}
	sys.boot, sys.endBoot = context.WithCancel(ctx)
	sys.spawn(func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(timerInterval):
				sys.Tick(ctx)
			}
		}
	})
	return nil
}

// spawn runs a process, which the end of the boot kills.
func (sys *system) spawn(process func(context.Context)) {
	boot := sys.boot
	sys.running.Go(func() { process(boot) })
}

func (sys *system) halt() {
	if sys.boot != nil {
		sys.endBoot()
		sys.running.Wait()
		sys.boot = nil
	}
}

func (n *Node) removeSystem() {
	if sys := n.system.Load(); sys != nil {
		sys.halt()
		_ = os.RemoveAll(sys.dir) // What is left goes with the lab's directory.
	}
}

// ConfigFile reads a file among those that HostProfiles change. They are apart from the files of WriteFile.
func (n *Node) ConfigFile(path string) (file File, exists bool) {
	sys := n.system.Load()
	if sys == nil {
		return File{}, false
	}
	name := filepath.Join(sys.Root(), path)
	info, statErr := os.Stat(name)
	content, err := os.ReadFile(name)
	if statErr != nil || err != nil {
		return File{}, false
	}
	return File{Content: string(content), Mode: info.Mode()}, true
}

// WriteConfigFile writes such a file, as someone logged in to the machine could.
func (n *Node) WriteConfigFile(path, content string) error {
	sys, err := n.useSystem()
	if err != nil {
		return err
	}
	name := filepath.Join(sys.Root(), path)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
}

// Starts counts how often systemd has started a unit, at boots too. It is 0 until a profile has reached the node.
func (n *Node) Starts(unit string) int {
	if sys := n.system.Load(); sys != nil {
		return sys.Starts(unit)
	}
	return 0
}
