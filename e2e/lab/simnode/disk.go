package simnode

import (
	"io/fs"
	"maps"
	"path"
	"strings"
	"testing/fstest"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/kernel"
)

// disk holds a host's files, laid out as on Debian. A file is replaced, never changed, so a copy of the map is a snapshot.
type disk struct {
	files        fstest.MapFS
	newestKernel string
	// firstRunIn is the boot in which each program was first run.
	firstRunIn map[string]string
}

func newDisk(release string) disk {
	d := disk{firstRunIn: map[string]string{}, files: fstest.MapFS{
		"etc":     {Mode: fs.ModeDir | 0o755},
		"run":     {Mode: fs.ModeDir | 0o755},
		"var/run": {Mode: fs.ModeSymlink | 0o777, Data: []byte("/run")},
	}}
	d.installKernel(release, time.Now())
	return d
}

// fileName follows the one link that there is.
func fileName(hostPath string) string {
	name := path.Join("/", hostPath)[1:]
	if strings.HasPrefix(name, "var/run/") {
		return strings.TrimPrefix(name, "var/")
	}
	return name
}

func (d *disk) write(hostPath, content string, at time.Time) {
	d.files[fileName(hostPath)] = &fstest.MapFile{Data: []byte(content), Mode: 0o644, ModTime: at}
}

func (d *disk) installKernel(release string, at time.Time) {
	d.write("/boot/vmlinuz-"+release, "kernel", at)
	d.write("/boot/initrd.img-"+release, "initrd", at)
	d.write("/lib/modules/"+release+"/modules.dep", "", at)
	if kernel.Compare(release, d.newestKernel) > 0 {
		d.newestKernel = release
	}
}

func (d *disk) emptyRun() {
	maps.DeleteFunc(d.files, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, "run/") })
}

// WriteFile creates or replaces a file on the host, dated now by the host's clock. A boot empties /run, and
// so /var/run, which is a link to it. Files elsewhere, such as /etc/reboot-required, survive.
func (n *Node) WriteFile(path, content string) { n.WriteOldFile(path, content, 0) }

// WriteOldFile is WriteFile for a file that was last changed some time ago.
func (n *Node) WriteOldFile(path, content string, age time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disk.write(path, content, n.state.now().Add(-age))
}

// RemoveFile removes a file from the host, if it is there.
func (n *Node) RemoveFile(path string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.disk.files, fileName(path))
}

// HasFile reports whether the host has a file.
func (n *Node) HasFile(path string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.disk.files[fileName(path)] != nil
}

// InstallKernel installs a release beside the others, and writes no sentinel. The newest is booted next, unless
// Behavior.BootKernel says otherwise. A probe counts it only if it has the running one's flavour, as
// 6.1.0-28-amd64 has that of DefaultKernel.
func (n *Node) InstallKernel(release string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disk.installKernel(release, n.state.now())
}

func (n *Node) files() fstest.MapFS {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.disk.files)
}

// noteRun reports whether the host has rebooted since a program was first run.
func (n *Node) noteRun(program string) (rebooted bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.disk.firstRunIn[program] == "" {
		n.disk.firstRunIn[program] = n.state.bootID
	}
	return n.disk.firstRunIn[program] != n.state.bootID
}
