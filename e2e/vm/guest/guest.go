// Package guest builds and runs a real Kubernetes node under QEMU: Debian with
// its own kernel, systemd, containerd and a kubelet.
package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

const (
	// Architecture is that of the guest, and of the images that it can run.
	Architecture = "amd64"

	// PauseImage is on every guest. It waits until it is told to stop.
	PauseImage = "localhost/pause:vm"

	// APIServerIP is where the guest finds the API server, and all that it can reach.
	APIServerIP = "10.0.2.100"
	// APIServerURL is the server to name in the guest's kubeconfig.
	APIServerURL = "https://" + forwardedAddress

	forwardedAddress = APIServerIP + ":6443"

	diskFile    = "disk.img"
	consoleFile = "console.log"
	bootsFile   = "boots.log"
	qemuFile    = "qemu.log"
)

var (
	bootIDPattern      = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	virtualizationFlag = regexp.MustCompile(`\b(vmx|svm)\b`)
)

// Options describe a guest.
type Options struct {
	NodeName   string
	ProviderID string
	// APIServer is the host:port to which APIServerURL is forwarded.
	APIServer string
	// Kubeconfig is the kubelet's.
	Kubeconfig []byte
	// Kubelet is the path of the program on the host.
	Kubelet string
	// Images are built, and imported before the kubelet starts.
	Images []scratch.Image
	// Archives are the paths of further images to import.
	Archives []string
	// Gateway, if set, is a free host:port on which DialPod reaches the guest's pods. These in turn reach the API
	// server, at ServiceIP and at the very address of APIServer.
	Gateway string
	// CacheDir keeps the Debian packages between runs, and the logs of each.
	CacheDir string
	Progress io.Writer
}

// Guest is a running virtual machine.
type Guest struct {
	dir    string
	qemu   *exec.Cmd
	shell  shell
	exited chan struct{}
}

// Start builds a guest and powers it on. It does not wait for the Node.
func Start(ctx context.Context, o Options) (*Guest, error) {
	if err := CheckHost(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.CacheDir, 0o755); err != nil {
		return nil, err
	}
	tree, err := debianTree(ctx, o.CacheDir, o.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(o.CacheDir, "run-")
	if err != nil {
		return nil, err
	}
	g := &Guest{dir: dir, exited: make(chan struct{})}
	if err := g.build(ctx, o, tree); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := g.powerOn(o, tree); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return g, nil
}

func (g *Guest) build(ctx context.Context, o Options, tree string) error {
	fmt.Fprintln(o.Progress, "Building the images and the guest's disk")
	if err := scratch.Compile(ctx, scratch.Module+"/e2e/vm/relay", runtime.GOARCH, g.path("relay")); err != nil {
		return err
	}
	return writeDisk(ctx, o, tree, g.path(diskFile))
}

func (g *Guest) powerOn(o Options, tree string) error {
	kernel, err := kernelIn(tree)
	if err != nil {
		return err
	}
	log, err := os.Create(g.path(qemuFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	fmt.Fprintln(o.Progress, "Powering on; the console goes to", g.path(consoleFile))
	g.qemu = exec.Command(toolPath(qemu), qemuArgs(kernel, o)...)
	g.qemu.Dir = g.dir
	g.qemu.Stderr = log
	qemusEnd, err := g.shell.attach(g.qemu)
	if err != nil {
		return err
	}
	defer func() { _ = qemusEnd.Close() }()
	// A test that is killed must not leave a guest running.
	g.qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := g.qemu.Start(); err != nil {
		return err
	}
	go func() {
		_ = g.qemu.Wait() // Err reports it.
		close(g.exited)
	}()
	return nil
}

// qemuArgs names files relative to the run's directory, because QEMU would
// split a path at its commas.
func qemuArgs(kernel string, o Options) []string {
	network := "user,id=net,restrict=on,ipv6=off,guestfwd=tcp:" + forwardedAddress + "-cmd:./relay " + o.APIServer
	if o.Gateway != "" {
		network += ",hostfwd=tcp:" + o.Gateway + "-" + gatewayAddress
	}
	return []string{
		"-nodefaults", "-display", "none", "-machine", "q35,accel=" + accelerators(), "-smp", "2", "-m", "2G",
		// The cloud kernel has NVMe and ext4 built in, so it needs no initrd.
		"-kernel", kernel,
		"-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 net.ifnames=0 systemd.unit=node.target systemd.journald.forward_to_console=1",
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file=" + diskFile,
		"-device", "nvme,drive=disk,serial=root",
		"-netdev", network,
		"-device", "virtio-net-pci,netdev=net,romfile=",
		"-serial", "file:" + consoleFile,
		"-serial", "file:" + bootsFile,
		"-serial", "stdio",
	}
}

// accelerators lists what QEMU should try, in order. Some virtual hosts have a
// /dev/kvm but no hardware support, and there a guest hangs without a word.
func accelerators() string {
	if cpus, _ := os.ReadFile("/proc/cpuinfo"); virtualizationFlag.Match(cpus) {
		return "kvm:tcg"
	}
	return "tcg"
}

// BootIDs lists the kernel's ID of each boot so far. The guest writes them to a
// serial port, so they owe nothing to the kubelet or the Node.
func (g *Guest) BootIDs() ([]string, error) {
	boots, err := os.ReadFile(g.path(bootsFile))
	return bootIDPattern.FindAllString(string(boots), -1), err
}

// Console gives all that the guest has logged.
func (g *Guest) Console() (string, error) {
	console, err := os.ReadFile(g.path(consoleFile))
	return string(console), err
}

// ConsoleTail gives the last lines that the guest has logged, and where to find the rest.
func (g *Guest) ConsoleTail(lines int) string {
	console, err := g.Console()
	if err != nil {
		return err.Error()
	}
	all := strings.SplitAfter(console, "\n")
	return "The end of " + g.path(consoleFile) + ":\n" + strings.Join(all[max(0, len(all)-lines):], "")
}

// Err is nil while QEMU runs. A reboot does not end it; a power-off does.
func (g *Guest) Err() error {
	select {
	case <-g.exited:
		log, _ := os.ReadFile(g.path(qemuFile))
		return fmt.Errorf("QEMU ended with %s; see %s\n%s", g.qemu.ProcessState, g.path(consoleFile), log)
	default:
		return nil
	}
}

// Stop cuts the power and removes the disk. The logs stay.
func (g *Guest) Stop() error {
	_ = g.qemu.Process.Kill() // It may have ended already.
	<-g.exited
	return errors.Join(g.shell.answers.Close(), os.Remove(g.path(diskFile)), os.Remove(g.path("relay")))
}

func (g *Guest) path(name string) string { return filepath.Join(g.dir, name) }
